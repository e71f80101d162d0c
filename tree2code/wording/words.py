"""Numbers, names and users' text as the sheet prints them: exact, on one line, and never mistaken."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

from tree2code.ir import Label, Model
from tree2code.ir.json_text import ascii_string
from tree2code.ir.policy import label_of
from tree2code.ir.values import days_to_date

_PLAIN_NAME = re.compile(r"(?!\d)\w[\w.%()/#&+'-]*(?: [\w.%()/#&+'-]+)*")
_OUR_WORDS = frozenset({"if", "is", "and", "or", "then", "missing"})
_ALIKE_SCRIPTS = frozenset({"LATIN", "CYRILLIC", "GREEK"})
# Printable, but read as the end of a quotation, or not seen at all.
_MISLEADING = frozenset('"\\\u201c\u201d\u201e\u201f\u02ba\u02ee\u034f\u115f\u1160\u2800')


def number(value: float) -> str:
    """The shortest text that reads back as the same float64."""
    if math.isinf(value):
        return "infinity" if value > 0 else "minus infinity"
    text = repr(float(value) + 0.0)
    return format(Decimal(text), "f") if "e-0" in text else text.removesuffix(".0")


@lru_cache(maxsize=4096)
def quoted(text: str) -> str:
    """A JSON string, in which whatever could hide or pass for another character is spelled out."""
    if not text.isascii() and _has_look_alikes(text):
        return ascii_string(text)
    escaped = (c if c.isprintable() and c not in _MISLEADING else ascii_string(c)[1:-1] for c in text)
    return f'"{"".join(escaped)}"'


def _has_look_alikes(text: str) -> bool:
    scripts = ({unicodedata.name(char, "").partition(" ")[0] for char in word} for word in text.split())
    return not unicodedata.is_normalized("NFKC", text) or any(len(s & _ALIKE_SCRIPTS) > 1 for s in scripts)


@lru_cache(maxsize=4096)
def name(text: str) -> str:
    """A column's name, in quotes unless it cannot be taken for part of a condition."""
    safe = quoted(text)
    plain = _PLAIN_NAME.fullmatch(text) and safe[1:-1] == text and _OUR_WORDS.isdisjoint(text.lower().split())
    return text if plain else safe


def literal(value: Label) -> str:
    """A category or a class. Text is always quoted, so "missing" and "3" stay text."""
    if isinstance(value, str):
        return quoted(value)
    return str(value).lower() if isinstance(value, int) else number(value)


def listing(items: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """To one decimal, but never 0.0% for some rows, nor 100.0% for nearly all."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def rounded(amount: float) -> str:
    return f"{amount:,.0f}" if 1000 <= abs(amount) < 1e15 else f"{amount:.4g}"


def target(model: Model) -> str:
    return name(model.target) if model.target else "the outcome"


def by_class(values: Iterable[float], classes: Iterable[Label]) -> str:
    pairs = zip(values, classes, strict=False)
    return "; ".join(f"{number(value)} for class {literal(label)}" for value, label in pairs)


def amounts(model: Model, values: Sequence[float], first_score: int = 0) -> str:
    """What goes into the raw scores. A model's only score needs no name."""
    return number(values[0]) if model.n_scores == 1 else by_class(values, model.classes[first_score:])


def input_name(model: Model, at: int) -> str:
    """The input's label and unit, where a policy gives them."""
    feature = model.features[at]
    unit = model.policy and model.policy.of(feature.name).unit
    return name(label_of(model.policy, feature) + (f" ({unit})" if unit else ""))


def value(model: Model, at: int, encoded: float) -> str:
    """One cell of an encoded row."""
    feature = model.features[at]
    if math.isnan(encoded):
        return "missing"
    if feature.missing_between and feature.missing_between[0] <= encoded <= feature.missing_between[1]:
        return f"{number(encoded)}, which counts as missing"
    if feature.kind == "category":
        return literal(feature.categories[int(encoded)]) if encoded in range(len(feature.categories)) else "a new value"
    if meaning := model.policy and model.policy.of(feature.name).special.get(encoded):
        return quoted(meaning)
    return str(days_to_date(encoded)) if feature.kind == "date" else number(encoded)
