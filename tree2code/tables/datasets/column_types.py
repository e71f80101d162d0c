"""Deciding whether a training file's column holds dates, numbers or categories, and encoding it as that.

The cells decide, once the marks for a missing value are set aside:

    2024-03-31, 2024-04-02, NA       dates
    1100, $1,300, n/a                numbers
    1100, 1300, 1500, ..., oops      numbers, and so an error that names "oops"
    0, 1, 2, 3+                      categories, since 3+ is too common to be a typo
    02139, 10027                     categories, since the leading zero shows a code
    Sales, Office                    categories

One faulty cell must not silently turn a column of amounts into thousands of categories. So a column that is mostly
numbers or dates is taken as that, and a choice that is open to doubt comes with a notice for the user.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats
from tree2code.ir.limits import LIMITS
from tree2code.ir.reading_rules import trim
from tree2code.tables.cells.date_notation import (
    LAST_PLAUSIBLE_SERIAL,
    SERIAL,
    SERIAL_OF_EPOCH,
    find_pattern,
    is_date,
    read_dates,
)
from tree2code.tables.cells.number_notation import PLAIN_FLOAT, evident_decimal, is_number, read_numbers
from tree2code.tables.cells.text_column import TextColumn, quote_cell
from tree2code.tables.datasets.categories import category_feature
from tree2code.tables.datasets.missing_marks import MissingMarks, are_place_codes
from tree2code.tables.table import Table

FEW_VALUES = 10  # up to this many distinct values may be a set of classes or grades
_MOST_EXACT_DIGITS = 15  # a longer code may not survive as a float64
_FIRST_TRAINING_SERIAL = 11_000  # in 1930, so that a column of years is not taken for days
_TEXTS_TO_SCREEN_DATES = 20
_ZERO_PADDED = re.compile(r"0[0-9]+")
_REMEDY = "Correct it, or pass --missing with that text, or --categorical or --drop with the column."

# Words in a column's name that hint at what it holds.
_CODE_WORDS = {"zip", "zipcode", "postcode", "postal", "plz", "code", "id", "fips", "sic", "naics", "mcc", "branch"}
_AMOUNT_WORDS = {"amount", "amt", "balance", "income", "salary", "price", "limit", "loan", "value", "debt"}
_DATE_WORDS = {"date", "dates", "dt", "dob", "birthdate", "birthday", "datetime", "timestamp", "datum", "fecha"}
_SPAN_WORDS = {"to", "since", "days", "months", "years", "per", "add"}
# paid_to_date and balance_date are not taken for dates, but loan_date and value_date are.
_NOT_DATE_WORDS = _SPAN_WORDS | (_AMOUNT_WORDS - {"loan", "value"})


@dataclass(frozen=True, eq=False)
class TypedColumn:
    """A column whose type is decided: its feature and its encoded values."""

    feature: Feature
    values: Floats
    notice: str | None = None  # what the user should know about the decision
    is_timestamp: bool = False  # dates that, with their time of day, differ in nearly every row


class UnusableColumn(Tree2CodeError):
    """The column cannot be an input. The message completes a sentence that opens with the column: "is empty"."""


class _TypeGuess(NamedTuple):
    is_numeric: bool
    notice: str | None = None


def plain_number_marks(table: Table, position: int, marks: MissingMarks) -> list[str] | None:
    """Return the marks for missing in a column whose first cells are plain numbers, and None for any other column.

    DuckDB can cast such a column itself, which is far faster than typing its texts.
    """
    if table.stores_numbers(position):
        return [""]
    cells = set(table.sample[position])
    missing = {cell for cell in cells if marks.among_numbers(trim(cell))}
    texts = [cell.strip(" ") for cell in cells - missing]
    if not all(map(_is_unpadded_number, texts)):
        return None
    user_pattern = table.source.date_format  # such as %Y%m%d, whose dates look like numbers
    if user_pattern and any(is_date(text, user_pattern) for text in texts[:_TEXTS_TO_SCREEN_DATES]):
        return None
    if choose_decimal(table, texts) != ".":
        return None
    return sorted({"", *(mark for mark in missing if "\0" not in mark)})  # the text of SQL cannot hold a NUL


def choose_decimal(table: Table, texts: Iterable[str]) -> str | None:
    """Return the decimal mark of a column with these trimmed texts, or None if it is in doubt.

    The user's word comes first, then the column's own numbers, the file's other numbers, and the file's separator.
    """
    return table.source.decimal or evident_decimal(texts) or table.decimal or table.usual_decimal


def type_column(
    cells: TextColumn, table: Table, marks: MissingMarks, categorical: bool, expects_numbers: bool
) -> TypedColumn:
    """Decide the type of a column of text, and encode it.

    `categorical` says that the user wants categories. Plain numbers then still come back as numbers, for the caller to
    turn into codes. `expects_numbers` is for a weight or a target, where many distinct numbers cannot be codes.
    """
    if not cells.count_texts(marks.among_categories):
        raise UnusableColumn("is empty")
    counts = cells.count_texts(marks.among_dates)
    if counts and not categorical:
        dates = {text for text in counts if is_date(text, table.source.date_format)}
        if _are_most(dates, counts):
            return _as_dates(cells, table, marks, counts)

    counts = cells.count_texts(marks.among_numbers)
    if categorical:
        are_numbers = all(_is_unpadded_number(text) and len(text) <= _MOST_EXACT_DIGITS for text in counts)
        guess = _TypeGuess(is_numeric=bool(counts) and are_numbers)
    else:
        guess = _numbers_or_categories(cells.name, counts, expects_numbers)
    column = _as_numbers(cells, table, marks, counts) if guess.is_numeric else _as_categories(cells, table, marks)
    return replace(column, notice=guess.notice) if guess.notice else column


def number_feature(name: str, marks: MissingMarks, notation: str | None = None) -> Feature:
    """Return the feature for a column of numbers, which remembers the user's words for a missing value."""
    return Feature(name, spellings=dict.fromkeys(marks.user_words), notation=notation)


