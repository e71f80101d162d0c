"""Finds the rows that must stay on one side of the holdout and of every fold.

Two rows are linked if they have the same id, such as a customer's, or if one is a copy of the other. Links chain: a
customer who applied again under a new id, with the same details, joins the two ids' rows.

A grouping is given as the first row of each row's group: [0, 0, 2, 0, 2] has the groups {0, 1, 3} and {2, 4}.
"""

from collections.abc import Sequence

import numpy as np

from tree2code.analysis.counting import first_rows
from tree2code.analysis.repeats import repeat_groups
from tree2code.ir import Bools, Feature, Floats, Ints

# A chain of copies is chance if it gathers over this share of the rows, and this many times the rows of any one id.
_CHANCE_CHAIN_SHARE = 0.2
_CHANCE_CHAIN_FACTOR = 3


def linked_groups(
    features: Sequence[Feature], encoded: Floats, target: Floats | Ints, group_ids: Ints | None
) -> Ints | None:
    """Return for each row the first row that it is linked to. Return None if there are no ids and no copies."""
    return link_groups(group_ids, repeat_groups(features, encoded, target))


def link_groups(group_ids: Ints | None, copies: Ints | None) -> Ints | None:
    """Return the groups that the ids and the copies make together.

    Where inputs are coarse, different people look alike by chance, and those links would chain much of the table into
    one group. Then only the ids count.
    """
    if group_ids is None:
        return copies
    by_id = first_rows(group_ids)
    if copies is None:
        return by_id
    linked = _connect(by_id, copies)
    most_rows = max(_CHANCE_CHAIN_SHARE * len(by_id), _CHANCE_CHAIN_FACTOR * np.bincount(by_id).max())
    return linked if np.bincount(linked).max() <= most_rows else by_id


def _connect(one: Ints, other: Ints) -> Ints:
    """Return the connected components of two groupings, by union-find on all the links at once."""
    roots = one.copy()
    while True:
        low, high = np.minimum(roots, roots[other]), np.maximum(roots, roots[other])
        if (low == high).all():
            return roots
        np.minimum.at(roots, high, low)
        while (roots[roots] != roots).any():
            roots = roots[roots]


def later_rows_of_earlier_groups(groups: Ints, is_later: Bools) -> Bools:
    """Return the later rows of the groups that also have an earlier row."""
    return is_later & np.isin(groups, groups[~is_later])
