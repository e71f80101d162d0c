"""Turns `--group`, `--holdout-after` and `--protected` into the columns that training reads beside its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from tree2code.api.arguments import as_tuple
from tree2code.api.further_samples import protected_columns
from tree2code.api.options import Boundary, TrainOptions
from tree2code.errors import Tree2CodeError
from tree2code.ir.policy import Policy, override_columns
from tree2code.ir.values import category_text
from tree2code.tables.column_names import loose_name
from tree2code.tables.datasets.side_columns import SideColumns


def side_columns_for(options: TrainOptions, policy: Policy | None) -> SideColumns:
    """Return the side columns. One is an input too if `--keep` names it or, if it is protected, the policy does."""
    if "holdout_after" in options and "holdout" in options:
        raise Tree2CodeError("--holdout-after takes the place of the random --holdout. Give only one of them.")
    side = SideColumns(
        group=options.get("group"),
        holdout_after=_column_and_value(options.get("holdout_after")),
        carry=protected_columns(options),
        inputs=as_tuple(options.get("keep")),
    )
    if policy:
        in_policy = set(map(loose_name, [*policy.inputs, *override_columns(policy)])) - set(
            map(loose_name, side.dividing)
        )
        side = replace(side, inputs=[*side.inputs, *(name for name in side.carry if loose_name(name) in in_policy)])
    needed = {loose_name(name): "--monotone" for name in options.get("monotone") or {}}
    needed |= {loose_name(name): "an override of the policy" for name in (override_columns(policy) if policy else ())}
    for name in side.names:
        if loose_name(name) in needed and not side.is_input(name):
            raise Tree2CodeError(
                f"{name!r} is set aside, and so is no input, but {needed[loose_name(name)]} needs it. "
                f"To use it as an input too, pass --keep {name!r}."
            )
    return side


def _column_and_value(given: Boundary) -> tuple[str, str] | None:
    if given is None:
        return None
    if isinstance(given, str):
        parts = given.rsplit("=", 1)
    elif isinstance(given, Mapping):
        parts = [category_text(part) for item in given.items() for part in item]
    else:
        parts = [category_text(part) for part in given]
    if len(parts) != 2 or not all(part.strip() for part in parts):
        raise Tree2CodeError(f"--holdout-after takes a column and a value, as in applied_on=2024-06-30, not {given!r}.")
    return parts[0], parts[1]


def without_dividing_columns(policy: Policy | None, side: SideColumns) -> tuple[Policy | None, list[str]]:
    """Return the policy without what it says of columns that only divide the rows, and a notice for each.

    `init` drafts an entry for every column that could be an input, before anyone has named these.
    """
    if policy is None:
        return None, []
    set_aside = {loose_name(name) for name in side.dividing if not side.is_input(name)}
    unused = [column for column in policy.inputs if loose_name(column) in set_aside]
    inputs = {column: entry for column, entry in policy.inputs.items() if column not in unused}
    notices = [
        f"The policy's entry for {column!r} is not used: that column divides the rows. Pass --keep to use it too."
        for column in unused
    ]
    return structs.replace(policy, inputs=inputs), notices


def protected_notices(side: SideColumns, keep: Sequence[str], dropped: Sequence[str]) -> Iterator[str]:
    """Yield whether each protected column is an input, unless the user has said so in another way."""
    settled = set(map(loose_name, [*keep, *dropped, *side.dividing]))
    for name in side.carry:
        if loose_name(name) in settled:
            continue
        if side.is_input(name):
            yield f"{name!r} is protected, and is still an input, since the policy uses it."
        else:
            yield f"Left out {name!r}: it is protected. Pass --keep to use it."
