"""The one reader of a model's input: a column of a file or of a frame, as encoded values."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from math import isnan, nan
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Floats, Ints
from tree2code.ir.features import UNSEEN, Feature
from tree2code.ir.reading_rules import POINT_OR_THOUSANDS, ascii_lower, trim
from tree2code.ir.values import category_text, days_of
from tree2code.tables.cells.date_notation import ISO, find_pattern, read_dates, read_serial_dates
from tree2code.tables.cells.float32 import as_written
from tree2code.tables.cells.number_notation import (
    evident_decimal,
    is_currency,
    marked_numbers,
    read_numbers,
    split_notation,
)
from tree2code.tables.cells.text_column import Cells
from tree2code.tables.frames import Column, Levels

_REMEDY = "Correct it, or leave the cell empty."


@dataclass(frozen=True)
class FileStyle:
    """What a file shows, or its user says, about how one of its columns is written."""

    file: str
    column: str
    decimal: str | None  # the mark, where the user or the file's own types say which it is
    shown_decimal: str | None  # the mark that the file's numbers show
    usual_decimal: str | None  # the mark that goes with its separator
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    padding: str = ""  # a space that follows every separator, and so is no part of a cell
    has_percent_cells: Callable[[], bool] = bool  # whether a workbook shows its 0.12 as 12%, which is slow to find


class ColumnReader:
    """Reads one input's cells as reading.py describes, in one notation however many batches they come in.

    `style` is None for a frame. `sample` holds a file's first cells, which settle the decimal mark.
    """

    def __init__(self, feature: Feature, style: FileStyle | None = None, sample: Iterable[str] = ()) -> None:
        self.feature, self._style = feature, style
        self._marks = {ascii_lower(trim(mark)) for mark in style.missing} if style else set()
        self._date_pattern = ISO
        self._trained_decimal, self.unit = (None, "") if feature.kind == "date" else split_notation(feature.notation)
        self.decimal = self._decimal_for([*map(trim, sample)]) if style and self.is_numeric else None
        self.lacks_percent_signs = False

    @property
    def is_numeric(self) -> bool:
        return self.feature.kind in ("number", "code")

    def read(self, column: Column, rows: Ints | None = None) -> Floats:
        """The encoded values. `rows` numbers the cells in messages, and counts from 1 if it is absent."""
        if not isinstance(column, Levels):
            if column.dtype.kind == "M" and self.feature.kind == "date":
                return np.where(np.isnat(column), np.nan, column.astype("datetime64[D]").astype(np.float64))
            if column.dtype.kind != "M" and self.is_numeric:
                return self._bare_numbers(self._widened(column))
            column = _as_levels(column)
        if self.feature.kind == "category":
            return np.array([*map(self._category, column.values), nan])[column.positions]
        typed = [*map(self._typed_value, column.values)]
        # What has no value of the input's own type is read from its text.
        texts = [category_text(cell) if isnan(value) else "" for cell, value in zip(column.values, typed, strict=True)]
        values = np.array([*typed, nan])
        if self.is_numeric:
            values = self._bare_numbers(values)
        if not any(texts):
            return values[column.positions]
        rows = np.arange(1, len(column) + 1) if rows is None else rows
        positions = np.where(column.positions < 0, len(texts), column.positions)
        cells = Cells(self._style.file if self._style else None, self._name, [*texts, ""], positions, rows)
        present = cells.present(self._is_gap)
        from_text = cells.spread(self._numbers(cells, present) if self.is_numeric else self._dates(cells, present))
        return np.where(np.isnan(from_text), values[positions], from_text)

    @property
    def _name(self) -> str:
        return self._style.column if self._style else self.feature.name

    @property
    def _subject(self) -> str:
        return f"{self._style.file}: column {self._name!r}" if self._style else f"Column {self._name!r}"

    def _is_gap(self, text: str) -> bool:
        return self.feature.reading.look_up(text) is not None or ascii_lower(text) in self._marks

    def _category(self, cell: Any) -> float:
        look_up, text = self.feature.reading.look_up, category_text(cell)
        if self._marks and ascii_lower(trim(text)) in self._marks:
            return nan
        code = look_up(text)
        if code is None and isinstance(cell, bool | np.bool_):
            code = look_up(str(int(cell)))
        if code is None and self._style and self._style.padding:
            code = look_up(text.removeprefix(self._style.padding))
        return UNSEEN if code is None else code

    def _typed_value(self, cell: Any) -> float:
        """The value of a cell that holds a number for a number, or a date for a date. Else NaN."""
        if not self.is_numeric:
            return days_of(cell) if isinstance(cell, date | np.datetime64) else nan
        if isinstance(cell, np.float32) and self.feature.float32_as_written:
            return float(str(cell))
        try:
            return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else nan
        except OverflowError:
            return nan

    def _widened(self, numbers: NDArray[Any]) -> Floats:
        if numbers.dtype == np.float32 and self.feature.float32_as_written:
            return as_written(numbers)
        return np.asarray(numbers, np.float64)

    def _decimal_for(self, texts: Collection[str]) -> str | None:
        """The decimal mark of these texts, or None if nothing settles it."""
        style = self._style
        if certain := (style and style.decimal) or evident_decimal(texts):
            return certain
        likely = (style and style.shown_decimal) or self._trained_decimal
        if likely != "," and self.feature.holds_large_amounts and any(map(POINT_OR_THOUSANDS.fullmatch, texts)):
            return None
        if likely:
            return likely
        if style:
            return style.usual_decimal
        return None if any("," in text for text in texts) else "."

    def _numbers(self, cells: Cells, texts: Mapping[str, int]) -> dict[str, float]:
        self.decimal = self.decimal or (evident_decimal(texts) if self._style else self._decimal_for(texts))
        values, notation = read_numbers(cells, texts, self.decimal, _REMEDY)
        unit = split_notation(notation)[1]
        if not unit:
            return dict(zip(values, self._bare_numbers(np.array([*values.values()])).tolist(), strict=True))
        # A currency sign cannot change the scale of an amount, as "k" or "%" can.
        if unit != self.unit and (self.unit or not is_currency(unit)):
            text = next(text for text in texts if values[text])
            trained = f"values in {self.unit}" if self.unit else "plain numbers"
            raise cells.fault(text, f"but the model was trained on {trained}{self._range}. Write it on that scale.")
        return values

    def _bare_numbers(self, values: Floats) -> Floats:
        """Numbers that have no unit, on the model's scale and without those that the user calls missing."""
        if self._marks and (marked := marked_numbers(self._marks)):
            values = np.where(np.isin(values, marked), np.nan, values)
        style = self._style
        if self._have_lost_their_thousands(values):
            raise Tree2CodeError(
                f"{self._subject} holds numbers such as {np.nanmin(values):g}, but training saw amounts{self._range}, "
                "with points between the thousands. Load the column as text, or with '.' as its thousands mark."
            )
        if self.unit != "%":
            if style and self._look_like_fractions(values) and style.has_percent_cells():
                raise Tree2CodeError(
                    f"{self._subject} holds percent cells, but the model was trained on other "
                    f"numbers{self._range}. Write it on that scale."
                )
            return values
        if style and style.has_percent_cells():
            # A spreadsheet keeps 15 digits, so this is the figure that it shows.
            return np.array([float(f"{100 * value:.15g}") for value in values.tolist()])
        if self._look_like_fractions(values):
            raise Tree2CodeError(
                f"{self._subject} holds no number above 1, but the model was trained on percentages"
                f"{self._range}. Give 12% as 12, or with its sign."
            )
        self.lacks_percent_signs |= bool(np.any(np.abs(values) > 0))
        return values

    def _have_lost_their_thousands(self, values: Floats) -> bool:
        """Whether most are what another program makes of 94.761, where training read that as 94761."""
        if not (self.feature.has_decimal_comma and self.feature.holds_large_amounts and self.feature.seen_range):
            return False
        low, high = self.feature.seen_range
        are_too_small = (values < min(low, 1000)) | (self.feature.whole & (values != np.floor(values)))
        would_fit = (max(low, 1000) <= 1000 * values) & (1000 * values <= high) & (values < 1000)
        return bool(2 * np.sum(are_too_small & would_fit) > np.sum(~np.isnan(values)))

    def _look_like_fractions(self, values: Floats) -> bool:
        if not self.feature.seen_range or (np.abs(values) > 1).any():
            return False
        sizes, (low, high) = np.abs(values[np.abs(values) > 0]), self.feature.seen_range
        return len(sizes) > 0 and (low >= 2 or (high >= 20 and len(np.unique(sizes)) >= 20))

    @property
    def _range(self) -> str:
        seen = self.feature.seen_range
        return f", from {seen[0]:g} to {seen[1]:g}" if seen else ""

    def _dates(self, cells: Cells, texts: Mapping[str, int]) -> dict[str, float]:
        feature, given = self.feature, self._style.date_format if self._style else None
        serials = read_serial_dates(texts, feature.notation, feature.seen_range)
        written = [text for text in texts if text not in serials]
        if self._date_pattern == ISO:  # else earlier rows have settled it
            self._date_pattern = find_pattern(cells, written, given, feature.notation)
        return serials | read_dates(cells, written, self._date_pattern, _REMEDY, feature.seen_range)


def _as_levels(column: NDArray[Any]) -> Levels:
    values, positions = np.unique(column, return_inverse=True)
    present = values[values == values]  # NaN and NaT sort last
    # As Python's own types, a time would become a count of nanoseconds, and a 32-bit float would gain digits.
    cells = list(present) if column.dtype.kind == "M" or column.dtype == np.float32 else present.tolist()
    return Levels(cells, np.where(positions < len(present), positions, -1))
