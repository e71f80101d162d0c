"""Fitted objects through `convert` and `verify`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code import Tree2CodeError, TreeClassifier

INPUTS = ["amount", "debt_ratio"]


@pytest.fixture(scope="module")
def table(loans):
    return pd.read_csv(loans).head(800)


def test_a_model_fitted_on_an_array_takes_the_columns_beside_the_target(table, tmp_path):
    fitted = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=3, random_state=0))
    fitted.fit(table[INPUTS].to_numpy(), table.defaulted)
    rows = table[["defaulted", *INPUTS]]
    rows.to_csv(tmp_path / "rows.csv", index=False)
    auc = roc_auc_score(table.defaulted, fitted.predict_proba(table[INPUTS].to_numpy())[:, 1])
    for data in (rows, tmp_path / "rows.csv"):
        model = tree2code.convert(fitted, data, target="defaulted")
        assert [feature.name for feature in model.features] == INPUTS
        assert model.evaluation.training.auc == pytest.approx(auc, abs=1e-12)
    with pytest.raises(Tree2CodeError, match="fitted on 2 columns without names, and the frame has 9"):
        tree2code.convert(fitted[-1], table, target="defaulted")


@pytest.mark.parametrize("wrapped", [lambda tree: tree, lambda tree: GridSearchCV(tree, {"max_depth": [4]}, cv=2)])
def test_our_own_estimator_verifies_with_text_flags_and_dates(table, wrapped):
    opened = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(table)) % 30, "D")
    inputs = table[["job"]].assign(owner=table.amount > table.amount.median(), opened=opened)
    outcome = (inputs.job == "Sales").astype(int) + inputs.owner + (opened.day > 15) >= 2
    fitted = wrapped(TreeClassifier()).fit(inputs, outcome)
    model = tree2code.convert(fitted)
    assert len(model.used_features) == 3
    assert tree2code.verify(model, inputs, source=fitted, to=[]).ok


@pytest.mark.parametrize("option", [{"cutoff": 0.1}, {"calibrate": "platt"}, {"tidy": True}])
def test_a_model_that_differs_from_its_source_on_purpose_says_so(table, option):
    fitted = DecisionTreeClassifier(max_depth=4, random_state=0).fit(table[INPUTS], table.defaulted)
    changed = tree2code.verify(tree2code.convert(fitted, table, target="defaulted", **option), source=fitted, to=[])
    assert not changed.ok and "that its source lacks" in changed.findings[0]

    other = DecisionTreeClassifier(max_depth=2, random_state=0).fit(table[INPUTS], table.defaulted)
    wrong = tree2code.verify(tree2code.convert(other, table, target="defaulted"), source=fitted, to=[])
    assert not wrong.ok and not wrong.findings
