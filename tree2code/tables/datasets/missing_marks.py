"""Deciding which cells of a training file are missing values.

The usual marks, such as NA and ?, always count, and the user adds more with `--missing`. What the user adds is stored
on the feature, so that the model reads later tables in the same way: a word such as "unknown" in `spellings`, and a
number such as -999 in `missing_values`.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from tree2code.ir import Feature, Floats
from tree2code.ir.reading_rules import MISSING_MARKS, ascii_lower, is_missing_number, trim
from tree2code.tables.cells.marked_values import marked_values
from tree2code.tables.cells.number_notation import is_number

# Nan and Nat are names, and NAT is a code, so among categories only the forms that programs write count as missing.
_IN_EITHER_CASE = [mark for mark in MISSING_MARKS if mark != "nat"]
_AMONG_CATEGORIES = {*_IN_EITHER_CASE, *map(str.upper, _IN_EITHER_CASE), "N/a", "NaN", "NaT", "Null"}

# ISO 3166-1, with three more that are in common use.
_COUNTRIES = frozenset(
    """
    AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY BZ
    CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI FJ FK FM FO
    FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE
    JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO
    MP MQ MR MS MT MU MV MW MX MY MZ NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY
    QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN
    TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW UK EL XK
    """.split()  # noqa: SIM905
)
_WORLD_REGIONS = frozenset(("AF", "AN", "AS", "EU", "OC", "SA", "AP", "APAC", "APJ", "EMEA", "LATAM", "MEA", "ROW"))


class MissingMarks:
    """The texts that mean a missing value: the usual ones, and those that the user adds.

    Which of them apply depends on the column's type. The methods take trimmed text.
    """

    def __init__(self, user_marks: Iterable[str]) -> None:
        self.user_marks = list(dict.fromkeys(map(trim, user_marks)))  # all of the user's marks
        self.user_words = [mark for mark in self.user_marks if not is_number(mark)]  # those that are not numbers
        self._lowered_marks = set(map(ascii_lower, self.user_marks))
        self._lowered_words = set(map(ascii_lower, self.user_words))

    def is_user_mark(self, text: str) -> bool:
        """Return whether the user says that this text means a missing value."""
        return ascii_lower(text) in self._lowered_marks

    def among_numbers(self, text: str) -> bool:
        """Return whether the text is missing in a column of numbers.

        A mark such as -999 is not: it is read as a number, and `blank_marked_values` then removes it.
        """
        return is_missing_number(text) or ascii_lower(text) in self._lowered_words

    def among_dates(self, text: str) -> bool:
        """Return whether the text is missing in a column of dates."""
        return is_missing_number(text) or self.is_user_mark(text)

    def among_categories(self, text: str) -> bool:
        """Return whether the text is missing in a column of categories."""
        return text in _AMONG_CATEGORIES or self.is_user_mark(text)


def are_place_codes(texts: Collection[str]) -> bool:
    """Return whether these are codes of countries or of world regions, among which NA is Namibia or North America."""
    codes = {text.upper() for text in texts}
    return len(codes) > 1 and (codes <= _COUNTRIES or codes <= _WORLD_REGIONS)


def blank_marked_values(feature: Feature, values: Floats, user_marks: Collection[str]) -> tuple[Feature, Floats]:
    """Replace the numbers or dates that the user calls missing by NaN, and record them on the feature."""
    feature = with_marked_values(feature, user_marks)
    if not feature.missing_values:
        return feature, values
    return feature, np.where(np.isin(values, feature.missing_values), np.nan, values)


def with_marked_values(feature: Feature, user_marks: Collection[str]) -> Feature:
    """Return the feature with the marks that are of its own type among its `missing_values`.

    Generated code gets -999 as a number, which no spelling could match.
    """
    marked = {value for value in marked_values(feature, user_marks) if not feature.counts_as_missing(value)}
    if not marked:
        return feature
    return replace(feature, missing_values=tuple(sorted({*feature.missing_values, *marked})))
