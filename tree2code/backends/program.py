"""What generated code must do, as plain data that is the same for every language.

A model is lowered into a `Program` once (lowering.py), and backends print that. It has these stages:

    read inputs      inputs       how a cell becomes a clean value
    walk trees       rules        one tree: it gives a rule's number, under which a table has its answers
      and sum        sum          an ensemble: each tree adds to the raw scores
    link             link         formulas from the raw scores to the probabilities, or the value
    decide           classes      which class the raw scores pick
    look answers up  lookups      one tree: each further output, such as the decision, as a tree of its answers
      or rank        deciding     an ensemble: its overrides, its verdict by score, and the wordings of its reasons

Take a tree that gives class 1 a probability of 0.6 where `debt > 40` or is missing, and else 0.1. Its policy
declines above 0.3, and refers what it cannot give a reason for. In short, its program is:

    inputs    Input(index=0, name="debt", kind="number", ...)
    rules     tree     if ThresholdTest(0, "<=", 40.0): 1   else: 2
              scores   [[0.1], [0.6]]
    link      outputs  1.0 - second, second   where second = RawScore(0)
    classes   labels   (0, 1)   cutoff  RawScore(0) > 0.3 picks class 1, else class 0
    lookups   decision   if ThresholdTest(0, "<=", 40.0): "APPROVE"   elif MissingTest(0): "REFER"   else: "DECLINE"
              reasons    if ThresholdTest(0, "<=", 40.0): ()   elif MissingTest(0): ("debt is missing",)   else: ...
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Literal, TypeVar

import numpy as np

from tree2code.backends.formulas import Banded, Formula, RawScore
from tree2code.backends.ladder import LadderStep, ladder
from tree2code.backends.split_tests import Operator
from tree2code.ir import Bools, Feature, Floats, Ints, Label, Tree
from tree2code.ir.contributions import ContributionTables
from tree2code.ir.decisions import Outcome, Wording
from tree2code.ir.features import Kind, Rounding
from tree2code.ir.links import LinkName
from tree2code.ir.policy import Verdict

_Key = TypeVar("_Key", str, float)

Answer = str | int | tuple[str | None, ...] | None


@dataclass(frozen=True)
class Spellings(Generic[_Key]):
    """What some texts, or some numbers, stand for. It is false if it has none."""

    categories: Mapping[_Key, int]  # each with its category's position
    missing: tuple[_Key, ...]

    def __bool__(self) -> bool:
        return bool(self.categories or self.missing)


@dataclass(frozen=True)
class Input:
    """One column of a row, and how its cell becomes the value that the trees test.

    A category's text is trimmed if `trims`, and then looked up in `exact`, in `any_case` with A to Z in lower case,
    and in `numbers` if it is a plain number. Failing those, a blank is missing and any other text is unseen.

    The text of any other kind is trimmed. It is missing if it is a missing mark, as it stands or in lower case.
    Else it must be a plain number, or an ISO date, which is read as days since 1970-01-01.
    """

    index: int  # in a row
    name: str
    kind: Kind
    categories: tuple[str | float, ...]  # texts for a "category", numbers for a "code"
    special_codes: tuple[float, ...]  # the numbers that a split may send the other way than its threshold would

    # Reading
    trims: bool
    exact: Spellings[str]
    any_case: Spellings[str]
    numbers: Spellings[float]
    own_missing_marks: tuple[str, ...]  # beside `Program.missing_marks`
    float32_as_written: bool  # a 32-bit float is the number that it prints as
    refuses_ambiguous_point: bool  # the text 94.761 is an error, since it may mean 94761

    # Preparing, in this order
    missing_between: tuple[float, float] | None  # a closed range of values that count as missing
    missing_values: tuple[float, ...]  # single values that do
    rounding: Rounding | None  # of a code

    @property
    def is_categorical(self) -> bool:
        """Whether the trees ask which category the value is, and not how large."""
        return self.kind in ("category", "code")

    @property
    def is_prepared(self) -> bool:
        """Whether the value that was read may change before the trees test it."""
        return self.missing_between is not None or bool(self.missing_values) or self.rounding is not None


@dataclass(frozen=True, eq=False)
class ProgramTree:
    """A tree to walk: as ladder steps for code that branches, or as arrays for code that uses tables."""

    nodes: Tree  # `nodes.value` has what each leaf gives
    features: tuple[Feature, ...]

    def steps(self, room: int = 0) -> Iterator[LadderStep]:
        """Yield the tree as if / elif / else steps. They are made on demand, since a forest has millions."""
        return ladder(self.features, self.nodes, room)

    def category_sides(self, node: int) -> Bools:
        """Return whether each category goes left at a split, and then whether unseen and missing ones do."""
        return self.nodes.category_sides(node, self.features)

    @property
    def input_indexes(self) -> list[int]:
        """The inputs that the tree tests, in order."""
        indexes: list[int] = np.unique(self.nodes.feature[self.nodes.splits]).tolist()
        return indexes

    @property
    def leaf_numbers(self) -> dict[int, int]:
        """What each leaf gives, in a tree whose leaves hold a rule's number or an answer's position."""
        leaves = self.nodes.leaves
        return dict(zip(leaves.tolist(), self.nodes.value[leaves, 0].astype(int).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class RuleTable:
    """A single tree, whose leaves are rule numbers, and every answer of each rule. The first row is rule 1."""

    tree: ProgramTree
    scores: Floats  # (rules, raw scores)
    outputs: Floats  # (rules, outputs): the scores after the link
    class_indexes: Ints | None
    predictions: tuple[str, ...]  # in short, for comments


@dataclass(frozen=True)
class TreeSum:
    """An ensemble: the raw scores are `(base + tree 1 + tree 2 + ...) / divisor`, added in that order.

    A leaf adds its `nodes.width` values to the scores from `nodes.first_score` on.
    """

    trees: tuple[ProgramTree, ...]
    base: tuple[float, ...]
    divisor: float | None  # None where it would be 1


@dataclass(frozen=True)
class LinkFormulas:
    """How the outputs follow from the raw scores. There is one output for each class, or else the value."""

    name: LinkName
    stages: tuple[Mapping[str, Formula], ...]  # variables, by name. Those of one stage use only earlier stages
    outputs: tuple[Formula, ...]
    uses_exp: bool

    @property
    def variables(self) -> dict[str, Formula]:
        """The variables of all stages, in the order in which they are computed."""
        return {name: formula for stage in self.stages for name, formula in stage.items()}

    @property
    def is_identity(self) -> bool:
        """Whether the outputs are the raw scores themselves."""
        return all(output == RawScore(index) for index, output in enumerate(self.outputs))


@dataclass(frozen=True)
class ClassCutoff:
    """Picks one of two classes, by whether `score operator threshold` holds."""

    score: RawScore
    operator: Operator
    threshold: float
    class_above: int
    class_below: int


@dataclass(frozen=True)
class Classes:
    """A classifier's labels, and how it picks one."""

    labels: tuple[Label, ...]
    texts: tuple[str, ...]  # the labels, for a language that holds them all as text
    positive: int | None  # of two classes, the one whose probability is reported
    cutoff: ClassCutoff | None  # without one, the first class with the highest raw score wins


