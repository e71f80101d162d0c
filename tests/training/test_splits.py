"""Every split of a grown tree is the best that brute force finds among that node's rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from brute_force import TASKS, gains_of

from tree2code import TreeClassifier
from tree2code.analysis.counting import count_rows
from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import Feature
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.training_ranges import with_training_ranges
from tree2code.training.cart.distinct_values import distinct_by_counting
from tree2code.training.cart.runs import sorting_order
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import fit


def random_table(seed, rows, classes, weighted, categories=True):
    rng = np.random.default_rng(seed)
    columns = [
        rng.normal(size=rows),
        np.where(rng.random(rows) < seed % 2 * 0.1, np.nan, rng.integers(-1, 3, rows)),
        np.where(rng.random(rows) < 0.2, np.nan, rng.exponential(size=rows).round(2)),
        np.where(rng.random(rows) < 0.8, 0, rng.normal(size=rows)),
        1 + rng.integers(0, 2**20, rows) * 2.0**-52,
    ]
    features = [Feature(f"x{index}") for index in range(len(columns))]
    if categories:
        columns.append(np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 5, rows)))
        features.append(Feature("kind", "category", tuple("abcde")))
    encoded = np.column_stack(columns)
    signal = np.sin(np.nan_to_num(encoded, nan=2) @ rng.normal(size=len(columns))) * rng.choice([0, 0.3, 3])
    target = signal + rng.normal(size=rows)
    if classes:
        target = np.searchsorted(np.quantile(target, np.sort(rng.random(classes - 1))), target)
    weights = rng.exponential(size=rows) if weighted else None
    return Dataset(with_training_ranges(features, encoded), encoded, target, tuple(range(classes)), weights=weights)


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
        achieved = 0
        if tree.feature[node] >= 0:
            achieved = gains_of(inside[tree.left[node]][None, rows], y, w, growth.criterion, classes)[0]
            assert achieved > 1e-12
        assert achieved == pytest.approx(best, rel=1e-9, abs=1e-10)
    counted = count_rows(model, data.encoded, data.target)
    assert np.array_equal(tree.counts.rows, counted.rows)
    assert np.array_equal(tree.counts.missing, counted.missing)
    assert np.allclose(tree.counts.totals, counted.totals)
    assert tree.counts.rows[tree.leaves].min() >= growth.min_samples_leaf


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_small_tables(criterion, classes, weighted):
    for seed in range(6):
        assert_every_split_is_best(random_table(seed, 40, classes, weighted), GrowthSettings(criterion))


@pytest.mark.parametrize("leaf", [1, 30])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_tables_large_enough_to_be_binned(criterion, classes, weighted, leaf, eager_binning):
    for seed in range(3):
        data = random_table(seed, 500, classes, weighted, categories=leaf == 1)
        assert_every_split_is_best(data, GrowthSettings(criterion, max_depth=4, min_samples_leaf=leaf))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("end", [slice(1), slice(3), slice(-2, None)])
@pytest.mark.parametrize("classes", [0, 4])
def test_a_cut_inside_a_columns_first_or_last_bin_is_found(classes, end, weighted, eager_binning):
    data = random_table(0, 500, classes, weighted, categories=False)
    target = np.zeros(500, data.target.dtype)
    target[np.random.default_rng(0).integers(500, size=4)] = 1
    target[data.encoded[:, 0].argsort()[end]] = 3
    assert_every_split_is_best(replace(data, target=target), GrowthSettings("gini" if classes else "squared_error", 2))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_working_in_small_batches_does_not_change_the_tree(criterion, classes, weighted, eager_binning, monkeypatch):
    data, growth = random_table(1, 1500, classes, weighted), GrowthSettings(criterion, max_depth=7)
    whole = fit(data, growth)[0].only_tree
    for module in ("binned_cuts", "numeric_splits", "category_splits", "histograms"):
        monkeypatch.setattr(f"tree2code.training.cart.{module}.CELLS_IN_CACHE", 60)
    monkeypatch.setattr("tree2code.training.cart.numeric_splits._SORTING_BUDGET", 40)
    in_batches = fit(data, growth)[0].only_tree
    assert np.array_equal(in_batches.feature, whole.feature)
    assert np.array_equal(in_batches.threshold, whole.threshold)
    assert in_batches.left_categories == whole.left_categories


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_binning_threads_and_row_order_do_not_change_the_tree(criterion, classes, monkeypatch):
    data = random_table(7, 15_000, classes, weighted=False)
    data = replace(data, target=data.target if classes else (data.target * 8).round())
    growth = GrowthSettings(criterion, max_depth=7)
    first = fit(data, growth)[0].only_tree
    order = np.random.default_rng(0).permutation(15_000)
    others = [fit(replace(data, encoded=data.encoded[order], target=data.target[order]), replace(growth, n_jobs=2))]
    monkeypatch.setattr("tree2code.training.cart.numeric_splits._MIN_COST_TO_BIN", 10**12)
    others.append(fit(data, growth))
    for other, _ in others:
        assert np.array_equal(other.only_tree.feature, first.feature)
        assert np.array_equal(other.only_tree.threshold, first.threshold)
        assert other.only_tree.left_categories == first.left_categories


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_rounding_never_splits_off_an_empty_child(criterion, classes):
    tree = fit(random_table(4, 6000, classes, weighted=True), GrowthSettings(criterion, max_depth=25))[0].only_tree
    assert tree.counts.rows.min() > 0


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_the_earlier_column_wins_over_its_mirror_image(criterion, classes, weighted):
    data = random_table(2, 5000, classes, weighted)
    flag = (data.encoded[:, :1] > 0.3) * 1.0
    encoded = np.hstack([flag, data.encoded[:, [0, 3]], -data.encoded[:, [0, 3]], 1 - flag])
    features = [Feature("flag", "category", ("no", "yes")), *(Feature(name) for name in "abcde")]
    model, _ = fit(replace(data, features=tuple(features), encoded=encoded), GrowthSettings(criterion))
    assert set(model.used_features) == {0, 1, 2}


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_many_categories_in_small_nodes_give_the_same_tree_by_sparse_histograms(criterion, classes, monkeypatch):
    data = random_table(5, 2000, classes, weighted=classes == 4)
    encoded = np.column_stack([data.encoded, (data.encoded[:, 0] * 7919).round() % 300])
    features = (*data.features, Feature("branch", "code", tuple(range(300))))
    trees = []
    for most in (0, 10**6):
        monkeypatch.setattr("tree2code.training.cart.category_splits._MAX_BINS_PER_CELL", most)
        trees.append(fit(replace(data, features=features, encoded=encoded), GrowthSettings(criterion))[0].only_tree)
    assert 6 in trees[0].feature
    assert trees[0].left_categories == trees[1].left_categories
    assert np.array_equal(trees[0].threshold, trees[1].threshold)


@pytest.mark.parametrize(
    ("pool", "counted"),
    [
        ([0, 1], True),
        ([7], True),
        ([-3, 0, 250, np.nan], True),
        (np.arange(300) / 100, True),
        ([-0.0, 0.0, 1e-300], True),
        (1e15 + np.arange(9), True),
        ([0, 1, 1e9], False),
        ([0, 1, np.inf], False),
        ([-1e308, 1e308], False),
        ([0, 5e-324], False),
        ([np.nan], False),
        ([*[0, 1] * 4000, 1 + 2**-52], False),
    ],
)
def test_counting_finds_the_distinct_values_or_declines(pool, counted):
    cells = np.random.default_rng(0).permutation(np.resize(np.array(pool, float), 9000))
    found = distinct_by_counting(cells)
    assert (found is not None) == counted
    if found:
        values, counts, keys = found
        expected, how_many = np.unique(cells, return_counts=True)
        assert np.array_equal(values[keys], cells, equal_nan=True)
        assert np.array_equal(values[counts > 0], expected, equal_nan=True)
        assert np.array_equal(counts[counts > 0], how_many)


def test_values_that_differ_in_their_last_bits_are_ordered_within_their_runs():
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 1], 3000) * (1 + rng.integers(0, 50, 3000) * 2.0**-52)
    run = np.sort(rng.integers(0, 200, 3000))
    assert np.array_equal(sorting_order(values, run)[0], np.lexsort((values, run)))
    assert np.array_equal(sorting_order(values)[0], values.argsort(kind="stable"))


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("direction", [-1, 1])
def test_monotone_constraints_hold_everywhere(classes, direction):
    data = random_table(3, 3000, classes, weighted=True)
    growth = GrowthSettings("gini" if classes else "squared_error", monotonic=(direction, 0, direction, 0, 0, 0))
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


@pytest.mark.filterwarnings("error")
def test_a_column_that_is_nearly_constant_is_ranked_without_a_warning():
    X = np.zeros((5000, 1))
    X[1] = 1e6
    assert TreeClassifier().fit(X, X[:, 0] > 0).get_n_leaves() == 2
