"""Words what the checks found: failures and warnings for page one, and notes for the appendix."""

from collections.abc import Sequence

from tree2code.backends.rendering import one_line
from tree2code.ir import Model
from tree2code.ir.metadata import Finding
from tree2code.wording import words
from tree2code.wording.section import Section

_ATTENTION = "What needs attention"
_NOTES = "Notes from the checks"


def attention_section(model: Model, cautions: Sequence[str]) -> Section:
    """Return the part of page one that has the `cautions`, and each check that failed or warned."""
    findings = model.evaluation.findings
    if findings is None:
        return Section(_ATTENTION, [*cautions, "The checks have not been run on this model."])
    serious = [finding for finding in findings if finding.level != "note"]
    n_failures = sum(finding.level == "failure" for finding in serious)
    if serious:
        counts = f"{words.count_of(n_failures, 'failure')} and {words.count_of(len(serious) - n_failures, 'warning')}"
        result = f"The checks gave {counts}. A failure should stop a release."
    else:
        result = f"No check {'' if model.is_single_tree else 'that applies to an ensemble '}failed or warned."
    if n_notes := len(findings) - len(serious):
        result += f" The appendix has {words.count_of(n_notes, 'note')} from them."
    return Section(_ATTENTION, [*cautions, result], _table(serious))


def notes_section(model: Model) -> Section | None:
    """Return the section with the findings that are only notes, or None if there are none."""
    notes = [finding for finding in model.evaluation.findings or () if finding.level == "note"]
    return Section(_NOTES, table=_table(notes)) if notes else None


def _table(findings: Sequence[Finding]) -> list[tuple[str, ...]]:
    rows = [(finding.level.upper(), one_line(finding.check), one_line(finding.message)) for finding in findings]
    return [("Level", "Check", "Finding"), *rows] if rows else []
