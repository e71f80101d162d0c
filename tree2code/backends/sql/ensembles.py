"""The scoring steps of an ensemble, and its outputs. A query has only the steps that its outputs need:

leaves          the leaf of each tree, if leaves or contributions are wanted
trees           the raw scores
link            what the probabilities share (links.py)
overrides       the override that the row meets (deciding.py)
verdicts        what the raw score says
contributions   each input's, which are looked up by leaf. For the reasons, only a declined row needs them
...             the ranking and the wordings (reasons.py)
outcomes        the decision and its reasons
"""

from collections.abc import Sequence

from tree2code.backends.lowering import program_of
from tree2code.backends.sql.cases import Result, Value, lines_of
from tree2code.backends.sql.deciding import RANKED_OUTPUTS, DecisionSteps
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.links import SCALE_OUTPUTS, link_steps, pick_class, scale_output
from tree2code.backends.sql.reasons import ReasonSteps
from tree2code.backends.sql.steps import StepChain, WorkingNames
from tree2code.backends.sql.sums import SumNames, guarded, most_in_a_step, sum_steps
from tree2code.backends.sql.tree_terms import TreeTerms, refuse_too_many_contributions
from tree2code.backends.sql.trees import TreeWriter
from tree2code.ir import Model
from tree2code.ir.outputs import BASE_COLUMN, contribution_columns, is_contribution_column, is_leaf_column, leaf_columns


def given_raw_score(score_index: int) -> str:
    """Return the name of the table's column that stands in for a raw score, in a query on given sums."""
    return f"tree2code_raw_{score_index}"


def given_contribution(input_index: int) -> str:
    """Return the name of the column that stands in for an input's contribution."""
    return f"tree2code_contribution_{input_index}"


def follows_the_sums(output: str) -> bool:
    """Return whether an output is computed after the trees are summed, and not by the trees themselves."""
    return not is_leaf_column(output) and not is_contribution_column(output)


