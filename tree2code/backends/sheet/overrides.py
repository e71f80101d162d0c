"""Words the policy's overrides, which the sheet calls policy rules, and what each of them does to the rows."""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.decisions import exception_lines, reason_lines
from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.backends.sheet.samples import development_outcomes
from tree2code.ir import Model
from tree2code.ir.evidence import Outcomes, OverrideEffect
from tree2code.ir.policy import Override, Policy
from tree2code.policy.overrides import override_region
from tree2code.policy.reasons import override_decision
from tree2code.wording import words
from tree2code.wording.conditions import IMPOSSIBLE, condition_in_words, if_lines
from tree2code.wording.outcomes import OutcomeColumns, has_weights
from tree2code.wording.section import Section

_NOTE = "These overrides come first, in order. The first that a row meets decides it, whatever the model gives it."


def overrides_listing(model: Model) -> Listing | None:
    """Return the section Policy rules, or None if the model has none or makes no decisions."""
    policy = model.policy
    if not (policy and policy.overrides and model.decisions):
        return None
    return Listing("Policy rules", [_NOTE], [_entry(model, policy, index) for index in range(len(policy.overrides))])


def _entry(model: Model, policy: Policy, override_index: int) -> Entry:
    name = f"P{override_index + 1}"
    override = policy.overrides[override_index]
    region = override_region(model, override)
    conditions = [condition_in_words(model, feature_index, condition) for feature_index, condition in region.items()]
    if any(condition.endswith(IMPOSSIBLE) for condition in conditions):  # only a format 1 file can hold one
        return Entry(name, ["No row can meet this policy rule."], name=name)
    decision = override_decision(model, policy, override)
    lines = [*if_lines(conditions), f"then decide {words.quoted(decision.decision)}"]
    lines += [*reason_lines(model, decision), *exception_lines(model, policy, decision)]
    remarks = list(_remarks(model, override, override_index))
    return Entry(name, lines, remarks, name=name, headline=decision.decision)


def _remarks(model: Model, override: Override, override_index: int) -> Iterator[str]:
    if override.owner:
        yield f"Note: the owner is {words.quoted(override.owner)}"
    if override.rationale:
        yield f"Note: the rationale is {words.quoted(override.rationale)}"
    if counts := model.evaluation.decision_counts:
        yield f"Note: it decides {words.count_of(counts.override_hits[override_index], f'{sample_role(model)} row')}"


def override_effects_section(model: Model) -> Section | None:
    """Return the section that says whom each policy rule decides otherwise, or None if that was not measured."""
    policy, whole = model.policy, development_outcomes(model)
    if not (policy and model.evaluation.override_effects and whole):
        return None
    columns = OutcomeColumns(model, whole, has_weights(model))
    table = [["Policy rule", "Decides", "The model alone", *columns.names]]
    for number, (override, effect) in enumerate(
        zip(policy.overrides, model.evaluation.override_effects, strict=True), 1
    ):
        decision = words.quoted(getattr(policy.decision, override.decision))
        for alone, outcomes in _without_it(policy, effect):
            table.append([f"P{number}", decision, alone, *columns.cells(outcomes)])
    paragraph = (
        f"The rows that each policy rule decides, of the {whole.rows:,} {sample_role(model)} rows, by the decision "
        "that the model alone would have given them. Where the two decisions are the same, the policy rule changes "
        f"only the reason.{columns.weighting_note}"
    )
    return Section("Effect of the policy rules", [paragraph], table)


def _without_it(policy: Policy, effect: OverrideEffect) -> list[tuple[str, Outcomes]]:
    parts = [(words.quoted(getattr(policy.decision, verdict)), rows) for verdict, rows in effect.without_it.items()]
    return parts or [("it has no rows", Outcomes(0, 0.0, 0.0))]
