"""Rewrites a model on derived columns as the same model on the raw inputs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.importers.boundaries import last_true
from tree2code.importers.imported import Feed, Imported, plain_features, refuse
from tree2code.importers.pipelines.derived import Continuous, Derived, DerivedCategories, Finite
from tree2code.importers.pipelines.rewriting import Pieces, RawSplit, rewrite
from tree2code.ir import Bools, Feature, Floats, Ints, Tree
from tree2code.ir.values import category_text
from tree2code.tables.datasets.categories import boolean_spellings


@dataclass
class _Input:
    feature: Feature
    feed: Feed | None = None
    # For each of its columns that go by category: where our categories and unseen are in its outputs.
    lookups: dict[int, Ints] = field(default_factory=dict)


def fold(inner: Imported, columns: Sequence[Derived], names: Sequence[Any] | None, count: int) -> Imported:
    """`columns` has an entry for each of the inner model's features. There are `count` raw inputs."""
    model = inner.model
    of_input: defaultdict[int, list[int]] = defaultdict(list)
    for at, column in enumerate(columns):
        of_input[column.input].append(at)
    inputs = [
        _describe(feature, {at: columns[at] for at in of_input[raw]}, inner)
        for raw, feature in enumerate(plain_features(names, count))
    ]
    folder = _Folder(inner, columns, inputs)
    shares: defaultdict[str, float] = defaultdict(float)
    importances = model.provenance.importances or {}
    for feature, column in zip(model.features, columns, strict=True):
        if share := importances.get(feature.name):
            shares[inputs[column.input].feature.name] += share
    folded = replace(
        model,
        features=tuple(each.feature for each in inputs),
        trees=tuple(map(folder.tree, model.trees)),
        named=names is not None,
        provenance=structs.replace(model.provenance, importances=dict(shares)) if shares else model.provenance,
    )
    return replace(inner, model=folded, feeds={at: each.feed for at, each in enumerate(inputs) if each.feed})


def _describe(plain: Feature, columns: dict[int, Derived], inner: Imported) -> _Input:
    """What kind of input this is, from what is done with it."""
    name = plain.name
    if not columns:  # dropped, so it may hold anything
        return _Input(replace(plain, kind="category"), Feed(()))
    if len({column.sentinel for column in columns.values()}) > 1:
        refuse(f"column {name!r}, whose steps disagree on what is missing,", "Give them one `missing_values`.")
    sentinel = next(iter(columns.values())).sentinel
    if isinstance(sentinel, Real):
        plain = replace(plain, missing_between=(float(sentinel), float(sentinel)))
    by_category = {
        at: c.by for at, c in columns.items() if isinstance(c, Finite) and isinstance(c.by, DerivedCategories)
    }
    continuous = {at: column for at, column in columns.items() if isinstance(column, Continuous)}
    native = [at for at in continuous if inner.model.features[at].is_categorical]
    has_cuts = any(len(c.outputs) > 2 for at, c in columns.items() if isinstance(c, Finite) and at not in by_category)
    kinds = [bool(by_category), bool(native), has_cuts or len(continuous) > len(native)]
    if sum(kinds) > 1 or len(native) > 1 or any(continuous[at].steps for at in native):
        refuse(
            f"column {name!r}, which is used both as numbers and as categories,",
            "Give each use a copy of it.",
        )
    if by_category:
        return _categorical(plain, by_category, sentinel)
    if native:
        own = inner.model.features[native[0]]
        gap = plain.missing_between or own.missing_between
        return _Input(replace(own, name=name, missing_between=gap), inner.feeds.get(native[0]))
    # If a range of the one column counts as missing, and missing stays so, the raw input can say that itself.
    if len(columns) == 1 and continuous and sentinel is None:
        [(at, column)] = continuous.items()
        if (gap := inner.model.features[at].missing_between) and np.isnan(column.missing):
            before, last = _raw_gap(column, gap)
            if before < last:
                plain = replace(plain, missing_between=(float(np.nextafter(before, np.inf)), last))
    return _Input(plain)


def _categorical(plain: Feature, columns: dict[int, DerivedCategories], sentinel: Any) -> _Input:
    encodings = list({id(each): each for each in columns.values()}.values())
    originals = list(dict.fromkeys(value for each in encodings for value in each.originals))
    if originals and all(isinstance(value, bool | np.bool_) for value in originals):
        originals = [False, True]
        feature = replace(
            plain, kind="category", categories=("False", "True"), spellings=boolean_spellings("False", "True")
        )
    elif all(isinstance(value, Real) and abs(float(value)) < 2**53 for value in originals):
        codes = tuple(int(value) if value == int(value) else float(value) for value in originals)
        feature = replace(plain, kind="code", categories=codes)
    elif all(isinstance(value, str) for value in originals):
        marks = {sentinel: None} if isinstance(sentinel, str) and sentinel not in originals else {}
        feature = replace(plain, kind="category", categories=tuple(map(category_text, originals)), spellings=marks)
    else:
        refuse(
            f"the categories of {plain.name!r}",
            "Make them all text, or all numbers below 2**53, and fit again.",
        )
    lookups = {}
    for each in encodings:
        position = {value: at for at, value in enumerate(each.originals)}
        lookups[id(each)] = np.array([*(position.get(value, len(position)) for value in originals), len(position), -1])
    feed = Feed(originals, encodings[0].missing if sentinel is None else sentinel, encodings[0].as_pandas_category)
    return _Input(feature, feed, {at: lookups[id(each)] for at, each in columns.items()})