class EnsembleScoring:
    """The steps that some outputs need. With `on_given_sums`, columns of the table stand in for the trees."""

    def __init__(
        self,
        model: Model,
        outputs: Sequence[str],
        dialect: Dialect,
        writer: TreeWriter,
        working: WorkingNames,
        on_given_sums: bool = False,
    ) -> None:
        self._model, self._program = model, program_of(model, outputs)
        self._outputs, self._dialect, self._writer, self._working = outputs, dialect, writer, working
        self._on_given_sums = on_given_sums
        self._chain = StepChain(working)
        self._is_ranked = any(name in RANKED_OUTPUTS for name in outputs)
        columns = contribution_columns(model) if any(map(is_contribution_column, outputs)) else {}
        self._shown = {name: columns[name] for name in outputs if name in columns}  # the contributions that are outputs
        self.contributing = self._inputs_to_sum()
        self.leaf_names: dict[int, str] = {}
        self.terms = TreeTerms(model, self._program, dialect, writer, self.leaf_names)
        self.values: dict[str, Value] = {}  # each output but `model_id`
        self.raw: list[str] = []  # the names of the raw scores, if an output needs them

        if not on_given_sums:
            self._add_leaves()
        if any(follows_the_sums(name) and name != "override_id" for name in outputs):
            self._add_raw_scores()
        self.raw_steps = self._chain.steps  # those that lead up to the raw scores
        if self.raw:
            self._add_link()
        self._add_contributions_and_decision()
        self.steps = self._chain.steps

    def _inputs_to_sum(self) -> list[int]:
        """Return the inputs whose contributions are needed."""
        inputs = set(self._shown.values())
        if self._is_ranked and self._program.deciding:
            inputs.update(self._program.deciding.wording_trees)
        if inputs:
            refuse_too_many_contributions(self._program, sorted(inputs))
        return sorted(inputs)

    def _add_leaves(self) -> None:
        shown = {index: name for name, index in leaf_columns(self._model).items() if name in self._outputs}
        tree_indexes = range(len(self._model.trees)) if self.contributing else sorted(shown)
        leaves = {index: lines_of(self.terms.leaf(index)) for index in tree_indexes}
        per_step = most_in_a_step(len(leaves), (line for lines in leaves.values() for line in lines), self._dialect)
        for position, (index, lines) in enumerate(leaves.items()):
            if position % per_step == 0:
                self._chain.start("leaves", "Scoring: the leaf that the row reaches in each tree.")
            self.leaf_names[index] = self._chain.add_lines(f"model_leaf_{index + 1}", lines, "integer")
        self.values |= {name: Result(self.leaf_names[index]) for index, name in shown.items()}

    def _add_raw_scores(self) -> None:
        n_scores = self._program.n_scores
        endings = [f"_{index}" for index in range(n_scores)] if n_scores > 1 else [""]
        naming = SumNames(
            step="trees",
            purpose="The sum of the leaves' values." if self.leaf_names else "Scoring: the sum of the trees.",
            finished=[f"model_raw_score{ending}" for ending in endings],
            partial=lambda number, index: f"model_sum_{number}{endings[index]}",
        )
        if self._on_given_sums:
            self.raw = self._add_given(naming, [given_raw_score(index) for index in range(n_scores)])
        else:
            self.raw = self._chain.extend(sum_steps(self.terms.raw_sums(), naming, self._dialect, self._working))

    def _add_link(self) -> None:
        program, dialect = self._program, self._dialect
        steps, numbers = link_steps(program.link, self.raw, dialect, self._working)
        self._chain.extend(steps)
        self.values["prediction"] = Result(numbers[0])
        if program.classes:
            labels = [dialect.label(label) for label in program.classes.labels]
            self.values["prediction"] = pick_class(program.classes, labels, self.raw, dialect)
        self.values |= {name: Result(numbers[index]) for name, index in self._model.probability_columns.items()}
        scales = [name for name in self._outputs if name in SCALE_OUTPUTS]
        self.values |= {name: scale_output(program, name, self.raw, dialect) for name in scales}

    def _add_contributions_and_decision(self) -> None:
        program = self._program
        if program.deciding is None:
            self._add_contributions("")
            return
        decision = DecisionSteps(program.deciding, self._dialect, self._writer, self._chain)
        if self._is_ranked or "override_id" in self._outputs:
            self.values["override_id"] = decision.add_override()
        if not self._is_ranked:
            self._add_contributions("")
            return
        is_declined = decision.add_verdict(self.raw)
        contributions = self._add_contributions("" if self._shown else is_declined)
        reasons = ReasonSteps(program.deciding, program.inputs, contributions, self._dialect, self._writer, self._chain)
        self.values |= decision.add_outcome(reasons.add(is_declined))

    def _add_contributions(self, only_if: str) -> dict[int, str]:
        """Add the steps that sum the contributions, and return their names by input."""
        if self._program.contributions:
            self.values[BASE_COLUMN] = Result(self._dialect.double(self._program.contributions.base))
        if not self.contributing:
            return {}
        inputs = [self._program.inputs[index].name for index in self.contributing]
        whose = "a declined row's" if only_if else "the"
        naming = SumNames(
            step="contributions",
            purpose=f"Contributions: what each input adds to {whose} raw score, from a list for each tree.",
            finished=[f"model_contribution_{name}" for name in inputs],
            partial=lambda number, position: f"model_part_{number}_{inputs[position]}",
        )
        if self._on_given_sums:
            totals = self._add_given(naming, list(map(given_contribution, self.contributing)), only_if)
        else:
            sums = [self.terms.contribution_sum(index) for index in self.contributing]
            totals = self._chain.extend(sum_steps(sums, naming, self._dialect, self._working, only_if))
        names = dict(zip(self.contributing, totals, strict=True))
        self.values |= {output: Result(names[index]) for output, index in self._shown.items()}
        return names

    def _add_given(self, naming: SumNames, columns: Sequence[str], only_if: str = "") -> list[str]:
        self._chain.start(naming.step, naming.purpose)
        cells = [guarded(only_if, [f"t.{self._dialect.name(column)}"]) for column in columns]
        return [self._chain.add_lines(name, cell) for name, cell in zip(naming.finished, cells, strict=True)]
