"""Finds the one rule that a row meets, among rules that may overlap or leave holes.

Nothing here trusts that the rules came from a tree. Many rules are divided by cuts, and a rule
that straddles a cut goes to both sides. A few rules are all tested at once, a bit for each.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints

NO_RULE = -1  # for a row that meets none, or more than one
_RULES_TESTED_AT_ONCE = 1024
_ROWS_TESTED_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class _Cut:
    is_left: Callable[[Floats], Bools]  # of values
    left: Bools  # the rules that admit some value on each side
    right: Bools

    @property
    def cost(self) -> int:
        return int(self.left.sum()) ** 2 + int(self.right.sum()) ** 2


@dataclass(frozen=True, eq=False)
class Ranges:
    """For each rule, the numbers from `least` to `greatest`, and perhaps missing."""

    least: Floats
    greatest: Floats
    missing: Bools

    def of(self, rules: Ints) -> "Ranges":
        return Ranges(self.least[rules], self.greatest[rules], self.missing[rules])

    def cells(self) -> tuple[Floats, Bools]:
        """Where each stretch of like values starts, and the rules that admit it. Missing is the last."""
        with np.errstate(over="ignore"):
            starts = np.unique([-np.inf, *np.unique(self.least), *np.nextafter(np.unique(self.greatest), np.inf)])
        admitted = (self.least <= starts[:, None]) & (starts[:, None] <= self.greatest)
        return np.append(starts, np.nan), np.vstack([admitted, self.missing])

    def cuts(self) -> list[_Cut]:
        return [self._best_cut(missing_left) for missing_left in (False, True)]

    def _best_cut(self, missing_left: bool) -> _Cut:
        some = self.least <= self.greatest
        held_left, held_right = self.missing & missing_left, self.missing & (not missing_left)
        points = np.unique(np.append(self.greatest, np.inf))
        starts, ends = np.sort(self.least[some & ~held_left]), np.sort(self.greatest[some & ~held_right])
        left = held_left.sum() + np.searchsorted(starts, points, "right")
        right = held_right.sum() + len(ends) - np.searchsorted(ends, points, "right")
        point = points[np.argmin(left**2 + right**2)]
        return _Cut(
            lambda values: ~(values > point) if missing_left else values <= point,
            held_left | (some & (self.least <= point)),
            held_right | (some & (self.greatest > point)),
        )


@dataclass(frozen=True, eq=False)
class Choices:
    """For each rule, its row of a table with a flag for each place in a list, and one for missing."""

    table: Bools
    chosen: Ints

    def of(self, rules: Ints) -> "Choices":
        kept, chosen = np.unique(self.chosen[rules], return_inverse=True)
        return Choices(self.table[kept], chosen)

    def cells(self) -> tuple[Floats, Bools]:
        return np.append(np.arange(self.table.shape[1] - 1.0), np.nan), self.table[self.chosen].T

    def cuts(self) -> list[_Cut]:
        """The places that the first rule admits, and all that overlapping rules join to them."""
        side = self.table[self.chosen[0]]
        while not np.array_equal(grown := self.table[(self.table & side).any(axis=1)].any(axis=0), side):
            side = grown
        left, right = ((self.table & each).any(axis=1)[self.chosen] for each in (side, ~side))
        return [_Cut(lambda places: side[np.nan_to_num(places, nan=-1).astype(np.intp)], left, right)]


Column = Ranges | Choices


class _Group:
    """A few rules, as a set of bits for each stretch of each input."""

    def __init__(self, rules: Ints, columns: Mapping[str, Column]) -> None:
        self._rules = rules
        self._all = _bits(np.ones((1, len(rules)), bool))
        cells = ((name, *column.cells()) for name, column in columns.items())
        self._tables = [(name, starts, _bits(met)) for name, starts, met in cells if not met.all()]

    def find(self, values: Mapping[str, Floats], rows: Ints) -> Ints:
        met = np.repeat(self._all, len(rows), axis=0)
        for name, starts, table in self._tables:
            met &= table.take(np.searchsorted(starts, values[name][rows], "right") - 1, axis=0)
        word, bits = met.argmax(axis=1), met.max(axis=1)
        # A row meets a single rule when one word alone has any bit set, and that word is a power of two.
        single = (np.count_nonzero(met, axis=1) == 1) & (bits & (bits - 1) == 0)
        found = np.full(len(rows), NO_RULE)
        found[single] = self._rules[64 * word[single] + np.frexp(bits[single])[1] - 1]
        return found


def _bits(flags: Bools) -> NDArray[np.uint64]:
    padded = np.zeros((len(flags), -(-flags.shape[1] // 64) * 64), bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded, axis=1, bitorder="little").view("<u8")


class RuleIndex:
    def __init__(self, rules: Ints, columns: Mapping[str, Column]) -> None:
        """`rules` are those that can apply, as positions in the columns."""
        self.inputs = list(columns)
        # A group, or a cut: its input, its test, and the first of its two neighbouring parts.
        self._parts: list[_Group | tuple[str, Callable[[Floats], Bools], int]] = []
        pending = deque([rules])
        while pending:
            rules = pending.popleft()
            narrowed = {name: column.of(rules) for name, column in columns.items()}
            many = len(rules) > _RULES_TESTED_AT_ONCE
            cuts = ((name, cut) for name, column in narrowed.items() if many for cut in column.cuts())
            best = min(cuts, key=lambda each: each[1].cost, default=None)
            if best and (cut := best[1]).cost < len(rules) ** 2:
                self._parts.append((best[0], cut.is_left, len(self._parts) + len(pending) + 1))
                pending += [rules[cut.left], rules[cut.right]]
            else:
                self._parts.append(_Group(rules, narrowed))

    def find(self, values: Mapping[str, Floats], count: int) -> Ints:
        """Each row's rule, or NO_RULE."""
        found = np.empty(count, np.intp)
        pending: list[tuple[int, Ints]] = [(0, np.arange(count))]
        while pending:
            at, rows = pending.pop()
            part = self._parts[at]
            if isinstance(part, _Group):
                for start in range(0, len(rows), _ROWS_TESTED_AT_ONCE):
                    batch = rows[start : start + _ROWS_TESTED_AT_ONCE]
                    found[batch] = part.find(values, batch)
            elif len(rows):
                name, is_left, first = part
                left = is_left(values[name][rows])
                pending += [(first, rows[left]), (first + 1, rows[~left])]
        return found
