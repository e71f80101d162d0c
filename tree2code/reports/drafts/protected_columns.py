"""Spots the columns that may hold a characteristic which lending law protects, or a close proxy for one.

    SEX, CODE_GENDER, personal_status_and_sex    by the words of the name
    customerAge, DAYS_BIRTH                      likewise, but not account_age, CLAGE or mortgage
    a column of Male and Female                  by its values

These are guesses from English words, for a person to confirm.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tree2code.ir import Feature, Floats


class LikelyProtected(NamedTuple):
    """A column, and what it seems to hold."""

    column: str
    holds: str
    is_by_values: bool = False  # its name does not show it

    @property
    def description(self) -> str:
        """What it holds, and how that is known if the name does not say."""
        return f"{self.holds}, by its values" if self.is_by_values else self.holds


AGE = "age"
_PERSON = (
    "customer|cust|client|applicant|coapplicant|app|borrower|coborrower|person|member|holder|cardholder|user|owner"
    "|debtor|guarantor|spouse|employee|driver|insured"
)
# Each is searched for in the name's words, which are in lower case with a space between them.
_NAME_PATTERNS = {
    "sex": rf"\b({_PERSON})?sex(o|e|ual)?\b|gender|\b(is)?(fe)?male\b|\bwoman\b|pregnan|geschlecht",
    "race or ethnicity": rf"\b({_PERSON})?race\b|\bracial|ethnic|hispanic|\blatin[oa]\b|\bcaste\b|\bskin colou?r",
    AGE: r"senior ?citizen|\belderly\b|^edad$",
    "religion": r"religio|\bcreed\b",
    "national origin": (
        r"\bnation(ality)?\b|national ?origin|native ?country|country (of )?(birth|origin)|birth ?(country|place)"
        r"|place of birth|citizen|foreign ?(worker|born|national)|^(is )?foreign(er)?$|migrant|immigra"
        r"|visa status|(preferred|native|first) language|mother tongue"
    ),
    "marital status": r"marital|marri(age|ed)|divorce|widow|(personal|family|civil) ?status|estado civil|familienstand",
    "a date of birth": r"birth|\b(dob|yob|born)\b",
    "public assistance": (
        r"(public|social|government) ?(assistance|aid|benefit)|welfare|food ?stamp|medicaid|\b(tanf|ssi|ssdi)\b"
        r"|\b(on|receives?|housing|snap) benefit"
    ),
    "disability": rf"disabilit|handicap|^((is|{_PERSON}) )*disabled( flag)?$",
    "a postcode, which can stand in for race": r"\bzip ?(code|cd)?\b|\bpost ?code|\bpostal|\bplz\b|\b(census)?tract\b",
    "a name, which can stand in for race or sex": r"surname|\b(first|last|family|given) ?name\b",
}

_AGE_WORD = re.compile(rf"({_PERSON})?age(group|band|years|yrs|inyears)?")
# With only these beside it, an age is a person's. With one of the things, it is not. Otherwise its values decide.
_BESIDE_A_PERSONS_AGE = re.compile(
    rf"{_PERSON}|co|main|primary|s|the|of|in|at|years?|yrs?|group|band|bin|bucket|range|cat|category|class|code"
    r"|current|over|under|above|below|is|flag"
)
_THINGS_WITH_AN_AGE = re.compile(
    r"(account|acct|acc|loan|credit|line|trade|tradeline|file|history|card|mortgage|debt|invoice|policy|relationship"
    r"|vehicle|car|auto|house|home|housing|property|building|asset|business|company|firm|device|phone|email|domain"
    r"|address|job|employment|oldest|newest|youngest)s?"
)

_SAYS_NOTHING = re.compile(r"([a-z]|col|column|var|field|feature|feat|attr|attribute|unnamed)?")
_LEAST_SHARE = 0.5  # of the rows, whose values must have a telling word
# Two different values must each have one of these words.
_VALUE_WORDS = {
    "sex": {"male", "female", "man", "woman", "men", "women", "mr", "mrs", "ms", "miss"},
    "marital status": {
        "married",
        "unmarried",
        "single",
        "divorced",
        "widowed",
        "widow",
        "separated",
        "husband",
        "wife",
    },
    "race or ethnicity": {"white", "black", "asian", "hispanic", "latino", "caucasian", "african", "indian"},
    "religion": {"christian", "catholic", "protestant", "muslim", "jewish", "hindu", "buddhist", "sikh", "atheist"},
}
_EVERYDAY_WORDS = {"white", "black", "single", "ms"}  # paint or houses have these too, so they do not tell alone
_COUNTRY_WORDS = {"states", "usa", "mexico", "canada", "china", "india", "germany", "england", "poland", "philippines"}
_FEWEST_AGES = 25  # different ones


def find_protected(features: Sequence[Feature], encoded: Floats) -> list[LikelyProtected]:
    """Return the inputs that are likely to be protected, in their order."""
    found = []
    for feature, values in zip(features, encoded.T, strict=True):
        name_words = _words_of(feature.name)
        if holds := _by_name(name_words, feature, values):
            found.append(LikelyProtected(feature.name, holds))
        elif holds := _by_values(feature, values, bool(_SAYS_NOTHING.fullmatch(" ".join(name_words)))):
            found.append(LikelyProtected(feature.name, holds, is_by_values=True))
    return found


def _words_of(text: str) -> list[str]:
    """Return the words in lower case: "ZIPCode_2" gives zip, code."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def _by_name(name_words: list[str], feature: Feature, values: Floats) -> str | None:
    name = " ".join(name_words)
    for holds, pattern in _NAME_PATTERNS.items():
        if re.search(pattern, name):
            return holds
    others = [word for word in name_words if not _AGE_WORD.fullmatch(word)]
    if len(others) == len(name_words):
        return None
    if re.search(rf"\b({_PERSON})( s)? ?age\b", name):  # as in account_holder_age
        return AGE
    if "at" in others:  # what follows says when, as in age_at_account_opening
        others = others[: others.index("at")]
    if any(map(_THINGS_WITH_AN_AGE.fullmatch, others)):
        return None
    return AGE if all(map(_BESIDE_A_PERSONS_AGE.fullmatch, others)) or _look_like_ages(feature, values) else None


