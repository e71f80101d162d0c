"""What a draft policy says, and its text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from tree2code.analysis.directions import ELDERLY_AGE
from tree2code.backends.rendering import render
from tree2code.ir import Label
from tree2code.ir.policy import Policy
from tree2code.reports.drafts.protected_columns import AGE, LikelyProtected
from tree2code.wording import words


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
    protected: list[LikelyProtected]  # they are banned, and are not among `inputs`
    inputs: list[DraftInput]
    required_columns: tuple[str, ...] = ()  # an override refers the rows that lack one of these
    max_rules: int | None = None  # the budget of the tree that it was tried on
    is_for_imported: bool = False  # it was tried on a model that another library fitted
    protected_in_use: tuple[str, ...] = ()  # the protected columns that such a model uses
    protected_option: str | None = None  # a value of `--protected` that compares the groups of one of them

    @property
    def banned(self) -> list[str]:
        """The names of the protected columns."""
        return [entry.column for entry in self.protected]

    @property
    def age_column(self) -> str | None:
        """The first protected column that holds an age, if any does."""
        return next((entry.column for entry in self.protected if entry.holds == AGE), None)

    @property
    def protected_list(self) -> str:
        """The protected columns as an English list, each with what it seems to hold."""
        return words.listing([f"{entry.column!r} ({entry.description})" for entry in self.protected], "and")

    @property
    def notices(self) -> list[str]:
        """What the user should know before reading the draft."""
        if not self.protected:
            return []
        them = "it" if len(self.protected) == 1 else "them"
        notices = [f"Likely protected: {self.protected_list}. The draft bans {them}, and words no reason from {them}."]
        if self.protected_in_use:
            used = words.listing([repr(column) for column in self.protected_in_use], "and")
            notices.append(f"The model uses {used}, so it fails `check` under this draft, which says what to do.")
        return notices

    def to_toml(self) -> str:
        return render("reports/policy.toml.j2", draft=self, toml=_toml_value, elderly_age=ELDERLY_AGE)

    def to_policy(self) -> Policy:
        return msgspec.toml.decode(self.to_toml(), type=Policy)

    def without_direction(self, column: str) -> "Draft":
        inputs = [replace(entry, direction=None) if entry.column == column else entry for entry in self.inputs]
        return replace(self, inputs=inputs)


def _toml_value(value: Label) -> str:
    """Return a text, number or Boolean as TOML. That is its JSON, except that TOML forbids a bare DEL character."""
    return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")
