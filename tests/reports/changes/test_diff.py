import json
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from random_models import random_model
from sklearn.metrics import roc_auc_score

import tree2code
from tree2code.ir import LEAF, Feature, Model, Tree
from tree2code.ir.regions import meets
from tree2code.reports import changes
from tree2code.reports.changes.answers import answerers
from tree2code.reports.changes.regions import find_differences, label_with_answers
from tree2code.reports.changes.shared_inputs import with_shared_inputs

A, B = Feature("a", whole=True), Feature("b", whole=True)
NUMBERS = [*np.arange(-0.5, 9.6, 0.5), None]
GRID = pd.DataFrame(product(NUMBERS, NUMBERS, ["x", "y", "z", "w", "new", None]), columns=["a", "b", "job"])


def labelled_trees(old, new, shared):
    return [label_with_answers(answerer, shared) for answerer in answerers(old, new, changes.line_up(old, new))]


def test_inputs_are_compared_by_how_they_read_a_cell():
    def reading(categories, loose):
        return random_model(0, splits=3, features=(Feature("job", "category", categories, loose=loose),))

    with pytest.raises(tree2code.Tree2CodeError, match="read 'job' differently"):
        changes.compare_models(reading(("x", "NA"), True), reading(("x", "y"), True))
    with pytest.raises(tree2code.Tree2CodeError, match="read 'job' differently"):
        changes.compare_models(reading(("x", "y"), True), reading(("X", "y"), False))
    assert changes.compare_models(reading(("x", "y"), True), reading(("x", "z"), True)).read_otherwise == []
    found = changes.compare_models(reading(("x", "y"), True), reading(("x", "y"), False))
    assert "Some spellings of job" in changes.changes_section(found).text


@pytest.mark.parametrize("seed", range(25))
def test_the_regions_are_exactly_where_brute_force_finds_a_difference(seed):
    old = random_model(seed, splits=6, features=(A, B, Feature("job", "category", ("x", "y", "z"))))
    new = random_model(seed + 99, splits=seed % 7, features=(Feature("job", "category", ("w", "z", "x")), B, A))
    shared = with_shared_inputs(old, new)
    encoded, covered = shared.encode(GRID), np.zeros(len(GRID), int)
    was, now = old.predict(GRID), new.predict(GRID)
    found = list(find_differences(shared, *labelled_trees(old, new, shared)))
    for region, before, after, _ in found:
        inside = np.ones(len(GRID), bool)
        for at, condition in region.items():
            inside &= meets(condition, shared.features[at], shared.features[at].prepare(encoded[:, at]))
        assert (set(was[inside]), set(now[inside])) == ({before}, {after})
        covered += inside
    assert np.array_equal(covered, was != now)
    assert len(changes.compare_models(old, new).regions) == len(found)


def both_above(first, threshold=1.0):
    """1 if both inputs are above the threshold, asking about one or the other first."""
    arrays = (
        [first, LEAF, 1 - first, LEAF, LEAF],
        [threshold, 0, threshold, 0, 0],
        [1, LEAF, 3, LEAF, LEAF],
        [2, LEAF, 4, LEAF, LEAF],
    )
    tree = Tree(*arrays, [True, False, True, False, False], [False] * 5, np.eye(2)[[0, 0, 0, 0, 1]])
    return Model((Feature("a"), Feature("b")), (tree,), (0.0, 0.0), classes=(0, 1), positive=1)


def test_trees_of_different_shapes_can_be_equivalent(run):
    for name, model in {"a": both_above(0), "b": both_above(1), "c": both_above(0, 2.0)}.items():
        model.save(f"{name}.json")
    assert "equivalent" in run("diff", "a.json", "b.json").stdout
    text = run("diff", "a.json", "c.json", status=1).stdout
    assert re.search(r"1 +0 +- If a is more than 1 and at most 2 .not missing.\n +- and b is more than 1 .not m", text)
    assert "0 added, 0 removed and 3 altered." in text


def test_swap_sets_and_the_sheets_changes(run, loans):
    for name, cutoff, depth in (("old", 0.3, 2), ("new", 0.2, 4)):
        run("train", loans, "--target", "defaulted", "--cutoff", cutoff, "--max-depth", depth, "-o", f"{name}.json")
    rows = json.loads(run("diff", "old.json", "new.json", "--data", loans, "--json", status=1).stdout)["rows"]
    table = pd.read_csv(loans)
    old, new = (tree2code.load(f"{name}.json") for name in ("old", "new"))
    out = table.defaulted[new.predict(table) > old.predict(table)]
    assert rows["swap_outs"] == {"rows": len(out), "rate": pytest.approx(out.mean())}
    assert rows["new"]["auc"] == pytest.approx(roc_auc_score(table.defaulted, new.predict_proba(table)[:, 1]))
    assert rows["old"]["bad_rate"] == pytest.approx(table.defaulted[old.predict(table) == 0].mean())
    run("compile", "new.json", "--to", "rules", "--previous", "old.json", "--data", loans, "-o", "out")
    assert f"{len(out)} are newly predicted as 1" in Path("out/rules.html").read_text(encoding="utf-8")
    run("verify", "out")


