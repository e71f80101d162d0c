"""Assesses how far a batch has drifted from the baseline: which tests raise alerts, and the figures beside them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.reports.monitoring.causes import Cause, find_causes
from tree2code.reports.monitoring.evidence import Evidence
from tree2code.reports.monitoring.figures import Performance, measure_performance
from tree2code.reports.monitoring.shifts import Shift, measure_shifts
from tree2code.reports.monitoring.significance import alert_limit, population_stability_index
from tree2code.reports.monitoring.totals import ROWS, Bins, code_bin_names, input_bins, input_moments, segment_bins
from tree2code.tables.column_names import loose_name

SCORE = "(score)"  # the key of the scores' PSI, among those of the inputs


class FigurePair(NamedTuple):
    """One figure in the baseline and in the batch. It is None where no row has a value to measure."""

    baseline: float | None
    batch: float | None


class InputDrift(msgspec.Struct, frozen=True, omit_defaults=True):
    """One input's figures. Only a number has a mean and a spread, which is its standard deviation.

    Both are of its amounts, without its special codes.
    """

    input: str
    missing: FigurePair  # as a share of the rows
    new_or_out_of_range: int  # the batch's rows with a category that training never saw, or beyond its range
    mean: FigurePair | None = None
    spread: FigurePair | None = None
    special_codes: dict[str, FigurePair] = msgspec.field(default_factory=dict)  # the share of each, by its name


@dataclass(frozen=True)
class PeriodDrift:
    """One point of the trend: a period's number of rows, the PSI of its scores, and its number of alerts."""

    period: str
    rows: int
    psi: float
    alerts: int


@dataclass(frozen=True)
class Drift:
    """All that monitoring found in a batch."""

    rows: int
    alerts: list[Shift]
    tests: int  # how many were run, in all the periods
    limit: float  # the strength above which a test raises an alert
    psi: dict[str, float]  # the population stability index of each input, and of the scores under "(score)"
    inputs: list[InputDrift]
    trend: list[PeriodDrift]  # empty if the rows have no periods
    by_time: bool  # whether the trend is of periods, and not of groups
    causes: list[Cause]  # every alert belongs to one of them
    performance: Performance


def assess_drift(
    model: Model,
    baselines: Baselines,
    overall: Totals,
    periods: Mapping[str, Totals],
    by: str | None = None,
    by_time: bool = True,
) -> Drift:
    """Test a batch against the baselines, as a whole and in each of the periods, or the groups, of the column `by`."""
    tested: dict[str | None, Totals] = {}
    if len(periods) != 1:  # a lone period is the whole batch, and is tested once
        tested[None] = overall
    tested.update(periods.items())
    shifts = {period: list(measure_shifts(model, baselines, totals)) for period, totals in tested.items()}
    if by and len(periods) > 1:
        for label in periods:  # the column that divides the rows is bound to differ in each part
            shifts[label] = [shift for shift in shifts[label] if loose_name(shift.input or "") != loose_name(by)]
    n_tests = sum(map(len, shifts.values()))
    limit = alert_limit(n_tests)
    significant = []
    for period, of_period in shifts.items():
        significant += [replace(shift, period=period) for shift in of_period if shift.strength > limit]
    alerts = _choose_alerts(significant, list(periods))

    segments = segment_bins(model, baselines)
    psi = {
        model.features[watched.input].name: _psi(input_bins(watched), baselines, overall)
        for watched in baselines.watched
    }
    psi[SCORE] = _psi(segments, baselines, overall)
    inputs = [_input_drift(model, watched, baselines.totals, overall) for watched in baselines.watched]
    alerts_in = Counter(alert.period for alert in alerts)
    trend = [
        PeriodDrift(period, int(totals[ROWS]), _psi(segments, baselines, totals), alerts_in[period])
        for period, totals in periods.items()
    ]
    by_time = by_time and bool(periods)
    causes = find_causes(Evidence(model, baselines, overall, periods, by_time, shifts, limit), alerts)
    performance = measure_performance(model, baselines, overall, periods)
    return Drift(int(overall.get(ROWS, 0)), alerts, n_tests, limit, psi, inputs, trend, by_time, causes, performance)


def _choose_alerts(significant: Iterable[Shift], periods: Sequence[str]) -> list[Shift]:
    """Return the strongest shift of each subject in each period, or in the whole batch if no period shows one.

    The subjects come strongest first, and a subject's periods in their order.
    """
    strongest: defaultdict[str, dict[str | None, Shift]] = defaultdict(dict)
    for shift in sorted(significant, key=lambda shift: -shift.strength):
        strongest[shift.subject].setdefault(shift.period, shift)
    alerts = []
    for by_period in strongest.values():
        in_periods = [by_period[period] for period in periods if period in by_period]
        if in_periods:
            alerts += in_periods
        else:
            alerts.append(by_period[None])
    return [replace(alert, strength=round(alert.strength, 1)) for alert in alerts]


def _psi(bins: Bins, baselines: Baselines, batch: Totals) -> float:
    return population_stability_index(bins.read(baselines.totals), bins.read(batch))


def _input_drift(model: Model, watched: WatchedInput, baseline: Totals, batch: Totals) -> InputDrift:
    feature = model.features[watched.input]
    bins = input_bins(watched)
    batch_counts = bins.read(batch)
    shares = list(map(FigurePair, _shares(bins.read(baseline)), _shares(batch_counts)))
    *code_shares, missing = shares[watched.value_cells :]
    n_new = batch_counts[watched.value_cells - 1]  # unseen categories, or numbers above the range
    if watched.edges:
        n_new += batch_counts[0]  # numbers below the range
    if feature.kind != "number":
        return InputDrift(feature.name, missing, int(n_new))
    before = input_moments(watched, baseline)
    after = input_moments(watched, batch)
    mean = FigurePair(before.mean if before else None, after.mean if after else None)
    spread = FigurePair(before.spread if before else None, after.spread if after else None)
    special_codes = dict(zip(code_bin_names(model, watched), code_shares, strict=True))
    return InputDrift(feature.name, missing, int(n_new), mean, spread, special_codes)


def _shares(counts: Floats) -> list[float]:
    return list((counts / max(1, counts.sum())).tolist())
