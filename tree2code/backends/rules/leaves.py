"""A tree's leaves as worded rules."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree2code.backends.rules import words
from tree2code.backends.rules.conditions import IMPOSSIBLE, condition_phrase
from tree2code.backends.rules.evidence import evidence
from tree2code.ir import LEAF, Feature, Model, Tree
from tree2code.ir.regions import Condition, Members, regions

_KEY_DIGITS = 12


@dataclass(frozen=True, slots=True)
class Clause:
    """Everything that a rule asks of one input."""

    input: int  # its position in the model
    name: str
    phrase: str
    takes_new_values: bool
    identity: str  # the same for the same condition, however it is worded and its categories are ordered


@dataclass(frozen=True, slots=True)
class Rule:
    number: int  # in an ensemble, the leaf's place in its tree, from the left
    node: int
    key: str
    clauses: tuple[Clause, ...]  # in path order; none where the rule always applies
    reachable: bool
    outcome: str  # "predict that BAD is 1", or in an ensemble "add 0.25"
    probabilities: str | None
    training: str | None
    holdout: str | None
    note: str | None


def describe_rules(model: Model, tree: int = 0) -> list[Rule]:
    """One tree's rules, by number."""
    described = model.trees[tree]
    if model.is_single_tree:
        outputs = model.outputs(model.node_scores).tolist()
        classes = model.class_indices(model.node_scores).tolist()
    rules = []
    for place, (node, clauses) in enumerate(_paths(model, described), 1):
        number, predicted, probabilities, note = place, None, None, None
        if model.is_single_tree:
            number = int(model.rule_numbers[node])
            answer = outputs[node][0]
            if model.classes:
                predicted = classes[node]
                answer, probabilities = model.classes[predicted], words.by_class(outputs[node], model.classes)
            outcome = f"predict that {words.target(model)} is {words.literal(answer)}"
            if open_ended := [clause.name for clause in clauses if clause.takes_new_values]:
                note = f"the route for new values of {words.listing(open_ended, 'and')} is assumed"
        else:
            outcome = f"add {words.amounts(model, described.value[node].tolist(), described.first_score)}"
        reachable = all(clause.phrase != IMPOSSIBLE for clause in clauses)
        rules.append(
            Rule(
                number=number,
                node=node,
                key=_key(clauses),
                clauses=clauses,
                reachable=reachable,
                outcome=outcome,
                probabilities=probabilities,
                training=evidence(model, described.counts, node, predicted),
                holdout=evidence(model, described.holdout, node, predicted, with_interval=True),
                note=note if reachable else None,
            )
        )
    return sorted(rules, key=lambda rule: rule.number)


def _paths(model: Model, tree: Tree) -> Iterator[tuple[int, tuple[Clause, ...]]]:
    """Each leaf and its clauses, from the left. A node words only the clause that its parent changed."""
    tested, left, right = tree.feature.tolist(), tree.left.tolist(), tree.right.tolist()
    gaps = None if tree.counts is None else tree.counts.missing
    inherited: dict[int, tuple[int, dict[int, Clause]]] = {}
    for node, region in regions(model.features, tree):
        clauses: dict[int, Clause] = {}
        if node:
            parent, earlier = inherited.pop(node)
            at = tested[parent]
            assumed = gaps is not None and not gaps[parent]
            clauses = {**earlier, at: _clause(at, model.features[at], region[at], assumed)}
        if tested[node] == LEAF:
            yield node, tuple(clauses.values())
        else:
            inherited[left[node]] = inherited[right[node]] = node, clauses


def _clause(at: int, feature: Feature, condition: Condition, assumed: bool) -> Clause:
    if isinstance(condition, Members):
        values = sorted(words.literal(feature.categories[each]) for each in condition.positions)
        values += ["new"] * condition.unseen
    else:
        values = ["" if end is None else words.number(end) for end in (condition.above, condition.at_most)]
    name = words.name(feature.name)
    return Clause(
        input=at,
        name=name,
        phrase=condition_phrase(feature, condition, assumed),
        takes_new_values=isinstance(condition, Members) and condition.unseen,
        identity="\t".join([name, *values, str(condition.missing)]),
    )


def _key(clauses: Iterable[Clause]) -> str:
    conditions = "\n".join(sorted([clause.identity for clause in clauses]))
    return hashlib.sha256(conditions.encode()).hexdigest()[:_KEY_DIGITS]
