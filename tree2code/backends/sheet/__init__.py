"""The rule sheet: a model in English, for the people who review and sign it.

content.py words the whole sheet once, and the templates in templates/sheet lay those words out as text, HTML and
Markdown. csv_table.py lays out the rules as a table. Each section's sentences are in a module of its own:

    Identity                            identity.py
    Summary and findings                summary.py
    The tree (HTML only)                tree_diagram.py
    Inputs                              inputs.py
    Policy rules                        decisions.py
    Rules                               rules.py, with:
      the notes above the rules           rule_notes.py
      a rule's score and grade            scales.py
      a rule's decision and reasons       decisions.py
      a rule's counts and rates           rule_counts.py
    Pictures (HTML only)                validation_curves.py, calibration_chart.py, region_chart.py
    History                             history.py
    Cut-off table                       cutoff_table.py
    Importances                         importances.py
    Why the first question is first     questions.py
    Reasons                             reasons.py
    Monitoring limits                   monitoring_limits.py
    Changes, Verification, Sign-off     sign_off.py

An ensemble has too many rules to read, so it has these sections too. ensemble_csv.py lays them out as a table.

    Decisions, Score bands, Cut-off table, Grades     score_tables.py
    Effects of the inputs                             effects.py
    Reasons, Reason wordings                          ensemble_reasons.py
    Steps                                             ensemble_steps.py

The phrases of conditions come from `wording.conditions`. `verification.sheet_reader` parses the sheet back with
code of its own, so a change to a line that affects scoring needs a change there too.
"""

import re

from tree2code.backends.charts import Chart
from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.backends.sheet.calibration_chart import calibration_chart
from tree2code.backends.sheet.content import describe_model
from tree2code.backends.sheet.csv_table import rules_csv
from tree2code.backends.sheet.ensemble_csv import ensemble_csv
from tree2code.backends.sheet.region_chart import region_chart
from tree2code.backends.sheet.tree_diagram import diagram
from tree2code.backends.sheet.validation_curves import validation_curves
from tree2code.ir import Model

# What Markdown could take for markup. An underscore between two letters or digits is not.
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")


def emit(model: Model, options: Options) -> str:
    """Return the sheet as plain text."""
    return render("sheet/rules.txt.j2", sheet=describe_model(model, options))


def files(model: Model, options: Options) -> dict[str, str]:
    """Return the sheet in each of its formats, by file name. Only the text ever lists an ensemble's rules."""
    sheet = describe_model(model, options)
    outline, charts = (diagram(model), _charts(model)) if model.is_single_tree else ([], [])
    return {
        "rules.txt": render("sheet/rules.txt.j2", sheet=sheet),
        "rules.html": render("sheet/rules.html.j2", sheet=sheet, diagram=outline, charts=charts),
        "rules.md": render("sheet/rules.md.j2", sheet=sheet, escape_markdown=_escape_markdown),
        "rules.csv": rules_csv(sheet) if model.is_single_tree else ensemble_csv(model, sheet),
    }


def _charts(model: Model) -> list[Chart]:
    charts = [*validation_curves(model), calibration_chart(model), region_chart(model)]
    return [chart for chart in charts if chart is not None]


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", text)
