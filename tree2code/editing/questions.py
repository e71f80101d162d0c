"""Turns a split as a user writes it into the question that a tree asks, and back.

    income                    the column's best split
    income:30000              a threshold; special codes and missing values join the side whose rate is nearer theirs
    income:30000,-7,missing   a threshold; these go with the amounts up to it, and any others with those above
    income:-7,missing         these are set apart from all the other values
    job:Office,Sales          these categories are set apart from all the others, new ones included

The values are parted as in CSV, so one that holds a comma goes in double quotes.
"""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir import Bools, Feature, Floats, Ints, Model
from tree2code.ir.reading_rules import PLAIN_NUMBER
from tree2code.ir.regions import Condition, Interval, Members, meets
from tree2code.ir.values import category_text, date_to_days, days_to_date
from tree2code.reports.explanations.splits import grow_stump, stump_condition
from tree2code.tables import Dataset
from tree2code.tables.column_names import find_columns, loose_name
from tree2code.tables.datasets.categories import loose_text
from tree2code.training.regrowing import growth_settings_of
from tree2code.wording import words

Value = str | float  # a number, a date as ISO text, a category, or the word "missing"
WrittenSplit = str | Sequence[Value]  # "job:Office,Sales", or ["job", "Office", "Sales"]

_MISSING = "missing"


class Question(NamedTuple):
    """What a split asks: the input that it tests, and the condition that sends a row left."""

    feature_index: int
    goes_left: Condition

    def answers(self, data: Dataset, rows: Ints) -> Bools:
        """Return whether each of these rows goes left."""
        feature = data.features[self.feature_index]
        return meets(self.goes_left, feature, feature.prepare(data.encoded[rows, self.feature_index]))


def with_threshold(question: Question, feature: Feature, value: Value, node: int) -> Question:
    """Return the question with another threshold. Missing values and special codes stay on their sides."""
    old = question.goes_left
    if isinstance(old, Members):
        raise Tree2CodeError(f"Node {node} splits the categories of {feature.name!r}, with no threshold. Use --split.")
    sides = {code: old.admits(code) for code in {*feature.special_codes, *old.exceptions}}
    new = Interval(at_most=_read_amount(feature, value), missing=old.missing)
    return Question(question.feature_index, new.with_codes(sides))


def read_question(model: Model, data: Dataset, rows: Ints, written: WrittenSplit, node: int) -> Question:
    """Return the question that a written split stands for, at a node that has these rows."""
    feature_index, values = _column_and_values(data.features, written)
    feature = data.features[feature_index]
    if feature_index in banned_inputs(model):
        raise Tree2CodeError(f"The policy bans {feature.name!r}. Split node {node} on another input.")
    if not values:
        return _best_question(model, data, rows, feature_index, node)
    if feature.is_categorical:
        return Question(feature_index, _read_categories(feature, values))

    lists_missing = any(map(_is_missing_word, values))
    numbers = [_read_amount(feature, value) for value in values if not _is_missing_word(value)]
    thresholds = [number for number in numbers if number not in feature.special_codes]
    if len(thresholds) > 1:
        raise Tree2CodeError(
            f"The split of node {node} has {len(thresholds)} values that are not special codes of {feature.name!r}. "
            "Give one threshold, or list the codes under `special` in the policy."
        )
    if not thresholds:
        amounts = Interval(missing=not lists_missing)
        return Question(feature_index, amounts.with_codes(dict.fromkeys(numbers, False)))
    if len(values) == 1:
        return Question(feature_index, _with_nearer_sides(data, rows, feature_index, thresholds[0]))
    up_to_threshold = Interval(at_most=thresholds[0], missing=lists_missing)
    sides = {code: code in numbers for code in feature.special_codes}
    return Question(feature_index, up_to_threshold.with_codes(sides))


def write_question(model: Model, data: Dataset, rows: Ints, question: Question, node: int) -> str:
    """Return text that `read_question` takes for the same division of the rows. The question is its input's best."""
    feature = data.features[question.feature_index]
    answers = question.answers(data, rows)
    for values in _ways_to_write(feature, question.goes_left):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(values)
        text = f"{feature.name}:{line.getvalue()}"
        read = read_question(model, data, rows, text, node)
        agrees = read.answers(data, rows) == answers
        if text.isprintable() and read.feature_index == question.feature_index and agrees.all() == agrees.any():
            return text
    return feature.name


def lists_left_side(goes_left: Condition) -> bool:
    """Return whether the values that are written for a split go left. New categories are never among them."""
    return not goes_left.unseen if isinstance(goes_left, Members) else goes_left.at_most != math.inf


def banned_inputs(model: Model) -> list[int]:
    """Return the positions of the inputs that the policy bans. Only an imported model can have any."""
    banned = {loose_name(name) for name in model.policy.banned} if model.policy else set()
    return [index for index, feature in enumerate(model.features) if loose_name(feature.name) in banned]


def _column_and_values(features: Sequence[Feature], written: WrittenSplit) -> tuple[int, Sequence[Value]]:
    names = [feature.name for feature in features]
    if isinstance(written, str):
        column, values = _part_at_colon(written, names)
    else:
        column, values = category_text(written[0]), written[1:]
    [feature_index] = find_columns([column], names, "The model")
    return feature_index, values


