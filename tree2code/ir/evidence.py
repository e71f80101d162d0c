"""What the development rows show about each input and each override, for the rule sheet."""

from typing import Literal

from tree2code.ir.policy import Verdict
from tree2code.ir.records import Record

BandKind = Literal["range", "code", "category", "others", "new", "missing"]  # "others" are the rarer values


class Outcomes(Record, frozen=True, array_like=True):
    """Some rows, and how they turned out."""

    rows: int
    weight: float  # the number of rows, if they have no weights
    total: float | None  # the weight of the positive class, or the sum of the target. None if it is not known


class InputBand(Record, frozen=True, array_like=True):
    """The rows that have some values of one input."""

    kind: BandKind
    outcomes: Outcomes
    above: float | None = None  # a range is `above < x <= at_most`, and an end that is open is None
    at_most: float | None = None
    value: float | None = None  # the special code, or the position of the category


class InputBands(Record, frozen=True):
    """All the rows, divided by the values of one input."""

    input: int  # its position among the model's features
    bands: tuple[InputBand, ...]


class OverrideEffect(Record, frozen=True):
    """The rows that one override decides, by the decision that the model alone would have given them."""

    without_it: dict[Verdict, Outcomes]
