"""The typing step: whether a column of a file is numbers, dates or categories."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats
from tree2code.ir.limits import LIMITS
from tree2code.ir.reading_rules import trim
from tree2code.tables.cells.date_notation import (
    PLAUSIBLE_SERIALS,
    SERIAL,
    SERIAL_OF_EPOCH,
    find_pattern,
    is_date,
    read_dates,
)
from tree2code.tables.cells.number_notation import PLAIN, evident_decimal, is_number, read_numbers
from tree2code.tables.cells.text_column import Cells
from tree2code.tables.datasets.categories import category_feature
from tree2code.tables.datasets.missing_marks import Gaps, are_places
from tree2code.tables.table import Table

FEW = 10  # this many distinct values may be a set of classes or grades
_PADDED = re.compile(r"0[0-9]+")
_REMEDY = "Correct it, or pass --missing with that text, or --categorical or --drop with the column."
# Words in a column's name.
_CODE_WORDS = {"zip", "zipcode", "postcode", "postal", "plz", "code", "id", "fips", "sic", "naics", "mcc", "branch"}
_AMOUNT_WORDS = {"amount", "amt", "balance", "income", "salary", "price", "limit", "loan", "value", "debt"}
_DATE_WORDS = {"date", "dates", "dt", "dob", "birthdate", "birthday", "datetime", "timestamp", "datum", "fecha"}
_SPAN_WORDS = {"to", "since", "days", "months", "years", "per", "add"}  # paid_to_date is an amount


@dataclass(frozen=True, eq=False)
class Typed:
    feature: Feature
    values: Floats  # encoded
    notice: str | None = None
    is_timestamp: bool = False


class UnusableColumn(Tree2CodeError):
    """The column cannot be an input. The message continues "it ..."."""


def plain_marks(table: Table, at: int, gaps: Gaps) -> list[str] | None:
    """The column's missing marks, if its start suggests that DuckDB's own cast reads it rightly."""
    if table.stores_numbers(at):
        return [""]
    cells = set(table.sample[at])
    marks = {cell for cell in cells if gaps.among_numbers(trim(cell))}
    texts = [cell.strip(" ") for cell in cells - marks]
    source = table.source
    if not all(PLAIN.fullmatch(text) and not _PADDED.fullmatch(text) for text in texts):
        return None
    if source.date_format and any(is_date(text, source.date_format) for text in texts[:20]):
        return None
    if (source.decimal or evident_decimal(texts) or table.decimal or table.usual_decimal) != ".":
        return None
    return sorted({"", *(mark for mark in marks if "\0" not in mark)})


def type_cells(cells: Cells, table: Table, gaps: Gaps, categorical: bool, is_measure: bool = False) -> Typed:
    """`categorical` says that the user wants categories. `is_measure` says that many numbers cannot be codes."""
    if not cells.present(gaps.among_categories):
        raise UnusableColumn("is empty")
    dated = cells.present(gaps.among_dates)
    if (
        dated
        and not categorical
        and _mostly({text for text in dated if is_date(text, table.source.date_format)}, dated)
    ):
        return _as_dates(cells, table, gaps, dated)
    rows = cells.present(gaps.among_numbers)
    if categorical:
        plain = all(PLAIN.fullmatch(text) and not _PADDED.fullmatch(text) and len(text) < 16 for text in rows)
        is_numeric, notice = bool(rows) and plain, None
    else:
        is_numeric, notice = _is_numeric(cells.name, rows, is_measure)
    if not is_numeric:
        typed = _as_categories(cells, table, gaps)
        return replace(typed, notice=notice or typed.notice)
    decimal = table.source.decimal or evident_decimal(rows) or table.decimal or table.usual_decimal
    value_of, notation = read_numbers(cells, rows, decimal, _REMEDY)
    return Typed(number_feature(cells.name, gaps, notation), cells.spread(value_of), notice)


def number_feature(name: str, gaps: Gaps, notation: str | None = None) -> Feature:
    return Feature(name, spellings=dict.fromkeys(gaps.words), notation=notation)


def with_serial_dates(typed: Typed, gaps: Gaps) -> Typed:
    """A column of numbers as dates, if its name and its values both say that they are a spreadsheet's days."""
    feature, words = typed.feature, _words_of(typed.feature.name)
    named = _DATE_WORDS.intersection(words) or words[-1:] == ["on"] or words[-1:] == ["at"]
    if feature.kind != "number" or not named or (_SPAN_WORDS | _AMOUNT_WORDS - {"loan", "value"}).intersection(words):
        return typed
    serials = typed.values[~np.isnan(typed.values)]
    # From 1930 on, so that a column of years is not taken for days.
    if not len(serials) or serials.min() < 11_000 or serials.max() > PLAUSIBLE_SERIALS[1]:
        return typed
    dated = _date_feature(feature.name, gaps, SERIAL)
    notice = f"Column {feature.name!r} is read as dates, which a spreadsheet saved as serial numbers."
    return Typed(dated, np.floor(typed.values) - SERIAL_OF_EPOCH, notice)


def check_categories(count: int) -> None:
    if count > LIMITS["categories"]:
        raise UnusableColumn(f"has {count:,} distinct values, and the limit is {LIMITS['categories']:,}")


