"""Tables for scoring many small trees without walking them.

Number a tree's leaves from the left, a bit each. Every split at which a row would go right rules
out the leaves on its left, and the row's leaf is the lowest one that no split rules out. (This is
QuickScorer: Lucchese and others, SIGIR 2015.) What one input rules out depends only on its *level*:
its rank among the model's thresholds, its category, its special code, or that it is missing. So those
masks are tabulated, a cache line of trees at a time, and scoring is two ANDs per input and line.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.backends.program import Program
from tree2code.ir import Floats, Ints, Tree

LINE_BYTES = 64  # masks are fetched a cache line at a time, as two vectors
_LINES_PER_PASS = 2  # with more, a pass outgrows the nearest cache; with fewer, one row is slower
_MOST_INDEX_ENTRIES = 1_500_000
_FEWEST_TREES = 8
_MOST_LEAVES = 64  # the bits of the widest mask
# What the methods cost, where one AND of a vector costs 1.
_COST_OF_A_SEARCH = 8
_COST_OF_A_WALK_STEP = 4

Masks = NDArray[np.unsignedinteger[Any]]


class ThresholdSearch(NamedTuple):
    """How a numeric input finds its rank among its thresholds."""

    position: int  # among the scored inputs
    start: int  # of its search tree in `cuts`
    steps: int
    n_thresholds: int


@dataclass(frozen=True, eq=False)
class MaskTables:
    """The tables of the method. The trees are scored in passes, each over a few cache lines of masks."""

    bits: int  # in one tree's mask
    lines: int  # in one pass
    searches: list[ThresholdSearch]
    cuts: Floats  # the search trees, one after another
    first_levels: list[int]  # for each scored input
    masks: Masks  # (distinct lines, trees in a line)
    index: Ints  # (passes, levels, lines): rows of `masks`

    @property
    def level_bits(self) -> int:
        """The size of an integer that holds a position in one pass of the index."""
        return 16 if self.index[0].size <= 2**16 else 32

    @property
    def trees_per_pass(self) -> int:
        """The number of masks in the lines of one pass."""
        return self.lines * LINE_BYTES * 8 // self.bits


def mask_tables(program: Program) -> MaskTables | None:
    """Return the tables, or None where they would be too large, or walking the trees would be faster."""
    trees, inputs = [tree.nodes for tree in program.score_trees], program.scored_inputs
    most_leaves = max(len(tree.leaves) for tree in trees)
    if len(trees) < _FEWEST_TREES or most_leaves > _MOST_LEAVES or not inputs:
        return None
    bits = max(8, 1 << (most_leaves - 1).bit_length())
    trees_per_line = LINE_BYTES * 8 // bits
    passes = math.ceil(len(trees) / (trees_per_line * _LINES_PER_PASS))
    lines = math.ceil(len(trees) / (trees_per_line * passes))

    tested = np.concatenate([tree.feature for tree in trees])
    all_thresholds = np.concatenate([tree.threshold for tree in trees])
    thresholds = [np.unique(all_thresholds[tested == input.index]) for input in inputs]
    first_levels = [0]
    for input, input_thresholds in zip(inputs, thresholds, strict=True):
        n_known = len(input.categories if input.is_categorical else input_thresholds)
        # After those come unseen or above them all, then missing, and then the special codes.
        first_levels.append(first_levels[-1] + n_known + 2 + len(input.special_codes))
    n_levels = first_levels[-1]

    mask_cost = len(inputs) * (2 * passes * lines + _COST_OF_A_SEARCH)
    walk_cost = _COST_OF_A_WALK_STEP * sum(int(tree.depths.max()) for tree in trees)
    if n_levels * passes * lines > _MOST_INDEX_ENTRIES or mask_cost > walk_cost:
        return None

    table = np.full((n_levels, passes * lines * trees_per_line), 2**bits - 1, f"uint{bits}")
    _rule_out(program, table, thresholds, first_levels)
    masks, index = _share_lines(table, passes, lines)
    searches, cuts = _searches(program, thresholds)
    return MaskTables(bits, lines, searches, cuts, first_levels[:-1], masks, index)


def _rule_out(program: Program, table: Masks, thresholds: list[Floats], first_levels: list[int]) -> None:
    """Clear the bits of the leaves that each level rules out. The table has a row per level and a column per tree."""
    inputs = program.scored_inputs
    levels_of = {
        input.index: table[first_levels[position] : first_levels[position + 1]] for position, input in enumerate(inputs)
    }
    trees = [tree.nodes for tree in program.score_trees]
    right_masks = [_right_masks(tree, table.dtype) for tree in trees]
    for tree_index, tree in enumerate(program.score_trees):
        for node in tree.nodes.left_categories:
            goes_right = np.flatnonzero(~tree.category_sides(node))
            levels_of[tree.nodes.feature[node]][goes_right, tree_index] &= right_masks[tree_index][node]

    # The numeric splits are taken for all trees at once.
    node_masks = np.concatenate(right_masks)
    node_trees = np.repeat(np.arange(len(trees)), [len(tree) for tree in trees])
    tested = np.concatenate([tree.feature for tree in trees])
    node_thresholds = np.concatenate([tree.threshold for tree in trees])
    missing_left = np.concatenate([tree.missing_left for tree in trees])
    exceptions = _exceptions_end_to_end(trees)
    for input, input_thresholds in zip(inputs, thresholds, strict=True):
        if input.is_categorical:
            continue
        levels, missing_level = levels_of[input.index], len(input_thresholds) + 1
        ranks, missing = levels[:missing_level], levels[missing_level]
        splits = np.flatnonzero(tested == input.index)
        first_right = input_thresholds.searchsorted(node_thresholds[splits]) + 1
        np.bitwise_and.at(ranks, (first_right, node_trees[splits]), node_masks[splits])
        np.bitwise_and.accumulate(ranks, out=ranks)  # what one rank rules out, so does every higher one
        missing_right = splits[~missing_left[splits]]
        np.bitwise_and.at(missing, node_trees[missing_right], node_masks[missing_right])
        for level, code in enumerate(input.special_codes, missing_level + 1):
            is_exception = np.array([code in exceptions.get(split, ()) for split in splits.tolist()], bool)
            code_right = splits[(code > node_thresholds[splits]) != is_exception]
            np.bitwise_and.at(levels[level], node_trees[code_right], node_masks[code_right])


def _exceptions_end_to_end(trees: list[Tree]) -> dict[int, frozenset[float]]:
    """Return the exceptions of all trees, with the nodes numbered on from one tree to the next."""
    exceptions = {}
    root = 0
    for tree in trees:
        exceptions.update({root + node: codes for node, codes in tree.exceptions.items()})
        root += len(tree)
    return exceptions


def _right_masks(tree: Tree, dtype: np.dtype[Any]) -> Masks:
    """Return, for each split, the mask of a row that goes right: every leaf but those on the split's left."""
    leaf_bits = np.zeros(len(tree), dtype)
    leaf_bits[tree.leaves_in_order()] = 1 << np.arange(len(tree.leaves), dtype=dtype)
    return ~tree.sum_below(leaf_bits)[tree.left]


