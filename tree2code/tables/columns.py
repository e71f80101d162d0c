"""The typing step: whether a column of a file is numbers, dates or categories."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats
from tree2code.ir.limits import LIMITS
from tree2code.tables.categories import category_feature
from tree2code.tables.cells import MISSING_MARKS, NUMBER_MARKS, Cells, trim
from tree2code.tables.dates import find_pattern, is_date, read_dates
from tree2code.tables.numbers import PLAIN, evident_decimal, is_number, parse_number, read_numbers
from tree2code.tables.table import Table

FEW = 10  # this many distinct values may be a set of classes or grades
_PADDED = re.compile(r"0[0-9]+")
_REMEDY = "Correct it, or pass --missing with that text, or --categorical or --drop with the column."


@dataclass(frozen=True, eq=False)
class Typed:
    feature: Feature
    values: Floats  # encoded
    notice: str | None = None
    is_timestamp: bool = False


class UnusableColumn(Tree2CodeError):
    """The column cannot be an input. The message continues "it ..."."""


def plain_marks(table: Table, at: int, missing: Collection[str]) -> list[str] | None:
    """The column's missing marks, if its start suggests that DuckDB's own cast reads it rightly."""
    if table.types.get(at) == "number":
        return [""]
    cells = set(table.sample[at])
    marks = {cell for cell in cells if trim(cell) in NUMBER_MARKS or (cell in missing and not is_number(cell))}
    texts = [cell.strip(" ") for cell in cells - marks]
    source = table.source
    if not all(PLAIN.fullmatch(text) and not _PADDED.fullmatch(text) for text in texts):
        return None
    if source.date_format and any(is_date(text, source.date_format) for text in texts[:20]):
        return None
    if (source.decimal or evident_decimal(texts) or table.decimal or table.usual_decimal) != ".":
        return None
    return sorted({"", *(mark for mark in marks if "\0" not in mark)})


def type_cells(cells: Cells, table: Table, missing: Collection[str], categorical: bool) -> Typed:
    marks, number_marks = MISSING_MARKS.union(missing), NUMBER_MARKS.union(missing)
    if not (texts := cells.present(marks)):
        raise UnusableColumn("is empty")
    rows = cells.present(number_marks)
    gaps = {"": None} | cells.gaps(number_marks)
    given = table.source.date_format
    notice = None
    if rows and not categorical and _mostly({text for text in rows if is_date(text, given)}, rows):
        pattern = find_pattern(cells, rows, given)
        values = cells.spread(read_dates(cells, rows, pattern, _REMEDY))
        unique = len(rows) > 2 * FEW and len(rows) >= 0.95 * sum(rows.values())
        return Typed(Feature(cells.name, "date", spellings=gaps, notation=pattern), values, None, unique)
    numbers = {text for text in rows if is_number(text)}
    padded = any(map(_PADDED.fullmatch, numbers))
    if categorical:
        numeric = bool(rows) and not padded and all(PLAIN.fullmatch(text) and len(text) < 16 for text in rows)
    elif padded and _are_codes(numbers):
        numeric = False
    else:
        numeric = _mostly(numbers, rows) and not _are_phrases(numbers)
        if numeric and _are_grades(numbers, rows):
            word = next(text for text in rows if text not in numbers)
            numeric, notice = False, f"Column {cells.name!r} is read as categories, since it holds {word!r}."
        elif numeric and padded:
            notice = f"Column {cells.name!r} is read as numbers padded with zeros. If codes, pass --categorical."
    if numeric:
        decimal = table.source.decimal or evident_decimal(rows) or table.decimal or table.usual_decimal
        value_of, notation = read_numbers(cells, rows, decimal, _REMEDY)
        # A mark that is a number stays one, so that the model learns to treat that number as missing.
        value_of |= {mark: number[0] for mark in missing if (number := parse_number(mark, decimal or "."))}
        feature = Feature(cells.name, spellings=gaps, notation=notation)
        return Typed(feature, cells.spread(value_of), notice)
    check_categories(len(texts))
    feature = category_feature(cells, texts, marks)
    return Typed(feature, cells.spread({text: feature.code_of_text[text] for text in texts}), notice)


def check_categories(count: int) -> None:
    if count > LIMITS["categories"]:
        raise UnusableColumn(f"has {count:,} distinct values, and the limit is {LIMITS['categories']:,}")


def without_marked_numbers(typed: Typed, missing: Sequence[str]) -> Typed:
    """Numbers such as -999 that the user calls missing. Generated code gets them as numbers, not as text."""
    feature, values = typed.feature, typed.values
    marked = [number[0] for mark in missing if (number := parse_number(mark, ".") or parse_number(mark, ","))]
    if feature.kind != "number" or not marked or not (hit := np.isin(values, marked)).any():
        return typed
    low, high = float(values[hit].min()), float(values[hit].max())
    if ((low < values) & (values < high) & ~hit).any():
        raise Tree2CodeError(
            f"Column {feature.name!r} holds real values between {low:g} and {high:g}, which --missing names. "
            "A column can have one range of missing numbers: empty the cells of the others."
        )
    feature = replace(feature, missing_between=(low, high))
    return replace(typed, feature=feature, values=np.where(hit, np.nan, values))


def _mostly(fitting: Collection[str], rows: Mapping[str, int]) -> bool:
    """The other texts are few enough to be strays. Ticket numbers, of which many have letters, are not."""
    strays = len(rows) - len(fitting)
    share = sum(rows[text] for text in fitting) / max(1, sum(rows.values()))
    return share >= 0.95 or (strays <= 3 and (len(fitting) > 2 * strays or share > 0.5))


def _are_codes(numbers: Collection[str]) -> bool:
    """Of numbers with leading zeros. Codes do not have fractions, and seldom include zero itself."""
    if not all(text.isdecimal() for text in numbers):
        return False
    one_width = len(set(map(len, numbers))) == 1
    return all(text.strip("0") for text in numbers) or (one_width and len(numbers) <= FEW)


def _are_phrases(numbers: Collection[str]) -> bool:
    """ "1 year", "2 years" and "12 High" open with a number, and are still text."""
    endings = [text.rpartition(" ")[2] for text in numbers if " " in text and text[-1].isalpha()]
    return len(endings) == len(numbers) and len(set(endings)) > 1


def _are_grades(numbers: Collection[str], rows: Mapping[str, int]) -> bool:
    """A few levels, such as 0, 1, 2 and 3+, whose words are too common to be slips."""
    words = [count for text, count in rows.items() if text not in numbers]
    return bool(words) and len(numbers) <= FEW and min(words) >= max(2, 0.02 * sum(rows.values()))
