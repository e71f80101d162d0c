"""Where the rules' outputs come from, and so why they may differ from the rates that are counted beside them."""

import numpy as np

from tree2code.analysis.counting import sample_role, uncalibrated_probabilities
from tree2code.ir import Floats, Model
from tree2code.wording import words

_SAME = 5e-4  # closer than this, two rates print alike


def rates_note(model: Model) -> str | None:
    """For the head of the rules. It names only causes that this model has."""
    if not any(tree.counts and tree.counts.totals is not None for tree in model.trees):
        return None
    figures, figure, output = ("Rates", "rate", "probability") if model.classes else ("Means", "mean", "prediction")
    opening = f"{figures} count every row once."
    calibration = "calibration" if model.provenance.calibration else None
    if not _was_grown_on_its_counts(model):
        then = ", and then from calibration" if calibration else ""
        return f"{opening} The outputs are not computed from them: they come from the model as it was given{then}."
    causes = _weights(model)
    before, leaves = _before_calibration(model), model.only_tree.leaves
    was_moved = before is None or not np.allclose(before[leaves], _rates(model)[leaves], atol=_SAME)
    if was_moved and (constrained := _constrained_inputs(model)):
        causes.append(f"the direction constraint on {words.listing(constrained, 'and')}")
    steps = [step for step in (words.listing(causes, "and"), calibration) if step]
    if not steps:
        return f"{opening} A rule's {output} is its training {figure}."
    return f"{opening} A rule's {output} can differ from its training {figure} because of {', and then '.join(steps)}."


def constraint_notes(model: Model) -> dict[int, str]:
    """By leaf, for the rules whose probability a direction constraint is known to have moved."""
    if model.positive is None or not _was_grown_on_its_counts(model) or _weights(model):
        return {}
    if not _constrained_inputs(model) or (before := _before_calibration(model)) is None:
        return {}
    leaves, notes = model.only_tree.leaves, {}
    held, rates = before[leaves, model.positive], _rates(model)[leaves, model.positive]
    final = model.outputs(model.node_scores)[leaves, model.positive]
    for at in np.flatnonzero(np.abs(held - rates) > _SAME):
        note = f"the direction constraint moved its probability from {rates[at]:.1%} to {held[at]:.1%}"
        if abs(final[at] - held[at]) > _SAME:
            note += f", and calibration then to {final[at]:.1%}"
        notes[int(leaves[at])] = note
    return notes


def _was_grown_on_its_counts(model: Model) -> bool:
    provenance = model.provenance
    # An estimator's tree records no table, and `import --data` replaces its counts.
    has_trainers_counts = provenance.records_holdout or provenance.data is None
    is_ours = provenance.source is None and provenance.settings is not None and has_trainers_counts
    counts = model.trees[0].counts
    has_totals = counts is not None and counts.totals is not None
    return is_ours and model.is_single_tree and has_totals and sample_role(model) == "training"


def _weights(model: Model) -> list[str]:
    weighting, causes = model.provenance.weighting, []
    if weighting and weighting.column:
        causes.append(f"the weights in {words.name(weighting.column)}")
    if weighting and weighting.class_weight:
        causes.append("the class weights")
    # Estimators and format 1 do not record row weights. They show at the root, which no constraint moves.
    before = _before_calibration(model)
    if not causes and before is not None and not np.allclose(before[0], _rates(model)[0], rtol=1e-9, atol=1e-12):
        causes.append("the weights of the rows")
    return causes


def _constrained_inputs(model: Model) -> list[str]:
    settings = model.provenance.settings
    if not settings or not settings.monotonic:
        return []
    directions, tested = settings.monotonic, set(model.only_tree.feature.tolist())
    return [words.input_name(model, at) for at, direction in enumerate(directions) if direction and at in tested]


def _rates(model: Model) -> Floats:
    """Each node's share of each class, or its mean."""
    tree = model.only_tree
    assert tree.counts and tree.counts.totals is not None
    return np.asarray(tree.counts.totals / np.maximum(tree.counts.rows[:, None], 1))


def _before_calibration(model: Model) -> Floats | None:
    """Each node's outputs as it was grown. None if they were calibrated and the model has not kept them."""
    if not model.provenance.calibration:
        return model.outputs(model.node_scores)
    if (risks := uncalibrated_probabilities(model)) is None:
        return None
    both = np.column_stack([1 - risks, risks])
    return both if model.positive else both[:, ::-1]
