"""Finds the one rule that each row meets, among rules that may overlap or leave holes.

Nothing here assumes that the rules came from a tree, since a faulty sheet is what verification looks for. A row
that meets no rule, or several, gets NO_RULE.

Up to about a thousand rules are tested all at once, with a bit for each. The values of an input fall into segments
within which every rule gives the same answer, and each segment has the set of rules that admit it. A row meets the
rules that are in its segment's set for every input:

    R1: x <= 3            segment of x    R1 R2 R3
    R2: x > 3, y <= 0     up to 3         1  0  0
    R3: x > 3, y > 0      over 3          0  1  1

More rules than that are first divided by a test on one input, as in a k-d tree. A rule that admits values on both
sides of the test goes to both sides.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints

NO_RULE = -1
_RULES_TESTED_AT_ONCE = 1024
_ROWS_TESTED_AT_ONCE = 16_384
_WORD_BITS = 64


@dataclass(frozen=True, eq=False)
class _Division:
    """A test on one input's values, and the rules that admit some value on each side of it."""

    goes_left: Callable[[Floats], Bools]
    left_rules: Bools
    right_rules: Bools

    @property
    def cost(self) -> int:
        """A measure that is lowest where the two sides are even and share few rules."""
        return int(self.left_rules.sum()) ** 2 + int(self.right_rules.sum()) ** 2


@dataclass(frozen=True, eq=False)
class NumericConditions:
    """What each rule admits of a number or a date: the values from `least` to `greatest`, and perhaps missing.

    A special code is in no range. `admits_code` says which rules admit it.
    """

    least: Floats
    greatest: Floats
    admits_missing: Bools
    special_codes: Floats
    admits_code: Bools  # (rules, special codes)

    def select(self, rules: Ints) -> "NumericConditions":
        """Return the conditions of only these rules."""
        return NumericConditions(
            self.least[rules],
            self.greatest[rules],
            self.admits_missing[rules],
            self.special_codes,
            self.admits_code[rules],
        )

    def admit(self, rules: Ints, values: Floats) -> Bools:
        """Return whether each of these rules admits the value beside it."""
        is_in_range = (self.least[rules] <= values) & (values <= self.greatest[rules])
        admitted = np.where(np.isnan(values), self.admits_missing[rules], is_in_range)
        for position, code in enumerate(self.special_codes):
            admitted = np.where(values == code, self.admits_code[rules, position], admitted)
        return admitted

    def segments(self) -> tuple[Floats, Bools]:
        """Return where each segment starts, with NaN last for missing, and whether each rule admits each segment."""
        with np.errstate(over="ignore"):
            just_above_ends = np.nextafter(np.union1d(self.greatest, self.special_codes), np.inf)
        starts = np.unique([-np.inf, *np.union1d(self.least, self.special_codes), *just_above_ends])
        admits = (self.least <= starts[:, None]) & (starts[:, None] <= self.greatest)
        admits[np.searchsorted(starts, self.special_codes)] = self.admits_code.T  # each code is a segment of its own
        return np.append(starts, np.nan), np.vstack([admits, self.admits_missing])

    def divisions(self) -> list[_Division]:
        """Return the cheapest division that sends missing right, and the cheapest that sends it left."""
        return [self._cheapest_division(missing_left=False), self._cheapest_division(missing_left=True)]

    def _cheapest_division(self, missing_left: bool) -> _Division:
        has_values = self.least <= self.greatest
        # The special codes go with missing. A rule that admits one of those is on that side, whatever the threshold.
        follows_missing = self.admits_missing | self.admits_code.any(axis=1)
        always_left = follows_missing & missing_left
        always_right = follows_missing & (not missing_left)
        thresholds = np.unique(np.append(self.greatest, np.inf))
        range_starts = np.sort(self.least[has_values & ~always_left])
        range_ends = np.sort(self.greatest[has_values & ~always_right])
        n_left = always_left.sum() + np.searchsorted(range_starts, thresholds, "right")
        n_right = always_right.sum() + len(range_ends) - np.searchsorted(range_ends, thresholds, "right")
        threshold = thresholds[np.argmin(n_left**2 + n_right**2)]

        def goes_left(values: Floats) -> Bools:
            is_no_amount = np.isnan(values) | np.isin(values, self.special_codes)
            return np.where(is_no_amount, missing_left, values <= threshold)

        left_rules = always_left | (has_values & (self.least <= threshold))
        right_rules = always_right | (has_values & (self.greatest > threshold))
        return _Division(goes_left, left_rules, right_rules)


@dataclass(frozen=True, eq=False)
class CategoryConditions:
    """What each rule admits of a categorical input. Many rules have the same set, so each set is stored once."""

    sets: Bools  # a row for each set, with a flag for each category, then for new values, and then for missing
    set_of_rule: Ints

    def select(self, rules: Ints) -> "CategoryConditions":
        """Return the conditions of only these rules."""
        used_sets, set_of_rule = np.unique(self.set_of_rule[rules], return_inverse=True)
        return CategoryConditions(self.sets[used_sets], set_of_rule)

    def admit(self, rules: Ints, positions: Floats) -> Bools:
        """Return whether each of these rules admits the category beside it."""
        return np.asarray(self.sets[self.set_of_rule[rules], _flag_indices(positions)])

    def segments(self) -> tuple[Floats, Bools]:
        """Return each category's position, with NaN last for missing, and whether each rule admits each of them."""
        positions = np.arange(self.sets.shape[1] - 1.0)
        return np.append(positions, np.nan), self.sets[self.set_of_rule].T

    def divisions(self) -> list[_Division]:
        """Return one division. Its left side has the first rule's set, joined with every set that overlaps that."""
        is_left = self.sets[self.set_of_rule[0]]
        while True:
            joined = self.sets[self._overlaps(is_left)].any(axis=0)
            if np.array_equal(joined, is_left):
                break
            is_left = joined

        def goes_left(positions: Floats) -> Bools:
            return np.asarray(is_left[_flag_indices(positions)])

        left_rules = self._overlaps(is_left)[self.set_of_rule]
        right_rules = self._overlaps(~is_left)[self.set_of_rule]
        return [_Division(goes_left, left_rules, right_rules)]

    def _overlaps(self, flags: Bools) -> Bools:
        return np.asarray((self.sets & flags).any(axis=1))


