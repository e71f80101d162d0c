"""Words the sheet's section Cut-off table, which shows what a cut-off just above each rule would do."""

import math
from collections.abc import Callable

import numpy as np

from tree2code.analysis.metrics import CutoffTable, cutoff_table
from tree2code.backends.sheet.samples import evaluation_sample_name
from tree2code.ir import Model
from tree2code.policy.scales import edge_of_risk
from tree2code.wording import words
from tree2code.wording.section import Section

_MAX_LINES = 40  # besides the line of the model's own cut-off
_MAX_RUNS = 4  # of rule numbers in one line


def cutoff_text(model: Model, as_text: Callable[[float], str] = words.number) -> str:
    """Return the model's cut-off as a probability. If that is converted from another score, it says "about"."""
    stated = model.policy.decision.cutoff if model.policy and not model.is_single_tree else None
    if stated is not None and model.cutoff and model.cutoff.threshold == edge_of_risk(model, stated):
        return as_text(stated)  # an isotonic curve may step over it
    probability = model.probability_cutoff
    rounded = float(f"{probability:.{6 if model.is_single_tree else 4}g}")
    is_compared_directly = model.cutoff is not None and model.cutoff.threshold == probability
    if is_compared_directly or rounded == probability:
        return as_text(probability)
    return f"about {as_text(rounded)}"


def cutoff_columns(model: Model) -> tuple[str, str, str]:
    """Return the names of the columns that say what a cut-off would do."""
    label = words.literal(model.classes[model.positive or 0])
    below, above = ("Approved", "declined") if model.decisions else ("Rows below", "above")
    return below, f"Rate of {label} among them", f"Share of {label} {above}"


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
    rows = []
    for line, n_rules in enumerate(table.n_rules.tolist()):
        is_cutoff = n_rules == rules_below_cutoff
        if is_cutoff or line % stride == 0:
            rows.append(_table_row(table, line, _rules_in_words(numbers[:n_rules]), is_cutoff))

    position = "is at the marked line" if rules_below_cutoff else "has no rule below it"
    paragraphs = [
        f"On the {table.counted[-1]:,} {evaluation_sample_name(model)} rows, before any override or referral. "
        f"Each line puts the cut-off just above its rules. The model's cut-off, {cutoff_text(model)}, {position}."
    ]
    if table.weighted:
        paragraphs.append("The shares and rates are weighted. The counts of rows are not.")
    if stride > 1:
        paragraphs.append(f"The table shows {len(rows)} of the {len(table.rows):,} possible lines.")

    return Section("Cut-off table", paragraphs, [("Rules", "Rows", *cutoff_columns(model)), *rows])


def _rules_in_words(numbers: list[int]) -> str:
    """Return some rules as runs, as in "R1 to R3, R5". They are given from the lowest probability up."""
    listed = set(numbers)
    firsts = sorted(number for number in listed if number - 1 not in listed)
    lasts = sorted(number for number in listed if number + 1 not in listed)
    if len(firsts) > _MAX_RUNS:
        return f"The {len(numbers):,} lowest, up to R{numbers[-1]}"
    runs = zip(firsts, lasts, strict=True)
    return ", ".join(f"R{first}" if first == last else f"R{first} to R{last}" for first, last in runs)


def _table_row(table: CutoffTable, line: int, rules: str, is_cutoff: bool) -> tuple[str, ...]:
    if is_cutoff:
        rules += " [the cut-off]"
    rows_below, all_rows = table.rows[line], table.rows[-1]
    positives_below, all_positives = table.positives[line], table.positives[-1]
    rate_below = words.percent(positives_below / rows_below) if rows_below else "none"
    positives_above = words.percent(1 - positives_below / all_positives) if all_positives else "none"
    return rules, f"{table.counted[line]:,}", words.percent(rows_below / all_rows), rate_below, positives_above
