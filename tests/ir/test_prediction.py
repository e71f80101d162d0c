from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from random_models import FEATURES, SHAPES, random_model, random_rows, walk_one_row

from tree2code import Tree2CodeError
from tree2code.analysis.counting import count_rows
from tree2code.analysis.labels import positive_class
from tree2code.ir import Feature
from tree2code.ir.regions import Interval, regions
from tree2code.tables.encoding import encode


@pytest.mark.parametrize("trees", [1, 7])
@pytest.mark.parametrize("shape", SHAPES)
def test_raw_scores_equal_a_walk_of_each_row(shape, trees):
    model = random_model(trees, shape, trees, splits=60)
    rows = random_rows(1, model)
    expected = np.tile(model.base, (len(rows), 1))
    for tree in model.trees:
        for sums, row in zip(expected, rows, strict=True):
            sums[tree.first_score :][: tree.width] += tree.value[walk_one_row(model, tree, row)]
    assert np.array_equal(model.predict_raw(rows), expected / model.divisor)


def test_many_rows_down_a_deep_chain():
    model = random_model(0, "regression", splits=300, features=(Feature("x"),), chain=True)
    x = np.random.default_rng(0).uniform(0, 620, 20_000)
    tree = model.only_tree
    cuts_passed = np.searchsorted(tree.threshold[tree.splits], x)
    assert np.array_equal(model.walker.leaves(x[:, None]), tree.leaves_in_order()[cuts_passed])


@pytest.mark.parametrize("shape", ["shares", "logistic", "regression"])
@pytest.mark.parametrize("seed", range(4))
def test_rules_are_numbered_from_the_lowest_risk(shape, seed):
    model = random_model(seed, shape)
    leaves = model.only_tree.leaves
    by_rule = leaves[np.argsort(model.rule_numbers[leaves])]
    assert model.rule_numbers[by_rule].tolist() == list(range(1, 14))
    assert (np.diff(model.outputs(model.node_scores)[by_rule, model.positive or 0]) >= 0).all()


def test_a_row_lies_in_the_region_of_its_leaf_and_no_other():
    model = random_model(3, splits=40)
    tree = model.only_tree
    leaf_regions = {node: region for node, region in regions(FEATURES, tree) if node in tree.leaves}

    def holds(condition, x):
        if np.isnan(x):
            return condition.missing
        if isinstance(condition, Interval):
            is_within_bounds = (condition.above is None or condition.above < x) and x <= condition.at_most
            return is_within_bounds != (x in condition.exceptions)
        return x in condition.positions if x >= 0 else condition.unseen

    for row in random_rows(0, model):
        x = [f.prepare(row[at : at + 1])[0] for at, f in enumerate(FEATURES)]
        x = [-1 if f.is_categorical and v == len(f.categories) else v for f, v in zip(FEATURES, x, strict=True)]
        inside = [n for n, region in leaf_regions.items() if all(holds(c, x[at]) for at, c in region.items())]
        assert inside == [walk_one_row(model, tree, row)]


def test_counts_by_node():
    model = random_model(5)
    rows, tree = random_rows(0, model), model.only_tree
    target = np.arange(len(rows)) % 2
    counts = count_rows(model, rows, target)
    reached = np.array([walk_one_row(model, tree, row) for row in rows])
    for leaf in tree.leaves:
        assert counts.totals[leaf].tolist() == np.bincount(target[reached == leaf], minlength=2).tolist()
    assert counts.rows[0] == 200
    assert counts.missing[0] == np.isnan(FEATURES[tree.feature[0]].prepare(rows[:, tree.feature[0]])).sum()


INPUTS = (FEATURES[1], FEATURES[4], FEATURES[5], FEATURES[6])
CELLS = {
    "branch": [7, None, 4, 30],
    " JOB": [" Sales", "?", "Pilot", None],
    "opened": [date(1970, 1, 3), None, date(1969, 12, 31), date(1970, 1, 1)],
    "debt_ratio_(%)": [0.1, None, float("nan"), 3.0],
    "unused": ["a", "b", "c", "d"],
}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_match_by_name(frame):
    nan = np.nan
    expected = [[0.1, 2, 2, 7], [nan, nan, nan, nan], [nan, -1, -1, 4], [3, 0, nan, 30]]
    assert np.array_equal(encode(INPUTS, frame(CELLS)), expected, equal_nan=True)


def test_rows_of_mixed_values_match_by_position():
    encoded = encode(INPUTS, [["NA", "1970-02-01 13:00", "Köln", 7], [0.1, None, np.nan, "30"]])
    assert np.array_equal(encoded, [[np.nan, 31, 4, 7], [0.1, np.nan, np.nan, 30]], equal_nan=True)


def test_a_number_in_an_array_is_the_category_that_reads_the_same():
    assert encode([Feature("grade", "category", ("1", "2", "x"))], np.array([[2.0], [0.0]])).tolist() == [
        [1],
        [-1],
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({**CELLS, "debt_ratio_(%)": [1, 2, "many", 4]}, "'Debt ratio.*holds 'many' in row 3"),
        ({**CELLS, "opened": [1, 2, 3, 4]}, "'opened' holds '1' in row 1, which is not a date"),
        ({**CELLS, "job ": [1, 2, 3, 4]}, "2 columns called 'job'"),
        ({"brnch": [1], **{k: v for k, v in CELLS.items() if k != "branch"}}, "nearest name is 'brnch'"),
        (np.zeros((2, 3)), "takes 4 inputs, and the rows have 3"),
        (np.zeros(4), r"pass \[row\]"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(Tree2CodeError, match=message):
        encode(INPUTS, rows)


@pytest.mark.parametrize(
    ("classes", "rows", "wanted", "expected"),
    [
        ((0, 1), (1, 9), None, 1),
        (("No", "Yes"), (1, 9), None, 1),
        ((False, True), (1, 9), None, 1),
        (("bad", "good"), (3, 7), None, 0),
        ((1, 2), (3, 7), "2", 1),
        ((1, 2, 3), (1, 1, 1), None, None),
    ],
)
def test_positive_class(classes, rows, wanted, expected):
    assert positive_class(classes, rows, wanted) == expected
