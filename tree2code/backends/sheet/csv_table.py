"""Lays out a single tree's rules as rules.csv."""

from tree2code.backends.sheet.content import Sheet
from tree2code.tables.scoring.predictions_csv import csv_cell


def rules_csv(sheet: Sheet) -> str:
    """Return a table with a row for each rule, a column for each input, and a column for each line of details.

    Any history is in the first cell of a last column, so that every row is still a rule.
    """
    [rules] = sheet.trees
    input_names = [description.name for description in sheet.inputs]
    n_details = max(len(rule.details) for rule in rules)
    detail_names = [f"Detail {number}" for number in range(1, n_details + 1)]
    rows = [["Rule", "Key", *input_names, "Then", *detail_names]]
    for rule in rules:
        phrase_of_input = {clause.name: clause.phrase for clause in rule.clauses}
        phrases = [phrase_of_input.get(name, "") for name in input_names]
        padding = [""] * (n_details - len(rule.details))
        rows.append([f"R{rule.number}", rule.key, *phrases, rule.outcome, *rule.details, *padding])
    if sheet.history:
        history_column = ["History", f"Note: {' '.join(sheet.history)}", *[""] * (len(rules) - 1)]
        rows = [[*row, cell] for row, cell in zip(rows, history_column, strict=True)]
    return "".join(",".join(map(csv_cell, row)) + "\n" for row in rows)
