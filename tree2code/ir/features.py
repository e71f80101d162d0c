"""A model's inputs, and how a user's value becomes the number that a split tests.

There are three forms of a value:

    user's value   "Sales", 12.5, None      frames, generated Python, SQL, rule text
    encoded        4.0, 12.5, NaN           `Model.encode`, generated C
    prepared       4.0, 12.5, NaN           what splits test: a category is its position

The last two differ for numeric categories, unseen categories and `missing_between`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Floats, read_only
from tree2code.ir.limits import check_limit
from tree2code.ir.reading_rules import (
    Reading,
    exact_category_reading,
    keys_by_value,
    loose_category_reading,
    number_reading,
)

# A date is the number of whole days since 1970-01-01. A code is a category that is a number.
Kind = Literal["number", "date", "category", "code"]
# What a code's fraction does. LightGBM truncates; XGBoost narrows to float32, then rounds down.
Rounding = Literal["toward_zero", "float32_down"]

UNSEEN = -1.0  # the encoding of text that is not a known category


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] | tuple[float, ...] = ()
    # Other texts for a category (" Sales" for "Sales"), or for missing (None): "NA", "?", "".
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    # Numbers in this closed range count as missing, as zero does under `zero_as_missing`.
    missing_between: tuple[float, float] | None = None
    rounding: Rounding | None = None
    # Categories match as they did in a training file: trimmed, and in any letter case. Else text is taken as it is.
    loose: bool = False
    # A 32-bit float is the number that it prints as, so its 4.4 is 4.4. Else it is widened, to 4.400000095367432.
    float32_as_written: bool = False
    # An entry that a sparse matrix leaves out is missing, as it is to XGBoost. Else it is 0.
    absent_is_missing: bool = False
    # What training saw. These shape wording and the reading of notation, never a split's answer.
    whole: bool = False
    seen_range: tuple[float, float] | None = None
    notation: str | None = None

    def __post_init__(self) -> None:
        check_limit(f"Column {self.name!r}", len(self.categories), "categories")
        if fault := self._fault():
            raise Tree2CodeError(f"Input {self.name!r} {fault}.")

    def _fault(self) -> str | None:
        if not isinstance(self.name, str) or self.kind not in get_args(Kind):
            return "has no valid name or kind"
        if self.kind == "code":
            fitting = all(type(code) in (int, float) and np.isfinite(code) for code in self.categories)
        else:
            fitting = all(self.kind == "category" and type(text) is str for text in self.categories)
        if not fitting or len(set(self.categories)) < len(self.categories):
            return "has categories that repeat, or that do not fit its kind"
        known = set(self.categories)
        meanings = {None, *known} if self.kind == "category" else {None}
        if any(type(t) is not str or t in known or m not in meanings for t, m in self.spellings.items()):
            return "has a spelling that stands for no category, or for two"
        if self.rounding not in (None, *get_args(Rounding)) or (self.rounding and self.kind != "code"):
            return "has an unknown rounding"
        if {type(self.loose), type(self.float32_as_written), type(self.absent_is_missing)} != {bool}:
            return "has a setting that should be true or false"
        for bounds in (self.missing_between, self.seen_range):
            if bounds is not None and not (len(bounds) == 2 and float(bounds[0]) <= float(bounds[1])):
                return "has an empty range"
        return None

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "code")

    @cached_property
    def codes(self) -> Floats:
        """Each category, encoded: a text's position, or the number itself."""
        return read_only(self.categories if self.kind == "code" else range(len(self.categories)), np.float64)

    @cached_property
    def code_of_text(self) -> Mapping[str, float]:
        """Every known text, encoded. A missing mark gives NaN."""
        own = {text: float(at) for at, text in enumerate(self.categories) if isinstance(text, str)}
        return own | {text: np.nan if same is None else own[same] for text, same in self.spellings.items()}

    @cached_property
    def spellings_of(self) -> Mapping[str | None, list[str]]:
        """The other texts for each category, and under None those for missing."""
        return keys_by_value(self.spellings)

    @cached_property
    def reading(self) -> Reading:
        """How a cell's text is read. reading.py gives the steps."""
        if self.kind != "category":
            return number_reading(self.spellings, self.loose)
        return loose_category_reading(self.code_of_text) if self.loose else exact_category_reading(self.code_of_text)

    @property
    def has_decimal_comma(self) -> bool:
        """Whether the training file wrote numbers like 1.234,5."""
        return self.kind != "date" and (self.notation or "").startswith("1.234,5")

    @property
    def holds_large_amounts(self) -> bool:
        """Whether training saw numbers in the thousands, and none like 94.761."""
        low, high = self.seen_range or (0, 0)
        return self.kind == "number" and high >= 1000 and (self.whole or low >= 1000)

    @property
    def point_may_group_thousands(self) -> bool:
        """Whether the text 94.761 could well be 94761."""
        return self.has_decimal_comma or self.holds_large_amounts

    @property
    def needs_preparing(self) -> bool:
        return self.is_categorical or self.missing_between is not None

    def prepare(self, encoded: Floats) -> Floats:
        """What splits test. A category is its position, and an unseen one is `len(categories)`."""
        values = encoded
        if self.missing_between is not None:
            low, high = self.missing_between
            values = np.where((low <= values) & (values <= high), np.nan, values)
        if not self.is_categorical:
            return values
        if self.rounding == "toward_zero":
            values = np.trunc(values)
        elif self.rounding == "float32_down":
            with np.errstate(over="ignore"):
                values = np.floor(values.astype(np.float32)).astype(np.float64)
        order = np.append(np.argsort(self.codes), len(self.codes))
        ascending = np.append(self.codes, np.nan)[order]
        nearest = np.searchsorted(ascending, values)
        position = np.where(ascending[nearest] == values, order[nearest], len(self.codes))
        return np.where(np.isnan(values), np.nan, position)
