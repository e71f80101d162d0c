"""Which texts are one category, and what other spellings it has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from tree2code.ir import Feature
from tree2code.ir.reading_rules import ascii_lower, trim

_PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:[0-5][0-9])?")


def loose_text(text: str) -> str:
    """The same for texts that differ only in case, spaces or how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", trim(text)).casefold().split())


def boolean_spellings(false: str, true: str) -> dict[str, str | None]:
    """A database may load the column as Boolean, and cast it back to 'true', 't' or '1'."""
    return {
        form: category
        for side, category in enumerate((false, true))
        for word in (*(pair[side] for pair in _PAIRS), str(side))
        for form in (word, word.title(), word.upper())
        if form not in (false, true)
    }


def category_feature(name: str, rows: Mapping[str, int], own_marks: Iterable[str]) -> Feature:
    """`rows` counts each trimmed text that is not missing. `own_marks` are the user's texts for missing."""
    commonest_first = sorted(rows, key=lambda text: (-rows[text], text))
    spellings: dict[str, str | None]
    if pair := _boolean_pair(commonest_first):
        categories, spellings = pair, boolean_spellings(*pair)
        meaning = {text: spellings.get(text.lower()) or text.lower() for text in rows}
    else:
        meaning = _merge_variants(commonest_first, rows)
        categories = tuple(sorted(set(meaning.values())))  # type: ignore[assignment]
        spellings = _without_zeros(categories) | _as_times(categories)
    spellings |= meaning | dict.fromkeys(own_marks)
    return Feature(name, "category", categories, _needed(categories, spellings), loose=True)


def _needed(categories: Collection[str], spellings: Mapping[str, str | None]) -> dict[str, str | None]:
    """The spellings that do not follow from a category, or from another spelling, by letter case alone."""
    alike: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
    for text, meaning in {**spellings, **{category: category for category in categories}}.items():
        alike[ascii_lower(text)][text] = meaning
    needed: dict[str, str | None] = {}
    for meanings in alike.values():
        others = {text: meaning for text, meaning in meanings.items() if text != meaning}
        if len(set(meanings.values())) > 1:
            needed |= others
        elif len(others) == len(meanings):
            first = max(others)  # the one in lower case, if there is one
            needed[first] = others[first]
    return dict(sorted(needed.items()))


def _boolean_pair(texts: list[str]) -> tuple[str, str] | None:
    words = {text.lower() for text in texts}
    # A lone F or N is more likely a sex or a region.
    if not words <= {word for pair in _PAIRS for word in pair}:
        return None
    for pair in _PAIRS:
        if words >= set(pair) or (words < set(pair) and len(pair[0]) > 1):
            if len(pair[0]) == 1 and len(texts) > 2:  # f, F, t and n are codes
                return None
            false, true = (next((text for text in texts if text.lower() == word), word) for word in pair)
            return false, true
    return None


def _merge_variants(commonest_first: list[str], rows: Mapping[str, int]) -> dict[str, str]:
    variants = defaultdict(list)
    for text in commonest_first:
        variants[loose_text(text)].append(text)
    meaning = {}
    for loose, texts in variants.items():
        usual = texts[0]
        for text in texts:
            # a and A are two codes. So are Aa and AA, or x1 and X1, unless one is rare enough to be a slip.
            code_like = len(loose) == 2 or len(loose) == 3 or (" " not in loose and any(map(str.isdigit, loose)))
            apart = len(loose) == 1 or (code_like and rows[text] * 5 >= rows[usual])
            meaning[text] = text if apart and text.isascii() else unicodedata.normalize("NFC", usual)
    return meaning


def _without_zeros(categories: Collection[str]) -> dict[str, str | None]:
    """Codes as an integer column would hold them, where that names one code."""
    padded = defaultdict(list)
    for text in categories:
        if text.isascii() and text.isdecimal():
            padded[text.lstrip("0") or "0"].append(text)
    return {bare: texts[0] for bare, texts in padded.items() if len(texts) == 1}


def _as_times(categories: Collection[str]) -> dict[str, str | None]:
    """Times of day as a column of times would give them back, 9:00 as 09:00:00, where that names one category."""
    written = defaultdict(list)
    for text in categories:
        if time := _TIME_OF_DAY.fullmatch(text):
            written[f"{time[1].zfill(2)}:{time[2]}{time[3] or ':00'}"].append(text)
    return {full: texts[0] for full, texts in written.items() if len(texts) == 1}
