"""Numbers as people write them: 1.234,5 and $1,234.50, 12 %, (40) and 3 kg.

A unit is dropped and never scales, so 12% is 12. `Feature.notation` is a sample such as "1.234,5 %".
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from tree2code.ir.reading_rules import PLAIN_NUMBER, is_number_gap, trim
from tree2code.tables.cells.text_column import Cells

PLAIN = re.compile(rf"(?:{PLAIN_NUMBER.pattern}|[+-]?inf(?:inity)?)", re.IGNORECASE)
_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥\u20a0-\u20c0]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)(?= ))"
_SAMPLES = {".": "1,234.5", ",": "1.234,5"}


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return re.compile(
        rf"(?P<sign>[+-]?)(?P<before>{_CURRENCY})? ?(?P<inner>-?)(?=[{decimal}]?[0-9])"
        rf"(?P<whole>{grouped}|[0-9]*)(?:[{decimal}](?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]+)?"
        rf"(?P<after> ?%| ?{_CURRENCY}| (?:[^\W\d]|[°/]){{1,12}}[23]?)?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and the unit of a trimmed text, if it is a number with this decimal mark."""
    if PLAIN.fullmatch(text) and (decimal == "." or "." not in text):
        return float(text), ""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    match = _PATTERNS[decimal].fullmatch(text)
    if match is None or (match["sign"] and match["inner"]):
        return None
    digits = re.sub(r"\D", "", match["whole"])
    value = float(f"{match['sign']}{match['inner']}{digits}.{match['fraction'] or 0}{match['exponent'] or ''}")
    return value, (match["before"] or "") + (match["after"] or "").strip()


def is_number(text: str) -> bool:
    return bool(parse_number(text, ".") or parse_number(text, ","))


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(f"{_CURRENCY} ", f"{unit} "))


def marked_numbers(marks: Iterable[str]) -> list[float]:
    """The values of those marks for missing that are numbers, such as -999."""
    return [number[0] for mark in marks if (number := parse_number(mark, ".") or parse_number(mark, ","))]


def evident_decimal(texts: Iterable[str]) -> str | None:
    """The decimal mark of the first text that can be read in only one way."""
    for text in texts:
        if "." in text or "," in text:
            fitting = [decimal for decimal in _SAMPLES if parse_number(text, decimal)]
            if len(fitting) == 1:
                return fitting[0]
    return None


def table_decimal(sample: Iterable[Sequence[str]]) -> str | None:
    """The decimal mark that the columns of numbers agree on."""
    found = set()
    for column in sample:
        texts = [text for text in dict.fromkeys(map(trim, column[:200])) if not is_number_gap(text)]
        if (decimal := evident_decimal(texts)) and all(map(is_number, texts)):
            found.add(decimal)
    return found.pop() if len(found) == 1 else None


def read_numbers(
    cells: Cells, texts: Collection[str], decimal: str | None, remedy: str
) -> tuple[dict[str, float], str | None]:
    """Each text's value, and their notation. Without a decimal mark, texts that need one are refused."""
    if decimal is None and (unclear := next((t for t in texts if re.search("[.,]", t) and is_number(t)), None)):
        way_out = "Pass --decimal . or --decimal ," if cells.file else "Give the column as numbers."
        raise cells.fault(unclear, f"whose mark may be for decimals or thousands. {way_out}")
    decimal = decimal or "."
    values: dict[str, float] = {}
    first_with_unit: dict[str, str] = {}
    for text in texts:
        if (number := parse_number(text, decimal)) is None:
            if is_number(text):
                raise cells.fault(text, f"but its decimal mark is {decimal!r}. Correct it, or pass --decimal.")
            raise cells.fault(text, f"which is not a number{_other_words(texts, text)}. {remedy}")
        values[text] = number[0]
        if number[0]:
            first_with_unit.setdefault(number[1], text)
    units = [unit for unit in first_with_unit if unit]
    if len(units) > 1 or (units and "" in first_with_unit and not is_currency(units[0])):
        first, *_, last = first_with_unit.values()
        raise cells.fault(last, f"in another unit than {first!r}. {remedy}")
    if all(PLAIN.fullmatch(text) and (decimal == "." or "." not in text) for text in texts):
        return values, None
    return values, " ".join([_SAMPLES[decimal], *units])


def _other_words(texts: Iterable[str], first: str) -> str:
    """Names the column's other texts that are no numbers, so that all can be mended at once."""
    others = [repr(text[:60]) for text in texts if text != first and not is_number(text)]
    if not others:
        return ""
    more = f" and {len(others) - 9:,} more" if len(others) > 9 else ""
    return f" (so too {', '.join(others[:9])}{more})"


def split_notation(notation: str | None) -> tuple[str | None, str]:
    """The decimal mark and the unit."""
    sample, _, unit = (notation or "").partition(" ")
    return (sample[-2] if sample else None), unit
