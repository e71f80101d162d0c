"""The lowest level of the sheet's reader: a cursor over its lines, and the patterns of the literals in them."""

import math
import re
from decimal import Decimal
from functools import cache

import msgspec

from tree2code.errors import Tree2CodeError
from tree2code.ir import Label

# A JSON escape of one character: a code that is no surrogate, or else a pair of surrogates
_UNICODE_ESCAPE = r"\\u(?!d[89a-f])[0-9a-f]{4}|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}"
TEXT = rf'"(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|{_UNICODE_ESCAPE})*"'  # a JSON string
NUMBER = r"(?:-?[0-9]{1,400}(?:\.[0-9]+)?(?:e[-+][0-9]+)?|minus infinity|infinity)"
WHOLE = r"-?[0-9]{1,16}"
DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
LITERAL = rf"(?:{TEXT}|{NUMBER}|true|false)"
NAME = rf'(?:{TEXT}|[^" ][^"]*?)'  # of an input or of the target, with or without quotes
PERCENTAGE = r"-?[0-9]{1,400}(?:\.[0-9]{1,400})?%"

HEADING = r"[A-Z][A-Z' -]*"  # of a section, or the word END
INDENT = "    "  # of a line under an entry
PROSE_INDENT = "  "
PROSE = r"  .*"

_SIGNIFICANT_DIGITS = 4
_CHARACTERS_SHOWN = 80  # of a faulty line

# Compiles a pattern once. The cache in `re` is slower to look in, and a forest's sheet has millions of lines.
regex = cache(re.compile)


class LineCursor:
    """Steps through the lines of a sheet, leaving out the blank ones. A pattern must always match a whole line.

    The sections can be opened in any order, but each must be read to its end.
    """

    def __init__(self, text: str, file_name: str) -> None:
        self._lines = text.replace("\r\n", "\n").split("\n")
        self._file_name = file_name
        self._taken_index = -1
        self._next_index = -1
        self.next_line = ""  # the line that will be taken next, or "" at the end
        self._unread_sections: dict[str, int] = {}  # the index of each one's heading
        for index, line in enumerate(self._lines):
            if line[:1].isupper() and regex(HEADING).fullmatch(line):
                self._taken_index = index
                if self._unread_sections.setdefault(line, index) != index:
                    raise self.error("repeats a heading")
        self.advance()

    @property
    def is_at_heading(self) -> bool:
        """Whether the section has no more lines."""
        return not self.next_line or regex(HEADING).fullmatch(self.next_line) is not None

    def open_section(self, heading: str) -> None:
        """Go to the first line of a section after its notes, or raise an error if the sheet lacks it."""
        if not self.open_section_if_there(heading):
            raise Tree2CodeError(f"{self._file_name} lacks the heading {heading}. Compile the model again.")

    def open_section_if_there(self, heading: str) -> bool:
        """Go to the first line of a section after its notes, and return True, if the sheet has that section."""
        if not self.is_at_heading:
            self.advance()
            raise self.error("is out of place, or out of form")
        if heading not in self._unread_sections:
            return False
        self._next_index = self._unread_sections.pop(heading)
        self.advance()
        self.skip_all("Note: .+")
        return True

    def read_the_rest_as_prose(self) -> None:
        """Raise an error unless the sections that were not opened hold only prose, and the word END comes last."""
        for heading in [heading for heading in self._unread_sections if heading != "END"]:
            self.open_section(heading)
            self.skip_all(PROSE)
        self.open_section("END")
        if self.take_if(".+"):
            raise self.error("comes after the end")

    def advance(self) -> None:
        """Take the next line, whatever it says."""
        lines = self._lines
        index = self._next_index + 1
        while index < len(lines) and not lines[index]:
            index += 1
        self._taken_index = self._next_index
        self._next_index = index
        self.next_line = lines[index] if index < len(lines) else ""

    def take_if(self, pattern: str) -> re.Match[str] | None:
        """Take the next line if it matches, and return the match."""
        match = regex(pattern).fullmatch(self.next_line)
        if match:
            self.advance()
        return match

    def take(self, pattern: str, expected: str) -> re.Match[str]:
        """Take the next line and return its match. If it does not match, raise an error that says what was expected."""
        if match := self.take_if(pattern):
            return match
        self.advance()
        raise self.error(f"should be {expected}")

    def skip_all(self, pattern: str) -> None:
        """Take lines for as long as they match."""
        while self.take_if(pattern):
            pass

    def error(self, problem: str) -> Tree2CodeError:
        """Return an error about the line that was taken last. `problem` completes the sentence "Line 12 ..."."""
        index = min(self._taken_index, len(self._lines) - 1)
        shown = self._lines[index].strip()[:_CHARACTERS_SHOWN]
        return Tree2CodeError(f"{self._file_name}, line {index + 1} {problem}: {shown!r}. Compile the model again.")


def list_pattern(item: str, conjunction: str) -> str:
    """Return the pattern of an English list of items: "a", "a or b", or "a, b or c"."""
    return rf"{item}(?:(?:, {item})* {conjunction} {item})?"


def read_number(text: str) -> float:
    """Return the value of text that matches NUMBER."""
    return float(text.replace("minus ", "-"))


def read_percentage(text: str) -> float:
    """Return the share that text which matches PERCENTAGE stands for."""
    return float(Decimal(text.removesuffix("%")) / 100)


def is_rounded_from(stated: float, exact: float, negligible: float = 1e-12) -> bool:
    """Return whether a stated figure is the exact one to four significant digits, or differs from it negligibly."""
    if stated == exact:
        return True
    has_digits = exact != 0 and math.isfinite(exact)
    last_digit = 10.0 ** (math.floor(math.log10(abs(exact))) + 1 - _SIGNIFICANT_DIGITS) if has_digits else 0.0
    return abs(stated - exact) <= last_digit * 0.500001 + negligible


def read_text(text: str) -> str:
    """Return the value of text that matches TEXT or NAME, without its quotes and escapes."""
    return msgspec.json.decode(text, type=str) if text.startswith('"') else text


def read_literal(text: str) -> Label:
    """Return the value of text that matches LITERAL."""
    if text.startswith('"'):
        return read_text(text)
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.removeprefix("-").isdecimal() else read_number(text)


def read_literals(text: str) -> list[Label]:
    """Return the value of every literal in the text."""
    return [read_literal(literal) for literal in regex(LITERAL).findall(text)]
