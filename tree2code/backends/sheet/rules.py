"""Words each leaf of a tree as a rule.

    R1  key 5d0c1f6e92ab
        If Debt ratio is at most 44.2 (not missing)              the statement: a clause for each input,
        and Job is "Manager" or "Office", or missing
        then predict that BAD is 0                               and the outcome
        Probability: 0.95 for class 0; 0.05 for class 1          the details
        Training: BAD is 1 in 90 of 1,797 rows (5.0%)

The key is a hash of the conditions, so a rule keeps it in a new model in which its conditions are the same.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.decisions import decision_lines, decisions_in_brief
from tree2code.backends.sheet.rule_counts import describe_counts, weighted_rate_note
from tree2code.backends.sheet.rule_notes import constraint_notes
from tree2code.backends.sheet.samples import holdout_counts
from tree2code.backends.sheet.scales import rule_scale_lines
from tree2code.ir import LEAF, Feature, Model, Tree
from tree2code.ir.regions import Condition, Members, Region, regions
from tree2code.wording import words
from tree2code.wording.conditions import IMPOSSIBLE, condition_phrase, if_lines

_KEY_DIGITS = 12


@dataclass(frozen=True, slots=True)
class Clause:
    """Everything that a rule requires of one input. The names of the fields are keys that `show --json` prints."""

    input: int  # the feature's index
    name: str
    phrase: str  # such as "is at most 3.5, or missing"
    takes_new_values: bool
    identity: str  # text that is the same for the same condition, however it is worded and its categories are ordered


@dataclass(frozen=True, slots=True)
class Rule:
    """One leaf, in words. The names of the fields are keys that `show --json` prints."""

    number: int  # the rule's ID; in an ensemble, the leaf's position in its tree, counted from the left
    node: int
    key: str
    clauses: tuple[Clause, ...]  # in the order in which the path first tests each input
    reachable: bool
    outcome: str  # "predict that BAD is 1", or in an ensemble "add 0.25"
    training: str | None  # what the counted rows show
    holdout: str | None
    details: list[str]  # the lines after the statement: probabilities, decision, reasons, counts and notes
    headline: str  # the decision and the probability in brief, for the corner of the rule's card
    is_positive: bool  # whether it predicts the positive class

    @property
    def statement(self) -> list[str]:
        """The lines that give the conditions and the outcome."""
        if not self.reachable:
            return ["No row can reach this rule, which would", self.outcome]
        if not self.clauses:
            return ["This rule always applies:", self.outcome]
        conditions = [f"{clause.name} {clause.phrase}" for clause in self.clauses]
        return [*if_lines(conditions), f"then {self.outcome}"]


class _LeafPath(NamedTuple):
    leaf: int
    region: Region
    clauses: tuple[Clause, ...]


def describe_rules(model: Model, tree_index: int = 0) -> list[Rule]:
    """Return the rules of one of the model's trees, in order of their numbers."""
    tree = model.trees[tree_index]
    writer = _RuleWriter(model, tree)
    rules = [writer.describe(path, position) for position, path in enumerate(_leaf_paths(model, tree), 1)]
    return sorted(rules, key=lambda rule: rule.number)


