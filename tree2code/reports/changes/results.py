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


@dataclass(frozen=True)
class EqualApproval:
    """How the new model does when it approves as many of the rows as the old one. equal_approval.py has the method."""

    approval_rate: float  # the old model's
    bad_rate: float | None  # of the rows that the new model then approves
    swap_ins: SwapSet
    swap_outs: SwapSet
    overrides_set_aside: bool  # the new model's, because no cut-off gives that rate under them
    tied_rows: int  # those with the score at which the rate is reached, if they are approved only in part
    tied_fraction: float | None  # how much of each of them is approved
    cutoff: float  # a probability that approves those rows whole
    approval_rate_at_cutoff: float


class RowChanges(msgspec.Struct, frozen=True, omit_defaults=True):
    """How many real rows are decided differently. Only models of two classes have swap sets and figures."""

    rows: int
    changed: int
    swap_ins: SwapSet | None = None  # approved only by the new model
    swap_outs: SwapSet | None = None  # approved only by the old model
    old: ApprovalFigures | None = None
    new: ApprovalFigures | None = None
    at_equal_approval: EqualApproval | None = None
    weighted: bool = False  # rates and AUCs are by weight. Rows are always counted once each
    opposite_orders: bool = False  # what one model finds riskier, the other finds safer


@dataclass(frozen=True)
class ClassPairs:
    """How the classes were lined up. The two lists are in step."""

    by: str
    old: list[Label]
    new: list[Label]
    bad: Label | None  # as the new model spells it


@dataclass(frozen=True)
class Changes:
    """What differs between two models. Ensembles have no `rules` or `regions`, and `rows` needs data."""

    rules: RuleChanges | None = None
    regions: list[ChangedRegion] | None = None  # empty if the trees decide alike on every possible row
    same_outputs: bool = False  # whether even their probabilities are always equal
    rows: RowChanges | None = None
    read_otherwise: list[str] = field(default_factory=list)  # inputs with spellings that only one model accepts
    classes: ClassPairs | None = None
    notes: list[str] = field(default_factory=list)  # how the models were lined up, and how they differ in kind

    @property
    def differ(self) -> bool:
        """Whether the models were found to decide differently, in some region or for some row."""
        return bool(self.regions) or (self.rows is not None and self.rows.changed > 0)
