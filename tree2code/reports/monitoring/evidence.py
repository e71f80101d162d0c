"""All that was counted and tested in a batch, in the form in which the search for causes reads it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tree2code.ir import Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.reports.monitoring.periods import timeline_of
from tree2code.reports.monitoring.shifts import Shift, strongest_by_subject
from tree2code.reports.monitoring.totals import add_totals

Period = str | None  # the label of a period or a group, or None for the batch as a whole

# Strengths, in standard errors, that are too low for an alert. They only help to explain the alerts that there are.
CLEAR = 3.0
SUGGESTIVE = 2.0


@dataclass(frozen=True)
class Evidence:
    """A batch's totals, and the result of every test on them, however weak."""

    model: Model
    baselines: Baselines
    overall: Totals
    periods: Mapping[str, Totals]  # in order
    by_time: bool  # whether they are periods, and not groups
    shifts: Mapping[Period, Sequence[Shift]]
    limit: float

    @cached_property
    def strongest(self) -> dict[Period, dict[str, Shift]]:
        """The strongest test of each subject, by period. The whole batch comes first."""
        return {period: strongest_by_subject(shifts) for period, shifts in self.shifts.items()}

    @cached_property
    def tests(self) -> dict[Period, dict[tuple[str, str | None], list[Shift]]]:
        """Every test, by its period, and then by its subject and its input."""
        tests: dict[Period, dict[tuple[str, str | None], list[Shift]]] = {period: {} for period in self.shifts}
        for period, shifts in self.shifts.items():
            for shift in shifts:
                tests[period].setdefault((shift.subject, shift.input), []).append(shift)
        return tests

    @cached_property
    def timeline(self) -> list[str]:
        """The periods in the order of time. Groups have none."""
        return timeline_of(self.periods, self.by_time)

    @cached_property
    def watched(self) -> dict[str, WatchedInput]:
        """The bins of each input, by its column."""
        return {self.model.features[watched.input].name: watched for watched in self.baselines.watched}

    def strength(self, period: Period, subject: str) -> float:
        """Return the strength of a subject's strongest test in a period, which is 0 if none was run."""
        shift = self.strongest.get(period, {}).get(subject)
        return shift.strength if shift else 0.0

    def significant(self, period: Period) -> list[Shift]:
        """Return each subject's strongest test in a period, if that is past the limit."""
        return [shift for shift in self.strongest[period].values() if shift.strength > self.limit]

    def totals(self, periods: Iterable[Period]) -> Totals:
        """Return the totals of some periods together, or of the whole batch if none is named."""
        named = [self.periods[period] for period in periods if period is not None]
        return add_totals(*named) if named else self.overall

    def extended(self, periods: Collection[Period], shows_it: Callable[[str], bool]) -> set[Period]:
        """Return these periods, with every unbroken run before or after one of them that also shows something."""
        found = set(periods)
        for timeline in (self.timeline, self.timeline[::-1]):
            for previous, period in pairwise(timeline):
                if previous in found and period not in found and shows_it(period):
                    found.add(period)
        return found
