"""The work of the guided search under directions, counted and not timed."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from tree2code.ir.regions import overlap
from tree2code.tables import dataset_from_memory
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.guided import look_ahead, monotone, nodes
from tree2code.training.guided.bins import BinnedTable
from tree2code.training.guided.goals import goal_for
from tree2code.training.guided.look_ahead import Draft, LookAhead
from tree2code.training.guided.monotone import Directions
from tree2code.training.special_codes import with_special_codes

SIGNS = (1, -1, 0, 0)


def make_nodes(n_rows=600, seed=0):
    """Return a node maker for a noisy amount, on inputs with gaps, a special code and categories."""
    rng = np.random.default_rng(seed)
    numbers = rng.integers(0, 20, (n_rows, 3)).astype(float)
    y = numbers @ [0.2, -0.2, 0.1] + rng.normal(size=n_rows)
    numbers[rng.random(n_rows) < 0.1, 0] = -9
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    X = {"debt": numbers[:, 0], "income": numbers[:, 1], "term": numbers[:, 2], "job": rng.choice(list("abcd"), n_rows)}
    data = with_special_codes(dataset_from_memory(X, y, classify=False), [-9])
    settings = GrowthSettings("squared_error", min_samples_leaf=3, monotonic=SIGNS)
    values = nodes.RowValues(np.ones(n_rows), y[None], y[None], y[None])
    return nodes.NodeMaker(data.features, BinnedTable(data, data, settings), values, settings, np.arange(n_rows))


def search(maker, max_leaves):
    return LookAhead(maker, goal_for(0, np.zeros((1, 1))), SIGNS, max_leaves)


def greedy_tree(maker, max_leaves):
    draft = Draft(maker.root)
    search(maker, max_leaves)._finish(draft)
    assert len(draft.leaves) == max_leaves
    return draft


def count_calls(monkeypatch, owner, *names):
    calls = Counter()

    def counting(name, function):
        def counted(*arguments):
            calls[name] += 1
            return function(*arguments)

        return counted

    for name in names:
        monkeypatch.setattr(owner, name, counting(name, getattr(owner, name)))
    return calls


def is_out_of_order(one, other):
    """Compare two leaves on every input."""
    shared = {index: overlap(one.region[index], other.region[index]) for index in one.region.keys() & other.region}
    index, *others = [index for index, both in shared.items() if not both.has_values and not both.missing]
    if others or not SIGNS[index] or not (one.region[index].has_range and other.region[index].has_range):
        return False
    lower, higher = sorted([one, other], key=lambda leaf: leaf.region[index].at_most)
    return SIGNS[index] * (higher.summary[1] - lower.summary[1]) <= 0


@pytest.mark.parametrize("seed", range(3))
def test_a_split_is_refused_just_when_some_pair_of_leaves_would_be_out_of_order(seed):
    maker = make_nodes(seed=seed)
    draft = greedy_tree(maker, 16)
    verdicts = Counter()
    for leaf in filter(lambda leaf: leaf.best, draft.leaves):
        for candidate in maker.candidates(leaf):
            split = maker.split(leaf, candidate)
            pairs = combinations([split.left, split.right, *draft.leaves_besides(leaf)], 2)
            is_allowed = Directions(SIGNS, maker.root).allow_split(split, draft.split_of)
            assert is_allowed == (not any(is_out_of_order(*pair) for pair in pairs))
            verdicts[is_allowed] += 1
    assert min(verdicts[True], verdicts[False]) >= 10


def test_a_split_is_compared_with_few_of_a_large_trees_leaves(monkeypatch):
    checks = count_calls(monkeypatch, Directions, "allow_split", "_are_in_order")
    steps = count_calls(monkeypatch, monotone, "_meet")
    greedy_tree(make_nodes(3000), 128)
    # Comparing both children with every leaf would take 128 comparisons on average, each on several inputs.
    assert checks["_are_in_order"] < 128 / 3 * checks["allow_split"]
    assert steps["_meet"] < 128 * checks["allow_split"]


def test_a_refused_split_costs_no_histogram(monkeypatch):
    maker = make_nodes()
    calls = count_calls(monkeypatch, maker, "_divide", "_histograms")
    draft = greedy_tree(maker, 48)
    assert calls["_histograms"] <= len(draft.splits) < calls["_divide"]


def test_a_long_search_remembers_the_splits_that_it_uses_and_forgets_the_others(monkeypatch):
    maker = make_nodes()
    tree = greedy_tree(maker, 48)
    assert any(split.left is not split.node.divisions[split.node.best][-2] for split in tree.splits)
    monkeypatch.setattr(nodes, "_MAX_CELLS_TO_REMEMBER", 4 * maker._cells_made)
    other_candidates = maker.candidates(maker.root)[1:]
    for candidate in other_candidates:
        split = maker.split(maker.root, candidate)
        maker.explore(split)
        search(maker, 48)._finish(Draft(maker.root, [split]))
        assert greedy_tree(maker, 48).leaves == tree.leaves  # the very same nodes
    assert other_candidates[0] not in maker.root.divisions


@pytest.mark.slow
def test_the_largest_budget_finishes_few_trees(monkeypatch):
    calls = count_calls(monkeypatch, LookAhead, "_finish")
    assert len(search(make_nodes(400), 256).best_splits()) > 40
    assert calls["_finish"] < 100  # forty splits would have about a dozen rivals each, in each of two passes


def test_both_passes_of_a_search_show_their_progress(monkeypatch):
    bars = []
    monkeypatch.setattr(look_ahead, "progress", lambda items, label: bars.append((label, len(items))) or items)
    search(make_nodes(), 5).best_splits()
    assert bars == [("Choosing splits for 5 rules", 3), ("Trying other branches for 5 rules", 3)]
