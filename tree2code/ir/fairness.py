"""How a model treats the groups of a protected column.

Rates are not stored. They follow from the counts, so that the two always agree. Without weights, a weight is a count.
"""

from typing import Literal

from tree2code.ir.policy import Verdict
from tree2code.ir.records import Record

BLANK_GROUP = "(blank)"
SMALL_GROUP_ROWS = 100  # with fewer, the 95% interval of an approval rate can be over 20 points wide
# Gaps and proxies are measured for so many groups, of at least so many rows. If none has as many, for the largest.
MOST_COMPARED = 6
FEWEST_COMPARED_ROWS = 30

Bounds = tuple[float, float]  # of a 95% interval
# What keeps rows from approval. An ensemble has no rules, so it has a first "reason", or without a policy the "input"
# that raises the risk most, or failing that its "score". "others" is the sum of the lines that are not listed.
CauseKind = Literal["override", "rule", "reason", "input", "score", "others"]


class Count(Record, frozen=True, array_like=True):
    """Some rows, and their weight."""

    rows: int
    weight: float


class Ratio(Record, frozen=True, array_like=True):
    """One group's approval rate, divided by another's."""

    value: float
    interval: Bounds | None  # None for a group's ratio to itself


class GroupOutcomes(Record, frozen=True):
    """How a group's rows turned out, beside what the model expected. It counts only the rows that have an outcome."""

    known: Count
    bad: Count
    expected_bad: float  # the sum of the probabilities, by weight
    interval: Bounds  # of the actual bad rate

    @property
    def expected_rate(self) -> float:
        """The mean probability of the adverse outcome."""
        return self.expected_bad / self.known.weight

    @property
    def actual_rate(self) -> float:
        """The share that had the adverse outcome."""
        return self.bad.weight / self.known.weight

    @property
    def side_of_expected(self) -> Literal["above", "below"] | None:
        """Where the expected rate lies, if it is outside the interval of the actual one."""
        low, high = self.interval
        if self.expected_rate > high:
            return "above"
        return "below" if self.expected_rate < low else None


class Cause(Record, frozen=True, array_like=True):
    """A rule, an override or a reason that keeps rows from approval."""

    kind: CauseKind
    number: int | None = None  # of the rule or the override, or how many others there are
    name: str | None = None  # the reason's wording, or the input's column


class GapLine(Record, frozen=True, array_like=True):
    """The rows of a group, and those of the benchmark, that one cause keeps from approval."""

    cause: Cause
    verdicts: tuple[Verdict, ...]  # what it decides for them
    in_group: Count
    in_benchmark: Count


class ProtectedGroup(Record, frozen=True):
    """The rows that share a value of the protected column, or a side of its dividing value."""

    name: str
    size: Count
    effective_rows: float  # Kish's
    approved: Count
    referred: Count
    declined: Count
    interval: Bounds  # of the approval rate
    to_reference: Ratio | None = None  # None if the reference has no approvals
    to_benchmark: Ratio | None = None  # only if the benchmark is not the reference
    outcomes: GroupOutcomes | None = None
    # These two are only for the groups that are compared with the benchmark in detail.
    gap: tuple[GapLine, ...] | None = None
    proxy_aucs: tuple[float, ...] | None = None  # for each of `Fairness.inputs`

    @property
    def approval_rate(self) -> float:
        """The share that is approved."""
        return self.share(self.approved)

    @property
    def is_small(self) -> bool:
        """Whether the group has too few rows for its rate to be a steady yardstick."""
        return self.effective_rows < SMALL_GROUP_ROWS

    def share(self, part: Count) -> float:
        """Return the share of the group that some of its rows make up."""
        return part.weight / self.size.weight


class Fairness(Record, frozen=True):
    """The groups of one protected column, in one table."""

    sample: str
    column: str
    groups: tuple[ProtectedGroup, ...]  # from the highest approval rate down, and then the blank one
    # The position of the group that gaps and proxies are measured against. It is the reference, unless that is small.
    benchmark: int = 0
    inputs: tuple[str, ...] = ()  # those in use
    own_input: str | None = None  # the column itself, if it is one of them
    weighted: bool = False
    weightless_rows: int = 0  # they are in no group

    @property
    def reference(self) -> ProtectedGroup:
        """The group with the highest approval rate. The blank one is that only if there is no other."""
        return self.groups[0]

    @property
    def benchmark_group(self) -> ProtectedGroup:
        """The group that gaps and proxies are measured against."""
        return self.groups[self.benchmark]

    def gap_share(self, group: ProtectedGroup, line: GapLine) -> float:
        """Return a line's part of the gap. A group's parts add up to the benchmark's approval rate less its own."""
        return group.share(line.in_group) - self.benchmark_group.share(line.in_benchmark)
