"""Checks an ensemble's directions and its use of age, by moving one input of real rows.

An ensemble has too many regions to search. So some rows each take a rising series of amounts, with their other inputs
as they are. A reversal that is found is real, but a rare one can be missed.
"""

from collections.abc import Iterator

import numpy as np

from tree2code.analysis.directions import ELDERLY_AGE
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Finding
from tree2code.ir.policy import Policy
from tree2code.reports.checks.findings import four_digits, kind_of_rows, output_text
from tree2code.wording import words

_MAX_AMOUNTS = 40
_BUDGET = 1_000_000  # for one input: rows times amounts times trees
_FEWEST_ROWS = 20
_MOST_ROWS = 200
_ROUNDING_ERROR = 1e-9  # of the largest output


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
        direction = input_policy.direction
        if direction and (reversal := sweep.describe_reversal(1 if direction == "up" else -1)):
            move = "raise" if direction == "up" else "lower"
            output = "the probability" if model.classes else "the prediction"
            message = (
                f"More {words.input_name(model, feature_index)} should {move} {output}, but {reversal} "
                "Fit the model with a monotone constraint, or delete the `direction`."
            )
            yield Finding("failure", "direction", message)
        if input_policy.is_age and (reversal := sweep.describe_reversal(-1, from_amount=ELDERLY_AGE)):
            yield Finding("failure", "age", f"An age of {ELDERLY_AGE} or more counts against an applicant: {reversal}")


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
        rows = sample.at_most(n_rows).encoded
        self._kind_of_rows = kind_of_rows(model, sample)
        moved = rows.repeat(len(amounts), axis=0)
        moved[:, feature_index] = np.tile(amounts, len(rows))
        self._outputs = model.outputs(model.raw_scores(moved))[:, model.positive or 0].reshape(len(rows), -1)

    def describe_reversal(self, sign: int, from_amount: float = -np.inf) -> str | None:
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
        first, second = (
            f"at {about}{words.value(model, index, amount)} it is {output_text(model, output)}"
            for amount, output in zip(in_brief, self._outputs[row, [low, high]], strict=True)
        )
        tried = words.count_of(len(rising), f"{self._kind_of_rows} row")
        return (
            f"{first}, and {second}, in a real row whose other inputs stay as they are. "
            f"{n_reversed:,} of {tried} that were tried show such a move."
        )
