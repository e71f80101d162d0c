"""Words single figures of a sample, as the cells of the validation tables."""

from collections.abc import Callable, Iterator, Sequence

from tree2code.ir import Model
from tree2code.ir.validation import Estimate, Measure, Rate, RateName, SampleFigures
from tree2code.wording import words

NONE = "none"
_SAMPLES_TO_A_TABLE = 3
_ON_A_SCALE_TO_ONE = ("auc", "gini", "ks", "r2", "macro_auc")
_TITLES: dict[Measure | RateName, str] = {
    "bad_rate": "Bad rate",
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "brier": "Brier score",
    "approval_rate": "Approval rate",
    "approved_bad_rate": "Bad rate of the approved",
    "r2": "R-squared",
    "rmse": "RMSE",
    "mae": "MAE",
    "mean_error": "Mean error",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "macro_auc": "Macro AUC",
}


def figure_names(model: Model) -> tuple[Measure | RateName, ...]:
    """Return the figures that this kind of model is judged by, in the order in which they are shown."""
    if model.can_decide:
        return ("bad_rate", "auc", "gini", "ks", "brier", "approval_rate", "approved_bad_rate")
    return ("accuracy", "log_loss", "macro_auc") if model.classes else ("r2", "rmse", "mae", "mean_error")


def figure_title(model: Model, name: Measure | RateName) -> str:
    """Return what a figure is called. Without a policy's decisions, only the cut-off approves."""
    if name in ("approval_rate", "approved_bad_rate") and not model.decisions:
        return f"{_TITLES[name]}, by the cut-off"
    return _TITLES[name]


def figure_cell(sample: SampleFigures, name: Measure | RateName, with_interval: bool = True) -> str:
    """Return one of a sample's figures. A rate has its counts on a second line."""
    figure = sample.figure(name)
    if figure is None:
        return NONE
    if isinstance(figure, Rate):
        return rate_cell(sample, figure, with_interval)
    as_text = four_decimals if name in _ON_A_SCALE_TO_ONE else words.rounded
    return estimate_text(figure, as_text) if with_interval else as_text(figure.value)


def rate_cell(sample: SampleFigures, rate: Rate | None, with_interval: bool = True) -> str:
    """Return a rate, and under it the counts that give it: "3.5% (2.0% to 6.1%)" and "12 of 340"."""
    if rate is None:
        return NONE
    estimate = rate.estimate if with_interval else Estimate(rate.estimate.value)
    return f"{estimate_text(estimate, words.percent)}\n{counts_text(sample, rate.hits, rate.total)}"


def estimate_text(estimate: Estimate, as_text: Callable[[float], str]) -> str:
    """Return a figure, and in brackets its interval if it has one."""
    if estimate.low is None or estimate.high is None:
        return as_text(estimate.value)
    return f"{as_text(estimate.value)} ({as_text(estimate.low)} to {as_text(estimate.high)})"


def counts_text(sample: SampleFigures, hits: float, total: float) -> str:
    """Return "12 of 340", or for weighted rows "weight 30.5 of 812"."""
    counts = f"{amount(sample, hits)} of {amount(sample, total)}"
    return f"weight {counts}" if sample.weight else counts


def amount(sample: SampleFigures, weight: float) -> str:
    """Return the weight of some rows, which is their number if the sample has no weights."""
    return words.rounded(weight) if sample.weight else f"{round(weight):,}"


def four_decimals(figure: float) -> str:
    """Return a figure whose best value is 1, so that those in a column line up."""
    return f"{round(figure, 4) + 0.0:.4f}" if abs(figure) < 0.99995 else words.rounded(figure)


def sample_name(sample: SampleFigures) -> str:
    """Return a sample's name, on one line. One that is only a column's value is shown with the column."""
    name = sample.name
    if sample.part and name == sample.part[1]:
        name = " ".join(sample.part)
    return name if name.isprintable() else words.quoted(name)


def a_few_at_a_time(samples: Sequence[SampleFigures]) -> Iterator[Sequence[SampleFigures]]:
    """Yield the samples in groups that fit side by side on paper."""
    for start in range(0, len(samples), _SAMPLES_TO_A_TABLE):
        yield samples[start : start + _SAMPLES_TO_A_TABLE]