class _RuleWriter:
    """Words the rules of one tree. It computes once what they all need."""

    def __init__(self, model: Model, tree: Tree) -> None:
        self._model = model
        self._tree = tree
        self._is_single_tree = model.is_single_tree
        self._sample_label = sample_role(model).capitalize()
        self._holdout_counts = holdout_counts(model, tree)
        self._constraint_notes = constraint_notes(model)
        # By node. Only a single tree's rules have outputs of their own.
        self._outputs: list[list[float]] = []
        self._predicted_classes: list[int] = []
        if model.is_single_tree:
            self._outputs = model.outputs(model.node_scores).tolist()
            if model.classes:
                self._predicted_classes = model.class_indices(model.node_scores).tolist()

    def describe(self, path: _LeafPath, position: int) -> Rule:
        model = self._model
        leaf = path.leaf
        reachable = IMPOSSIBLE not in [clause.phrase for clause in path.clauses]
        predicted_class = self._predicted_classes[leaf] if self._predicted_classes else None
        training = describe_counts(model, self._tree.counts, leaf, predicted_class)
        holdout = describe_counts(model, self._holdout_counts, leaf, predicted_class, with_interval=True)

        details = []
        if predicted_class is not None:
            details.append(f"Probability: {words.by_class(self._outputs[leaf], model.classes)}")
        if self._is_single_tree and reachable:
            details += rule_scale_lines(model, leaf)
            details += decision_lines(model, leaf, path.region)
        if training:
            details.append(f"{self._sample_label}: {training}")
        if holdout:
            details.append(f"Holdout: {holdout}")
        if self._is_single_tree:
            details += [f"Note: {note}" for note in self._notes(path, reachable)]

        return Rule(
            number=int(model.rule_numbers[leaf]) if self._is_single_tree else position,
            node=leaf,
            key=_rule_key(path.clauses),
            clauses=path.clauses,
            reachable=reachable,
            outcome=self._outcome(leaf, predicted_class),
            training=training,
            holdout=holdout,
            details=details,
            headline=self._headline(path, reachable),
            is_positive=predicted_class is not None and predicted_class == model.positive,
        )

    def _outcome(self, leaf: int, predicted_class: int | None) -> str:
        model = self._model
        if not self._is_single_tree:
            return f"add {words.amounts(model, self._tree.value[leaf].tolist(), self._tree.first_score)}"
        prediction = self._outputs[leaf][0] if predicted_class is None else model.classes[predicted_class]
        return f"predict that {words.target(model)} is {words.literal(prediction)}"

    def _notes(self, path: _LeafPath, reachable: bool) -> list[str]:
        notes = []
        if weighted_rate := weighted_rate_note(self._model, path.leaf):
            notes.append(weighted_rate)
        if path.leaf in self._constraint_notes:
            notes.append(self._constraint_notes[path.leaf])
        if reachable:
            names = [clause.name for clause in path.clauses if clause.takes_new_values]
            if names:
                notes.append(f"the route for new values of {words.listing(names, 'and')} is assumed")
        return notes

    def _headline(self, path: _LeafPath, reachable: bool) -> str:
        model = self._model
        if not self._is_single_tree or model.positive is None:
            return ""
        probability = words.percent(self._outputs[path.leaf][model.positive])
        if model.decisions and reachable:
            return f"{decisions_in_brief(model, path.leaf, path.region)}; probability {probability}"
        return probability


def _leaf_paths(model: Model, tree: Tree) -> Iterator[_LeafPath]:
    """Yield each leaf with its clauses, from left to right.

    A node inherits its parent's clauses, and words only the one for the feature that its parent tests.
    """
    node_features = tree.feature.tolist()
    left, right = tree.left.tolist(), tree.right.tolist()
    missing_counts = None if tree.counts is None else tree.counts.missing
    inherited: dict[int, tuple[int, dict[int, Clause]]] = {}  # for each node to come: its parent, with its clauses
    for node, region in regions(model.features, tree):
        clauses: dict[int, Clause] = {}
        if node != 0:
            parent, parent_clauses = inherited.pop(node)
            feature_index = node_features[parent]
            is_assumed = missing_counts is not None and not missing_counts[parent]
            clause = _word_clause(model, feature_index, region[feature_index], is_assumed)
            clauses = {**parent_clauses, feature_index: clause}
        if node_features[node] == LEAF:
            yield _LeafPath(node, region, tuple(clauses.values()))
        else:
            inherited[left[node]] = inherited[right[node]] = (node, clauses)


def _word_clause(model: Model, feature_index: int, condition: Condition, is_assumed: bool) -> Clause:
    feature = model.features[feature_index]
    return Clause(
        input=feature_index,
        name=words.input_name(model, feature_index),
        phrase=condition_phrase(feature, condition, is_assumed, model.policy),
        takes_new_values=isinstance(condition, Members) and condition.unseen,
        identity=_condition_identity(feature, condition),
    )


def _condition_identity(feature: Feature, condition: Condition) -> str:
    if isinstance(condition, Members):
        values = sorted(words.literal(feature.categories[position]) for position in condition.positions)
        if condition.unseen:
            values.append("new")
    elif condition.exceptions and not condition.has_range:  # its bounds say nothing
        values = ["only", *map(words.number, sorted(filter(condition.admits, condition.exceptions)))]
    else:
        lower_bound = "" if condition.above is None else words.number(condition.above)
        values = [lower_bound, *map(words.number, [condition.at_most, *sorted(condition.exceptions)])]
    return "\t".join([words.name(feature.name), *values, str(condition.missing)])


def _rule_key(clauses: Iterable[Clause]) -> str:
    conditions = "\n".join(sorted([clause.identity for clause in clauses]))
    return hashlib.sha256(conditions.encode()).hexdigest()[:_KEY_DIGITS]
