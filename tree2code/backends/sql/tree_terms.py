"""What each tree of an ensemble gives: its leaf, and its terms of the raw scores and of the contributions."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from tree2code.backends.program import Program
from tree2code.backends.sql.cases import Result, Value
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.lookups import by_leaf
from tree2code.backends.sql.sums import Sum, Term
from tree2code.backends.sql.trees import TreeWriter
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model

_MOST_CONTRIBUTIONS = 500_000  # more would take an engine many seconds to plan, for each query
WITHOUT_REASONS = "--outputs without the decision, reasons, leaves and contributions, such as prediction,probability"


class TreeTerms:
    """Writes an ensemble's trees. One whose leaf has a name in `leaf_names` is looked up by that, and not walked."""

    def __init__(
        self, model: Model, program: Program, dialect: Dialect, writer: TreeWriter, leaf_names: Mapping[int, str]
    ) -> None:
        assert program.sum
        self._program, self._dialect, self._writer = program, dialect, writer
        self._leaf_numbers = cache(model.leaf_numbers)
        self._sum, self._leaf_names = program.sum, leaf_names

    def leaf(self, tree_index: int) -> Value:
        """Return the number of the leaf that a row reaches."""
        tree, numbers = self._sum.trees[tree_index], self._leaf_numbers(tree_index).tolist()
        return self._writer.write(tree, {leaf: Result(str(numbers[leaf])) for leaf in tree.nodes.leaves.tolist()})

    def scores(self, tree_index: int) -> list[Term]:
        """Return a tree's term of each raw score that it adds to."""
        return [self._term(tree_index, values) for values in self._sum.trees[tree_index].nodes.value.T]

    def contribution(self, tree_index: int, input_index: int) -> list[Term]:
        """Return a tree's term of an input's contribution, or nothing if it has none."""
        assert self._program.contributions
        inputs, values = self._program.contributions.trees[tree_index]
        return [self._term(tree_index, values[:, inputs.index(input_index)])] if input_index in inputs else []

    def raw_sums(self) -> list[Sum]:
        """Return the sum that is each raw score."""
        terms: list[list[Term]] = [[] for _ in self._sum.base]
        for tree_index, tree in enumerate(self._sum.trees):
            for score_index, term in enumerate(self.scores(tree_index), tree.nodes.first_score):
                terms[score_index].append(term)
        return [Sum(base, terms[index], self._sum.divisor) for index, base in enumerate(self._sum.base)]

    def contribution_sum(self, input_index: int) -> Sum:
        """Return the sum that is an input's contribution."""
        trees = range(len(self._sum.trees))
        return Sum(0.0, [term for tree_index in trees for term in self.contribution(tree_index, input_index)])

    def _term(self, tree_index: int, node_values: Floats) -> Term:
        tree, dialect = self._sum.trees[tree_index], self._dialect
        leaves = tree.nodes.leaves
        if tree_index in self._leaf_names:
            in_order = leaves[np.argsort(self._leaf_numbers(tree_index)[leaves])]
            return Term(by_leaf(self._leaf_names[tree_index], node_values[in_order].tolist(), dialect))
        values = node_values.tolist()
        results = {leaf: Result(dialect.double(values[leaf])) for leaf in leaves.tolist()}
        return Term(self._writer.write(tree, results), f"tree {tree_index + 1}")


def refuse_too_many_contributions(program: Program, inputs: Sequence[int]) -> None:
    """Refuse a model whose leaves have too many contributions to these inputs."""
    assert program.contributions
    wanted = set(inputs)
    tables = zip(program.score_trees, program.contributions.trees, strict=True)
    count = sum(len(tree.nodes.leaves) * len(wanted.intersection(table.inputs)) for tree, table in tables)
    if count > _MOST_CONTRIBUTIONS:
        raise Tree2CodeError(
            f"The SQL would list {count:,} contributions of the model's leaves, and may list {_MOST_CONTRIBUTIONS:,}. "
            f"Use a smaller model, or {WITHOUT_REASONS}."
        )
