"""What a new version of a model changes: its parts, exactly where it decides differently, and for which real rows.

results.py          what a comparison returns
comparing.py        makes one, from the modules below
classes.py          lines up the classes, which the two may spell differently
answers.py          what is compared: decisions, or else predictions
outline.py          says how they were lined up
parts.py            which parts changed, with overrides.py and settings.py for those of the policy
shared_inputs.py    puts two trees on one list of inputs, so that they can be laid over each other
regions.py          the regions of input in which two trees differ, found without data
rules.py            the rules that were added, removed and altered
reading.py          reads one table for both models
moves.py            the from/to table, and the causes of its moves
rows.py             swap sets and figures on real rows, which outcomes.py counts
equal_approval.py   the swap sets when both approve as many
sections.py         the section Changes. headline.py, phrases.py and the other *_sections.py word its parts
"""

from tree2code.reports.changes.classes import line_up
from tree2code.reports.changes.comparing import compare_models
from tree2code.reports.changes.headline import changes_headline
from tree2code.reports.changes.reading import read_for_both
from tree2code.reports.changes.results import Changes
from tree2code.reports.changes.sections import changes_section

__all__ = [
    "Changes",
    "changes_headline",
    "changes_section",
    "compare_models",
    "line_up",
    "read_for_both",
]
