"""Telling from XGBoost's thresholds whether a StandardScaler before it was fitted on float32.

The scaler does not record that. But each of XGBoost's thresholds is a value from its training rows, and scaling in
float32 cannot give every float32: near the mean its results lie far apart. If every threshold is such a result, the
scaler very likely computed in float32, the more so if they are its results for round numbers.

So the chance is estimated that thresholds from float64 arithmetic would fit as well by luck, and must be tiny.
"""

from collections.abc import Sequence, Set
from decimal import Decimal

import numpy as np

from tree2code.importers.boundaries import last_true
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedColumn
from tree2code.ir import Floats, Model

_LARGEST_CHANCE = 1e-5
_NEIGHBOURS = np.arange(-16, 17)  # steps from one float32 to the next


def fitted_on_float32(
    model: Model,
    float64_columns: Sequence[DerivedColumn],
    float32_columns: Sequence[DerivedColumn],
    undecided_inputs: Set[int],
) -> bool:
    """Return whether the model's thresholds show that the undecided raw inputs were scaled in float32.

    The two lists have the model's features as the pipeline would compute them in each type.
    """
    split_features = np.concatenate([tree.feature for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    chance = 1.0
    for index in model.used_features:
        in_float64 = float64_columns[index]
        in_float32 = float32_columns[index]
        if not (isinstance(in_float64, ContinuousColumn) and isinstance(in_float32, ContinuousColumn)):
            continue
        if in_float32.input_index not in undecided_inputs or not in_float32.steps:
            continue
        with np.errstate(all="ignore"):
            chances = _chances_of_luck(in_float64, in_float32, np.unique(thresholds[split_features == index]))
        if chances is None:
            return False
        for threshold_chance in chances:
            chance *= threshold_chance
    return chance <= _LARGEST_CHANCE


def _chances_of_luck(
    in_float64: ContinuousColumn, in_float32: ContinuousColumn, thresholds: Floats
) -> list[float] | None:
    """Return the chance of luck for each of one feature's thresholds that only float32 explains.

    If float32 cannot have given one of the thresholds, return None.
    """
    # Our threshold is the last float64 that rounds to below XGBoost's own, its "cut".
    cuts = _round_to_float32(np.nextafter(thresholds, np.inf))
    raw = _first_input_reaching(in_float32, cuts)
    fits_float32 = in_float32(raw) == cuts
    if not fits_float32[1:-1].all():  # the outer two may lie beyond the rows, to part missing from present
        return None
    written = raw.astype(np.float32).astype(str).astype(np.float64)  # 4.4, and not 4.400000095367432
    fits_float64 = (_round_to_float32(in_float64(raw)) == cuts) | (_round_to_float32(in_float64(written)) == cuts)
    is_evidence = fits_float32 & ~fits_float64

    next_cuts = np.nextafter(cuts.astype(np.float32), np.inf).astype(np.float64)
    widths = _first_input_reaching(in_float32, next_cuts) - raw  # of the range of inputs that give each cut
    return [
        _share_of_results(in_float32, value) * _chance_of_round_number(value, width)
        for value, width in zip(raw[is_evidence].tolist(), widths[is_evidence].tolist(), strict=True)
    ]


def _round_to_float32(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)


def _first_input_reaching(column: ContinuousColumn, cuts: Floats) -> Floats:
    """Return, for each cut, the smallest float32 input that the column takes to the cut or beyond."""
    last_below = last_true(lambda raw: column(raw) < cuts, len(cuts))
    return _round_to_float32(np.nextafter(last_below, np.inf))


def _share_of_results(column: ContinuousColumn, raw: float) -> float:
    """Return the share of the float32 values that the column can give, around what it gives for `raw`."""
    results = np.unique(column(raw + _NEIGHBOURS * float(np.spacing(np.float32(raw)))))
    n_steps_spanned = (results[-1] - results[0]) / np.spacing(np.float32(np.abs(results).max()))
    return float(min(1.0, len(results) / (n_steps_spanned + 1)))


def _chance_of_round_number(raw: float, width: float) -> float:
    """Return the chance that a range of this width holds a number with as few decimals as `raw`."""
    last_place = int(Decimal(str(np.float32(raw))).as_tuple().exponent)
    return min(1.0, width / 10.0**last_place)
