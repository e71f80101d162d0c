"""Explains one row's prediction: its rule, its decision, and what each input contributes."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.analysis.sample import Sample
from tree2code.analysis.shapley import shapley_values
from tree2code.backends.sheet.rules import describe_rules
from tree2code.ir import Floats, Label, Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.decisions import CODE_COLUMNS
from tree2code.policy.overrides import first_override, override_region
from tree2code.policy.scales import cuts_inside_a_step
from tree2code.reports.verdicts import is_in_band
from tree2code.tables.scoring.output_columns import ScoredRows
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words

_REFERENCE_ROWS = 200


@dataclass(repr=False)
class RowFacts:
    """The explanation of one row. A field is None if the model has no such thing, as an ensemble has no rule."""

    row: int  # counting from 1
    prediction: Label
    probability: float | None = None
    rule_id: int | None = None
    path: list[str] | None = None  # the row's value for each condition of its rule
    decision: str | None = None
    reasons: list[str] | None = None
    reason_codes: list[str | None] | None = None  # in step with the reasons, if one of them has a code
    override_id: int | None = None
    score: int | None = None  # in points
    grade: str | None = None
    reference_score: float = 0.0  # the raw score that the contributions start from
    raw_score: float = 0.0
    # What each input adds, the largest first. They sum to raw_score - reference_score.
    contributions: dict[str, float] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)  # all of it, in sentences


class _Contributions(NamedTuple):
    """What each input adds to a raw score, the score that they start from, and in words what that is."""

    by_input: Floats
    start: float
    start_in_words: str


def explain_row(model: Model, encoded: Floats, number: int) -> RowFacts:
    """Return the explanation of one row of a table, counting from 1.

    The inputs' contributions say how the row's score differs from the mean score of a sample of the table.
    An ensemble that has measured its own gives those, since its reasons and its generated code rest on them.
    """
    row = encoded[number - 1 : number]
    raw = model.raw_scores(row)
    outputs = model.outputs(raw)[0]
    shown_class = int(outputs.argmax()) if model.positive is None else model.positive
    facts = RowFacts(number, model.predictions(raw).tolist()[0])
    summary = f"{words.target(model)} is predicted to be {words.literal(facts.prediction)}"
    if model.classes:
        facts.probability = float(outputs[shown_class])
        summary += f", and the probability of {words.literal(model.classes[shown_class])} is {facts.probability:.4g}"
    facts.text.append(f"For row {number:,}, {summary}.")
    if model.is_single_tree:
        _add_rule(facts, model, row)
    if model.decisions:
        _add_decision(facts, model, row)
    score_index = min(shown_class, model.n_scores - 1)  # two classes may share one score
    if model.grounds.node_means and not model.is_single_tree:
        contributions = _own_contributions(model, row)
    else:
        contributions = _shapley_contributions(model, row, encoded, score_index)
    _add_contributions(facts, model, row, contributions, score_index)
    return facts


def _add_rule(facts: RowFacts, model: Model, row: Floats) -> None:
    """Add the rule that the row meets, its value for each condition, and the evidence for the rule."""
    [leaf] = model.walker.leaves(row)
    [rule] = (rule for rule in describe_rules(model) if rule.node == leaf)
    facts.rule_id = rule.number
    facts.path = [
        f"{clause.name} is {words.value(model, clause.input, row[0, clause.input])} (the rule: {clause.phrase})"
        for clause in rule.clauses
    ]
    because = f" because {words.listing(facts.path, 'and')}" if facts.path else ""
    facts.text.append(f"It is in rule {rule.number}{because}.")
    if rule.training:
        role = sample_role(model)
        where = "In training" if role == "training" else f"In the {role} rows"
        facts.text.append(f"{where}, {rule.training}.")
    if rule.holdout:
        facts.text.append(f"In the holdout, {rule.holdout}.")


def _add_decision(facts: RowFacts, model: Model, row: Floats) -> None:
    """Add the row's decision and reasons, and the override that decides it, if one does."""
    assert model.policy and model.decisions
    scored = ScoredRows(model, row)
    facts.decision, *reasons = (column[0] for column in model.decide(row).values())
    facts.reasons = [reason for reason in reasons if reason]
    codes = [scored.column(name)[0] for name in CODE_COLUMNS[: len(facts.reasons)]]
    facts.reason_codes = codes if any(codes) else None
    [position] = first_override(model, model.policy, row)
    if position < len(model.policy.overrides):
        region = override_region(model, model.policy.overrides[position])
        tests = [condition_in_words(model, feature_index, condition) for feature_index, condition in region.items()]
        because = words.listing(tests, "and")
        facts.override_id = int(position) + 1
        overruled = "rule" if model.is_single_tree else "score"
        facts.text.append(f"Policy rule P{facts.override_id} decides it, whatever its {overruled}, because {because}.")
    elif model.decisions.by_score:
        facts.text.append(_describe_side_of_cutoff(model, scored.raw, facts.decision))
    facts.text.append(f"Decision: {facts.decision}")
    facts.text += [f"Reason {number}: {reason}" for number, reason in enumerate(facts.reasons, 1)]
    if model.decisions.points:
        facts.score = int(scored.column("score")[0])
        facts.text.append(f"Score: {facts.score} points")
    if model.decisions.grades:
        facts.grade = scored.column("grade")[0]
        facts.text.append(f"Grade: {facts.grade}")


