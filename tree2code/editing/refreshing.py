"""Gives a tree's rules the rates of new rows. The rules, their numbers, the policy and the cut-off stay."""

import numpy as np

from tree2code.editing.directions import ordered_pairs, pool
from tree2code.editing.finishing import NewValues, finish
from tree2code.editing.rates import NodeRates, blend, count_rates, differs, old_values
from tree2code.editing.table import CountedTable
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.document import model_id
from tree2code.ir.metadata import Revision
from tree2code.wording import words


def refresh_rates(model: Model, table: CountedTable, min_rows: int, why: tuple[str, ...]) -> Model:
    """Return the model with each rule's rate in the table.

    A rule with fewer than `min_rows` rows keeps some of its old rate. Rules whose new rates would break a direction
    share their mean.
    """
    tree = model.only_tree
    counted = count_rates(tree, table.development)
    refuse_lone_class(model, counted, min_rows)
    old = old_values(model, table)
    is_thin = counted.rows < min_rows
    pairs = ordered_pairs(model)
    pairs_in_order = pairs.subset(pairs.excess(old) <= 0)  # an imported tree may never have kept the others
    blended = blend(counted.rates, counted.rows, old, min_rows)
    values = pool(blended, counted.weight, np.where(is_thin, 0, 1), pairs_in_order)

    n_rows = len(table.development.target)
    revision = Revision("refresh", model_id(model), table.origin.name, n_rows, why=why, recounted_all=True)
    rule_leaves = tree.leaves[np.argsort(model.rule_numbers[tree.leaves])]
    new = NewValues(values, counted, is_thin, is_thin & differs(values, blended), min_rows)
    return finish(model, tree, new, table, revision, tuple(rule_leaves.tolist()))


def refuse_lone_class(model: Model, counted: NodeRates, min_rows: int) -> None:
    """Refuse rows that are all of one class, unless no rule has enough of them to lose its old rate."""
    present = np.flatnonzero(counted.rates[0])
    if len(model.classes) < 2 or len(present) != 1 or counted.rows[model.only_tree.leaves].max() < min_rows:
        return
    label = words.literal(model.classes[present[0]])
    raise Tree2CodeError(
        f"In every row of the data {words.target(model)} is {label}, so the rules would have rates of 0% or 100%. "
        "Give rows whose outcomes have had time to show."
    )
