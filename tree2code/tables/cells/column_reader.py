"""Reading one column of a file or a frame as the encoded values of a model's feature.

Each distinct cell is read once. A cell that already holds a number or a date keeps its value. Text is looked up by
the feature's rules, which find the categories and the marks for a missing value, and what is left is parsed:

    feature     cell            encoded
    category    " sales"        4.0, the position of "Sales"
    category    "Pilot"         UNSEEN
    number      "n/a"           nan
    number      "$1,234.50"     1234.5
    date        "31/03/2024"    19813.0, in days since 1970-01-01

Numbers on another scale than in training would be scored without complaint, and wrongly. So the reader refuses what
it can recognise: another unit, 0.12 where training saw 12%, and 94.761 where training read that as 94761.
"""

from collections.abc import Callable, Collection, Iterable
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
from tree2code.ir.values import category_text, date_to_days
from tree2code.tables.cells.date_notation import ISO, find_pattern, read_dates, read_serial_dates
from tree2code.tables.cells.float32 import as_written
from tree2code.tables.cells.marked_values import marked_values
from tree2code.tables.cells.number_notation import (
    evident_decimal,
    is_currency,
    notation_decimal,
    notation_unit,
    read_numbers,
)
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.frames import Levels, PlainColumn

BAD_CELL_REMEDY = "Correct it, or leave the cell empty."


@dataclass(frozen=True)
class FileStyle:
    """How one column of a file is written, as far as the file shows or its user says."""

    file: str
    column: str  # its name, as the file spells it
    known_decimal: str | None  # the decimal mark, where the user or the file's own types say which it is
    shown_decimal: str | None  # the mark that the file's other numbers show
    usual_decimal: str | None  # the mark that usually goes with its separator
    date_format: str | None = None
    missing: tuple[str, ...] = ()  # the user's marks for a missing value
    padding: str = ""  # a space that follows every separator, and so is no part of a cell
    # Tells whether a workbook shows the column's 0.12 as 12%. That is slow to find out, so it is asked only if needed.
    has_percent_cells: Callable[[], bool] = lambda: False


