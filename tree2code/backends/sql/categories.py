"""Writes the look-up from a cell to a category's name, by the steps of ir/reading_rules.py."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf, isnan
from typing import NamedTuple, TypeVar

from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.steps import Arm, case, wrapped
from tree2code.ir import UNSEEN, Feature
from tree2code.ir.reading_rules import ascii_lower, trim

_MOST_NAMES_RESPELLED = 50  # each is an arm that a row may have to pass
_Key = TypeVar("_Key")


class CategoryCell(NamedTuple):
    """SQL for the forms of a cell that the look-up uses."""

    is_absent: str
    text: str  # trimmed, if the input trims
    lowered: str
    number: str


def clean_names(feature: Feature) -> list[str]:
    """Return what the trees call each category.

    That is its own name. In a long list, a name that matches in any letter case is in lower case, which needs no arm.
    """
    names = [str(name) for name in feature.categories]
    if len(names) <= _MOST_NAMES_RESPELLED:
        return names
    any_case = feature.reading.any_case
    for position, name in enumerate(names):
        if any_case.get(ascii_lower(name)) == position:
            names[position] = ascii_lower(name)
    return names


def look_up(feature: Feature, cell: CategoryCell, dialect: Dialect) -> list[str]:
    """Return a CASE that gives the category's name, or NULL for missing. An unseen one gives text that is no name."""
    reading, names = feature.reading, clean_names(feature)
    low, high = feature.missing_between or (inf, -inf)

    def name_of(meaning: float) -> str | None:
        return None if isnan(meaning) or low <= meaning <= high else names[int(meaning)]

    by_number = replace(reading, exact={}, any_case={})

    def names_by_text(table: Mapping[str, float]) -> dict[str, str | None]:
        """Return the names of a table's texts, without the texts that the look-up of numbers will find."""
        return {
            text: name_of(meaning)
            for text, meaning in table.items()
            if not (text.isdigit() and by_number.look_up(text) == meaning)
        }

    exact, any_case = names_by_text(reading.exact), names_by_text(reading.any_case)
    numbers = {number: name_of(meaning) for number, meaning in reading.numbers.items()}
    unseen_is_missing = low <= UNSEEN <= high
    # Then a category's own name needs no arm: it falls through, as unseen text does.
    passes_text = not (any_case or numbers or unseen_is_missing) and all(map(trim, names))
    if passes_text:
        exact = {text: name for text, name in exact.items() if text != name}

    arms = [(cell.is_absent, "NULL")]
    arms += _arms(cell.text, exact, dialect.text, str, cell.text, dialect)
    arms += _arms(cell.lowered, any_case, dialect.text, str, cell.lowered, dialect)
    has_arm_for_blanks = reading.trims and ("" in exact or "" in any_case)
    if not has_arm_for_blanks:
        arms.append((f"{dialect.cells.trimmed.format(x=cell.text, text=cell.text)} = ''", "NULL"))
    as_text = dialect.cells.whole_as_text.format(x=cell.number)
    arms += _arms(cell.number, numbers, dialect.compared, _whole_text, as_text, dialect)
    if passes_text:
        return case(arms, cell.text)
    unseen = "(unseen)"
    while unseen in names:
        unseen += "?"
    otherwise = f"CAST(NULL AS {dialect.types.text})" if unseen_is_missing else dialect.text(unseen)
    return case(arms, dialect.cells.exact_literal.format(x=otherwise))


def _whole_text(number: float) -> str | None:
    return str(int(number)) if number.is_integer() else None


def _arms(
    operand: str,
    names: Mapping[_Key, str | None],
    literal: Callable[[_Key], str],
    spelled: Callable[[_Key], str | None],
    operand_spelled: str,
    dialect: Dialect,
) -> list[Arm]:
    """Return an arm for each name, which lists the keys that stand for it.

    The keys that are `spelled` as their names share one arm, which gives `operand_spelled`.
    """
    keys: defaultdict[str, list[str]] = defaultdict(list)
    for key, name in names.items():
        if name is None:
            result = "NULL"
        elif name == spelled(key):
            result = operand_spelled
        else:
            result = dialect.text(name)
        keys[result].append(literal(key))
    return [(dialect.among(operand, wrapped(listed)), result) for result, listed in keys.items()]
