"""Counts rows in bins. The resulting totals are all that monitoring keeps of a set of rows.

Totals are a flat dict whose keys are the name of a histogram and the number of a bin. A total of zero is left out.

    rows_0          the number of rows
    input3_5        the rows in bin 5 of input 3
    sum3_0          the sum of input 3, less its `centre` in each row, which gives its mean; a special code
                    adds nothing
    squares3_0      the sum of the squares of those differences, which gives its standard deviation
    band_2          the rows whose score is in band 2; the bands lie between the baseline's deciles
    rule_4          the rows that meet rule 4, in a single tree
    class_1         the rows that are predicted to be of class 1
    decision_0      the rows that get the first of the decisions, in alphabetical order

Outcomes are totalled by segment. The segments are a single tree's rules, or an ensemble's score bands.

    known_4         the rows of segment 4 whose outcome is known
    hits_4          the sum of their outcomes: amounts, or 1 for each of the positive class. With more than two
                    classes, it is 1 for each row whose class was predicted rightly
    hitsquares_4    the sum of the squares of their outcomes

They are also totalled by decision, or by predicted class if there are no decisions. Older baselines lack these.

    decisionknown_0, decisionhits_0, classknown_1, classhits_1

An input's last bin holds its missing values. The bins before it are:

    a number        below the range seen | up to each decile | up to the highest value seen | above that |
                    each special code
    a category      each common category | all the rarer ones | those that training never saw

Every total is a sum, so the totals of two sets of rows add up to the totals of both together.
"""

import math
from collections import Counter
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from tree2code.ir import Feature, Floats, Ints, Model
from tree2code.ir.deciding import decide_rows
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.policy.reasons import decision_order
from tree2code.wording import words

ROWS = "rows_0"
OUTCOME_TOTALS = ("known", "hits", "hitsquares")
HUGE = 1e100  # values of this size are left out of sums, since their squares could overflow


class Bins(NamedTuple):
    """One histogram among the totals: its name, and how many bins it has."""

    name: str
    size: int

    def read(self, totals: Totals) -> Floats:
        """Return the total in each bin."""
        return np.array([totals.get(f"{self.name}_{index}", 0.0) for index in range(self.size)])


def input_bins(watched: WatchedInput) -> Bins:
    """Return the bins of an input's values."""
    return Bins(f"input{watched.input}", watched.cells)


def code_bin_names(model: Model, watched: WatchedInput) -> list[str]:
    """Return what each of an input's bins for special codes holds, in words."""
    return [
        words.value(model, watched.input, codes[0]) if len(codes) == 1 else "a rarer special code"
        for codes in watched.codes
    ]


def score_bins(baselines: Baselines) -> Bins:
    """Return the score bands."""
    return Bins("band", len(baselines.score_edges) + 1)


def segment_bins(model: Model, baselines: Baselines) -> Bins:
    """Return a single tree's rules, or an ensemble's score bands. Rules count from 1, so their bin 0 stays empty."""
    if model.is_single_tree:
        return Bins("rule", len(model.only_tree.leaves) + 1)
    return score_bins(baselines)


def watched_scores(model: Model, raw_scores: Floats) -> Floats:
    """Return the score that is sorted into bands: the positive class's probability, or else the first output."""
    return model.outputs(raw_scores)[:, model.positive or 0]


def decision_words(model: Model) -> list[str]:
    """Return the decisions that the model can make, in the order of their bins."""
    if not model.decisions:
        return []
    if model.policy and model.decisions.by_score:
        return sorted(decision_order(model.policy))
    return sorted({outcome.decision for outcome in model.decisions.outcomes})


def approval_bin(model: Model) -> tuple[Bins, int] | None:
    """Return the histogram that counts the approved rows, and their bin. Only a model of two classes approves.

    Without a policy, a row is approved if it is not predicted to be of the positive class.
    """
    if model.positive is None:
        return None
    if not model.decisions or not model.policy:
        return Bins("class", 2), 1 - model.positive
    decisions = decision_words(model)
    approve = model.policy.decision.approve
    if approve not in decisions:
        decisions.append(approve)  # a bin that stays empty
    return Bins("decision", len(decisions)), decisions.index(approve)


def add_totals(*parts: Totals) -> Totals:
    """Return the totals of several sets of rows together."""
    combined: Counter[str] = Counter()
    for part in parts:
        combined.update(part)
    return dict(combined)


def final_answer(histograms: Container[str]) -> str | None:
    """Return the one among these histograms that outcomes are also totalled by: the decisions, or else the classes."""
    return next((name for name in ("decision", "class") if name in histograms), None)


class Moments(NamedTuple):
    """The mean and the standard deviation of an input."""

    mean: float
    spread: float


def input_moments(watched: WatchedInput, totals: Totals) -> Moments | None:
    """Return the mean and the standard deviation of a numeric input, or None if no row has an amount."""
    n_present = float(input_bins(watched).read(totals)[: watched.value_cells].sum())
    if not n_present:
        return None
    mean_offset = totals.get(f"sum{watched.input}_0", 0.0) / n_present
    mean_square = totals.get(f"squares{watched.input}_0", 0.0) / n_present
    variance = max(0.0, mean_square - mean_offset * mean_offset)
    return Moments(watched.centre + mean_offset, math.sqrt(variance))


