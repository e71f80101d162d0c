"""`import` onto other rows: the policy stays, and no old figure does."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tree2code
from tree2code.cli import main
from tree2code.wording.metadata_summary import metadata_summary


@pytest.fixture(scope="module")
def first(loans, tmp_path_factory):
    path = tmp_path_factory.mktemp("first") / "model.json"
    options = ["--policy", loans.with_name("policy.toml"), "--ccp-alpha", 0.005, "--min-samples-leaf", 50, "-o", path]
    assert CliRunner().invoke(main, list(map(str, ["train", loans, "--target", "defaulted", *options]))).exit_code == 0
    return path


@pytest.fixture
def later(run, loans):
    table = pd.read_csv(loans)[:900]
    table.to_csv("later.csv", index=False)
    return table


def test_later_rows_keep_the_policy_and_replace_every_figure(run, first, later):
    printed = run("import", first, "--data", "later.csv", "-o", "m.json").stdout
    old, new = tree2code.load(first), tree2code.load("m.json")
    assert (new.policy, new.cutoff) == (old.policy, old.cutoff)
    assert np.array_equal(new.predict_proba(later), old.predict_proba(later))
    decisions = new.decision(later)["decision"]
    assert decisions.tolist() == old.decision(later)["decision"].tolist()
    assert new.evaluation.decision_counts.overall == pd.Series(decisions).value_counts().to_dict()
    assert (new.only_tree.counts.rows[0], new.only_tree.holdout) == (900, None)
    assert new.evaluation.baselines.totals["rows_0"] == new.evaluation.baselines.outcomes["rows_0"] == 900
    assert not {"holdout", "selection", "importances", "notices"} & metadata_summary(new).keys()
    assert "Sample: 900 rows" in printed
    assert "Training" not in printed
    checked = CliRunner().invoke(main, ["check", "m.json", "later.csv", "--json"])
    assert json.loads(checked.stdout)["findings"] == metadata_summary(new)["findings"]
    run("compile", "m.json", "--to", "rules", "-o", "out")
    sheet = Path("out/rules.txt").read_text(encoding="utf-8")
    assert [old_words for old_words in ("Holdout", "3,000", "1,000", "4,000") if old_words in sheet] == []


def test_later_rows_without_outcomes_leave_no_figure_of_outcomes(run, first, later):
    later.drop(columns="defaulted").to_csv("later.csv", index=False)
    run("import", first, "--data", "later.csv", "-o", "m.json")
    model = tree2code.load("m.json")
    assert model.probability_cutoff == 0.3
    assert not {"training", "holdout", "outcomes", "first_question"} & metadata_summary(model).keys()


def test_a_target_whose_square_overflows_is_refused(run, later):
    fitted = DecisionTreeRegressor(max_depth=2).fit(later[["arrears"]], later.amount)
    tree2code.convert(fitted).save("tree.json")
    later.assign(amount=later.amount * 1e200).to_csv("later.csv", index=False)
    refused = run("import", "tree.json", "--data", "later.csv", "--target", "amount", "-o", "m.json", status=2)
    assert "1e100 or more" in refused.stderr


def test_an_option_changes_only_what_it_names(run, first, later):
    old = tree2code.load(first)
    run("import", first, "--data", "later.csv", "--cutoff", 0.4, "-o", "m.json")
    moved = tree2code.load("m.json")
    assert (moved.probability_cutoff, moved.policy.decision.cutoff) == (0.4, 0.4)
    assert np.array_equal(moved.predict_proba(later), old.predict_proba(later))
    run("import", first, "--data", "later.csv", "--calibrate", "isotonic", "-o", "m.json")
    refitted = tree2code.load("m.json")
    assert (refitted.probability_cutoff, refitted.policy.overrides) == (0.3, old.policy.overrides)
    assert refitted.predict_proba(later)[:, 1].mean() == pytest.approx(later.defaulted.mean())


def test_its_own_table_gives_the_same_model_and_the_files_hash(run, first, loans):
    run("import", first, "--data", loans, "-o", "m.json")
    assert json.loads(Path("m.json").read_text()) == json.loads(first.read_text())
    assert tree2code.load(first).provenance.data.file_sha256 == hashlib.sha256(loans.read_bytes()).hexdigest()


def test_rows_that_calibrate_are_one_sample_with_that_name(run, loans, later):
    earlier = pd.read_csv(loans)[900:]
    fitted = DecisionTreeClassifier(max_depth=2).fit(earlier[["debt_ratio", "arrears"]], earlier.defaulted)
    tree2code.convert(fitted).save("tree.json")
    options = ["--data", "later.csv", "--target", "defaulted", "--calibrate", "platt", "-o", "m.json"]
    printed = run("import", "tree.json", *options).stdout
    assert [line[:21] for line in printed.splitlines() if "AUC" in line] == ["Calibration: 900 rows"]
    model = tree2code.load("m.json")
    assert model.only_tree.holdout is None
    assert model.provenance.data.file_sha256 == hashlib.sha256(Path("later.csv").read_bytes()).hexdigest()


def test_the_column_that_weighted_the_rows_is_recorded_each_time(run, loans, loan_model):
    table = pd.read_csv(loans).assign(w=lambda table: 1 + table.defaulted)
    tree2code.load(loan_model, data=table[:900], weight="w").save("weighted.json")
    again = tree2code.load("weighted.json", data=table[900:])
    assert again.evaluation.training.weighted and again.provenance.data.weight == "w"
    assert tree2code.load("weighted.json", data=table.drop(columns="w")).provenance.data.weight is None
