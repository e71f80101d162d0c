"""Tries a draft on its model, and revises it so that the model has the best chance of passing the checks."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.policy import Policy
from tree2code.ir.tree import parent_nodes
from tree2code.policy.adverse import settle_positive_class
from tree2code.policy.applying import apply_policy
from tree2code.policy.training import train_with_policy
from tree2code.reports.checks.blanking import (
    MAX_SHARE_APPROVED_BY_BLANKING,
    blanking_effects,
    declined_rows,
    inputs_to_require,
)
from tree2code.reports.checks.cutoffs import leaf_rates
from tree2code.reports.checks.inputs import check_directions
from tree2code.reports.checks.moved_inputs import check_moved_inputs
from tree2code.reports.drafts.draft import Draft, DraftInput
from tree2code.reports.drafts.protected_columns import LikelyProtected, find_protected
from tree2code.tables import Dataset
from tree2code.training.plan import Plan

_SELDOM_BLANK = 0.01  # as a share of the rows


def revise_for_training(draft: Draft, data: Dataset, plan: Plan) -> Draft:
    """Return the draft without the directions that harm its tree, and with the overrides that stop blanking.

    If no tree can be built, the draft is returned as far as it got. `build` will say what stands in the way.
    """
    with suppress(Tree2CodeError):
        while True:
            policy = draft.to_policy()
            model, rows = train_with_policy(data, plan, policy, policy.decision, None)
            sample = Sample.of_own_rows(model, rows)
            column = _column_with_harmful_direction(model, sample.development, policy)
            if column is None:
                break
            draft = draft.without_direction(column)
        # Each new override changes who is declined, so blanking is tried again.
        while columns := _columns_to_require(model, sample, draft.to_policy()):
            draft = replace(draft, required_columns=(*draft.required_columns, *columns))
    return draft


def _column_with_harmful_direction(model: Model, training: Sample, policy: Policy) -> str | None:
    """Return an input whose direction keeps a rule on one side of the cut-off when its rows are clearly on the other.

    A direction is a monotonic constraint: it caps the leaves on the lower side of a split, and puts a floor under
    those on the higher side. The input to blame is that of the nearest split which bounds the rule in that way.
    """
    tree = model.only_tree
    parents = parent_nodes(tree)
    probabilities = model.node_scores[:, model.positive]
    cutoff = policy.decision.cutoff
    assert cutoff is not None
    for leaf, _, low, high in leaf_rates(model, training):
        is_too_low = probabilities[leaf] <= cutoff < low
        is_too_high = high <= cutoff < probabilities[leaf]
        if not is_too_low and not is_too_high:
            continue
        node = leaf
        while node != 0:
            parent = int(parents[node])
            feature = model.features[int(tree.feature[parent])]
            sets_codes_apart = bool(feature.special_codes) and tree.threshold[parent] == np.inf
            direction = None if sets_codes_apart else policy.for_input(feature.name).direction
            lower_child = tree.left[parent] if direction == "up" else tree.right[parent]
            is_capped = node == lower_child
            if direction and is_capped == is_too_low:
                return feature.name
            node = parent
    return None


def _columns_to_require(model: Model, sample: Sample, policy: Policy) -> list[str]:
    """Return inputs that a declined applicant could gain by leaving blank, so that rows without them are referred.

    Requiring an input that is seldom blank costs little, so all such are returned. Failing those, only the worst
    input is, and only if it would fail the blanking check.
    """
    deciding = apply_policy(model, sample, policy, policy.decision)
    effects = blanking_effects(deciding, declined_rows(deciding, sample))
    is_seldom_blank = np.isnan(sample.encoded).mean(axis=0) <= _SELDOM_BLANK
    required = [effect for effect in effects if is_seldom_blank[effect.feature_index]]
    if not required and effects and effects[0].share > MAX_SHARE_APPROVED_BY_BLANKING:
        required = [effects[0]]
    return [model.features[effect.feature_index].name for effect in required]


def revise_for_imported(draft: Draft, model: Model, rows: EncodedTable) -> Draft:
    """Return the draft with just the model's inputs, the directions that it keeps, and overrides that stop blanking.

    If the draft cannot be applied, it is returned as far as it got. `import` will say what stands in the way.
    """
    draft = replace(draft, protected=_with_protected_inputs(draft, model, rows), is_for_imported=True)
    guesses = {entry.column: entry for entry in draft.inputs}
    inputs = []
    for feature in model.features:
        if feature.name not in draft.banned:
            entry = guesses.get(feature.name, DraftInput(feature.name))
            inputs.append(entry if feature.kind == "number" else replace(entry, direction=None, special_codes=()))
    used = [model.features[index].name for index in model.used_features]
    draft = replace(draft, inputs=inputs, protected_in_use=tuple(name for name in used if name in draft.banned))
    sample = Sample.of_own_rows(model, rows)
    with suppress(Tree2CodeError):
        policy = draft.to_policy()
        model = settle_positive_class(model, None, policy, policy.decision)
        for column, input_policy in policy.inputs.items():
            if input_policy.direction and _breaks_direction(model, sample, Policy(inputs={column: input_policy})):
                draft = draft.without_direction(column)
        if model.can_decide:
            deciding = apply_policy(model, sample, draft.to_policy(), policy.decision)
            declined = declined_rows(deciding, sample)
            required = inputs_to_require(deciding, declined, blanking_effects(deciding, declined))
            names = [model.features[index].name for index in required]
            draft = replace(draft, required_columns=tuple(name for name in names if name not in draft.banned))
    return draft


def _with_protected_inputs(draft: Draft, model: Model, rows: EncodedTable) -> list[LikelyProtected]:
    """Return the table's protected columns under the model's names for them, and any others among its inputs."""
    input_of_column = dict(zip(rows.input_names or (), model.input_positions, strict=False))
    of_table = [entry._replace(column=input_of_column.get(entry.column, entry.column)) for entry in draft.protected]
    known = {entry.column for entry in of_table}
    return of_table + [entry for entry in find_protected(model.features, rows.encoded) if entry.column not in known]


def _breaks_direction(model: Model, sample: Sample, policy: Policy) -> bool:
    check = check_directions if model.is_single_tree else check_moved_inputs
    return any(finding.level == "failure" for finding in check(model, sample, policy))
