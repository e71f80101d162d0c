"""Finding a database column whose numbers are on another scale than in training, as when 94,761 was loaded as 94.761.

The view and the model read such a column alike, so they agree, and both are wrong. Only the training range shows it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tree2code.ir import Bools, Feature, Floats, Model

_FEWEST_VALUES = 10  # with fewer, a share of them means nothing


@dataclass
class _RangeCounts:
    """How many of a feature's values were seen so far, and how many of them lay far outside its training range."""

    seen_range: tuple[float, float]
    n_values: int = 0
    n_far: int = 0
    example: float = 0.0  # a typical far value


class RangeCheck:
    """A check, batch by batch, for numeric inputs with most of their values far outside the training range.

    Dates are left out, since they move on as time does.
    """

    def __init__(self, model: Model) -> None:
        self._features = model.features
        self._counts: dict[int, _RangeCounts] = {}
        for index in model.used_features:
            feature = model.features[index]
            if feature.kind == "number" and feature.seen_range:
                self._counts[index] = _RangeCounts(feature.seen_range)

    def add(self, rows: Floats) -> None:
        """Count a batch of encoded rows."""
        for index, counts in self._counts.items():
            feature = self._features[index]
            values = feature.prepare(rows[:, index])
            values = values[~np.isnan(values) & ~np.isin(values, feature.special_codes)]
            far_values = values[_is_far(feature, values, *counts.seen_range)]
            counts.n_values += len(values)
            counts.n_far += len(far_values)
            if len(far_values):
                counts.example = float(np.sort(far_values)[len(far_values) // 2])

    def problems(self, column_names: Sequence[str]) -> Iterator[str]:
        """Yield a message for each input that fails the check. `column_names` has a name for each feature."""
        for index, counts in self._counts.items():
            if counts.n_values >= _FEWEST_VALUES and counts.n_far > counts.n_values / 2:
                low, high = counts.seen_range
                yield (
                    f"{column_names[index]!r} lies outside the training range: {counts.n_far:,} of its "
                    f"{counts.n_values:,} values, such as {counts.example:.10g}, are unlike the {low:,.10g} to "
                    f"{high:,.10g} that training saw. Check its unit, and how its thousands and decimals were loaded."
                )


def _is_far(feature: Feature, values: Floats, low: float, high: float) -> Bools:
    """Return which values lie outside the range from `low` to `high` by a factor of about two or more.

    Drift moves values a little past the range. Another unit moves them by a factor.
    """
    span = high - low
    floor = low / 2 if low > 0 else low - max(span, -low)
    ceiling = high / 2 if high < 0 else high + max(span, high)
    is_far = (values < floor) | (values > ceiling)
    if feature.point_may_group_thousands and feature.whole:
        # A range that starts at 0 holds 94.761 too, but training saw no fractions.
        is_far |= (values != np.round(values)) & (np.abs(values) < 1000)
    return is_far
