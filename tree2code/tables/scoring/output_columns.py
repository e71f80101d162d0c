"""Computes a model's output columns for some rows. Only the work that a column needs is done for it."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints, Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.deciding import decide_rows
from tree2code.ir.decisions import OUTCOME_COLUMNS, Outcome
from tree2code.ir.document import model_id
from tree2code.ir.outputs import BASE_COLUMN, contribution_columns, is_contribution_column, is_leaf_column, leaf_columns

# What an output is looked up by: a single tree's leaf, the policy's outcome, or nothing. Others are computed by row.
OutputSource = Literal["leaf", "outcome", "model", "row"]


def output_source(model: Model, name: str) -> OutputSource:
    """Return what an output follows from."""
    if name in ("model_id", BASE_COLUMN):
        return "model"
    if name in OUTCOME_COLUMNS:
        return "outcome"
    return "leaf" if model.is_single_tree and not is_contribution_column(name) else "row"


class ScoredRows:
    """Encoded rows, whose outputs are computed when they are first asked for.

    An ensemble's raw scores and contributions may be given, to stand in for the sums of its trees.
    """

    def __init__(
        self, model: Model, encoded: Floats, raw: Floats | None = None, contributions: Floats | None = None
    ) -> None:
        self._model, self._encoded = model, encoded
        self._given_raw, self._given_contributions = raw, contributions

    def column(self, name: str) -> NDArray[Any]:
        """Return one output of every row."""
        model = self._model
        source = output_source(model, name)
        if source != "row":
            return self.lookup_table(name).take(self.positions(source))
        if is_contribution_column(name):
            return self._contributions[name]
        if is_leaf_column(name):
            tree_index = self._leaf_columns[name]
            return model.leaf_numbers(tree_index).take(model.walker.leaves(self._encoded, tree_index))
        if name in model.probability_columns:
            return self._probabilities[:, model.probability_columns[name]]
        return from_raw_scores(model, name, self.raw)

    def lookup_table(self, name: str) -> NDArray[Any]:
        """Return an output's value for each node, for each outcome or for the model, as `output_source` says."""
        model = self._model
        if name == "model_id":
            return np.array([model_id(model)], object)
        if name == BASE_COLUMN:
            return np.array([model.contribution_tables.base])
        if name in OUTCOME_COLUMNS:
            return self._outcome_table[:, OUTCOME_COLUMNS.index(name)]
        if name == "rule_id" or is_leaf_column(name):
            return model.rule_numbers
        return from_raw_scores(model, name, model.node_scores)

    def positions(self, source: OutputSource) -> Ints:
        """Return each row's position in the `lookup_table` of an output with this source."""
        if source == "leaf":
            return self._leaves
        if source == "outcome":
            return self._outcomes[1]
        return np.zeros(len(self._encoded), np.int64)

    @cached_property
    def raw(self) -> Floats:
        """The raw scores."""
        return self._model.raw_scores(self._encoded) if self._given_raw is None else self._given_raw

    @cached_property
    def _probabilities(self) -> Floats:
        return self._model.outputs(self.raw)

    @cached_property
    def _leaves(self) -> Ints:
        return self._model.walker.leaves(self._encoded)

    @cached_property
    def _leaf_columns(self) -> dict[str, int]:
        return leaf_columns(self._model)

    @cached_property
    def _contributions(self) -> dict[str, Floats]:
        sums = self._given_contributions
        if sums is None:
            sums = sum_contributions(self._model, self._encoded)
        return {name: sums[:, index] for name, index in contribution_columns(self._model).items()}

    @cached_property
    def _outcomes(self) -> tuple[list[Outcome], Ints]:
        raw = None if self._model.is_single_tree else self.raw
        return decide_rows(self._model, self._encoded, raw, self._given_contributions)

    @cached_property
    def _outcome_table(self) -> NDArray[np.object_]:
        return np.array([outcome.all_columns for outcome in self._outcomes[0]], object)


def from_raw_scores(model: Model, name: str, raw: Floats) -> NDArray[Any]:
    """Return an output that follows from the raw scores alone."""
    decisions = model.decisions
    deciding = raw[:, model.deciding_score]
    if name == "prediction":
        return model.predictions(raw)
    if name == "raw_score":
        return deciding
    if name == "score" and decisions and decisions.points:
        return decisions.points(deciding)
    if name == "grade" and decisions and decisions.grades:
        return decisions.grades(deciding)
    return model.outputs(raw)[:, model.probability_columns[name]]
