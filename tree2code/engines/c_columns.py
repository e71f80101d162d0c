"""Gets whole output columns from generated C, whose own functions mostly take one row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cffi import FFI
from numpy.typing import NDArray

from tree2code.backends.program import Program
from tree2code.backends.rendering import render

# Each takes the rows, their number, and an array to fill. The arrays are bytes, so that one pointer type serves all.
COLUMN_FUNCTIONS = ("leaves_of_rows", "contributions_of_rows", "cells_by_function", "cells_by_deciding")
_MOST_ROWS_ONE_BY_ONE = 100


def declarations(functions: Sequence[str]) -> str:
    """Return what cffi needs to know of some functions that have the arguments of `COLUMN_FUNCTIONS`."""
    return "".join(f"void {function}(char *, size_t, char *);" for function in functions)


def column_source(program: Program, name: str) -> str:
    """Return C that defines those of `COLUMN_FUNCTIONS` which the program has outputs for."""
    return render("engines/columns.c.j2", program=program, name=name)


class _Texts(dict[int, str | None]):
    """The texts of a loaded library by address, each read when it is first met."""

    def __init__(self, ffi: FFI) -> None:
        super().__init__({0: None})
        self._ffi = ffi

    def __missing__(self, address: int) -> str | None:
        text = self._ffi.string(self._ffi.cast("char *", address))
        assert isinstance(text, bytes)
        return self.setdefault(address, text.decode(errors="replace"))


class CellReader:
    """Reads the cells that a loaded library fills: an integer or a text's address for each of the policy's columns."""

    def __init__(self, ffi: FFI, program: Program) -> None:
        self._texts = _Texts(ffi)
        self._outputs = {column: output for output in program.policy_outputs for column in output.columns}
        self._positions = {column: position for position, column in enumerate(self._outputs)}

    def blank_cells(self, n_rows: int) -> NDArray[np.intp]:
        """Return the array for the library to fill."""
        return np.zeros((n_rows, len(self._outputs)), np.intp)

    def columns(self, cells: NDArray[np.intp], names: Sequence[str] | None = None) -> dict[str, NDArray[Any]]:
        """Return the named columns, or else all of them, as the model gives them."""
        return {name: self._column(name, cells[:, self._positions[name]]) for name in names or self._outputs}

    def _column(self, name: str, cells: NDArray[np.intp]) -> NDArray[Any]:
        output = self._outputs[name]
        if output.kind == "integer":
            return np.where(cells == 0, np.array(None), cells) if output.is_optional else cells.astype(np.int64)
        if len(cells) <= _MOST_ROWS_ONE_BY_ONE:
            return self._texts_at(cells)
        distinct = np.unique(cells)
        return self._texts_at(distinct).take(distinct.searchsorted(cells))

    def _texts_at(self, addresses: NDArray[np.intp]) -> NDArray[np.object_]:
        return np.array([self._texts[address] for address in addresses.tolist()], object)