def count_totals(
    model: Model,
    baselines: Baselines,
    encoded: Floats,
    target: Floats | None,
    period_of_row: Ints | None = None,
    weights: Floats | None = None,
    raw_scores: Floats | None = None,
) -> list[Totals]:
    """Count rows in the bins of the baselines, and return the totals of each period.

    Periods are numbered from 0. Without `period_of_row` there is only one. Raw scores are computed unless given.
    """
    only_bin = np.zeros(len(encoded), np.intp)
    tally = _Tally(only_bin if period_of_row is None else period_of_row, weights)
    leaves = model.walker.leaves(encoded) if model.is_single_tree else None
    if raw_scores is None:
        raw_scores = model.raw_scores(encoded) if leaves is None else model.node_scores.take(leaves, 0)

    tally.add("rows", only_bin)
    for watched in baselines.watched:
        feature = model.features[watched.input]
        values = feature.prepare(np.ascontiguousarray(encoded[:, watched.input]))
        bins = _bin_of_each_value(watched, feature, values)
        tally.add(input_bins(watched).name, bins)
        if watched.edges:
            is_summed = (bins < watched.value_cells) & (np.abs(values) < HUGE)
            offsets = np.where(is_summed, values - watched.centre, 0.0)
            tally.add(f"sum{watched.input}", only_bin, offsets)
            tally.add(f"squares{watched.input}", only_bin, offsets * offsets)

    bands = np.searchsorted(baselines.score_edges, watched_scores(model, raw_scores))
    tally.add("band", bands)
    segments = bands
    if leaves is not None:
        segments = model.rule_numbers[leaves]
        tally.add("rule", segments)
    answers = {}
    if model.classes:
        answers["class"] = model.class_indices(raw_scores)
    if model.decisions:
        outcomes, positions = decide_rows(model, encoded, raw_scores)
        bin_of_outcome = np.searchsorted(decision_words(model), [outcome.decision for outcome in outcomes])
        answers["decision"] = bin_of_outcome[positions]
    for name, bins in answers.items():
        tally.add(name, bins)

    if target is not None:
        known = (~np.isnan(target)).astype(np.float64)
        hits = _hits(model, raw_scores, target)
        tally.add("known", segments, known)
        tally.add("hits", segments, hits)
        tally.add("hitsquares", segments, hits * hits)
        if answer := final_answer(answers):
            tally.add(f"{answer}known", answers[answer], known)
            tally.add(f"{answer}hits", answers[answer], hits)
    return tally.by_period


class _Tally:
    """Collects the totals of each period, one histogram at a time."""

    def __init__(self, period_of_row: Ints, weights: Floats | None) -> None:
        self._period_of_row = period_of_row
        self._weights = weights
        self._n_periods = int(period_of_row.max(initial=0)) + 1
        self.by_period: list[Totals] = [{} for _ in range(self._n_periods)]

    def add(self, name: str, bin_of_row: Ints, amounts: Floats | None = None) -> None:
        """Add a histogram, in which each row counts for its amount, or else for 1, times its weight."""
        if self._weights is not None:
            amounts = self._weights if amounts is None else amounts * self._weights
        n_bins = int(bin_of_row.max(initial=0)) + 1
        if self._n_periods > 1:
            sums = np.bincount(self._period_of_row * n_bins + bin_of_row, amounts, self._n_periods * n_bins)
        elif n_bins == 1 and amounts is not None:
            sums = amounts.sum(keepdims=True)  # far quicker than counting into one bin
        else:
            sums = np.bincount(bin_of_row, amounts, n_bins)
        for position in np.flatnonzero(sums).tolist():
            period, bin_index = divmod(position, n_bins)
            self.by_period[period][f"{name}_{bin_index}"] = float(sums[position])


def _bin_of_each_value(watched: WatchedInput, feature: Feature, values: Floats) -> Ints:
    if watched.edges:
        bins = np.searchsorted(watched.edges, values)
        for bin_index, special_codes in enumerate(watched.codes, watched.value_cells):
            bins[np.isin(values, special_codes)] = bin_index
        bins[np.isnan(values)] = watched.cells - 1
        return bins
    # The table has an entry for each category's code, then one for unseen categories, and last one for missing.
    n_common = len(watched.categories)
    rarer_bin, unseen_bin, missing_bin = range(n_common, watched.cells)
    bin_of_code = np.full(len(feature.categories) + 2, rarer_bin)
    bin_of_code[watched.categories] = np.arange(n_common)
    bin_of_code[-2:] = unseen_bin, missing_bin
    codes = np.where(np.isnan(values), -1, values).astype(np.intp)
    return bin_of_code.take(codes)


def _hits(model: Model, raw_scores: Floats, target: Floats) -> Floats:
    """Return each row's outcome as a number to be summed, which is 0 where it is not known."""
    if not model.classes:
        return np.nan_to_num(target)
    counted_class = model.class_indices(raw_scores) if model.positive is None else model.positive
    return np.asarray(target == counted_class, np.float64)
