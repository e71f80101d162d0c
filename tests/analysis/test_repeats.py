"""Copies of a row stay together, and natural repeats do not."""

import json
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest

import tree2code
from tree2code.analysis.counting import count_rows
from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.analysis.sampling import assign_folds, draw_holdout
from tree2code.derivation.evaluating import evaluate
from tree2code.tables import dataset_from_memory
from tree2code.training.plan import Plan, split_holdout, train
from tree2code.wording.metadata_summary import metadata_summary


def customers(columns, count=400, copies=12):
    """Each customer's rows are identical, and the target is noise."""
    rng = np.random.default_rng(0)
    made = {
        "income": rng.normal(50, 10, count).round(4),
        "ratio": np.where(rng.random(count) < 0.2, np.nan, rng.random(count)),
        "age": rng.integers(20, 70, count),
        "job": rng.choice(list("abcde"), count),
        "region": rng.choice(list("nesw"), count),
    }
    table = pd.DataFrame({name: made[name] for name in columns} | {"y": rng.integers(0, 2, count)})
    return table.loc[rng.permutation(np.repeat(np.arange(count), copies))]


def as_data(table):
    return dataset_from_memory(table.drop(columns="y"), table.y.to_numpy(), classify=True)


def test_repeated_customers_earn_no_holdout_score_and_check_finds_that_holdout(run):
    table = customers(["income", "ratio", "job"])
    table.assign(row_id=np.arange(len(table))).to_csv("t.csv", index=False)
    result = run("train", "t.csv", "--target", "y", "-o", "m.json", "--json")
    facts = json.loads(result.stdout)
    assert facts["holdout"]["auc"] < 0.6
    assert facts["leaves"] == 1  # the folds gave learning by heart no reward either
    assert "4,400 of 4,800 rows repeat" in result.stderr
    assert "WARNING  one rule: The tree has only one rule" in result.stderr
    run("train", "t.csv", "--target", "y", "--ccp-alpha", 0, "--max-depth", 12, "-o", "m.json")
    found = json.loads(run("check", "m.json", "t.csv", "--json", status=1).stdout)["findings"]
    assert found == metadata_summary(tree2code.load("m.json"))["findings"]
    assert ("failure", "overfitting") in [(each["level"], each["check"]) for each in found]


@pytest.mark.parametrize(
    ("columns", "count", "copies"),
    [(["income"], 400, 12), (["age", "job", "region"], 400, 12), (["income", "ratio"], 30, 100), (["income"], 900, 2)],
)
def test_no_customer_is_on_both_sides(columns, count, copies):
    table = customers(columns, count, copies)
    parted = split_holdout(as_data(table), Plan())
    assert parted.is_held_out.mean() == pytest.approx(0.25, abs=0.03)
    for side in (parted.is_held_out, assign_folds(table.y.to_numpy(), 5, 0, parted.groups)):
        assert pd.Series(side).groupby(table.index.to_numpy()).nunique().max() == 1


def test_the_estimators_folds_keep_copies_together():
    table = customers(["income", "ratio"], 200, 8)
    assert tree2code.TreeClassifier(ccp_alpha="cv").fit(table[["income", "ratio"]], table.y).get_n_leaves() < 4


@pytest.mark.parametrize("kind", ["flags", "one column of many categories", "a code beside its name"])
def test_natural_repeats_are_learned_from_on_both_sides(kind):
    rng = np.random.default_rng(0)
    cell = rng.integers(0, 8 if kind == "flags" else 40, 6000)
    inputs = {
        "flags": {"a": cell % 2, "b": cell // 2 % 2, "c": cell // 4},
        "one column of many categories": {"town": [f"t{each}" for each in cell]},
        "a code beside its name": {"town": [f"t{each}" for each in cell], "code": [f"c{each}" for each in cell]},
    }[kind]
    rates = rng.permutation(np.linspace(0.1, 0.9, cell.max() + 1))
    data = as_data(pd.DataFrame(inputs | {"y": 1 * (rng.random(6000) < rates[cell])}))
    assert np.array_equal(split_holdout(data, Plan()).is_held_out, draw_holdout(data.target, 0.25, 0, by_class=True))
    model = train(data, Plan(ccp_alpha=0.001))
    assert (
        evaluate(model, Sample.of_table(model, EncodedTable(data.encoded, data.target.astype(float)))).holdout.auc
        > 0.73
    )


def test_a_holdout_that_was_drawn_row_by_row_is_found_as_it_was():
    data = as_data(customers(["income"], 100, 4))
    model, target = train(data, Plan(ccp_alpha=0.01)), data.target.astype(float)
    fresh = Sample.of_table(model, EncodedTable(data.encoded, target)).out_of_sample
    assert np.array_equal(count_rows(model, data.encoded[fresh]).rows, model.only_tree.holdout.rows)
    as_format_1 = msgspec.structs.replace(model.provenance.data, repeats=None)
    old = replace(model, provenance=msgspec.structs.replace(model.provenance, data=as_format_1))
    assert np.array_equal(
        Sample.of_table(old, EncodedTable(data.encoded, target)).out_of_sample,
        draw_holdout(target, 0.25, 0, by_class=True),
    )
