"""Reads what a sheet states in its prose that no row's answer would show to be wrong: edges, and reasons' wordings.

The cut-off is a probability of 30%. Above that, the model predicts 1 and decides "DECLINE".
The referral band runs from a probability of 20% to the cut-off. Above the first, the model decides "REFER", with ...

Input       Code   Wording               For          If missing
Debt ratio  "DTI"  "Debts are too high"  high values  "REFER"
"""

from typing import NamedTuple

from tree2code.verification.sheet_reader.classes import SheetClasses
from tree2code.verification.sheet_reader.lines import LITERAL, NAME, PERCENTAGE, PROSE, TEXT, LineCursor, read_text

_CUTOFF = (
    rf"  The cut-off is a probability of (?P<about>about )?(?P<probability>{PERCENTAGE})\. "
    rf"(?P<side>Above that|At that or above), the model predicts (?P<label>{LITERAL})"
    rf"(?: and decides (?P<decision>{TEXT}))?\..*"
)
_BAND = (
    rf"  The referral band runs from a probability of (?P<probability>{PERCENTAGE}) to the cut-off\. "
    rf"Above the first, the model decides (?P<decision>{TEXT}), with the reason (?P<reason>{TEXT})\."
)
_REASONS_HEADER = r"  Input +Code +Wording +For +If missing *"
_REASON = rf"  ({NAME})  +(?:({TEXT})|none)  +({TEXT})(?:; if missing, ({TEXT}))?  .+"


class SheetCutoff(NamedTuple):
    """The probability above which the sheet says that the positive class is predicted."""

    percentage: str
    is_rounded: bool
    includes_ties: bool
    decision: str | None


class SheetBand(NamedTuple):
    """The probability above which the sheet says that rows are referred."""

    percentage: str
    decision: str
    reason: str


class SheetReason(NamedTuple):
    """One input's row in the table of reasons."""

    code: str | None
    wording: str
    if_missing: str | None


def parse_edges(lines: LineCursor, classes: SheetClasses) -> tuple[SheetCutoff | None, SheetBand | None]:
    """Parse the section SUMMARY, and return any cut-off and referral band that it states."""
    lines.open_section("SUMMARY")
    cutoff = band = None
    while not lines.is_at_heading:
        if cutoff is None and (line := lines.take_if(_CUTOFF)):
            if classes.index_of(line["label"]) != classes.positive:
                raise lines.error("does not name the positive class")
            decision = read_text(line["decision"]) if line["decision"] else None
            cutoff = SheetCutoff(line["probability"], bool(line["about"]), line["side"] != "Above that", decision)
        elif band is None and (line := lines.take_if(_BAND)):
            band = SheetBand(line["probability"], read_text(line["decision"]), read_text(line["reason"]))
        else:
            lines.take(PROSE, "a line of the summary")
    return cutoff, band


def parse_reason_table(lines: LineCursor) -> dict[str, SheetReason]:
    """Parse the section REASONS, if there is one. Return the rows of any table in it, by the input's name."""
    if not lines.open_section_if_there("REASONS"):
        return {}
    while not (lines.is_at_heading or lines.take_if(_REASONS_HEADER)):
        lines.take(PROSE, "a paragraph, or the table of reasons")
    lines.skip_all(r"  [-| ]+")  # Markdown's line under the names of the columns
    reasons = {}
    while not lines.is_at_heading:
        name, code, wording, if_missing = lines.take(_REASON, "an input, its code and its wording").groups()
        reasons[read_text(name)] = SheetReason(
            read_text(code) if code else None, read_text(wording), read_text(if_missing) if if_missing else None
        )
    return reasons
