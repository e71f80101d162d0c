"""Which samples `evaluate` and `--validate` make of their tables, and what they say that the model has seen."""

import json

import numpy as np
import pandas as pd
import pytest
from browser import assert_readable
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import tree2code
from tree2code import Tree2CodeError
from tree2code.analysis.sample import EncodedTable
from tree2code.reports.evaluation.exposure import SeenRows

SMALL_TREE = {"max_depth": 2, "min_samples_leaf": 20, "ccp_alpha": 0}


@pytest.fixture(scope="module")
def book(loans):
    return pd.read_csv(loans)[["income", "debt_ratio", "arrears", "job", "defaulted"]]


@pytest.fixture(scope="module")
def own(book):
    return book[:800]


@pytest.fixture(scope="module")
def later(book):
    return book[800:1400].reset_index(drop=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, own, later):
    folder = tmp_path_factory.mktemp("samples")
    own.to_csv(folder / "own.csv", index=False)
    later.to_csv(folder / "later.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return tree2code.train(folder / "own.csv", "defaulted", drop="job", output=folder / "model.json", **SMALL_TREE)


def samples(model, data, *keys, **options):
    facts = tree2code.evaluate(model, data, **options).to_dict()["samples"]
    return [tuple(sample[key] for key in keys) for sample in facts]


def test_the_models_own_table_gives_the_samples_that_it_stores(model, own, folder):
    measured = samples(model, own, "name", "rows", "auc")
    assert measured == [
        ("training", 601, pytest.approx(model.evaluation.training.auc)),
        ("holdout", 199, pytest.approx(model.evaluation.holdout.auc)),
    ]
    stored = tree2code.load(folder / "model.json").evaluation.validation.samples
    assert [(each.name, each.rows, each.measures["auc"].value) for each in stored] == [
        (name, rows, float(f"{auc:.8g}")) for name, rows, auc in measured
    ]


def test_rows_without_an_outcome_do_not_join_the_holdout(model, own, later):
    with_declined = pd.concat([later[:50].assign(defaulted=np.nan), own])
    assert samples(model, with_declined, "name", "rows") == [("training", 601), ("holdout", 199), ("no outcome", 50)]


def test_seen_rows_are_never_called_unseen(model, own, later, folder):
    assert samples(model, own[::-1], "role", "rows_seen") == [("training", 800)]
    assert "in another order" in str(tree2code.evaluate(model, own[::-1]))
    assert samples(model, [own, own[:400], later], "doubt")[2:] == [("repeats",), (None,)]

    parts = samples(model, own, "role", "rows_seen", by="job")
    assert sum(n_seen for _, n_seen in parts) == 601 and ("mixed" in dict(parts))

    refreshed = tree2code.refresh(model, later)
    assert samples(refreshed, [later, folder / "own.csv"], "role", "doubt") == [("refresh", None), ("other", "name")]
    assert samples(model, folder / "own.csv", "doubt", missing="0")[0] == ("file",)


def test_an_ensemble_shows_the_rows_that_it_was_fitted_and_calibrated_on(own, later):
    inputs = ["income", "debt_ratio", "arrears"]
    own, later = own.fillna({"income": 0, "debt_ratio": 0}), later.fillna({"income": 0, "debt_ratio": 0})
    boosted = GradientBoostingClassifier(n_estimators=20, max_depth=4, min_samples_leaf=10, random_state=0)
    boosted.fit(own[inputs], own.defaulted)
    model = tree2code.convert(boosted, data=later, target="defaulted", calibrate="platt")
    assert samples(model, [own, later], "role", "doubt") == [("other", "fit"), ("calibration", None)]
    assert tree2code.evaluate(model, own).validation.band_edges == model.evaluation.validation.band_edges


def test_a_namesake_of_the_own_table_is_cleared_by_comparing_their_rows(model, later, folder, tmp_path):
    later.to_csv(tmp_path / "own.csv", index=False)
    assert samples(model, tmp_path / "own.csv", "doubt") == [("name",)]
    assert samples(model, [tmp_path / "own.csv", folder / "own.csv"], "doubt")[0] == (None,)


def test_a_value_whose_rows_weigh_nothing_is_listed(model, later):
    rows = later.assign(w=later.index % 2)
    assert samples(model, rows, "rows", "rows_without_weight", by="w", weight="w") == [(0, 300), (300, 0)]
    assert "No row is left to measure" in str(tree2code.evaluate(model, rows, by="w", weight="w"))


def test_rows_that_repeat_by_chance_raise_no_doubt():
    def few_values(seed):
        cells = np.random.default_rng(seed).integers(0, 2, (500, 4)).astype(float)
        return EncodedTable(cells[:, 1:], cells[:, 0])

    assert SeenRows(few_values(0), np.ones(500, bool)).repeated_in(few_values(1)) is None


def test_samples_are_named_by_stem_or_by_key(model, later, folder):
    path = folder / "later.csv"
    assert samples(model, [path, path, later], "name") == [("later",), ("later (2)",), ("data",)]
    assert samples(model, {"Q1": later[:100], 2025: path}, "name", "rows") == [("Q1", 100), ("2025", 600)]
    assert samples(model, later.to_dict("list"), "name", "rows") == [("data", 600)]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["31/12/2024", "02/01/2025", "15/01/2025", "n/a"], {"2024-12": [0], "2025-01": [1, 2], "(blank)": [3]}),
        (["2025-03-01 10:00", "2025-02-28T09:30:00", "2025-03-31", ""], {"2025-02": [1], "2025-03": [0, 2]}),
        (["10", "9", "10.0", "10"], {"9": [1], "10": [0, 2, 3]}),
        (["North", " north ", "North", "east"], {"east": [3], "North": [0, 1, 2]}),
    ],
)
def test_by_gives_a_sample_for_each_value_or_month(model, later, cells, names):
    kind = np.arange(len(later)) % 4
    measured = samples(model, later.assign(part=np.array(cells)[kind]), "name", "rows", "auc", by="part")
    assert sum(rows for _, rows, _ in measured) == len(later)
    for sample, (name, kinds) in zip(measured, names.items(), strict=False):
        rows = later[np.isin(kind, kinds)]
        assert sample == (
            name,
            len(rows),
            pytest.approx(roc_auc_score(rows.defaulted, model.predict_proba(rows)[:, 1])),
        )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows, {"target": "default"}, "no column 'default'"),
        (lambda rows: rows, {"weight": "wt"}, "no column 'wt'"),
        (lambda rows: rows, {"by": "jobs"}, "no column 'jobs'"),
        (lambda rows: rows, {"by": "income"}, "'income' has over 120 values"),
        (lambda rows: rows.assign(w=0), {"weight": "w"}, "only weights of zero"),
        (lambda rows: rows[:0], {}, "no rows"),
        (lambda rows: [], {}, "no table"),
    ],
)
def test_bad_input_is_refused(model, later, change, options, message):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.evaluate(model, change(later), **options)


