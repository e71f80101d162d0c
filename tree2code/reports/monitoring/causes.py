"""Groups the alerts by their cause. Each alert goes to exactly one.

    an alert on an input        its fault, if faults.py finds one that touches enough rows; else the population
    on rules, scores, decisions a fault in an input that they rest on, if it touches enough rows; else the population
    on outcomes                 what outcome_causes.py finds; else the fault or the population that accounts for it

Where several causes could account for an alert, it goes to the one that began last before it did.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from tree2code.ir.regions import regions
from tree2code.reports.monitoring.cause_findings import CauseFinding, find_findings
from tree2code.reports.monitoring.evidence import CLEAR, SUGGESTIVE, Evidence, Period
from tree2code.reports.monitoring.faults import Fault, FaultKind, find_faults
from tree2code.reports.monitoring.figures import Figures, measure_figures
from tree2code.reports.monitoring.outcome_causes import (
    OUTCOME_TESTS,
    OutcomeCause,
    compare_with,
    is_beyond_reach,
    judge_outcomes,
    strengths,
)
from tree2code.reports.monitoring.outcomes import Outcomes, Ranking
from tree2code.reports.monitoring.periods import BLANK
from tree2code.reports.monitoring.shifts import Shift, measure_shifts, strongest_by_subject

CauseKind = FaultKind | OutcomeCause | Literal["population", "groups"]
Action = Literal["fix_feed", "review", "refresh", "calibrate", "train", "none"]

_SCORE_TESTS = ("predictions", "scores", "rule")
_ORDER_OF_ACTIONS: tuple[Action, ...] = ("fix_feed", "train", "refresh", "calibrate", "review", "none")


@dataclass(frozen=True)
class Cause:
    """One thing that has changed, with the alerts that follow from it."""

    kind: CauseKind
    action: Action
    inputs: list[str]  # the columns that are at fault, or that have moved
    periods: list[str]  # or groups; empty if only the whole batch shows it
    since: str | None  # the first of those, if they are periods
    ongoing: bool | None  # whether the last period has it, if that can be told
    alerts: list[int]  # their positions among all the alerts
    findings: list[CauseFinding]  # how each of their subjects moved; the strongest first
    figures: Figures  # of its periods together, or of the whole batch
    under_feed_fault: bool  # whether a feed disturbs the scores there, so that the ranking cannot be judged
    level_strength: float  # of the difference between its outcomes and those expected
    ranking: Ranking | None  # if there are enough outcomes to test it

    def overlaps(self, other: "Cause") -> bool:
        """Return whether two causes share some rows."""
        return not self.periods or not other.periods or not set(self.periods).isdisjoint(other.periods)


class _Suspect(NamedTuple):
    """A cause, before it is known which alerts it has."""

    kind: CauseKind
    fault: Fault | None = None


_POPULATION = _Suspect("population")


def find_causes(evidence: Evidence, alerts: Sequence[Shift]) -> list[Cause]:
    """Return the causes of the alerts: feeds first, since nothing else can be put right until they are."""
    if not alerts:
        return []
    inquiry = _Inquiry(evidence)
    positions_of: defaultdict[_Suspect, list[int]] = defaultdict(list)
    for position, alert in enumerate(alerts):
        positions_of[inquiry.suspect(alert)].append(position)

    # Inputs that fail in the same way in the same periods are one cause, as when a bureau's feed is down.
    merged: defaultdict[tuple[CauseKind, tuple[str, ...]], list[int]] = defaultdict(list)
    for suspect, positions in positions_of.items():
        merged[suspect.kind, inquiry.periods_of(suspect, [alerts[position] for position in positions])] += positions
    causes = [inquiry.cause(kind, periods, sorted(positions), alerts) for (kind, periods), positions in merged.items()]
    return sorted(causes, key=lambda cause: (_ORDER_OF_ACTIONS.index(cause.action), inquiry.start(cause.periods)))


class _Inquiry:
    """Works out which cause accounts for each alert."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.model = evidence.model
        self.faults = find_faults(evidence)
        self.position = {period: position for position, period in enumerate(evidence.timeline)}
        self.moved = self._periods_of_a_moved_population()
        self.spoiling = {period: self._faults_that_disturb_scores(period) for period in evidence.shifts}
        self.outcome_causes = judge_outcomes(evidence, self.spoiling, self.moved)

    def suspect(self, alert: Shift) -> _Suspect:
        """Return the cause of an alert."""
        evidence = self.evidence
        suspect = self._suspect_in_its_period(alert)
        if evidence.by_time or alert.period is None or None not in evidence.shifts:
            return suspect
        # A group may always have differed from the rest. It shows a change only if the whole batch does too.
        in_whole = evidence.strongest[None].get(alert.subject)
        if in_whole and in_whole.strength > evidence.limit and self._suspect_in_its_period(in_whole) == suspect:
            return suspect
        return _Suspect("groups")

    def _suspect_in_its_period(self, alert: Shift) -> _Suspect:
        if alert.kind in OUTCOME_TESTS:
            return self._outcome_suspect(alert)
        may_be_population = not alert.input and alert.period in self.moved
        return self._blame(self._faults_behind(alert, alert.period), alert, may_be_population)

    def periods_of(self, suspect: _Suspect, alerts: Sequence[Shift]) -> tuple[str, ...]:
        """Return the periods of a cause: those of its alerts, and those beside them that clearly show it too."""
        evidence = self.evidence
        periods = {alert.period for alert in alerts}
        if suspect.fault is not None and evidence.by_time:
            periods.update(suspect.fault.reach)
        elif suspect == _POPULATION:
            lead = max(alerts, key=lambda alert: alert.strength)
            bar = max(CLEAR, lead.strength / 2)
            periods = evidence.extended(periods, lambda period: evidence.strength(period, lead.subject) > bar)
        elif suspect.kind in ("outcomes", "ranking"):
            periods = self._with_weaker_outcomes(suspect.kind, periods)
        return tuple(label for label in evidence.periods if label in periods)

    def cause(self, kind: CauseKind, periods: Sequence[str], positions: list[int], alerts: Sequence[Shift]) -> Cause:
        """Return the cause that has these of the alerts."""
        dated = [period for period in periods if period in self.position]
        columns = [column for position in positions if (column := alerts[position].input)]
        totals = self.evidence.totals(periods)
        own_alerts = [alerts[position] for position in positions]
        pooled = strongest_by_subject(measure_shifts(self.model, self.evidence.baselines, totals))
        tested: Sequence[Period] = periods or [None]
        under_feed_fault = any(self.spoiling[period] for period in tested)
        level_strength, ranking = compare_with(self.evidence, self.evidence.baselines.outcomes, totals)
        if under_feed_fault and kind == "ranking" and not self.moved.isdisjoint(tested):
            level_strength = 0.0  # nothing sound is left to measure the level by
        elif under_feed_fault:
            level_strength = max((shift.strength for shift in pooled.values() if shift.kind == "outcomes"), default=0.0)
        return Cause(
            kind=kind,
            action=self._action(kind),
            inputs=list(dict.fromkeys(columns)),
            periods=list(periods),
            since=dated[0] if dated else None,
            ongoing=self._is_ongoing(kind, dated[-1]) if dated else None,
            alerts=positions,
            findings=find_findings(self.evidence, own_alerts, periods, pooled, kind in ("outcomes", "ranking")),
            figures=measure_figures(self.model, self.evidence.baselines, totals),
            under_feed_fault=under_feed_fault,
            level_strength=round(level_strength, 1),
            ranking=ranking,
        )

    def start(self, periods: Iterable[Period]) -> int:
        """Return the position in time of the first of these periods, which is 0 if none has one."""
        return min((self.position[period] for period in periods if period in self.position), default=0)

    def _is_ongoing(self, kind: CauseKind, last_seen: str) -> bool | None:
        latest = self.evidence.timeline[-1]
        if last_seen == latest:
            return True
        if kind in ("outcomes", "ranking") and (self.spoiling[latest] or not self._has_outcomes(latest)):
            return None
        return False

    def _action(self, kind: CauseKind) -> Action:
        if kind == "outcomes" and self.model.is_single_tree:
            return "refresh"
        if kind == "outcomes":
            return "train" if self.model.positive is None else "calibrate"
        actions: dict[CauseKind, Action] = {"ranking": "train", "population": "review", "groups": "none"}
        return actions.get(kind, "fix_feed")

    def _outcome_suspect(self, alert: Shift) -> _Suspect:
        own = self.outcome_causes.get(alert.period)
        if own and alert.period in (None, BLANK):  # the periods, where there are any, tell better what it is
            in_periods = [cause for period, cause in self.outcome_causes.items() if period not in (None, BLANK)]
            own = own if own in in_periods or not in_periods else in_periods[0]
        faults = self.spoiling[alert.period]
        if own and not (faults and alert.kind == "ranking" and own != "ranking"):
            return _Suspect(own)
        return self._blame([] if alert.kind == "outcomes" else faults, alert, or_population=False)

    def _with_weaker_outcomes(self, kind: CauseKind, periods: set[Period]) -> set[Period]:
        """Add to a cause's periods those whose outcomes show it too: all the later ones together, or a neighbour."""
        evidence = self.evidence
        free = [
            period for period in evidence.timeline if not self.spoiling[period] and period not in self.outcome_causes
        ]

        def show_it(some: Sequence[str]) -> bool:
            level, ranking = strengths(evidence, evidence.baselines.outcomes, evidence.totals(some))
            return (ranking if kind == "ranking" else level) > CLEAR

        if periods & self.position.keys():
            start = self.start(periods)
            later = [period for period in free if self.position[period] > start and self._has_outcomes(period)]
            if later and show_it(later):
                periods = periods.union(later)
        return evidence.extended(periods, lambda period: period in free and show_it([period]))

    def _has_outcomes(self, period: str) -> bool:
        evidence = self.evidence
        return bool(Outcomes.read(self.model, evidence.baselines, evidence.periods[period]).known.any())

    def _blame(self, faults: Sequence[Fault], alert: Shift, or_population: bool) -> _Suspect:
        """Return the one of these faults that best accounts for an alert, or the population if there are none."""
        if or_population:  # with another cause at hand, a fault gets no benefit of the doubt
            faults = [fault for fault in faults if fault.reach[alert.period] >= alert.change]
        if not faults:
            return _POPULATION
        widest_first = sorted(faults, key=lambda fault: -fault.reach[alert.period])
        starts = {_Suspect(fault.kind, fault): self._fault_starts[fault] for fault in widest_first}
        if or_population:
            starts[_POPULATION] = self._population_starts.get(alert.period, 0)
        onset = self._onsets.get((alert.period, alert.subject), 0)
        if earlier := [suspect for suspect, start in starts.items() if start <= onset]:
            return max(earlier, key=starts.__getitem__)
        return min(starts, key=starts.__getitem__)

    @cached_property
    def _fault_starts(self) -> dict[Fault, int]:
        return {fault: self.start(fault.reach) for fault in self.faults}

    @cached_property
    def _population_starts(self) -> dict[Period, int]:
        """For each period in which the population has moved, the position in time at which that run began."""
        starts: dict[Period, int] = {}
        for has_moved, run in groupby(self.evidence.timeline, self.moved.__contains__):
            if has_moved:
                periods = list(run)
                starts |= dict.fromkeys(periods, self.start(periods))
        return starts

    @cached_property
    def _onsets(self) -> dict[tuple[Period, str], int]:
        """For each period and subject that has clearly moved, the position in time at which that run began."""
        onsets: dict[tuple[Period, str], int] = {}
        previous = None
        for position, period in enumerate(self.evidence.timeline):
            for subject, shift in self.evidence.strongest[period].items():
                if shift.strength > CLEAR:
                    onsets[period, subject] = onsets.get((previous, subject), position)
            previous = period
        return onsets

    def _faults_behind(self, shift: Shift, period: Period) -> list[Fault]:
        """Return the faults that could give a shift: it rests on their inputs, and they touch enough rows."""
        if shift.input:
            own = [fault for fault in self.faults if fault.input == shift.input and period in fault.reach]
            shown = [fault for fault in own if fault.subject == shift.subject]
            return shown or [fault for fault in own if fault.can_explain(shift, period)]
        inputs = self._inputs_behind(shift)
        return [fault for fault in self.faults if fault.input in inputs and fault.can_explain(shift, period)]

    def _inputs_behind(self, shift: Shift) -> set[str]:
        if shift.rule is not None:
            return self._inputs_of_rules[shift.rule]
        return self._inputs_of_decisions if shift.kind == "decisions" else self._inputs_of_scores

    @cached_property
    def _inputs_of_rules(self) -> dict[int, set[str]]:
        model = self.model
        return {
            int(model.rule_numbers[node]): {model.features[index].name for index in region}
            for node, region in regions(model.features, model.only_tree)
            if model.rule_numbers[node]
        }

    @cached_property
    def _inputs_of_scores(self) -> set[str]:
        tested = {index for tree in self.model.trees for index in tree.feature[tree.splits].tolist()}
        return {self.model.features[index].name for index in tested}

    @cached_property
    def _inputs_of_decisions(self) -> set[str]:
        return {self.model.features[index].name for index in self.model.used_features}

    def _periods_of_a_moved_population(self) -> set[Period]:
        """Return the periods in which something other than outcomes has moved that no fault accounts for."""
        moved = set()
        subjects = set()
        for period in self.evidence.shifts:
            for shift in self.evidence.significant(period):
                if shift.kind not in OUTCOME_TESTS and not self._faults_behind(shift, period):
                    moved.add(period)
                    subjects.add(shift.subject)
        lead = max(sorted(subjects), key=lambda subject: self.evidence.strength(None, subject), default="")
        return self.evidence.extended(moved, lambda period: self.evidence.strength(period, lead) > SUGGESTIVE)

    def _faults_that_disturb_scores(self, period: Period) -> list[Fault]:
        """Return the faults that move the scores in a period, unless they are too small to matter to its outcomes."""
        shifts = [
            shift
            for shift in self.evidence.strongest[period].values()
            if shift.kind in _SCORE_TESTS and shift.strength > CLEAR
        ]
        found = {fault for shift in shifts for fault in self._faults_behind(shift, period)}
        faults = [fault for fault in self.faults if fault in found]
        return [] if faults and is_beyond_reach(self.evidence, period, faults) else faults
