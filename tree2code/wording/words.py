"""Prints numbers, names and users' text for the rule sheet and the reports.

What a condition depends on is printed exactly. Users' text always stays on one line, and is quoted or escaped so
that it cannot be taken for other text, or for a part of the sentence around it.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache

from tree2code.ir import Feature, Label, Model
from tree2code.ir.json_text import ascii_string
from tree2code.ir.policy import label_of, special_codes_of
from tree2code.ir.values import days_to_date

# A name that needs no quotes: words with single spaces between them, of which the first does not start with a digit
_PLAIN_NAME = re.compile(r"(?!\d)\w[\w.%()/#&+'-]*(?: [\w.%()/#&+'-]+)*")
_KEYWORDS = frozenset({"if", "is", "and", "or", "then", "missing"})
_SCRIPTS_THAT_LOOK_ALIKE = frozenset({"LATIN", "CYRILLIC", "GREEK"})
# These count as printable, but they look like the end of a quotation, or cannot be seen at all.
_MISLEADING_CHARACTERS = frozenset('"\\\u201c\u201d\u201e\u201f\u02ba\u02ee\u034f\u115f\u1160\u2800\u3164\uff02\uffa0')


def number(value: float) -> str:
    """Return the shortest text that reads back as the same float64: "3", "0.00001", "1e-35" or "minus infinity"."""
    if math.isinf(value):
        return "infinity" if value > 0 else "minus infinity"
    text = repr(float(value) + 0.0)  # adding 0.0 turns -0.0 into 0.0
    if "e-0" in text:  # down to 1e-09, zeros are easier to read than an exponent
        return format(Decimal(text), "f")
    return text.removesuffix(".0")


def threshold(value: float) -> str:
    """Return a number exactly, as `number` does, but written out: "0.000000000001" and not "1e-12"."""
    text = number(value)
    return format(Decimal(text), "f") if "e" in text and _is_short_enough_to_write_out(value) else text


def rounded(amount: float) -> str:
    """Return an amount to four significant digits, written out: "0.7862", "146,300" or "0.00001235"."""
    text = f"{amount + 0.0:.4g}"
    return f"{Decimal(text):,f}" if _is_short_enough_to_write_out(amount) else text


def _is_short_enough_to_write_out(amount: float) -> bool:
    return 1e-40 <= abs(amount) < 1e40  # beyond these, only an exponent can be read


def percent(share: float) -> str:
    """Return a share as a percentage with one decimal. Only none is "0.0%", and only all is "100.0%"."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}"


def exact_percent(share: float) -> str:
    """Return a share as a percentage with all of its digits, and no exponent: "30%" or "0.125%"."""
    return f"{(Decimal(repr(float(share) + 0.0)) * 100).normalize():f}%"


def rounded_percent(share: float) -> str:
    """Return a share as a percentage of four significant digits: "2.384%" or "30%"."""
    return exact_percent(float(f"{round(share, 12):.4g}"))


def percent_or_about(share: float) -> str:
    """Return a share as a percentage of four significant digits, which is "about" that if it has more."""
    text = rounded_percent(share)
    return text if text == exact_percent(round(share, 12)) else f"about {text}"


def bounds(above: str | None, at_most: str | None) -> str:
    """Return a range whose ends are already worded: "more than 1 and at most 2". Without ends, return ""."""
    ends = {"more than": above, "at most": at_most}
    return " and ".join(f"{relation} {end}" for relation, end in ends.items() if end is not None)


def band(above: str | None, at_most: str | None) -> str:
    """Return the same range as `bounds` in fewer words, for a table: "up to 1", "over 1 to 2", "over 2" or "any"."""
    if above is None:
        return "any" if at_most is None else f"up to {at_most}"
    return f"over {above}" if at_most is None else f"over {above} to {at_most}"


