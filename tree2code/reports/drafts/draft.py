"""What a draft policy says, and its text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from tree2code.backends.rendering import render
from tree2code.ir import Label
from tree2code.ir.policy import Policy


@dataclass(frozen=True)
class DraftCode:
    """A special code, and what the training rows show of it."""

    code: str
    rows: int
    bad_rate: float | None  # only with two classes, and if a training row has the code


@dataclass(frozen=True)
class DraftInput:
    """What the data suggests for one input."""

    column: str
    direction: str | None = None
    special_codes: Sequence[DraftCode] = ()
    missing_share: float = 0.0
    bad_rate_when_missing: float | None = None  # only if it is clearly above the cut-off


@dataclass(frozen=True)
class Draft:
    """What a draft says. Unless the target has two classes, it has no positive class, bad rate or cut-off."""

    name: str
    target: str | None
    positive: Label | None
    bad_rate: float | None
    cutoff: float | None
    protected_columns: list[str]
    inputs: list[DraftInput]
    required_columns: tuple[str, ...] = ()  # an override refers the rows that lack one of these
    is_for_imported: bool = False  # it was tried on a model that another library fitted

    def to_toml(self) -> str:
        return render("reports/policy.toml.j2", draft=self, toml=_toml_value)

    def to_policy(self) -> Policy:
        return msgspec.toml.decode(self.to_toml(), type=Policy)

    def without_direction(self, column: str) -> "Draft":
        inputs = [replace(entry, direction=None) if entry.column == column else entry for entry in self.inputs]
        return replace(self, inputs=inputs)


def _toml_value(value: Label) -> str:
    """Return a text, number or Boolean as TOML. That is its JSON, except that TOML forbids a bare DEL character."""
    return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")
