"""Converts the HTML and Markdown forms of the rule sheet to the lines of rules.txt, so that one parser reads all.

Only text that a person would see is used. An answer never comes from an attribute or a comment.
"""

import re
from html.parser import HTMLParser

from tree2code.verification.sheet_reader.lines import INDENT, PROSE_INDENT

_LISTINGS = ("IDENTITY", "INPUTS", "POLICY RULES", "REASON WORDINGS", "STEPS", "RULES", "EXACT OUTPUTS")
_LINE_TAGS = ("h1", "h2", "h3", "h4", "p", "li", "tr")
_INDENTS = {"0": "", "1": INDENT, None: PROSE_INDENT}  # by the attribute data-line
_BETWEEN_CELLS = "  "


class _HtmlLineCollector(HTMLParser):
    """Collects a line from each heading, paragraph, item of a list and row of a table."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._open_tag: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _LINE_TAGS:
            self._open_tag = tag
            self.lines.append("" if tag == "h2" else _INDENTS.get(dict(attrs).get("data-line"), ""))

    def handle_endtag(self, tag: str) -> None:
        if tag == self._open_tag:
            self._open_tag = None
        elif tag in ("td", "th") and self._open_tag:
            self.lines[-1] += _BETWEEN_CELLS

    def handle_data(self, data: str) -> None:
        if self._open_tag:
            self.lines[-1] += data.upper() if self._open_tag == "h2" else data.replace("\n", " ")


def from_html(html: str) -> str:
    """Return the sheet that the page shows, as plain text."""
    collector = _HtmlLineCollector()
    collector.feed(html)
    return "\n".join([*collector.lines, "END"])


def from_markdown(markdown: str) -> str:
    """Return the sheet as plain text."""
    lines = []
    is_prose = False
    for line in markdown.replace("\r\n", "\n").split("\n"):
        if line.startswith("## "):
            line = line.removeprefix("## ").upper()
            is_prose = line not in _LISTINGS
        elif is_prose and line:
            line = PROSE_INDENT + re.sub(r"(?:^| )\|(?: |$)", _BETWEEN_CELLS, line).strip()
        else:
            line = re.sub(r"^(?:    )?- ", INDENT, re.sub(r"^#+ ", "", line))
        lines.append(re.sub(r"\\(.)", r"\1", line))
    return "\n".join([*lines, "END"])
