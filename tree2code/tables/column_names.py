"""Finds columns by name, allowing for differences in case, padding and underscores."""

from collections import defaultdict
from collections.abc import Sequence

from tree2code.errors import Tree2CodeError, nearest_hint


def loose_name(name: str) -> str:
    """Return a column's name in the form in which "Loan Amount", " loan amount" and "LOAN_AMOUNT" are equal."""
    return "_".join(name.casefold().replace("_", " ").split())


def find_columns(wanted: Sequence[str], names: Sequence[str], table_name: str = "The data") -> list[int]:
    """Return the position of each wanted column among a table's names.

    An exact match wins. Failing that, names match by `loose_name`. No match is an error, and so are two.
    """
    exact: defaultdict[str, list[int]] = defaultdict(list)
    loose: defaultdict[str, list[int]] = defaultdict(list)
    wanted_exactly = set(wanted)
    for position, name in enumerate(names):
        exact[name].append(position)
        if name not in wanted_exactly:
            loose[loose_name(name)].append(position)
    positions = []
    for name in wanted:
        matches = exact[name] if name in exact else loose[loose_name(name)]
        if not matches:
            hint = nearest_hint(name, names, taken=_names_in_use(wanted, names))
            raise Tree2CodeError(f"{table_name} has no column {name!r}. {hint}")
        if len(matches) > 1:
            raise Tree2CodeError(f"{table_name} has {len(matches)} columns called {name!r}. Rename all but one.")
        positions.append(matches[0])
    return positions


def _names_in_use(wanted: Sequence[str], names: Sequence[str]) -> set[str]:
    """Return those of a table's names that match a wanted column, exactly or loosely."""
    wanted_loosely = set(map(loose_name, wanted))
    return {name for name in names if loose_name(name) in wanted_loosely}


def find_inputs(
    inputs: Sequence[str],
    names: Sequence[str],
    named: bool,
    table_name: str = "The data",
    not_inputs: Sequence[str | None] = (),
) -> list[int]:
    """Return the position of each of a model's inputs among a table's names.

    `named` is False for a model whose inputs have made-up names, such as x0 and x1. A table that has none of those
    names, and as many columns as the model has inputs, with or without `not_inputs`, then matches by position.
    """
    if not named and set(map(loose_name, inputs)).isdisjoint(map(loose_name, names)):
        set_aside = {loose_name(name) for name in not_inputs if name} if len(names) > len(inputs) else set()
        positions = [position for position, name in enumerate(names) if loose_name(name) not in set_aside]
        if len(positions) == len(inputs):
            return positions
    return find_columns(inputs, names, table_name)
