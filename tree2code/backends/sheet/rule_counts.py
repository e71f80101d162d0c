"""Words what the counted rows show about one rule: how many reached it, and their rate or their mean."""

from tree2code.analysis.metrics import wilson_interval
from tree2code.backends.sheet.samples import evaluation_sample_name
from tree2code.ir import Counts, Model
from tree2code.wording import words


def describe_counts(
    model: Model, counts: Counts | None, node: int, predicted_class: int | None, with_interval: bool = False
) -> str | None:
    """Return a phrase such as `BAD is 1 in 90 of 1,797 rows (5.0%)`, or None without counts. No row is weighted.

    The rate is that of the positive class. Without one, it is that of the predicted class, or else of the commonest.
    """
    if counts is None:
        return None
    n_rows = int(counts.rows[node])
    rows = words.count_of(n_rows, "row")
    if counts.totals is None or not n_rows:
        return rows
    totals = counts.totals[node]
    if not model.classes:
        return f"the mean of {words.target(model)} in {rows} is about {words.rounded(totals[0] / n_rows)}"

    if model.positive is not None:
        class_index = model.positive
    elif predicted_class is not None:
        class_index = predicted_class
    else:
        class_index = int(totals.argmax())
    n_in_class = float(totals[class_index])
    rate = f"{n_in_class / n_rows:.1%}"
    if with_interval:
        low, high = wilson_interval(n_in_class, n_rows)
        rate += f"; 95% interval {low:.1%} to {high:.1%}"
    label = words.literal(model.classes[class_index])
    return f"{words.target(model)} is {label} in {n_in_class:,.0f} of {rows} ({rate})"


def weighted_rate_note(model: Model, node: int) -> str | None:
    """Return a note of the rule's weighted rate of the positive class, or None if its rows have no weights."""
    weighted_totals = model.evaluation.weighted_totals
    if model.positive is None or not weighted_totals:
        return None
    class_weights = weighted_totals[node]
    if not sum(class_weights):
        return None
    return _weighted_rate(evaluation_sample_name(model), class_weights[model.positive], sum(class_weights))


def weighted_training_notes(model: Model) -> dict[int, str]:
    """Return the same note of the training rows, by rule number, where `weighted_rate_note` is of the holdout."""
    validation = model.evaluation.validation
    if not (model.evaluation.weighted_totals and model.evaluation.holdout and validation) or validation.band_edges:
        return {}
    training = validation.samples[0]
    return {fit.group: _weighted_rate("training", fit.actual.value * fit.total, fit.total) for fit in training.fit}


def _weighted_rate(sample: str, bad: float, whole: float) -> str:
    weights = f"{words.rounded(bad)} of {words.rounded(whole)}"
    return f"by the weights of its {sample} rows, the rate is {bad / whole:.1%} ({weights})"
