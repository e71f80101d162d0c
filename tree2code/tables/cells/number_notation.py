"""Reading numbers as people write them.

    text         decimal mark    value     unit
    $1,234.50    .               1234.5    $
    1.234,5      ,               1234.5
    (40)         either          -40
    12 %         either          12        %
    3 kg         either          3         kg

A unit is dropped and never scales, so 12% is 12. 1.234 alone could have decimals or thousands, so one decimal mark is
chosen for the whole column, from the texts that can be read in only one way.

`Feature.notation` records how the training file wrote its numbers: a sample that shows the decimal mark, and then the
unit, as in "1.234,5 %". It is None for plain numbers.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from tree2code.ir.reading_rules import PLAIN_NUMBER, is_missing_number, trim
from tree2code.tables.cells.text_column import TextColumn, quote_cell

# What `float` and every database read alike: a number without notation, or an infinity.
PLAIN_FLOAT = re.compile(rf"(?:{PLAIN_NUMBER.pattern}|[+-]?inf(?:inity)?)", re.IGNORECASE)

_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥\u20a0-\u20c0]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)(?= ))"
_SAMPLE_OF_DECIMAL = {".": "1,234.5", ",": "1.234,5"}
_ROWS_TO_FIND_DECIMAL = 200
_MOST_TEXTS_LISTED = 9  # in one message


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    in_threes = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+"  # 1,234,567 or 1 234 567 or 1'234'567
    in_lakhs = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # 12,34,567, as in India
    return re.compile(
        rf"(?P<sign>[+-]?)(?P<currency>{_CURRENCY})? ?(?P<inner_sign>-?)"  # -$5 or $-5
        rf"(?=[{decimal}]?[0-9])"  # at least one digit follows
        rf"(?P<whole>{in_threes}|{in_lakhs}|[0-9]*)"
        rf"(?:[{decimal}](?P<fraction>[0-9]*))?"
        r"(?P<exponent>[eE][+-]?[0-9]+)?"
        rf"(?P<unit> ?%| ?{_CURRENCY}| (?:[^\W\d]|[°/]){{1,12}}[23]?)?"  # 5%, 5 €, 5 km/h or 5 m2
    )


_PATTERN_OF_DECIMAL = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """Return the value and the unit of a trimmed text, or None if it is not a number with this decimal mark."""
    if _is_plain(text, decimal):
        return float(text), ""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    match = _PATTERN_OF_DECIMAL[decimal].fullmatch(text)
    if match is None:
        return None
    parts = match.groupdict("")
    if parts["sign"] and parts["inner_sign"]:
        return None
    digits = re.sub(r"\D", "", parts["whole"])
    value = float(f"{parts['sign']}{parts['inner_sign']}{digits}.{parts['fraction']}0{parts['exponent']}")
    return value, parts["currency"] + parts["unit"].strip()


def _is_plain(text: str, decimal: str) -> bool:
    """Return whether `float` reads the text rightly, in a column with this decimal mark."""
    return PLAIN_FLOAT.fullmatch(text) is not None and (decimal == "." or "." not in text)


def number_value(text: str) -> float | None:
    """Return the value of a trimmed text with a decimal point, or failing that with a decimal comma, or None."""
    number = parse_number(text, ".")
    if number is None:
        number = parse_number(text, ",")
    return None if number is None else number[0]


def is_number(text: str) -> bool:
    """Return whether a trimmed text is a number with either decimal mark."""
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def is_currency(unit: str) -> bool:
    """Return whether a unit is a currency's sign or code, such as $ or EUR."""
    return bool(re.fullmatch(f"{_CURRENCY} ", f"{unit} "))


def evident_decimal(texts: Iterable[str]) -> str | None:
    """Return the decimal mark of the first text that can be read in only one way, as 1,5 can. Else return None."""
    for text in texts:
        if "." in text or "," in text:
            fitting = [decimal for decimal in (".", ",") if parse_number(text, decimal)]
            if len(fitting) == 1:
                return fitting[0]
    return None


def table_decimal(sample: Iterable[Sequence[str]]) -> str | None:
    """Return the decimal mark that a table's columns of numbers show, or None if they show none, or both.

    `sample` holds the first cells of each column.
    """
    decimals = set()
    for column in sample:
        distinct = dict.fromkeys(map(trim, column[:_ROWS_TO_FIND_DECIMAL]))
        texts = [text for text in distinct if not is_missing_number(text)]
        decimal = evident_decimal(texts)
        if decimal and all(map(is_number, texts)):
            decimals.add(decimal)
    return decimals.pop() if len(decimals) == 1 else None


def read_numbers(
    cells: TextColumn, texts: Collection[str], decimal: str | None, remedy: str
) -> tuple[dict[str, float], str | None]:
    """Return the value of each text, and the notation in which the column is written.

    A text that is no number is an error, whose message ends in `remedy`, and so is a mix of units. If `decimal` is
    None, any number with a point or a comma is an error too.
    """
    if decimal is None:
        _refuse_points_and_commas(cells, texts)
        decimal = "."
    value_of_text: dict[str, float] = {}
    example_of_unit: dict[str, str] = {}
    for text in texts:
        number = parse_number(text, decimal)
        if number is None:
            if is_number(text):
                raise cells.cell_error(text, f"but its decimal mark is {decimal!r}. Correct it, or pass --decimal.")
            raise cells.cell_error(text, f"which is not a number{_list_other_words(texts, text)}. {remedy}")
        value, unit = number
        value_of_text[text] = value
        if value != 0:  # zero is the same in every unit
            example_of_unit.setdefault(unit, text)

    units = [unit for unit in example_of_unit if unit]
    # Amounts may be written with and without their currency. Any other unit could change the scale.
    is_one_currency = len(units) == 1 and is_currency(units[0])
    if len(example_of_unit) > 1 and not is_one_currency:
        first, *_, last = example_of_unit.values()
        raise cells.cell_error(last, f"in another unit than {first!r}. {remedy}")
    if all(_is_plain(text, decimal) for text in texts):
        return value_of_text, None
    return value_of_text, " ".join([_SAMPLE_OF_DECIMAL[decimal], *units])


def _refuse_points_and_commas(cells: TextColumn, texts: Iterable[str]) -> None:
    for text in texts:
        if ("." in text or "," in text) and is_number(text):
            remedy = "Pass --decimal . or --decimal ," if cells.file else "Give the column as numbers."
            raise cells.cell_error(text, f"whose mark may be for decimals or thousands. {remedy}")


def _list_other_words(texts: Iterable[str], first: str) -> str:
    """Return a clause that names the column's other texts that are no numbers, so that all can be mended at once."""
    others = [quote_cell(text) for text in texts if text != first and not is_number(text)]
    if not others:
        return ""
    listed = ", ".join(others[:_MOST_TEXTS_LISTED])
    if len(others) > _MOST_TEXTS_LISTED:
        listed += f" and {len(others) - _MOST_TEXTS_LISTED:,} more"
    return f" (so too {listed})"


def notation_decimal(notation: str | None) -> str | None:
    """Return the decimal mark of a notation: "," of "1.234,5 %". Plain numbers give None."""
    sample = (notation or "").partition(" ")[0]
    return sample[-2] if sample else None


def notation_unit(notation: str | None) -> str:
    """Return the unit of a notation: "%" of "1.234,5 %". It is empty if there is none."""
    return (notation or "").partition(" ")[2]
