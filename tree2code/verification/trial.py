"""Runs one verification: the model and every runner score the same rows, and their answers are compared.

The rows come in this order:

1. The probes of each tree's splits. A tree of an ensemble is run alone on these, so that the cost of all the
   trees grows with the size of the model and not with its square.
2. The probes of a policy's splits.
3. Some of those probes written as text, for the files that read text.
4. For an ensemble, a sample of the probes, run through the whole model to test the sum and the link.
5. For an ensemble that decides, made-up sums, and rows on both sides of each cut-off and grade boundary.
6. The user's own rows.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tree2code.analysis.probes import Prober, Probes
from tree2code.analysis.text_probes import TextProber, TextRows
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Floats, Ints, Model
from tree2code.progress import progress
from tree2code.verification.comparison import (
    Comparison,
    compare,
    compare_exactly,
    compare_tree_columns,
    reference_answers,
)
from tree2code.verification.decision_cases import made_up_sums, rows_beside_edges
from tree2code.verification.mismatches import DescribeOrigin, describe_mismatch, describe_split
from tree2code.verification.report import MISMATCHES_KEPT, Coverage, Report, RunnerResult
from tree2code.verification.runners.runner import Runner, RunnerLoaders

_MIN_WHOLE_MODEL_ROWS = 1_000
_PROBES_PER_NODE = 2  # roughly: a split has about four, and half of the nodes are splits
_NODES_FOR_VARIED_ROWS = 10_000
_ROWS_PER_BATCH = 50_000
_CELLS_PER_BATCH = 2_000_000

# Runs some rows of a batch, given with their positions, through a runner, and compares its answers with the model's.
_RunAndCompare = Callable[[Runner, Floats, Ints], Iterator[Comparison]]


class _LoadedRunner(NamedTuple):
    runner: Runner
    result: RunnerResult  # so far


def run_trial(model: Model, loaders: RunnerLoaders, real_rows: Iterable[Floats] = ()) -> Report:
    """Load the runners, verify them on derived rows and on the batches of real rows, and return the report."""
    results = [RunnerResult(label) for label in loaders]
    with ExitStack() as cleanup:
        runners = []
        for result in progress(results, "Loading"):
            try:
                runner = loaders[result.label]()
            except Tree2CodeError as error:
                result.failure = str(error)
                continue
            cleanup.callback(runner.close)
            result.engine = runner.engine
            runners.append(_LoadedRunner(runner, result))
        trial = _Trial(model, runners)
        trial.run_derived_rows()
        for rows in progress(_merge_batches(real_rows), "Verifying real rows"):
            trial.run_real_rows(rows)
    distinct_findings = dict.fromkeys(finding for runner, _ in runners for finding in runner.findings)
    distinct_notes = dict.fromkeys(note for runner, _ in runners for note in runner.notes)
    return Report(results, trial.coverage, list(distinct_findings), notes=list(distinct_notes))


def record_comparisons(
    model: Model, result: RunnerResult, rows: Floats, comparisons: list[Comparison], describe_origin: DescribeOrigin
) -> None:
    """Add one batch's comparisons to a runner's result: count the rows and mismatches, and describe the first few."""
    wrong_rows = np.flatnonzero(np.any([comparison.wrong for comparison in comparisons], axis=0))
    result.rows += len(rows)
    result.mismatches += len(wrong_rows)
    for position in wrong_rows[: MISMATCHES_KEPT - len(result.examples)].tolist():
        result.examples.append(describe_mismatch(model, rows, position, comparisons, describe_origin))


class _Trial:
    def __init__(self, model: Model, runners: list[_LoadedRunner]) -> None:
        self._model = model
        self._runners = runners
        self._tree_runners = [loaded for loaded in runners if model.is_single_tree or loaded.runner.runs_trees]
        self._rule_runners = [loaded for loaded in runners if loaded.runner.restates_paths]
        self._text_runners = [loaded for loaded in runners if loaded.runner.reads_text]
        self._prober = Prober(model)
        self._text_prober = TextProber(model)
        self.coverage = Coverage()
        # If no file holds the trees, their probes serve only as varied rows, and the first few trees give enough.
        self._checks_trees = not runners or any(loaded.runner.has_trees for loaded in runners)
        n_first_trees = np.searchsorted(np.cumsum([len(tree) for tree in model.trees]), _NODES_FOR_VARIED_ROWS) + 1
        self._probed_trees = model.trees if self._checks_trees else model.trees[:n_first_trees]

        # The probes that are set aside for running a whole ensemble
        self._sample: list[Floats] = []
        sample_size = max(map(self._whole_model_row_limit, runners), default=0)
        self._share_to_sample = sample_size / (_PROBES_PER_NODE * sum(map(len, self._probed_trees)))
        self._rng = np.random.default_rng(0)

    def run_derived_rows(self) -> None:
        for tree_index, _ in enumerate(progress(self._probed_trees, "Verifying trees")):
            self._probe_tree(tree_index)
        if self._model.decision_model:
            self._probe_policy(self._model.decision_model)
        if text_rows := self._text_prober.text_rows():
            self._run_text_rows(text_rows)
        if self._sample and self._runners:
            sample = self._rng.permutation(np.concatenate(self._sample))
            self._run_sample(sample)
            if not self._checks_trees:
                self.coverage.derived_rows += min(len(sample), max(map(self._whole_model_row_limit, self._runners)))
            if self._model.decisions or self._model.curve:
                self._probe_deciding(sample)

    def run_real_rows(self, rows: Floats) -> None:
        def describe_origin(position: int) -> tuple[str, None]:
            return f"Data row {self.coverage.real_rows + position + 1}", None

        for batch in _split_into_batches(rows):
            self._run_model(batch, describe_origin, self._runners, first_real_row=self.coverage.real_rows)
            self.coverage.real_rows += len(batch)

    def _probe_tree(self, tree_index: int) -> None:
        tree = self._model.trees[tree_index]
        reached = np.zeros(len(tree))  # 1 at each leaf that some probe reaches
        for probes in self._prober.at_splits(tree_index):
            reached[self._model.walker.leaves(probes.rows, tree_index)] = 1
            if self._checks_trees:
                self.coverage.derived_rows += len(probes.rows)
            self._run_probes(tree_index, probes, self._tree_runners)
            self._text_prober.add(probes.rows, probes.nodes, tree.feature)
            if not self._model.is_single_tree:
                n_sampled = math.ceil(self._share_to_sample * len(probes.rows))
                self._sample.append(self._rng.permutation(probes.rows)[:n_sampled])
        if self._rule_runners:
            for probes in self._prober.at_rule_edges(tree_index):
                self._run_probes(tree_index, probes, self._rule_runners)
        if self._checks_trees:
            self._add_coverage(tree_index, reached)

    def _add_coverage(self, tree_index: int, reached: Floats) -> None:
        tree = self._model.trees[tree_index]
        splits = tree.splits
        is_reached = tree.sum_below(reached) > 0
        goes_both_ways = is_reached[tree.left[splits]] & is_reached[tree.right[splits]]
        coverage = self.coverage
        coverage.splits += len(splits)
        coverage.splits_both_ways += int(np.count_nonzero(goes_both_ways))
        coverage.leaves += len(tree.leaves)
        coverage.leaves_reached += int(reached.sum())
        for leaf in tree.leaves[~is_reached[tree.leaves]]:
            if self._model.is_single_tree:
                coverage.unreachable.append(f"rule {self._model.rule_numbers[leaf]}")
            else:
                coverage.unreachable.append(f"node {leaf} of tree {tree_index + 1}")

    def _probe_policy(self, decision_model: Model) -> None:
        """Run the probes of the tree that the policy was lowered to."""

        def describe_origin(_position: int) -> tuple[str, None]:
            return "A row derived for the policy", None

        prober = Prober(decision_model)
        for probes in prober.at_splits(0):
            self.coverage.derived_rows += len(probes.rows)
            self._run_model(probes.rows, describe_origin, self._runners)
            self._text_prober.add(probes.rows, probes.nodes, decision_model.only_tree.feature)
        # Both sides of a split often decide alike for the one row above. Each leaf's edges show a moved threshold.
        for probes in prober.at_rule_edges(0):
            self.coverage.derived_rows += len(probes.rows)
            self._run_model(probes.rows, describe_origin, self._runners)

    def _run_text_rows(self, text_rows: TextRows) -> None:
        def run_and_compare(runner: Runner, batch: Floats, positions: Ints) -> Iterator[Comparison]:
            cells = {feature_index: texts[positions] for feature_index, texts in text_rows.cells.items()}
            return compare(self._model, reference_answers(self._model, batch), runner.run_text(batch, cells))

        def describe_origin(position: int) -> tuple[str, None]:
            texts = ", ".join(repr(column[position]) for column in text_rows.cells.values())
            return f"A derived row, written as the texts {texts}", None

        if self._text_runners:
            self.coverage.derived_rows += len(text_rows.rows)
            self._run_each(self._text_runners, text_rows.rows, run_and_compare, describe_origin)

    def _probe_deciding(self, sample: Floats) -> None:
        """Run the cases that test what an ensemble does after its trees."""
        model = self._model
        beside_edges = rows_beside_edges(model, sample)
        self._run_model(beside_edges, lambda _position: ("A row derived for a cut-off or a grade", None), self._runners)
        cases = made_up_sums(model, sample)
        self.coverage.derived_rows += len(beside_edges) + len(cases.rows)

        def run_and_compare(runner: Runner, batch: Floats, positions: Ints) -> Iterator[Comparison]:
            sums = cases.raw[positions], cases.contributions[positions]
            return compare(model, reference_answers(model, batch, *sums), runner.run_on_sums(batch, *sums))

        def describe_origin(position: int) -> tuple[str, None]:
            return f"A derived row, given the raw score {float(cases.raw[position, model.deciding_score])!r}", None

        runners = [loaded for loaded in self._runners if loaded.runner.runs_on_sums]
        self._run_each(runners, cases.rows, run_and_compare, describe_origin)

    def _run_sample(self, rows: Floats) -> None:
        """Run the whole ensemble on as much of the sample as each runner has time for."""
        for row_limit, group in groupby(self._runners, self._whole_model_row_limit):
            runners = list(group)
            for batch in _split_into_batches(rows[:row_limit]):
                self._run_model(batch, lambda _position: ("A derived row", None), runners)

    def _whole_model_row_limit(self, loaded: _LoadedRunner) -> int:
        return max(_MIN_WHOLE_MODEL_ROWS, loaded.runner.max_tree_walks // len(self._model.trees))

    def _run_probes(self, tree_index: int, probes: Probes, runners: list[_LoadedRunner]) -> None:
        """Run a single tree's probes through the model, or an ensemble's through just their own tree."""
        model = self._model
        tree = model.trees[tree_index]

        def describe_origin(position: int) -> tuple[str, str | None]:
            node = int(probes.nodes[position])
            origin = f"A row derived for node {node}"
            if not model.is_single_tree:
                origin += f" of tree {tree_index + 1}"
            split = None if tree.feature[node] == LEAF else describe_split(model, tree, node)
            return origin, split

        if model.is_single_tree:
            self._run_model(probes.rows, describe_origin, runners)
            return

        def run_and_compare(runner: Runner, batch: Floats, _positions: Ints) -> Iterator[Comparison]:
            leaves = model.walker.leaves(batch, tree_index)
            yield compare_exactly("the leaf", tree.value[leaves], runner.run_tree(tree_index, batch))
            yield from compare_tree_columns(model, tree_index, leaves, runner.run_tree_columns(tree_index, batch))

        self._run_each(runners, probes.rows, run_and_compare, describe_origin)

    def _run_model(
        self,
        rows: Floats,
        describe_origin: DescribeOrigin,
        runners: list[_LoadedRunner],
        first_real_row: int | None = None,
    ) -> None:
        """Run the rows through the whole model. For real rows, give the position of the first in the user's table."""
        expected_for_all = reference_answers(self._model, rows)

        def run_and_compare(runner: Runner, batch: Floats, positions: Ints) -> Iterator[Comparison]:
            model = runner.reference or self._model
            expected = expected_for_all if batch is rows and model is self._model else reference_answers(model, batch)
            got = runner.run(batch) if first_real_row is None else runner.run_real(batch, first_real_row + positions)
            return compare(model, expected, got)

        self._run_each(runners, rows, run_and_compare, describe_origin)

    def _run_each(
        self,
        runners: list[_LoadedRunner],
        rows: Floats,
        run_and_compare: _RunAndCompare,
        describe_origin: DescribeOrigin,
    ) -> None:
        """Give each runner the rows that it accepts, and record the results. A runner that has failed is skipped."""
        for runner, result in runners:
            if result.failure:
                continue
            held = runner.nearest_held(rows)
            accepted = np.flatnonzero(runner.accepts(held))
            result.left_out += len(rows) - len(accepted)
            try:
                for start in range(0, len(accepted), runner.rows_per_run):
                    positions = accepted[start : start + runner.rows_per_run]
                    batch = held if len(positions) == len(held) else held[positions]
                    comparisons = list(run_and_compare(runner, batch, positions))
                    describe_subset = _for_subset(describe_origin, positions)
                    record_comparisons(self._model, result, batch, comparisons, describe_subset)
            except Tree2CodeError as error:
                result.failure = str(error)


def _for_subset(describe_origin: DescribeOrigin, positions: Ints) -> DescribeOrigin:
    return lambda position: describe_origin(int(positions[position]))


def _split_into_batches(rows: Floats) -> list[Floats]:
    if not len(rows):
        return []
    return np.array_split(rows, max(1, round(len(rows) / _ROWS_PER_BATCH)))


def _merge_batches(batches: Iterable[Floats]) -> Iterator[Floats]:
    """Join small batches into large ones, because a database plans the whole model again for each query."""
    waiting = []
    n_rows = 0
    for batch in batches:
        waiting.append(batch)
        n_rows += len(batch)
        if n_rows >= _ROWS_PER_BATCH or n_rows * batch.shape[1] >= _CELLS_PER_BATCH:
            yield batch if len(waiting) == 1 else np.concatenate(waiting)
            waiting = []
            n_rows = 0
    if waiting:
        yield np.concatenate(waiting)