def test_results_are_typed_and_their_json_leaves_out_what_was_not_compared():
    rows = pd.DataFrame({"a": [0, 1.5, 3], "b": [3, 3, 3]})
    without_data = tree2code.diff(both_above(0), both_above(0, 2.0))
    assert (without_data.changes.rows, without_data.to_dict()["rows"]) == (None, {})
    assert {(region.old, region.new) for region in without_data.changes.regions} == {(1, 0)}

    with_data = tree2code.diff(both_above(0), both_above(0, 2.0), rows).changes.rows
    assert (with_data.changed, with_data.swap_ins.rows, with_data.swap_ins.rate) == (1, 1, None)
    assert (with_data.old.approval_rate, with_data.new.approval_rate) == (1 / 3, 2 / 3)

    stump = Tree(
        [0, LEAF, LEAF], [1.0, 0, 0], [1, LEAF, LEAF], [2, LEAF, LEAF], [True] * 3, [False] * 3, np.eye(3, 1, -2)
    )
    ensembles = [Model((Feature("a"), Feature("b")), (stump,) * n_trees, (0.0,)) for n_trees in (2, 3)]
    facts = tree2code.diff(*ensembles, rows).to_dict()
    assert (facts["rules"], facts["regions"], facts["rows"]) == ({}, None, {"rows": 3, "changed": 2})


def test_a_first_policy_is_a_change_even_on_the_same_tree(run, loans):
    Path("policy.toml").write_text(
        '[decision]\ncutoff = 1\n[[overrides]]\ndecision = "refer"\nwhen = [{column = "arrears", above = 2.5}]'
    )
    run("train", loans, "--target", "defaulted", "--cutoff", 1, "-o", "old.json")
    run("train", loans, "--target", "defaulted", "--policy", "policy.toml", "-o", "new.json")
    report = json.loads(run("diff", "old.json", "new.json", "--data", loans, "--json", status=1).stdout)
    assert [(each["old"], each["new"]) for each in report["regions"]] == [("APPROVE", "REFER")]
    referred = sum(int(line.split(",")[5]) > 2.5 for line in loans.read_text().splitlines()[1:])
    assert report["rows"]["changed"] == report["rows"]["swap_outs"]["rows"] == referred > 0


def test_the_previous_version_is_not_overwritten(run, loans, loan_model):
    run("compile", loan_model, "--to", "rules", "-o", "out")
    run("train", loans, "--target", "defaulted", "--max-depth", 1, "-o", "new.json")
    assert "is an input" in run("compile", "new.json", "--previous", "out/model.json", "-o", "out", status=2).stderr


@pytest.mark.parametrize("seed", range(5))
def test_models_that_differ_in_their_codes_and_missing_numbers_are_compared_exactly(seed):
    old_feature = Feature("x", special_codes=(-8.0, 0.0), missing_values=(-9.0, 99.0), missing_between=(-1.0, -1.0))
    new_feature = Feature("x", special_codes=(-9.0, -8.0, 0.5), missing_values=(-1.0, 0.0))
    old = random_model(seed, splits=8, features=(old_feature,))
    new = random_model(seed + 10, splits=8, features=(new_feature,))
    shared = with_shared_inputs(old, new)
    values = np.array([np.nan, -9, -8, 99, *np.arange(-30, 30) / 10])
    prepared = shared.features[0].prepare(values)
    times_found = np.zeros(len(values), int)
    labelled = labelled_trees(old, new, shared)
    for difference in find_differences(shared, *labelled):
        times_found += meets(difference.region[0], shared.features[0], prepared)
    assert times_found.tolist() == (old.predict(values[:, None]) != new.predict(values[:, None])).tolist()


def test_a_range_of_missing_numbers_can_be_compared_with_the_list_of_its_whole_numbers():
    ranged = random_model(0, features=(Feature("x", missing_between=(-9.0, -7.0)),))
    listed = random_model(0, features=(Feature("x", missing_values=(-9.0, -8.0, -7.0)),))
    found = changes.compare_models(ranged, listed)
    assert (found.regions, found.read_otherwise) == ([], ["x"])
    with pytest.raises(tree2code.Tree2CodeError, match="read 'x' differently"):
        changes.compare_models(ranged, random_model(0, features=(Feature("x", missing_values=(-9.0, -7.0)),)))


def test_a_region_reads_one_way_and_unchanged_conditions_are_not_repeated():
    old = both_above(0)
    tree = replace(old.only_tree, value=np.eye(2)[[0, 0, 0, 1, 1]], missing_left=[False, False, True, False, False])
    new = replace(old, trees=(tree,))
    old = replace(old, trees=(replace(tree, value=old.only_tree.value),))
    found = changes.compare_models(old, new)
    assert (
        "- If a is more than 1, or missing\n- and b is at most 1, or missing" in changes.changes_section(found).texts()
    )
    [altered] = found.rules.altered
    assert altered.count("b is at most 1") == 1 and "with the same conditions: Predicts 0" in altered
