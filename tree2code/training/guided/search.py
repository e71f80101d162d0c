"""Runs the guided search on a table: bins it, trains the teachers, and looks for trees under their guidance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tree2code.ir import Ints
from tree2code.progress import progress
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.folds import plan_folds
from tree2code.training.guided.assembling import assemble_tree
from tree2code.training.guided.bins import BinnedTable
from tree2code.training.guided.edges import choose_edges
from tree2code.training.guided.goals import goal_for, outcome_columns
from tree2code.training.guided.look_ahead import LookAhead
from tree2code.training.guided.nodes import NodeMaker, RowValues
from tree2code.training.guided.teacher import Lesson, teach

MAX_GUIDED_RULES = 256
_N_TEACHERS = 3
_MAX_COLUMNS = 32  # of a wider table, the search uses those that helped the teacher most


class _Fold(NamedTuple):
    rows: Ints
    other_rows: Ints


class GuidedSearch:
    """Finds trees on some rows of a table. It never reads another row.

    The rows are divided into three folds. Each has a teacher, which learns from the other two and uses that fold only
    to know when to stop. The mean of the teachers guides the tree. One teacher alone guides the trees that are grown
    without its fold, so that cross-validation needs no further teachers.
    """

    def __init__(self, data: Dataset, settings: GrowthSettings, rows: Ints, row_groups: Ints | None) -> None:
        weights = None if data.weights is None else data.weights[rows]
        self._data = data = replace(data, encoded=data.encoded[rows], target=data.target[rows], weights=weights)
        self._table_rows = rows
        self._settings = settings
        self._weights = np.ones(len(rows)) if weights is None else weights / weights.mean()
        self._table = BinnedTable(data, choose_edges(data, settings))

        self._outcomes = outcome_columns(data)
        if not data.classes:  # in standard units, so that the same limits suit any target
            centred = self._outcomes - self._outcomes.mean()
            self._outcomes = centred / (centred.std() or 1.0)
        self._goal = goal_for(len(data.classes), np.average(self._outcomes, 1, weights, keepdims=True))

        fold_of_row, n_folds = plan_folds(data.target, row_groups, settings.seed, _N_TEACHERS)
        self._folds = [
            _Fold(np.flatnonzero(fold_of_row == fold), np.flatnonzero(fold_of_row != fold)) for fold in range(n_folds)
        ]
        rng = np.random.default_rng(settings.seed)
        self._lessons = [
            teach(self._table, self._goal, self._outcomes, self._weights, fold.other_rows, fold.rows, rng)
            for fold in progress(self._folds, "Training the teacher")
        ]

    def tree(self) -> GrownTree:
        """Return the best tree on all the rows."""
        scores = np.mean([lesson.scores for lesson in self._lessons], axis=0)
        column_gains = np.sum([lesson.column_gains for lesson in self._lessons], axis=0)
        [tree] = self._search(Lesson(scores, column_gains), np.arange(len(self._weights)))
        return tree

    def fold_trees(self, budgets: Sequence[int] = ()) -> Iterator[tuple[Ints, list[GrownTree]]]:
        """Yield each fold's rows of the table, with the best tree on the other rows: one for each budget, if given."""
        for fold, lesson in zip(self._folds, self._lessons, strict=True):
            yield self._table_rows[fold.rows], self._search(lesson, fold.other_rows, budgets)

    def refits(self) -> Iterator[GrownTree]:
        """Yield the folds' trees. Each has its own two thirds of the rows, and its own teacher."""
        for _, trees in self.fold_trees():
            yield from trees

    def _search(self, lesson: Lesson, rows: Ints, budgets: Sequence[int] = ()) -> list[GrownTree]:
        settings = self._settings
        assert settings.max_leaf_nodes
        columns = np.sort(np.argsort(-lesson.column_gains, kind="stable")[:_MAX_COLUMNS])
        estimates = self._goal.estimates(lesson.scores)
        values = RowValues(self._weights, self._outcomes, estimates, self._goal.targets(estimates))
        maker = NodeMaker(self._data.features, self._table.only(columns), values, settings, rows)
        look_ahead = LookAhead(maker, self._goal, settings.monotonic)
        trees = []
        for budget in progress(budgets or [settings.max_leaf_nodes], "Searching"):
            splits = {node: maker.split(node, candidate) for node, candidate in look_ahead.best_tree(budget).steps}
            trees.append(assemble_tree(self._data, settings, maker.root, splits))
        return trees
