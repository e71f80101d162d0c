"""Functions of one raw score: bands, calibration curves and points.

Every language must get the same bits from them. So none has the form `a * b + c`, which a compiler may fuse into one
operation, and only a probability passes through `exp`.
"""

from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tree2code.ir.arrays import Floats, Ints
from tree2code.ir.links import Link

_Value = TypeVar("_Value")


class _Scale(Struct, frozen=True, forbid_unknown_fields=True, tag=str.lower, tag_field="kind"):
    """A function of a raw score. Its file names its kind."""


class Bands(_Scale, Generic[_Value], frozen=True):
    """A value for each band of scores. The first band is `score <= edges[0]`, and the last has no upper edge."""

    edges: tuple[float, ...]
    values: tuple[_Value, ...]

    def __post_init__(self) -> None:
        if len(self.values) != len(self.edges) + 1 or not np.all(np.diff([-np.inf, *self.edges, np.inf]) > 0):
            raise ValueError("bands need rising edges, and one more value than edges")

    def __call__(self, scores: Floats) -> NDArray[Any]:
        values = np.array(self.values, object if isinstance(self.values[0], str) else None)
        return values.take(np.searchsorted(self.edges, scores))


class Logistic(_Scale, frozen=True):
    """The probability `1 / (1 + exp(-slope * (score + shift)))`."""

    slope: float
    shift: float

    def __call__(self, scores: Floats) -> Floats:
        return Link("sigmoid")(self.slope * (scores + self.shift))


class Linear(_Scale, frozen=True):
    """The whole points `floor(intercept - score / step)`. The intercept holds the half that rounds to the nearest."""

    intercept: float
    step: float  # the raw score that costs one point

    def __call__(self, scores: Floats) -> Ints:
        return np.floor(self.intercept - scores / self.step).astype(np.int64)


class Curve(Struct, frozen=True, forbid_unknown_fields=True):
    """An ensemble's calibration. It takes the place of the link, and gives one of two classes its probability."""

    score: int  # the raw score that it reads
    class_index: int
    shape: Logistic | Bands[float]

    def __call__(self, raw: Floats) -> Floats:
        probabilities = self.shape(raw[:, self.score])
        columns = [probabilities, 1.0 - probabilities]
        return np.column_stack(columns if self.class_index == 0 else columns[::-1])
