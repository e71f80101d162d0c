"""Converts rules.csv to the lines of rules.txt. The table lacks some sections, which come from the text sheet."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby
from operator import itemgetter

from tree2code.errors import Tree2CodeError
from tree2code.verification.sheet_reader.lines import HEADING, INDENT, LITERAL, NAME, regex

_ENSEMBLE_SECTIONS = ("POLICY RULES", "REASON WORDINGS", "STEPS")
_PROBABILITY = "Probability of "


def from_csv(table: str, text_sheet: str) -> str:
    """Return the text sheet with its rules and their outputs replaced by those of the table.

    The table's columns are the rule, its key, one for each input, "Prediction", and then the rule's other facts.
    """
    target = re.search(rf"^Target: ({NAME})\r?$", text_sheet, re.MULTILINE)
    rules: list[str] = []
    outputs = []
    try:
        header, *rows = _csv_rows(table)
        first_fact = len(header) - 1 - header[::-1].index("Prediction")  # the last, since an input may have that name
        for row in rows:
            conditions = dict(zip(header[2:first_fact], row[2:first_fact], strict=True))
            facts = dict(zip(header[first_fact:], row[first_fact:], strict=True))
            lines = [*_statement(conditions, facts, target[1] if target else ""), *_decision_lines(facts)]
            rules += [f"{row[0]}  key {row[1]}", *(INDENT + line for line in lines)]
            exact = [f"{share} for class {label}" for label, share in _probabilities(facts).items()]
            outputs.append(f"{row[0]}: {'; '.join(exact) or facts['Prediction']}")
    except (ValueError, ArithmeticError, IndexError, csv.Error) as error:
        raise _out_of_form(error) from error
    return _with_sections(text_sheet, {"RULES": rules, "EXACT OUTPUTS": outputs})


def from_ensemble_csv(table: str, text_sheet: str) -> str:
    """Return the text sheet with its statements replaced by those of an ensemble's table, and with no rules.

    The table's first three columns are a section, a heading in it, and a line under that heading.
    """
    sections: dict[str, list[str] | None] = {**dict.fromkeys(_ENSEMBLE_SECTIONS), "RULES": []}
    try:
        statements = [row for row in _csv_rows(table)[1:] if row[0].upper() in _ENSEMBLE_SECTIONS]
        for (section, heading), rows in groupby(statements, itemgetter(0, 1)):
            lines = [heading, *(INDENT + row[2] for row in rows if row[2])]
            sections[section.upper()] = [*(sections[section.upper()] or ()), *lines]
    except (IndexError, csv.Error) as error:
        raise _out_of_form(error) from error
    return _with_sections(text_sheet, sections)


def _with_sections(text_sheet: str, sections: Mapping[str, Sequence[str] | None]) -> str:
    """Return the sheet with other lines in some sections, and without those whose lines are None."""
    opening, *pieces = re.split(rf"^({HEADING})\r?$", text_sheet, flags=re.MULTILINE)
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    kept = [heading + body for heading, body in pairs if heading not in (*sections, "END")]
    replaced = ["\n".join([heading, *lines, ""]) for heading, lines in sections.items() if lines is not None]
    return "".join([opening, *kept, *replaced, "END"])


def _csv_rows(table: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(table)))  # a cell may list thousands of categories
    return list(csv.reader(io.StringIO(table, newline="")))


def _out_of_form(error: Exception) -> Tree2CodeError:
    return Tree2CodeError(f"rules.csv is out of form ({error}). Compile the model again.")


def _literal(cell: str) -> str:
    """Return a cell as the text sheet would write it. Plain text has no quotation marks in the table."""
    return cell if regex(LITERAL).fullmatch(cell) else f'"{cell}"'


def _probabilities(facts: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix(_PROBABILITY): cell for name, cell in facts.items() if name.startswith(_PROBABILITY)}


def _statement(phrases: Mapping[str, str], facts: Mapping[str, str], target: str) -> Iterator[str]:
    probabilities = _probabilities(facts)
    prediction = _literal(facts["Prediction"]) if probabilities else f"about {facts['Prediction']}"
    outcome = f"predict that {target} is {prediction}"
    conditions = [f"{name} {phrase}" for name, phrase in phrases.items() if phrase]
    if not conditions:
        yield from ("This rule always applies:", outcome)
    elif "is impossible" in phrases.values():
        yield from ("No row can reach this rule, which would", outcome)
    else:
        first, *others = conditions
        yield from (f"If {first}", *(f"and {condition}" for condition in others), f"then {outcome}")
    if probabilities:
        shares = [f"{Decimal(share) * 100:f}% for class {label}" for label, share in probabilities.items()]
        yield f"Probability: {'; '.join(shares)}"


def _decision_lines(facts: Mapping[str, str]) -> Iterator[str]:
    if score := facts.get("Score"):
        yield f"Score: {score} points"
    for name in ("Grade", "Decision"):
        if cell := facts.get(name):
            yield f"{name}: {_literal(cell)}"
    for name, cell in facts.items():
        if cell and (reason := re.fullmatch("Reason ([0-9])", name)):
            code = facts.get(f"Code {reason[1]}")
            yield f"{name}: {_literal(cell)} (code {_literal(code)})" if code else f"{name}: {_literal(cell)}"
    yield from facts.get("Exceptions", "").splitlines()
