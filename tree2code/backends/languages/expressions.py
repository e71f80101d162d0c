"""Prints the expressions of a program in one language: names, literals, formulas and the tests of splits."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tree2code.backends.formulas import Formula, FormulaWriter
from tree2code.backends.languages.language import Language
from tree2code.backends.program import ClassCutoff, Input, Program
from tree2code.backends.rendering import identifiers
from tree2code.backends.split_tests import (
    OPPOSITE,
    CategoryTest,
    MissingTest,
    SpecialCodeTest,
    SplitTest,
    ThresholdTest,
)

_TERMS_PER_LINE = 4
_WIDEST_TERMS = 100  # characters on one line, beyond which each term gets its own
_INPUT_LETTERS_IN_A_SYMBOL = 24
_OPERATOR_WORDS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}


class ExpressionWriter:
    """Writes the expressions of one program in one language. `name` starts the public symbols.

    `words`, `values` and `categories` have an entry for each input: its name as an identifier, the expression that
    the trees test, and what each of its categories is compared with.
    """

    def __init__(self, language: Language, program: Program, name: str) -> None:
        self._language, self._program, self._name = language, program, name
        self.words = identifiers((input.name for input in program.inputs), language.reserved)
        self.values = [self._value(input) for input in program.inputs]
        self.categories = self._categories()
        self._formula_writer = FormulaWriter(
            number=self.number,
            raw_score=lambda index: language.raw_score.format(index=index),
            highest_score=self.phrase(language.highest_score),
            functions=language.functions,
            banded=lambda banded: self.phrase(language.banded, what=banded.name, x=self.formula(banded.score)),
        )

    # Names

    def phrase(self, phrase: str, input: Input | None = None, **fields: object) -> str:
        """Return a phrase with the names of the model, and of an input, filled in."""
        if input is not None:
            word = self.words[input.index]
            fields.update(word=word, WORD=word.upper(), variable=f"_{word}" if word[0].isdigit() else word)
        return phrase.format(name=self._name, NAME=self._name.upper(), **fields)

    def _value(self, input: Input) -> str:
        if input.is_prepared and self._language.prepared_value:
            return self.phrase(self._language.prepared_value, input)
        return self.phrase(self._language.value, input)

    def _categories(self) -> list[list[str]]:
        labels = []
        for input in self._program.inputs:
            if input.kind == "category":
                prefix = self.words[input.index][:_INPUT_LETTERS_IN_A_SYMBOL]
                labels += [f"{prefix} {category}" for category in input.categories]
        symbols = map(str.upper, identifiers(labels))

        def spell(position: int, category: str | float) -> str:
            if not isinstance(category, str):
                return self.number(category)
            text = self.literal(category)
            return self.phrase(self._language.category, text=text, position=position, SYMBOL=next(symbols))

        return [[spell(*numbered) for numbered in enumerate(input.categories)] for input in self._program.inputs]

    # Literals

    def number(self, value: float) -> str:
        """Return a literal that is read as exactly this float."""
        if math.isfinite(value):
            return repr(float(value))
        if math.isnan(value):
            return self.phrase(self._language.nan)
        infinity = self.phrase(self._language.infinity)
        return infinity if value > 0 else f"-{infinity}"

    def literal(self, value: str | float | Sequence[Any] | None) -> str:
        """Return the literal for a text, a number, a Boolean, None, or a sequence of those."""
        match value:
            case None:
                return self._language.null
            case str():
                return self._language.text(value)
            case bool():
                return self._language.booleans[value]
            case int():
                return str(value)
            case float():
                return self.number(value)
            case _:
                return self._language.sequence([self.literal(item) for item in value])

    def literals(self, values: Iterable[str | float]) -> list[str]:
        """Return the literal for each value."""
        return [self.literal(value) for value in values]

    # Formulas

    def formula(self, formula: Formula) -> str:
        """Return a formula as an expression."""
        return self._formula_writer.write(formula)

    def formulas(self, formulas: Iterable[Formula]) -> list[str]:
        """Return each formula as an expression."""
        return [self.formula(formula) for formula in formulas]

    def cutoff_test(self, cutoff: ClassCutoff) -> str:
        """Return the test that is true where the cut-off picks `class_above`."""
        return f"{self.formula(cutoff.score)} {cutoff.operator} {self.number(cutoff.threshold)}"

    # Tests

    def is_among(self, value: str, numbers: Sequence[float]) -> str:
        """Return the test that a value is one of some numbers, for a statement at the top level of a function."""
        return self._join(self._among(value, numbers), self._language.either, self._language.indent)

    def _test_line(self, line: str, test: SplitTest, indent: str) -> str:
        if isinstance(test, MissingTest):
            return line.format(test=self._missing_test(test.input_index, test.missing_passes))
        if isinstance(test, CategoryTest):
            return line.format(test=self._category_test(test, indent))
        if isinstance(test, SpecialCodeTest):
            return line.format(test=self._special_code_test(test, indent))
        if test.excluded or test.included:
            return line.format(test=self._test_with_exceptions(test, indent))
        return self._threshold_line(line, test)

    def _special_code_test(self, test: SpecialCodeTest, indent: str) -> str:
        language = self._language
        terms = self._among(self.values[test.input_index], test.codes, test.is_negated)
        # NaN equals no code, so it passes a negated test by itself, and fails the other kind.
        if test.missing_passes is not None and test.missing_passes != test.is_negated:
            terms.append(self._missing_test(test.input_index, test.missing_passes))
        return self._join(terms, language.both if test.is_negated else language.either, indent)

    def _test_with_exceptions(self, test: ThresholdTest, indent: str) -> str:
        language, value = self._language, self.values[test.input_index]
        comparison = f"{value} {test.operator} {self.number(test.threshold)}"
        amounts = self._join([comparison, *self._among(value, test.excluded, is_negated=True)], language.both, indent)
        others = self._among(value, test.included)
        if test.missing_passes:
            others.append(self._missing_test(test.input_index, missing_passes=True))
        if test.excluded and others:
            amounts = f"({amounts})"
        return self._join([amounts, *others], language.either, indent)

    def _among(self, value: str, numbers: Sequence[float], is_negated: bool = False) -> list[str]:
        """Return terms of which one holds if the value is among the numbers. If negated, all hold if it is not."""
        language = self._language
        items = [self.number(number) for number in numbers]
        set_phrase = language.not_in_set if is_negated else language.in_set
        if set_phrase and len(items) > 1:
            return [set_phrase.format(x=value, items=", ".join(items))]
        comparison = language.unequal if is_negated else language.equal
        return [f"{value} {comparison} {item}" for item in items]

    def _threshold_line(self, line: str, test: ThresholdTest) -> str:
        value, threshold = self.values[test.input_index], self.number(test.threshold)
        if not test.missing_passes:
            return line.format(test=f"{value} {test.operator} {threshold}")
        # NaN fails the opposite comparison too, so that one's negation passes it.
        negated = self._language.negation.format(test=f"{value} {OPPOSITE[test.operator]} {threshold}")
        meaning = self._language.comment.format(text=f"{_OPERATOR_WORDS[test.operator]}, or missing")
        return line.format(test=negated) + meaning

    def _missing_test(self, input_index: int, missing_passes: bool) -> str:
        language, input = self._language, self._program.inputs[input_index]
        phrase = language.is_missing if missing_passes else language.is_present
        category_phrase = language.is_missing_category if missing_passes else language.is_present_category
        if input.is_categorical and category_phrase:
            phrase = category_phrase
        return self.phrase(phrase, x=self.values[input_index])

    def _category_test(self, test: CategoryTest, indent: str) -> str:
        language, value = self._language, self.values[test.input_index]
        items = [self.categories[test.input_index][position] for position in test.positions]
        if not items:
            return language.booleans[test.is_negated]

        set_phrase = language.not_in_set if test.is_negated else language.in_set
        if set_phrase and (len(items) > 1 or test.lists_missing):
            if test.lists_missing:
                items.append(language.null)
            return set_phrase.format(x=value, items=", ".join(items))

        comparison = language.unequal if test.is_negated else language.equal
        terms = [f"{value} {comparison} {item}" for item in items]
        if test.lists_missing:
            terms.append(self._missing_test(test.input_index, missing_passes=not test.is_negated))
        return self._join(terms, language.both if test.is_negated else language.either, indent)

    def _join(self, terms: list[str], operator: str, indent: str) -> str:
        """Return the terms with the operator between them, on several lines if they are many or long."""
        if not self._language.breaks_tests:
            return f" {operator} ".join(terms)
        are_short = sum(map(len, terms[:_TERMS_PER_LINE])) < _WIDEST_TERMS
        per_line = _TERMS_PER_LINE if are_short else 1
        lines = [f" {operator} ".join(terms[start : start + per_line]) for start in range(0, len(terms), per_line)]
        return f"\n{indent}{self._language.indent * 2}{operator} ".join(lines)
