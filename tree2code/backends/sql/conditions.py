"""One side of one split, as a SQL condition on a clean input."""

import math
from collections.abc import Mapping
from functools import cache

from tree2code.backends.languages.branches import listed_for
from tree2code.backends.sql.categories import clean_names
from tree2code.backends.sql.facts import FIRST_DAY, LAST_DAY, Dialect
from tree2code.ir import Feature, Model
from tree2code.ir.regions import Condition, Interval, Members


class ConditionWriter:
    def __init__(self, model: Model, dialect: Dialect, inputs: Mapping[int, str]) -> None:
        self._features, self._dialect, self._inputs = model.features, dialect, inputs
        self._number = cache(dialect.compared)
        self._literals = {at: _literals(model.features[at], dialect) for at in inputs}

    def write(self, at: int, condition: Condition, is_present: bool = False) -> str:
        """With `is_present`, the splits above have shown that the input is not missing."""
        x, missing = self._inputs[at], condition.missing and not is_present
        test = self._comparison(at, condition) if isinstance(condition, Interval) else self._membership(at, condition)
        if test is True:
            return "1 = 1" if missing else f"{x} IS NOT NULL"
        if test is False:
            return f"{x} IS NULL" if missing else "1 = 0"
        return f"{test} OR {x} IS NULL" if missing else test

    def _comparison(self, at: int, side: Interval) -> str | bool:
        """The test for values that are present, or its answer if that is the same for all."""
        above = side.above is not None
        edge = float(side.at_most if side.above is None else side.above)
        is_date = self._features[at].kind == "date"
        if edge == math.inf or (is_date and edge >= LAST_DAY):
            return not above
        if (edge == -math.inf and not self._dialect.has_infinity) or (is_date and edge < FIRST_DAY):
            return above
        x = self._inputs[at]
        if is_date:
            return f"{x} {'>' if above else '<='} {self._dialect.day(edge)}"
        # The float just below a round number is hard to read, and not every engine can write the one below zero.
        following = math.nextafter(edge, math.inf) + 0.0
        if following.is_integer() and not edge.is_integer():
            return f"{x} {'>=' if above else '<'} {self._number(following)}"
        return f"{x} {'>' if above else '<='} {self._number(edge)}"

    def _membership(self, at: int, members: Members) -> str | bool:
        """The test for values that are present, or its answer if that is the same for all."""
        positions, _ = listed_for(members, self._features[at])
        listed = [self._literals[at][position] for position in positions]
        return self._dialect.among(self._inputs[at], listed, negated=members.unseen) if listed else members.unseen


def _literals(feature: Feature, dialect: Dialect) -> list[str]:
    if feature.kind == "category":
        return [dialect.text(name) for name in clean_names(feature)]
    return [dialect.compared(float(code)) for code in feature.categories]
