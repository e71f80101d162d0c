"""Puts the rules on the sheet: each as a card with rounded figures, and their exact outputs in the appendix.

R5  key ae57b4485f48
    If Debt ratio is more than 42.95, or missing
    then predict that defaulted is 1
    Probability: 32.78% for class 1
    Decision: "DECLINE"
    Reason 1: "Debts are too high for the income" (code "DTI", +17.8 points)
    Arithmetic: 15.0% on average + 17.8 for Debt ratio = 32.8%
    Training: defaulted is 1 in 111 of 344 rows (32.3%)
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree2code.backends.sheet.arithmetic import Arithmetic
from tree2code.backends.sheet.decisions import names_factors
from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.backends.sheet.node_outputs import node_colours
from tree2code.backends.sheet.rule_counts import weighted_training_notes
from tree2code.backends.sheet.rule_notes import rule_notes
from tree2code.backends.sheet.rules import Rule, describe_rules
from tree2code.ir import Model
from tree2code.wording import words

_STATED = ("Score: ", "Grade: ", "Decision: ", "Reason ", "Instead, ")  # the details that affect a row


def rules_listing(model: Model, rules: Sequence[Rule]) -> Listing:
    """Return a single tree's section Rules."""
    outputs = model.outputs(model.node_scores).tolist()
    colours = node_colours(model)
    arithmetic = Arithmetic(model)
    weighted_rates = weighted_training_notes(model)
    entries = []
    for rule in rules:
        lines = _rounded_statement(model, rule, outputs[rule.node])
        lines += [line for line in rule.details if line.startswith(_STATED)]
        remarks = [line for line in rule.details if not line.startswith(("Probability: ", *_STATED))]
        if rule.reachable and names_factors(model, rule.node) and (sum_line := arithmetic.line(rule.node)):
            remarks.insert(0, sum_line)
        if rule.number in weighted_rates:
            remarks.append(f"Note: {weighted_rates[rule.number]}")
        remarks += _near_the_cutoff(model, outputs[rule.node])
        entries.append(Entry(_heading(rule), lines, remarks, f"R{rule.number}", rule.headline, colours[rule.node]))
    return Listing("Rules", list(rule_notes(model)), entries)


def _heading(rule: Rule) -> str:
    return f"R{rule.number}  key {rule.key}"


def _rounded_statement(model: Model, rule: Rule, outputs: Sequence[float]) -> list[str]:
    """Return a rule's conditions and its outputs. With two classes, only the positive one's probability is given."""
    if not model.classes:
        outcome = f"predict that {words.target(model)} is about {words.rounded(outputs[0])}"
        return replace(rule, outcome=outcome).statement
    shown = range(len(model.classes)) if model.positive is None else [model.positive]
    shares = [f"{words.rounded_percent(outputs[at])} for class {words.literal(model.classes[at])}" for at in shown]
    return [*rule.statement, f"Probability: {'; '.join(shares)}"]


def _near_the_cutoff(model: Model, outputs: Sequence[float]) -> Iterator[str]:
    """Yield a note if rounding hides which side of the cut-off a rule is on."""
    if model.positive is None:
        return
    probability, cutoff = outputs[model.positive], model.probability_cutoff
    if probability != cutoff and words.rounded_percent(probability) == words.rounded_percent(cutoff):
        yield f"Note: its exact probability is just {'above' if probability > cutoff else 'below'} the cut-off"


def exact_outputs_listing(model: Model, rules: Sequence[Rule]) -> Listing:
    """Return the section that gives a single tree's outputs with all of their digits."""
    outputs = model.outputs(model.node_scores).tolist()
    entries = []
    for rule in rules:
        exact = outputs[rule.node]
        amounts = words.by_class(exact, model.classes) if model.classes else words.number(exact[0])
        entries.append(Entry(f"R{rule.number}: {amounts}"))
    subject = "probabilities, as fractions of 1," if model.classes else "prediction,"
    return Listing("Exact outputs", [f"Each rule's {subject} as the generated code gives them."], entries, "facts")


def unlisted_rules_listing(model: Model, is_in_text: bool) -> Listing:
    """Return the section that stands in for an ensemble's rules. `is_in_text` says that rules.txt lists them."""
    rules = f"The {model.n_leaves:,} rules of the {len(model.trees):,} trees"
    note = f"{rules} are not listed. They are in model.json. To list them in rules.txt, compile with --all-rules."
    return Listing("Rules", [f"{rules} are listed in rules.txt." if is_in_text else note], [])


def all_rules_listing(model: Model) -> Listing:
    """Return the rules of every tree of an ensemble."""
    entries = []
    for tree_index in range(len(model.trees)):
        entries.append(Entry(f"TREE {tree_index + 1}"))
        entries += [Entry(_heading(rule), rule.statement, rule.details) for rule in describe_rules(model, tree_index)]
    return Listing("Rules", list(rule_notes(model)), entries)
