"""A policy: what people say about a model's inputs and decisions. docs/policy.md describes the file."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from tree2code.ir.features import Feature
from tree2code.ir.tree import Tree

MOST_REASONS = 4
DECISION_COLUMNS = ("decision", *(f"reason_{number}" for number in range(1, MOST_REASONS + 1)))

WAYS_TO_A_CUTOFF = ("cutoff", "tune", "recall", "approval_rate", "cost_ratio")

Share = Annotated[float, Meta(ge=0, le=1)]
Text = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
Verdict = Literal["approve", "decline", "refer"]


class _Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class InputPolicy(_Strict, frozen=True):
    label: Text | None = None
    unit: Text | None = None
    special: dict[float, Text] = field(default_factory=dict)  # a code, and what it means
    direction: Literal["up", "down"] | None = None
    is_age: bool = False
    group: Text | None = None  # inputs of one group are one factor, and give one reason
    code: Text | None = None
    reason: Text | None = None
    when_missing: Literal["refer", "reason"] = "refer"
    missing_reason: Text | None = None
    reason_for: Literal["high", "low", "any"] | None = None  # which amounts the `reason` is true of
    special_reasons: dict[float, Text] = field(default_factory=dict)  # a code without one is referred


class DecisionPolicy(_Strict, frozen=True):
    calibration: Literal["platt", "isotonic"] | None = None
    # At most one of these five sets the cut-off.
    cutoff: Share | None = None
    tune: Literal["f1"] | None = None
    recall: Share | None = None
    approval_rate: Share | None = None
    cost_ratio: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    reference: Literal["all", "marginal"] = "all"
    approve: Text = "APPROVE"
    decline: Text = "DECLINE"
    refer: Text = "REFER"

    @property
    def sets_cutoff(self) -> bool:
        return any(getattr(self, way) is not None for way in WAYS_TO_A_CUTOFF)

    def overruled_by(self, options: "DecisionPolicy") -> "DecisionPolicy":
        """With the calibration and the way to a cut-off of `options`, where it has them."""
        ways = {way: getattr(options, way) for way in WAYS_TO_A_CUTOFF} if options.sets_cutoff else {}
        return replace(self, calibration=options.calibration or self.calibration, **ways)


class Test(_Strict, frozen=True):
    """A missing value meets it only with `missing = true`."""

    column: str
    above: float | str | None = None
    at_most: float | str | None = None
    one_of: tuple[str | float, ...] | None = None
    missing: bool = False


class Override(_Strict, frozen=True):
    when: Annotated[tuple[Test, ...], Meta(min_length=1)]
    decision: Verdict
    reason: Text | None = None
    owner: Text | None = None
    rationale: Text | None = None


class Policy(_Strict, frozen=True):
    format: Literal[1] = 1
    name: Text | None = None
    version: Text | None = None
    purpose: Text | None = None
    outcome: Text | None = None  # what the positive class means
    positive: Text | bool | int | float | None = None  # the label of the adverse outcome, which is what gets declined
    banned: tuple[str, ...] = ()
    decision: DecisionPolicy = DecisionPolicy()
    inputs: dict[str, InputPolicy] = field(default_factory=dict)
    overrides: tuple[Override, ...] = ()

    def of(self, column: str) -> InputPolicy:
        return self.inputs.get(column) or InputPolicy()


class Outcome(NamedTuple):
    decision: str
    reasons: Annotated[tuple[str, ...], Meta(max_length=MOST_REASONS)] = ()

    @property
    def columns(self) -> tuple[str | None, ...]:
        """As DECISION_COLUMNS."""
        return (self.decision, *self.reasons, *[None] * (MOST_REASONS - len(self.reasons)))


@dataclass(frozen=True, eq=False)
class Decisions:
    """Overrides, the cut-off, reasons and referrals, lowered into one more tree that backends simply print."""

    tree: Tree  # a leaf's value is a position in `outcomes`
    outcomes: tuple[Outcome, ...]


def label_of(policy: Policy | None, feature: Feature) -> str:
    return (policy and policy.of(feature.name).label) or feature.name
