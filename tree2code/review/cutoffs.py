"""A two-class tree's probabilities and its cut-off: calibration, and tuning."""

from dataclasses import replace

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Cutoff, Floats, Link, Model
from tree2code.ir.metrics import cutoff_table
from tree2code.ir.policy import WAYS_TO_A_CUTOFF, Deciding
from tree2code.training.thresholds import short_thresholds


def with_cutoff(model: Model, deciding: Deciding) -> Model:
    """Calibrates on the holdout counts, and then sets the cut-off. Without either, the model is unchanged."""
    ways = [getattr(deciding, way) for way in WAYS_TO_A_CUTOFF]
    if deciding.calibration is None and all(way is None for way in ways):
        return model
    if model.positive is None or not model.is_single_tree:
        raise Tree2CodeError("Calibration and cut-offs are for a single tree with two classes. Leave them out.")
    tree, values = model.only_tree, model.outputs(model.node_scores)
    if deciding.calibration:
        if not tree.holdout or tree.holdout.totals is None or not tree.holdout.totals[0].all():
            raise Tree2CodeError(
                "Calibration needs rows of both classes that the tree was not grown on. Pass --holdout."
            )
        rows, hits = tree.holdout.rows[tree.leaves], tree.holdout.totals[tree.leaves, model.positive]
        fit = _platt if deciding.calibration == "platt" else _isotonic
        risks = fit(values[:, model.positive], values[tree.leaves, model.positive], rows.astype(np.float64), hits)
        values = np.column_stack([1 - risks, risks] if model.positive else [risks, 1 - risks])
    tree = replace(tree, value=values, first_score=0)
    model = replace(model, trees=(tree,), base=(0.0, 0.0), divisor=1.0, link=Link(), cutoff=None)
    assert model.positive is not None
    if any(way is not None for way in ways):
        threshold = _tuned(model, deciding) if deciding.cutoff is None else deciding.cutoff
        model = replace(model, cutoff=Cutoff(model.positive, threshold, model.positive))
    settings = {**model.record.get("settings", {}), "calibration": deciding.calibration}
    return replace(model, record={**model.record, "settings": settings})


def _platt(asked: Floats, risks: Floats, rows: Floats, hits: Floats) -> Floats:
    """A logistic curve in the log-odds, fitted to Platt's softened targets by Newton's method."""

    def design(risk: Floats) -> Floats:
        clipped = np.clip(risk, 1e-3, 1 - 1e-3)
        return np.column_stack([np.log(clipped / (1 - clipped)), np.ones(len(risk))])

    positives, negatives = hits.sum(), (rows - hits).sum()
    wanted = hits * (positives + 1) / (positives + 2) + (rows - hits) / (negatives + 2)
    inputs, weights = design(risks), np.zeros(2)
    for _ in range(50):
        fitted = Link("sigmoid")(inputs @ weights)
        curvature = inputs.T * (rows * fitted * (1 - fitted)) @ inputs + 1e-9 * np.eye(2)
        weights += np.linalg.solve(curvature, inputs.T @ (wanted - rows * fitted))
    if weights[0] < 0:  # it must not turn the order of the rules around
        return np.full(len(asked), wanted.sum() / rows.sum())
    return Link("sigmoid")(design(asked) @ weights).round(12)  # so that a platform's last digit cannot show


def _isotonic(asked: Floats, risks: Floats, rows: Floats, hits: Floats) -> Floats:
    """Pools neighbouring rules until their observed rates rise with their probabilities."""
    knots, level = np.unique(risks[rows > 0], return_inverse=True)
    pools: list[tuple[float, float, int]] = []
    for count, hit in zip(np.bincount(level, rows[rows > 0]), np.bincount(level, hits[rows > 0]), strict=True):
        pool = (float(count), float(hit), 1)
        while pools and pools[-1][1] * pool[0] >= pool[1] * pools[-1][0]:
            last = pools.pop()
            pool = (pool[0] + last[0], pool[1] + last[1], pool[2] + last[2])
        pools.append(pool)
    return np.interp(asked, knots, [hit / count for count, hit, size in pools for _ in range(size)])


def _tuned(model: Model, deciding: Deciding) -> float:
    if (table := cutoff_table(model)) is None:
        raise Tree2CodeError("Tuning a cut-off needs rows with their outcomes. Pass --data and --target.")
    # Position 0 declines everyone; position k approves the rows of the k lowest probabilities.
    approved, missed = np.append(0, table.rows), np.append(0, table.positives)
    caught, declined = missed[-1] - missed, approved[-1] - approved
    if deciding.recall is not None:
        choice = np.flatnonzero(caught >= deciding.recall * missed[-1])[-1]
    elif deciding.approval_rate is not None:
        choice = np.flatnonzero(approved >= deciding.approval_rate * approved[-1])[0]
    elif deciding.cost_ratio is not None:
        choice = np.argmin(deciding.cost_ratio * missed + declined - caught)
    else:
        choice = np.argmax(2 * caught / np.maximum(declined + missed[-1], 1))
    edges = np.concatenate([[-1.0], table.probabilities, [2.0]])
    return min(1.0, float(short_thresholds(edges[choice, None], edges[choice + 1, None])[0]))
