"""What can differ between programming languages, as a row of facts.

A phrase is a format string. Any phrase about an input may use `{name}` and `{NAME}` for the model's name, and
`{word}` and `{WORD}` for the input's name as an identifier. `{variable}` is that word, made fit to stand alone.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from tree2code.backends.formulas import Function


@dataclass(frozen=True, kw_only=True)
class Language:
    """The spelling of one language. The defaults are those that most of C's relatives share."""

    # The template of each file, by a phrase for its name. `emit` gives the last, which is told to stand alone.
    files: Mapping[str, str]
    reserved: Collection[str] = ()  # words that an input's variable may not be

    # Literals
    text: Callable[[str], str]
    sequence: Callable[[Sequence[str]], str]  # of literals
    infinity: str
    nan: str
    null: str = "null"
    no_integer: str | None = None  # where an integer cannot be `null`
    verdict: str = '"{verdict}"'  # what stands for "approve", "refer" or "decline", which `{VERDICT}` has in capitals
    booleans: tuple[str, str] = ("false", "true")

    # Inputs
    value: str = "{variable}"
    prepared_value: str | None = None  # where an input with missing numbers or a rounding is spelled otherwise
    category: str = "{text}"  # a text category: its `{text}` as a literal, its `{position}`, or its `{SYMBOL}`

    # Tests. A missing number is NaN, and so fails every comparison.
    is_missing: str
    is_present: str
    is_missing_category: str | None = None  # where a missing category is `null`, and not NaN
    is_present_category: str | None = None
    negation: str = "!({test})"
    equal: str = "=="
    unequal: str = "!="
    either: str = "||"
    both: str = "&&"
    in_set: str | None = None  # without these, a test of several categories compares `{x}` with each of its `{items}`
    not_in_set: str | None = None
    breaks_tests: bool = True  # whether a long test may go on to the next line

    # Statements
    indent: str = "    "
    if_line: str = "if ({test}) {{"
    else_if_line: str = "}} else if ({test}) {{"
    else_line: str = "} else {"
    end_line: str | None = "}"
    return_line: str = "return {value};"
    comment: str = " // {text}"  # at the end of a line

    # Formulas
    raw_score: str = "scores[{index}]"
    highest_score: str
    banded: str  # the call that finds `{what}` for the raw score `{x}`, such as its grade
    functions: Mapping[Function, str]
