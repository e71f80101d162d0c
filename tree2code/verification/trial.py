"""One verification: feed the same rows to the model and to every runner, and keep the score."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import Any

import numpy as np

from tree2code.analysis.probes import Prober, Probes
from tree2code.analysis.text_probes import TextProber, TextRows
from tree2code.analysis.user_values import user_values
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Ints, Model, Tree
from tree2code.progress import progress
from tree2code.verification.comparison import Comparison, compare, exactly, reference_answers
from tree2code.verification.report import MISMATCHES_KEPT, Coverage, Mismatch, Outcome, Report
from tree2code.verification.runners.runner import Runner, Starters

_WHOLE_MODEL_LEAST_ROWS = 1_000
_ROWS_PER_BATCH, _CELLS_PER_BATCH = 50_000, 2_000_000

Entrant = tuple[Runner, Outcome]
Locate = Callable[[int], tuple[str, str | None]]  # a row's origin, and the split that it probes


def run_trial(model: Model, starters: Starters, real_rows: Iterable[Floats] = ()) -> Report:
    outcomes = [Outcome(label) for label in starters]
    with ExitStack() as cleanup:
        entrants = []
        for outcome in progress(outcomes, "Loading"):
            try:
                runner = starters[outcome.label]()
            except Tree2CodeError as error:
                outcome.failure = str(error)
                continue
            cleanup.callback(runner.close)
            outcome.engine = runner.engine
            entrants.append((runner, outcome))
        trial = _Trial(model, entrants)
        trial.run_derived_rows()
        for rows in progress(_joined(real_rows), "Verifying real rows"):
            trial.run_real_rows(rows)
    findings = dict.fromkeys(finding for runner, _ in entrants for finding in runner.findings)
    return Report(outcomes, trial.coverage, list(findings))


class _Trial:
    def __init__(self, model: Model, entrants: list[Entrant]) -> None:
        self._model = model
        self._entrants = entrants
        self._text_prober = TextProber(model)
        self.coverage = Coverage()

    def run_derived_rows(self) -> None:
        model, prober = self._model, Prober(self._model)
        thorough = [each for each in self._entrants if model.is_single_tree or each[0].runs_trees]
        restating = [each for each in self._entrants if each[0].restates_paths]
        most = max((self._whole_model_rows(runner) for runner, _ in self._entrants), default=0)
        share = most / (2 * sum(map(len, model.trees)))  # a split, which is two nodes, has about four rows
        rng, sample = np.random.default_rng(0), []
        for at, tree in enumerate(progress(model.trees, "Verifying trees")):
            reached = np.zeros(len(tree))
            for probes in prober.at_splits(at):
                reached[model.walker.leaves(probes.rows, at)] = 1
                self.coverage.derived_rows += len(probes.rows)
                self._run_probes(at, probes, thorough)
                self._text_prober.add(probes.rows, probes.nodes, tree.feature)
                if not model.is_single_tree:
                    sample.append(rng.permutation(probes.rows)[: int(np.ceil(share * len(probes.rows)))])
            for probes in prober.at_rule_edges(at) if restating else ():
                self._run_probes(at, probes, restating)
            self._add_coverage(at, reached)
        if model.decider:
            self._run_policy_probes(model.decider, restating)
        if written := self._text_prober.batch():
            self._run_text(written)
        rows = rng.permutation(np.concatenate(sample)) if sample else np.zeros(0)
        for count, group in groupby(self._entrants, lambda each: self._whole_model_rows(each[0])):
            entrants = list(group)
            for batch in _batches(rows[:count]):
                self._run_model(batch, lambda _: ("A derived row", None), entrants)

    def _run_policy_probes(self, decider: Model, restating: list[Entrant]) -> None:
        def locate(_row: int) -> tuple[str, None]:
            return "A row derived for the policy", None

        prober = Prober(decider)
        for probes in prober.at_splits(0):
            self.coverage.derived_rows += len(probes.rows)
            self._run_model(probes.rows, locate, self._entrants)
            self._text_prober.add(probes.rows, probes.nodes, decider.only_tree.feature)
        for probes in prober.at_rule_edges(0):
            self._run_model(probes.rows, locate, restating)

    def _run_text(self, written: TextRows) -> None:
        model = self._model

        def judge(runner: Runner, kept: Ints) -> Iterator[Comparison]:
            got = runner.run_text({at: texts[kept] for at, texts in written.cells.items()})
            return compare(model, reference_answers(model, written.rows[kept]), got)

        def locate(row: int) -> tuple[str, None]:
            texts = ", ".join(repr(texts[row]) for texts in written.cells.values())
            return f"A derived row, written as the texts {texts}", None

        readers = [each for each in self._entrants if each[0].reads_text]
        self.coverage.derived_rows += len(written.rows) if readers else 0
        self._score(written.rows, judge, locate, readers)

    def _whole_model_rows(self, runner: Runner) -> int:
        return max(_WHOLE_MODEL_LEAST_ROWS, runner.tree_walks // len(self._model.trees))

    def run_real_rows(self, rows: Floats) -> None:
        def locate(row: int) -> tuple[str, None]:
            return f"Data row {self.coverage.real_rows + row + 1}", None

        for batch in _batches(rows):
            self._run_model(batch, locate, self._entrants, self.coverage.real_rows)
            self.coverage.real_rows += len(batch)

    def _add_coverage(self, at: int, reached: Floats) -> None:
        tree, coverage = self._model.trees[at], self.coverage
        below, splits = tree.sum_below(reached), tree.splits
        coverage.splits += len(splits)
        coverage.splits_both_ways += int(np.count_nonzero(below[tree.left[splits]] * below[tree.right[splits]]))
        coverage.leaves += len(tree.leaves)
        coverage.leaves_reached += int(reached.sum())
        for leaf in tree.leaves[reached[tree.leaves] == 0]:
            single = self._model.is_single_tree
            coverage.unreachable.append(
                f"rule {self._model.rule_numbers[leaf]}" if single else f"node {leaf} of tree {at + 1}"
            )

    def _run_probes(self, at: int, probes: Probes, entrants: list[Entrant]) -> None:
        model, tree = self._model, self._model.trees[at]

        def locate(row: int) -> tuple[str, str | None]:
            node = int(probes.nodes[row])
            origin = f"A row derived for node {node}" + ("" if model.is_single_tree else f" of tree {at + 1}")
            return origin, _describe_split(model, tree, node) if tree.feature[node] >= 0 else None

        if model.is_single_tree:
            return self._run_model(probes.rows, locate, entrants)
        expected = tree.value[model.walker.leaves(probes.rows, at)]

        def judge(runner: Runner, kept: Ints) -> Iterator[Comparison]:
            yield exactly("the leaf", expected[kept], runner.run_tree(at, probes.rows[kept]))

        return self._score(probes.rows, judge, locate, entrants)

    def _run_model(self, rows: Floats, locate: Locate, entrants: list[Entrant], first_real: int | None = None) -> None:
        expected = reference_answers(self._model, rows)

        def judge(runner: Runner, kept: Ints) -> Iterator[Comparison]:
            wanted = expected if len(kept) == len(rows) else reference_answers(self._model, rows[kept])
            got = runner.run(rows[kept]) if first_real is None else runner.run_real(rows[kept], first_real + kept)
            return compare(self._model, wanted, got)

        self._score(rows, judge, locate, entrants)

    def _score(
        self,
        rows: Floats,
        judge: Callable[[Runner, Ints], Iterator[Comparison]],
        locate: Locate,
        entrants: list[Entrant],
    ) -> None:
        for runner, outcome in entrants:
            if outcome.failure:
                continue
            accepted = np.flatnonzero(runner.accepts(rows))
            outcome.left_out += len(rows) - len(accepted)
            try:
                for start in range(0, len(accepted), runner.rows_per_run):
                    kept = accepted[start : start + runner.rows_per_run]
                    comparisons = list(judge(runner, kept))
                    keep_score(self._model, outcome, rows[kept], comparisons, _among(locate, kept))
            except Tree2CodeError as error:
                outcome.failure = str(error)


def keep_score(model: Model, outcome: Outcome, rows: Floats, comparisons: list[Comparison], locate: Locate) -> None:
    wrong = np.flatnonzero(np.any([comparison.wrong for comparison in comparisons], axis=0))
    outcome.rows += len(rows)
    outcome.mismatches += len(wrong)
    for row in wrong[: MISMATCHES_KEPT - len(outcome.examples)].tolist():
        first = next(comparison for comparison in comparisons if comparison.wrong[row])
        (origin, split), expected, got = locate(row), _plain(first.expected[row]), _plain(first.got[row])
        if first.output == "rule_id" and 1 <= got <= model.rule_numbers.max():
            split = _describe_split(model, model.only_tree, _parting_split(model, expected, got))
        cells = [(model.features[used], rows[row, used : used + 1]) for used in model.used_features]
        values = {feature.name: user_values(feature, cell)[0] for feature, cell in cells}
        outcome.examples.append(Mismatch(origin, values, split, first.output, expected, got))


def _among(locate: Locate, kept: Ints) -> Locate:
    return lambda row: locate(int(kept[row]))


def _batches(rows: Floats) -> Iterator[Floats]:
    return iter(np.array_split(rows, max(1, round(len(rows) / _ROWS_PER_BATCH))) if len(rows) else ())


def _joined(lots: Iterable[Floats]) -> Iterator[Floats]:
    """In larger lots, since an engine plans the whole model for each query."""
    waiting, rows = [], 0
    for lot in lots:
        waiting.append(lot)
        rows += len(lot)
        if rows >= _ROWS_PER_BATCH or rows * lot.shape[1] >= _CELLS_PER_BATCH:
            yield lot if len(waiting) == 1 else np.concatenate(waiting)
            waiting, rows = [], 0
    if waiting:
        yield np.concatenate(waiting)


def _plain(value: Any) -> Any:
    return np.squeeze(value).tolist()


def _parting_split(model: Model, rule: int, other_rule: int) -> int:
    """The last split that the paths to two rules share."""
    below = model.only_tree.sum_below(np.isin(model.rule_numbers, [rule, other_rule]).astype(np.float64))
    return int(np.flatnonzero(below == 2)[-1])


def _describe_split(model: Model, tree: Tree, node: int) -> str:
    feature = model.features[tree.feature[node]]
    if feature.is_categorical:
        test = f"in {[feature.categories[at] for at in sorted(tree.left_categories[node])]}"
    else:
        test = f"<= {float(tree.threshold[node])!r}"
    return f"{feature.name} {test}{' or missing' * bool(tree.missing_left[node])} (node {node})"
