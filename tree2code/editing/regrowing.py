"""Grows new branches on a draft, in the way that the model's own tree was grown, and within its rule budget."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.metrics import THIN_RULE_ROWS
from tree2code.editing.directions import declared_directions
from tree2code.editing.draft import Draft
from tree2code.editing.questions import banned_inputs
from tree2code.editing.rates import count_rates
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.metadata import Settings
from tree2code.ir.policy import special_codes_of
from tree2code.tables import Dataset
from tree2code.training.guided.search import MAX_GUIDED_RULES
from tree2code.training.regrowing import grow_like, growth_settings_of
from tree2code.wording import words


def prepare_to_grow(model: Model, data: Dataset) -> tuple[Model, Dataset]:
    """Return the model and the table as the trainer must see them to find new splits.

    The policy may have come after the tree. So its directions join the settings, and its special codes the inputs.
    """
    settings = model.provenance.settings or _settings_of_imported_tree(model, data)
    if directions := declared_directions(model):
        of_second_class = -1 if model.positive == 0 else 1
        signs = tuple(of_second_class * directions.get(index, 0) for index in range(len(model.features)))
        settings = structs.replace(settings, monotonic=signs)
    features = tuple(
        replace(feature, special_codes=tuple(sorted(special_codes_of(model.policy, feature))))
        for feature in model.features
    )
    return _with_settings(model, settings), replace(data, features=features)


def _settings_of_imported_tree(model: Model, data: Dataset) -> Settings:
    """Return settings that grow no deeper than the tree, and no thinner rule than it has."""
    tree = model.only_tree
    defaults = growth_settings_of(model)
    leaf_rows = count_rates(tree, data).rows[tree.leaves]
    return Settings(
        criterion=defaults.criterion,
        max_depth=defaults.max_depth,
        min_samples_split=defaults.min_samples_split,
        min_samples_leaf=int(leaf_rows[leaf_rows > 0].min(initial=THIN_RULE_ROWS)),
        min_weight_fraction_leaf=0.0,
        min_impurity_decrease=0.0,
        monotonic=None,
        ccp_alpha=0.0,
        seed=0,
    )


def rule_budget(model: Model) -> int | None:
    """Return the most rules that the tree may be regrown to: the last number that an edit gave, or else training's."""
    for revision in reversed(model.provenance.history):
        if revision.max_rules:
            return revision.max_rules
    settings = model.provenance.settings
    return settings.max_leaf_nodes if settings else None


def regrow(model: Model, data: Dataset, draft: Draft, tops: Sequence[int], budget: int | None) -> None:
    """Grow a branch from each of these leaves of the draft. The model and the table are from `prepare_to_grow`.

    The branches share the rules that the budget leaves, by the weight of their rows. The smallest is grown first,
    and passes on what it does not use.
    """
    settings = model.provenance.settings
    assert settings
    if budget and draft.count_rules() >= budget:
        raise Tree2CodeError(
            f"The tree has {words.count_of(draft.count_rules(), 'rule')} before anything is regrown, which leaves no "
            f"room in a budget of {budget}. Pass a larger --max-rules, or prune elsewhere."
        )
    if budget and budget > MAX_GUIDED_RULES:
        settings = structs.replace(settings, search="cart")
    if budget and not settings.max_leaf_nodes:  # the budget takes the place of what limited the tree's size
        settings = structs.replace(settings, max_depth=None, ccp_alpha=0.0)
    model = _with_settings(model, settings)
    rows_at = {top: draft.rows_at(top, data) for top in tops}
    if banned := banned_inputs(model):
        encoded = data.encoded.copy()
        encoded[:, banned] = np.nan
        data = replace(data, encoded=encoded)

    weight_at = {top: float(data.row_weights()[rows].sum()) for top, rows in rows_at.items() if len(rows)}
    for top in sorted(weight_at, key=weight_at.__getitem__):
        share = weight_at[top] / sum(weight_at.values())
        del weight_at[top]
        max_leaves = None if budget is None else 1 + round(share * (budget - draft.count_rules()))
        if max_leaves != 1:
            draft.graft(top, grow_like(model, data, rows_at[top], max_leaves, draft.depth(top)).tree)


def _with_settings(model: Model, settings: Settings) -> Model:
    return replace(model, provenance=structs.replace(model.provenance, settings=settings))
