"""The statistics of monitoring, written once, on totals.

Every test compares two samples, since the baseline is a sample too. A test alerts only if chance
alone would do as much, in any of the batch's tests, less than one time in twenty-five.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.reports.monitoring.baselines import decision_words
from tree2code.wording import words
from tree2code.wording.words import rounded

FALSE_ALARMS = 0.04
_FEWEST_FOR_A_MEAN = 30


@dataclass(frozen=True)
class Shift:
    subject: str  # tests of one subject give one alert in a period
    strength: float  # in standard errors
    message: str
    period: str | None = None


@dataclass
class Drift:
    rows: int
    alerts: list[Shift]
    tests: int
    limit: float
    psi: dict[str, float]
    inputs: list[dict[str, object]]
    trend: list[dict[str, object]] = field(default_factory=list)


def assess_drift(model: Model, baselines: Baselines, whole: Totals, periods: Mapping[str, Totals]) -> Drift:
    # A lone period is the whole batch, and is tested once.
    batches: list[tuple[str | None, Totals]] = [] if len(periods) == 1 else [(None, whole)]
    batches += periods.items()
    shifts = [
        replace(shift, period=period) for period, totals in batches for shift in _shifts(model, baselines, totals)
    ]
    limit = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(1, len(shifts)))
    alerts = _alerts([shift for shift in shifts if shift.strength > limit], list(periods))
    old = baselines.totals
    psi = {
        model.features[w.input].name: _psi(*_cells(old, whole, f"input{w.input}", w.cells)) for w in baselines.watched
    }
    drift = Drift(int(whole.get("rows_0", 0)), alerts, len(shifts), limit, psi, [])
    drift.inputs = [_describe_input(model, each, old, whole) for each in baselines.watched]
    drift.psi["(score)"] = _psi(*_cells(old, whole, *segments(model, baselines)))
    alerted = Counter(alert.period for alert in alerts)
    for period, totals in periods.items():
        index = _psi(*_cells(old, totals, *segments(model, baselines)))
        drift.trend.append({"period": period, "rows": int(totals["rows_0"]), "psi": index, "alerts": alerted[period]})
    return drift


def _alerts(shifts: list[Shift], periods: list[str]) -> list[Shift]:
    """The strongest shift of each subject in each period. The whole batch's is kept if no period shows it.

    The subjects come strongest first, and a subject's periods in order.
    """
    by_subject: dict[str, dict[str | None, Shift]] = {}
    for shift in sorted(shifts, key=lambda shift: -shift.strength):
        by_subject.setdefault(shift.subject, {}).setdefault(shift.period, shift)
    alerts = []
    for by_period in by_subject.values():
        alerts += [by_period[period] for period in periods if period in by_period] or [by_period[None]]
    return [replace(alert, strength=round(alert.strength, 1)) for alert in alerts]


def segments(model: Model, baselines: Baselines) -> tuple[str, int]:
    """What traffic is parted by, and into how many cells."""
    return (
        ("rule", len(model.only_tree.leaves) + 1) if model.is_single_tree else ("band", len(baselines.score_edges) + 1)
    )


def counts_of(totals: Totals, name: str, cells: int) -> Floats:
    return np.array([totals.get(f"{name}_{cell}", 0.0) for cell in range(cells)])


def _cells(old: Totals, new: Totals, name: str, cells: int) -> tuple[Floats, Floats]:
    return counts_of(old, name, cells), counts_of(new, name, cells)


def _psi(old: Floats, new: Floats) -> float:
    was, now = ((each[old + new > 0] + 0.5) / (each[old + new > 0] + 0.5).sum() for each in (old, new))
    return float((now - was) @ np.log(now / was))


def _strength(old: float, old_rows: float, new: float, new_rows: float) -> float:
    """The root of the likelihood-ratio statistic, with half a row given back so that small counts do not alarm."""
    share = (old + new) / (old_rows + new_rows)
    excess = max(0.0, abs(new - new_rows * share) - 0.5) * (1 if new > new_rows * share else -1)
    expected = (new_rows * share, new_rows * (1 - share), old_rows * share, old_rows * (1 - share))
    seen = [each + sign * excess for each, sign in zip(expected, (1, -1, -1, 1), strict=True)]
    return math.sqrt(max(0.0, 2 * sum(n * math.log(n / e) for n, e in zip(seen, expected, strict=True) if n > 1e-9)))


def _rate(
    subject: str, what: str, old: float, old_rows: float, new: float, new_rows: float, more: str = ""
) -> Iterator[Shift]:
    if old_rows and new_rows:
        against = f"against {old / old_rows:.1%} in the baseline"
        message = f"{what} in {new / new_rows:.1%} of {new_rows:,.0f} rows, {against}.{more}"
        yield Shift(subject, _strength(old, old_rows, new, new_rows), message)


def _shifts(model: Model, baselines: Baselines, new: Totals) -> Iterator[Shift]:
    old = baselines.totals
    for each in baselines.watched:
        yield from _input_shifts(model, each, old, new)
    labels = [f"The prediction is {words.literal(label)}" for label in model.classes]
    decisions = [f"The decision is {words.quoted(word)}" for word in decision_words(model)]
    if model.evaluation.decisions_outdated:  # the baseline counted other decisions
        decisions = []
    for subject, name, texts in (("predictions", "class", labels), ("decisions", "decision", decisions)):
        was, now = _cells(old, new, name, len(texts))
        for at in [model.positive] if name == "class" and model.positive is not None else range(len(texts)):
            yield from _rate(subject, texts[at], was[at], was.sum(), now[at], now.sum())
    was, now = _cells(old, new, "band", len(baselines.score_edges) + 1)
    for at, edge in enumerate(baselines.score_edges, 1):
        yield from _rate(
            "scores", f"The score is above {rounded(edge)}", was[at:].sum(), was.sum(), now[at:].sum(), now.sum()
        )
    if model.is_single_tree:
        was, now = _cells(old, new, *segments(model, baselines))
        for rule in range(1, len(was)):
            woke = was[rule] < was.sum() / 1000 and now[rule] * was.sum() > was[rule] * now.sum()
            more = " It was rare or dead, and has woken up." if woke else "" if now[rule] else " It has gone quiet."
            yield from _rate(
                f"traffic of R{rule}", f"Rule R{rule} applies", was[rule], was.sum(), now[rule], now.sum(), more
            )
    yield from _outcome_shifts(model, baselines, new)


def _input_shifts(model: Model, watched: WatchedInput, old: Totals, new: Totals) -> Iterator[Shift]:
    feature, name = model.features[watched.input], words.input_name(model, watched.input)
    was, now = _cells(old, new, f"input{watched.input}", watched.cells)
    yield from _rate(f"gaps in {name}", f"{name} is missing", was[-1], was.sum(), now[-1], now.sum())

    def among_present(subject: str, phrase: str, cells: Sequence[int], more: str = "") -> Iterator[Shift]:
        counts = was[[*cells]].sum(), was[:-1].sum(), now[[*cells]].sum(), now[:-1].sum()
        return _rate(f"{subject} of {name}", f"{name} is {phrase}", *counts, more)

    last = watched.cells - 2
    if not watched.edges:
        yield from among_present("new values", "a category that training never saw", [last])
        for cell, category in enumerate(watched.categories):
            yield from among_present("values", words.literal(feature.categories[category]), [cell])
        yield from among_present("values", "one of its rarer categories", [last - 1]) if was[last - 1] else ()
        return
    before, after = _moments(watched, old), _moments(watched, new)
    if before is None or after is None:
        return
    (old_mean, old_spread), (mean, spread) = before, after
    more = ""
    if feature.kind == "number":
        more = f" Its mean went from {rounded(old_mean)} to {rounded(mean)}, "
        more += f"and its spread from {rounded(old_spread)} to {rounded(spread)}."
    cuts = [words.value(model, watched.input, edge) for edge in watched.edges[1:-1]]
    yield from among_present("range", "outside the range that training saw", [0, last])
    for at, cut in enumerate(cuts, 2):
        yield from among_present("values", f"at most {cut}", range(at), more)
        yield from among_present("values", f"between {cuts[at - 3]} and {cut}", [at - 1], more) if at > 2 else ()
    if len(cuts) > 2:
        yield from among_present("values", f"outside {cuts[0]} to {cuts[-1]}", [0, 1, last - 1, last], more)


def _moments(watched: WatchedInput, totals: Totals) -> tuple[float, float] | None:
    """The mean and the standard deviation. None if the input is missing in every row."""
    if not (present := counts_of(totals, f"input{watched.input}", watched.cells - 1).sum()):
        return None
    shift, square = (totals.get(f"{name}{watched.input}_0", 0.0) / present for name in ("sum", "squares"))
    return watched.centre + shift, math.sqrt(max(0.0, square - shift * shift))


def _describe_input(model: Model, watched: WatchedInput, old: Totals, new: Totals) -> dict[str, object]:
    """Pairs of figures: the baseline's, and the batch's."""
    cells = _cells(old, new, f"input{watched.input}", watched.cells)
    facts: dict[str, object] = {"input": model.features[watched.input].name}
    facts["missing"] = [each[-1] / max(1, each.sum()) for each in cells]
    facts["new_or_out_of_range"] = int(cells[1][-2] + cells[1][0] * bool(watched.edges))
    if model.features[watched.input].kind == "number":
        moments = [_moments(watched, totals) or (None, None) for totals in (old, new)]
        facts["mean"], facts["spread"] = [mean for mean, _ in moments], [spread for _, spread in moments]
    return facts


def _outcome_shifts(model: Model, baselines: Baselines, new: Totals) -> Iterator[Shift]:
    kind, cells = segments(model, baselines)
    known, hits, squares = (
        np.array(_cells(baselines.outcomes, new, name, cells)) for name in ("known", "hits", "hitsquares")
    )
    target = words.target(model)
    said = (
        f"{target} is as predicted"
        if model.positive is None
        else f"{target} is {words.literal(model.classes[model.positive])}"
    )
    parts = [(f"rule R{at}" if kind == "rule" else f"score band {at + 1} of {cells}", [at]) for at in range(cells)]
    for part, chosen in [("all", list(range(cells))), *parts]:
        rows, sums = known[:, chosen].sum(axis=1), hits[:, chosen].sum(axis=1)
        where = "Overall" if part == "all" else f"In {part}"
        if model.classes:
            yield from _rate(f"outcomes in {part}", f"{where}, {said}", sums[0], rows[0], sums[1], rows[1])
        elif rows.min() >= _FEWEST_FOR_A_MEAN:
            means = sums / rows
            # The larger variance for both, since a small sample of a skewed amount understates its own.
            error = math.sqrt(max(1e-300, (squares[:, chosen].sum(axis=1) / rows - means**2).max()) * (1 / rows).sum())
            gap = 0.0 if math.isclose(*means) else abs(means[1] - means[0])
            against = f"against {rounded(means[0])} in the baseline"
            message = f"{where}, the mean of {target} is {rounded(means[1])} in {rows[1]:,.0f} rows, {against}."
            yield Shift(f"outcomes in {part}", gap / error, message)