class ColumnReader:
    """A reader of one feature's cells, which may come in several batches.

    It keeps the decimal mark and the date pattern that the first batches settle, so that a whole column is read in
    one notation. A file gives its `style`, and a `sample` of its first cells. A frame gives neither.
    """

    def __init__(self, feature: Feature, style: FileStyle | None = None, sample: Iterable[str] = ()) -> None:
        self.feature = feature
        self._style = style
        self._user_marks = {ascii_lower(trim(mark)) for mark in style.missing} if style else set()
        self._marked_values = marked_values(feature, map(trim, style.missing)) if style else []
        self._date_pattern = ISO
        number_notation = None if feature.kind == "date" else feature.notation
        self._trained_decimal = notation_decimal(number_notation)
        self.trained_unit = notation_unit(number_notation)
        self.decimal: str | None = None  # the column's decimal mark, once something has settled it
        if style and self.is_numeric:
            self.decimal = self._choose_decimal([trim(cell) for cell in sample])
        self.lacks_percent_signs = False  # becomes true when a bare 12 is read for a feature that was trained on 12%

    @property
    def is_numeric(self) -> bool:
        """Whether the feature's cells are read as numbers."""
        return self.feature.kind in ("number", "code")

    def read(self, column: PlainColumn, row_numbers: Ints | None = None) -> Floats:
        """Return the encoded value of each cell. Messages call the rows by `row_numbers`, or else count from 1."""
        return self._without_marked(self._read_cells(column, row_numbers))

    def _without_marked(self, values: Floats) -> Floats:
        """Return numbers or days, with NaN for those that the user calls missing."""
        return np.where(np.isin(values, self._marked_values), np.nan, values) if self._marked_values else values

    def _read_cells(self, column: PlainColumn, row_numbers: Ints | None) -> Floats:
        if not isinstance(column, Levels):
            holds_dates = column.dtype.kind == "M"
            if holds_dates and self.feature.kind == "date":
                return np.where(np.isnat(column), np.nan, column.astype("datetime64[D]").astype(np.float64))
            if not holds_dates and self.is_numeric:
                return self._read_unitless(self._widen(column))
            column = _array_as_levels(column)
        if self.feature.kind == "category":
            codes = np.array([*map(self._read_category, column.values), nan])  # position -1 takes the NaN
            return codes[column.positions]
        return self._read_numbers_or_dates(column, row_numbers)

    def _read_category(self, cell: Any) -> float:
        look_up = self.feature.reading.look_up
        text = category_text(cell)
        if self._user_marks and ascii_lower(trim(text)) in self._user_marks:
            return nan
        code = look_up(text)
        if code is None and isinstance(cell, bool | np.bool_):
            code = look_up(str(int(cell)))
        if code is None and isinstance(cell, np.float32):  # another library's category may be its exact value
            code = look_up(category_text(float(cell)))
        if code is None and self._style and self._style.padding:
            code = look_up(text.removeprefix(self._style.padding))
        return UNSEEN if code is None else code

    def _read_numbers_or_dates(self, column: Levels, row_numbers: Ints | None) -> Floats:
        """Read a column that may mix text with real numbers or dates. Each cell is read in one of the two ways."""
        native = [self._native_value(cell) for cell in column.values]
        texts = [category_text(cell) if isnan(value) else "" for cell, value in zip(column.values, native, strict=True)]
        values = np.array([*native, nan])  # position -1 takes the NaN
        if self.is_numeric:
            values = self._read_unitless(values)
        if not any(texts):
            return values[column.positions]

        if row_numbers is None:
            row_numbers = np.arange(1, len(column) + 1)
        positions = np.where(column.positions < 0, len(texts), column.positions)  # a missing cell gets the text ""
        file = self._style.file if self._style else None
        cells = TextColumn(file, self._column_name, [*texts, ""], positions, row_numbers)
        present = cells.count_texts(self._is_missing)
        value_of_text = self._parse_numbers(cells, present) if self.is_numeric else self._parse_dates(cells, present)
        parsed = cells.spread(value_of_text)
        return np.where(np.isnan(parsed), values[positions], parsed)

    def _is_missing(self, text: str) -> bool:
        # The look-up tables of a number or a date hold nothing but marks for a missing value.
        return self.feature.reading.look_up(text) is not None or ascii_lower(text) in self._user_marks

    def _native_value(self, cell: Any) -> float:
        """Return the value of a cell that already has the feature's type, and NaN for any other cell."""
        if not self.is_numeric:
            return date_to_days(cell) if isinstance(cell, date | np.datetime64) else nan
        if isinstance(cell, np.float32) and self.feature.float32_as_written:
            return float(str(cell))
        try:
            return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else nan
        except OverflowError:
            return nan

    def _widen(self, numbers: NDArray[Any]) -> Floats:
        if numbers.dtype == np.float32 and self.feature.float32_as_written:
            return as_written(numbers)
        return np.asarray(numbers, np.float64)

    def _choose_decimal(self, texts: Collection[str]) -> str | None:
        """Return the decimal mark of these texts, by the strongest evidence there is, or None if it stays in doubt."""
        style = self._style
        if style and style.known_decimal:
            return style.known_decimal
        if evident := evident_decimal(texts):
            return evident
        likely = style.shown_decimal if style and style.shown_decimal else self._trained_decimal
        if likely != "," and self.feature.holds_large_amounts and any(map(POINT_OR_THOUSANDS.fullmatch, texts)):
            return None  # with a decimal point, 94.761 would be unlike any amount that training saw
        if likely:
            return likely
        if style:
            return style.usual_decimal
        return None if any("," in text for text in texts) else "."

    def _parse_numbers(self, cells: TextColumn, texts: Collection[str]) -> dict[str, float]:
        """Return the value of each text. Its unit, if it has one, must be the one that training saw."""
        if self.decimal is None:
            # A file's weaker evidence was weighed on its sample already.
            self.decimal = evident_decimal(texts) if self._style else self._choose_decimal(texts)
        value_of_text, notation = read_numbers(cells, texts, self.decimal, BAD_CELL_REMEDY)
        unit = notation_unit(notation)
        if not unit:
            values = self._read_unitless(np.array(list(value_of_text.values())))
            return dict(zip(value_of_text, values.tolist(), strict=True))
        # A currency sign cannot change the scale of an amount, as "k" or "%" can.
        only_adds_currency = not self.trained_unit and is_currency(unit)
        if unit != self.trained_unit and not only_adds_currency:
            example = next(text for text in texts if value_of_text[text] != 0)
            trained = f"values in {self.trained_unit}" if self.trained_unit else "plain numbers"
            problem = f"but the model was trained on {trained}{self._range_clause}. Write it on that scale."
            raise cells.cell_error(example, problem)
        return value_of_text

    def _parse_dates(self, cells: TextColumn, texts: Collection[str]) -> dict[str, float]:
        """Return the day of each text, which is a spreadsheet's serial number or a written date."""
        feature = self.feature
        serials = read_serial_dates(texts, feature.notation, feature.seen_range)
        written = [text for text in texts if text not in serials]
        if self._date_pattern == ISO:  # else earlier rows have settled it
            user_pattern = self._style.date_format if self._style else None
            self._date_pattern = find_pattern(cells, written, user_pattern, feature.notation)
        return serials | read_dates(cells, written, self._date_pattern, BAD_CELL_REMEDY, feature.seen_range)

    def _read_unitless(self, values: Floats) -> Floats:
        """Return numbers that came without a unit on the model's scale."""
        values = self._without_marked(values)
        if _have_lost_thousands(self.feature, values):
            example = np.nanmin(_amounts(self.feature, values))
            raise Tree2CodeError(
                f"{self._subject} holds numbers such as {example:g}, but training saw amounts"
                f"{self._range_clause}, with points between the thousands. "
                "Load the column as text, or with '.' as its thousands mark."
            )
        if self.trained_unit == "%":
            return self._as_percentages(values)
        if self._style and _look_like_fractions(self.feature, values) and self._style.has_percent_cells():
            raise Tree2CodeError(
                f"{self._subject} holds percent cells, but the model was trained on other "
                f"numbers{self._range_clause}. Write it on that scale."
            )
        return values

    def _as_percentages(self, values: Floats) -> Floats:
        """Return numbers without a percent sign on the scale of a feature for which 12% is 12."""
        if self._style and self._style.has_percent_cells():
            # A spreadsheet keeps 15 digits, so this is the figure that it shows.
            return np.array([float(f"{100 * value:.15g}") for value in values.tolist()])
        if _look_like_fractions(self.feature, values):
            raise Tree2CodeError(
                f"{self._subject} holds no number above 1, but the model was trained on percentages"
                f"{self._range_clause}. Give 12% as 12, or with its sign."
            )
        if np.any(np.abs(_amounts(self.feature, values)) > 0):
            self.lacks_percent_signs = True
        return values

    @property
    def _column_name(self) -> str:
        return self._style.column if self._style else self.feature.name

    @property
    def _subject(self) -> str:
        """The words with which a message about the column opens."""
        if self._style:
            return f"{self._style.file}: column {self._column_name!r}"
        return f"Column {self._column_name!r}"

    @property
    def _range_clause(self) -> str:
        """The training range for a message, such as ", from 5 to 40". It is empty if the range is unknown."""
        if not self.feature.seen_range:
            return ""
        low, high = self.feature.seen_range
        return f", from {low:g} to {high:g}"