def _flag_indices(positions: Floats) -> Ints:
    return np.nan_to_num(positions, nan=-1).astype(np.intp)  # missing's flag is last


InputConditions = NumericConditions | CategoryConditions


class _IndexLeaf:
    """A few rules, held as a set of bits for each segment of each input."""

    def __init__(self, rules: Ints, conditions: Mapping[str, InputConditions]) -> None:
        self._rules = rules
        self._all_rules = _pack_bits(np.ones((1, len(rules)), bool))
        self._segments: dict[str, tuple[Floats, NDArray[np.uint64]]] = {}
        for name, input_conditions in conditions.items():
            starts, admits = input_conditions.segments()
            if not admits.all():
                self._segments[name] = (starts, _pack_bits(admits))

    def find(self, values: Mapping[str, Floats], rows: Ints) -> Ints:
        rules_met = np.repeat(self._all_rules, len(rows), axis=0)  # (rows, words of bits)
        for name, (starts, rule_sets) in self._segments.items():
            segment = np.searchsorted(starts, values[name][rows], "right") - 1
            rules_met &= rule_sets.take(segment, axis=0)
        # A row meets exactly one rule if only one word has any bit set, and that word is a power of two.
        word_index = rules_met.argmax(axis=1)
        word = rules_met.max(axis=1)
        meets_one = (np.count_nonzero(rules_met, axis=1) == 1) & (word & (word - 1) == 0)
        bit_index = np.frexp(word[meets_one])[1] - 1
        rules = np.full(len(rows), NO_RULE)
        rules[meets_one] = self._rules[_WORD_BITS * word_index[meets_one] + bit_index]
        return rules


def _pack_bits(flags: Bools) -> NDArray[np.uint64]:
    """Pack each row of flags into 64-bit words, with the first flag in the lowest bit."""
    n_rows, n_flags = flags.shape
    padded = np.zeros((n_rows, math.ceil(n_flags / _WORD_BITS) * _WORD_BITS), bool)
    padded[:, :n_flags] = flags
    return np.packbits(padded, axis=1, bitorder="little").view("<u8")


class _IndexSplit(NamedTuple):
    input_name: str
    goes_left: Callable[[Floats], Bools]
    left_child: int  # the right child is the node after it


class RuleIndex:
    """Finds which of some rules each row meets.

    `conditions` has, for each input by name, what every rule admits of it. `rules` lists the rules that can apply.
    """

    def __init__(self, rules: Ints, conditions: Mapping[str, InputConditions]) -> None:
        self.inputs = list(conditions)
        self._nodes: list[_IndexLeaf | _IndexSplit] = []
        pending = deque([rules])  # the rules of the nodes that come next, in breadth-first order
        while pending:
            node_rules = pending.popleft()
            node_conditions = {name: of_input.select(node_rules) for name, of_input in conditions.items()}
            best = _best_division(len(node_rules), node_conditions)
            if best is None:
                self._nodes.append(_IndexLeaf(node_rules, node_conditions))
            else:
                name, division = best
                left_child = len(self._nodes) + 1 + len(pending)
                self._nodes.append(_IndexSplit(name, division.goes_left, left_child))
                pending += [node_rules[division.left_rules], node_rules[division.right_rules]]

    def find(self, values: Mapping[str, Floats], n_rows: int) -> Ints:
        """Return the one rule that each row meets, or NO_RULE. `values` has a column for each of `self.inputs`."""
        rules = np.empty(n_rows, np.intp)
        pending: list[tuple[int, Ints]] = [(0, np.arange(n_rows))]
        while pending:
            node_index, rows = pending.pop()
            node = self._nodes[node_index]
            if isinstance(node, _IndexLeaf):
                for start in range(0, len(rows), _ROWS_TESTED_AT_ONCE):
                    batch = rows[start : start + _ROWS_TESTED_AT_ONCE]
                    rules[batch] = node.find(values, batch)
            elif len(rows):
                goes_left = node.goes_left(values[node.input_name][rows])
                pending += [(node.left_child, rows[goes_left]), (node.left_child + 1, rows[~goes_left])]
        return rules


def _best_division(n_rules: int, conditions: Mapping[str, InputConditions]) -> tuple[str, _Division] | None:
    """Return the cheapest division and its input, or None if the rules are few or no division helps."""
    if n_rules <= _RULES_TESTED_AT_ONCE:
        return None
    best = None
    lowest_cost = n_rules**2  # the cost of leaving all the rules on one side
    for name, input_conditions in conditions.items():
        for division in input_conditions.divisions():
            if division.cost < lowest_cost:
                best = (name, division)
                lowest_cost = division.cost
    return best
