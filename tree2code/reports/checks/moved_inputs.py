"""Checks an ensemble's directions and its use of age, by moving one input of real rows.

An ensemble has too many regions to search. So some rows each take a rising series of amounts, with their other inputs
as they are. A reversal that is found is real, but a rare one can be missed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tree2code.analysis.directions import ELDERLY_AGE
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Finding
from tree2code.ir.policy import Policy
from tree2code.reports.checks.findings import (
    age_fact,
    describe_move,
    direction_fact,
    four_digits,
    output_text,
    rows_tried,
    with_remedy,
)
from tree2code.wording import words

_MAX_AMOUNTS = 40
_BUDGET = 1_000_000  # for one input: rows times amounts times trees
_FEWEST_ROWS = 20
_MOST_ROWS = 200
_ROUNDING_ERROR = 1e-9  # of the largest output
_CURE = "Fit the model with a monotone constraint"


class _Reversal(NamedTuple):
    """A move against a direction, in words."""

    move: str  # the largest that was found
    extent: str  # a sentence on how many rows show one


def check_moved_inputs(model: Model, sample: Sample, policy: Policy | None) -> Iterator[Finding]:
    """Fail if some row's output moves against a direction of the policy, or rises with an age of 62 or more."""
    if policy is None or not model.has_deciding_score:
        return
    for feature_index in model.used_features:
        feature = model.features[feature_index]
        input_policy = policy.for_input(feature.name)
        if feature.is_categorical or not (input_policy.direction or input_policy.is_age):
            continue
        amounts = _amounts_to_try(model, sample, policy, feature_index)
        if len(amounts) < 2:
            continue
        sweep = _Sweep(model, sample, feature_index, amounts)
        sign = 1 if input_policy.direction == "up" else -1
        if input_policy.direction and (reversal := sweep.describe_reversal(sign)):
            fact = f"{direction_fact(reversal.move, sign, is_declared=True)} {reversal.extent}"
            yield with_remedy("failure", "direction", fact, f"{_CURE}, or delete the `direction`.")
        if input_policy.is_age and (reversal := sweep.describe_reversal(-1, from_amount=ELDERLY_AGE)):
            yield with_remedy("failure", "age", f"{age_fact(reversal.move)} {reversal.extent}", f"{_CURE}.")


def _amounts_to_try(model: Model, sample: Sample, policy: Policy, feature_index: int) -> Floats:
    """Return some of an input's real amounts, ascending, with a threshold of the model between any two."""
    feature = model.features[feature_index]
    amounts = amounts_in(feature, sample.encoded[:, feature_index], policy)
    amounts = np.unique(amounts[np.isfinite(amounts)])
    thresholds = np.unique(np.concatenate([tree.threshold[tree.feature == feature_index] for tree in model.trees]))
    if policy.for_input(feature.name).is_age:
        thresholds = np.union1d(thresholds, [np.nextafter(ELDERLY_AGE, 0)])
    _, first_in_each_gap = np.unique(np.searchsorted(thresholds, amounts), return_index=True)
    amounts = amounts[first_in_each_gap]
    if len(amounts) <= _MAX_AMOUNTS:
        return amounts
    return amounts[np.linspace(0, len(amounts) - 1, _MAX_AMOUNTS).round().astype(np.intp)]


class _Sweep:
    """The outputs of some real rows, at each of a series of amounts of one input."""

    def __init__(self, model: Model, sample: Sample, feature_index: int, amounts: Floats) -> None:
        self._model, self._feature_index, self._amounts = model, feature_index, amounts
        n_rows = int(np.clip(_BUDGET // (len(amounts) * len(model.trees)), _FEWEST_ROWS, _MOST_ROWS))
        tried = sample.at_most(n_rows)
        self._rows_tried = rows_tried(model, tried, sample)
        rows = tried.encoded
        moved = rows.repeat(len(amounts), axis=0)
        moved[:, feature_index] = np.tile(amounts, len(rows))
        self._outputs = model.outputs(model.raw_scores(moved))[:, model.positive or 0].reshape(len(rows), -1)

    def describe_reversal(self, sign: int, from_amount: float = -np.inf) -> _Reversal | None:
        """Return in words how the outputs move against a direction, on a rise to `from_amount` or more, if they do."""
        rising = sign * self._outputs  # these should never fall
        drops = np.where(self._amounts >= from_amount, np.maximum.accumulate(rising, axis=1) - rising, 0)
        n_reversed = int(np.sum(drops.max(axis=1) > _ROUNDING_ERROR * np.abs(rising).max()))
        if not n_reversed:
            return None
        row, high = divmod(int(drops.argmax()), len(self._amounts))
        low = int(rising[row, :high].argmax())
        model, index = self._model, self._feature_index
        amounts = self._amounts[[low, high]].tolist()
        in_brief = [four_digits(model, index, amount) for amount in amounts]
        if in_brief[0] == in_brief[1]:  # a threshold lies between them, and only more digits show it
            in_brief = amounts
        about = "" if in_brief == amounts else "about "
        worded = [f"{about}{words.value(model, index, amount)}" for amount in in_brief]
        outputs = [output_text(model, output) for output in self._outputs[row, [low, high]]]
        extent = f"Changing that input alone shows such a move in {n_reversed:,} of {self._rows_tried}."
        return _Reversal(describe_move(model, index, worded, outputs, sign), extent)
