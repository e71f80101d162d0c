"""A frame whose cells are lists or records gets our own error, whichever library holds it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tree2code import Tree2CodeError
from tree2code.ir import Feature
from tree2code.tables import dataset_from_memory
from tree2code.tables.encoding import encode

LISTS = {"x": [[1], [2, 3]]}
RECORDS = {"x": [{"a": 1}, {"a": 2}]}
FRAMES = {
    "pandas lists": lambda: pd.DataFrame(LISTS),
    "pandas records": lambda: pd.DataFrame(RECORDS),
    "pandas arrays": lambda: pd.DataFrame({"x": [np.ones(1), np.ones(2)]}),
    "pandas lists in Arrow": lambda: pa.table(LISTS).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas records in Arrow": lambda: pa.table(RECORDS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars lists": lambda: pl.DataFrame(LISTS),
    "Arrow lists": lambda: pa.table(LISTS),
    "dict of lists": lambda: LISTS,
    "dict of records": lambda: RECORDS,
}


@pytest.mark.parametrize("name", FRAMES)
def test_nested_cells_are_refused_in_training_and_in_scoring(name):
    frame = FRAMES[name]()
    with pytest.raises(Tree2CodeError, match="a cell must be a number, text or a date"):
        dataset_from_memory(frame, [0, 1], classify=True)
    with pytest.raises(Tree2CodeError, match="a cell must be a number, text or a date"):
        encode([Feature("x")], frame)
