"""Which cells of a training file are missing values."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats
from tree2code.ir.reading_rules import GAP_MARKS, ascii_lower, is_number_gap, trim
from tree2code.tables.cells.date_notation import ISO, parse_date
from tree2code.tables.cells.number_notation import is_number, marked_numbers

# Nan and Nat are names, and NAT is a code, so among categories only the forms that programs write are gaps.
_IN_EITHER_CASE = [mark for mark in GAP_MARKS if mark != "nat"]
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


class Gaps:
    """The usual marks for a missing value, and those that the user adds."""

    def __init__(self, own_marks: Iterable[str]) -> None:
        self.own = list(dict.fromkeys(map(trim, own_marks)))
        # A mark that is a number stays one, until `without_marked_values` finds the range that means missing.
        self.words = [mark for mark in self.own if not is_number(mark)]
        self._own, self._words = set(map(ascii_lower, self.own)), set(map(ascii_lower, self.words))

    def is_own(self, text: str) -> bool:
        return ascii_lower(text) in self._own

    def among_numbers(self, text: str) -> bool:
        return is_number_gap(text) or ascii_lower(text) in self._words

    def among_dates(self, text: str) -> bool:
        return is_number_gap(text) or self.is_own(text)

    def among_categories(self, text: str) -> bool:
        return text in _AMONG_CATEGORIES or self.is_own(text)


def are_places(texts: Collection[str]) -> bool:
    """Whether these are codes of countries or of world regions, among which NA is Namibia or North America."""
    codes = {text.upper() for text in texts}
    return len(codes) > 1 and (codes <= _COUNTRIES or codes <= _WORLD_REGIONS)


def without_marked_values(feature: Feature, values: Floats, marks: Collection[str]) -> tuple[Feature, Floats]:
    """Blanks the numbers and dates that the user calls missing, such as -999, and records their range on the feature.

    Generated code gets them as numbers or dates, where no text could match them.
    """
    if feature.kind == "date":
        days = (parse_date(mark, feature.notation or ISO) for mark in marks)
        marked = [day for day in days if day is not None]
    else:
        marked = marked_numbers(marks) if feature.kind == "number" else []
    if not marked:
        return feature, values
    is_marked = np.isin(values, marked)
    real = values[~is_marked]

    def is_clear(ends: Collection[float]) -> bool:
        return not ((min(ends) < real) & (real < max(ends))).any()

    # Marks on both sides of the real values are meant for different columns.
    ends = marked if is_clear(marked) else np.unique(values[is_marked]).tolist()
    if not ends:
        return feature, values
    if not is_clear(ends):
        raise Tree2CodeError(
            f"Column {feature.name!r} holds real values between {min(ends):g} and {max(ends):g}, which --missing "
            "names. A column can have one range of missing numbers: empty the cells of the others."
        )
    return replace(feature, missing_between=(min(ends), max(ends))), np.where(is_marked, np.nan, values)
