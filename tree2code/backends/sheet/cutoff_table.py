"""Words the sheet's section Cut-off table, which shows what a cut-off just above each rule would do."""

import math

import numpy as np

from tree2code.analysis.metrics import cutoff_table
from tree2code.backends.sheet.samples import evaluation_sample_name
from tree2code.ir import Model
from tree2code.ir.evidence import Outcomes
from tree2code.policy.scales import edge_of_risk
from tree2code.wording import words
from tree2code.wording.outcomes import OutcomeColumns
from tree2code.wording.section import Section

_MAX_LINES = 120  # besides the line of the model's own cut-off
_MAX_RUNS = 4  # of rule numbers in one line


def cutoff_text(model: Model) -> str:
    """Return the model's cut-off as a percentage. It is "about" that, if it was not stated and is rounded."""
    stated = model.policy.decision.cutoff if model.policy else None
    probability = model.probability_cutoff
    if stated is not None and model.cutoff:
        # An ensemble's isotonic curve may step over the stated probability.
        edge = stated if model.is_single_tree else edge_of_risk(model, stated)
        if model.cutoff.threshold == edge:
            return words.exact_percent(stated)
    return words.percent_or_about(probability)


def cutoff_column_names(columns: OutcomeColumns) -> list[str]:
    """Return the names of the columns that say what a cut-off would do."""
    return [*columns.names, f"Share of all bad {'declined' if columns.model.decisions else 'above it'}"]


def cutoff_cells(columns: OutcomeColumns, passed: Outcomes) -> list[str]:
    """Return those columns' cells for the rows that one cut-off would pass."""
    all_bad, passed_bad = columns.whole.total or 0.0, passed.total or 0.0
    # Stored figures are rounded, so a share of none may come out just beside 0.
    stopped = words.percent(abs(round(1 - passed_bad / all_bad, 6))) if all_bad else "none"
    return [*columns.cells(passed), stopped]


def cutoff_section(model: Model) -> Section | None:
    """Return the section for a single tree with two classes and with counts, and otherwise None."""
    if model.positive is None or not model.is_single_tree:
        return None
    table = cutoff_table(model)
    if table is None:
        return None
    numbers = model.rule_numbers[model.leaves_by_output].tolist()  # 1, 2, 3 and so on, unless it was refreshed
    leaf_classes = model.class_indices(model.node_scores[model.only_tree.leaves])
    rules_below_cutoff = int(np.sum(leaf_classes != model.positive))
    stride = math.ceil(len(table.rows) / _MAX_LINES)
    passed = list(map(Outcomes, table.counted.tolist(), table.rows.tolist(), table.positives.tolist()))
    columns = OutcomeColumns(model, passed[-1], table.weighted)
    rows = []
    for line, n_rules in enumerate(table.n_rules.tolist()):
        is_cutoff = n_rules == rules_below_cutoff
        if is_cutoff or line % stride == 0 or n_rules == len(numbers):
            rules = _rules_in_words(numbers[:n_rules]) + (" [the cut-off]" if is_cutoff else "")
            rows.append([rules, *cutoff_cells(columns, passed[line])])

    position = "is at the marked line" if rules_below_cutoff else "has no rule below it"
    paragraphs = [
        f"What other cut-offs would do to the {table.counted[-1]:,} {evaluation_sample_name(model)} rows, before any "
        "policy rule or referral. Each line holds the rows of its rules, and puts the cut-off just above those. "
        f"The model's cut-off, {cutoff_text(model)}, {position}.{columns.weighting_note}"
    ]
    if stride > 1:
        paragraphs.append(f"The table shows {len(rows)} of the {len(table.rows):,} possible lines.")

    subject = "Rules approved" if model.decisions else "Rules below it"
    return Section("Cut-off table", paragraphs, [[subject, *cutoff_column_names(columns)], *rows])


def _rules_in_words(numbers: list[int]) -> str:
    """Return some rules as runs, as in "R1 to R3, R5". They are given from the lowest probability up."""
    listed = set(numbers)
    firsts = sorted(number for number in listed if number - 1 not in listed)
    lasts = sorted(number for number in listed if number + 1 not in listed)
    if len(firsts) > _MAX_RUNS:
        return f"The {len(numbers):,} lowest, up to R{numbers[-1]}"
    runs = zip(firsts, lasts, strict=True)
    return ", ".join(f"R{first}" if first == last else f"R{first} to R{last}" for first, last in runs)
