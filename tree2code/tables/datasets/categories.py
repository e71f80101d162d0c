"""Building a categorical feature from a file's texts: which texts are one category, and how else it may be spelled.

    texts in the file        categories    also recognised later
    Sales, SALES, Office     Office, Sales
    a, A, b                  A, a, b
    yes, no                  no, yes       true, t, y and 1; false, f, n and 0
    007, 042                 007, 042      7 and 42
    9:00, 14:30              14:30, 9:00   14:30:00 and 09:00:00

The last three rows allow for a database that loads the column as Booleans, integers or times, and so gives it back
in another spelling.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from tree2code.ir import Feature
from tree2code.ir.reading_rules import ascii_lower, trim

_BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))
_BOOLEAN_WORDS = {word for pair in _BOOLEAN_PAIRS for word in pair}
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:[0-5][0-9])?")
_TYPO_RARITY = 5  # a variant of a code is a typo if the usual spelling is more than this many times as common


def loose_text(text: str) -> str:
    """Return a form in which texts are equal if they differ only in case, in spaces or in how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", trim(text)).casefold().split())


def boolean_spellings(false: str, true: str) -> dict[str, str | None]:
    """Return the other usual spellings of false and true, each mapped to one of these two categories."""
    spellings: dict[str, str | None] = {}
    for truth, category in enumerate((false, true)):
        words = [pair[truth] for pair in _BOOLEAN_PAIRS]
        for word in (*words, str(truth)):
            spellings |= dict.fromkeys((word, word.title(), word.upper()), category)
    return {text: category for text, category in spellings.items() if text not in (false, true)}


def category_feature(name: str, counts: Mapping[str, int], user_marks: Iterable[str]) -> Feature:
    """Return the feature for a file's column of categories.

    `counts` has the number of rows of each trimmed text that is not missing. `user_marks` are the texts that the user
    says mean a missing value.
    """
    commonest_first = sorted(counts, key=lambda text: (-counts[text], text))
    categories: tuple[str, ...]
    if pair := _boolean_pair(commonest_first):
        categories = pair
        spellings = boolean_spellings(*pair)
        category_of_text = {text: spellings.get(text.lower(), text.lower()) for text in counts}
    else:
        merged = _merge_variants(commonest_first, counts)
        categories = tuple(sorted(set(merged.values())))
        spellings = _integer_spellings(categories) | _time_spellings(categories)
        category_of_text = dict(merged)
    spellings |= category_of_text
    spellings |= dict.fromkeys(user_marks)
    return Feature(name, "category", categories, _needed_spellings(categories, spellings), loose=True)


def _needed_spellings(categories: Collection[str], spellings: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the spellings without those that follow from a category, or from another spelling, by case alone."""
    meaning_of_text = dict(spellings) | {category: category for category in categories}
    case_groups: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
    for text, meaning in meaning_of_text.items():
        case_groups[ascii_lower(text)][text] = meaning

    needed: dict[str, str | None] = {}
    for group in case_groups.values():
        not_categories = {text: meaning for text, meaning in group.items() if text != meaning}
        if len(set(group.values())) > 1:  # case tells them apart, so each is needed
            needed |= not_categories
        elif len(not_categories) == len(group):  # no category stands for them, so one spelling must
            text = max(group)  # the one in lower case, if there is one
            needed[text] = group[text]
    return dict(sorted(needed.items()))


def _boolean_pair(commonest_first: list[str]) -> tuple[str, str] | None:
    """Return the column's texts for false and for true, or None if it is not Boolean."""
    words = {text.lower() for text in commonest_first}
    if not words <= _BOOLEAN_WORDS:
        return None
    for false, true in _BOOLEAN_PAIRS:
        are_letters = len(false) == 1
        has_both = words >= {false, true}
        # One word of a pair is enough, but a lone F or N is more likely a sex or a region.
        if has_both or (words < {false, true} and not are_letters):
            if are_letters and len(commonest_first) > 2:  # f, F, t and n are codes
                return None
            return _commonest_spelling(false, commonest_first), _commonest_spelling(true, commonest_first)
    return None


def _commonest_spelling(word: str, commonest_first: list[str]) -> str:
    return next((text for text in commonest_first if text.lower() == word), word)


def _merge_variants(commonest_first: list[str], counts: Mapping[str, int]) -> dict[str, str]:
    """Return the category of each text: the commonest of its variants in case and spacing, unless it is a code.

    a and A are two codes. So are Aa and AA, or x1 and X1, unless one is rare enough to be a typo.
    """
    variants = defaultdict(list)
    for text in commonest_first:
        variants[loose_text(text)].append(text)
    category_of_text = {}
    for loose, texts in variants.items():
        usual = texts[0]
        is_word_with_digits = " " not in loose and any(map(str.isdigit, loose))
        looks_like_code = len(loose) in (2, 3) or is_word_with_digits
        for text in texts:
            is_common = counts[text] * _TYPO_RARITY >= counts[usual]
            is_code = len(loose) == 1 or (looks_like_code and is_common)
            category_of_text[text] = text if is_code and text.isascii() else unicodedata.normalize("NFC", usual)
    return category_of_text


def _integer_spellings(categories: Collection[str]) -> dict[str, str | None]:
    """Return the spellings that a column of integers gives back: 7 for 007."""
    categories_of = defaultdict(list)
    for category in categories:
        if category.isascii() and category.isdecimal():
            categories_of[category.lstrip("0") or "0"].append(category)
    return _unambiguous_spellings(categories_of)


def _time_spellings(categories: Collection[str]) -> dict[str, str | None]:
    """Return the spellings that a column of times gives back: 09:00:00 for 9:00."""
    categories_of = defaultdict(list)
    for category in categories:
        if time := _TIME_OF_DAY.fullmatch(category):
            hours, minutes, seconds = time.groups(":00")
            categories_of[f"{hours.zfill(2)}:{minutes}{seconds}"].append(category)
    return _unambiguous_spellings(categories_of)


def _unambiguous_spellings(categories_of: Mapping[str, list[str]]) -> dict[str, str | None]:
    return {spelling: categories[0] for spelling, categories in categories_of.items() if len(categories) == 1}