def _describe_side_of_cutoff(model: Model, raw: Floats, decision: str) -> str:
    """Return what an ensemble's score says of a row that no override takes."""
    assert model.policy
    subject, cutoff = "That", f"the cut-off of {model.probability_cutoff:.4g}"
    if cuts_inside_a_step(model) and math.isclose(model.outputs(raw)[0, model.positive], model.probability_cutoff):
        subject, cutoff = "That is the cut-off's own probability, so the raw score decides. Its risk", "the cut-off"
    if is_in_band(model, raw)[0]:
        return f"{subject} is in the referral band, from {model.policy.decision.refer_above:g} up to {cutoff}."
    if model.class_indices(raw)[0] != model.positive:
        return f"{subject} is not above {cutoff}."
    if decision == model.policy.decision.decline:
        return f"{subject} is above {cutoff}."
    return f"{subject} is above {cutoff}, but it is referred, since the policy has no true wording for its reasons."


def _add_contributions(facts: RowFacts, model: Model, row: Floats, found: _Contributions, score_index: int) -> None:
    """Add what each input contributes to one of the row's raw scores."""
    contributions = found.by_input
    largest_first = np.argsort(-np.abs(contributions), kind="stable").tolist()
    contributing = [index for index in largest_first if contributions[index]]
    facts.reference_score = found.start
    facts.raw_score = float(model.raw_scores(row)[0, score_index])
    facts.contributions = {model.features[index].name: float(contributions[index]) for index in contributing}

    of_class = ""
    if model.classes:
        class_index = score_index if model.n_scores == model.n_outputs else 1  # a lone score is the second class's
        of_class = f" of class {words.literal(model.classes[class_index])}"
    facts.text.append(
        f"What each input adds to the raw score{of_class}, from {words.rounded(facts.reference_score)} "
        f"({found.start_in_words}) to {words.rounded(facts.raw_score)}:"
    )
    for index in contributing:
        value = words.value(model, index, row[0, index])
        facts.text.append(f"  {_signed(contributions[index])}  {words.input_name(model, index)} is {value}")


def _own_contributions(model: Model, row: Floats) -> _Contributions:
    """Return the contributions that `predict` gives, which are looked up by leaf."""
    rows = "the marginal rows" if model.grounds.reference_contributions else f"the {sample_role(model)} rows"
    return _Contributions(sum_contributions(model, row)[0], model.contribution_tables.base, f"the mean of {rows}")


def _shapley_contributions(model: Model, row: Floats, table: Floats, score_index: int) -> _Contributions:
    """Return each input's Shapley value for one raw score, summed over the trees that add to that score."""
    reference = Sample(table, None, np.ones(len(table), bool)).at_most(_REFERENCE_ROWS).encoded
    every_input = range(len(model.features))
    contributions = np.zeros(len(model.features))
    for tree in model.trees:
        column = score_index - tree.first_score
        if 0 <= column < tree.width:
            [of_tree] = shapley_values(model, tree, tree.value[:, column], row, reference, every_input)
            contributions += of_tree / model.divisor
    start = float(model.raw_scores(reference)[:, score_index].mean())
    return _Contributions(contributions, start, f"the mean of {words.count_of(len(reference), 'row')} here")


def _signed(amount: float) -> str:
    sign = "+" if amount > 0 else "-"
    return sign + words.rounded(abs(amount))
