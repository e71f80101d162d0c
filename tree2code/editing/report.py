"""Words what `edit` and `refresh` print: before against after, or a node's best splits."""

import shlex
from collections.abc import Iterator, Sequence

from tree2code.backends.rendering import one_line
from tree2code.editing.comparison import Comparison, RuleComparison, Standing
from tree2code.editing.suggestions import Side, Suggestion
from tree2code.ir import Label, Model
from tree2code.ir.metadata import Figures
from tree2code.ir.policy import Verdict
from tree2code.wording import words
from tree2code.wording.history import place_in_words, revision_lines
from tree2code.wording.section import Section
from tree2code.wording.sizes import leading_figures

_MAX_LISTED = 50  # rules; the JSON has them all
_DECIDED: dict[Verdict, str] = {"approve": "Approved", "refer": "Referred", "decline": "Declined"}
_NOTHING = "-"


def comparison_sections(model: Model, comparison: Comparison) -> list[Section]:
    """Return the report on the last revision of a model."""
    history = model.provenance.history
    before, after = dict(_figures(model, comparison.before)), dict(_figures(model, comparison.after))
    figures = [(name, before.get(name, _NOTHING), after.get(name, _NOTHING)) for name in {**after, **before}]
    new_rules = [rule for rule in comparison.rules if rule.is_new]
    sections = [
        Section("", list(revision_lines(len(history), history[-1])), [("", "Before", "After"), *figures]),
        _rules_section(model, comparison.rules),
        Section("", [f"R{rule.rule} applies {place_in_words(rule.conditions)}." for rule in new_rules]),
        Section("", list(_flip_lines(model, comparison))),
        Section("", list(_finding_lines(comparison))),
    ]
    return [section for section in sections if section.body]


def _figures(model: Model, standing: Standing) -> Iterator[tuple[str, str]]:
    yield "Rules", f"{standing.rules:,}"
    if standing.holdout:
        yield from ((f"{name}, training", text) for name, text in _fit(standing.training))
    of_rows = ", holdout" if standing.holdout else ""
    yield from ((name + of_rows, text) for name, text in _fit(standing.holdout or standing.training))
    if standing.decisions and model.positive is not None:
        for verdict, name in _DECIDED.items():
            yield name + of_rows, words.percent(standing.decisions[verdict].share)
        bad_rate = standing.decisions["approve"].rate
        if bad_rate is not None:
            yield f"Bad rate of the approved{of_rows}", words.percent(bad_rate)


def _fit(figures: Figures) -> list[tuple[str, str]]:
    return [(name, words.rounded(value)) for name, value in leading_figures(figures).items()]


def _rules_section(model: Model, rules: Sequence[RuleComparison]) -> Section:
    """Return the table of rules. A long one has only those whose conditions or values have changed."""
    paragraphs = []
    changed = [rule for rule in rules if rule.is_touched or rule.old_value != rule.new_value]
    if len(rules) > _MAX_LISTED and len(changed) < len(rules):
        paragraphs.append(
            f"{len(rules) - len(changed):,} of the {len(rules):,} rules are as they were, and not listed."
        )
        rules = changed
    columns = {
        "Rule": [f"R{rule.rule}" for rule in rules],
        "Node": [str(rule.node) for rule in rules],
        "Was": [_rule_list(rule.old_rules) for rule in rules],
        "Training rows" if model.evaluation.holdout else "Rows": [f"{rule.rows:,}" for rule in rules],
        "Before": [_outcome(model, rule.old_value, rule.old_answer) for rule in rules],
        "After": [_outcome(model, rule.new_value, rule.new_answer) for rule in rules],
        "": ["; ".join(_remarks(rule)) for rule in rules],
    }
    if model.provenance.history[-1].kind == "refresh":
        del columns["Node"], columns["Was"]
    return Section("", paragraphs, [tuple(columns), *zip(*columns.values(), strict=True)])


def _rule_list(numbers: Sequence[int]) -> str:
    return ", ".join(f"R{number}" for number in numbers) if len(numbers) <= 3 else f"{len(numbers):,} rules"


def _outcome(model: Model, value: float | None, answer: Label | None) -> str:
    if value is None:
        return _NOTHING
    if answer is None:
        return words.rounded(value)
    if model.positive is not None and not model.decisions:  # the class may not be the one that the value is of
        return f"{words.percent(value):>5} -> {words.literal(answer)}"
    return f"{words.percent(value):>5} {words.literal(answer)}"


def _remarks(rule: RuleComparison) -> Iterator[str]:
    if rule.old_answer is not None and rule.old_answer != rule.new_answer:
        yield "flips"
    if rule.thin and rule.pooled:
        yield f"{'too few' if rule.rows else 'no'} rows, and a direction holds it level with another rule"
        return
    if rule.thin:
        yield "too few rows, so it keeps some of its old value" if rule.rows else "no rows, so it keeps its old value"
    if rule.pooled:
        yield "held off its real value by a direction"
    elif rule.was_pooled:
        yield "a direction had held it off its real value"


def _flip_lines(model: Model, comparison: Comparison) -> Iterator[str]:
    answer = "decision" if model.decisions else "prediction"
    yield f"The {answer} changes for {comparison.changed:,} of {words.count_of(comparison.rows, 'row')}."
    for flip in comparison.flips:
        change = f"{words.literal(flip.old)} becomes {words.literal(flip.new)}"
        yield f"  R{flip.rule}: {change} for {words.count_of(flip.rows, 'row')}."
    if comparison.reasons_changed:
        yield f"Only the reasons change for {words.count_of(comparison.reasons_changed, 'row')}."


def _finding_lines(comparison: Comparison) -> Iterator[str]:
    for finding in comparison.new_findings:
        yield f"New {finding.level}, {finding.check}: {finding.message}"
    if not comparison.new_findings:
        yield "The checks give no new warning or failure."
    for level, check in dict.fromkeys((finding.level, finding.check) for finding in comparison.gone_findings):
        yield f"Cleared a {level}: {check}."
    for level, check in dict.fromkeys((finding.level, finding.check) for finding in comparison.unchecked_findings):
        yield f"The old model had a {level}: {check}. That check needs unseen rows, so it was not run again."


def suggestions_section(model: Model, node: int, suggestions: Sequence[Suggestion]) -> Section:
    """Return a node's best splits, each with the option that makes it."""
    if not suggestions:
        return Section("", [f"No input has a useful split of node {node} within the model's limits."])
    table = [("Option", "Gain", "Yes", "No", "Question")]
    for suggestion in suggestions:
        question = suggestion.question
        if suggestion.breaks:
            question += f" [would break the direction of {words.name(suggestion.breaks)}]"
        option = one_line("--split " + shlex.quote(f"{node}={suggestion.split}"))
        yes, no = _side_in_words(model, suggestion.yes), _side_in_words(model, suggestion.no)
        table.append((option, words.rounded(suggestion.gain), yes, no, question))
    return Section("", [f"The best split of node {node} on each input. Rates count every row once."], table)


def _side_in_words(model: Model, side: Side) -> str:
    """Return a side's rows, with their mean, or their share of the positive class or else of the commonest."""
    rows = words.count_of(side.rows, "row")
    if not model.classes:
        return f"{rows}, mean {words.rounded(side.rates[0])}"
    shown = side.rates.index(max(side.rates)) if model.positive is None else model.positive
    return f"{rows}, {words.percent(side.rates[shown])} are {words.literal(model.classes[shown])}"
