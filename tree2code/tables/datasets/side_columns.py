"""The columns of a training file that are read beside the inputs, to divide the rows or to describe them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir import Ints
from tree2code.ir.metadata import Grouping
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.column_names import find_columns, loose_name
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.dividing.group_ids import read_group_ids
from tree2code.tables.dividing.later_rows import choose_boundary
from tree2code.tables.table import Table


@dataclass(frozen=True)
class SideColumns:
    """The side columns, as the user names them. One is an input too only if it is among `inputs`."""

    group: str | None = None
    holdout_after: tuple[str, str] | None = None  # a column, and the value after which its rows are held out
    carry: Sequence[str] = ()  # to pass on as text
    inputs: Sequence[str] = ()

    @property
    def dividing(self) -> list[str]:
        """The columns that divide the rows."""
        names = [self.group, self.holdout_after[0] if self.holdout_after else None]
        return [name for name in names if name is not None]

    @property
    def names(self) -> list[str]:
        """All of the side columns."""
        return [*self.dividing, *self.carry]

    def is_input(self, name: str) -> bool:
        """Return whether a side column is an input too."""
        return loose_name(name) in map(loose_name, self.inputs)

    def not_inputs(self, table: Table) -> list[int]:
        """Return the positions of the side columns that are no inputs."""
        return [_position(table, name) for name in self.names if not self.is_input(name)]

    def fetch(self, table: Table, target_position: int) -> dict[str, NDArray[Any]]:
        """Return the cells of each side column as text. The table must still be open."""
        positions = {name: _position(table, name) for name in self.names}
        for name, position in positions.items():
            if position == target_position:
                raise Tree2CodeError(
                    f"{name!r} is the target. Give --group, --holdout-after and --protected other columns."
                )
            if position in table.unusable:
                raise Tree2CodeError(f"{table.source.name}: column {name!r} {table.unusable[position]}.")
        cells = table.read(set(positions.values()), {}) if positions else {}
        return {name: cells[position] for name, position in positions.items()}

    def add_to(self, data: Dataset, table: Table, fetched: Mapping[str, NDArray[Any]], row_numbers: Ints) -> Dataset:
        """Return the Dataset with what the side columns say of its rows, which have these numbers in the file."""
        cells = {name: column[row_numbers - 1] for name, column in fetched.items()}

        def text_column(name: str) -> TextColumn:
            name_in_table = table.names[_position(table, name)]
            return TextColumn.from_texts(table.source.name, name_in_table, cells[name].tolist(), row_numbers)

        if self.group is not None:
            ids = text_column(self.group)
            group_ids, n_blank = read_group_ids(ids, table.source.missing)
            data = replace(data, grouping=Grouping(ids.name, n_blank, table.source.missing), group_ids=group_ids)
        if self.holdout_after is not None:
            name, value = self.holdout_after
            boundary, is_later = choose_boundary(text_column(name), value, table)
            data = replace(data, holdout_after=boundary, is_later=is_later)
        return replace(data, carried={name: cells[name] for name in self.carry})


def _position(table: Table, name: str) -> int:
    return find_columns([name], table.names, table.source.name)[0]