def test_the_command_prints_json_and_writes_a_page(run, model, later, folder, tmp_path):
    files = [folder / name for name in ("model.json", "own.csv", "later.csv")]
    facts = json.loads(run("evaluate", *files, "--protected", "income:40000", "--json", "-o", "report.html").stdout)
    assert facts == tree2code.evaluate(files[0], files[1:], protected="income:40000").to_dict()
    assert [sample["name"] for sample in facts["samples"]] == ["training", "holdout", "later"]
    poorer = later[later.income < 40000]
    of_later = {group["group"]: group for group in facts["groups"][2:]}
    assert of_later["under 40000"]["approval_rate"] == pytest.approx(np.mean(model.predict(poorer) == 0))
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in (facts["model_id"], "model.json", "later.csv", "Fair lending", "Kolmogorov"))
    assert "is an input" in run("evaluate", *files, "-o", files[2], status=2).stderr


def test_diff_writes_its_page_too(run, model, folder, tmp_path):
    run("diff", folder / "model.json", folder / "model.json", "-o", "changes.html")
    assert "<h1>" in (tmp_path / "changes.html").read_text()


def test_validate_adds_samples_to_the_model(own, later, folder, caplog):
    tables = {"holdout": folder / "later.csv", "extract": own[:300].drop(columns="job")}
    model = tree2code.train(own, "defaulted", validate=tables, protected="job", **SMALL_TREE)
    validation = model.evaluation.validation
    assert [sample.name for sample in validation.samples] == ["training", "holdout", "holdout (2)", "extract"]
    auc = roc_auc_score(later.defaulted, model.predict_proba(later)[:, 1])
    assert validation.samples[2].measures["auc"].value == pytest.approx(auc)
    assert [fairness.sample for fairness in validation.fairness][1:] == ["holdout (2)"]
    assert f"{validation.samples[3].seen} of these rows have the same inputs and outcome" in caplog.text
    assert "has no column 'job'" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows, "holds the rows that the model is made with"),
        (lambda rows: rows[::-1], "holds the rows that the model is made with"),
        (lambda rows: rows.assign(defaulted=np.nan), "no value of 'defaulted'"),
        (lambda rows: rows.drop(columns="defaulted"), "no column 'defaulted'"),
    ],
)
def test_validate_needs_other_rows_with_outcomes(own, change, message):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.train(own, "defaulted", validate=change(own), **SMALL_TREE)


@pytest.mark.slow
@pytest.mark.xdist_group("browser")
@pytest.mark.parametrize("by", [None, "job"])
def test_the_page_can_be_read_on_a_phone_and_on_paper(page, model, own, later, tmp_path, by):
    tables = {"own": own, "<b>申込</b> " + "a_very_long_name_" * 4: later}
    tree2code.evaluate(model, tables, by=by, output=tmp_path / "report.html")
    assert_readable(page, tmp_path / "report.html")
    assert page.locator("b").count() == 0 and "<b>申込</b>" in page.inner_text("body")
