"""What a verification found."""

from dataclasses import asdict, dataclass, field
from typing import Any

MISMATCHES_KEPT = 3


@dataclass(frozen=True)
class Mismatch:
    origin: str  # a data row, or the node that a derived row was built for
    row: dict[str, Any]
    split: str | None  # where the two answers part, when that is known
    output: str
    expected: Any
    got: Any

    def __str__(self) -> str:
        lines = [f"{self.origin}: {self.output} is {self.got!r}, and the model says {self.expected!r}"]
        lines += [f"  at the split {self.split}"] if self.split else []
        return "\n".join([*lines, f"  row: {self.row}"])


@dataclass
class Outcome:
    """How one file, or the source model, fared."""

    label: str
    engine: str | None = None
    rows: int = 0
    left_out: int = 0  # rows that this engine cannot hold
    mismatches: int = 0
    examples: list[Mismatch] = field(default_factory=list)
    failure: str | None = None  # why it could not run

    @property
    def agrees(self) -> bool:
        return self.failure is None and self.rows > 0 and not self.mismatches

    @property
    def verdict(self) -> str:
        if self.mismatches:
            return f"DIFFERS on {self.mismatches:,} of {self.rows:,} rows"
        if not self.agrees:
            return f"COULD NOT RUN: {self.failure or 'it accepted none of the rows'}"
        left_out = f" ({self.left_out:,} that it rejects were left out)" if self.left_out else ""
        return f"agrees on {self.rows:,} rows{left_out}"


@dataclass
class Coverage:
    """Counted by walking the derived rows through the model."""

    splits: int = 0
    splits_both_ways: int = 0
    leaves: int = 0
    leaves_reached: int = 0
    unreachable: list[str] = field(default_factory=list)
    derived_rows: int = 0
    real_rows: int = 0


@dataclass
class Report:
    outcomes: list[Outcome]
    coverage: Coverage
    findings: list[str] = field(default_factory=list)  # such as a file that has changed since compiled

    @property
    def ok(self) -> bool:
        return bool(self.outcomes) and all(outcome.agrees for outcome in self.outcomes) and not self.findings

    @property
    def has_finding(self) -> bool:
        return bool(self.findings) or any(outcome.mismatches for outcome in self.outcomes)

    def __bool__(self) -> bool:
        return self.ok

    def as_json(self) -> dict[str, Any]:
        outcomes = [{**asdict(outcome), "agrees": outcome.agrees} for outcome in self.outcomes]
        return {
            "ok": self.ok,
            "outcomes": outcomes,
            "coverage": asdict(self.coverage),
            "findings": self.findings,
        }

    def __str__(self) -> str:
        label_width = max((len(outcome.label) for outcome in self.outcomes), default=0)
        engine_width = max((len(outcome.engine or "") for outcome in self.outcomes), default=0)
        lines = []
        for outcome in self.outcomes:
            lines.append(f"{outcome.label:{label_width}}  {outcome.engine or '':{engine_width}}  {outcome.verdict}")
            lines += [f"    {line}" for example in outcome.examples for line in str(example).splitlines()]
        lines += self.findings
        covered = self.coverage
        lines.append(
            f"{covered.derived_rows:,} derived and {covered.real_rows:,} real rows took "
            f"{covered.splits_both_ways:,} of {covered.splits:,} splits both ways "
            f"and reached {covered.leaves_reached:,} of {covered.leaves:,} leaves."
        )
        if covered.unreachable:
            more = len(covered.unreachable) - 10
            names = ", ".join(covered.unreachable[:10]) + (f" and {more:,} more" if more > 0 else "")
            lines.append(f"No row can reach {names}.")
        lines.append("Verified: all agree with the model." if self.ok else "NOT VERIFIED.")
        return "\n".join(lines)
