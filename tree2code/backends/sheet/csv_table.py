"""Lays out a single tree's rules as rules.csv, for a spreadsheet: a row for each rule, and a column for each fact."""

import re
from collections.abc import Sequence

from tree2code.analysis.counting import sample_role
from tree2code.analysis.metrics import wilson_interval
from tree2code.backends.sheet.decisions import counted_decisions, exception_lines
from tree2code.backends.sheet.rules import Rule
from tree2code.backends.sheet.samples import holdout_counts
from tree2code.ir import Counts, Label, Model
from tree2code.ir.decisions import MAX_REASONS
from tree2code.ir.records import brief
from tree2code.ir.regions import Region, regions
from tree2code.policy.reasons import decision_order, rule_decision
from tree2code.tables.scoring.predictions_csv import csv_cell
from tree2code.wording import words
from tree2code.wording.history import history_lines

_Cells = dict[str, str]  # by the name of their column

# Text that cannot be taken for a number, a formula or a quotation, and so needs no quotation marks of its own
_PLAIN_TEXT = re.compile(r"(?!(?:true|false|infinity|minus infinity)$)[^\W\d_].*(?<! )")


def rules_csv(model: Model, rules: Sequence[Rule]) -> str:
    """Return the table. Any history is in the first cell of a last column, so that every row is still a rule."""
    input_names = [words.input_name(model, feature_index) for feature_index in model.used_features]
    leaf_regions = dict(regions(model.features, model.only_tree))
    outputs = model.outputs(model.node_scores).tolist()
    predictions = model.predictions(model.node_scores).tolist()

    facts = []
    for rule in rules:
        cells = {"Prediction": _label_cell(predictions[rule.node])}
        for label, probability in zip(model.classes, outputs[rule.node], strict=False):
            cells[f"Probability of {words.literal(label)}"] = words.number(probability)
        if model.decisions:
            cells |= _scale_cells(model, rule) | _decision_cells(model, rule, leaf_regions[rule.node])
        cells |= _count_cells(model, sample_role(model).capitalize(), model.only_tree.counts, rule.node)
        cells |= _count_cells(model, "Holdout", holdout_counts(model, model.only_tree), rule.node)
        cells |= _decided_cells(model, rule)
        cells["Notes"] = "\n".join(line.removeprefix("Note: ") for line in rule.details if line.startswith("Note: "))
        cells["History"] = "\n".join(history_lines(model)) if rule is rules[0] else ""
        facts.append(cells)

    names = [name for name in facts[0] if any(cells[name] for cells in facts)]
    table = [["Rule", "Key", *input_names, *names]]
    for rule, cells in zip(rules, facts, strict=True):
        phrase_of_input = {clause.name: clause.phrase for clause in rule.clauses}
        phrases = [phrase_of_input.get(name, "") for name in input_names]
        table.append([f"R{rule.number}", rule.key, *phrases, *(cells[name] for name in names)])
    return "".join(",".join(map(csv_cell, row)) + "\n" for row in table)


def _label_cell(label: Label | None) -> str:
    if label is None:
        return ""
    literal = words.literal(label)
    return label if isinstance(label, str) and literal[1:-1] == label and _PLAIN_TEXT.fullmatch(label) else literal


def _scale_cells(model: Model, rule: Rule) -> _Cells:
    decisions = model.decisions
    assert decisions
    score = model.node_scores[[rule.node], model.deciding_score]
    return {
        "Score": str(decisions.points(score)[0]) if decisions.points and rule.reachable else "",
        "Grade": _label_cell(decisions.grades(score)[0]) if decisions.grades and rule.reachable else "",
    }


def _decision_cells(model: Model, rule: Rule, region: Region) -> _Cells:
    assert model.policy
    decision = rule_decision(model, model.policy, rule.node, region) if rule.reachable else None
    cells = {"Decision": _label_cell(decision.decision) if decision else ""}
    reasons = dict(enumerate(decision.reasons, 1)) if decision else {}
    for number in range(1, MAX_REASONS + 1):
        reason = reasons.get(number)
        cells[f"Reason {number}"] = _label_cell(reason.wording) if reason else ""
        cells[f"Code {number}"] = _label_cell(reason.code) if reason else ""
        cells[f"Points {number}"] = _figure(100 * reason.points) if reason and reason.points is not None else ""
    cells["Exceptions"] = "\n".join(exception_lines(model, model.policy, decision)) if decision else ""
    return cells


def _count_cells(model: Model, sample: str, counts: Counts | None, node: int) -> _Cells:
    """Return a rule's rows in one sample, and how they turned out. No row is weighted."""
    if counts is None:
        return {}
    n_rows = int(counts.rows[node])
    cells = {f"{sample} rows": str(n_rows)}
    if counts.totals is None:
        return cells
    totals = counts.totals[node].tolist()
    if not model.classes:
        return cells | {f"{sample} mean": _figure(totals[0] / n_rows) if n_rows else ""}
    if model.positive is None:
        by_class = zip(model.classes, totals, strict=True)
        return cells | {f"{sample} rows of {words.literal(label)}": _figure(total) for label, total in by_class}
    n_bad = totals[model.positive]
    rates = map(_figure, (n_bad / n_rows, *wilson_interval(n_bad, n_rows))) if n_rows else ("", "", "")
    names = (f"{sample} bad rate", f"{sample} 95% low", f"{sample} 95% high")
    return cells | {f"{sample} bad": _figure(n_bad)} | dict(zip(names, rates, strict=True))


def _decided_cells(model: Model, rule: Rule) -> _Cells:
    """Return how many of a rule's rows get each decision in the end."""
    counts = model.evaluation.decision_counts
    if not (model.policy and counts and counts.by_leaf):
        return {}
    decided = counted_decisions(model, rule.node)
    rows = f"{sample_role(model).capitalize()} rows"
    return {f"{rows} decided {words.quoted(word)}": str(decided.get(word, 0)) for word in decision_order(model.policy)}


def _figure(amount: float) -> str:
    return words.threshold(brief(amount))
