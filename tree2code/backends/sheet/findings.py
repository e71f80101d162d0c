"""Words what the checks found: the worst in brief for page one, and all of it for the appendix."""

from collections.abc import Sequence

from tree2code.backends.rendering import one_line
from tree2code.ir import Model
from tree2code.wording import words
from tree2code.wording.section import Section

_ATTENTION = "What needs attention"
_MOST_ON_PAGE_ONE = 4


def attention_section(model: Model, cautions: Sequence[str]) -> Section:
    """Return the part of page one that has the checks which failed or warned, and then the `cautions`."""
    findings = model.evaluation.findings
    if findings is None:
        return Section(_ATTENTION, ["The checks have not been run on this model.", *cautions])
    failures = [finding for finding in findings if finding.level == "failure"]
    warnings = [finding for finding in findings if finding.level == "warning"]
    if not (failures or warnings):
        result = f"No check {'' if model.is_single_tree else 'that applies to an ensemble '}failed or warned."
        return Section(_ATTENTION, [result, *cautions])

    shown = [*failures, *warnings][:_MOST_ON_PAGE_ONE]
    result = (
        f"The checks gave {words.count_of(len(failures), 'failure')} and {words.count_of(len(warnings), 'warning')}."
    )
    if failures:
        result += " A failure should stop a release."
    if len(shown) < len(failures) + len(warnings):
        result += f" These are the first {len(shown)}."
    result += " The appendix has every finding in full."
    table = [("Level", "Finding"), *((finding.level.upper(), one_line(finding.fact)) for finding in shown)]
    return Section(_ATTENTION, [result], table, subsections=[Section("", cautions)] if cautions else [])


def findings_section(model: Model) -> Section | None:
    """Return the section that has every finding with its remedy, or None if there are none."""
    findings = model.evaluation.findings or ()
    rows = [(finding.level.upper(), one_line(finding.check), one_line(finding.message)) for finding in findings]
    return Section("Findings of the checks", table=[("Level", "Check", "Finding"), *rows]) if rows else None
