"""Tells from XGBoost's thresholds whether a StandardScaler before it was fitted on float32.

The scaler does not record that. But XGBoost cuts at values of its training rows, and float32 arithmetic cannot give
every float32: near the mean its results lie far apart. Thresholds that all land on such results came from it, the
more surely if they are its results for round numbers.
"""

from collections.abc import Sequence, Set
from decimal import Decimal

import numpy as np

from tree2code.importers.boundaries import last_true
from tree2code.importers.pipelines.derived import Continuous, Derived
from tree2code.ir import Floats, Model

_LARGEST_CHANCE = 1e-5  # that thresholds from float64 arithmetic land so by luck
_NEIGHBOURS = np.arange(-16, 17)


def fitted_on_float32(model: Model, wide: Sequence[Derived], narrow: Sequence[Derived], undecided: Set[int]) -> bool:
    """`wide` and `narrow` are the model's inputs as the pipeline computes them in float64 and in float32.

    `undecided` are the raw inputs in question.
    """
    tested = np.concatenate([tree.feature for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    chance = 1.0
    for at in model.used_features:
        in_float64, in_float32 = wide[at], narrow[at]
        if not (isinstance(in_float64, Continuous) and isinstance(in_float32, Continuous)):
            continue
        if in_float32.input not in undecided or not in_float32.steps:
            continue
        with np.errstate(all="ignore"):
            # Our threshold is the last float64 that rounds to below XGBoost's own.
            cuts = np.nextafter(np.unique(thresholds[tested == at]), np.inf).astype(np.float32).astype(np.float64)
            raw = _first_reaching(in_float32, cuts)
            lands = in_float32(raw) == cuts
            if not lands[1:-1].all():  # the outer two may lie beyond the rows, to part missing from present
                return False
            written = raw.astype(np.float32).astype(str).astype(np.float64)  # 4.4, and not 4.400000095367432
            explained = (in_float64(raw).astype(np.float32) == cuts) | (in_float64(written).astype(np.float32) == cuts)
            telling = lands & ~explained
            widths = _first_reaching(in_float32, np.nextafter(cuts.astype(np.float32), np.inf).astype(np.float64)) - raw
            for value, width in zip(raw[telling].tolist(), widths[telling].tolist(), strict=True):
                chance *= _share_of_results(in_float32, value) * _chance_of_as_round(value, width)
    return chance <= _LARGEST_CHANCE


def _first_reaching(column: Continuous, cuts: Floats) -> Floats:
    """For each cut, the smallest float32 input that the column takes to the cut or beyond."""
    last_below = last_true(lambda raw: column(raw) < cuts, len(cuts))
    return np.nextafter(last_below, np.inf).astype(np.float32).astype(np.float64)


def _share_of_results(column: Continuous, raw: float) -> float:
    """The share of the float32 values that the column can give, around what it gives for `raw`."""
    results = np.unique(column(raw + _NEIGHBOURS * float(np.spacing(np.float32(raw)))))
    spanned = (results[-1] - results[0]) / np.spacing(np.float32(np.abs(results).max()))
    return float(min(1.0, len(results) / (spanned + 1)))


def _chance_of_as_round(raw: float, width: float) -> float:
    """The chance that a range of this width holds a number that is as round as `raw`."""
    last_place = int(Decimal(str(np.float32(raw))).as_tuple().exponent)
    return min(1.0, width / 10.0**last_place)
