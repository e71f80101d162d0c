"""The lines of a rule sheet, taken one at a time, and the literals that they hold."""

import json
import re
from functools import cache

from tree2code.errors import Tree2CodeError
from tree2code.ir import Label

TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
NUMBER = r"(?:-?[0-9]{1,400}(?:\.[0-9]+)?(?:e[-+][0-9]+)?|minus infinity|infinity)"
LITERAL = rf"(?:{TEXT}|{NUMBER}|true|false)"
NAME = rf'(?:{TEXT}|[^" ][^"]*?)'

# The cache in `re` is slower to ask, and a forest's sheet has millions of lines.
pattern = cache(re.compile)


class Lines:
    """A cursor over the lines that are not blank."""

    def __init__(self, text: str, source: str) -> None:
        self._lines = text.replace("\r\n", "\n").split("\n")
        self._source = source
        self._at = self._taken = -1
        self.next = ""  # empty at the end
        self.skip()

    def skip(self) -> None:
        lines, at = self._lines, self._at + 1
        while at < len(lines) and not lines[at]:
            at += 1
        self._taken, self._at = self._at, at
        self.next = lines[at] if at < len(lines) else ""

    def take_if(self, form: str) -> re.Match[str] | None:
        if found := pattern(form).fullmatch(self.next):
            self.skip()
        return found

    def take(self, form: str, expected: str) -> re.Match[str]:
        if found := self.take_if(form):
            return found
        self.skip()
        raise self.fault(f"should be {expected}")

    def skip_all(self, form: str) -> None:
        while self.take_if(form):
            pass

    def fault(self, problem: str) -> Tree2CodeError:
        """An error about the line that was taken last."""
        at = min(self._taken, len(self._lines) - 1)
        shown = self._lines[at].strip()[:80]
        return Tree2CodeError(f"{self._source}, line {at + 1} {problem}: {shown!r}. Compile the model again.")


def series(item: str, conjunction: str) -> str:
    """The form of "a", "a or b" and "a, b or c"."""
    return rf"{item}(?:(?:, {item})* {conjunction} {item})?"


def read_number(text: str) -> float:
    return float(text.replace("minus ", "-"))


def read_name(text: str) -> str:
    return str(json.loads(text)) if text.startswith('"') else text


def read_literal(text: str) -> Label:
    if text.startswith('"'):
        return read_name(text)
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.removeprefix("-").isdecimal() else read_number(text)


def read_literals(text: str) -> list[Label]:
    return [read_literal(each) for each in pattern(LITERAL).findall(text)]
