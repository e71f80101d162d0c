"""What a verification found."""

from dataclasses import dataclass, field
from typing import Any

MISMATCHES_KEPT = 3
_UNREACHABLE_LISTED = 10


@dataclass(frozen=True)
class Mismatch:
    """One row on which a file and the model give different answers."""

    origin: str  # a data row, or the node that a derived row was built for
    row: dict[str, Any]
    split: str | None  # where the two answers part, when that is known
    output: str
    expected: Any
    got: Any

    def __str__(self) -> str:
        lines = [f"{self.origin}: {self.output} is {self.got!r}, and the model says {self.expected!r}"]
        if self.split:
            lines.append(f"  at the split {self.split}")
        lines.append(f"  row: {self.row}")
        return "\n".join(lines)


@dataclass
class RunnerResult:
    """How one file, or the source model, fared."""

    label: str
    engine: str | None = None
    rows: int = 0
    left_out: int = 0  # rows that this engine cannot hold
    mismatches: int = 0
    examples: list[Mismatch] = field(default_factory=list)
    failure: str | None = None  # why it could not run
    has_engine: bool = True  # if not, no attempt was made to run it

    @property
    def agrees(self) -> bool:
        """Whether it ran on some rows, and gave the model's answers on all of them."""
        return self.failure is None and self.rows > 0 and not self.mismatches

    @property
    def verdict(self) -> str:
        """The result in a few words."""
        if self.mismatches:
            return f"DIFFERS on {self.mismatches:,} of {self.rows:,} rows"
        if not self.has_engine:
            return f"not run here: {self.failure}"
        if not self.agrees:
            return f"COULD NOT RUN: {self.failure or 'it accepted none of the rows'}"
        left_out = f" ({self.left_out:,} that it rejects were left out)" if self.left_out else ""
        return f"agrees on {self.rows:,} rows{left_out}"


@dataclass
class Coverage:
    """How much of the model the rows exercised, counted by walking the derived rows through it."""

    splits: int = 0
    splits_both_ways: int = 0
    leaves: int = 0
    leaves_reached: int = 0
    unreachable: list[str] = field(default_factory=list)
    derived_rows: int = 0
    real_rows: int = 0

    def __str__(self) -> str:
        if not self.leaves:  # no file held the trees
            return f"{self.derived_rows:,} derived and {self.real_rows:,} real rows were run. No split was checked."
        text = (
            f"{self.derived_rows:,} derived and {self.real_rows:,} real rows took "
            f"{self.splits_both_ways:,} of {self.splits:,} splits both ways "
            f"and reached {self.leaves_reached:,} of {self.leaves:,} leaves."
        )
        if not self.unreachable:
            return text
        names = ", ".join(self.unreachable[:_UNREACHABLE_LISTED])
        if len(self.unreachable) > _UNREACHABLE_LISTED:
            names += f" and {len(self.unreachable) - _UNREACHABLE_LISTED:,} more"
        return f"{text}\nNo row can reach {names}."


@dataclass(repr=False)
class Report:
    """The outcome of each file, and the coverage of the rows that they were run on."""

    outcomes: list[RunnerResult]
    coverage: Coverage
    findings: list[str] = field(default_factory=list)  # such as a file that has changed since compiled
    notes: list[str] = field(default_factory=list)  # what was not checked, and how it can be

    @property
    def ok(self) -> bool:
        """Whether every file ran, and agreed with the model on every row."""
        return self.ok_where_run and not self.not_run

    @property
    def not_run(self) -> list[str]:
        """The files for which no engine was at hand."""
        return [outcome.label for outcome in self.outcomes if not outcome.has_engine]

    @property
    def ok_where_run(self) -> bool:
        """Whether nothing stands in the way of `ok` but the files in `not_run`."""
        attempted = [outcome for outcome in self.outcomes if outcome.has_engine]
        return bool(self.outcomes) and all(outcome.agrees for outcome in attempted) and not self.findings

    @property
    def has_finding(self) -> bool:
        """Whether something was shown to be wrong, as opposed to not having run."""
        return bool(self.findings) or any(outcome.mismatches for outcome in self.outcomes)

    @property
    def conclusion(self) -> list[str]:
        """The lines that follow the outcomes."""
        if self.not_run and len(self.not_run) == len(self.outcomes):
            return [*self.findings, *self.notes, "NOT VERIFIED: nothing was run."]
        if self.ok:
            verdict = "Verified: all agree with the model."
        elif self.ok_where_run:
            verdict = f"NOT VERIFIED: {', '.join(self.not_run)}. The files that were run agree with the model."
        else:
            verdict = "NOT VERIFIED."
        return [*self.findings, str(self.coverage), *self.notes, verdict]

    def __str__(self) -> str:
        label_width = max((len(outcome.label) for outcome in self.outcomes), default=0)
        engine_width = max((len(outcome.engine or "") for outcome in self.outcomes), default=0)
        lines = []
        for outcome in self.outcomes:
            engine = f"{outcome.engine or '':{engine_width}}  " if engine_width else ""
            lines.append(f"{outcome.label:{label_width}}  {engine}{outcome.verdict}")
            for example in outcome.examples:
                lines += [f"    {line}" for line in str(example).splitlines()]
        return "\n".join([*lines, *self.conclusion])
