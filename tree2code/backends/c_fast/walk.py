"""Tables for the branch-free walk: `node = first_child + (sign * x >= bound)`.

Missing values fail every comparison, so their side is always the first child. Where that is the
right side, the input is negated. A leaf's bound is NaN and its first child is itself, so rows that
finish early wait there while their neighbours go on.
"""

from dataclasses import dataclass

import numpy as np

from tree2code.ir import LEAF, Floats, Ints, Model, Tree


@dataclass(frozen=True, eq=False)
class WalkTables:
    roots: list[int]
    depths: list[int]
    slots: Ints  # where each of the model's nodes is, tree after tree
    # Per slot
    bound: Floats
    sign: Ints
    column: Ints  # of the row, or of its prepared copy
    first_child: Ints
    first_bit: Ints  # where a categorical split's sides start in `bits`; 0 otherwise
    bits: list[int]  # bytes. Per split, a bit for each category, unseen and missing: 1 for the second child


def walk_tables(model: Model, columns: Ints) -> WalkTables:
    """`columns` says where each input is in the rows that the walk reads."""
    roots = np.cumsum([0, *map(len, model.trees)]).tolist()
    bound = np.full(roots[-1], np.nan)
    slots, sign, column, first_child, first_bit = np.zeros((5, roots[-1]), np.int64)
    n_bits = max(len(feature.categories) for feature in model.features) + 2  # zeros, for all other nodes
    sides, starts = [np.zeros(n_bits, bool)], dict[bytes, int]()
    for tree, root in zip(model.trees, roots, strict=False):
        splits, slot = _splits_by_level(tree), slots[root : root + len(tree)]
        missing_left, threshold = tree.missing_left[splits], tree.threshold[splits]
        children = root + 1 + 2 * np.arange(len(splits))
        slot[0] = root
        slot[tree.left[splits]], slot[tree.right[splits]] = children + ~missing_left, children + missing_left
        with np.errstate(over="ignore"):
            above = np.where(threshold == np.inf, np.nan, np.nextafter(threshold, np.inf))
        bound[slot[splits]] = np.where(missing_left, above, -threshold)
        sign[slot[splits]] = np.where(missing_left, 1, -1)
        column[slot[splits]] = columns[tree.feature[splits]]
        first_child[slot[splits]], first_child[slot[tree.leaves]] = children, slot[tree.leaves]
        for node in tree.left_categories:
            second = tree.category_sides(node, model.features) != tree.missing_left[node]
            bound[slot[node]], first_bit[slot[node]] = np.nan, starts.setdefault(second.tobytes(), n_bits)
            if first_bit[slot[node]] == n_bits:
                sides.append(second)
                n_bits += len(second)
    # Code built with -ffast-math elsewhere in the process can make the processor read a subnormal bound as 0.
    subnormal = (bound != 0) & (np.abs(bound) < np.finfo(np.float64).tiny)
    bound[subnormal] *= 2**52
    sign[subnormal] *= 2**52
    depths = [int(tree.depths.max()) for tree in model.trees]
    bits = np.packbits(np.concatenate(sides), bitorder="little").tolist()
    return WalkTables(roots[:-1], depths, slots, bound, sign, column, first_child, first_bit, bits)


def _splits_by_level(tree: Tree) -> Ints:
    """The top of a tree, which every row visits, then lies together in memory."""
    return np.concatenate([nodes[tree.feature[nodes] != LEAF] for nodes in tree.levels()])
