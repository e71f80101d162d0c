"""Words the part of page one that says how many rows get each decision, and how those turn out."""

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.samples import development_outcomes
from tree2code.ir import Model
from tree2code.ir.evidence import Outcomes
from tree2code.ir.metadata import DecisionCounts
from tree2code.ir.policy import VERDICTS, Policy, Verdict
from tree2code.wording import words
from tree2code.wording.outcomes import OutcomeColumns, combined, has_weights
from tree2code.wording.section import Section


def decision_shares_section(model: Model) -> Section | None:
    """Return how the rows are decided: the holdout's if there is one, since those show what to expect."""
    policy, evaluation = model.policy, model.evaluation
    if not (policy and model.decisions and evaluation.decision_counts) or evaluation.decisions_outdated:
        return None
    is_of_holdout = bool(evaluation.outcomes and evaluation.holdout)
    total_weight = _total_weight(model, is_of_holdout)
    by_decision = {
        getattr(policy.decision, verdict): _outcomes(model, policy, evaluation.decision_counts, verdict, total_weight)
        for verdict in VERDICTS
    }
    columns = OutcomeColumns(model, combined(by_decision.values()), is_weighted=total_weight is not None)
    table = [["Decision", *columns.names]]
    table += [[words.quoted(decision), *columns.cells(rows)] for decision, rows in by_decision.items()]
    table.append(["All", *columns.cells(columns.whole)])
    rows = words.count_of(columns.whole.rows, f"{'holdout' if is_of_holdout else sample_role(model)} row")
    return Section("For how many", [f"The final decisions on the {rows}.{columns.weighting_note}"], table)


def _outcomes(
    model: Model, policy: Policy, counts: DecisionCounts, verdict: Verdict, total_weight: float | None
) -> Outcomes:
    if rates := model.evaluation.outcomes:
        rate = rates[verdict]
        weight = rate.rows if total_weight is None else rate.share * total_weight
        return Outcomes(rate.rows, weight, weight * (rate.rate or 0.0))
    decision = getattr(policy.decision, verdict)
    rows = counts.overall[decision]
    weight = counts.weighted_shares[decision] * total_weight if counts.weighted_shares and total_weight else rows
    return Outcomes(rows, weight, None)


def _total_weight(model: Model, is_of_holdout: bool) -> float | None:
    """Return the weight of the holdout or of the development rows, or None if the model records no weights."""
    validation, development = model.evaluation.validation, development_outcomes(model)
    if not (has_weights(model) and validation and development):
        return None
    if not is_of_holdout:
        return development.weight
    return next(sample.rates["bad_rate"].total for sample in validation.samples if sample.role == "holdout")
