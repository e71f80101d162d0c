"""Lists the ways in which a split may divide an input's special codes between its two children.

An *assignment* says which codes go left. Missing counts as one more code. The ways to try are:

- every assignment of the first six codes that the node holds, with any others on the right;
- if the input has more than six, also every prefix and every suffix of the codes in the order of their mean target.
  With more than two classes, each class's share gives such an order.

So a node with at most six codes gets the best split there is. With more codes, the number of ways grows only in
proportion, and still includes the best if there are two classes or a regression target. That is because the gain is
convex in the left child's weight and target sum, and a convex function of sums of codes is highest at a prefix or a
suffix. The argument fails for more classes, and where a limit on the leaves or a monotone constraint forbids the
split that would be best. The split is then the best of those tried.

The arrays of codes have the shape (codes, cases), and those of assignments (assignments, cases). A case is any one
set of sums, such as those of one node and column.
"""

from functools import cache, partial

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.frontier import Sums

_MAX_CODES_TO_ENUMERATE = 6


def count_assignments(n_codes: int, n_targets: int) -> int:
    """Return how many assignments are tried."""
    if n_codes <= _MAX_CODES_TO_ENUMERATE:
        return 1 << n_codes
    return (1 << _MAX_CODES_TO_ENUMERATE) + 2 * n_codes * n_targets


def assigned_sums(codes: Sums) -> Sums:
    """Return the sums of the codes that go left, under each assignment that is tried."""
    n_codes = len(codes.weight)
    if n_codes <= _MAX_CODES_TO_ENUMERATE:
        return codes.map(partial(np.matmul, _subsets(n_codes)))
    orders = _orders_by_mean(codes)
    first_codes = _in_order(codes, orders[0, :_MAX_CODES_TO_ENUMERATE])
    ends = [_prefixes_and_suffixes(codes, order) for order in orders]
    return assigned_sums(first_codes).map(lambda *parts: np.concatenate(parts, -2), *ends)


def extreme_sums(codes: Sums) -> Sums:
    """Return the sums of as few assignments as will do, such that no assignment tried gains more than all of them."""
    if len(codes.targets) > 1:
        return assigned_sums(codes)
    return _prefixes_and_suffixes(codes, _orders_by_mean(codes)[0])


def codes_on_the_left(codes: Sums, assignments: Ints) -> Bools:
    """Return whether each code goes left, given each case's assignment by its position in `assigned_sums`."""
    n_codes, n_cases = codes.weight.shape
    if n_codes <= _MAX_CODES_TO_ENUMERATE:
        return np.asarray(_subsets(n_codes)[assignments].T > 0)
    subsets = _subsets(_MAX_CODES_TO_ENUMERATE)
    is_enumerated = assignments < len(subsets)
    order_index, position = np.divmod(np.maximum(assignments - len(subsets), 0), 2 * n_codes)
    is_suffix, last_in_prefix = np.divmod(position, n_codes)
    goes_left = (np.arange(n_codes)[:, None] <= last_in_prefix) != is_suffix
    goes_left[:, is_enumerated] = False
    goes_left[:_MAX_CODES_TO_ENUMERATE, is_enumerated] = subsets[assignments[is_enumerated]].T > 0

    order = _orders_by_mean(codes)[order_index, :, np.arange(n_cases)].T
    by_code = np.empty_like(goes_left)
    np.put_along_axis(by_code, order, goes_left, 0)
    return np.asarray(by_code)


def _orders_by_mean(codes: Sums) -> Ints:
    """Return an order of the codes for each target: (targets, codes, cases). Codes without rows come last."""
    means = np.where(codes.weight > 0, codes.targets / np.maximum(codes.weight, 1), np.inf)
    return means.argsort(1, kind="stable")


def _in_order(codes: Sums, order: Ints) -> Sums:
    cases = np.arange(order.shape[1])
    return codes.map(lambda sums: sums[..., order, cases])


def _prefixes_and_suffixes(codes: Sums, order: Ints) -> Sums:
    """Return the sums of each prefix of the order, and then of all that each prefix leaves out."""
    prefixes = _in_order(codes, order).map(partial(np.cumsum, axis=-2))
    return prefixes.map(lambda sums: np.concatenate([sums, sums[..., -1:, :] - sums], -2))


@cache
def _subsets(n_codes: int) -> Floats:
    """Return every subset of the codes, as a matrix of (subsets, codes) with 1 for a member."""
    return ((np.arange(1 << n_codes)[:, None] >> np.arange(n_codes)) & 1).astype(np.float64)
