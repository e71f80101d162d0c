"""C99. A row is an array of doubles, in which a category is its code and a missing value is NaN."""

from collections.abc import Sequence

from tree2code.backends.languages.language import Language

HEADER = {"{name}.h": "languages/c.h.j2"}
INPUT_MACRO = "{NAME}_INPUT_{WORD}"

# A question mark is escaped because two of them may start a trigraph.
_ESCAPES = {'"': r"\"", "\\": r"\\", "?": r"\?", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


def _string(text: str) -> str:
    """Return a literal for the text's UTF-8 bytes, in plain ASCII."""
    return '"' + "".join(map(_escape, text.encode())) + '"'


def _escape(byte: int) -> str:
    character = chr(byte)
    if character in _ESCAPES:
        return _ESCAPES[character]
    return character if " " <= character <= "~" else f"\\{byte:03o}"


def _initializer(items: Sequence[str]) -> str:
    return "{" + ", ".join(items) + "}"


C = Language(
    files={**HEADER, "{name}.c": "languages/c.c.j2"},
    text=_string,
    sequence=_initializer,
    infinity="{NAME}_INFINITY",
    nan="{NAME}_MISSING",
    null="NULL",
    no_integer="0",
    verdict="{NAME}_VERDICT_{VERDICT}",
    booleans=("0", "1"),
    value=f"x[{INPUT_MACRO}]",
    prepared_value="{name}_read_{word}(x)",
    category="{NAME}_CODE_{SYMBOL}",
    is_missing="{NAME}_IS_MISSING({x})",
    is_present="!{NAME}_IS_MISSING({x})",
    comment=" /* {text} */",
    raw_score="score[{index}]",
    highest_score="{name}_highest_score(score)",
    banded="{name}_{what}_at({x})",
    functions={"exp": "exp({x})", "abs": "({x} < 0.0 ? -{x} : {x})", "negate": "-{x}", "floor": "(int)floor({x})"},
)
