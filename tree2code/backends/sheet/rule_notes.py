"""Words the notes above the rules, and the note on a rule whose probability a monotone constraint has moved.

A reader expects a rule's probability to equal the training rate that is printed beside it. Row weights, class
weights, monotone constraints and calibration can each make the two differ. These notes name only the causes that
the model really has. The sheet calls a monotone constraint a direction constraint.
"""

from collections.abc import Iterator

import numpy as np

from tree2code.analysis.counting import sample_role, uncalibrated_probabilities
from tree2code.backends.sheet.history import recount_notes, recount_sentence
from tree2code.backends.sheet.reasons import reference_group
from tree2code.backends.sheet.scales import rule_scale_notes
from tree2code.ir import Floats, Model, Tree
from tree2code.wording import words

_PRINTED_PRECISION = 5e-4  # two rates that are closer than this look the same on the sheet


def rule_notes(model: Model) -> Iterator[str]:
    """Yield the notes that open the section Rules."""
    one_rule = "Exactly one rule" if model.is_single_tree else "Exactly one rule of each tree"
    yield f"{one_rule} applies to any row. The numbers in conditions are exact."
    if all(tree.counts is not None and tree.counts.missing is not None for tree in model.trees):
        yield f'"Assumed" marks a route that no {sample_role(model)} row took.'
        if any(model.features[index].special_codes for index in model.used_features):
            yield "The routes of special codes are not marked so, even where no row took them."
    else:
        yield "The model does not record whether training rows took the routes for missing values."
    if any(map(_has_totals, model.trees)):
        figures = "Rates" if model.classes else "Means"
        yield f"{figures} count every row once. {_origin_of_outputs(model)}"
    if not model.is_single_tree:
        return
    if model.decisions and model.policy and model.policy.overrides:
        yield "A rule's decision holds only for rows that meet no policy rule."
    subject = "Probabilities" if model.classes else "Predictions"
    yield f"{subject} have four digits here. Exact outputs, in the appendix, has them all."
    if model.grounds.reference_mean is not None:
        yield _arithmetic_note(model)
    yield from rule_scale_notes(model)


def _arithmetic_note(model: Model) -> str:
    output, unit = ("probability", ", in percentage points") if model.classes else ("prediction", "")
    return (
        f'"Arithmetic" starts from the average {output} of {reference_group(model, model.policy)}, and adds what each '
        f'input does to it{unit}. "The rest" is any other inputs, and rounding.'
    )


def constraint_notes(model: Model) -> dict[int, str]:
    """Return a note for each leaf whose output is known not to be its counted rate, by a direction or by a blend."""
    return recount_notes(model) | _clipping_notes(model)


def _clipping_notes(model: Model) -> dict[int, str]:
    """Return a note for each leaf whose probability a monotone constraint is known to have moved.

    That is known only if no weights could have moved it instead.
    """
    if model.positive is None or not _was_grown_on_its_counts(model):
        return {}
    if _weight_causes(model) or not _constrained_inputs(model):
        return {}
    uncalibrated = _outputs_before_calibration(model)
    if uncalibrated is None:
        return {}
    rates = _counted_rates(model)[:, model.positive]
    constrained = uncalibrated[:, model.positive]
    final = model.outputs(model.node_scores)[:, model.positive]
    leaves = model.only_tree.leaves
    was_moved = np.abs(constrained[leaves] - rates[leaves]) > _PRINTED_PRECISION
    notes = {}
    for leaf in leaves[was_moved].tolist():
        note = f"the direction constraint moved its probability from {rates[leaf]:.1%} to {constrained[leaf]:.1%}"
        if abs(final[leaf] - constrained[leaf]) > _PRINTED_PRECISION:
            note += f", and calibration then to {final[leaf]:.1%}"
        notes[leaf] = note
    return notes


def _origin_of_outputs(model: Model) -> str:
    """Return the sentence that says how the rules' outputs relate to their counted rates or means."""
    if sentence := recount_sentence(model):
        return sentence
    is_calibrated = model.provenance.calibration is not None
    if not _was_grown_on_its_counts(model):
        ending = ", and then from calibration" if is_calibrated else ""
        return f"The outputs are not computed from them: they come from the model as it was given{ending}."

    growth_causes = _weight_causes(model)
    constrained_inputs = _constrained_inputs(model)
    if constrained_inputs and _leaves_may_differ_from_counts(model):
        growth_causes.append(f"the direction constraint on {words.listing(constrained_inputs, 'and')}")
    stages = []
    if growth_causes:
        stages.append(words.listing(growth_causes, "and"))
    if is_calibrated:
        stages.append("calibration")

    output, figure = ("probability", "rate") if model.classes else ("prediction", "mean")
    if not stages:
        return f"A rule's {output} is its training {figure}."
    return f"A rule's {output} can differ from its training {figure} because of {', and then '.join(stages)}."


def _has_totals(tree: Tree) -> bool:
    return tree.counts is not None and tree.counts.totals is not None


def _was_grown_on_its_counts(model: Model) -> bool:
    """Return whether our trainer grew this tree, on the very rows that its counts are of."""
    provenance = model.provenance
    is_from_our_trainer = provenance.source is None and provenance.settings is not None
    # An estimator's tree records no table. A table with no holdout on record is from `import --data`, which recounts.
    has_original_counts = provenance.records_holdout or provenance.data is None
    return (
        is_from_our_trainer
        and has_original_counts
        and model.is_single_tree
        and _has_totals(model.only_tree)
        and sample_role(model) == "training"
    )


def _weight_causes(model: Model) -> list[str]:
    """Return a phrase for each kind of weight that the tree was grown with."""
    causes = []
    weighting = model.provenance.weighting
    if weighting and weighting.column:
        causes.append(f"the weights in {words.name(weighting.column)}")
    if weighting and weighting.class_weight:
        causes.append("the class weights")
    if causes:
        return causes
    # The estimators and format 1 do not record row weights. But weights show at the root, which no constraint moves.
    outputs = _outputs_before_calibration(model)
    if outputs is not None and not np.allclose(outputs[0], _counted_rates(model)[0], rtol=1e-9, atol=1e-12):
        return ["the weights of the rows"]
    return []


def _constrained_inputs(model: Model) -> list[str]:
    """Return the names of the inputs that have a monotone constraint and that the tree tests."""
    settings = model.provenance.settings
    if not settings or not settings.monotonic:
        return []
    tested = set(model.only_tree.feature.tolist())
    constrained = [index for index, direction in enumerate(settings.monotonic) if direction and index in tested]
    return [words.input_name(model, feature_index) for feature_index in constrained]


def _leaves_may_differ_from_counts(model: Model) -> bool:
    outputs = _outputs_before_calibration(model)
    leaves = model.only_tree.leaves
    return outputs is None or not np.allclose(outputs[leaves], _counted_rates(model)[leaves], atol=_PRINTED_PRECISION)


def _counted_rates(model: Model) -> Floats:
    """Return each node's unweighted share of each class, or its unweighted mean."""
    counts = model.only_tree.counts
    assert counts and counts.totals is not None
    return np.asarray(counts.totals / np.maximum(counts.rows[:, None], 1))


def _outputs_before_calibration(model: Model) -> Floats | None:
    """Return each node's outputs as it was grown, or None if they were calibrated and the model has not kept them."""
    if not model.provenance.calibration:
        return model.outputs(model.node_scores)
    positive = uncalibrated_probabilities(model)
    if positive is None:
        return None
    return np.column_stack([1 - positive, positive] if model.positive == 1 else [positive, 1 - positive])
