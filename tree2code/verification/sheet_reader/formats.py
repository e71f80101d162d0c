"""Converts the HTML, Markdown and CSV forms of the rule sheet to the lines of rules.txt, so one parser reads all.

Only text that a person would see is used. An answer never comes from an attribute or a comment.
"""

import csv
import io
import re
from html.parser import HTMLParser
from itertools import groupby
from operator import itemgetter

from tree2code.errors import Tree2CodeError

_SCORING_SECTIONS = ("IDENTITY", "INPUTS", "POLICY RULES", "REASON WORDINGS", "STEPS", "RULES")
_INDENT = "    "


class _HtmlLineCollector(HTMLParser):
    """Collects the text of each element with a `data-line` attribute, which is "heading" or a depth of indentation."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._open_tag: str | None = None
        self._is_heading = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if kind := dict(attrs).get("data-line"):
            self._open_tag = tag
            self._is_heading = kind == "heading"
            self.lines.append(_INDENT if kind == "1" else "")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._open_tag:
            self._open_tag = None

    def handle_data(self, data: str) -> None:
        if self._open_tag:
            self.lines[-1] += data.upper() if self._is_heading else data


def from_html(html: str) -> str:
    """Return the sheet that the page shows, as plain text."""
    collector = _HtmlLineCollector()
    collector.feed(html)
    return "\n".join([*collector.lines, "END"])


def from_markdown(markdown: str) -> str:
    """Return the sections of the sheet that affect scoring, as plain text."""
    lines = []
    affects_scoring = True
    for line in markdown.replace("\r\n", "\n").split("\n"):
        if line.startswith("## "):
            line = line.upper()
            affects_scoring = line.removeprefix("## ") in _SCORING_SECTIONS
        if affects_scoring:
            without_heading_mark = re.sub(r"^#+ ", "", line)
            without_bullet = re.sub(r"^(?:    )?- ", _INDENT, without_heading_mark)
            without_escapes = re.sub(r"\\(.)", r"\1", without_bullet)
            lines.append(without_escapes)
    return "\n".join([*lines, "END"])


def from_csv(table: str, text_sheet: str) -> str:
    """Return the text sheet with its rules replaced by those of the table.

    The table has only the rules. Its columns are the rule, its key, one for each input, "Then", and the details.
    """
    try:
        header, *rows = _csv_rows(table)
        then_column = len(header) - 1 - header[::-1].index("Then")  # the last, since an input may have that name
        rules_start = text_sheet.index("\nRULES")
        lines = [text_sheet[:rules_start], "RULES"]
        for row in rows:
            lines += _rule_lines(header, row, then_column)
    except (ValueError, IndexError, csv.Error) as error:
        raise _out_of_form(error) from error
    return "\n".join([*lines, "END"])


def from_ensemble_csv(table: str, text_sheet: str) -> str:
    """Return the text sheet up to its inputs, followed by the statements of an ensemble's table.

    The table's first three columns are a section, a heading in it, and a line under that heading.
    """
    lines = [re.split(r"\n(?:POLICY RULES|REASONS|STEPS)\r?\n", text_sheet, maxsplit=1)[0]]
    try:
        statements = [row for row in _csv_rows(table)[1:] if row[0].upper() in _SCORING_SECTIONS]
        for section, section_rows in groupby(statements, itemgetter(0)):
            lines.append(section.upper())
            for heading, rows in groupby(section_rows, itemgetter(1)):
                lines += [heading, *(_INDENT + row[2] for row in rows if row[2])]
    except (IndexError, csv.Error) as error:
        raise _out_of_form(error) from error
    return "\n".join([*lines, "RULES", "END"])


def _csv_rows(table: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(table)))  # a cell may list thousands of categories
    return list(csv.reader(io.StringIO(table, newline="")))


def _out_of_form(error: Exception) -> Tree2CodeError:
    return Tree2CodeError(f"rules.csv is out of form ({error}). Compile the model again.")


def _rule_lines(header: list[str], row: list[str], then_column: int) -> list[str]:
    input_names = header[2:then_column]
    phrases = row[2:then_column]
    conditions = [f"{name} {phrase}" for name, phrase in zip(input_names, phrases, strict=True) if phrase]
    outcome = row[then_column]
    if not conditions:
        statement = ["This rule always applies:", outcome]
    elif "is impossible" in phrases:
        statement = ["No row can reach this rule, which would", outcome]
    else:
        first, *others = conditions
        statement = [f"If {first}", *(f"and {condition}" for condition in others), f"then {outcome}"]
    details = row[then_column + 1 :]
    return [f"{row[0]}  key {row[1]}", *(_INDENT + line for line in [*statement, *details] if line)]
