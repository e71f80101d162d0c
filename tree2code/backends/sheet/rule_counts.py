"""What the counted rows say about one rule."""

from tree2code.analysis.counting import sample_role
from tree2code.analysis.metrics import wilson_interval
from tree2code.ir import Counts, Model
from tree2code.wording.words import count_of, literal, number, target


def evidence(
    model: Model, counts: Counts | None, node: int, predicted: int | None, with_interval: bool = False
) -> str | None:
    """The unweighted rate of the positive class; with more classes, of the predicted one, or else the commonest."""
    if counts is None:
        return None
    rows = int(counts.rows[node])
    reached = count_of(rows, "row")
    if counts.totals is None or not rows:
        return reached
    totals = counts.totals[node]
    if not model.classes:
        return f"the mean of {target(model)} in {reached} is about {number(float(f'{totals[0] / rows:.6g}'))}"
    shown = predicted if model.positive is None else model.positive
    shown = int(totals.argmax()) if shown is None else shown
    hits = float(totals[shown])
    rate = f"{hits / rows:.1%}"
    if with_interval:
        low, high = wilson_interval(hits, rows)
        rate += f"; 95% interval {low:.1%} to {high:.1%}"
    return f"{target(model)} is {literal(model.classes[shown])} in {hits:,.0f} of {reached} ({rate})"


def weighted_rate(model: Model, node: int) -> str | None:
    """The population's rate in a rule of a two-class tree, where rows stand for several."""
    weighted = model.evaluation.weighted_totals
    if model.positive is None or not weighted or not sum(weighted[node]):
        return None
    sample = "holdout" if model.only_tree.holdout else sample_role(model)
    return (
        f"by the weights of its {sample} rows, the rate is {weighted[node][model.positive] / sum(weighted[node]):.1%}"
    )
