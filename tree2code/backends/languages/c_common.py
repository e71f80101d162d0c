"""What the two C backends share: the header, its names, and the code around the trees."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from tree2code.backends.languages.branches import branches, comparison_for, listed_for
from tree2code.backends.options import Options
from tree2code.backends.rendering import comment, identifiers, in_lines, render, summary
from tree2code.ir import Feature, Model
from tree2code.ir.reading_rules import PADDING, gaps_in, known_in
from tree2code.ir.regions import Condition, Interval
from tree2code.ir.values import category_text

_TERMS_PER_LINE = 4
_ESCAPES = {ord(char): f"\\{letter}" for char, letter in zip('"\\?\t\n\r', '"\\?tnr', strict=True)}


@dataclass(frozen=True)
class Input:
    feature: Feature
    index: str  # the macro for its position in a row
    codes: list[str]  # for each category, its macro or its number
    reader: str | None  # the function that applies `missing_between` and rounding, if it has either
    leveller: str  # the fast C's function from a value to its level
    tables: str  # starts the names of the tables by which its text is read

    @property
    def value(self) -> str:
        return f"{self.reader}(x)" if self.reader else f"x[{self.index}]"


class Names:
    """The C spelling of one model's inputs and numbers."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.name, self.macro = model, options.name, options.name.upper()
        words = identifiers(feature.name for feature in model.features)
        texts = [(word, f) for word, f in zip(words, model.features, strict=True) if f.kind == "category"]
        codes = iter(identifiers(f"{word[:24]} {text}" for word, f in texts for text in f.categories))
        self.inputs = [
            Input(
                feature,
                f"{self.macro}_INPUT_{word.upper()}",
                [
                    f"{self.macro}_CODE_{next(codes).upper()}" if isinstance(each, str) else self.number(each)
                    for each in feature.categories
                ],
                f"{self.name}_read_{word}" if feature.missing_between or feature.rounding else None,
                f"{self.name}_level_{word}",
                f"{self.name}_texts_{word}",
            )
            for word, feature in zip(words, model.features, strict=True)
        ]

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return repr(float(value))
        return f"{self.macro}_MISSING" if value != value else f"{'-' * (value < 0)}{self.macro}_INFINITY"

    def context(self, standalone: bool = False) -> dict[str, Any]:
        """What every C template sees. A standalone source holds the header's text instead of including it."""
        model = self.model
        return {
            "model": model,
            "name": self.name,
            "NAME": self.macro,
            "summary": summary(model),
            "standalone": standalone,
            "inputs": self.inputs,
            "readers": [self.inputs[at] for at in model.used_features if self.inputs[at].reader],
            "text_inputs": [each for each in self.inputs if each.feature.kind == "category"],
            "category_inputs": [each for each in self.inputs if each.feature.is_categorical],
            "padding_lines": in_lines([f"{{{len(space.encode())}, {string(space)}}}," for space in PADDING], 8),
            "gap_lines": self._gap_lines,
            "gaps_in": gaps_in,
            "known_in": known_in,
            "labels": [string(category_text(label)) for label in model.classes],
            "cutoff_test": model.cutoff and self._above(model.cutoff.threshold),
            "outcomes": [
                ", ".join(string(text) if text else "NULL" for text in outcome.columns)
                for outcome in (model.decisions.outcomes if model.decisions else ())
            ],
            "policy_lines": model.decider
            and branches(model.decider, 0, partial(condition_text, self), lambda leaf, _: f"return {leaf[0]:.0f};"),
            "number": self.number,
            "string": string,
            "describe": _describe,
        }

    def _gap_lines(self, marks: list[str]) -> str:
        return in_lines([f"{{{string(mark)}, {self.macro}_MISSING}}," for mark in marks if "\0" not in mark], 4)

    def _above(self, threshold: float) -> str:
        # The float just below zero is subnormal, and some processes read those as zero.
        return ">= 0.0" if threshold == -math.ulp(0) else f"> {self.number(threshold)}"

    def header(self) -> dict[str, str]:
        return {f"{self.name}.h": render("languages/c.h.j2", **self.context())}


def string(text: str) -> str:
    """A UTF-8 string literal in plain ASCII. `?` is escaped because of trigraphs."""
    plain = (_ESCAPES.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in text.encode())
    return f'"{"".join(plain)}"'


def _describe(feature: Feature) -> str:
    kinds = {
        "date": ": whole days since 1970-01-01",
        "category": ": a code below",
        "code": ": a category's number",
    }
    return comment(feature.name + kinds.get(feature.kind, ""))


def condition_text(names: Names, at: int, condition: Condition) -> str:
    source = names.inputs[at]
    x = source.value
    is_missing = f"{names.macro}_IS_MISSING({x})"
    if isinstance(condition, Interval):
        if not (comparison := comparison_for(condition)):
            return is_missing if condition.missing else f"!{is_missing}"
        test = f"{x} {comparison[0]} {names.number(comparison[1])}"
        return f"!({test}) /* or missing */" if condition.missing else test
    positions, with_missing = listed_for(condition, source.feature)
    if condition.unseen:
        terms = [f"{x} != {source.codes[position]}" for position in positions]
        return _joined(terms + [f"!{is_missing}"] * with_missing, "&&") or "1"
    terms = [f"{x} == {source.codes[position]}" for position in positions]
    return _joined(terms + [is_missing] * with_missing, "||") or "0"


def _joined(terms: list[str], operator: str) -> str:
    step = _TERMS_PER_LINE if sum(map(len, terms[:_TERMS_PER_LINE])) < 100 else 1
    lines = (f" {operator} ".join(terms[start : start + step]) for start in range(0, len(terms), step))
    return f"\n{operator} ".join(lines)
