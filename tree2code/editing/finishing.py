"""Puts a recounted tree into its model, logs the revision, and derives all that depends on data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import count_rows
from tree2code.derivation import derive
from tree2code.editing.rates import NodeRates, differs, importances_of
from tree2code.editing.table import CountedTable
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Cutoff, Feature, Floats, Link, Model, Tree
from tree2code.ir.metadata import Calibration, Recount, Revision
from tree2code.ir.policy import DecisionPolicy
from tree2code.ir.seal import discard_derived
from tree2code.tables.datasets.training_ranges import with_training_ranges


class NewValues(NamedTuple):
    """The values that a tree's nodes are to have, before any calibration, and how they relate to the real rates."""

    values: Floats
    counted: NodeRates
    is_thin: Bools  # by node: the value is a blend of the rate and the old value
    gave_way: Bools  # by node: it is thin, and a direction holds it off that blend
    min_rows: int


def with_tree(model: Model, tree: Tree) -> Model:
    """Return the model with another tree, whose values are its outputs, and with no decisions or evaluation."""
    cutoff = model.cutoff
    if cutoff and (model.link != Link() or model.n_scores != model.n_outputs):  # it is not on a probability yet
        assert model.positive is not None
        cutoff = Cutoff(score=model.positive, threshold=model.probability_cutoff, above=model.positive)
    base = (0.0,) * model.n_outputs
    features = _with_codes_of(tree, model.features)
    bare = replace(discard_derived(model), rule_leaves=())
    return replace(bare, features=features, trees=(tree,), base=base, divisor=1.0, link=Link(), cutoff=cutoff)


def _with_codes_of(tree: Tree, features: Sequence[Feature]) -> tuple[Feature, ...]:
    """Return the inputs with every special code that the tree routes. Before, only the policy may have listed one."""
    with_codes = list(features)
    for node, codes in tree.exceptions.items():
        feature = with_codes[tree.feature[node]]
        with_codes[tree.feature[node]] = replace(feature, special_codes=tuple(sorted({*feature.special_codes, *codes})))
    return tuple(with_codes)


def finish(
    old: Model, tree: Tree, new: NewValues, table: CountedTable, revision: Revision, rule_leaves: tuple[int, ...] = ()
) -> Model:
    """Return the model with this tree and these values, under its own policy and cut-off, and sealed."""
    model = with_tree(old, replace(tree, value=new.values, first_score=0))
    is_pooled = np.where(new.is_thin, new.gave_way, differs(new.values, new.counted.rates))
    thin = tuple(tree.leaves[new.is_thin[tree.leaves]].tolist())
    pooled = tuple(tree.leaves[is_pooled[tree.leaves]].tolist())
    revision = structs.replace(revision, thin_rules=len(thin), pooled_rules=len(set(pooled) - set(thin)))
    provenance = structs.replace(
        old.provenance,
        weighting=table.weighting,
        selection=None,  # the cross-validation was of another tree, or on other rows
        size_curve=None,
        importances=importances_of(model, table.development, new.counted),
        calibration=_calibration(old, new.values, table),
        data=table.origin,
        measured_before=old.provenance.measured_before or table.origin.role == "refresh",
        notices=old.provenance.notices if table.origin == old.provenance.data else (),
        history=(*old.provenance.history, revision),
        recount=Recount(table.origin.sha256, new.min_rows, thin, pooled),
    )
    features = model.features
    if old.provenance.data is None:  # otherwise the conditions keep their wording, which rests on these ranges
        features = with_training_ranges(features, table.rows.encoded)
    model = replace(
        model,
        features=features,
        trees=(_with_counts(model, table),),
        table_name=old.table_name or table.origin.name,
        rule_leaves=rule_leaves,
        provenance=provenance,
    )
    rows = replace(table.rows, name=table.origin.name, file_sha256=table.origin.file_sha256)
    try:
        derived = derive(model, rows, old.policy, DecisionPolicy(calibration=table.curve))
    except Tree2CodeError as error:
        if old.policy is None:
            raise
        raise Tree2CodeError(
            f"The new model does not fit its policy. {error}{_overall_rate_remark(old, new, table)} "
            "To change the policy first, pass --policy to `import`."
        ) from error
    return replace(derived, table_name=model.table_name)  # the deployed SQL goes on reading the same table


def _overall_rate_remark(old: Model, new: NewValues, table: CountedTable) -> str:
    """Return a sentence if the table as a whole would be declined, since a rule may then have no reason."""
    if old.positive is None or table.curve:  # a curve would move the rate
        return ""
    rate, cutoff = float(new.counted.rates[0, old.positive]), old.probability_cutoff
    if rate <= cutoff:
        return ""
    return f" As one rule, these rows would have a probability of {rate:.4g}, above the cut-off of {cutoff:.4g}."


def _with_counts(model: Model, table: CountedTable) -> Tree:
    counts = count_rows(model, table.development.encoded, table.development.target)
    held_out = table.sample.subset(table.sample.out_of_sample)
    holdout = count_rows(model, held_out.encoded, held_out.target) if len(held_out.encoded) else None
    return replace(model.only_tree, counts=counts, holdout=holdout)


def _calibration(old: Model, values: Floats, table: CountedTable) -> Calibration | None:
    """Return the record of calibration that goes with the new values. If a curve is due, `derive` completes it."""
    if old.provenance.calibration is None:
        return None
    if table.curve:
        return Calibration(table.curve, before=tuple(values[:, 1].tolist()))
    factors = table.weighting.class_factors if table.weighting else ()
    as_grown = values * np.array(factors) if factors else values
    before = as_grown[:, 1] / np.maximum(as_grown.sum(axis=1), np.finfo(float).tiny)
    return Calibration("refresh", table=table.origin.name, before=tuple(before.tolist()))
