"""Runs every test of a batch against the baseline, and words what each one found.

Nearly all compare a share of the rows, such as the share in which an input is missing, or is at most its third
decile. The exceptions are the mean of a numeric target, and the ranking.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.reports.monitoring.figures import are_outcomes_selective
from tree2code.reports.monitoring.outcomes import Outcomes, compare_outcomes, compare_rankings, expected_amounts
from tree2code.reports.monitoring.significance import Amounts, Proportion, compare_proportions
from tree2code.reports.monitoring.totals import (
    Bins,
    code_bin_names,
    decision_words,
    input_bins,
    input_moments,
    score_bins,
    segment_bins,
)
from tree2code.wording import words
from tree2code.wording.words import percent, rounded

_RARE_RULE_ONE_IN = 1000  # a rule is rare if fewer than one in so many rows meet it

# What a test looks at: one input, what the model answers, or how the rows turned out
Kind = Literal[
    "gaps", "code", "new_categories", "range", "values",
    "predictions", "decisions", "scores", "rule",
    "outcomes", "expected_outcomes", "segment_outcomes", "ranking",
]  # fmt: skip


@dataclass(frozen=True)
class Shift:
    """The result of one test: how far something has moved from the baseline. A strong one is an alert."""

    subject: str  # such as "gaps in income". The tests of one subject give at most one alert in a period
    strength: float  # in standard errors
    message: str
    period: str | None  # None for the batch as a whole
    kind: Kind
    baseline: float  # the figure that was compared: a share, a mean or an AUC
    batch: float
    input: str | None = None  # the column, in a test of an input
    rule: int | None = None  # in a test of how many rows meet a rule

    @property
    def change(self) -> float:
        """How far the figure has moved, in either direction."""
        return abs(self.batch - self.baseline)


class _Topic(NamedTuple):
    """What some tests are about."""

    kind: Kind
    subject: str

    def shift(self, strength: float, message: str, baseline: float, batch: float) -> Shift:
        return Shift(self.subject, strength, message, None, self.kind, baseline, batch)


def measure_shifts(model: Model, baselines: Baselines, batch: Totals) -> Iterator[Shift]:
    """Yield the result of every test that the rows allow, however weak."""
    baseline = baselines.totals
    for watched in baselines.watched:
        column = model.features[watched.input].name
        yield from (replace(shift, input=column) for shift in _input_shifts(model, watched, baseline, batch))
    yield from _prediction_shifts(model, baseline, batch)
    if not model.evaluation.decisions_outdated:  # or else the baseline counted other decisions
        yield from _decision_shifts(model, baseline, batch)
    yield from _score_shifts(model, baselines, batch)
    if model.is_single_tree:
        yield from _traffic_shifts(model, baselines, batch)
    yield from _outcome_shifts(model, baselines, batch)


def strongest_by_subject(shifts: Iterable[Shift]) -> dict[str, Shift]:
    """Return the strongest of each subject's shifts, with the strongest subject first."""
    strongest: dict[str, Shift] = {}
    for shift in sorted(shifts, key=lambda shift: -shift.strength):
        strongest.setdefault(shift.subject, shift)
    return strongest


def _proportion_shift(
    topic: _Topic, claim: str, baseline: Proportion, batch: Proportion, remark: str = ""
) -> Iterator[Shift]:
    """Yield the test of the share of rows of which a claim is true, unless either sample has no rows."""
    if baseline.rows and batch.rows:
        message = (
            f"{claim} in {percent(batch.share)} of {batch.rows:,.0f} rows, "
            f"against {percent(baseline.share)} in the baseline."
        )
        yield topic.shift(compare_proportions(baseline, batch), message + remark, baseline.share, batch.share)


@dataclass(frozen=True)
class _HistogramPair:
    """The counts of the baseline and of the batch in the same bins."""

    baseline: Floats
    batch: Floats

    @classmethod
    def read(cls, bins: Bins, baseline: Totals, batch: Totals) -> "_HistogramPair":
        return cls(bins.read(baseline), bins.read(batch))

    def first_bins(self, n_bins: int) -> "_HistogramPair":
        return _HistogramPair(self.baseline[:n_bins], self.batch[:n_bins])

    def test(self, chosen_bins: Sequence[int], topic: _Topic, claim: str, remark: str = "") -> Iterator[Shift]:
        """Yield the test of the share of rows that are in the chosen bins. `claim` says what is true of those."""
        chosen = list(chosen_bins)
        baseline = Proportion(float(self.baseline[chosen].sum()), float(self.baseline.sum()))
        batch = Proportion(float(self.batch[chosen].sum()), float(self.batch.sum()))
        return _proportion_shift(topic, claim, baseline, batch, remark)