@dataclass(frozen=True)
class PolicyOutput:
    """Something that a policy tells of a row. Generated code has a function for each.

    It is one value or, if there is an `item_name`, a list of at most as many values as there are `columns`.
    """

    name: str
    description: str  # completes "Return ..."
    columns: tuple[str, ...]  # its names in a table of predictions
    item_name: str | None = None  # what one text of a list is called
    kind: Literal["text", "integer"] = "text"
    is_optional: bool = False  # whether a value may be None. An optional integer is never 0, so 0 may stand for None


@dataclass(frozen=True, kw_only=True)
class Lookup(PolicyOutput):
    """An output that follows from tests on the inputs alone. A leaf of its tree is a position in `answers`."""

    tree: ProgramTree
    answers: tuple[Answer, ...]

    @property
    def notes(self) -> list[str]:
        """Each answer in one line, for comments."""
        return ["; ".join(str(value) for value in row if value is not None) or "none" for row in self.rows]

    @property
    def rows(self) -> list[tuple[str | int | None, ...]]:
        """Each answer as the cells of `columns`, with None after the end of a list."""
        lists = [answer if isinstance(answer, tuple) else (answer,) for answer in self.answers]
        return [texts + (None,) * (len(self.columns) - len(texts)) for texts in lists]


@dataclass(frozen=True)
class Deciding:
    """How an ensemble decides, once its trees are summed. ir/deciding.py has the steps, and is the reference."""

    outputs: tuple[PolicyOutput, ...]
    overrides: ProgramTree  # a leaf is a position in `override_outcomes`
    override_outcomes: tuple[Outcome | None, ...]  # None leaves the row to its score
    verdict: Banded  # its values are keys of `words`
    words: Mapping[Verdict, str]
    band_reason: str  # of a row that its score refers

    risk_sign: int  # a contribution times this is how much it raises the risk
    factors: tuple[tuple[int, ...], ...]  # the indexes of each one's inputs
    wording_trees: Mapping[int, ProgramTree]  # by input. A leaf is a position in `wordings`
    wordings: tuple[Wording, ...]
    no_reason: str  # of a row that is referred because no factor raises its risk

    points: Formula | None  # the output `score`, a whole number
    grade: Banded | None

    @property
    def has_overrides(self) -> bool:
        """Whether some rows are decided whatever their score is."""
        return any(self.override_outcomes)


