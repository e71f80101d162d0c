"""Writes the test of a split as a SQL condition on a clean input, in which a missing value is NULL."""

import math
from collections.abc import Mapping
from functools import cache

from tree2code.backends.split_tests import (
    CategoryTest,
    MissingTest,
    SpecialCodeTest,
    SplitTest,
    ThresholdTest,
    category_test,
)
from tree2code.backends.sql.cases import BREAK
from tree2code.backends.sql.categories import clean_names
from tree2code.backends.sql.facts import FIRST_DAY, LAST_DAY, Dialect
from tree2code.ir import Feature, Model
from tree2code.ir.regions import Members


class ConditionWriter:
    """Writes conditions on a model's inputs. `inputs` has the SQL for each clean input, by its index."""

    def __init__(self, model: Model, dialect: Dialect, inputs: Mapping[int, str]) -> None:
        self._features, self._dialect, self._inputs = model.features, dialect, inputs
        self._number = cache(dialect.compared)
        self._categories = {index: _category_literals(model.features[index], dialect) for index in inputs}

    def write(self, input_index: int, members: Members) -> str:
        """Return SQL that is true where an input is one of some categories."""
        return self.write_test(category_test(input_index, self._features[input_index], members)).replace(BREAK, "")

    def write_test(self, test: SplitTest) -> str:
        """Return SQL that is true for the rows that pass a test."""
        value = self._inputs[test.input_index]
        present_passes = self._for_present_values(test)
        if present_passes is True:
            return "1 = 1" if test.missing_passes else f"{value} IS NOT NULL"
        if present_passes is False:
            return f"{value} IS NULL" if test.missing_passes else "1 = 0"
        return f"{present_passes} {BREAK}OR {value} IS NULL" if test.missing_passes else present_passes

    def _for_present_values(self, test: SplitTest) -> str | bool:
        """Return the test for the values that are present, or its answer if that is the same for all."""
        if isinstance(test, MissingTest):
            return not test.missing_passes
        if isinstance(test, CategoryTest):
            return self._category_test(test)
        if isinstance(test, SpecialCodeTest):
            return self._dialect.among_numbers(self._inputs[test.input_index], test.codes, test.is_negated)
        if test.excluded or test.included:
            return self._test_with_exceptions(test)
        if self._features[test.input_index].kind == "date":
            return self._date_test(test)
        return self._number_test(test)

    def _category_test(self, test: CategoryTest) -> str | bool:
        listed = [self._categories[test.input_index][position] for position in test.positions]
        if not listed:
            return test.is_negated
        return self._dialect.among(self._inputs[test.input_index], listed, negated=test.is_negated)

    def _date_test(self, test: ThresholdTest) -> str | bool:
        passes_later = test.operator in (">", ">=")
        last_early_day = test.threshold - 1 if test.operator in ("<", ">=") else test.threshold
        if last_early_day >= LAST_DAY:
            return not passes_later
        if last_early_day < FIRST_DAY:
            return passes_later
        return f"{self._inputs[test.input_index]} {'>' if passes_later else '<='} {self._dialect.day(last_early_day)}"

    def _test_with_exceptions(self, test: ThresholdTest) -> str:
        value, comparison = self._inputs[test.input_index], self._number_test(test)
        if isinstance(comparison, bool):  # it has one answer for all amounts, so only the codes need a test
            return self._dialect.among_numbers(value, test.excluded + test.included, negated=comparison)
        if test.excluded:
            comparison += f" {BREAK}AND {self._dialect.among_numbers(value, test.excluded, negated=True)}"
            if test.included or test.missing_passes:
                comparison = f"({comparison})"
        if test.included:
            comparison += f" {BREAK}OR {self._dialect.among_numbers(value, test.included)}"
        return comparison

    def _number_test(self, test: ThresholdTest) -> str | bool:
        if test.threshold == math.inf:
            return test.operator == "<="
        if test.threshold == -math.inf and not self._dialect.has_infinity:
            return test.operator == ">"
        return f"{self._inputs[test.input_index]} {test.operator} {self._number(test.threshold)}"


def _category_literals(feature: Feature, dialect: Dialect) -> list[str]:
    if feature.kind == "category":
        return [dialect.text(name) for name in clean_names(feature)]
    return [dialect.compared(float(code)) for code in feature.categories]
