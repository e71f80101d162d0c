"""Predictions as a frame of the caller's own library."""

from collections import Counter
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.outputs import output_kind
from tree2code.tables.column_names import find_columns
from tree2code.tables.frames import frame_names
from tree2code.tables.scoring.batches import Batch
from tree2code.tables.scoring.output_columns import ScoredRows
from tree2code.tables.source import Source

Columns = dict[str, NDArray[Any]]


def predictions_as_frame(model: Model, rows: Batch, source: Source, keys: Sequence[str], names: Sequence[str]) -> Any:
    """Return the key columns and then the named outputs. A pandas frame keeps its index, and a dict gives a dict."""
    if clashing := [key for key in keys if key in names]:
        raise Tree2CodeError(f"The key {clashing[0]!r} has the name of an output. Rename that column.")
    scored = ScoredRows(model, rows.encoded)
    outputs = {name: scored.column(name) for name in names}
    integers = {name for name in names if output_kind(model, name) == "integer"}
    if source.frame is None:
        return _in_an_installed_library({key: np.array(rows.carried[key], object) for key in keys} | outputs, integers)
    positions = find_columns(keys, frame_names(source.frame) or [], source.name)
    if isinstance(source.frame, dict):
        columns = list(source.frame.values())
        return {key: columns[position] for key, position in zip(keys, positions, strict=True)} | outputs
    return _beside_keys(source.frame, dict(zip(keys, positions, strict=True)), outputs, integers)


def _beside_keys(native: Any, key_positions: dict[str, int], outputs: Columns, integers: Collection[str]) -> Any:
    import narwhals as nw

    if hasattr(native, "to_struct_array") and not hasattr(native, "to_batches"):  # Arrow's RecordBatch
        native = nw.from_arrow(native, backend="pyarrow").to_native()
    try:
        frame = nw.from_native(native, eager_only=True)
    except nw.exceptions.DuplicateError:
        [(name, _)] = Counter(frame_names(native)).most_common(1)
        raise Tree2CodeError(f"The frame has several columns called {name!r}. Rename all but one.") from None
    except TypeError:
        raise Tree2CodeError(f"A {type(native).__name__} is not a frame of pandas, polars or Arrow.") from None
    scores = _frame(outputs, integers, frame.implementation)
    keys = [frame[:, position].alias(key) for key, position in key_positions.items()]
    result = scores.with_columns(*keys).select(*key_positions, *outputs).to_native()
    if (index := nw.maybe_get_index(frame)) is not None:
        result.index = index
    return result


def _in_an_installed_library(columns: Columns, integers: Collection[str]) -> Any:
    import narwhals as nw

    for library in ("pandas", "polars", "pyarrow"):
        if find_spec(library):
            return _frame(columns, integers, nw.Implementation.from_string(library)).to_native()
    return columns


def _frame(columns: Columns, integers: Collection[str], library: Any) -> Any:
    """Return a narwhals frame. Types are declared, since a column that is all nulls would not show its own."""
    import narwhals as nw

    if library.is_pandas_like():
        pandas = library.to_native_namespace()
        typed = {
            name: pandas.Series(values, dtype="Int64" if name in integers else "str")
            if values.dtype == object
            else values
            for name, values in columns.items()
        }
        return nw.from_native(pandas.DataFrame(typed))
    series = {}
    for name, values in columns.items():
        if values.dtype == object:
            series[name] = nw.new_series(
                name, values.tolist(), nw.Int64 if name in integers else nw.String, backend=library
            )
        else:
            series[name] = nw.new_series(name, np.ascontiguousarray(values), backend=library)
    return nw.from_dict(series, backend=library)
