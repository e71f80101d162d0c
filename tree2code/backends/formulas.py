"""Arithmetic on the raw scores, as data that any language can print.

The sigmoid of one score is `1.0 / (1.0 + exp(-score))`:

    Operation("/", (1.0, Operation("+", (1.0, Call("exp", Call("negate", RawScore(0)))))))

A formula must be computed exactly as it is written, from left to right, so that every language gives the same bits.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tree2code.ir.score_scales import Bands

Function = Literal["exp", "abs", "negate", "floor"]

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}


@dataclass(frozen=True)
class RawScore:
    """One of the row's raw scores."""

    index: int


@dataclass(frozen=True)
class HighestScore:
    """The highest of the row's raw scores."""


@dataclass(frozen=True)
class Variable:
    """A value that an earlier formula has computed."""

    name: str


@dataclass(frozen=True)
class Call:
    """A function of one value. The argument of "abs" and "negate" is never an operation, so it needs no brackets."""

    function: Function
    argument: "Formula"


@dataclass(frozen=True)
class Operation:
    """Two or more operands with the same operator between them."""

    operator: Literal["+", "-", "*", "/"]
    operands: tuple["Formula", ...]


@dataclass(frozen=True)
class Banded:
    """The value of the band that a raw score lies in. There may be a thousand bands, or only one."""

    name: str  # what the value is: "probability", "points", "grade" or "verdict"
    score: RawScore
    bands: Bands[Any]


Formula = float | RawScore | HighestScore | Variable | Call | Operation | Banded


@dataclass(frozen=True)
class FormulaWriter:
    """Prints formulas in one language's spelling."""

    number: Callable[[float], str]
    raw_score: Callable[[int], str]
    highest_score: str
    functions: Mapping[Function, str]  # a phrase for each, with `{x}` for its argument
    banded: Callable[[Banded], str]
    variable: Callable[[str], str] = str

    def write(self, formula: Formula) -> str:
        """Return the formula as an expression."""
        match formula:
            case RawScore(index):
                return self.raw_score(index)
            case HighestScore():
                return self.highest_score
            case Variable(name):
                return self.variable(name)
            case Banded():
                return self.banded(formula)
            case Call(function, argument):
                return self.functions[function].format(x=self.write(argument))
            case Operation(operator, operands):
                return f" {operator} ".join(self._operand(operand, operator) for operand in operands)
            case _:
                return self.number(formula)

    def _operand(self, operand: Formula, operator: str) -> str:
        text = self.write(operand)
        if isinstance(operand, Operation) and _PRECEDENCE[operand.operator] <= _PRECEDENCE[operator]:
            return f"({text})"
        return text
