"""Reading a column of ids, such as customer numbers, as the groups that its rows belong to.

    cell     "7"  " 007"  "ab1"  ""  "7.0"  "AB1"  ""
    group     0     0       1     2    0      1     3

Ids are compared as text, since long ones would collide as floats. A row with no id is a group of its own.
"""

import re
from collections.abc import Iterable

import numpy as np

from tree2code.ir import Ints
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.datasets.missing_marks import MissingMarks

_WHOLE_NUMBER = re.compile(r"\+?(-?[0-9]+)(?:[.,]0*)?")
_NO_ID = -1


def read_group_ids(cells: TextColumn, user_marks: Iterable[str]) -> tuple[Ints, int]:
    """Return the number of each row's group, and the number of rows that have none.

    `user_marks` are the user's further texts for a missing value.
    """
    marks = MissingMarks(user_marks)
    number_of_id: dict[str, int] = {}
    numbers = [
        _NO_ID if marks.among_categories(text) else number_of_id.setdefault(_plain_id(text), len(number_of_id))
        for text in cells.trimmed
    ]
    id_of_row = np.array(numbers, np.intp)[cells.positions]
    is_blank = id_of_row == _NO_ID
    return np.where(is_blank, len(number_of_id) + np.cumsum(is_blank) - 1, id_of_row), int(is_blank.sum())


def _plain_id(text: str) -> str:
    """Return an id without what a spreadsheet or a frame may add or take away: case, leading zeros and ".0"."""
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1].lstrip("0")
    return text.casefold()