def _input_shifts(model: Model, watched: WatchedInput, baseline: Totals, batch: Totals) -> Iterator[Shift]:
    """Test how often an input is missing or has each special code, and then its values among the other rows."""
    name = words.input_name(model, watched.input)
    counts = _HistogramPair.read(input_bins(watched), baseline, batch)
    missing_bin = watched.cells - 1
    yield from counts.test([missing_bin], _Topic("gaps", f"gaps in {name}"), f"{name} is missing")
    for bin_index, code in enumerate(code_bin_names(model, watched), watched.value_cells):
        yield from counts.test([bin_index], _Topic("code", f"{code} in {name}"), f"{name} is {code}")
    present = counts.first_bins(watched.value_cells)
    if watched.edges:
        yield from _number_shifts(model, watched, present, _moments_remark(model, watched, baseline, batch))
    else:
        yield from _category_shifts(model, watched, present)


def _category_shifts(model: Model, watched: WatchedInput, present: _HistogramPair) -> Iterator[Shift]:
    """Test the share of unseen categories, of each common category, and of the rarer ones together."""
    name = words.input_name(model, watched.input)
    categories = model.features[watched.input].categories
    rarer_bin = len(watched.categories)
    unseen_bin = rarer_bin + 1
    unseen = _Topic("new_categories", f"new values of {name}")
    yield from present.test([unseen_bin], unseen, f"{name} is a category that training never saw")
    topic = _Topic("values", f"values of {name}")
    for bin_index, code in enumerate(watched.categories):
        yield from present.test([bin_index], topic, f"{name} is {words.literal(categories[code])}")
    if present.baseline[rarer_bin]:
        yield from present.test([rarer_bin], topic, f"{name} is one of its rarer categories")


def _number_shifts(model: Model, watched: WatchedInput, present: _HistogramPair, remark: str) -> Iterator[Shift]:
    """Test the share outside the range seen, up to each decile, between neighbouring deciles, and in both tails.

    The shares up to each decile show a move of the mean, and the tails a change of the spread.
    """
    name = words.input_name(model, watched.input)
    below_range, above_range = 0, len(watched.edges)
    out_of_range = [below_range, above_range]
    claim = f"{name} is outside the range that training saw"
    yield from present.test(out_of_range, _Topic("range", f"range of {name}"), claim)

    topic = _Topic("values", f"values of {name}")
    deciles = [words.value(model, watched.input, edge) for edge in watched.edges[1:-1]]
    for bin_index, (lower, upper) in enumerate(pairwise([None, *deciles]), 1):
        yield from present.test(range(bin_index + 1), topic, f"{name} is at most {upper}", remark)
        if lower is not None:
            yield from present.test([bin_index], topic, f"{name} is between {lower} and {upper}", remark)
    if len(deciles) > 2:
        tails = [below_range, below_range + 1, above_range - 1, above_range]
        yield from present.test(tails, topic, f"{name} is outside {deciles[0]} to {deciles[-1]}", remark)


def _moments_remark(model: Model, watched: WatchedInput, baseline: Totals, batch: Totals) -> str:
    """Return a sentence on how a number's mean and spread moved. A date gets none."""
    before = input_moments(watched, baseline)
    after = input_moments(watched, batch)
    if before is None or after is None or model.features[watched.input].kind != "number":
        return ""
    return (
        f" Its mean went from {rounded(before.mean)} to {rounded(after.mean)}, "
        f"and its spread from {rounded(before.spread)} to {rounded(after.spread)}."
    )


def _prediction_shifts(model: Model, baseline: Totals, batch: Totals) -> Iterator[Shift]:
    """Test the share of each predicted class. Of two classes, the positive one says it all."""
    counts = _HistogramPair.read(Bins("class", len(model.classes)), baseline, batch)
    for index, label in enumerate(model.classes):
        if model.positive in (None, index):
            yield from counts.test(
                [index], _Topic("predictions", "predictions"), f"The prediction is {words.literal(label)}"
            )


def _decision_shifts(model: Model, baseline: Totals, batch: Totals) -> Iterator[Shift]:
    """Test the share of each decision."""
    decisions = decision_words(model)
    counts = _HistogramPair.read(Bins("decision", len(decisions)), baseline, batch)
    for index, decision in enumerate(decisions):
        yield from counts.test([index], _Topic("decisions", "decisions"), f"The decision is {words.quoted(decision)}")


