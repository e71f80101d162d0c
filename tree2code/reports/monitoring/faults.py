"""Tells a fault in an input's feed from a move of the population, by what the counts of the inputs show."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from tree2code.ir.metadata import Totals
from tree2code.reports.monitoring.evidence import CLEAR, Evidence, Period
from tree2code.reports.monitoring.shifts import Shift
from tree2code.reports.monitoring.totals import input_bins, input_moments

FaultKind = Literal["blank", "filled", "special_code", "new_categories", "unit", "stuck", "out_of_range"]

_SMALLEST_UNIT_FACTOR = 5
_SPREAD_LEEWAY = 4  # under a new unit, the factors of the mean and of the spread differ by less than this one
_SMALLEST_UNIT_SHIFT = 0.25  # of the rows
_NO_SPREAD = 1e-4  # of the baseline's
# Where other inputs have moved too, a new population can give this much, and the feed is not blamed.
_MOVED_INPUTS = 2
_MODEST_ODDS_RATIO = 3
_MODEST_SHARE_OUT_OF_RANGE = 0.05
REACH_LEEWAY = 2  # for chance, in both the reach and the shift


@dataclass(frozen=True, eq=False)
class Fault:
    """Something wrong with one input."""

    kind: FaultKind
    input: str  # its column
    subject: str  # of the test that shows it
    reach: dict[Period, float]  # the share of the rows that it touches, in each period that has it

    def can_explain(self, shift: Shift, period: Period) -> bool:
        """Return whether it touches enough rows in a period to move a share of them this far."""
        return period in self.reach and shift.change <= REACH_LEEWAY * self.reach[period]


def find_faults(evidence: Evidence) -> list[Fault]:
    """Return the faults that the tests of the inputs show."""
    sightings: defaultdict[tuple[str, str], dict[Period, tuple[FaultKind, Shift]]] = defaultdict(dict)
    for period in evidence.shifts:
        significant = [shift for shift in evidence.significant(period) if shift.input]
        for shift in significant:
            kind = _fault_kind(evidence, period, shift, significant)
            if kind and shift.input:
                by_period = sightings[shift.input, _family(kind, shift)]
                if period not in by_period or kind != "out_of_range":  # a new unit says more than that
                    by_period[period] = kind, shift
    return [_fault(evidence, column, by_period) for (column, _), by_period in sightings.items()]


def _family(kind: FaultKind, shift: Shift) -> str:
    """Return what makes two sightings one fault. A new unit starts within a month as values out of range."""
    return "amounts" if kind in ("unit", "stuck", "out_of_range") else f"{kind} {shift.subject}"


def _fault(evidence: Evidence, column: str, sightings: dict[Period, tuple[FaultKind, Shift]]) -> Fault:
    in_periods = [sighting for period, sighting in sightings.items() if period is not None] or [sightings[None]]
    kind, lead = max(in_periods, key=lambda sighting: (sighting[0] != "out_of_range", sighting[1].strength))
    periods = evidence.extended(sightings, lambda period: evidence.strength(period, lead.subject) > CLEAR)
    if None in evidence.shifts:
        periods.add(None)
    reach = {}
    for period in periods:
        kind_there, shift = sightings.get(period, (None, evidence.strongest[period].get(lead.subject, lead)))
        reach[period] = 1.0 if kind_there in ("unit", "stuck") else shift.change
    return Fault(kind, column, lead.subject, reach)


def _fault_kind(evidence: Evidence, period: Period, shift: Shift, significant: list[Shift]) -> FaultKind | None:
    """Return the fault that a test of an input shows, or None if a change of population may account for it."""
    if shift.kind == "new_categories":
        return "new_categories" if shift.batch > shift.baseline else None
    if shift.kind == "values":
        return _fault_of_values(evidence, evidence.totals([period]), shift)
    moved = {other.input for other in significant if other.kind == "values"}
    others_moved = len(moved - {shift.input}) >= _MOVED_INPUTS
    if shift.kind == "range":
        is_modest = shift.change < _MODEST_SHARE_OUT_OF_RANGE
        own_move = max((other.change for other in significant if other.input == shift.input), default=0.0)
        is_tail_of_a_move = others_moved or own_move > REACH_LEEWAY * shift.change
        return None if is_modest and is_tail_of_a_move else "out_of_range"
    if others_moved and _odds_are_close(shift.baseline, shift.batch):
        return None
    if shift.kind == "code":
        return "special_code"
    return "blank" if shift.batch > shift.baseline else "filled"


def _odds_are_close(one: float, other: float) -> bool:
    low, high = sorted((one, other))
    return high * (1 - low) < _MODEST_ODDS_RATIO * low * (1 - high)


def _fault_of_values(evidence: Evidence, totals: Totals, shift: Shift) -> FaultKind | None:
    """Return "unit" if the mean and the spread have both grown or shrunk manyfold, or "stuck" if one value is left."""
    watched = evidence.watched[shift.input or ""]
    if not watched.edges:
        counts = input_bins(watched).read(totals)[: watched.value_cells]
        return "stuck" if counts.sum() in counts[: len(watched.categories)] else None
    before, after = input_moments(watched, evidence.baselines.totals), input_moments(watched, totals)
    if before is None or after is None or not before.spread:
        return None
    spread_factor = after.spread / before.spread
    factor = after.mean / before.mean if before.mean else 0.0
    is_manyfold = factor > 0 and max(factor, 1 / factor) >= _SMALLEST_UNIT_FACTOR
    is_in_step = factor / _SPREAD_LEEWAY < spread_factor < factor * _SPREAD_LEEWAY
    if is_manyfold and is_in_step and shift.change >= _SMALLEST_UNIT_SHIFT:
        return "unit"
    return "stuck" if spread_factor < _NO_SPREAD else None
