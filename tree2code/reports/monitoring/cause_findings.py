"""Chooses the figures that show a cause, so that each subject's come from the periods of its own alerts.

A cause's periods are those of all its subjects. In one where a subject raised no alert for it, another cause may be
moving that subject. And moves in opposite directions cancel when they are added up.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tree2code.reports.monitoring.evidence import Evidence
from tree2code.reports.monitoring.shifts import Shift


@dataclass(frozen=True)
class CauseFinding(Shift):
    """How one subject moved. The figures are those of `period`, or without one, of all of `periods` together."""

    periods: tuple[str, ...] = ()  # those in which it moved that way; empty if only the whole batch shows it


def find_findings(
    evidence: Evidence, alerts: Sequence[Shift], periods: Sequence[str], pooled: Mapping[str, Shift], of_outcomes: bool
) -> list[CauseFinding]:
    """Return a finding for each way in which each subject of a cause's alerts moved, the strongest first.

    `pooled` has each subject's test in the cause's `periods` together. It stands for a subject that moved alike in all
    of them. The periods of a cause `of_outcomes` were chosen for its outcomes, so it need not alert in each.
    """
    by_subject: defaultdict[tuple[str, str | None], list[Shift]] = defaultdict(list)
    for alert in alerts:
        by_subject[alert.subject, alert.input].append(alert)  # two inputs may have one label
    findings = []
    for (subject, _), own in by_subject.items():
        moves = list(_alike_moves(evidence, own))
        for move in moves:
            shown = max(move, key=lambda alert: alert.strength)
            seen_in = tuple(alert.period for alert in move if alert.period is not None)
            if subject in pooled and len(moves) == 1 and (of_outcomes or seen_in == tuple(periods)):
                shown, seen_in = pooled[subject], tuple(periods)
            findings.append(CauseFinding(**vars(replace(shown, strength=round(shown.strength, 1))), periods=seen_in))
    return sorted(findings, key=lambda finding: -finding.strength)


def _alike_moves(evidence: Evidence, alerts: list[Shift]) -> Iterator[list[Shift]]:
    """Divide one subject's alerts: first those in whose periods the strongest one's test moved as it did, and so on."""
    # Where a subject is tested at all, it gets the same tests in the same order.
    tests = {alert.period: evidence.tests[alert.period][alert.subject, alert.input] for alert in alerts}
    while alerts:
        lead = tests[max(alerts, key=lambda alert: alert.strength).period]
        test = lead.index(max(lead, key=lambda shift: shift.strength))
        is_alike = {alert.period: _has_risen(tests[alert.period][test]) == _has_risen(lead[test]) for alert in alerts}
        yield [alert for alert in alerts if is_alike[alert.period]]
        alerts = [alert for alert in alerts if not is_alike[alert.period]]


def _has_risen(shift: Shift) -> bool:
    return shift.batch > shift.baseline