def _score_shifts(model: Model, baselines: Baselines, batch: Totals) -> Iterator[Shift]:
    """Test the share of scores above each of the baseline's deciles."""
    score = "probability" if model.decisions and model.decisions.points else "score"  # that word is then for points
    bands = score_bins(baselines)
    counts = _HistogramPair.read(bands, baselines.totals, batch)
    topic = _Topic("scores", "scores")
    for band_below, edge in enumerate(baselines.score_edges):
        yield from counts.test(range(band_below + 1, bands.size), topic, f"The {score} is above {rounded(edge)}")


def _traffic_shifts(model: Model, baselines: Baselines, batch: Totals) -> Iterator[Shift]:
    """Test the share of the rows that meet each rule."""
    rules = segment_bins(model, baselines)
    counts = _HistogramPair.read(rules, baselines.totals, batch)
    baseline_rows = float(counts.baseline.sum())
    batch_rows = float(counts.batch.sum())
    for rule in range(1, rules.size):
        before = Proportion(float(counts.baseline[rule]), baseline_rows)
        after = Proportion(float(counts.batch[rule]), batch_rows)
        remark = _traffic_remark(before, after)
        topic = _Topic("rule", f"traffic of R{rule}")
        for shift in _proportion_shift(topic, f"Rule R{rule} applies", before, after, remark):
            yield replace(shift, rule=rule)


def _traffic_remark(baseline: Proportion, batch: Proportion) -> str:
    was_rare = baseline.hits < baseline.rows / _RARE_RULE_ONE_IN
    has_grown = batch.hits * baseline.rows > baseline.hits * batch.rows
    if was_rare and has_grown:
        return " It was rare or dead, and has woken up."
    return "" if batch.hits else " It has gone quiet."


def _outcome_shifts(model: Model, baselines: Baselines, batch: Totals) -> Iterator[Shift]:
    """Test the rate or the mean of the outcome, over all the rows and in each segment, and then the ranking."""
    before = Outcomes.read(model, baselines, baselines.outcomes)
    after = Outcomes.read(model, baselines, batch)
    claim = _outcome_claim(model)
    is_selective = are_outcomes_selective(model, batch)
    if not is_selective:
        overall = _Topic("outcomes", "outcomes in all")
        yield from _outcome_shift(model, overall, f"Overall, {claim}", before.overall, after.overall)

    # Where the mix of rows is as it was, this test would only repeat the one above.
    expected, actual = expected_amounts(before, after)
    if is_selective or _mix_matters(model, before.overall, expected, actual.rows):
        topic = _Topic("expected_outcomes", "outcomes against expected")
        yield from _outcome_shift(model, topic, f"Overall, {claim}", expected, actual, "expected of such rows")

    n_segments = len(before.known)
    for index in range(n_segments):
        segment = f"rule R{index}" if model.is_single_tree else f"score band {index + 1} of {n_segments}"
        topic = _Topic("segment_outcomes", f"outcomes in {segment}")
        yield from _outcome_shift(model, topic, f"In {segment}, {claim}", before.segment(index), after.segment(index))

    if ranking := compare_rankings(model, before, after):
        message = (
            f"The AUC is {ranking.auc:.3f} in {actual.rows:,.0f} rows, "
            f"against {ranking.expected:.3f} expected of such rows."
        )
        yield _Topic("ranking", "ranking").shift(ranking.strength, message, ranking.expected, ranking.auc)


def _mix_matters(model: Model, baseline: Amounts, expected: Amounts, n_rows: float) -> bool:
    """Return whether the mix of rows alone moves the overall outcome by over a standard error."""
    if not expected.rows:
        return False
    return (compare_outcomes(model, baseline, expected.resized(n_rows)) or 0.0) > 1


def _outcome_claim(model: Model) -> str:
    """Return the words for what the outcome totals measure, which a figure is to follow."""
    target = words.target(model)
    if not model.classes:
        return f"the mean of {target} is"
    if model.positive is None:
        return f"{target} is as predicted"
    return f"{target} is {words.literal(model.classes[model.positive])}"


def _outcome_shift(
    model: Model, topic: _Topic, claim: str, baseline: Amounts, batch: Amounts, source: str = "in the baseline"
) -> Iterator[Shift]:
    """Yield the test of the outcome's rate or mean, unless either sample has too few rows."""
    strength = compare_outcomes(model, baseline, batch)
    if strength is None:
        return
    if model.classes:
        figures = f"in {percent(batch.mean)} of {batch.rows:,.0f} rows, against {percent(baseline.mean)}"
    else:
        figures = f"{rounded(batch.mean)} in {batch.rows:,.0f} rows, against {rounded(baseline.mean)}"
    yield topic.shift(strength, f"{claim} {figures} {source}.", baseline.mean, batch.mean)
