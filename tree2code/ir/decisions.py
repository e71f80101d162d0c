"""A policy as it is once lowered: the plain data from which decisions, reasons, scores and grades follow.

Deciding is a stage after scoring:

    1. the first override that a row meets decides it
    2. otherwise its raw score approves it, refers it or declines it
    3. a decline is given its reasons, or is referred if one of them would be untrue

A single tree has few scores, so all three steps are worked out beforehand, into `Decisions.tree`. For an ensemble that
tree holds only the overrides, and `ByScore` has the rest. deciding.py runs it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, get_args

from msgspec import Meta

from tree2code.ir.policy import Verdict
from tree2code.ir.score_scales import Bands, Linear
from tree2code.ir.tree import Tree

MAX_REASONS = 4
REASON_COLUMNS = tuple(f"reason_{number}" for number in range(1, MAX_REASONS + 1))
CODE_COLUMNS = tuple(f"reason_code_{number}" for number in range(1, MAX_REASONS + 1))
DECISION_COLUMNS = ("decision", *REASON_COLUMNS)
OUTCOME_COLUMNS = (*DECISION_COLUMNS, *CODE_COLUMNS, "override_id")
LEAST_CONTRIBUTION = 1e-9  # a factor that adds no more than this is a rounding error, and no reason

# Where several inputs of a group raise the risk, the wording of the latest kind in this list is given.
WordingKind = Literal["neutral", "usual", "special", "referral"]
WORDING_KINDS: tuple[WordingKind, ...] = get_args(WordingKind)


class Outcome(NamedTuple):
    """What a row is told: a decision, and its reasons with the largest first."""

    decision: str
    reasons: Annotated[tuple[str, ...], Meta(max_length=MAX_REASONS)] = ()
    codes: Annotated[tuple[str | None, ...], Meta(max_length=MAX_REASONS)] = ()  # of the reasons
    override: int | None = None  # the number of the override that decided, from 1

    @property
    def columns(self) -> tuple[str | None, ...]:
        """The value for each of `DECISION_COLUMNS`. A reason that is not given is None."""
        return (self.decision, *_padded(self.reasons))

    @property
    def all_columns(self) -> tuple[str | int | None, ...]:
        """The value for each of `OUTCOME_COLUMNS`."""
        return (*self.columns, *_padded(self.codes), self.override)


def _padded(texts: tuple[str | None, ...]) -> tuple[str | None, ...]:
    return texts + (None,) * (MAX_REASONS - len(texts))


class Wording(NamedTuple):
    """What is said of an input of an ensemble, for some of its values, when it is a reason to decline."""

    text: str
    code: str | None
    kind: WordingKind


@dataclass(frozen=True, eq=False)
class ByScore:
    """How an ensemble decides a row that no override takes."""

    verdicts: Bands[Verdict]  # by the deciding score
    band_reason: str  # of a row that its score refers
    factors: tuple[tuple[int, ...], ...]  # the inputs of each. Of two that tie, the earlier ranks first
    wordings: tuple[Wording, ...]
    wording_trees: Mapping[int, Tree]  # by input. Each tests only that input, and a leaf is a position in `wordings`
    no_reason: str  # of a row that would be declined, and is referred because no factor raises its risk


@dataclass(frozen=True, eq=False)
class Decisions:
    """A lowered policy."""

    tree: Tree  # a leaf's value is a position in `outcomes`
    outcomes: tuple[Outcome, ...]  # for an ensemble, one that has no `override` leaves the row to `by_score`
    by_score: ByScore | None = None
    # These two are by the deciding score, whatever decides the row.
    points: Linear | Bands[int] | None = None
    grades: Bands[str] | None = None

    @property
    def trees(self) -> tuple[Tree, ...]:
        """All the trees that deciding walks."""
        return (self.tree, *self.by_score.wording_trees.values()) if self.by_score else (self.tree,)
