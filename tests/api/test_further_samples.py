"""`--validate` and `--protected`, in each command that derives a model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code import Tree2CodeError

QUICK = {"ccp_alpha": 0, "max_depth": 2, "cutoff": 0.5}


def book(seed, signal=1.0):
    rng = np.random.default_rng(seed)
    debt, sex = rng.uniform(0, 1, 300).round(3), rng.choice(["F", "M"], 300)
    bad = rng.random(300) < 0.5 + signal * (debt - 0.5)
    return pd.DataFrame({"debt": debt, "sex": sex, "age": rng.integers(20, 80, 300), "bad": bad.astype(int)})


OWN, LATER, SHIFTED = book(0), book(1), book(2, signal=0)


@pytest.fixture(scope="module")
def model():
    validate = {"later": LATER, "shifted": SHIFTED}
    return tree2code.train(OWN, "bad", validate=validate, protected=["sex", "age:62"], **QUICK)


def aucs(model):
    return {sample.name: sample.measures["auc"].value for sample in model.evaluation.validation.samples}


def auc_on(model, table):
    return pytest.approx(roc_auc_score(table.bad, tree2code.predict(model, table).probability), abs=1e-4)


def overfitting(findings):
    return [(finding.level, finding.message) for finding in findings if finding.check == "overfitting"]


def test_each_table_is_a_sample_and_a_bad_one_is_named(model):
    assert list(aucs(model)) == ["training", "holdout", "later", "shifted"]
    assert (aucs(model)["later"], aucs(model)["shifted"]) == (auc_on(model, LATER), auc_on(model, SHIFTED))
    level, message = overfitting(model.evaluation.findings)[0]
    assert level == "failure" and message.endswith(f'{aucs(model)["shifted"]:.3f} on 300 rows of "shifted".')
    assert overfitting(tree2code.check(model, OWN).findings) == overfitting(model.evaluation.findings)
    assert "shifted" not in str(tree2code.check(model, LATER))


def test_a_validation_sample_stands_in_for_a_holdout():
    alone, validated = (tree2code.train(OWN, "bad", holdout=0, validate=rows, **QUICK) for rows in (None, LATER))
    assert "was not compared" in str(alone.evaluation.findings)
    assert "was not compared" not in str(validated.evaluation.findings)


def test_protected_cells_stay_with_their_rows_on_standard_input(run):
    table = OWN.assign(bad=OWN.bad.mask(OWN.index % 7 == 0), sex=np.where(OWN.debt > 0.4, "F", "M"))
    options = "--target bad --protected Sex --ccp-alpha 0 --max-depth 2 --cutoff 0.5 -o m.json"
    printed = run("train", "-", *options.split(), input=table.to_csv(index=False)).stderr
    assert "Left out 'Sex': it is protected." in printed
    trained, known = tree2code.load("m.json"), table.dropna()
    assert [feature.name for feature in trained.features] == ["debt", "age"]
    approved = (tree2code.predict(trained, known).prediction == 0).groupby(known.sex.to_numpy()).mean()
    groups = tree2code.reports.fairness.group_facts(trained.evaluation.validation.fairness)
    assert {group["group"]: group["approval_rate"] for group in groups} == pytest.approx(approved.to_dict(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "inputs", "notice"),
    [
        ({"keep": "sex"}, ["debt", "sex"], "Left out 'age': it is protected"),
        (
            {"policy": {"inputs": {"age": {"reason": "Age"}, "debt": {"reason": "Debt"}}}},
            ["debt", "age"],
            "'age' is protected, and is still",
        ),
        ({"policy": {"banned": ["sex"], "inputs": {"debt": {"reason": "Debt"}}}}, ["debt"], "Left out 'age'"),
    ],
)
def test_a_protected_column_is_an_input_only_on_request(options, inputs, notice, caplog):
    trained = tree2code.train(OWN, "bad", protected=["sex", "age:62"], **QUICK | {"max_depth": 1}, **options)
    assert [feature.name for feature in trained.features] == inputs
    assert [fairness.column for fairness in trained.evaluation.validation.fairness] == ["sex", "age"]
    assert notice in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validate": "absent.csv"}, "absent.csv cannot be read"),
        ({"validate": [LATER, LATER.drop(columns="bad")]}, "no column 'bad'"),
        ({"validate": LATER.drop(columns="debt")}, "no column 'debt'"),
        ({"protected": "race"}, "no column 'race'"),
        ({"protected": "age"}, "age:"),
        ({"protected": "bad"}, "is the target"),
    ],
)
def test_a_mistake_is_refused_before_training(options, message, monkeypatch):
    monkeypatch.delattr("tree2code.api.training.train_with_policy")
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.train(OWN, "bad", **options)


def test_no_output_overwrites_a_validation_file(run, model, tmp_path):
    model.save("m.json")
    OWN.to_csv("own.csv", index=False)
    LATER.to_csv("rules.csv", index=False)
    for command in (
        "train own.csv --target bad -o rules.csv",
        "build own.csv --target bad --ccp-alpha 0 --max-depth 1 --to rules --force -o .",
        "import m.json --data own.csv -o rules.csv",
        "edit m.json own.csv --prune 0 -o rules.csv",
        "refresh m.json own.csv -o rules.csv",
    ):
        assert "rules.csv" in run(*command.split(), "--validate", "rules.csv", status=2).stderr
    assert pd.read_csv("rules.csv").equals(LATER)


def test_an_imported_model_is_measured_too():
    fitted = DecisionTreeClassifier(max_depth=2).fit(OWN[["debt"]], OWN.bad)
    imported = tree2code.convert(fitted, OWN, target="bad", cutoff=0.5, validate={"later": LATER}, protected="sex")
    assert aucs(imported)["later"] == auc_on(imported, LATER)
    assert [fairness.sample for fairness in imported.evaluation.validation.fairness][1:] == ["later"]
    with pytest.raises(Tree2CodeError, match="`validate=` needs real rows"):
        tree2code.convert(fitted, validate=LATER)


def test_deriving_again_measures_again_or_says_what_is_dropped(model, caplog, tmp_path):
    model.save(tmp_path / "m.json")
    for derive_again in (
        lambda **options: tree2code.edit(model, OWN, threshold={0: 0.5}, **options),
        lambda **options: tree2code.refresh(model, book(3), **options),
        lambda **options: tree2code.load(tmp_path / "m.json", OWN, **options),
    ):
        caplog.clear()
        again = derive_again(validate={"later": LATER}, protected="sex")
        assert aucs(again)["later"] == auc_on(again, LATER) and again.evaluation.validation.fairness
        assert "The new model" not in caplog.text
        derive_again()
        assert "no figures for 'later' and 'shifted'" in caplog.text and "groups of 'sex' and 'age'" in caplog.text
    assert "Cleared a failure" not in str(tree2code.api.edit_and_compare(model, OWN, threshold={0: 0.5}))
