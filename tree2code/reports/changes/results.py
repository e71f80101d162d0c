"""What a comparison of two models returns. The names of the fields are the keys of `diff --json`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from tree2code.ir import Label

Part = Literal[
    "tree",
    "probabilities",
    "calibration",
    "cutoff",
    "referral_band",
    "overrides",
    "reasons",
    "ranking",
    "score",
    "grades",
    "inputs",
    "policy",
]
ChangeKind = Literal["added", "removed", "altered", "reordered"]


@dataclass(frozen=True)
class Version:
    """What identifies one of the two models. The name and the version are its policy's."""

    name: str | None
    version: str | None
    model_id: str | None  # None for a model that cannot be compiled as it is
    trees: int
    leaves: int


@dataclass(frozen=True)
class Versions:
    """The two models that were compared."""

    old: Version
    new: Version


@dataclass(frozen=True)
class PartChange:
    """One thing that changed, with its name and its two states in words. A state may have several lines."""

    part: Part
    name: str
    change: ChangeKind
    old: str | None
    new: str | None

    @classmethod
    def between(cls, part: Part, name: str, old: str | None, new: str | None) -> "PartChange":
        """Return the change from one state to another. None stands for a thing that a model does not have."""
        if old is None:
            return cls(part, name, "added", old, new)
        return cls(part, name, "removed" if new is None else "altered", old, new)


@dataclass(frozen=True)
class Counts:
    """Some of the compared rows, and how they turned out. All but `rows` count by weight, if there are weights."""

    rows: int
    weight: float
    with_outcome: float  # those whose outcome is known. Only models of two classes have any
    bad: float
    bad_rate: float | None = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "bad_rate", self.bad / self.with_outcome if self.with_outcome else None)


def total(parts: Iterable[Counts | None]) -> Counts:
    """Return the counts of several groups of rows together. A group that was not counted adds nothing."""
    counted = [part for part in parts if part is not None]
    return Counts(
        rows=sum(part.rows for part in counted),
        weight=sum(part.weight for part in counted),
        with_outcome=sum(part.with_outcome for part in counted),
        bad=sum(part.bad for part in counted),
    )


@dataclass(frozen=True)
class Answer:
    """A decision or a class, and each model's word for it."""

    meaning: Label  # "approve", "refer" or "decline", or else the new model's class
    old: Label
    new: Label
    is_adverse: bool  # it is the decline, or the bad class


@dataclass(frozen=True)
class Move:
    """One cell of the from/to table: the rows that get one answer from the old model, and one from the new."""

    old: Label
    new: Label
    possible: bool  # exact for two trees that have regions. Otherwise, whether it cannot be ruled out
    counts: Counts | None


@dataclass(frozen=True)
class Cause:
    """The rows that make one move in one way."""

    old: Label
    new: Label
    old_cause: str  # what decided them, such as "override P1" or "probability over the cut-off"
    new_cause: str
    first_reason: str | None  # the new model's, or the old one's for rows that are now approved
    counts: Counts


@dataclass(frozen=True)
class ValueShifts:
    """How the values of a regression moved."""

    higher: Counts
    same: Counts
    lower: Counts


@dataclass(frozen=True)
class RuleState:
    """A rule of one of the two trees, in words."""

    number: int
    conditions: list[str]
    result: list[str]  # its decision or prediction, its probability, its reasons, and the exceptions to them


@dataclass(frozen=True)
class RulePair:
    """A rule that differs. One that was added has no `old`, and one that was removed has no `new`."""

    old: RuleState | None
    new: RuleState | None


@dataclass(frozen=True)
class RuleChanges:
    """The rules that differ between two trees, each in a sentence, and then all of them in parts."""

    added: list[str]
    removed: list[str]
    altered: list[str]
    pairs: list[RulePair]


@dataclass(frozen=True)
class ChangedRegion:
    """A region of input in which the old model gives one answer, and the new model another."""

    where: list[str]  # conditions in words, which all hold
    old: Label
    new: Label
    counts: Counts | None = None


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
    # What the bad rates come from
    approved_counts: Counts
    swap_in_counts: Counts
    swap_out_counts: Counts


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

    versions: Versions
    changed: list[PartChange] = field(default_factory=list)
    unchanged: list[Part] = field(default_factory=list)  # of the parts that either model has
    has_decisions: bool = False  # the answers are a policy's decisions, and not predictions
    answers: list[Answer] = field(default_factory=list)  # in the order of the from/to table. A regression has none
    moves: list[Move] = field(default_factory=list)  # every cell of that table, a row at a time
    causes: list[Cause] = field(default_factory=list)
    value_shifts: ValueShifts | None = None
    other_reasons: int = 0  # the rows that keep their decision, but not their reasons
    rules: RuleChanges | None = None
    regions: list[ChangedRegion] | None = None  # empty if the trees decide alike on every possible row
    outside_regions: int = 0  # rows that are decided differently only because the trees read a cell differently
    rounds_fractions: bool = False  # some condition is worded in whole numbers
    same_outputs: bool = False  # whether even their probabilities are always equal
    rows: RowChanges | None = None
    read_otherwise: list[str] = field(default_factory=list)  # inputs with spellings that only one model accepts
    classes: ClassPairs | None = None
    notes: list[str] = field(default_factory=list)  # how the models were lined up, and the inputs that only one uses
    table: str | None = None  # the name of the rows' file. It is not in the JSON, which is the same for a frame

    @property
    def is_weighted(self) -> bool:
        """Whether the rows have weights."""
        return self.rows is not None and self.rows.weighted

    @property
    def differ(self) -> bool:
        """Whether the models were found to decide differently, in some region or for some row."""
        return bool(self.regions) or (self.rows is not None and self.rows.changed > 0)