@dataclass(frozen=True)
class Program:
    """Everything that a backend prints. It has either `rules` or `sum`."""

    summary: tuple[str, ...]  # the lines that open a generated file, fit for a comment
    inputs: tuple[Input, ...]
    used_inputs: tuple[Input, ...]  # those that a row must have
    padding: str  # the characters that trimming takes off
    missing_marks: tuple[str, ...]  # the texts that mean missing in every used number, code and date
    n_scores: int
    rules: RuleTable | None
    sum: TreeSum | None
    link: LinkFormulas
    classes: Classes | None
    deciding_score: RawScore | None  # the output `raw_score`. There is none with more than two classes
    lookups: tuple[Lookup, ...]
    deciding: Deciding | None
    contributions: ContributionTables | None  # only if they are an output, or reasons are ranked by them

    @property
    def n_outputs(self) -> int:
        """The number of classes, or 1 for the value."""
        return len(self.link.outputs)

    @property
    def score_trees(self) -> tuple[ProgramTree, ...]:
        """The trees from which the raw scores come."""
        if self.sum:
            return self.sum.trees
        assert self.rules
        return (self.rules.tree,)

    @property
    def policy_outputs(self) -> tuple[PolicyOutput, ...]:
        """What the policy tells of a row, whether that is looked up or decided."""
        return self.deciding.outputs if self.deciding else self.lookups

    @property
    def bands(self) -> list[Banded]:
        """The formulas that look a raw score up among bands."""
        formulas: list[Formula | None] = [*self.link.variables.values()]
        if self.deciding:
            formulas += [self.deciding.verdict, self.deciding.points, self.deciding.grade]
        return [formula for formula in formulas if isinstance(formula, Banded)]

    @cached_property
    def scored_inputs(self) -> tuple[Input, ...]:
        """The inputs that the raw scores depend on."""
        return self._inputs_of(self.score_trees)

    @property
    def tested_inputs(self) -> tuple[Input, ...]:
        """The used inputs that some tree tests. A policy may name one that turns out to change no answer."""
        trees = [*self.score_trees, *(lookup.tree for lookup in self.lookups)]
        if self.deciding:
            trees += [self.deciding.overrides, *self.deciding.wording_trees.values()]
        return self._inputs_of(trees)

    def _inputs_of(self, trees: Iterable[ProgramTree]) -> tuple[Input, ...]:
        tested = {index for tree in trees for index in tree.input_indexes}
        return tuple(input for input in self.used_inputs if input.index in tested)

    def leaves_by_number(self, tree_index: int) -> Ints:
        """Return the leaves of one of `score_trees`, from number 1 on: by rule, or in an ensemble from the left."""
        nodes = self.score_trees[tree_index].nodes
        if self.rules:
            return nodes.leaves[np.argsort(nodes.value[nodes.leaves, 0])]
        return nodes.leaves_in_order()
