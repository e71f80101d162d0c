"""What `explain`, `show` and `init` say of a model that decides."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import tree2code

INPUTS = ["income", "debt_ratio", "arrears"]
POLICY = {
    "decision": {"calibration": "platt", "recall": 0.5, "refer_above": 0.15},
    "inputs": {name: {"reason": f"Poor {name}", "code": name.upper()} for name in INPUTS},
    "overrides": [{"when": [{"column": "arrears", "above": 2.5}], "decision": "refer"}],
    "score": {"base": 600, "odds": 50, "pdo": 20},
    "grades": {"A": 0.1, "B": 1},
}


@pytest.fixture(scope="module")
def book(loans):
    return pd.read_csv(loans)


@pytest.fixture(scope="module")
def fitted(book):
    return HistGradientBoostingClassifier(max_iter=10, max_leaf_nodes=10).fit(book[INPUTS], book.defaulted)


@pytest.fixture(scope="module")
def model(book, fitted):
    return tree2code.convert(fitted, book, target="defaulted", policy=POLICY)


def test_explain_says_of_a_row_what_predict_does(book, model):
    outputs = ["decision", "reason_1", "reason_code_1", "override_id", "score", "grade", "raw_score", "contributions"]
    scored = tree2code.predict(model, book, outputs=outputs)
    kinds = scored.drop_duplicates(["decision", "reason_1", "override_id"])
    texts = []
    for position, row in kinds.astype(object).where(kinds.notna(), None).iterrows():
        explained = tree2code.explain(model, book.iloc[[position]], row=1)
        assert (explained.decision, explained.score, explained.grade) == (row.decision, row.score, row.grade)
        assert (explained.override_id, (explained.reason_codes or [None])[0]) == (row.override_id, row.reason_code_1)
        assert explained.contributions == {name: row[f"contribution_{name}"] for name in INPUTS}
        assert (explained.reference_score, explained.raw_score) == (row.contribution_base, row.raw_score)
        texts.append(str(explained))
    for phrase in ("is in the referral band", "is not above the cut-off", "whatever its score", "but it is referred"):
        assert phrase in " ".join(texts)


def test_show_gives_the_cutoff_the_rates_and_the_agreement(book, model, fitted):
    shown = tree2code.show(model, trees=0)
    text, facts = str(shown), shown.to_dict()
    assert f"Cut-off: a probability of {model.probability_cutoff:.4g}" in text and "tuned for recall = 0.5" in text
    assert "Calibration method: platt" in text and "from a probability of 0.15" in text and "A up to 0.1" in text
    assert f"first in {facts['reason_agreement']['same_first']:.1%}" in text
    assert (facts["cutoff"], facts["score"]) == (model.probability_cutoff, POLICY["score"])

    without_outcomes = tree2code.convert(fitted, book[INPUTS], policy={"positive": 1, "decision": {"cutoff": 0.2}})
    approved = (fitted.predict_proba(book[INPUTS])[:, 1] <= 0.2).mean()
    assert f"Approved: {approved:.1%}" in str(tree2code.show(without_outcomes, trees=0))


def test_the_commented_keys_of_a_draft_work_once_uncommented(book):
    book = book[[*INPUTS, "defaulted"]].head(1000)
    text = tree2code.init(book, "defaulted").text
    policy = tomllib.loads(re.sub(r"(?m)^# (?=refer_above|\[score|base|odds|pdo|\[grades|[ABC] =)", "", text))
    model = tree2code.train(book, "defaulted", policy=policy, max_depth=2)
    assert {"score", "grade"} <= set(tree2code.predict(model, book)) and model.policy.decision.refer_above


@pytest.mark.slow
def test_a_draft_for_an_imported_model_passes_its_checks(run, book):
    lightgbm = pytest.importorskip("lightgbm")
    inputs = ["debt_ratio", "arrears", "years_employed"]
    fitted = lightgbm.LGBMClassifier(n_estimators=15, monotone_constraints=[0, 1, 0], verbose=-1)
    fitted.fit(book[inputs], book.defaulted).booster_.save_model("lightgbm.txt")
    book.to_csv("book.csv", index=False)
    run("init", "book.csv", "--target", "defaulted", "--model", "lightgbm.txt", "-o", "policy.toml")
    model = tree2code.load("lightgbm.txt", book, target="defaulted", policy="policy.toml")
    assert tree2code.check(model, book).ok and model.policy.overrides
    assert {name: entry.direction for name, entry in model.policy.inputs.items()} == {
        "debt_ratio": None,
        "arrears": "up",
        "years_employed": None,
    }


def test_a_draft_takes_the_codes_that_build_will_be_given():
    rng = np.random.default_rng(0)
    book = pd.DataFrame({"x": rng.choice([-9, 0.5, 1, 2, 3, 4], 300), "bad": rng.integers(0, 2, 300)})
    assert list(tree2code.init(book, "bad", special=[0.5, 77]).policy.inputs["x"].special) == [-9, 0.5]


@pytest.mark.slow
def test_a_draft_has_the_overrides_for_the_tree_of_its_budget(book):
    for max_rules in (2, 12):
        draft = tree2code.init(book, "defaulted", max_rules=max_rules)
        model = tree2code.train(book, "defaulted", policy=draft, max_rules=max_rules)
        assert tree2code.check(model, book).ok
        tested = {model.features[index].name for index in model.only_tree.feature[model.only_tree.splits]}
        assert {override.when[0].column for override in draft.policy.overrides} <= tested
