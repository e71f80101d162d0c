"""Works out how a table fits an HTML page: which columns hold figures, and whether a phone has room for them all."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tree2code.wording.section import printed_width

_FIGURE = re.compile(r"[-+]?[0-9][0-9,.]*%?|(?:under 0\.1|over 99\.9)%|none|unknown|")
# In characters
_PHONE_WIDTH = 43
_GAP = 1
_LONGEST_UNBROKEN_WORD = 16
_LONGEST_SHORT_CELL = 26
_WIDTH_FOR_PROSE = 18  # which reads badly in a narrower column


class Column(NamedTuple):
    """One column's name, and the classes that its cells have in the style sheet."""

    name: str
    style: str


class TableLayout(NamedTuple):
    """A table's columns. On a phone, a wide table shows each of its rows as a card."""

    columns: list[Column]
    is_wide: bool


def table_layout(table: Sequence[Sequence[str]]) -> TableLayout:
    """Return the layout of a table whose first row names its columns."""
    columns = []
    width = 0
    for name, *cells in zip(*table, strict=True):
        longest_word = max(map(printed_width, " ".join([name, *cells]).split()), default=0)
        is_prose = max(map(printed_width, cells), default=0) > _LONGEST_SHORT_CELL
        styles = {
            "figure": all(map(_FIGURE.fullmatch, cells)) and any(cells) and not is_prose,
            "prose": is_prose,
            "breaks": longest_word > _LONGEST_UNBROKEN_WORD,
        }
        columns.append(Column(name, " ".join(style for style, applies in styles.items() if applies)))
        width += _GAP + (_WIDTH_FOR_PROSE if is_prose else min(longest_word, _LONGEST_UNBROKEN_WORD))
    return TableLayout(columns, width > _PHONE_WIDTH)
