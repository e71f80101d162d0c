"""What a new version of a model changes: its rules, exactly where it decides differently, and for which real rows.

results.py          what a comparison returns
shared_inputs.py    puts two trees on one list of inputs, so that they can be laid over each other
answers.py          what is compared: decisions, or else predictions
regions.py          the regions of input in which two trees differ, found without data
rules.py            the rules that were added, removed and altered
rows.py             swap sets and figures on real rows
wording.py          all of it in sentences
"""

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.reports.changes.regions import changed_regions, have_same_outputs
from tree2code.reports.changes.results import Changes
from tree2code.reports.changes.rows import compare_rows
from tree2code.reports.changes.rules import compare_rules
from tree2code.reports.changes.shared_inputs import inputs_read_differently, with_shared_inputs
from tree2code.reports.changes.wording import describe_changes

__all__ = ["Changes", "compare_models", "compare_rows", "describe_changes"]


def compare_models(old: Model, new: Model) -> Changes:
    """Return the changes that can be found without data. If either model is an ensemble, that is nothing."""
    if old.classes != new.classes:
        raise Tree2CodeError("The two models predict different classes. Compare versions of one model.")
    if not (old.is_single_tree and new.is_single_tree):
        return Changes()
    shared = with_shared_inputs(old, new)
    regions = changed_regions(old, new, shared)
    return Changes(
        rules=compare_rules(old, new),
        regions=regions,
        same_outputs=not regions and have_same_outputs(old, new, shared),
        read_otherwise=inputs_read_differently(old, new),
    )
