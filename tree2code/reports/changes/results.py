"""What a comparison of two models returns. The names of the fields are the keys of `diff --json`."""

from dataclasses import dataclass, field

import msgspec

from tree2code.ir import Label


@dataclass(frozen=True)
class RuleChanges:
    """The rules that differ between two trees, each in words."""

    added: list[str]
    removed: list[str]
    altered: list[str]


@dataclass(frozen=True)
class ChangedRegion:
    """A region of input in which the old model gives one answer, and the new model another."""

    where: list[str]  # conditions in words, which all hold
    old: Label
    new: Label


@dataclass(frozen=True)
class SwapSet:
    """The rows that one model approves and the other does not."""

    rows: int
    rate: float | None  # their bad rate, if any of their outcomes is known


@dataclass(frozen=True)
class ApprovalFigures:
    """How one model does on real rows. A figure is None if the rows lack the outcomes that it needs."""

    approval_rate: float
    bad_rate: float | None  # of the approved
    auc: float | None


class RowChanges(msgspec.Struct, frozen=True, omit_defaults=True):
    """How many real rows are decided differently. Only models of two classes have swap sets and figures."""

    rows: int
    changed: int
    swap_ins: SwapSet | None = None  # approved only by the new model
    swap_outs: SwapSet | None = None  # approved only by the old model
    old: ApprovalFigures | None = None
    new: ApprovalFigures | None = None


@dataclass(frozen=True)
class Changes:
    """What differs between two models. Ensembles have no `rules` or `regions`, and `rows` needs data."""

    rules: RuleChanges | None = None
    regions: list[ChangedRegion] | None = None  # empty if the trees decide alike on every possible row
    same_outputs: bool = False  # whether even their probabilities are always equal
    rows: RowChanges | None = None
    read_otherwise: list[str] = field(default_factory=list)  # inputs with spellings that only one model accepts

    @property
    def differ(self) -> bool:
        """Whether the models were found to decide differently, in some region or for some row."""
        return bool(self.regions) or (self.rows is not None and self.rows.changed > 0)