def _as_dates(cells: Cells, table: Table, gaps: Gaps, rows: Mapping[str, int]) -> Typed:
    pattern = find_pattern(cells, rows, table.source.date_format)
    values = cells.spread(read_dates(cells, rows, pattern, _REMEDY))
    unique = len(rows) > 2 * FEW and len(rows) >= 0.95 * sum(rows.values())
    return Typed(_date_feature(cells.name, gaps, pattern), values, None, unique)


def _date_feature(name: str, gaps: Gaps, notation: str) -> Feature:
    return Feature(name, "date", spellings=dict.fromkeys(gaps.own), notation=notation)


def _as_categories(cells: Cells, table: Table, gaps: Gaps) -> Typed:
    rows, notice = cells.present(gaps.among_categories), None
    with_na = cells.present(lambda text: text.upper() != "NA" and gaps.among_categories(text))
    if len(with_na) > len(rows) and not gaps.is_own("NA") and are_places(rows):
        subject = f"Column {cells.name!r} holds codes of places"
        if "" not in cells.trimmed and _marks_gaps_with_na(table):
            notice = f"{subject}. Its NA is read as missing, as it is in the file's other columns."
        else:
            rows, notice = with_na, f"{subject}, so its NA is read as one. If it is a gap, pass --missing NA."
    check_categories(len(rows))
    feature = category_feature(cells.name, rows, gaps.own)
    codes = {text: feature.reading.look_up(text) for text in rows}
    return Typed(feature, cells.spread({text: code for text, code in codes.items() if code is not None}), notice)


def _marks_gaps_with_na(table: Table) -> bool:
    columns = ({trim(cell) for cell in column} - {""} for column in table.sample)
    return any("NA" in texts and not are_places(texts - {"NA"}) for texts in columns)


def _is_numeric(name: str, rows: Mapping[str, int], is_measure: bool) -> tuple[bool, str | None]:
    """Whether the texts are numbers, some of which may be faulty, and a notice if that was open to doubt."""
    numbers = [text for text in rows if is_number(text)]
    words = sorted(rows.keys() - numbers, key=lambda word: (-rows[word], word))
    subject = f"Column {name!r} is read as"
    padded = next(filter(_PADDED.fullmatch, numbers), None)
    many = len(numbers) > FEW
    if padded and not (is_measure and many) and _are_codes(name, numbers):
        remedy = "If they are amounts, save them without the zeros."
        return False, f"{subject} categories, since it holds codes such as {padded!r}. {remedy}" if many else None
    share = sum(rows[text] for text in numbers) / max(1, sum(rows.values()))
    if _are_phrases(numbers):
        units = {text.rpartition(" ")[2]: text for text in numbers}
        examples = " and ".join(map(repr, [*units.values()][:2]))
        return False, f"{subject} categories, since it mixes units, as in {examples}." if many and share > 0.5 else None
    few_strays = len(words) <= FEW or is_measure
    if (_mostly(numbers, rows) and not _are_grades(numbers, rows)) or (many and share > 0.5 and few_strays):
        return True, f"{subject} numbers padded with zeros. If codes, pass --categorical." if padded else None
    if (share > 0.5 and len(words) <= max(FEW, len(numbers) / 5)) or _mostly(numbers, rows):
        examples = ", ".join(repr(word[:60]) for word in words[:5])
        return False, f"{subject} categories, since it holds {examples}. If these are gaps, pass them to --missing."
    return False, None


def _mostly(fitting: Collection[str], rows: Mapping[str, int]) -> bool:
    """The other texts are few enough to be strays. Ticket numbers, of which many have letters, are not."""
    strays = len(rows) - len(fitting)
    share = sum(rows[text] for text in fitting) / max(1, sum(rows.values()))
    return share >= 0.95 or (strays <= 3 and (len(fitting) > 2 * strays or share > 0.5))


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _are_codes(name: str, numbers: Collection[str]) -> bool:
    """Of numbers with leading zeros. Codes have no fractions, are seldom round, and seldom include zero itself."""
    if not all(text.isdecimal() for text in numbers):
        return False
    words = _words_of(name)
    if _CODE_WORDS.intersection(words) or (len(numbers) <= FEW and len(set(map(len, numbers))) == 1):
        return True
    are_round = len(numbers) > FEW and sum(text.endswith("0") for text in numbers) > len(numbers) / 2
    has_zero = not all(text.strip("0") for text in numbers)
    return not (has_zero or are_round or (words and words[-1] in _AMOUNT_WORDS))


def _are_phrases(numbers: Collection[str]) -> bool:
    """ "1 year", "2 years" and "12 High" open with a number, and are still text."""
    endings = [text.rpartition(" ")[2] for text in numbers if " " in text and text[-1].isalpha()]
    return len(endings) == len(numbers) and len(set(endings)) > 1


def _are_grades(numbers: Collection[str], rows: Mapping[str, int]) -> bool:
    """A few levels, such as 0, 1, 2 and 3+, whose words are too common to be slips."""
    if len(numbers) > FEW:
        return False
    words = [count for text, count in rows.items() if text not in numbers]
    return bool(words) and min(words) >= max(2, 0.02 * sum(rows.values()))
