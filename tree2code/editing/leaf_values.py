"""Gives the leaves of an edited tree their values, and finds the directions that the edits break.

A leaf that the edits touched gets its real rate. Any other keeps its value, if that was counted on the same table.

Training keeps a direction by clipping values, so the real rates of a tree that keeps it may still be out of order.
Such a pair of leaves is not the edits' fault, and is pooled. A pair is their fault if its real rates are out of order,
and those of the old leaves that it comes from were not.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tree2code.analysis.metrics import THIN_RULE_ROWS
from tree2code.editing.directions import OrderedPairs, ordered_pairs, pool
from tree2code.editing.draft import Draft, leaf_regions
from tree2code.editing.finishing import NewValues, with_tree
from tree2code.editing.rates import NodeRates, blend, count_rates, differs, old_values
from tree2code.editing.table import CountedTable
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Bools, Floats, Ints, Model
from tree2code.ir.tree import parent_nodes

_THIN, _COUNTED, _KEPT = range(3)  # how firmly a leaf holds its value when it is pooled


class Reversal(NamedTuple):
    """Two leaves whose real rates break the direction of an input. The first should not have the higher one."""

    lower: int
    higher: int
    feature_index: int


class Trial(NamedTuple):
    """A draft as a tree, with its values and with what is wrong with it. Nodes are numbered as in that tree."""

    model: Model  # its tree has no values yet
    draft_nodes: list[int]  # the number of each node in the draft
    new: NewValues
    empty_leaves: list[int]  # that the edits left with no rows
    reversals: list[Reversal]  # that the edits caused, the largest first


class LeafValuer:
    """Values the drafts of one model on one table. It works out once what it needs of the model before the edits."""

    def __init__(self, model: Model, table: CountedTable) -> None:
        self._model = model
        self._table = table
        self._values = old_values(model, table)
        self._counted = count_rates(model.only_tree, table.development)
        self._leaf_of_region = {frozenset(region.items()): leaf for leaf, region in leaf_regions(model).items()}
        self._pairs = ordered_pairs(model)
        self.keeps_values = self._values_are_of_table()

    def _values_are_of_table(self) -> bool:
        provenance = self._model.provenance
        if provenance.data is None or provenance.data.sha256 != self._table.origin.sha256:
            return False
        if not (provenance.records_holdout or provenance.is_recounted_on_data):
            return False
        if provenance.calibration and provenance.calibration.before is None:  # format 1 did not keep them
            return False
        # The table's hash does not cover its weights. They show at the root, which no direction moves.
        has_other_weights = differs(self._values, self._counted.rates)[0]
        if has_other_weights and provenance.records_holdout and self._table.origin.weight is None:
            raise Tree2CodeError("The model was trained with row weights that it does not name. Pass --weight.")
        return not has_other_weights

    def try_draft(self, draft: Draft, replaced: Collection[int], regrown: Collection[int] = ()) -> Trial:
        """Value a draft in which the branches of some old nodes were replaced, and some of those by regrowing."""
        tree, draft_nodes = draft.build()
        model = with_tree(self._model, tree)
        counted = count_rates(tree, self._table.development)
        sources = np.array(draft.sources)[draft_nodes]
        old_leaves = self._find_old_leaves(model, draft_nodes, sources, counted)
        is_untouched = old_leaves != LEAF

        is_empty = (counted.rows == 0) & ~is_untouched
        values = np.where(is_empty[:, None], self._values[sources], counted.rates)
        is_thin = np.zeros(len(tree), bool)
        values[is_untouched], is_thin[is_untouched] = self._untouched_values(old_leaves[is_untouched])
        empty_leaves = tree.leaves[is_empty[tree.leaves]].tolist()

        pairs = ordered_pairs(model)
        # An imported tree may never have kept some pairs in order. Those are left as they are.
        pairs = pairs.subset(~self._were_reversed(pairs, sources, replaced, self._values))
        caused = pairs.subset((pairs.excess(values) > 0) & (pairs.excess(counted.rates) > 0))
        caused = caused.subset(~self._were_reversed(caused, sources, replaced, self._counted.rates))
        # The edits are not to blame for a thin rule, or for a pair in one regrown branch, which training would clip.
        is_measured = ~is_thin & ~is_empty
        caused = caused.subset(is_measured[caused.lower] & is_measured[caused.higher])
        is_in_one_branch = sources[caused.lower] == sources[caused.higher]
        caused = caused.subset(~(is_in_one_branch & np.isin(sources[caused.lower], list(regrown))))

        firmness = np.where(is_thin, _THIN, _COUNTED)
        if self.keeps_values:
            firmness[is_untouched] = _KEPT
        pooled = values if len(caused.lower) else pool(values, counted.weight, firmness, pairs)
        is_held = differs(pooled, values)
        if self.keeps_values and self._model.provenance.recount:
            is_held |= np.isin(old_leaves, self._model.provenance.recount.pooled)
        new = NewValues(pooled, counted, is_thin, is_thin & is_held, self._min_rows)
        return Trial(model, draft_nodes, new, empty_leaves, _largest_first(caused, counted.rates))

    def _find_old_leaves(self, model: Model, draft_nodes: list[int], sources: Ints, counted: NodeRates) -> Ints:
        """Return the old leaf that each untouched leaf is, and LEAF for every other node.

        A leaf is untouched if its conditions are as they were, or if a threshold has moved past none of its rows.
        """
        were_leaves = np.isin(draft_nodes, self._model.only_tree.leaves)
        has_same_rows = counted.rows == self._counted.rows[sources]
        has_same_rows &= ~differs(counted.rates, self._counted.rates[sources])
        old_leaves = np.full(len(draft_nodes), LEAF)
        for leaf, region in leaf_regions(model).items():
            if were_leaves[leaf] and has_same_rows[leaf]:
                old_leaves[leaf] = draft_nodes[leaf]
            else:
                old_leaves[leaf] = self._leaf_of_region.get(frozenset(region.items()), LEAF)
        return old_leaves

    @property
    def _min_rows(self) -> int:
        recount = self._model.provenance.recount
        return recount.min_rows if recount else THIN_RULE_ROWS

    def _untouched_values(self, old_leaves: Ints) -> tuple[Floats, Bools]:
        """Return the values that these old leaves go on with, and whether each is a blend."""
        values = self._values[old_leaves]
        if self.keeps_values:
            recount = self._model.provenance.recount
            return values, np.isin(old_leaves, recount.thin if recount else ())
        rates, rows = self._counted.rates[old_leaves], self._counted.rows[old_leaves]
        min_rows = self._min_rows if self._table.origin.holdout is None else 1  # the old values are of these rows too
        is_thin = (rows < min_rows) & differs(self._values, self._counted.rates)[old_leaves]
        return np.where(is_thin[:, None], blend(rates, rows, values, min_rows), rates), is_thin

    def _were_reversed(self, pairs: OrderedPairs, sources: Ints, replaced: Collection[int], values: Floats) -> Bools:
        """Return, for each pair of new leaves, whether it comes from old leaves that had these values out of order."""
        parents = parent_nodes(self._model.only_tree)
        source_of = list(range(len(parents)))
        for node, parent in enumerate(parents.tolist()):  # a parent comes before its children
            if source_of[parent] in replaced:
                source_of[node] = source_of[parent]
        old_pairs = self._pairs.subset(self._pairs.excess(values) > 0)
        reversed_sources = {
            (source_of[lower], source_of[higher])
            for lower, higher in zip(old_pairs.lower, old_pairs.higher, strict=True)
            if source_of[lower] != source_of[higher]
        }
        new_sources = zip(sources[pairs.lower].tolist(), sources[pairs.higher].tolist(), strict=True)
        return np.array([pair in reversed_sources for pair in new_sources], bool)


def _largest_first(pairs: OrderedPairs, rates: Floats) -> list[Reversal]:
    order = np.argsort(-pairs.excess(rates), kind="stable")
    return [Reversal(int(pairs.lower[index]), int(pairs.higher[index]), int(pairs.feature[index])) for index in order]
