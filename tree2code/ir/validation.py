"""What was measured of a model on each of its samples.

Everything but a count of `rows` goes by weight. Every interval is a 95% interval.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from msgspec import field

from tree2code.ir.fairness import Fairness
from tree2code.ir.records import Record

Measure = Literal["auc", "gini", "ks", "brier", "r2", "rmse", "mae", "mean_error", "log_loss", "macro_auc"]
RateName = Literal["bad_rate", "approval_rate", "approved_bad_rate", "accuracy"]
# What a sample is to the model. The model has seen all the outcomes of the first three, and some of a "mixed" sample's.
# "no outcome" is the rest of its own table. An "other" table is none that the model records having learned from.
SampleRole = Literal["training", "calibration", "refresh", "mixed", "holdout", "no outcome", "other"]
# Why the model may have seen a table all the same: it repeats rows of the model's own; it is the model's own file,
# read in another way; the model fits it too well for chance; or it has the name of a table that made the model.
Doubt = Literal["repeats", "file", "fit", "name"]

FEWEST_ROWS = 10  # effective rows, for any interval but that of a rate
BLANK_VALUE = "(blank)"  # the value of the rows that have none, in the column that divides a table into samples


class Estimate(Record, frozen=True, array_like=True):
    """A measured figure and its interval. It has none if the rows are too few, or all alike."""

    value: float
    low: float | None = None
    high: float | None = None

    def side_of(self, expected: float) -> Literal["above", "below"] | None:
        """Return whether the whole interval lies above or below an expected value, if it does either."""
        if self.low is not None and self.low > expected:
            return "above"
        if self.high is not None and self.high < expected:
            return "below"
        return None


class Rate(Record, frozen=True, array_like=True):
    """The share of some rows that are hits, and its interval. Without weights, `hits` and `total` count rows."""

    rows: int
    hits: float
    total: float
    low: float
    high: float

    @property
    def estimate(self) -> Estimate:
        """The rate, with its interval."""
        return Estimate(self.hits / self.total, self.low, self.high)


class GainsBand(Record, frozen=True, array_like=True):
    """The rows whose probabilities run from `lowest` to `highest`, and their bad rate."""

    lowest: float
    highest: float
    bad: Rate


class GainsProgress(NamedTuple):
    """A gains band's lift, and the shares that it and the riskier bands hold. A share of nothing is None."""

    lift: float | None
    rows_so_far: float | None
    bads_so_far: float | None
    goods_so_far: float | None


class GroupFit(Record, frozen=True, array_like=True):
    """What the model expects of the rows of one rule or band, and what they did."""

    group: int  # the rule's number, or the band's position from 0
    rows: int
    expected: float  # their mean probability or prediction
    actual: Estimate  # their bad rate, or their mean outcome
    total: float  # their weight


class ClassFigures(Record, frozen=True, array_like=True):
    """How well one of many classes is predicted. A rate is None if no row is given the class, or has it."""

    precision: Rate | None
    recall: Rate | None


class SampleFigures(Record, frozen=True):
    """All that was measured on one sample. A figure that its rows cannot give is left out."""

    name: str
    role: SampleRole
    rows: int  # those that weigh something
    outcomes: int  # how many of them have one
    table: str | None = None  # the name of the table that they come from
    part: tuple[str, str] | None = None  # a column and its value, if they are only the rows that have it
    weight: str | None = None  # the column of row weights
    weightless: int = 0  # the rows that were left out for a weight of zero
    seen: int = 0  # how many the model was made with, or are copies of those
    doubt: Doubt | None = None
    rates: dict[RateName, Rate] = field(default_factory=dict)
    measures: dict[Measure, Estimate] = field(default_factory=dict)
    gains: tuple[GainsBand, ...] = ()  # from the riskiest down
    fit: tuple[GroupFit, ...] = ()  # of the rules or bands that have rows with outcomes
    classes: tuple[ClassFigures, ...] = ()  # these two are for more than two classes
    confusion: tuple[tuple[int, int, float], ...] = ()  # an actual class, a predicted one, and their rows' weight

    def figure(self, name: Measure | RateName) -> Estimate | Rate | None:
        """Return one of the rates or the measures, or None if the rows cannot give it."""
        figures: dict[str, Estimate | Rate] = dict([*self.rates.items(), *self.measures.items()])
        return figures.get(name)

    def estimate(self, name: Measure | RateName) -> Estimate | None:
        """Return the value and the interval of one of the rates or the measures."""
        figure = self.figure(name)
        return figure.estimate if isinstance(figure, Rate) else figure

    @property
    def expected(self) -> float | None:
        """The mean probability, or the mean prediction, of the rows that have an outcome."""
        total = sum(group.total for group in self.fit)
        return sum(group.expected * (group.total / total) for group in self.fit) if self.fit else None

    @property
    def gains_progress(self) -> list[GainsProgress]:
        """The lift and the running shares at each of the `gains` bands."""
        if not self.gains:
            return []
        rates = [band.bad for band in self.gains]
        overall = self.rates["bad_rate"].estimate.value
        lifts = [rate.estimate.value / overall if overall else None for rate in rates]
        rows = _running_shares([rate.total for rate in rates])
        bads = _running_shares([rate.hits for rate in rates])
        goods = _running_shares([rate.total - rate.hits for rate in rates])
        return [GainsProgress(*figures) for figures in zip(lifts, rows, bads, goods, strict=True)]


def _running_shares(amounts: Sequence[float]) -> list[float | None]:
    running = list(accumulate(amounts))
    return [so_far / running[-1] if running[-1] else None for so_far in running]


class Validation(Record, frozen=True):
    """A model's samples side by side, and its protected groups."""

    samples: tuple[SampleFigures, ...] = ()
    band_edges: tuple[float, ...] | None = None  # a band is `edge < x <= next edge`. None where `fit` is by rule
    fairness: tuple[Fairness, ...] = ()
