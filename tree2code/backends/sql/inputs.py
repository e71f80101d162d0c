"""Where each input is read: once in a step of its own, or in place by each split that tests it."""

import math
from typing import NamedTuple

import numpy as np

from tree2code.backends.sql import cells
from tree2code.backends.sql.facts import Arm, Dialect
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.steps import Column, Step, one_line
from tree2code.ir import Feature, Model

_MOST_LEAVES_OF_SMALL_TREE = 2000  # in a larger one, longer tests cost more to plan than they save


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
    columns: dict[str, list[Column]] = {"inputs": [], "prepared": []}
    is_small = model.is_single_tree and len(model.only_tree.leaves) <= _MOST_LEAVES_OF_SMALL_TREE
    inlines = in_place or dialect.inlines == "always" or (dialect.inlines == "in a small tree" and is_small)
    operands, unread = {}, {}
    for at in model.used_features:
        feature, is_text = model.features[at], model.features[at].kind == "category"
        cell = _cell(names.inputs[at], dialect, alone=in_place)
        is_plain = feature.kind == "number" and not feature.missing_between and at not in flags
        if is_plain and inlines:
            operands[at], unread[cell] = _number_in_place(feature, cell, dialect), names.inputs[at]
            continue
        nan_waits = is_plain and dialect.leaves_nan
        nan_may_be_unseen = is_text and at not in told_apart
        reading = cells.read(feature, cell, dialect, at in flags, keeps_nan=nan_waits or nan_may_be_unseen)
        as_read = f"({one_line(reading)})" if in_place else dialect.own_name("?", feature.name, at)
        preparing = cells.prepare(feature, as_read, dialect, at in told_apart)
        if is_text and inlines and model.is_single_tree and not preparing and len(reading) == 1:
            operands[at] = Operand(reading[0])  # a mere cast
            continue
        name = f"({one_line(preparing or reading)})" if in_place else dialect.own_name("@", feature.name, at)
        operands[at] = (
            _number_in_place(feature, name, dialect)._replace(raw=name) if nan_waits else Operand(name, in_place)
        )
        columns["inputs"].append(Column(as_read if preparing else name, reading, f"input {at + 1}", is_text))
        if preparing:
            columns["prepared"].append(Column(name, preparing, f"input {at + 1}, prepared", is_text))
    steps = [Step(name, own) for name, own in columns.items() if own and not in_place]
    guards = [cells.guard(cell, name, dialect) for cell, name in unread.items() if dialect.in_place_needs]
    return Inputs(steps, operands, guards, dialect.all_fit and dialect.all_fit.format(items=", ".join(unread)))


def _cell(name: str, dialect: Dialect, alone: bool) -> str:
    quoted = dialect.name(name)
    return f"t.{quoted}" if not alone else dialect.quoted_alone(name) if dialect.quoted_alone else quoted


def _number_in_place(feature: Feature, x: str, dialect: Dialect) -> Operand:
    way = dialect.shortcut
    if way and way.first_tests:
        raw = "" if cells.marks_spell_number(feature) else x
        return Operand(cells.value_in_place(feature, x, dialect), True, raw, cells.refusal(feature, x, dialect))
    return Operand((dialect.in_place or dialect.number.typed[1]).format(x=x), True, way.raw.format(x=x) if way else "")


def _flags(model: Model) -> set[int]:
    """Numbers that are only asked "0 or 1?", as the libraries ask it. A table may hold those as Booleans."""
    tested = np.concatenate([tree.feature for tree in model.every_tree])
    thresholds = np.concatenate([tree.threshold for tree in model.every_tree])
    between = (np.abs(thresholds - np.round(2 * thresholds.clip(0, 1)) / 2) < 1e-7) & (thresholds < 1)
    others = set(tested[~between & (thresholds < math.inf)].tolist())
    return {at for at in model.used_features if model.features[at].kind == "number"} - others