def convert_serial_dates(column: TypedColumn, marks: MissingMarks) -> TypedColumn:
    """Return a column of numbers as dates, if its name and its values both suggest a spreadsheet's serial numbers.

    Any other column comes back as it is.
    """
    name = column.feature.name
    if column.feature.kind != "number" or not _is_named_like_date(name):
        return column
    serials = column.values[~np.isnan(column.values)]
    if not len(serials) or serials.min() < _FIRST_TRAINING_SERIAL or serials.max() > LAST_PLAUSIBLE_SERIAL:
        return column
    notice = f"Column {name!r} is read as dates, which a spreadsheet saved as serial numbers."
    return TypedColumn(_date_feature(name, marks, SERIAL), np.floor(column.values) - SERIAL_OF_EPOCH, notice)


def check_category_count(count: int) -> None:
    """Raise UnusableColumn if a column has too many distinct values to be categories."""
    if count > LIMITS["categories"]:
        raise UnusableColumn(f"has {count:,} distinct values, and the limit is {LIMITS['categories']:,}")


# Encoding a column as each type. `counts` has the number of rows of each text that is not missing.


def _as_numbers(cells: TextColumn, table: Table, marks: MissingMarks, counts: Mapping[str, int]) -> TypedColumn:
    value_of_text, notation = read_numbers(cells, counts, choose_decimal(table, counts), _REMEDY)
    return TypedColumn(number_feature(cells.name, marks, notation), cells.spread(value_of_text))


def _as_dates(cells: TextColumn, table: Table, marks: MissingMarks, counts: Mapping[str, int]) -> TypedColumn:
    pattern = find_pattern(cells, counts, table.source.date_format)
    values = cells.spread(read_dates(cells, counts, pattern, _REMEDY))
    is_nearly_unique = len(counts) > 2 * FEW_VALUES and len(counts) >= 0.95 * sum(counts.values())
    return TypedColumn(_date_feature(cells.name, marks, pattern), values, is_timestamp=is_nearly_unique)


def _date_feature(name: str, marks: MissingMarks, notation: str) -> Feature:
    return Feature(name, "date", spellings=dict.fromkeys(marks.user_marks), notation=notation)


def _as_categories(cells: TextColumn, table: Table, marks: MissingMarks) -> TypedColumn:
    counts, notice = _count_categories(cells, table, marks)
    check_category_count(len(counts))
    feature = category_feature(cells.name, counts, marks.user_marks)
    looked_up = {text: feature.reading.look_up(text) for text in counts}
    code_of_text = {text: code for text, code in looked_up.items() if code is not None}
    return TypedColumn(feature, cells.spread(code_of_text), notice)


def _count_categories(cells: TextColumn, table: Table, marks: MissingMarks) -> tuple[dict[str, int], str | None]:
    """Return the number of rows of each text that is a category, and a notice if NA was in doubt.

    Among codes of places NA is Namibia or North America, unless it is how the file marks its missing values.
    """
    without_na = cells.count_texts(marks.among_categories)
    with_na = cells.count_texts(lambda text: text.upper() != "NA" and marks.among_categories(text))
    if len(with_na) == len(without_na) or marks.is_user_mark("NA") or not are_place_codes(without_na):
        return without_na, None
    subject = f"Column {cells.name!r} holds codes of places"
    if "" not in cells.trimmed and _uses_na_for_missing(table):
        return without_na, f"{subject}. Its NA is read as missing, as it is in the file's other columns."
    return with_na, f"{subject}, so its NA is read as one. If it is a gap, pass --missing NA."


def _uses_na_for_missing(table: Table) -> bool:
    """Return whether NA occurs in some column that does not hold codes of places."""
    for column in table.sample:
        texts = {trim(cell) for cell in column}
        if "NA" in texts and not are_place_codes(texts - {"", "NA"}):
            return True
    return False


# Guessing the type.


