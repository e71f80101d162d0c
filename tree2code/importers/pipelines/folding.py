"""Rewriting a model on derived columns as the same model on the raw inputs.

A split on a continuous column moves its threshold back through the steps: bisection finds the largest raw value that
still goes left. A split on a discrete column is tried on each of the column's few values, which shows the categories,
or the intervals, that go left.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.importers.boundaries import last_true
from tree2code.importers.imported import Imported, numeric_features
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedColumn, DiscreteColumn
from tree2code.importers.pipelines.raw_inputs import RawInput, describe_input, raw_range
from tree2code.importers.pipelines.rewriting import NumericTest, RawTest, replace_splits
from tree2code.ir import UNSEEN, Bools, Floats, Model, Tree
from tree2code.ir.metadata import Provenance
from tree2code.tables.frames import is_missing


def fold(inner: Imported, columns: Sequence[DerivedColumn], names: Sequence[Any] | None, n_inputs: int) -> Imported:
    """Return an imported estimator as a model on the raw inputs, which have these `names`, if any.

    `columns` says how each of the estimator's features derives from a raw input.
    """
    columns_of_input: defaultdict[int, dict[int, DerivedColumn]] = defaultdict(dict)
    for index, column in enumerate(columns):
        columns_of_input[column.input_index][index] = column
    inputs = [
        describe_input(feature, columns_of_input[input_index], inner)
        for input_index, feature in enumerate(numeric_features(names, n_inputs))
    ]
    translator = _SplitTranslator(inner.model, columns, inputs)
    model = replace(
        inner.model,
        features=tuple(raw_input.feature for raw_input in inputs),
        trees=tuple(map(translator.translate_tree, inner.model.trees)),
        named=names is not None,
        provenance=_fold_importances(inner.model, columns, inputs),
    )
    source_categories = {
        index: raw_input.source_categories for index, raw_input in enumerate(inputs) if raw_input.source_categories
    }
    return replace(inner, model=model, source_categories=source_categories)


def _fold_importances(model: Model, columns: Sequence[DerivedColumn], inputs: Sequence[RawInput]) -> Provenance:
    """Return the model's provenance, with the importances of each input's columns added up."""
    importances = model.provenance.importances or {}
    totals: defaultdict[str, float] = defaultdict(float)
    for feature, column in zip(model.features, columns, strict=True):
        if share := importances.get(feature.name):
            totals[inputs[column.input_index].feature.name] += share
    return structs.replace(model.provenance, importances=dict(totals)) if totals else model.provenance


class _SplitTranslator:
    """Translates the splits of an estimator's trees into tests on the raw inputs."""

    def __init__(self, model: Model, columns: Sequence[DerivedColumn], inputs: Sequence[RawInput]) -> None:
        self._features = model.features
        self._columns = columns
        self._inputs = inputs
        self._input_of_column = np.array([column.input_index for column in columns])
        self._translated: dict[tuple[Any, ...], RawTest] = {}  # an ensemble repeats its splits
        # By the index of a continuous column: the raw threshold for each of its own,
        self._raw_thresholds: dict[int, dict[float, float]] = {}
        # and the raw values that the estimator takes for missing, unless the raw feature does so itself.
        self._raw_missing_ranges: dict[int, tuple[float, float]] = {}

        split_features = np.concatenate([tree.feature for tree in model.trees])
        thresholds = np.concatenate([tree.threshold for tree in model.trees])
        for index in model.used_features:
            column = columns[index]
            if isinstance(column, ContinuousColumn):
                self._find_raw_thresholds(index, column, np.unique(thresholds[split_features == index]))

    def _find_raw_thresholds(self, index: int, column: ContinuousColumn, thresholds: Floats) -> None:
        """Move all the thresholds of one column back through its steps, in a single bisection."""
        raw_thresholds = thresholds
        if column.steps:
            raw_thresholds = last_true(lambda raw: column(raw) <= thresholds, len(thresholds))
        self._raw_thresholds[index] = dict(zip(thresholds.tolist(), raw_thresholds.tolist(), strict=True))
        missing_between = self._features[index].missing_between
        raw_feature_has_range = self._inputs[column.input_index].feature.missing_between and column.sentinel is None
        if missing_between and not raw_feature_has_range:
            self._raw_missing_ranges[index] = raw_range(column, missing_between)

    def translate_tree(self, tree: Tree) -> Tree:
        """Return the tree with every split on a raw input."""
        nodes = tree.splits
        descriptions = zip(
            tree.feature[nodes].tolist(),
            tree.threshold[nodes].tolist(),
            tree.missing_left[nodes].tolist(),
            tree.unseen_left[nodes].tolist(),
            strict=True,
        )
        tests = {}
        for node, description in zip(nodes.tolist(), descriptions, strict=True):
            key = (*description, tree.left_categories.get(node))
            if key not in self._translated:
                self._translated[key] = self._translate_split(tree, node)
            tests[node] = self._translated[key]
        return replace_splits(tree, self._input_of_column[tree.feature], tests)

    def _translate_split(self, tree: Tree, node: int) -> RawTest:
        index = int(tree.feature[node])
        column = self._columns[index]
        if isinstance(column, DiscreteColumn):
            return self._translate_discrete(tree, node, index, column)
        return self._translate_continuous(tree, node, index, column)

    def _translate_discrete(self, tree: Tree, node: int, index: int, column: DiscreteColumn) -> RawTest:
        raw_input = self._inputs[column.input_index]
        goes_left = self._goes_left(tree, node, column.outputs)
        if index in raw_input.output_positions:  # an encoder's column
            return goes_left[raw_input.output_positions[index]]
        if raw_input.feature.is_categorical:  # an indicator of missing values
            present_left, missing_left = goes_left
            return np.append(np.repeat(present_left, len(raw_input.feature.categories) + 1), missing_left)
        return NumericTest.from_intervals(
            np.asarray(column.cases).tolist(), goes_left[:-1].tolist(), bool(goes_left[-1])
        )

    def _translate_continuous(self, tree: Tree, node: int, index: int, column: ContinuousColumn) -> RawTest:
        raw_feature = self._inputs[column.input_index].feature
        default_left = bool(tree.missing_left[node])
        missing_left = default_left
        # If an imputer fills the missing values, they go where its value goes.
        if not is_missing(column.missing):
            fill = column.missing
            if isinstance(fill, str):
                fill = raw_feature.code_of_text.get(fill, UNSEEN)
            missing_left = bool(self._goes_left(tree, node, np.array([fill], np.float64))[0])
        if raw_feature.is_categorical:
            return np.append(tree.category_sides(node, self._features)[:-1], missing_left)

        # The values that the estimator takes for missing go its default way, on whichever side of the threshold.
        threshold = self._raw_thresholds[index][float(tree.threshold[node])]  # NaN if no value goes left
        above, at_most = self._raw_missing_ranges.get(index, (np.inf, np.inf))
        cuts = sorted({cut for cut in (threshold, above, at_most) if cut < np.inf})
        goes_left = [default_left if above < end <= at_most else end <= threshold for end in [*cuts, np.inf]]
        return NumericTest.from_intervals(cuts, goes_left, missing_left)

    def _goes_left(self, tree: Tree, node: int, values: Floats) -> Bools:
        """Return whether the estimator's split sends each of these values of its column left."""
        feature = self._features[tree.feature[node]]
        prepared = feature.prepare(values.astype(np.float64))
        if feature.is_categorical:
            positions = np.where(np.isnan(prepared), -1, prepared).astype(np.intp)
            return tree.category_sides(node, self._features).take(positions)
        return np.asarray(np.where(np.isnan(prepared), tree.missing_left[node], prepared <= tree.threshold[node]))
