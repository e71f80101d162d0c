"""Gets whole output columns from generated C, whose own functions mostly take one row."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from cffi import FFI
from numpy.typing import NDArray

from tree2code.backends.program import Program
from tree2code.backends.rendering import render

# Each takes the rows, their number, and an array to fill. The arrays are bytes, so that one pointer type serves all.
COLUMN_FUNCTIONS = ("leaves_of_rows", "contributions_of_rows", "cells_by_function", "cells_by_deciding")
_MOST_ROWS_ONE_BY_ONE = 50


def declarations(functions: Sequence[str]) -> str:
    """Return what cffi needs to know of some functions that have the arguments of `COLUMN_FUNCTIONS`."""
    return "".join(f"void {function}(char *, size_t, char *);" for function in functions)


def column_source(program: Program, name: str) -> str:
    """Return C that defines those of `COLUMN_FUNCTIONS` which the program has outputs for."""
    return render("engines/columns.c.j2", program=program, name=name)


class _Texts(dict[int, NDArray[np.object_]]):
    """The texts of a loaded library by address, each as a column of one row. A text is read when it is first met."""

    def __init__(self, ffi: FFI) -> None:
        super().__init__({0: np.array([None])})
        self._ffi = ffi

    def __missing__(self, address: int) -> NDArray[np.object_]:
        text = self._ffi.string(self._ffi.cast("char *", address))
        assert isinstance(text, bytes)
        return self.setdefault(address, np.array([text.decode(errors="replace")], object))


class CellReader:
    """Reads the cells that a loaded library fills: an integer or a text's address for each of the policy's columns."""

    def __init__(self, ffi: FFI, program: Program) -> None:
        self._texts = _Texts(ffi)
        outputs = {column: output for output in program.policy_outputs for column in output.columns}
        self._positions = {column: position for position, column in enumerate(outputs)}
        self._integers = {column: output for column, output in outputs.items() if output.kind == "integer"}

    def blank_cells(self, n_rows: int) -> NDArray[np.intp]:
        """Return the array for the library to fill."""
        return np.zeros((n_rows, len(self._positions)), np.intp)

    def columns(self, cells: NDArray[np.intp], names: Iterable[str] | None = None) -> dict[str, NDArray[Any]]:
        """Return the named columns, or else all of them, as the model gives them."""
        return {name: self._column(name, cells) for name in names or self._positions}

    def _column(self, name: str, cells: NDArray[np.intp]) -> NDArray[Any]:
        position = self._positions[name]
        if name in self._integers:
            numbers = cells[:, position].astype(np.int64)
            return np.where(numbers == 0, np.array(None), numbers) if self._integers[name].is_optional else numbers
        if len(cells) == 1:  # as a service calls it, where each call of NumPy costs as much as all of the C
            return self._texts[cells.item(position)].copy()
        addresses = np.ascontiguousarray(cells[:, position])
        if 0 < len(cells) <= _MOST_ROWS_ONE_BY_ONE:
            return self._texts_at(addresses)
        ordered = np.sort(addresses)
        distinct = np.concatenate([[0], ordered[np.diff(ordered, prepend=0) != 0]])
        return self._texts_at(distinct).take(distinct.searchsorted(addresses))

    def _texts_at(self, addresses: NDArray[np.intp]) -> NDArray[np.object_]:
        return np.concatenate([self._texts[address] for address in addresses.tolist()])
