"""Tables for scoring many small trees without walking them.

Number a tree's leaves from the left, a bit each. Every split at which a row would go right rules
out the leaves on its left, and the row's leaf is the lowest one that no split rules out. (This is
QuickScorer: Lucchese and others, SIGIR 2015.) What one input rules out depends only on its *level*:
its rank among the model's thresholds, or its category, or that it is missing. So those masks are
tabulated, a cache line of trees at a time, and scoring is two ANDs per input and line.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints, Model

LINE_BYTES = 64  # masks are fetched a cache line at a time, as two vectors
_LINES_PER_PASS = 2  # with more, a pass outgrows the nearest cache; with fewer, one row is slower
_MOST_INDEX_ENTRIES = 1_500_000
_FEWEST_TREES = 8


class Search(NamedTuple):
    """How a numeric input finds its rank."""

    place: int  # among the used inputs
    start: int  # of its search tree in `cuts`
    steps: int
    thresholds: int


@dataclass(frozen=True, eq=False)
class MaskTables:
    bits: int  # in one tree's mask
    lines: int  # in one pass
    searches: list[Search]
    cuts: Floats
    first_levels: list[int]  # for each used input
    masks: NDArray[np.unsignedinteger[Any]]  # (distinct lines, trees in a line)
    index: Ints  # (passes, levels, lines): rows of `masks`

    @property
    def level_bits(self) -> int:
        """Enough for a position in one pass of the index."""
        return 16 if self.index[0].size <= 2**16 else 32

    @property
    def trees_per_pass(self) -> int:
        return self.lines * LINE_BYTES * 8 // self.bits


def mask_tables(model: Model) -> MaskTables | None:
    """None where walking the trees would be faster, or the tables too large."""
    leaves = max(len(tree.leaves) for tree in model.trees)
    if len(model.trees) < _FEWEST_TREES or leaves > 64 or not model.used_features:
        return None
    bits = max(8, 1 << (leaves - 1).bit_length())
    lanes = LINE_BYTES * 8 // bits
    passes = -(-len(model.trees) // (lanes * _LINES_PER_PASS))
    lines = -(-len(model.trees) // (lanes * passes))
    tested = np.concatenate([tree.feature for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    used = [model.features[at] for at in model.used_features]
    cuts = [np.unique(thresholds[tested == at]) for at in model.used_features]
    sizes = [(len(f.categories) if f.is_categorical else len(own)) + 2 for f, own in zip(used, cuts, strict=True)]
    walk_steps = sum(int(tree.depths.max()) for tree in model.trees)
    if sum(sizes) * passes * lines > _MOST_INDEX_ENTRIES or len(used) * (2 * passes * lines + 8) > 4 * walk_steps:
        return None

    first_levels = np.cumsum([0, *sizes]).tolist()
    table = np.full((first_levels[-1], passes * lines * lanes), 2**bits - 1, f"uint{bits}")
    _rule_out(model, table, cuts, first_levels)
    # Most levels leave a line's masks as the level before did, and share its row.
    by_line = table.reshape(len(table), passes * lines, lanes).swapaxes(0, 1).reshape(-1, lanes)
    differs = np.append(True, (by_line[1:] != by_line[:-1]).any(axis=1))
    index = (differs.cumsum() - 1).reshape(passes, lines, len(table)).swapaxes(1, 2)
    trees = {place: _search_tree(cuts[place]) for place, each in enumerate(used) if not each.is_categorical}
    starts = accumulate(map(len, trees.values()), initial=0)
    searches = [
        Search(place, start, len(cuts[place]).bit_length(), len(cuts[place]))
        for place, start in zip(trees, starts, strict=False)
    ]
    return MaskTables(
        bits,
        lines,
        searches,
        np.concatenate([[], *trees.values()]),
        first_levels[:-1],
        by_line[differs],
        index,
    )


def _search_tree(cuts: Floats) -> Floats:
    """Sorted cuts in breadth-first order from entry 1, filled out with infinity."""
    size = 2 ** len(cuts).bit_length()
    padded = np.append(cuts, np.full(size - len(cuts), np.inf))
    halves = (size >> depth for depth in range(1, size.bit_length()))
    return np.concatenate([[0.0], *(padded[half - 1 :: 2 * half] for half in halves)])


def _rule_out(model: Model, table: NDArray[Any], cuts: list[Floats], first_levels: list[int]) -> None:
    """Fills the table of masks, which has a row per level and a column per tree."""
    trees = model.trees
    place_of = {at: place for place, at in enumerate(model.used_features)}
    kept = []
    for column, tree in enumerate(trees):
        bit = np.zeros(len(tree), table.dtype)
        bit[tree.leaves_in_order()] = 1 << np.arange(len(tree.leaves), dtype=table.dtype)
        kept.append(~tree.sum_below(bit)[tree.left])
        for node in tree.left_categories:
            goes_right = np.flatnonzero(~tree.category_sides(node, model.features))
            table[first_levels[place_of[tree.feature[node]]] + goes_right, column] &= kept[-1][node]

    keeps, columns = np.concatenate(kept), np.repeat(np.arange(len(trees)), [len(tree) for tree in trees])
    tested, thresholds, missing_left = (
        np.concatenate([getattr(tree, name) for tree in trees]) for name in ("feature", "threshold", "missing_left")
    )
    for at, place in place_of.items():
        if not model.features[at].is_categorical:
            levels, splits = (
                table[first_levels[place] : first_levels[place + 1]],
                np.flatnonzero(tested == at),
            )
            first_right = cuts[place].searchsorted(thresholds[splits]) + 1
            np.bitwise_and.at(levels, (first_right, columns[splits]), keeps[splits])
            np.bitwise_and.accumulate(levels[:-1], out=levels[:-1])
            splits = splits[~missing_left[splits]]
            np.bitwise_and.at(levels[-1], columns[splits], keeps[splits])
