"""Runs the guided search on a table: bins it, trains the teachers, and looks for trees under their guidance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Ints
from tree2code.progress import progress
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.folds import plan_folds
from tree2code.training.guided.assembling import assemble_tree
from tree2code.training.guided.bins import BinnedTable
from tree2code.training.guided.goals import goal_for, outcomes_by_output
from tree2code.training.guided.look_ahead import LookAhead
from tree2code.training.guided.nodes import NodeMaker, RowValues
from tree2code.training.guided.teacher import Lesson, teach

MAX_GUIDED_RULES = 256
_N_TEACHERS = 3
_N_OPENINGS = 3  # how many first splits the real tree is searched under; a fold's tree has one, to save time
_MAX_COLUMNS = 32  # of a wider table, the search uses those that helped the teacher most


class _Fold(NamedTuple):
    """A third of the rows, and what was learned from the other two."""

    rows: Ints
    other_rows: Ints
    table: BinnedTable
    lesson: Lesson


class GuidedSearch:
    """Finds trees on some rows of a table. It never reads another row.

    The rows are divided into three folds. Each has a teacher, which learns from the other two and uses that fold only
    to know when to stop. The mean of the teachers guides the tree. One teacher alone guides the trees that are grown
    without its fold, so that cross-validation needs no further teachers.
    """

    def __init__(self, data: Dataset, settings: GrowthSettings, rows: Ints, row_groups: Ints | None) -> None:
        self._data = data = data.only_rows(rows)
        weights = data.row_weights()
        self._table_rows = rows
        self._settings = settings
        self._weights = weights / weights.mean()

        self._outcomes = outcomes_by_output(data)
        if not data.classes:  # in standard units, so that the same limits suit any target
            centred = self._outcomes - self._outcomes.mean()
            self._outcomes = centred / (centred.std() or 1.0)
        self._goal = goal_for(len(data.classes), np.average(self._outcomes, 1, weights, keepdims=True))

        fold_of_row, n_folds = plan_folds(data.target, row_groups, settings.seed, _N_TEACHERS)
        rng = np.random.default_rng(settings.seed)
        folds = progress(list(range(n_folds)), "Training the teacher")
        self._folds = [self._learn_without(fold_of_row == fold, rng) for fold in folds]

    def tree(self) -> GrownTree:
        """Return the best tree on all the rows."""
        scores = np.mean([fold.lesson.scores for fold in self._folds], axis=0)
        column_gains = np.sum([fold.lesson.column_gains for fold in self._folds], axis=0)
        table = BinnedTable(self._data, self._data, self._settings)
        [tree] = self._search(table, Lesson(scores, column_gains), np.arange(len(self._weights)), _N_OPENINGS)
        return tree

    def fold_trees(self, budgets: Sequence[int] = ()) -> Iterator[tuple[Ints, list[GrownTree]]]:
        """Yield each fold's rows of the table, with the best tree on the other rows: one for each budget, if given."""
        for fold in self._folds:
            yield self._table_rows[fold.rows], self._search(fold.table, fold.lesson, fold.other_rows, budgets=budgets)

    def refits(self) -> Iterator[GrownTree]:
        """Yield the folds' trees. Each has its own two thirds of the rows, and its own teacher."""
        for _, trees in self.fold_trees():
            yield from trees

    def _learn_without(self, is_in_fold: Bools, rng: np.random.Generator) -> _Fold:
        rows, other_rows = np.flatnonzero(is_in_fold), np.flatnonzero(~is_in_fold)
        table = BinnedTable(self._data, self._data.only_rows(other_rows), self._settings)
        lesson = teach(table, self._goal, self._outcomes, self._weights, other_rows, rows, rng)
        return _Fold(rows, other_rows, table, lesson)

    def _search(
        self, table: BinnedTable, lesson: Lesson, rows: Ints, n_openings: int = 1, budgets: Sequence[int] = ()
    ) -> list[GrownTree]:
        settings = self._settings
        assert settings.max_leaf_nodes
        columns = np.sort(np.argsort(-lesson.column_gains, kind="stable")[:_MAX_COLUMNS])
        estimates = self._goal.estimates(lesson.scores)
        values = RowValues(self._weights, self._outcomes, estimates, self._goal.targets(estimates))
        maker = NodeMaker(self._data.features, table.only(columns), values, settings, rows)
        trees = []
        for budget in progress(budgets or [settings.max_leaf_nodes], "Searching"):
            splits = LookAhead(maker, self._goal, settings.monotonic, budget).best_splits(n_openings)
            trees.append(assemble_tree(self._data, settings, maker.root, splits))
        return trees