def _share_lines(table: Masks, passes: int, lines: int) -> tuple[Masks, Ints]:
    """Return the table as cache lines, and an index into them. Most levels share the line of the level before."""
    n_levels = len(table)
    trees_per_line = table.shape[1] // (passes * lines)
    by_line = table.reshape(n_levels, passes * lines, trees_per_line).swapaxes(0, 1).reshape(-1, trees_per_line)
    differs = np.append(True, (by_line[1:] != by_line[:-1]).any(axis=1))
    index = (differs.cumsum() - 1).reshape(passes, lines, n_levels).swapaxes(1, 2)
    return by_line[differs], index


def _searches(program: Program, thresholds: list[Floats]) -> tuple[list[ThresholdSearch], Floats]:
    """Return the search of each numeric input, and their search trees one after another."""
    searches, search_trees = [], [np.zeros(0)]
    start = 0
    for position, input in enumerate(program.scored_inputs):
        if not input.is_categorical:
            count = len(thresholds[position])
            searches.append(ThresholdSearch(position, start, count.bit_length(), count))
            search_trees.append(_search_tree(thresholds[position]))
            start += len(search_trees[-1])
    return searches, np.concatenate(search_trees)


def _search_tree(thresholds: Floats) -> Floats:
    """Return sorted thresholds in breadth-first order from entry 1, filled out with infinity."""
    size = 2 ** len(thresholds).bit_length()
    padded = np.append(thresholds, np.full(size - len(thresholds), np.inf))
    halves = (size >> depth for depth in range(1, size.bit_length()))
    return np.concatenate([[0.0], *(padded[half - 1 :: 2 * half] for half in halves)])
