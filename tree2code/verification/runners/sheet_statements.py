"""Holds against the model what a rule sheet states that scores no row: its edges, wordings, points and briefs."""

from collections.abc import Iterator

from tree2code.ir import Floats, Label, Model
from tree2code.ir.decisions import MAX_REASONS
from tree2code.verification.sheet_reader.lines import (
    LITERAL,
    NUMBER,
    PERCENTAGE,
    is_rounded_from,
    read_literal,
    read_number,
    read_percentage,
    regex,
)
from tree2code.verification.sheet_reader.outline import SheetOutline
from tree2code.verification.sheet_reader.parser import ParsedSheet
from tree2code.verification.sheet_reader.statements import SheetCutoff, SheetReason

_NEGLIGIBLE = 1e-12
_HALF_A_TENTH_OF_A_POINT = 0.0005 + _NEGLIGIBLE


def misstatements(sheet: ParsedSheet, model: Model) -> Iterator[str]:
    """Yield what the sheet says otherwise than the model does. Each continues a sentence that names the file."""
    if sheet.positive != model.positive or not _is_the_cutoff(sheet.cutoff, model):
        yield "states another cut-off than the model has"
    policy = model.policy if model.decisions else None
    band = None
    if policy and policy.decision.refer_above is not None:
        band = (policy.decision.refer_above, policy.decision.refer, policy.decision.refer_reason)
    if band != (sheet.band and (read_percentage(sheet.band.percentage), sheet.band.decision, sheet.band.reason)):
        yield "states another referral band than the model has"
    column_names = {name: declared.column_name for name, declared in sheet.inputs.items()}
    if {column_names.get(name): reason for name, reason in sheet.reasons.items()} != _worded_inputs(model):
        yield "has other wordings or codes in its table of reasons than the model's policy"
    if sheet.outline:
        yield from _misstated_rules(sheet, sheet.outline, model)


def _misstated_rules(sheet: ParsedSheet, outline: SheetOutline, model: Model) -> Iterator[str]:
    """Yield a problem for the first rule whose line in the tree, or whose reasons' points, are wrong."""
    leaf_of_rule = {int(model.rule_numbers[leaf]) - 1: leaf for leaf in model.only_tree.leaves.tolist()}
    outputs = model.outputs(model.node_scores)
    predictions = model.predictions(model.node_scores).tolist()
    for brief in outline.leaves:
        leaf, decision = leaf_of_rule.get(brief.rule), sheet.rule_decisions.get(brief.rule)
        if leaf is None:
            continue  # the rows that it leads there show that
        has_output = _is_the_output(brief.output, model, outputs[leaf], predictions[leaf])
        if not has_output or (decision and brief.decision != decision.decision):
            yield f"gives R{brief.rule + 1} another output or decision in the tree than the model does"
            return
        exact = [100 * factor.points for factor in model.grounds.factors.get(leaf, ())[:MAX_REASONS]]
        if decision and decision.points and decision.points != [round(points, 1) for points in exact]:
            yield f"gives the reasons of R{brief.rule + 1} other points than the model does"
            return


def _is_the_output(stated: str, model: Model, outputs: Floats, prediction: Label) -> bool:
    if model.positive is not None:
        probability = outputs[model.positive]
        in_words = {"under 0.1%": 0 < probability < 0.001, "over 99.9%": 0.999 < probability < 1}
        if stated in in_words or not regex(PERCENTAGE).fullmatch(stated):
            return bool(in_words.get(stated))
        return bool(abs(read_percentage(stated) - probability) <= _HALF_A_TENTH_OF_A_POINT)
    if model.classes:
        return bool(regex(LITERAL).fullmatch(stated)) and read_literal(stated) == prediction
    number = stated.replace(",", "")
    return bool(regex(NUMBER).fullmatch(number)) and is_rounded_from(read_number(number), outputs[0], negligible=0)


def _is_the_cutoff(stated: SheetCutoff | None, model: Model) -> bool:
    if stated is None or model.positive is None:
        return stated is None and model.positive is None
    policy = model.policy
    decision = policy.decision.decline if policy and model.decisions else None
    class_above = model.cutoff.above if model.cutoff else 1
    includes_ties = model.is_single_tree and class_above != model.positive
    if (stated.decision, stated.includes_ties) != (decision, includes_ties):
        return False
    probability = read_percentage(stated.percentage)
    if stated.is_rounded:
        return is_rounded_from(probability, model.probability_cutoff)
    # An ensemble cuts at a raw score, and its isotonic curve may step over the probability that the policy gives.
    is_as_in_policy = not model.is_single_tree and policy is not None and policy.decision.cutoff == probability
    return is_as_in_policy or abs(probability - model.probability_cutoff) <= _NEGLIGIBLE


def _worded_inputs(model: Model) -> dict[str, SheetReason]:
    """Return the wordings of the inputs that a single tree uses, by column. An ensemble's are checked by scoring."""
    if not (model.policy and model.decisions and model.is_single_tree):
        return {}
    columns = [model.features[index].name for index in model.used_features]
    worded = {column: model.policy.for_input(column) for column in columns}
    return {
        column: SheetReason(each.code, each.reason, each.missing_reason)
        for column, each in worded.items()
        if each.reason
    }
