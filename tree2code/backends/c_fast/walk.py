"""Tables for the branch-free walk: `node = first_child + (sign * x >= bound)`.

Missing values fail every comparison, so their side is always the first child. Where that is the
right side, the input is negated. A leaf's bound is NaN and its first child is itself, so rows that
finish early wait there while their neighbours go on. Its sign then has no effect, so in an ensemble
that holds the leaf's number.

A category, or a special code, has a *level*, and a split has a bit for each level that flips the
comparison's answer. A categorical split's comparison always fails, so its bits alone decide.
"""

from dataclasses import dataclass

import numpy as np

from tree2code.backends.program import Program
from tree2code.ir import LEAF, Bools, Floats, Ints, Tree

_SUBNORMAL_SCALE = 2**52  # makes the smallest float a normal one


@dataclass(frozen=True, eq=False)
class WalkTables:
    """The nodes of all trees, in slots in which the two children of a split lie side by side."""

    roots: list[int]  # each tree's first slot
    depths: list[int]
    slots: Ints  # where each of the model's nodes is, tree after tree
    # Per slot
    bound: Floats
    sign: Ints
    column: Ints  # of the row, or of its prepared copy
    first_child: Ints
    first_bit: Ints  # where a split's bits start in `bits`; 0 if it has none
    bits: list[int]  # bytes. The levels are each category, unseen and missing; or each special code, and any other


class _SideBits:
    """Collects the bits of all splits in one row. Equal splits share theirs."""

    def __init__(self, n_zeros: int) -> None:
        self._parts = [np.zeros(n_zeros, bool)]  # which all other nodes read
        self._starts: dict[bytes, int] = {}
        self._size = n_zeros

    def add(self, sides: Bools) -> int:
        """Add a split's sides, and return where they start."""
        key = sides.tobytes()
        if key not in self._starts:
            self._starts[key] = self._size
            self._parts.append(sides)
            self._size += len(sides)
        return self._starts[key]

    def packed(self) -> list[int]:
        """Return the bits as bytes, the lowest bit first."""
        packed: list[int] = np.packbits(np.concatenate(self._parts), bitorder="little").tolist()
        return packed


def walk_tables(program: Program, columns: Ints) -> WalkTables:
    """Return the tables. `columns` says where each input is in the rows that the walk reads."""
    *roots, n_slots = np.cumsum([0, *(len(tree.nodes) for tree in program.score_trees)]).tolist()
    bound = np.full(n_slots, np.nan)
    slots, sign, column, first_child, first_bit = np.zeros((5, n_slots), np.int64)
    side_bits = _SideBits(max(len(input.categories or input.special_codes) for input in program.inputs) + 2)
    for tree_index, (tree, root) in enumerate(zip(program.score_trees, roots, strict=True)):
        nodes = tree.nodes
        splits = _splits_by_level(nodes)
        missing_left = nodes.missing_left[splits]
        first_children = root + 1 + 2 * np.arange(len(splits))
        slot = slots[root : root + len(nodes)]
        slot[0] = root
        slot[nodes.left[splits]] = np.where(missing_left, first_children, first_children + 1)
        slot[nodes.right[splits]] = np.where(missing_left, first_children + 1, first_children)

        bound[slot[splits]] = _bounds(nodes.threshold[splits], missing_left)
        sign[slot[splits]] = np.where(missing_left, 1, -1)
        column[slot[splits]] = columns[nodes.feature[splits]]
        first_child[slot[splits]] = first_children
        first_child[slot[nodes.leaves]] = slot[nodes.leaves]
        if program.sum:
            sign[slot[program.leaves_by_number(tree_index)]] = np.arange(1, len(nodes.leaves) + 1)
        for node in nodes.left_categories:
            bound[slot[node]] = np.nan
            first_bit[slot[node]] = side_bits.add(tree.category_sides(node) != nodes.missing_left[node])
        for node, exceptions in nodes.exceptions.items():
            codes = program.inputs[nodes.feature[node]].special_codes
            first_bit[slot[node]] = side_bits.add(np.array([*(code in exceptions for code in codes), False]))

    # Code built with -ffast-math elsewhere in the process can make the processor read a subnormal bound as 0.
    is_subnormal = (bound != 0) & (np.abs(bound) < np.finfo(np.float64).tiny)
    bound[is_subnormal] *= _SUBNORMAL_SCALE
    sign[is_subnormal] *= _SUBNORMAL_SCALE
    depths = [int(tree.nodes.depths.max()) for tree in program.score_trees]
    return WalkTables(roots, depths, slots, bound, sign, column, first_child, first_bit, side_bits.packed())


def _splits_by_level(tree: Tree) -> Ints:
    """Return the splits from the root down, so that the top of a tree, which every row visits, lies together."""
    return np.concatenate([nodes[tree.feature[nodes] != LEAF] for nodes in tree.levels()])


def _bounds(thresholds: Floats, missing_left: Bools) -> Floats:
    """Return the least `sign * x` that goes to the second child. It is NaN where no number does."""
    with np.errstate(over="ignore"):
        next_above = np.where(thresholds == np.inf, np.nan, np.nextafter(thresholds, np.inf))
    return np.where(missing_left, next_above, -thresholds)
