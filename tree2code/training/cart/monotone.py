"""Keeps the bounds that monotone constraints put on the mean of each node.

A child inherits its parent's bounds. If the split is on a constrained feature, the midpoint of the two children's means
becomes the upper bound of one and the lower bound of the other. So no leaf under the first can ever be above a leaf
under the second.

A constraint says nothing about special codes. A node that no amount of a feature can reach is therefore freed from the
bounds that came from that feature, and keeps those of the others.
"""

import numpy as np

from tree2code.ir import Floats
from tree2code.training.cart.assembling import LevelSplits
from tree2code.training.cart.ranking import RankedTable


class MeanBounds:
    """The lowest and the highest mean that each node of a level may have. It starts at the root."""

    def __init__(self, ranked: RankedTable, monotonic: tuple[int, ...]) -> None:
        self._directions = np.take(monotonic, ranked.feature_of_column)
        # The bounds are kept by source. Each constrained column with codes is one, and the others share source 0.
        has_own_source = (self._directions != 0) & (np.arange(len(self._directions)) >= ranked.first_coded)
        self._source_of_column = np.where(has_own_source, has_own_source.cumsum(), 0)
        self._lows = np.full((self._source_of_column.max() + 1, 1), -np.inf)  # (sources, nodes)
        self._highs = -self._lows

    @property
    def tightest(self) -> Floats:
        """The bounds that all the constraints together allow: (2, nodes)."""
        return np.array([self._lows.max(axis=0), self._highs.min(axis=0)])

    def descend(self, splits: LevelSplits, child_values: Floats) -> None:
        """Move on to the level that these splits make, and clip its nodes' values to their bounds, in place."""
        parents = np.tile(splits.node, 2)
        sibling_means = child_values[-1].reshape(2, -1)
        midpoints = np.clip(np.tile((sibling_means / 2).sum(axis=0), 2), *self.tightest[:, parents])
        self._lows = self._lows[:, parents]
        self._highs = self._highs[:, parents]

        is_right = np.concatenate([splits.right_is_smaller, ~splits.right_is_smaller])
        columns = np.tile(splits.column, 2)
        sources = self._source_of_column[columns]
        sets_codes_apart = np.tile(splits.sets_codes_apart, 2)
        directions = np.where(sets_codes_apart, 0, self._directions[columns])
        side = np.where(is_right, directions, -directions)  # 1 if a child must stay above its sibling, -1 if below
        self._lows[sources[side > 0], side > 0] = midpoints[side > 0]
        self._highs[sources[side < 0], side < 0] = midpoints[side < 0]

        is_freed = sets_codes_apart & is_right & (sources > 0)
        self._lows[sources[is_freed], is_freed] = -np.inf
        self._highs[sources[is_freed], is_freed] = np.inf
        _clip_values(child_values, self.tightest)


def _clip_values(values: Floats, mean_bounds: Floats) -> None:
    """Clip each node's mean, or its second class's share, to its bounds, in place."""
    low, high = mean_bounds
    means = values[-1]
    is_clipped = (means < low) | (means > high)
    np.clip(means, low, high, out=means)
    if len(values) == 2:
        values[0, is_clipped] = 1 - means[is_clipped]