def count_of(count: int, noun: str) -> str:
    """Return a count with its noun: "1 row" or "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Sequence[str], conjunction: str) -> str:
    """Return the items as an English list: "a", "a or b", or "a, b or c". No items give the empty string."""
    if len(items) <= 1:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


@lru_cache(maxsize=4096)
def quoted(text: str) -> str:
    """Return text as a JSON string, with an escape for each character that could be missed or taken for another."""
    if not text.isascii() and _mixes_scripts(text):
        return ascii_string(text)
    is_composed = unicodedata.is_normalized("NFC", text)
    return '"' + "".join(char if _can_be_seen(char, is_composed) else ascii_string(char)[1:-1] for char in text) + '"'


def _can_be_seen(character: str, is_composed: bool) -> bool:
    """Return whether a reader can tell a character from others. In text that is not composed, accents are unclear."""
    if not character.isprintable() or character in _MISLEADING_CHARACTERS:
        return False
    if character.isascii():
        return True
    if not is_composed and (unicodedata.combining(character) or not unicodedata.is_normalized("NFC", character)):
        return False
    # Ligatures and mathematical letters pass for plain ones. Raised and full-width forms do not.
    is_variant = character.isalpha() and unicodedata.decomposition(character).startswith(("<compat>", "<font>"))
    return not (is_variant and unicodedata.normalize("NFKC", character).isascii())


def _mixes_scripts(text: str) -> bool:
    """Return whether some run of letters mixes scripts whose letters look alike."""
    for letters in re.findall(r"[^\W\d_]+", text):
        scripts = {unicodedata.name(character, "").partition(" ")[0] for character in letters}
        if len(scripts & _SCRIPTS_THAT_LOOK_ALIKE) > 1:
            return True
    return False


@lru_cache(maxsize=4096)
def name(text: str) -> str:
    """Return a column's name, in quotes if it could otherwise be taken for a part of a condition."""
    quoted_text = quoted(text)
    needs_escapes = quoted_text[1:-1] != text
    has_keyword = not _KEYWORDS.isdisjoint(text.lower().split())
    if needs_escapes or has_keyword or not _PLAIN_NAME.fullmatch(text):
        return quoted_text
    return text


def literal(value: Label) -> str:
    """Return a category or a class. Text is always quoted, so the texts "missing" and "3" are seen to be text."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, int):
        return str(value).lower()  # a Boolean is an int too
    return number(value)


def target(model: Model) -> str:
    """Return the name of the model's target, or "the outcome" if it has none."""
    return name(model.target) if model.target else "the outcome"


def class_list(model: Model) -> str:
    """Return the model's classes as an English list."""
    return listing([literal(label) for label in model.classes], "and")


def by_class(values: Iterable[float], classes: Iterable[Label]) -> str:
    """Return each value with its class: `0.9 for class 0; 0.1 for class 1`. Classes without a value are left out."""
    pairs = zip(values, classes, strict=False)
    return "; ".join(f"{number(value)} for class {literal(label)}" for value, label in pairs)


def amounts(model: Model, values: Sequence[float], first_score: int = 0) -> str:
    """Return amounts that go into the raw scores, from `first_score` on. They name classes if there are several."""
    if model.n_scores == 1:
        return number(values[0])
    return by_class(values, model.classes[first_score:])


def input_name(model: Model, feature_index: int) -> str:
    """Return what an input is called: its label and its unit if a policy gives them, or else its column's name."""
    feature = model.features[feature_index]
    label = label_of(model.policy, feature)
    unit = model.policy.for_input(feature.name).unit if model.policy else None
    return name(f"{label} ({unit})" if unit else label)


def special_code(code: float, meanings: Mapping[float, str | None]) -> str:
    """Return what a special code is called: its meaning, with its number unless the meaning alone tells which it is."""
    meaning = meanings[code]
    if meaning is None:
        return f"code {number(code)}"
    is_shared = list(meanings.values()).count(meaning) > 1
    return f"{quoted(meaning)} (code {number(code)})" if is_shared else quoted(meaning)


def value(model: Model, feature_index: int, encoded: float) -> str:
    """Return one cell of an encoded row as its user knows it: a number, a date, a category or a special meaning."""
    feature = model.features[feature_index]
    if math.isnan(encoded):
        return "missing"
    if feature.counts_as_missing(encoded):
        return f"{number_or_date(feature, encoded)}, which counts as missing"
    if feature.kind == "category":
        is_known = encoded in range(len(feature.categories))
        return literal(feature.categories[int(encoded)]) if is_known else "a new value"
    meanings = special_codes_of(model.policy, feature)
    if encoded in meanings:
        return special_code(encoded, meanings)
    return number_or_date(feature, encoded)


def number_or_date(feature: Feature, encoded: float) -> str:
    """Return an encoded value as a date if that is the feature's kind, and else as a number."""
    return str(days_to_date(encoded)) if feature.kind == "date" else number(encoded)