def _numbers_or_categories(name: str, counts: Mapping[str, int], expects_numbers: bool) -> _TypeGuess:
    """Guess whether the texts are numbers, of which some may be faulty, or categories."""
    numbers = [text for text in counts if is_number(text)]
    words = sorted(counts.keys() - numbers, key=lambda word: (-counts[word], word))
    has_many_numbers = len(numbers) > FEW_VALUES
    is_over_half_numbers = _share_of_rows(numbers, counts) > 0.5
    subject = f"Column {name!r} is read as"

    padded = next(filter(_ZERO_PADDED.fullmatch, numbers), None)
    if padded and not (expects_numbers and has_many_numbers) and _are_codes(name, numbers):
        remedy = "If they are amounts, save them without the zeros."
        notice = f"{subject} categories, since it holds codes such as {padded!r}. {remedy}"
        return _TypeGuess(is_numeric=False, notice=notice if has_many_numbers else None)

    if _are_phrases(numbers):
        example_of_unit = {_last_word(text): text for text in numbers}
        first, second, *_ = example_of_unit.values()
        notice = f"{subject} categories, since it mixes units, as in {first!r} and {second!r}."
        return _TypeGuess(is_numeric=False, notice=notice if has_many_numbers and is_over_half_numbers else None)

    is_mostly_numbers = _are_most(numbers, counts)
    words_are_typos = is_mostly_numbers and not _are_grades(numbers, counts)
    words_may_be_marks = has_many_numbers and is_over_half_numbers and (len(words) <= FEW_VALUES or expects_numbers)
    if words_are_typos or words_may_be_marks:  # reading the numbers then raises an error that names the words
        notice = f"{subject} numbers padded with zeros. If codes, pass --categorical."
        return _TypeGuess(is_numeric=True, notice=notice if padded else None)

    has_few_words = len(words) <= max(FEW_VALUES, len(numbers) / 5)
    if is_mostly_numbers or (is_over_half_numbers and has_few_words):
        examples = ", ".join(map(quote_cell, words[:5]))
        notice = f"{subject} categories, since it holds {examples}. If these are gaps, pass them to --missing."
        return _TypeGuess(is_numeric=False, notice=notice)
    return _TypeGuess(is_numeric=False)


def _is_unpadded_number(text: str) -> bool:
    return PLAIN_FLOAT.fullmatch(text) is not None and not _ZERO_PADDED.fullmatch(text)


def _share_of_rows(texts: Collection[str], counts: Mapping[str, int]) -> float:
    return sum(counts[text] for text in texts) / max(1, sum(counts.values()))


def _are_most(texts: Collection[str], counts: Mapping[str, int]) -> bool:
    """Return whether these texts make up the column, apart from a few strays.

    Ticket numbers, of which many have letters, do not make a column of numbers.
    """
    share = _share_of_rows(texts, counts)
    n_strays = len(counts) - len(texts)
    if share >= 0.95:
        return True
    return n_strays <= 3 and (len(texts) > 2 * n_strays or share > 0.5)


def _are_codes(name: str, numbers: Collection[str]) -> bool:
    """Return whether numbers with leading zeros are codes, such as ZIP codes, and not padded amounts.

    Codes have no fractions, are seldom round, and seldom include zero itself.
    """
    if not all(text.isdecimal() for text in numbers):
        return False
    words = _words_of_name(name)
    are_few = len(numbers) <= FEW_VALUES
    have_one_length = len(set(map(len, numbers))) == 1
    if _CODE_WORDS.intersection(words) or (are_few and have_one_length):
        return True
    are_round = not are_few and sum(text.endswith("0") for text in numbers) > len(numbers) / 2
    has_zero = any(not text.strip("0") for text in numbers)
    is_named_like_amount = bool(words) and words[-1] in _AMOUNT_WORDS
    return not (has_zero or are_round or is_named_like_amount)


def _are_phrases(numbers: Collection[str]) -> bool:
    """Return whether every number ends in a word, and not all in the same one, as "1 year" and "2 years" do."""
    endings = [_last_word(text) for text in numbers if " " in text and text[-1].isalpha()]
    return len(endings) == len(numbers) and len(set(endings)) > 1


def _last_word(text: str) -> str:
    return text.rpartition(" ")[2]


def _are_grades(numbers: Collection[str], counts: Mapping[str, int]) -> bool:
    """Return whether the column has a few levels, such as 0, 1, 2 and 3+, whose words are too common to be typos."""
    if len(numbers) > FEW_VALUES:
        return False
    word_counts = [count for text, count in counts.items() if text not in numbers]
    return bool(word_counts) and min(word_counts) >= max(2, 0.02 * sum(counts.values()))


def _is_named_like_date(name: str) -> bool:
    """Return whether a column's name is like start_date, opened_on or createdAt."""
    words = _words_of_name(name)
    if not words or _NOT_DATE_WORDS.intersection(words):
        return False
    return words[-1] in ("on", "at") or not _DATE_WORDS.isdisjoint(words)


def _words_of_name(name: str) -> list[str]:
    """Return the words of a name in lower case: "ZIPCode_2" gives zip, code."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
