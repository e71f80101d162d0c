"""The rule sheet: a model in English, for the people who review and sign it.

content.py words the whole sheet once, in order, and the templates in templates/sheet lay those words out as text, HTML
and Markdown. csv_table.py lays out the rules as a table. Each section's sentences are in a module of its own:

    Summary, which is page one          summary.py, cutoff_sentences.py, decision_shares.py, findings.py
    How to find an applicant's rule     guide.py
    Policy rules, and their effect      overrides.py
    The tree                            tree_diagram.py
    Rules, Exact outputs                rule_cards.py, which takes the rules from rules.py, with:
      the notes above the rules           rule_notes.py
      a rule's score and grade            scales.py
      a rule's decision and reasons       decisions.py, arithmetic.py
      a rule's counts and rates           rule_counts.py
    Reasons                             reasons.py
    Cut-off table                       cutoff_table.py
    Validation, Fair lending            wording/validation.py, wording/fairness.py
    Bad rate by input                   input_bands.py
    History                             history.py

    Identity, Inputs                    identity.py, inputs.py
    How the model was made              method.py, settings.py, validation_curves.py, calibration_chart.py
    Importances                         importances.py
    Why the first question is first     questions.py
    Decision regions                    region_table.py
    Monitoring limits                   monitoring_limits.py
    Verification, Sign-off              sign_off.py

An ensemble has too many rules to read, so it has these sections instead. ensemble_csv.py lays them out as a table.

    Decisions, Score bands, Cut-off table, Grades     score_tables.py
    Effects of the inputs                             effects.py
    Reasons, Reason wordings                          ensemble_reasons.py
    Steps                                             ensemble_steps.py

The phrases of conditions come from `wording.conditions`. `verification.sheet_reader` parses the sheet back with
code of its own, so a change to a line that affects scoring needs a change there too.
"""

import re
from dataclasses import replace

from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.backends.sheet.content import Sheet, describe_model
from tree2code.backends.sheet.csv_table import rules_csv
from tree2code.backends.sheet.ensemble_csv import ensemble_csv
from tree2code.backends.sheet.rule_cards import all_rules_listing
from tree2code.ir import Model

# What Markdown could take for markup. An underscore between two letters or digits is not.
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")


def emit(model: Model, options: Options) -> str:
    """Return the sheet as plain text."""
    return _as_text(model, describe_model(model, options), options)


def files(model: Model, options: Options) -> dict[str, str]:
    """Return the sheet in each of its formats, by file name."""
    sheet = describe_model(model, options)
    return {
        "rules.txt": _as_text(model, sheet, options),
        "rules.html": render("sheet/rules.html.j2", sheet=sheet),
        "rules.md": render("sheet/rules.md.j2", sheet=sheet, escape_markdown=_escape_markdown),
        "rules.csv": rules_csv(model, sheet.rules) if model.is_single_tree else ensemble_csv(model, sheet),
    }


def _as_text(model: Model, sheet: Sheet, options: Options) -> str:
    """Return rules.txt, which is the only format that ever lists an ensemble's rules."""
    if options.all_rules and not model.is_single_tree:
        listed = all_rules_listing(model)
        sheet = replace(sheet, parts=[listed if part.title == listed.title else part for part in sheet.parts])
    return render("sheet/rules.txt.j2", sheet=sheet)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", text)
