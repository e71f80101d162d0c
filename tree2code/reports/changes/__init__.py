"""What a new version of a model changes: its rules, exactly where it decides differently, and for which real rows.

results.py          what a comparison returns
classes.py          lines up the classes, which the two may spell differently
answers.py          what is compared: decisions, or else predictions
outline.py          says how they were lined up, and how an ensemble differs in kind
shared_inputs.py    puts two trees on one list of inputs, so that they can be laid over each other
regions.py          the regions of input in which two trees differ, found without data
rules.py            the rules that were added, removed and altered
reading.py          reads one table for both models
rows.py             swap sets and figures on real rows, which outcomes.py counts
equal_approval.py   the swap sets when both approve as many
wording.py          all of it in sentences
"""

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.reports.changes.classes import line_up
from tree2code.reports.changes.outline import describe_kinds, describe_lineup
from tree2code.reports.changes.reading import read_for_both
from tree2code.reports.changes.regions import changed_regions, have_same_outputs
from tree2code.reports.changes.results import Changes, ClassPairs
from tree2code.reports.changes.rows import compare_rows
from tree2code.reports.changes.rules import compare_rules
from tree2code.reports.changes.shared_inputs import inputs_read_differently, with_shared_inputs
from tree2code.reports.changes.wording import describe_changes

__all__ = ["Changes", "compare_models", "compare_rows", "describe_changes", "line_up", "read_for_both"]


def compare_models(old: Model, new: Model, has_rows: bool = False) -> Changes:
    """Return the changes that can be found without data. Only two single trees have rules and regions.

    Two trees that read an input differently are refused, unless there are rows to compare them on.
    """
    lineup = line_up(old, new)
    classes = None
    if new.classes:
        bad = None if lineup.new_bad is None else new.classes[lineup.new_bad]
        classes = ClassPairs(lineup.by, list(old.classes), [new.classes[index] for index in lineup.new_of_old], bad)
    notes = list(describe_lineup(old, new, lineup))
    if not (old.is_single_tree and new.is_single_tree):
        return Changes(classes=classes, notes=[*describe_kinds(old, new), *notes])
    try:
        shared = with_shared_inputs(old, new)
    except Tree2CodeError as error:
        if not has_rows:
            raise Tree2CodeError(f"{error} Pass --data to compare them on rows.") from None
        return Changes(classes=classes, notes=[*notes, str(error)])
    regions = changed_regions(old, new, shared, lineup)
    return Changes(
        rules=compare_rules(old, new),
        regions=regions,
        same_outputs=not regions and have_same_outputs(old, new, shared, lineup),
        read_otherwise=inputs_read_differently(old, new),
        classes=classes,
        notes=notes,
    )