def _by_values(feature: Feature, values: Floats, name_says_nothing: bool) -> str | None:
    """Return what a column's values show it to hold. Ages and countries count only if nothing says whose they are."""
    if feature.kind != "category":
        return AGE if name_says_nothing and _look_like_ages(feature, values) else None
    rows = np.bincount(values[values >= 0].astype(np.intp), minlength=len(feature.categories))
    words_of_category = [set(_words_of(str(category))) for category in feature.categories]

    def are_common(telling: set[str]) -> bool:
        has_word = np.array([not telling.isdisjoint(words) for words in words_of_category], bool)
        return bool(has_word.sum() >= 2 and rows[has_word].sum() >= _LEAST_SHARE * rows.sum())

    all_words = set().union(*words_of_category)
    if {"m", "f"} <= all_words <= {"m", "f", "x", "u", "o", "other", "unknown", "xna"}:
        return "sex"
    for holds, telling in _VALUE_WORDS.items():
        if are_common(telling) and (all_words & telling) - _EVERYDAY_WORDS:
            return holds
    return "national origin" if name_says_nothing and are_common(_COUNTRY_WORDS) else None


def _look_like_ages(feature: Feature, values: Floats) -> bool:
    """Return whether whole numbers run from a young adult's age to an old one's."""
    if feature.kind != "number" or not feature.whole:
        return False
    distinct = np.unique(values[~np.isnan(values) & ~np.isin(values, feature.special_codes)])
    return bool(len(distinct) >= _FEWEST_AGES and 16 <= distinct[0] <= 25 and 60 <= distinct[-1] <= 110)
