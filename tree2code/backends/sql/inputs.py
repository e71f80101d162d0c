"""The steps that turn cells of any type into what the trees test: a double, exact text, or NULL."""

import math
import re
from collections.abc import Iterable

from tree2code.backends.sql.dialects import Arm, Dialect
from tree2code.backends.sql.steps import Column, Step, case
from tree2code.ir import UNSEEN, Feature, Model
from tree2code.ir.encoding import category_text

_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_BOOLEAN_WORDS = {1.0: ("true", "t", "yes", "y"), 0.0: ("false", "f", "no", "n")}


def input_name(feature: Feature, dialect: Dialect) -> str:
    return dialect.name(f"@{feature.name}")


def input_steps(model: Model, dialect: Dialect) -> list[Step]:
    told_apart = {
        at for tree in model.trees for at in tree.feature[tree.missing_left != tree.unseen_left].tolist()
    }
    read, prepared = [], []
    for at in model.used_features:
        feature = model.features[at]
        cell, as_read = f"t.{dialect.name(feature.name)}", dialect.name(f"?{feature.name}")
        if feature.kind == "category":
            reading = _read_category(feature, cell, dialect)
            preparing = _prepare_category(feature, as_read, dialect, at in told_apart)
        else:
            reading = _read_number(feature, cell, dialect)
            preparing = _prepare_number(feature, as_read, dialect)
        name = input_name(feature, dialect)
        read.append(Column(as_read if preparing else name, reading, f"input {at + 1}"))
        if preparing:
            prepared.append(Column(name, preparing, f"input {at + 1}, prepared"))
    # A model without a split reads nothing, and a SELECT needs a column.
    steps = [Step("inputs", read or [Column(dialect.name("?"), ["NULL"])])]
    return [*steps, Step("prepared", prepared)] if prepared else steps


def _fill(arm: Arm, operand: str) -> Arm:
    return arm[0].format(x=operand), arm[1].format(x=operand)


def _among(operand: str, texts: Iterable[str], dialect: Dialect) -> str:
    return f"{operand} IN ({', '.join(map(dialect.text, texts))})"


def _read_number(feature: Feature, cell: str, dialect: Dialect) -> list[str]:
    reading, wanted = (
        (dialect.date, "an ISO date") if feature.kind == "date" else (dialect.number, "a number")
    )
    text = dialect.exact_text.format(x=cell)
    gaps = [f"{cell} IS NULL", f"length(trim({text})) = 0"]
    if marks := sorted(mark for mark in feature.spellings if mark.strip(" ")):
        gaps.append(_among(text, marks, dialect))
    typed, *from_text = (_fill(arm, cell) for arm in (reading.typed, *reading.from_text))
    complaint = dialect.text(f"Column {feature.name} holds a value that is not {wanted}: ")
    gap = (" OR ".join(gaps), "NULL")
    # A date that is held as text may itself be a mark for missing, such as 9999-12-31.
    arms = [typed, gap, *from_text] if from_text else [gap, typed]
    return case(arms, dialect.fail.format(x=f"{complaint} || {cell}"))


def _prepare_number(feature: Feature, x: str, dialect: Dialect) -> list[str]:
    arms, value = [], x
    if feature.missing_between:
        low, high = (dialect.double(float(end)) for end in feature.missing_between)
        arms.append((f"{x} BETWEEN {low} AND {high}", "NULL"))
    if feature.rounding == "toward_zero":
        value = f"trunc({x})"
    elif feature.rounding == "float32_down":
        # Veltkamp's split rounds to the 24 bits of a float32, on engines that have no such type.
        spread = f"{x} * {dialect.double(2.0**29 + 1)}"
        arms += [(f"abs({x}) <= {dialect.double(2.0**-150)}", "0"), (f"abs({x}) > {dialect.double(1e39)}", x)]
        value = f"floor({spread} - ({spread} - {x}))"
    return case(arms, value) if arms else [value] * (value != x)


def _read_category(feature: Feature, cell: str, dialect: Dialect) -> list[str]:
    text, number = dialect.exact_text.format(x=cell), dialect.number.typed[1].format(x=cell)
    arms = [(f"NOT ({dialect.is_number.format(x=cell)})", text), (f"{number} IS NULL", "NULL")]
    arms += [
        (f"{number} = {dialect.double(value)}", dialect.text(known))
        for value, known in sorted(_texts_of_numbers(feature).items())
    ]
    return case([*arms, _fill(dialect.whole_as_text, cell)], text)


def _texts_of_numbers(feature: Feature) -> dict[float, str]:
    """What a database that typed the column has made of known texts, whole numbers as written aside."""
    known = feature.code_of_text
    texts: dict[float, list[str]] = {}
    for text in known:
        if _DECIMAL.fullmatch(text) and abs(float(text)) < 2**53:
            texts.setdefault(float(text), []).append(text)
    for value, words in _BOOLEAN_WORDS.items():
        texts.setdefault(value, [text for text in known if text.lower() in words])
    found = {}
    for value, candidates in texts.items():
        if category_text(value) in known:
            candidates = [] if value.is_integer() else [category_text(value)]
        elif value in _BOOLEAN_WORDS and str(bool(value)) in candidates:
            candidates = [str(bool(value))]
        if len({repr(known[text]) for text in candidates}) == 1:
            found[value] = candidates[0]
    return found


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
        complaint = (
            f"Column {feature.name} holds empty text, which may be missing or unseen. Use NULL for missing."
        )
        arms.append((f"{x} = ''", dialect.fail.format(x=f"{dialect.text(complaint)} || {x}")))
    if low <= UNSEEN <= high and feature.code_of_text:
        arms.append((f"NOT {_among(x, feature.code_of_text, dialect)}", "NULL"))
    return case(arms, x) if arms else []
