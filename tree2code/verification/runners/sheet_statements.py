"""Holds what a rule sheet's prose states of the cut-off, the referral band and the reasons against the model."""

from collections.abc import Iterator

from tree2code.ir import Model
from tree2code.verification.sheet_reader.lines import is_rounded_from, read_percentage
from tree2code.verification.sheet_reader.parser import ParsedSheet
from tree2code.verification.sheet_reader.statements import SheetCutoff, SheetReason

_NEGLIGIBLE = 1e-12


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
