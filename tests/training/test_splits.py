"""Every split of a grown tree is the best that brute force finds among that node's rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from tree2code.ir import Feature
from tree2code.ir.counting import count_rows
from tree2code.tables.dataset import Dataset
from tree2code.tables.summary import summarised
from tree2code.training.fitting import fit
from tree2code.training.settings import Growth
from tree2code.training.thresholds import short_thresholds

TASKS = [("gini", 2), ("entropy", 2), ("gini", 4), ("entropy", 4), ("squared_error", 0)]


def random_table(seed, rows, classes, weighted, categories=True):
    rng = np.random.default_rng(seed)
    columns = [
        rng.normal(size=rows),
        np.where(rng.random(rows) < seed % 2 * 0.1, np.nan, rng.integers(-1, 3, rows)),
        np.where(rng.random(rows) < 0.2, np.nan, rng.exponential(size=rows).round(2)),
        np.where(rng.random(rows) < 0.8, 0, rng.normal(size=rows)),
        1 + rng.integers(0, 2**20, rows) * 2.0**-52,
    ]
    features = [Feature(f"x{at}") for at in range(len(columns))]
    if categories:
        columns.append(np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 5, rows)))
        features.append(Feature("kind", "category", tuple("abcde")))
    encoded = np.column_stack(columns)
    signal = np.sin(np.nan_to_num(encoded, nan=2) @ rng.normal(size=len(columns))) * rng.choice([0, 0.3, 3])
    target = signal + rng.normal(size=rows)
    if classes:
        target = np.searchsorted(np.quantile(target, np.sort(rng.random(classes - 1))), target)
    weights = rng.exponential(size=rows) if weighted else None
    return Dataset(summarised(features, encoded), encoded, target, tuple(range(classes)), weights=weights)


def weighted_impurities(members, y, w, criterion, classes):
    """Weight times impurity, for each row of the Boolean matrix `members`."""
    weight = members @ w
    if not classes:
        return members @ (w * y**2) - (members @ (w * y)) ** 2 / weight
    shares = members @ (w[:, None] * (y[:, None] == np.arange(classes))) / weight[:, None]
    terms = shares * (1 - shares) if criterion == "gini" else -shares * np.log2(shares + (shares == 0))
    return weight * terms.sum(axis=1)


def gains_of(lefts, y, w, criterion, classes):
    parent, left, right = (
        weighted_impurities(members, y, w, criterion, classes) for members in (lefts[:1] | True, lefts, ~lefts)
    )
    return parent - left - right


def every_split(features, x):
    for column, feature in zip(x.T, features, strict=True):
        gaps, values = np.isnan(column), np.unique(column[~np.isnan(column)])
        if feature.is_categorical:
            sets = [subset for size in range(len(values) + 1) for subset in combinations(values, size)]
            lefts = np.array([np.isin(column, subset) for subset in sets])
        else:
            lefts = column <= values[:, None]
        yield from (lefts, lefts | gaps) if gaps.any() else (lefts,)


def assert_every_split_is_best(data, growth):
    model, _ = fit(data, growth)
    tree, classes = model.only_tree, len(data.classes)
    weights = np.ones(len(data.target)) if data.weights is None else data.weights
    reached = np.eye(len(tree))[:, model.walker.leaves(data.encoded)]
    inside = tree.sum_below(reached) > 0
    for node in np.flatnonzero(tree.depths < (growth.max_depth or 99)):
        rows = inside[node]
        y, w = data.target[rows], weights[rows]
        lefts = np.concatenate(list(every_split(data.features, data.encoded[rows])))
        smaller = np.minimum(lefts.sum(axis=1), (~lefts).sum(axis=1))
        lefts = lefts[smaller >= growth.min_samples_leaf]
        best = gains_of(lefts, y, w, growth.criterion, classes).max() if len(lefts) else 0
        made = 0
        if tree.feature[node] >= 0:
            made = gains_of(inside[tree.left[node]][None, rows], y, w, growth.criterion, classes)[0]
            assert made > 1e-12
        assert made == pytest.approx(best, rel=1e-9, abs=1e-10)
    counted = count_rows(model, data.encoded, data.target)
    assert np.array_equal(tree.counts.rows, counted.rows)
    assert np.array_equal(tree.counts.missing, counted.missing)
    assert np.allclose(tree.counts.totals, counted.totals)
    assert tree.counts.rows[tree.leaves].min() >= growth.min_samples_leaf


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_small_tables(criterion, classes, weighted):
    for seed in range(6):
        assert_every_split_is_best(random_table(seed, 40, classes, weighted), Growth(criterion))


@pytest.mark.parametrize("leaf", [1, 30])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_tables_large_enough_to_be_binned(criterion, classes, weighted, leaf, monkeypatch):
    monkeypatch.setattr("tree2code.training.numeric_splits._FEWEST_CELLS_TO_BIN", 0)
    for seed in range(3):
        data = random_table(seed, 500, classes, weighted, categories=False)
        assert_every_split_is_best(data, Growth(criterion, max_depth=4, min_samples_leaf=leaf))


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_binning_threads_and_row_order_do_not_change_the_tree(criterion, classes, monkeypatch):
    data = random_table(7, 15_000, classes, weighted=False)
    data = replace(data, target=data.target if classes else (data.target * 8).round())
    growth = Growth(criterion, max_depth=7)
    first = fit(data, growth)[0].only_tree
    order = np.random.default_rng(0).permutation(15_000)
    others = [fit(replace(data, encoded=data.encoded[order], target=data.target[order]), replace(growth, n_jobs=2))]
    monkeypatch.setattr("tree2code.training.numeric_splits._MOST_ROWS_TO_SORT", 10**9)
    others.append(fit(data, growth))
    for other, _ in others:
        assert np.array_equal(other.only_tree.feature, first.feature)
        assert np.array_equal(other.only_tree.threshold, first.threshold)
        assert other.only_tree.left_categories == first.left_categories


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("direction", [-1, 1])
def test_monotone_constraints_hold_everywhere(classes, direction):
    data = random_table(3, 3000, classes, weighted=True)
    growth = Growth("gini" if classes else "squared_error", monotonic=(direction, 0, direction, 0, 0, 0))
    model, _ = fit(data, growth)
    assert {0, 2} <= set(model.used_features)
    for column in (0, 2):
        sweep = np.repeat(data.encoded[:150], 80, axis=0)
        sweep[:, column] = np.tile(np.linspace(-3, 4, 80), 150)
        steps = np.diff(model.predict_raw(sweep)[:, -1].reshape(150, 80)) * direction
        assert steps.min() >= 0 < steps.max()


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1, 2, 1.5),
        (44.13, 44.29, 44.2),
        (1, 3, 2),
        (0.001, 0.003, 0.002),
        (-1, 1, 0),
        (880, 1190, 1000),
        (1, 1 + 2**-52, 1),
        (5, np.inf, 10),
        (-np.inf, np.inf, 0),
    ],
)
def test_thresholds_are_short(low, high, expected):
    assert short_thresholds(np.array([low], float), np.array([high], float)) == expected


def test_a_threshold_always_parts_its_neighbours():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 2**64, 20_000, np.uint64).view(np.float64)
    values = np.unique([*values[~np.isnan(values)], *rng.normal(size=9999), -np.inf, np.inf, 0, 5e-324])
    for low, high in [(values[:-1], values[1:]), (values[:-1], np.nextafter(values[:-1], np.inf))]:
        thresholds = short_thresholds(low, high)
        assert ((low <= thresholds) & (thresholds < high)).all()
