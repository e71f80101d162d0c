"""A model's inputs, and how a user's value becomes the number that a split tests.

A value passes through three forms. Here is one of each kind of feature:

                    number      date          category    code
    user's value    "$1,100"    2024-03-31    "Sales"     30        in files, frames, generated Python and SQL
    encoded         1100.0      19813.0       4.0         30.0      from `Model.encode`, and into generated C
    prepared        1100.0      19813.0       4.0         2.0       what splits test

A date is encoded as days since 1970-01-01, a category as its position in `Feature.categories`, and a missing value as
NaN. A code is a category that is a number, such as a branch's, and is encoded as itself.

Preparing replaces a code by its position too (here among 10, 20 and 30), gives every unseen category the position
after the last, and turns the numbers in `missing_values` and `missing_between` into NaN.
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
    ReadingRules,
    exact_category_reading,
    keys_by_value,
    loose_category_reading,
    number_reading,
)
from tree2code.ir.values import is_day

Kind = Literal["number", "date", "category", "code"]
# How a code with a fraction is made whole. LightGBM truncates; XGBoost narrows to float32, then rounds down.
Rounding = Literal["toward_zero", "float32_down"]

UNSEEN = -1.0  # the encoding of text that is not a known category


@dataclass(frozen=True)
class Feature:
    """One input of a model: its name, its kind, and all that is needed to read its cells."""

    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] | tuple[float, ...] = ()
    # Other texts for a category, as in {"Y": "yes"}, or for a missing value, as in {"unknown": None}.
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    # Numbers in this closed range count as missing, as zero does under LightGBM's `zero_as_missing`.
    missing_between: tuple[float, float] | None = None
    # So do these numbers, or days, which the user named. They are ascending.
    missing_values: tuple[float, ...] = ()
    rounding: Rounding | None = None
    # If true, categories match as they did in a training file: trimmed, and in any letter case. Else exactly.
    loose: bool = False
    # If true, a 32-bit float is the number that it prints as, so its 4.4 is 4.4. Else it is 4.400000095367432.
    float32_as_written: bool = False
    # If true, an entry that a sparse matrix leaves out is missing, as it is to XGBoost. Else it is 0.
    absent_is_missing: bool = False
    # Numbers that training took for codes and not for amounts, ascending. `Tree.exceptions` says where they go.
    special_codes: tuple[float, ...] = ()

    # The rest is what training saw. It shapes wording and the reading of notation, never a split's answer.
    whole: bool = False  # every value was a whole number
    seen_range: tuple[float, float] | None = None  # the lowest and the highest finite value
    notation: str | None = None  # how the file wrote the values, such as "1.234,5 %" or "%d/%m/%Y"

    def __post_init__(self) -> None:
        check_limit(f"Column {self.name!r}", len(self.categories), "categories")
        if problem := self._find_problem():
            raise Tree2CodeError(f"Input {self.name!r} {problem}.")

    def _find_problem(self) -> str | None:
        """Return what is wrong with the fields, if anything. They may come from a damaged model file."""
        if not isinstance(self.name, str) or self.kind not in get_args(Kind):
            return "has no valid name or kind"
        if not self._categories_fit_kind() or len(set(self.categories)) < len(self.categories):
            return "has categories that repeat, or that do not fit its kind"
        categories = set(self.categories)
        meanings = {None, *categories} if self.kind == "category" else {None}
        for text, meaning in self.spellings.items():
            if type(text) is not str or text in categories or meaning not in meanings:
                return "has a spelling that stands for no category, or for two"
        if self.rounding is not None and (self.rounding not in get_args(Rounding) or self.kind != "code"):
            return "has an unknown rounding"
        if {type(self.loose), type(self.float32_as_written), type(self.absent_is_missing)} != {bool}:
            return "has a setting that should be true or false"
        if self.special_codes and not (self.kind == "number" and np.isfinite(self.special_codes).all()):
            return "has special codes, which only an input of numbers can have, and which must be finite"
        if self.missing_values and (self.kind == "category" or not np.isfinite(self.missing_values).all()):
            return "has `missing_values`, which a text category cannot have, and which must be finite"
        if self.kind == "date" and not all(map(is_day, self.missing_values)):
            return "has `missing_values` that are not whole days within the calendar"
        for bounds in (self.missing_between, self.seen_range):
            if bounds is not None and not (len(bounds) == 2 and float(bounds[0]) <= float(bounds[1])):
                return "has an empty range"
        return None

    def _categories_fit_kind(self) -> bool:
        if self.kind == "code":
            return all(type(code) in (int, float) and np.isfinite(code) for code in self.categories)
        return all(self.kind == "category" and type(text) is str for text in self.categories)

    @property
    def is_categorical(self) -> bool:
        """Whether splits test the feature for membership of a set, and not against a threshold."""
        return self.kind in ("category", "code")

    @cached_property
    def codes(self) -> Floats:
        """The encoded value of each category: its position if it is text, and else the number itself."""
        return read_only(self.categories if self.kind == "code" else range(len(self.categories)), np.float64)

    @cached_property
    def code_of_text(self) -> Mapping[str, float]:
        """The encoded value of each category's text and of each spelling. A spelling of missing has NaN."""
        codes = {text: float(position) for position, text in enumerate(self.categories) if isinstance(text, str)}
        for text, category in self.spellings.items():
            codes[text] = np.nan if category is None else codes[category]
        return codes

    @cached_property
    def spellings_of(self) -> Mapping[str | None, list[str]]:
        """The other spellings of each category. Those of a missing value are under the key None."""
        return keys_by_value(self.spellings)

    @cached_property
    def reading(self) -> ReadingRules:
        """The rules by which a cell's text is looked up, in Python and in generated code alike."""
        if self.kind != "category":
            return number_reading(self.spellings, self.loose)
        if self.loose:
            return loose_category_reading(self.code_of_text)
        return exact_category_reading(self.code_of_text)

    @property
    def has_decimal_comma(self) -> bool:
        """Whether the training file wrote numbers like 1.234,5."""
        return self.kind != "date" and (self.notation or "").startswith("1.234,5")

    @property
    def holds_large_amounts(self) -> bool:
        """Whether training saw numbers in the thousands, and no small number with a fraction, such as 94.761."""
        if self.kind != "number" or self.seen_range is None:
            return False
        low, high = self.seen_range
        return high >= 1000 and (self.whole or low >= 1000)

    @property
    def point_may_group_thousands(self) -> bool:
        """Whether the text 94.761 could well mean 94761."""
        return self.has_decimal_comma or self.holds_large_amounts

    @property
    def has_missing_numbers(self) -> bool:
        """Whether some number or date counts as missing."""
        return self.missing_between is not None or bool(self.missing_values)

    def counts_as_missing(self, encoded: float) -> bool:
        """Return whether a number or a date is one of those that count as missing."""
        if encoded in self.missing_values:
            return True
        return self.missing_between is not None and self.missing_between[0] <= encoded <= self.missing_between[1]

    @property
    def needs_preparing(self) -> bool:
        """Whether `prepare` can change a value."""
        return self.is_categorical or self.has_missing_numbers

    def prepare(self, encoded: Floats) -> Floats:
        """Return the values that splits test. A category is its position, and an unseen one is `len(categories)`."""
        values = encoded
        if self.missing_between is not None:
            low, high = self.missing_between
            values = np.where((low <= values) & (values <= high), np.nan, values)
        if self.missing_values:
            values = np.where(np.isin(values, self.missing_values), np.nan, values)
        if not self.is_categorical:
            return values
        if self.rounding == "toward_zero":
            values = np.trunc(values)
        elif self.rounding == "float32_down":
            with np.errstate(over="ignore"):
                values = np.floor(values.astype(np.float32)).astype(np.float64)
        # A binary search among the sorted codes. The NaN at their end catches the values above them all.
        unseen = len(self.codes)
        order = np.append(np.argsort(self.codes), unseen)
        sorted_codes = np.append(self.codes, np.nan)[order]
        found = np.searchsorted(sorted_codes, values)
        positions = np.where(sorted_codes[found] == values, order[found], unseen)
        return np.where(np.isnan(values), np.nan, positions)
