"""The two ways to search for a tree, CART and the guided search, behind one interface."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from tree2code.ir import Ints
from tree2code.progress import progress
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.best_first import grow_best_first, keep_best_first
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.folds import plan_folds
from tree2code.training.guided.search import GuidedSearch

_N_BOOTSTRAP_REFITS = 20


class TreeSearch(Protocol):
    """Grows unpruned trees on some rows of one table."""

    def tree(self) -> GrownTree:
        """Return the tree on all those rows."""

    def fold_trees(self, budgets: Sequence[int] = ()) -> Iterator[tuple[Ints, list[GrownTree]]]:
        """Yield each fold's rows, with a tree grown on the other rows: one for each ascending budget, if given."""

    def refits(self) -> Iterator[GrownTree]:
        """Yield trees grown on resampled rows, which show how much of the tree is chance."""


def search_for(
    data: Dataset, settings: GrowthSettings, rows: Ints | None = None, groups: Ints | None = None
) -> TreeSearch:
    """Return the search that the settings name, on the given rows, which must ascend, or else on all.

    Rows with a weight of 0 are left out. Rows that have the same number in `groups` stay in one fold.
    """
    if rows is None:
        rows = np.arange(len(data.target))
    if data.weights is not None:
        rows = rows[data.weights[rows] > 0]
    row_groups = None if groups is None else groups[rows]
    if settings.search == "guided" and len(rows) > 1:
        return GuidedSearch(data, settings, rows, row_groups)
    return _CartSearch(data, settings, rows, row_groups)


class _CartSearch:
    def __init__(self, data: Dataset, settings: GrowthSettings, rows: Ints, row_groups: Ints | None) -> None:
        self._data = data
        self._ranked = RankedTable(data, settings.n_jobs)
        self._settings = settings
        self._rows = rows
        self._row_groups = row_groups

    def tree(self) -> GrownTree:
        return grow_best_first(self._data, self._ranked, self._settings, self._rows)

    def fold_trees(self, budgets: Sequence[int] = ()) -> Iterator[tuple[Ints, list[GrownTree]]]:
        rows = self._rows
        settings = replace(self._settings, max_leaf_nodes=budgets[-1]) if budgets else self._settings
        fold_of_row, n_folds = plan_folds(self._data.target[rows], self._row_groups, settings.seed)
        for fold in progress(list(range(n_folds)), "Cross-validating"):
            largest = grow_best_first(self._data, self._ranked, settings, rows[fold_of_row != fold])
            smaller = [keep_best_first(largest, budget) for budget in budgets[:-1]]
            yield rows[fold_of_row == fold], [*smaller, largest]

    def refits(self) -> Iterator[GrownTree]:
        """Yield bootstrap refits, for which groups are drawn whole.

        A row is weighted by how often it was drawn, so that one ranking serves them all.
        """
        data = self._data
        group_of_row = np.arange(len(data.target))
        if self._row_groups is not None:
            group_of_row[self._rows] = self._row_groups
        distinct, group_of_row = np.unique(group_of_row, return_inverse=True)
        n_groups = len(distinct)
        rng = np.random.default_rng(0)
        for _ in range(_N_BOOTSTRAP_REFITS):
            times_drawn = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)[group_of_row]
            weights = times_drawn.astype(np.float64) if data.weights is None else times_drawn * data.weights
            yield grow_best_first(replace(data, weights=weights), self._ranked, self._settings, self._rows)
