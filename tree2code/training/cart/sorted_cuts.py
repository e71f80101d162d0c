"""The best cut of each small node: sort its rows in every column, and try them all."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.training.cart.criteria import Judge
from tree2code.training.cart.frontier import Frontier, Sums
from tree2code.training.cart.ranking import Columns
from tree2code.training.cart.runs import run_starts, running_sums, starts_of


class Cuts(NamedTuple):
    """Per node: rows at or below `place` go left. Of equal gains, the first column and the lowest place win."""

    gain: Floats
    column: Ints
    place: Ints


def best_by_sorting(frontier: Frontier, columns: Columns, judge: Judge, directions: Ints | None, at_once: int) -> Cuts:
    """Takes that many columns at once."""
    best = _best_among(slice(0, at_once), frontier, columns, judge, directions)
    for first in range(at_once, columns.count, at_once):
        rival = _best_among(slice(first, first + at_once), frontier, columns, judge, directions)
        wins = rival.gain > np.maximum(best.gain + frontier.rounding, frontier.least_gain)
        best = Cuts._make(np.where(wins, new, old) for new, old in zip(rival, best, strict=True))
    return best


def _best_among(some: slice, frontier: Frontier, columns: Columns, judge: Judge, directions: Ints | None) -> Cuts:
    sizes, starts, totals, node = frontier.sizes, frontier.starts, frontier.totals, frontier.node
    first_row = starts.take(node)
    within = np.arange(len(node)) - first_row
    # A key holds a place above a tag: the row's class if that is all there is to know, or else the row.
    tag, tags = (frontier.y, frontier.n_classes) if frontier.only_counts else (within, int(sizes[0]))
    tag_bits = (tags - 1).bit_length()
    key_type = np.int32 if columns.place_bits + tag_bits < 32 else np.int64
    if some.stop - some.start < columns.count:
        keys: Ints = columns.by_column[some].take(frontier.rows, 1).astype(key_type)
    else:
        keys = columns.by_row.take(frontier.rows, 0).T.astype(key_type, "C")
    keys <<= tag_bits
    keys |= tag.astype(key_type)
    _sort_each_node(keys, sizes, starts)
    tag = keys & ((1 << tag_bits) - 1)
    keys >>= tag_bits

    def running(steps: Ints, ends: Any) -> Ints:
        return running_sums(steps, starts[1:], ends[..., None, :-1].astype(steps.dtype))

    rows, direction = within + 1.0, None if directions is None else directions[some, None]
    if not frontier.only_counts:
        order = tag.astype(np.intp)
        order += first_row
        weight = rows if frontier.weight is None else running(frontier.weight.take(order), totals.weight)
        amounts = running(frontier.row_amounts().take(order, -1), totals.amounts)
        gains = judge.gains(Sums(weight, amounts, None if totals.rows is None else rows), frontier, node, direction)
    elif frontier.n_classes == 2:
        gains = judge.gains(Sums(rows, running(tag[None], totals.amounts)), frontier, node, direction)
    else:
        gains = _gains_of_many_classes(frontier, judge, tag, rows, node)

    places = keys.ravel()
    gains.ravel()[:-1] *= places[1:] != places[:-1]
    highest = np.maximum.reduce(gains)
    best = np.maximum.reduceat(highest, starts)
    enough = np.maximum(best - frontier.rounding, frontier.least_gain).take(node)
    winners = (highest >= enough).nonzero()[0]
    column = (gains.take(winners, 1) >= enough.take(winners)).argmax(0)
    first = np.full(len(best), len(places) - 1)
    np.minimum.at(first, node.take(winners), column * len(node) + winners)
    return Cuts(best, some.start + first // len(node), places.take(first))


def _sort_each_node(keys: Ints, sizes: Ints, starts: Ints) -> None:
    """Nodes of one size are sorted in one call. Short runs of 32-bit keys take a fifth of the time of one long sort."""
    firsts = run_starts(sizes)
    edges = pairwise([*starts.take(firsts).tolist(), keys.shape[1]])
    for size, (start, end) in zip(sizes.take(firsts).tolist(), edges, strict=True):
        (keys[:, start:end] if end - start == size else keys[:, start:end].reshape(len(keys), -1, size)).sort()


def _gains_of_many_classes(frontier: Frontier, judge: Judge, classes: Ints, rows: Floats, node: Ints) -> Floats:
    """In a time that does not grow with the classes. `classes` has those of the sorted rows, and is overwritten.

    What a row changes by crossing the cut depends only on how many of its class have crossed before.
    So list those changes by node, class and turn, and find the entry of each sorted row by a second sort.
    """
    size = len(rows)
    positions, position_bits = np.arange(size), size.bit_length()
    keys = classes if position_bits + frontier.n_classes.bit_length() < 32 else classes.astype(np.int64)
    keys <<= position_bits
    keys |= positions.astype(keys.dtype)
    _sort_each_node(keys, frontier.sizes, frontier.starts)
    keys &= (1 << position_bits) - 1
    entry = np.empty(keys.shape, np.intp)
    for own, sorted_positions in zip(entry, keys.astype(np.intp), strict=True):
        own[sorted_positions] = positions

    counts = frontier.totals.amounts.T.astype(np.intp, order="C").ravel()
    changes = judge.impurity.changes(positions - starts_of(counts).repeat(counts), counts.repeat(counts))
    ends = np.add.reduceat(changes, frontier.starts, -1, changes.dtype)
    sums = running_sums(changes.take(entry, -1), frontier.starts[1:], ends[:, None, :-1])
    gains = judge.impurity.gain_of_changes(sums, rows, frontier.totals, node)
    return judge.allowed(gains, Sums(rows, None), frontier, node)
