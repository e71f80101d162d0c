"""The contributions of many small trees as one table, in which every leaf has a number for every scored input.

A row's sums then stay in vector registers from the first tree to the last. The zeros that fill the table change no bit.
"""

import math

import numpy as np

from tree2code.backends.program import Program
from tree2code.ir import Floats

_LANES = 4  # the doubles in a vector
_MOST_ZEROS = 1_000_000  # more would only slow the compiler


def dense_contributions(program: Program) -> Floats | None:
    """Return the table, as (trees, leaves, vectors, lanes). Return None if it is not needed, or would not pay."""
    if program.contributions is None:
        return None
    tables = program.contributions.trees
    leaves = [program.leaves_by_number(tree_index) for tree_index in range(len(tables))]
    columns = {input.index: position for position, input in enumerate(program.scored_inputs)}
    shape = (len(tables), max(map(len, leaves)), math.ceil(len(columns) / _LANES))
    n_numbers = sum(len(order) * len(table.inputs) for order, table in zip(leaves, tables, strict=True))
    # Adding a vector costs about half as much as adding one number to a sum in memory.
    if math.prod(shape) > 2 * n_numbers or math.prod(shape) * _LANES - n_numbers > _MOST_ZEROS:
        return None
    dense = np.zeros((*shape[:2], shape[2] * _LANES))
    for of_tree, order, table in zip(dense, leaves, tables, strict=True):
        of_tree[: len(order), [columns[index] for index in table.inputs]] = table.values[order]
    return dense.reshape(*shape, _LANES)
