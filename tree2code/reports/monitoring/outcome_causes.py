"""Decides, for each period, whether its outcomes show something that the changes in its inputs do not explain.

A faulty feed sends rows to the wrong rules, which spoils each rule's rate and the AUC. So a period with such a fault is
not compared with the baseline, but with the earlier periods that have the same fault and population.
And no feed can change the outcomes of all the rows together.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from tree2code.ir.metadata import Totals
from tree2code.reports.monitoring.evidence import CLEAR, SUGGESTIVE, Evidence, Period
from tree2code.reports.monitoring.faults import REACH_LEEWAY, Fault
from tree2code.reports.monitoring.outcomes import (
    Outcomes,
    Ranking,
    compare_outcomes,
    compare_rankings,
    expected_amounts,
)

OutcomeCause = Literal["outcomes", "ranking"]
OUTCOME_TESTS = frozenset({"outcomes", "expected_outcomes", "segment_outcomes", "ranking"})

_MOST_EARLIER_PERIODS = 24
_SAME_REACH = 0.1
_LEANS_THAT_WAY = 1.5  # standard errors


def judge_outcomes(
    evidence: Evidence, spoiling: Mapping[Period, Sequence[Fault]], moved: Collection[Period]
) -> dict[Period, OutcomeCause]:
    """Return the periods whose outcomes have a cause of their own, each with that cause.

    `spoiling` gives the faults that disturb the scores in each period. In those of `moved`, the population has moved.
    """
    found: dict[Period, OutcomeCause] = {}
    rankings: dict[Period, float] = {}
    unremarkable: dict[tuple[bool, tuple[Fault, ...]], list[Period]] = {}  # by the state of their inputs
    previous = None
    for period in evidence.shifts:
        faults = spoiling[period]
        alike = unremarkable.setdefault((period in moved, tuple(faults)), [])
        reference = _reference(evidence, period, faults, alike) if faults else evidence.baselines.outcomes
        level, rankings[period] = strengths(evidence, reference, evidence.totals([period]))
        alerts = {shift.kind for shift in evidence.significant(period)} & OUTCOME_TESTS
        continues = evidence.by_time and previous is not None and previous in found
        level_differs = level > (SUGGESTIVE if continues else CLEAR)
        # A fault can account for any alert but the one on all rows together, and a new population only for that one.
        is_unexplained = ("outcomes" in alerts and period not in moved) or (alerts - {"outcomes"} and not faults)
        if alerts and rankings[period] > CLEAR:
            found[period] = "ranking"
        elif alerts and (level_differs or is_unexplained):
            is_hidden = continues and not reference  # by a new fault, so that it is taken to be what it was
            found[period] = found[previous] if is_hidden else "outcomes"
        elif period in evidence.timeline and level < SUGGESTIVE:
            alike.append(period)
        previous = period
    decayed = [period for period, cause in found.items() if cause == "ranking"]
    if len(decayed) == 1 < len(found) and rankings[decayed[0]] <= evidence.limit:
        found[decayed[0]] = "outcomes"  # one period among several may lean that way by chance
    return found | dict.fromkeys(_weakly_decayed(evidence, found, rankings, spoiling), "ranking")


def is_beyond_reach(evidence: Evidence, period: Period, faults: Sequence[Fault]) -> bool:
    """Return whether a period's bad rate or AUC is further off than faults in so few rows could put it."""
    if not evidence.model.classes:
        return False
    reach = REACH_LEEWAY * sum(fault.reach[period] for fault in faults)
    return any(
        shift.change > reach for shift in evidence.significant(period) if shift.kind in ("expected_outcomes", "ranking")
    )


def _reference(evidence: Evidence, period: Period, faults: Sequence[Fault], earlier: Sequence[Period]) -> Totals:
    """Return the totals of those earlier periods in which the same faults touch about as many rows."""
    if period not in evidence.timeline:
        return {}
    alike = [
        other
        for other in earlier[-_MOST_EARLIER_PERIODS:]
        if all(abs(fault.reach[other] - fault.reach[period]) < _SAME_REACH for fault in faults)
    ]
    return evidence.totals(alike) if alike else {}


def compare_with(evidence: Evidence, reference: Totals, totals: Totals) -> tuple[float, Ranking | None]:
    """Return how strongly the level of some outcomes differs from what others lead one to expect, and their ranking."""
    model = evidence.model
    before, after = (Outcomes.read(model, evidence.baselines, sample) for sample in (reference, totals))
    return compare_outcomes(model, *expected_amounts(before, after)) or 0.0, compare_rankings(model, before, after)


def strengths(evidence: Evidence, reference: Totals, totals: Totals) -> tuple[float, float]:
    """Return the strengths of the same two comparisons. One that cannot be made has 0."""
    level, ranking = compare_with(evidence, reference, totals)
    return level, ranking.strength if ranking else 0.0


def _weakly_decayed(
    evidence: Evidence,
    found: Mapping[Period, OutcomeCause],
    rankings: Mapping[Period, float],
    spoiling: Mapping[Period, Sequence[Fault]],
) -> set[Period]:
    """Return the periods that show a decay of the ranking only together, or beside one that shows it clearly."""
    decayed = {period for period, cause in found.items() if cause == "ranking"}
    decayed = evidence.extended(decayed, lambda period: rankings[period] > _LEANS_THAT_WAY) & found.keys()
    others = [period for period in found if period not in decayed and period is not None and not spoiling[period]]
    if others and strengths(evidence, evidence.baselines.outcomes, evidence.totals(others))[1] > CLEAR:
        decayed.update(others)
    return decayed
