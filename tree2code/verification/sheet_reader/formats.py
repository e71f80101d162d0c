"""The sheet's other formats, reduced to the lines that the parser reads. Only what a reader sees is kept."""

import csv
import io
import re
from html.parser import HTMLParser

from tree2code.errors import Tree2CodeError

SCORED_SECTIONS = ("IDENTITY", "INPUTS", "POLICY RULES", "RULES")


class _Visible(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._open: tuple[str, str] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if kind := dict(attrs).get("data-line"):
            self._open = tag, kind
            self.lines.append("    " if kind == "1" else "")

    def handle_endtag(self, tag: str) -> None:
        if self._open and self._open[0] == tag:
            self._open = None

    def handle_data(self, data: str) -> None:
        if self._open:
            self.lines[-1] += data.upper() if self._open[1] == "heading" else data


def from_html(text: str) -> str:
    page = _Visible()
    page.feed(text)
    return "\n".join([*page.lines, "END"])


def from_markdown(text: str) -> str:
    lines, scored = [], True
    for line in text.replace("\r\n", "\n").split("\n"):
        if line.startswith("## "):
            line = line.upper()
            scored = line[3:] in SCORED_SECTIONS
        if scored:
            lines.append(re.sub(r"\\(.)", r"\1", re.sub(r"^- ", "    ", re.sub(r"^#+ ", "", line))))
    return "\n".join([*lines, "END"])


def from_csv(text: str, sheet: str) -> str:
    """The table has only the rules. How inputs are read, and any overrides, come from the text sheet."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may list thousands of categories
    try:
        names, *rows = csv.reader(io.StringIO(text, newline=""))
        then = len(names) - 1 - names[::-1].index("Then")
        lines = [sheet[: sheet.replace("\r\n", " \n").index("\nRULES")], "RULES"]
        for row in rows:
            tests = [f"{name} {cell}" for name, cell in zip(names[2:then], row[2:then], strict=True) if cell]
            statement = [
                *(f"{'and' if at else 'If'} {test}" for at, test in enumerate(tests)),
                f"then {row[then]}",
            ]
            if not tests or "is impossible" in row[2:then]:
                statement = [
                    "No row can reach this rule, which would" if tests else "This rule always applies:",
                    row[then],
                ]
            lines += [
                f"{row[0]}  key {row[1]}",
                *(f"    {line}" for line in [*statement, *row[then + 1 :]] if line),
            ]
    except (ValueError, IndexError, csv.Error) as error:
        raise Tree2CodeError(f"rules.csv is out of form ({error}). Compile the model again.") from error
    return "\n".join([*lines, "END"])