def _part_at_colon(text: str, names: Sequence[str]) -> tuple[str, Sequence[Value]]:
    """Part the column from the values. Either may hold a colon, so the longest text that names a column is it."""
    loose_names = set(map(loose_name, names))
    colons = [position for position, character in enumerate(text) if character == ":"]
    ends = [end for end in [*colons, len(text)] if loose_name(text[:end]) in loose_names]
    if not ends:
        return text.partition(":")[0], []
    column, listed = text[: ends[-1]], text[ends[-1] + 1 :]
    values = next(csv.reader([listed.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), [])
    if column != text and not values:
        raise Tree2CodeError(f"The split {text!r} has no value. Give one, or leave out the colon.")
    return column, values


def _is_missing_word(value: Value) -> bool:
    return isinstance(value, str) and loose_text(value) == _MISSING


def _read_amount(feature: Feature, value: Value) -> float:
    """Return a number, or a date, as the input encodes it."""
    text = str(value).strip()
    if feature.kind == "date":
        try:
            return date_to_days(text)
        except ValueError:
            raise Tree2CodeError(f"{feature.name!r} holds dates. Give one like 2024-03-31, not {value!r}.") from None
    if not PLAIN_NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise Tree2CodeError(f"{feature.name!r} holds numbers. Give one like 12.5, not {value!r}.")
    return float(text)


def _read_categories(feature: Feature, values: Sequence[Value]) -> Members:
    """Return the condition that just these categories meet. A category that is called "missing" is that category."""
    texts = [category_text(category) for category in feature.categories]
    position_of_text = {loose_text(text): position for position, text in enumerate(texts)}
    position_of_text |= {text: position for position, text in enumerate(texts)}
    positions = set()
    lists_missing = False
    for value in values:
        text = category_text(value)
        if feature.kind == "code" and PLAIN_NUMBER.fullmatch(text):
            text = category_text(float(text))
        position = position_of_text.get(text, position_of_text.get(loose_text(text)))
        if position is not None:
            positions.add(position)
        elif _is_missing_word(value):
            lists_missing = True
        else:
            raise Tree2CodeError(f"{feature.name!r} has no category {text!r}. {nearest_hint(text, texts)}")
    return Members(frozenset(positions), unseen=False, missing=lists_missing)


def _best_question(model: Model, data: Dataset, rows: Ints, feature_index: int, node: int) -> Question:
    feature = data.features[feature_index]
    settings = growth_settings_of(model)
    stump = grow_stump(data, rows, feature_index, settings) if len(rows) else None
    if stump is None or len(stump.tree) == 1:
        limits = f"leaves {words.count_of(settings.min_samples_leaf, 'row')} on each side"
        if settings.monotonic and settings.monotonic[feature_index]:
            limits += " and keeps its direction"
        raise Tree2CodeError(
            f"No useful split of node {node} on {feature.name!r} {limits}. Give a value, or see --suggest."
        )
    return Question(feature_index, stump_condition(feature, stump))


def _with_nearer_sides(data: Dataset, rows: Ints, feature_index: int, threshold: float) -> Interval:
    """Return the threshold's condition, with missing values and each special code on the side that is more like them.

    Those that none of the rows has go to the heavier side, as they do in training.
    """
    feature = data.features[feature_index]
    values = feature.prepare(data.encoded[rows, feature_index])
    weights = data.row_weights()[rows]
    outcomes = data.only_rows(rows).outcome_columns()
    is_amount = ~np.isin(values, feature.special_codes)
    is_low, is_high = is_amount & (values <= threshold), is_amount & (values > threshold)

    def rates(is_counted: Bools) -> Floats:
        return np.asarray(np.average(outcomes[is_counted], axis=0, weights=weights[is_counted]))

    groups = [np.isnan(values), *(values == code for code in feature.special_codes)]
    nearer_is_left: dict[int, bool] = {}  # by group
    weight_of_side = {True: weights[is_low].sum(), False: weights[is_high].sum()}
    for position, is_member in enumerate(groups):
        if is_member.any() and is_low.any() and is_high.any():
            own = rates(is_member)
            is_left = bool(np.linalg.norm(own - rates(is_low)) < np.linalg.norm(own - rates(is_high)))
            nearer_is_left[position] = is_left
            weight_of_side[is_left] += weights[is_member].sum()
    left_is_heavier = bool(weight_of_side[True] > weight_of_side[False])
    missing_left, *codes_left = (nearer_is_left.get(position, left_is_heavier) for position in range(len(groups)))
    sides = dict(zip(feature.special_codes, codes_left, strict=True))
    return Interval(at_most=threshold, missing=missing_left).with_codes(sides)


def _ways_to_write(feature: Feature, goes_left: Condition) -> Iterator[list[str]]:
    """Yield lists of values that may stand for the condition, the shortest first."""
    listed_side = lists_left_side(goes_left)
    if isinstance(goes_left, Members):
        categories = enumerate(feature.categories)
        listed = [category_text(label) for index, label in categories if (index in goes_left.positions) == listed_side]
    else:
        listed = [words.number(code) for code in feature.special_codes if goes_left.admits(code) == listed_side]
        if listed_side:
            is_date = feature.kind == "date"
            threshold = str(days_to_date(goes_left.at_most)) if is_date else words.number(goes_left.at_most)
            yield [threshold]
            listed.insert(0, threshold)
    if goes_left.missing == listed_side:
        listed.append(_MISSING)
    if listed:
        yield listed
