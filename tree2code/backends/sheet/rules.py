"""A tree's leaves as worded rules."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.decisions import decision_lines, decisions_in_brief
from tree2code.backends.sheet.rule_counts import evidence, weighted_rate
from tree2code.backends.sheet.rule_notes import constraint_notes
from tree2code.ir import LEAF, Model, Tree
from tree2code.ir.regions import Condition, Members, Region, regions
from tree2code.wording import words
from tree2code.wording.conditions import IMPOSSIBLE, condition_phrase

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
    training: str | None
    holdout: str | None
    details: list[str]  # the lines after the statement: probabilities, decision, reasons and evidence
    headline: str = ""
    is_positive: bool = False

    @property
    def statement(self) -> list[str]:
        if not self.reachable or not self.clauses:
            opening = "This rule always applies:" if self.reachable else "No row can reach this rule, which would"
            return [opening, self.outcome]
        tests = [f"and {clause.name} {clause.phrase}" for clause in self.clauses]
        return ["If" + tests[0].removeprefix("and"), *tests[1:], f"then {self.outcome}"]


def describe_rules(model: Model, tree: int = 0) -> list[Rule]:
    """One tree's rules, by number."""
    described = model.trees[tree]
    if model.is_single_tree:
        outputs = model.outputs(model.node_scores).tolist()
        classes = model.class_indices(model.node_scores).tolist()
    sample, moved, rules = sample_role(model), constraint_notes(model), []
    held_out = described.holdout if sample == "training" else None
    for place, (node, region, clauses) in enumerate(_paths(model, described), 1):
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
        training = evidence(model, described.counts, node, predicted)
        holdout = evidence(model, held_out, node, predicted, with_interval=True)
        details = [f"Probability: {probabilities}"] if probabilities else []
        details += decision_lines(model, node, region) if reachable and model.is_single_tree else ()
        labelled = ((sample.capitalize(), training), ("Holdout", holdout))
        details += [f"{label}: {text}" for label, text in labelled if text]
        notes = (weighted_rate(model, node), moved.get(node), note if reachable else None)
        details += [f"Note: {text}" for text in notes if text]
        headline, is_positive = "", predicted is not None and predicted == model.positive
        if predicted is not None and model.positive is not None:
            headline = words.percent(outputs[node][model.positive])
            if model.decisions and reachable:
                headline = f"{decisions_in_brief(model, node, region)}; probability {headline}"
        rules.append(
            Rule(
                number,
                node,
                _key(clauses),
                clauses,
                reachable,
                outcome,
                training,
                holdout,
                details,
                headline,
                is_positive,
            )
        )
    return sorted(rules, key=lambda rule: rule.number)


def _paths(model: Model, tree: Tree) -> Iterator[tuple[int, Region, tuple[Clause, ...]]]:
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
            clauses = {**earlier, at: _clause(model, at, region[at], assumed)}
        if tested[node] == LEAF:
            yield node, region, tuple(clauses.values())
        else:
            inherited[left[node]] = inherited[right[node]] = node, clauses


def _clause(model: Model, at: int, condition: Condition, assumed: bool) -> Clause:
    feature = model.features[at]
    if isinstance(condition, Members):
        values = sorted(words.literal(feature.categories[each]) for each in condition.positions)
        values += ["new"] * condition.unseen
    else:
        values = ["" if end is None else words.number(end) for end in (condition.above, condition.at_most)]
    return Clause(
        input=at,
        name=words.input_name(model, at),
        phrase=condition_phrase(feature, condition, assumed, model.policy),
        takes_new_values=isinstance(condition, Members) and condition.unseen,
        identity="\t".join([words.name(feature.name), *values, str(condition.missing)]),
    )


def _key(clauses: Iterable[Clause]) -> str:
    conditions = "\n".join(sorted([clause.identity for clause in clauses]))
    return hashlib.sha256(conditions.encode()).hexdigest()[:_KEY_DIGITS]
