"""Decides which counted rows the sheet judges a tree by, and what it calls them.

A tree has counts of the rows that it was developed on, which `sample_role` names: "training", "calibration" or
"sample". Only training rows have a holdout. A format 1 file may hold one for other rows too, which the sheet ignores.
"""

from tree2code.analysis.counting import sample_role
from tree2code.ir import Counts, Model, Tree
from tree2code.ir.evidence import Outcomes
from tree2code.wording.outcomes import combined


def can_have_holdout(model: Model) -> bool:
    """Return whether the model's counted rows are training rows, the only kind that a holdout is drawn from."""
    return sample_role(model) == "training"


def holdout_counts(model: Model, tree: Tree) -> Counts | None:
    """Return the counts of the tree's holdout, or None if it has no real one."""
    return tree.holdout if can_have_holdout(model) else None


def evaluation_counts(model: Model) -> Counts | None:
    """Return the counts to judge a single tree by: the holdout's if it has one, and otherwise its own."""
    holdout = holdout_counts(model, model.only_tree)
    return model.only_tree.counts if holdout is None else holdout


def evaluation_sample_name(model: Model) -> str:
    """Return what the rows of `evaluation_counts` are called, as in "the holdout rows"."""
    return sample_role(model) if holdout_counts(model, model.only_tree) is None else "holdout"


def development_outcomes(model: Model) -> Outcomes | None:
    """Return the number, the weight and the outcomes of all the development rows, if the model records them."""
    by_input = model.evaluation.input_bands
    return combined(band.outcomes for band in by_input[0].bands) if by_input else None