def _raw_gap(column: Continuous, gap: tuple[float, float]) -> tuple[float, float]:
    """The last raw value whose column is below the range, and the last that is not above it."""
    bounds = np.array([np.nextafter(gap[0], -np.inf), gap[1]])
    before, last = np.nan_to_num(last_true(lambda raw: column(raw) <= bounds, 2), nan=-np.inf, posinf=np.inf).tolist()
    return before, last


class _Folder:
    def __init__(self, inner: Imported, columns: Sequence[Derived], inputs: list[_Input]) -> None:
        self._features, self._columns, self._inputs = inner.model.features, columns, inputs
        self._input_of = np.array([column.input for column in columns])
        self._folded: dict[tuple[Any, ...], RawSplit] = {}
        # One search per column serves every tree.
        tested = np.concatenate([tree.feature for tree in inner.model.trees])
        thresholds = np.concatenate([tree.threshold for tree in inner.model.trees])
        self._raw_thresholds: dict[int, dict[float, float]] = {}
        self._raw_gaps: dict[int, tuple[float, float]] = {}
        for at in inner.model.used_features:
            if isinstance(column := columns[at], Continuous):
                self._search(at, column, np.unique(thresholds[tested == at]))

    def _search(self, at: int, column: Continuous, thresholds: Floats) -> None:
        raw = last_true(lambda x: column(x) <= thresholds, len(thresholds)) if column.steps else thresholds
        self._raw_thresholds[at] = dict(zip(thresholds.tolist(), raw.tolist(), strict=True))
        own_gap = self._inputs[column.input].feature.missing_between and column.sentinel is None
        if (gap := self._features[at].missing_between) and not own_gap:
            self._raw_gaps[at] = _raw_gap(column, gap)

    def tree(self, tree: Tree) -> Tree:
        splits = {}
        nodes = tree.splits
        tests = (
            nodes,
            tree.feature[nodes],
            tree.threshold[nodes],
            tree.missing_left[nodes],
            tree.unseen_left[nodes],
        )
        for node, *test in zip(*(each.tolist() for each in tests), strict=True):
            key = (*test, tree.left_categories.get(node))
            if key not in self._folded:
                self._folded[key] = self._split(tree, node)
            splits[node] = self._folded[key]
        return rewrite(tree, self._input_of[tree.feature], splits)

    def _split(self, tree: Tree, node: int) -> RawSplit:
        at = int(tree.feature[node])
        column, source = self._columns[at], self._inputs[self._columns[at].input]
        if isinstance(column, Finite):
            left = self._goes_left(tree, node, column.outputs)
            if at in source.lookups:
                return left[source.lookups[at]]
            if source.feature.is_categorical:  # an indicator of missing values
                return np.append(np.repeat(left[0], len(source.feature.categories) + 1), left[-1])
            return Pieces.of(np.asarray(column.by).tolist(), left[:-1].tolist(), bool(left[-1]))
        missing_left = bool(tree.missing_left[node])
        if column.missing == column.missing:
            fill = (
                source.feature.code_of_text.get(column.missing, -1)
                if isinstance(column.missing, str)
                else column.missing
            )
            missing_left = bool(self._goes_left(tree, node, np.array([fill], np.float64))[0])
        if source.feature.is_categorical:
            return np.append(tree.category_sides(node, self._features)[:-1], missing_left)
        cut = self._raw_thresholds[at][float(tree.threshold[node])]
        before, last = self._raw_gaps.get(at, (np.inf, np.inf))
        cuts = sorted({each for each in (cut, before, last) if each < np.inf})
        sides = [bool(tree.missing_left[node]) if before < end <= last else end <= cut for end in [*cuts, np.inf]]
        return Pieces.of(cuts, sides, missing_left)

    def _goes_left(self, tree: Tree, node: int, values: Floats) -> Bools:
        feature = self._features[tree.feature[node]]
        prepared = feature.prepare(values.astype(np.float64))
        if feature.is_categorical:
            positions = np.where(np.isnan(prepared), -1, prepared).astype(np.intp)
            return tree.category_sides(node, self._features).take(positions)
        return np.asarray(np.where(np.isnan(prepared), tree.missing_left[node], prepared <= tree.threshold[node]))
