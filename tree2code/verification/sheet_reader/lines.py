"""The lowest level of the sheet's reader: a cursor over its lines, and the patterns of the literals in them."""

import re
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

_CHARACTERS_SHOWN = 80  # of a faulty line

# Compiles a pattern once. The cache in `re` is slower to look in, and a forest's sheet has millions of lines.
regex = cache(re.compile)


class LineCursor:
    """Steps through the lines of a sheet, leaving out the blank ones. A pattern must always match a whole line."""

    def __init__(self, text: str, file_name: str) -> None:
        self._lines = text.replace("\r\n", "\n").split("\n")
        self._file_name = file_name
        self._taken_index = -1
        self._next_index = -1
        self.next_line = ""  # the line that will be taken next, or "" at the end
        self.advance()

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