def _amounts(feature: Feature, values: Floats) -> Floats:
    """Return the values without the special codes and the numbers that mean missing, which show nothing of a scale."""
    codes = [*feature.special_codes, *feature.missing_values]
    return values[~np.isin(values, codes)] if codes else values


def _have_lost_thousands(feature: Feature, values: Floats) -> bool:
    """Return whether another program seems to have read the points between thousands as decimal points.

    That is so if the training file wrote 94761 as 94.761, and most values fit the training data only times 1000.
    """
    if not (feature.has_decimal_comma and feature.holds_large_amounts and feature.seen_range):
        return False
    low, high = feature.seen_range
    values = _amounts(feature, values)
    is_unlike_training = values < min(low, 1000)
    if feature.whole:
        is_unlike_training |= values != np.floor(values)
    would_fit = (max(low, 1000) <= 1000 * values) & (1000 * values <= high) & (values < 1000)
    return bool(np.sum(is_unlike_training & would_fit) > np.sum(~np.isnan(values)) / 2)


def _look_like_fractions(feature: Feature, values: Floats) -> bool:
    """Return whether the values seem to be fractions, such as 0.12, where training saw figures such as 12."""
    values = _amounts(feature, values)
    if not feature.seen_range or (np.abs(values) > 1).any():
        return False
    low, high = feature.seen_range
    sizes = np.abs(values[np.abs(values) > 0])
    if len(sizes) == 0:
        return False
    if low >= 2:  # training saw nothing so small
        return True
    # Small values do occur, but hardly twenty different ones without any large one.
    return high >= 20 and len(np.unique(sizes)) >= 20


def _array_as_levels(column: NDArray[Any]) -> Levels:
    """Factorize an array of numbers or of datetime64."""
    values, positions = np.unique(column, return_inverse=True)
    present = values[~np.isnan(values)]  # NaN and NaT sort last
    # As Python's own types, a time would become a count of nanoseconds, and a 32-bit float would gain digits.
    keeps_numpy_type = column.dtype.kind == "M" or column.dtype == np.float32
    cells = list(present) if keeps_numpy_type else present.tolist()
    return Levels(cells, np.where(positions < len(present), positions, -1))
