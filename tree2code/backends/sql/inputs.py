"""From cells of any type to what the trees test: a double, exact text, or NULL."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tree2code.backends.sql.facts import Arm, Dialect
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.steps import Column, Step, case, one_line
from tree2code.ir import UNSEEN, Feature, Model
from tree2code.ir.encoding import texts_of_numbers


class Operand(NamedTuple):
    value: str  # NULL for missing
    in_place: bool = False  # it is computed at each use
    raw: str = ""  # for the dialect's shortcut
    refusal: str = ""  # if nothing else has checked the cell


class Inputs(NamedTuple):
    steps: list[Step]
    operands: dict[int, Operand]
    guards: list[Arm]  # for columns read in place: when one is fit, and the error otherwise
    all_fit: str | None  # where this holds, the guards need not be asked


def read_inputs(model: Model, dialect: Dialect, names: Names, in_place: bool = False) -> Inputs:
    """With `in_place` there are no steps, and the table has no alias."""
    told_apart = {
        at for tree in model.every_tree for at in tree.feature[tree.missing_left != tree.unseen_left].tolist()
    }
    flags = _flags(model) if dialect.any_number and not dialect.in_place_needs else set()
    defers = dialect.defers if model.is_single_tree else None
    columns: dict[str, list[Column]] = {"inputs": [], "prepared": []}
    operands, unread = {}, {}
    for at in model.used_features:
        feature, is_text = model.features[at], model.features[at].kind == "category"
        cell = _cell(names.inputs[at], dialect, alone=in_place)
        is_plain = feature.kind == "number" and not feature.missing_between and at not in flags
        if is_plain and (in_place or dialect.inlines_numbers or defers == "reading"):
            operands[at], unread[cell] = _number_in_place(feature, cell, dialect), names.inputs[at]
            continue
        keeps_nan = is_plain and defers == "nan"
        reading = _read(feature, cell, dialect, at in flags, keeps_nan)
        as_read = f"({one_line(reading)})" if in_place else dialect.own_name("?", feature.name, at)
        preparing = _prepare(feature, as_read, dialect, at in told_apart)
        name = f"({one_line(preparing or reading)})" if in_place else dialect.own_name("@", feature.name, at)
        operands[at] = (
            _number_in_place(feature, name, dialect)._replace(raw=name) if keeps_nan else Operand(name, in_place)
        )
        columns["inputs"].append(Column(as_read if preparing else name, reading, f"input {at + 1}", is_text))
        if preparing:
            columns["prepared"].append(Column(name, preparing, f"input {at + 1}, prepared", is_text))
    steps = [Step(name, own) for name, own in columns.items() if own and not in_place]
    guards = [_guard(cell, name, dialect) for cell, name in unread.items() if dialect.in_place_needs]
    return Inputs(steps, operands, guards, dialect.all_fit and dialect.all_fit.format(items=", ".join(unread)))


def value_in_place(feature: Feature, cell: str, dialect: Dialect) -> str:
    """The whole reading of one cell as one expression, whatever the type of its column."""
    is_flag = bool(dialect.any_number) and feature.whole and feature.seen_range == (0, 1)
    reading = _read(feature, cell, dialect, is_flag)
    return one_line(_prepare(feature, f"({one_line(reading)})", dialect, False) or reading)


def _cell(name: str, dialect: Dialect, alone: bool) -> str:
    quoted = dialect.name(name)
    return f"t.{quoted}" if not alone else dialect.quoted_alone(name) if dialect.quoted_alone else quoted


def _read(feature: Feature, cell: str, dialect: Dialect, is_flag: bool, keeps_nan: bool = False) -> list[str]:
    if feature.kind == "category":
        return _read_category(feature, cell, dialect)
    return [str(dialect.any_number).format(x=cell)] if is_flag else _read_number(feature, cell, dialect, keeps_nan)


def _prepare(feature: Feature, x: str, dialect: Dialect, unseen_differs: bool) -> list[str]:
    if feature.kind == "category":
        return _prepare_category(feature, x, dialect, unseen_differs)
    return _prepare_number(feature, x, dialect)


def _number_in_place(feature: Feature, x: str, dialect: Dialect) -> Operand:
    way = dialect.shortcut
    if way and way.refusal:
        failure = _fail(_complaint(feature), x, dialect, "")
        refusal = way.refusal.format(x=x, no_gap=_no_gap(feature, dialect), fail=failure)
        spells_number = any(map(str.isdigit, "".join(feature.spellings)))  # such a mark would be compared as one
        return Operand(value_in_place(feature, x, dialect), True, "" if spells_number else x, refusal)
    return Operand((dialect.in_place or dialect.number.typed[1]).format(x=x), True, way.raw.format(x=x) if way else "")


def _guard(cell: str, name: str, dialect: Dialect) -> Arm:
    fine = f"{str(dialect.in_place_needs).format(x=cell)} OR {cell} IS NULL"
    return fine, _fail(f"Column {name} must be of a numeric type: ", cell, dialect, fine)


def _flags(model: Model) -> set[int]:
    """Numbers that are only asked "0 or 1?", as the libraries ask it. A table may hold those as Booleans."""
    tested = np.concatenate([tree.feature for tree in model.every_tree])
    thresholds = np.concatenate([tree.threshold for tree in model.every_tree])
    between = (np.abs(thresholds - np.round(2 * thresholds.clip(0, 1)) / 2) < 1e-7) & (thresholds < 1)
    others = set(tested[~between & (thresholds < math.inf)].tolist())
    return {at for at in model.used_features if model.features[at].kind == "number"} - others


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
    return (
        f"Column {feature.name} holds a value that is not {'an ISO date' if feature.kind == 'date' else 'a number'}: "
    )


def _read_number(feature: Feature, cell: str, dialect: Dialect, keeps_nan: bool) -> list[str]:
    reading = dialect.date if feature.kind == "date" else dialect.number
    typed, *from_text = (_fill(arm, cell) for arm in (reading.typed, *reading.from_text))
    if not typed[0]:
        return [typed[1]]
    is_filled = f"trim({dialect.exact_text.format(x=cell)}) {_no_gap(feature, dialect)}"
    if reading.names_column:
        value = dialect.shortcut.raw.format(x=cell) if dialect.shortcut and keeps_nan else typed[1]
        return case([(f"{typed[0]} OR {is_filled}", value)])
    gap = (f"{cell} IS NULL OR NOT ({is_filled})", "NULL")
    # A date that is held as text may itself be a mark for missing, such as 9999-12-31.
    arms = [typed, gap, *from_text] if from_text else [gap, typed]
    failure = _fail(_complaint(feature), cell, dialect, " OR ".join(when for when, _ in arms[reading.by_if :]))
    if reading.by_if:
        first, *middle, last = case(arms[1:], failure)
        return [f"if({typed[0]}, {typed[1]}, {first}", *middle, f"{last})"]
    return case(arms, failure)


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


def _read_category(feature: Feature, cell: str, dialect: Dialect) -> list[str]:
    text = dialect.exact_text.format(x=cell)
    if not dialect.is_number:
        return [text]
    number = (dialect.any_number or dialect.number.typed[1]).format(x=cell)
    is_text = f"NOT ({dialect.is_number.format(x=cell)})"
    arms = [(is_text, text), (f"{number} IS NULL", "NULL")]
    if dialect.pads_characters and (unpadded := [each for each in feature.code_of_text if each[-1:] != " "]):
        arms.insert(0, (f"{is_text} AND {_among(cell, unpadded, dialect)}", f"rtrim({text})"))
    arms += [
        (f"{number} = {dialect.double(value)}", dialect.text(known))
        for value, known in sorted(texts_of_numbers(feature).items())
    ]
    return case([*arms, _fill(dialect.whole_as_text, cell)] if dialect.whole_as_text else arms, text)


def _prepare_category(feature: Feature, x: str, dialect: Dialect, unseen_differs: bool) -> list[str]:
    x = dialect.exact_text.format(x=x)
    by_meaning: dict[str, list[str]] = {}
    for text, same in sorted(feature.spellings.items()):
        by_meaning.setdefault("NULL" if same is None else dialect.text(same), []).append(text)
    low, high = feature.missing_between or (math.inf, -math.inf)
    within = [text for text, code in feature.code_of_text.items() if low <= code <= high]
    arms = [(_among(x, within, dialect), "NULL")] if within else []
    arms += [(_among(x, texts, dialect), meaning) for meaning, texts in by_meaning.items()]
    if dialect.blank_may_be_gap and unseen_differs and "" not in feature.code_of_text:
        complaint = f"Column {feature.name} holds empty text, which may be missing or unseen. Use NULL for missing."
        arms.append((f"{x} = ''", _fail(complaint, x, dialect, f"{x} <> ''")))
    if low <= UNSEEN <= high and feature.code_of_text:
        arms.append((f"NOT {_among(x, feature.code_of_text, dialect)}", "NULL"))
    return case(arms, x) if arms else []
