"""On an input with special codes, the trainer finds the threshold and the sides of the codes that brute force finds."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from brute_force import TASKS, gains_of

from tree2code.analysis.counting import count_rows
from tree2code.ir import Feature
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import fit

CODES = (-9.0, -8.0, 0.25, 999.0)  # below the amounts, among them and above them
MANY_CODES = tuple(np.arange(-8.0, 0))


def coded_table(seed, rows, classes, weighted, codes=CODES):
    """A table whose columns have many amounts or few, gaps or none, and codes with effects of their own."""
    rng = np.random.default_rng(seed)
    amounts = [rng.exponential(size=rows), rng.integers(0, 4, rows), rng.exponential(size=rows).round(1)]
    columns = []
    signal = np.zeros(rows)
    for column, pool in zip(amounts, (codes, (*codes[:3], np.nan), (codes[-1], np.nan)), strict=True):
        choice = rng.integers(len(pool), size=rows)
        has_code = rng.random(rows) < rng.choice([0.1, 0.3, 0.7])
        columns.append(np.where(has_code, np.take(pool, choice), column))
        signal += np.where(has_code, rng.normal(size=len(pool))[choice], np.sin(column * rng.normal()))
    features = [Feature(f"x{index}", special_codes=codes) for index in range(3)]
    columns.insert(1, rng.integers(0, 6, rows))
    features.insert(1, Feature("plain"))
    columns.append(rng.integers(0, 2, rows))
    features.append(Feature("flag", "category", ("no", "yes")))
    target = signal * rng.choice([0.3, 2]) + rng.normal(size=rows)
    if classes:
        target = np.searchsorted(np.quantile(target, np.arange(1, classes) / classes), target)
    weights = rng.exponential(size=rows) if weighted else None
    return Dataset(tuple(features), np.column_stack(columns), target, tuple(range(classes)), weights=weights)


def every_split(column, codes):
    groups = [rows for rows in (*(column == code for code in codes), np.isnan(column)) if rows.any()]
    is_amount = ~np.isin(column, codes) & ~np.isnan(column)
    cuts = (column <= np.append(np.unique(column[is_amount]), np.inf)[:, None]) & is_amount
    for sides in product([False, True], repeat=len(groups)):
        yield cuts | np.any([rows for rows, is_left in zip(groups, sides, strict=True) if is_left], axis=0)


def rows_in_nodes(model, encoded):
    tree = model.only_tree
    return tree.sum_below(np.eye(len(tree))[:, model.walker.leaves(encoded)]) > 0


def allowed(lefts, weights, growth, total_weight):
    smaller = np.minimum(lefts.sum(axis=1), (~lefts).sum(axis=1))
    lighter = np.minimum(lefts @ weights, ~lefts @ weights)
    return lefts[(smaller >= growth.min_samples_leaf) & (lighter >= growth.min_weight_fraction_leaf * total_weight)]


def assert_every_split_is_best(data, growth):
    model, _ = fit(data, growth)
    tree, classes = model.only_tree, len(data.classes)
    weights = np.ones(len(data.target)) if data.weights is None else data.weights
    inside = rows_in_nodes(model, data.encoded)
    for node in np.flatnonzero(tree.depths < (growth.max_depth or 99)):
        rows = inside[node]
        scoring = (data.target[rows], weights[rows], growth.criterion, classes)
        best = 0
        for column, feature in zip(data.encoded[rows].T, data.features, strict=True):
            lefts = np.concatenate(list(every_split(column, feature.special_codes)))
            lefts = allowed(lefts, weights[rows], growth, weights.sum())
            if len(lefts):
                best = max(best, gains_of(lefts, *scoring).max())
        achieved = 0
        if tree.feature[node] >= 0:
            achieved = gains_of(inside[tree.left[node]][None, rows], *scoring)[0]
        assert achieved == pytest.approx(best, rel=1e-9, abs=1e-10)
    counted = count_rows(model, data.encoded, data.target)
    assert np.array_equal(tree.counts.rows, counted.rows)
    assert np.array_equal(tree.counts.missing, counted.missing)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_small_tables(criterion, classes, weighted):
    assert_every_split_is_best(coded_table(0, 40, classes, weighted), GrowthSettings(criterion))


@pytest.mark.slow
@pytest.mark.usefixtures("eager_binning")
@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 45}, {"min_weight_fraction_leaf": 0.2}])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_tables_large_enough_to_be_binned(criterion, classes, weighted, limits):
    for seed in range(4):
        assert_every_split_is_best(coded_table(seed, 400, classes, weighted), GrowthSettings(criterion, 4, **limits))


@pytest.mark.slow
@pytest.mark.usefixtures("eager_binning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), [task for task in TASKS if task[1] <= 2])
def test_more_codes_than_are_enumerated(criterion, classes, weighted):
    for seed in range(2):
        assert_every_split_is_best(coded_table(seed, 260, classes, weighted, MANY_CODES), GrowthSettings(criterion, 4))


@pytest.mark.parametrize("rows", [30, 5000])
@pytest.mark.parametrize(
    "pool", [[-9], [np.nan], [-9, -8, np.nan], [1, 2], [1, 999], [-np.inf, -9, 3, np.inf], [-9, -8, *range(254)]]
)
def test_columns_with_no_amounts_no_codes_or_extreme_values(pool, rows):
    rng = np.random.default_rng(0)
    choice = rng.integers(len(pool), size=rows)
    target = (rng.random(rows) < rng.random(len(pool))[choice]).astype(int)
    column = np.array(pool, float)[choice, None]
    data = Dataset((Feature("x", special_codes=CODES),), column, target, (0, 1))
    assert_every_split_is_best(data, GrowthSettings(max_depth=2))


@pytest.mark.parametrize("direction", [-1, 1])
def test_under_a_direction_the_root_is_the_best_split_that_keeps_to_it(direction):
    for seed in range(10):
        data = coded_table(seed, 120, 0, weighted=False)
        column, target = data.encoded[:, 0], data.target
        one_input = replace(data, features=data.features[:1], encoded=column[:, None])
        model, _ = fit(one_input, GrowthSettings("squared_error", 1, monotonic=(direction,)))
        lefts = np.concatenate(list(every_split(column, CODES)))
        lefts = lefts[~lefts.all(axis=1)]
        rises = ~lefts @ target / (~lefts).sum(axis=1) - lefts @ target / lefts.sum(axis=1)
        keeps_amounts_together = lefts[:, ~np.isin(column, CODES)].all(axis=1)
        scoring = (target, np.ones(120), "squared_error", 0)
        best = gains_of(lefts[keeps_amounts_together | (direction * rises >= 0)], *scoring).max()
        assert gains_of(rows_in_nodes(model, column[:, None])[1:2], *scoring)[0] == pytest.approx(best)


@pytest.mark.parametrize("classes", [2, 3])
def test_hundreds_of_codes_each_find_their_side(classes):
    rng = np.random.default_rng(0)
    column = np.concatenate([np.arange(-300.0, 0).repeat(2), rng.random(200)])
    target = np.concatenate([rng.integers(0, 2, 300).repeat(2), column[600:] > 0.5]) * (classes - 1)
    feature = Feature("x", special_codes=tuple(np.arange(-300.0, 0)))
    model, _ = fit(Dataset((feature,), column[:, None], target, tuple(range(classes))), GrowthSettings())
    assert len(model.only_tree.leaves) == 2
    assert np.array_equal(model.predict_raw(column[:, None]).argmax(axis=1), target)


@pytest.mark.parametrize("codes", [CODES, MANY_CODES])
@pytest.mark.parametrize(("criterion", "classes"), TASKS[::2])
def test_renumbering_the_codes_gives_the_same_tree(criterion, classes, codes):
    data = coded_table(1, 150, classes, weighted=False, codes=codes)
    new_codes = [5000.0, 1.55, -77.0, 0.01, -1.0, 99.0, -5.0, 2.5][: len(codes)]
    strangers = coded_table(2, 300, classes, weighted=False, codes=codes).encoded
    strangers[:, 3] = np.roll(strangers[:, 0], 1)  # with codes that this input never had in training

    def renumbered(encoded):
        return np.select([encoded == code for code in codes], new_codes, encoded)

    features = [replace(f, special_codes=tuple(sorted(new_codes))) if f.special_codes else f for f in data.features]
    growth = GrowthSettings(criterion, min_samples_leaf=2)
    first, _ = fit(data, growth)
    second, _ = fit(replace(data, features=tuple(features), encoded=renumbered(data.encoded)), growth)
    assert np.array_equal(first.only_tree.threshold, second.only_tree.threshold)
    assert np.array_equal(first.walker.leaves(strangers), second.walker.leaves(renumbered(strangers)))


@pytest.mark.slow
@pytest.mark.parametrize("codes", [CODES, MANY_CODES])
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_threads_batches_and_binning_do_not_change_the_tree(criterion, classes, codes, monkeypatch):
    data, growth = coded_table(3, 8000, classes, criterion == "entropy", codes), GrowthSettings(criterion, 6, 2, 5)
    first = fit(data, growth)[0].only_tree
    monkeypatch.setattr("tree2code.training.cart.numeric_splits._MIN_COST_TO_BIN", 10**12)
    monkeypatch.setattr("tree2code.training.cart.numeric_splits._SORTING_BUDGET", 400)
    for module in ("code_scoring", "coded_splits"):
        monkeypatch.setattr(f"tree2code.training.cart.{module}.CELLS_IN_CACHE", 2000)
    other = fit(data, replace(growth, n_jobs=2))[0].only_tree
    assert np.array_equal(other.threshold, first.threshold)
    assert other.exceptions == first.exceptions != {}


def fit_groups(groups, codes, **settings):
    """Fit a regression on groups of (values of the inputs, target, number of rows). The first input has the codes."""
    values, targets, sizes = zip(*groups, strict=True)
    encoded = np.repeat(np.array(values, float).reshape(len(groups), -1), sizes, axis=0)
    features = (Feature("x", special_codes=codes), Feature("z"))[: encoded.shape[1]]
    data = Dataset(features, encoded, np.repeat(np.array(targets, float), sizes), ())
    return fit(data, GrowthSettings("squared_error", **settings))[0]


def predictions(model, *rows):
    return model.predict_raw(np.array(rows, float).reshape(len(rows), -1))[:, 0].tolist()


@pytest.mark.parametrize(("low_rows", "expected"), [(30, 0), (3, 1)])
def test_a_code_without_rows_joins_the_heavier_child(low_rows, expected):
    model = fit_groups([(1, 0, low_rows), (2, 1, 10), (-9, 1, 5)], (-9.0, -8.0, 99.0))
    assert model.only_tree.threshold[0] == 1.5
    assert predictions(model, -9, -8, 99, np.nan) == [1, expected, expected, expected]


@pytest.mark.parametrize("heavier", [-9, -8])
def test_amounts_join_the_heavier_child_where_there_were_only_codes(heavier):
    model = fit_groups([(heavier, 1, 10), (-17 - heavier, 0, 5)], (-9.0, -8.0))
    assert predictions(model, heavier, -17 - heavier, -100, 100) == [1, 0, 1, 1]


def test_codes_can_be_set_apart_from_all_amounts():
    tree = fit_groups([(1, 0, 5), (2, 0, 5), (-8, 0, 5), (-9, 1, 5), (99, 1, 5)], (-9.0, -8.0, 99.0)).only_tree
    assert (len(tree), tree.threshold[0], tree.exceptions) == (3, np.inf, {0: {-9, 99}})


def test_a_direction_does_not_bound_the_rows_that_have_a_code():
    groups = [
        ((1, 0), 0, 100),
        ((1, 1), 0, 100),
        ((2, 0), 10, 100),
        ((2, 1), 10, 100),
        ((-9, 0), 2, 90),
        ((-9, 1), 8, 2),
    ]
    model = fit_groups(groups, (-9.0,), monotonic=(1, 0))
    assert model.only_tree.threshold[0] == 1.5
    assert predictions(model, *(values for values, _, _ in groups)) == [0, 0, 10, 10, 2, 8]


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("directions", [(1, 1, -1, 0, 0), (-1, -1, 0, 1, 0)])
def test_directions_hold_between_any_two_amounts(classes, directions):
    data = coded_table(5, 1500, classes, weighted=True)
    model, _ = fit(data, GrowthSettings("gini" if classes else "squared_error", 9, monotonic=directions))
    amounts = np.setdiff1d(np.linspace(-10, 6, 81), CODES)
    for column in np.flatnonzero(directions):
        sweep = np.repeat(data.encoded[:300], len(amounts), axis=0)
        sweep[:, column] = np.tile(amounts, 300)
        steps = np.diff(model.predict_raw(sweep)[:, -1].reshape(300, -1)) * directions[column]
        assert steps.min() >= 0 < steps.max()
