"""The rule sheet. `describe` words the model once; each format lays those words out."""

import re
from collections.abc import Iterator

from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.backends.sheet.content import Sheet, describe
from tree2code.backends.sheet.tree_diagram import charts, diagram
from tree2code.ir import Model
from tree2code.tables.scoring.predictions_csv import csv_cell


def emit(model: Model, options: Options) -> str:
    return render("sheet/rules.txt.j2", sheet=describe(model, options))


def files(model: Model, options: Options) -> dict[str, str]:
    """An ensemble's rules are too many to print, so they are in the text alone."""
    sheet, single = describe(model, options), model.is_single_tree
    pictures = {"diagram": diagram(model), "charts": list(charts(model))} if single else {"diagram": [], "charts": []}
    made = {
        "rules.txt": render("sheet/rules.txt.j2", sheet=sheet),
        "rules.html": render("sheet/rules.html.j2", sheet=sheet, **pictures),
    }
    if single:
        made["rules.md"] = render("sheet/rules.md.j2", sheet=sheet, plain=_plain_in_markdown)
        made["rules.csv"] = "".join(",".join(map(csv_cell, row)) + "\n" for row in _table(sheet))
    return made


def _plain_in_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _table(sheet: Sheet) -> Iterator[list[str]]:
    """A row per rule, a column per input, and a column for each line that follows the conditions."""
    names = [each.name for each in sheet.inputs]
    widest = max(len(rule.details) for rule in sheet.trees[0])
    yield ["Rule", "Key", *names, "Then", *(f"Detail {number}" for number in range(1, widest + 1))]
    for rule in sheet.trees[0]:
        phrases = {clause.name: clause.phrase for clause in rule.clauses}
        details = [*rule.details, *[""] * (widest - len(rule.details))]
        yield [
            f"R{rule.number}",
            rule.key,
            *(phrases.get(name, "") for name in names),
            rule.outcome,
            *details,
        ]
