"""Keeps the tables of contributions in generated code to a size that a compiler can take."""

from collections.abc import Sequence

import numpy as np

from tree2code.backends.lowering import program_of
from tree2code.backends.program import Program
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.outputs import is_contribution_column, output_names

MOST_CONTRIBUTIONS = 10_000_000


def source_program(model: Model, outputs: Sequence[str] = ()) -> Program:
    """Return the program to write as source code. One that would be too large is refused before it is lowered."""
    asks_for_contributions = any(map(is_contribution_column, output_names(model, outputs)))
    if model.decisions and model.decisions.by_score:
        _check_size(model, "reasons", "import it with a policy that does not decide, or with none")
    elif asks_for_contributions:
        _check_size(model, "contributions", "leave contributions out of --outputs")
    return program_of(model, outputs)


def _check_size(model: Model, purpose: str, way_out: str) -> None:
    count = sum(len(tree.leaves) * len(np.unique(tree.feature[tree.splits])) for tree in model.trees)
    if count > MOST_CONTRIBUTIONS:
        raise Tree2CodeError(
            f"The code for the model's {purpose} would hold {count:,} numbers, one for each leaf and each input of its "
            f"tree, and the limit is {MOST_CONTRIBUTIONS:,}. Fit fewer or smaller trees, or {way_out}. "
            f"`tree2code predict` gives {purpose} for a model of any size."
        )
