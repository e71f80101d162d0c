"""From a cell of any type to what the trees test: a double, exact text, or NULL."""

import math
import re
from collections.abc import Iterable

from tree2code.backends.sql.facts import Arm, Dialect
from tree2code.backends.sql.steps import case, one_line
from tree2code.ir import UNSEEN, Feature
from tree2code.ir.encoding import texts_of_numbers

_LIKE_A_NUMBER = re.compile(r"(?=.*\d)[-+.e\d ]+|[-+]?(nan|inf|infinity)", re.IGNORECASE)


def value_in_place(feature: Feature, cell: str, dialect: Dialect) -> str:
    """The whole reading of one cell as one expression, whatever the type of its column."""
    is_flag = bool(dialect.any_number) and feature.whole and feature.seen_range == (0, 1)
    reading = read(feature, cell, dialect, is_flag)
    return one_line(prepare(feature, f"({one_line(reading)})", dialect, False) or reading)


def read(feature: Feature, cell: str, dialect: Dialect, is_flag: bool = False, keeps_nan: bool = False) -> list[str]:
    """With `keeps_nan`, NaN need not become NULL."""
    if feature.kind == "category":
        return _read_category(feature, cell, dialect, keeps_nan)
    return [str(dialect.any_number).format(x=cell)] if is_flag else _read_number(feature, cell, dialect, keeps_nan)


def prepare(feature: Feature, x: str, dialect: Dialect, unseen_differs: bool) -> list[str]:
    if feature.kind == "category":
        return _prepare_category(feature, x, dialect, unseen_differs)
    return _prepare_number(feature, x, dialect)


def refusal(feature: Feature, cell: str, dialect: Dialect) -> str:
    """For a cell of text that is no number: false for a gap, and an error otherwise."""
    return f"trim({cell}) {_no_gap(feature, dialect)} AND {_fail(_complaint(feature), cell, dialect, '')}"


def marks_spell_number(feature: Feature) -> bool:
    return any(re.search(r"\d", mark) and _LIKE_A_NUMBER.fullmatch(mark) for mark in feature.spellings)


def guard(cell: str, name: str, dialect: Dialect) -> Arm:
    fine = f"{str(dialect.in_place_needs).format(x=cell)} OR {cell} IS NULL"
    return fine, _fail(f"Column {name} must be of a numeric type: ", cell, dialect, fine)


def _fail(message: str, cell: str, dialect: Dialect, fine: str) -> str:
    return dialect.fail.format(message=dialect.text(message), x=cell, fine=fine)


def _fill(arm: Arm, operand: str) -> Arm:
    return arm[0].format(x=operand), arm[1].format(x=operand)


def _among(operand: str, texts: Iterable[str], dialect: Dialect) -> str:
    return f"{operand} IN ({', '.join(map(dialect.text, texts))})"


def _no_gap(feature: Feature, dialect: Dialect) -> str:
    """What follows trimmed text to ask that it is neither empty nor a mark for missing."""
    gaps = sorted({"", *(mark.strip(" ") for mark in feature.spellings)})
    return f"NOT IN ({', '.join(map(dialect.text, gaps))})" if gaps[1:] else "<> ''"


def _complaint(feature: Feature) -> str:
    wanted = "an ISO date" if feature.kind == "date" else "a number"
    return f"Column {feature.name} holds a value that is not {wanted}: "


def _read_number(feature: Feature, cell: str, dialect: Dialect, keeps_nan: bool) -> list[str]:
    reading = dialect.date if feature.kind == "date" else dialect.number
    typed, *from_text = (_fill(arm, cell) for arm in (reading.typed, *reading.from_text))
    is_filled = f"trim({dialect.exact_text.format(x=cell)}) {_no_gap(feature, dialect)}"
    if lines := [line.format(x=cell, filled=is_filled) for line in reading.short]:
        return [reading.typed[1].format(x=one_line(lines))] if dialect.leaves_nan and not keeps_nan else lines
    if not typed[0]:
        return [typed[1]]
    gap = (f"{cell} IS NULL OR NOT ({is_filled})", "NULL")
    # A date that is held as text may itself be a mark for missing, such as 9999-12-31.
    arms = [typed, gap, *from_text] if from_text else [gap, typed]
    return case(arms, _fail(_complaint(feature), cell, dialect, " OR ".join(when for when, _ in arms)))


def _prepare_number(feature: Feature, x: str, dialect: Dialect) -> list[str]:
    arms, value = [], x
    if feature.missing_between:
        low, high = (dialect.double(float(end)) for end in feature.missing_between)
        arms.append((f"{x} BETWEEN {low} AND {high}", "NULL"))
    if feature.rounding == "toward_zero":
        arms.append((f"abs({x}) > {dialect.double(2.0**53)}", x))
        value = dialect.truncate.format(x=x)
    elif feature.rounding == "float32_down":
        # Veltkamp's split rounds to the 24 bits of a float32, on engines that have no such type.
        spread = f"{x} * {dialect.double(2.0**29 + 1)}"
        arms += [(f"abs({x}) <= {dialect.double(2.0**-150)}", "0"), (f"abs({x}) > {dialect.double(1e39)}", x)]
        value = f"floor({spread} - ({spread} - {x}))"
    return case(arms, value) if arms else [value] * (value != x)


def _read_category(feature: Feature, cell: str, dialect: Dialect, keeps_nan: bool) -> list[str]:
    text = dialect.exact_text.format(x=cell)
    if not dialect.is_number:
        return [text]
    number = (dialect.any_number or dialect.number.typed[1]).format(x=cell)
    is_text = f"NOT ({dialect.is_number.format(x=cell)})"
    arms: list[Arm] = []
    if dialect.pads_characters and (unpadded := [each for each in feature.code_of_text if each[-1:] != " "]):
        arms.append((f"{is_text} AND {_among(cell, unpadded, dialect)}", f"rtrim({text})"))
    by_number = texts_of_numbers(feature)
    categories = (each for each, code in feature.code_of_text.items() if not math.isnan(code))
    only_words = not (by_number or marks_spell_number(feature) or any(map(_LIKE_A_NUMBER.fullmatch, categories)))
    if only_words and (keeps_nan or not dialect.has_nan):  # then any number is unseen, however it is written
        return case(arms, text) if arms else [text]
    arms += [(is_text, text), (f"{number} IS NULL", "NULL")]
    arms += [(f"{number} = {dialect.double(value)}", dialect.text(known)) for value, known in sorted(by_number.items())]
    return case([*arms, _fill(dialect.whole_as_text, cell)] if dialect.whole_as_text else arms, text)


def _prepare_category(feature: Feature, x: str, dialect: Dialect, unseen_differs: bool) -> list[str]:
    x = dialect.exact_text.format(x=x)
    low, high = feature.missing_between or (math.inf, -math.inf)
    within = [text for text, code in feature.code_of_text.items() if low <= code <= high]
    arms = [(_among(x, within, dialect), "NULL")] if within else []
    if dialect.blank_may_be_gap and unseen_differs and "" not in feature.code_of_text:
        complaint = f"Column {feature.name} holds empty text, which may be missing or unseen. Use NULL for missing."
        arms.append((f"{x} = ''", _fail(complaint, x, dialect, f"{x} <> ''")))
    if low <= UNSEEN <= high and feature.code_of_text:
        arms.append((f"NOT {_among(x, feature.code_of_text, dialect)}", "NULL"))
    return case(arms, x) if arms else []
