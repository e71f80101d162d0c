"""Python with no dependency. A row is a mapping. Once read, a missing number is NaN and a missing category None."""

import builtins
import keyword
from collections.abc import Sequence

from tree2code.backends.languages.language import Language


def _string(text: str) -> str:
    """Return a literal in double quotes, unless the text holds one."""
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'


def _tuple(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


PYTHON = Language(
    files={"{name}.py": "languages/python.py.j2"},
    reserved=(*keyword.kwlist, *dir(builtins), "row", "math", "leaf"),
    text=_string,
    sequence=_tuple,
    infinity="math.inf",
    nan="math.nan",
    null="None",
    booleans=("False", "True"),
    is_missing="math.isnan({x})",
    is_present="not math.isnan({x})",
    is_missing_category="{x} is None",
    is_present_category="{x} is not None",
    negation="not {test}",
    either="or",
    both="and",
    in_set="{x} in {{{items}}}",
    not_in_set="{x} not in {{{items}}}",
    breaks_tests=False,
    if_line="if {test}:",
    else_if_line="elif {test}:",
    else_line="else:",
    end_line=None,
    return_line="return {value}",
    comment="  # {text}",
    highest_score="max(scores)",
    banded="_{what}_at({x})",
    functions={"exp": "_exp({x})", "abs": "abs({x})", "negate": "-{x}", "floor": "math.floor({x})"},
)
