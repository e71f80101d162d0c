"""How a model decides, in the few lines that `show`, `train` and `import` print."""

from collections.abc import Iterator
from typing import Any

from tree2code.analysis.counting import sample_role
from tree2code.ir import Model
from tree2code.ir.policy import GOAL_KEYS, Policy, Verdict
from tree2code.policy.tuning import is_tuned
from tree2code.wording import words

_DECIDED: dict[Verdict, str] = {"decline": "Declined", "refer": "Referred", "approve": "Approved"}


def describe_deciding(model: Model) -> Iterator[str]:
    """Yield the cut-off and what goes with it, the share of each decision, and how exact the reasons are."""
    if _has_cutoff_to_tell(model):
        yield from _describe_cutoff(model)
    if model.policy and model.decisions:
        yield from _describe_scales(model.policy)
    yield from _describe_rates(model)
    if agreement := model.evaluation.reason_agreement:
        yield (
            f"Reasons: the exact first Shapley factor is first in {agreement.same_first:.1%} of "
            f"{words.count_of(agreement.rows, 'row')} above the cut-off, and among the four in "
            f"{agreement.first_among_four:.1%}"
        )


def deciding_facts(model: Model) -> dict[str, Any]:
    """Return what `describe_deciding` says as JSON data, apart from the rates, which are among the metadata."""
    facts: dict[str, Any] = {"reason_agreement": model.evaluation.reason_agreement}
    if _has_cutoff_to_tell(model):
        facts["cutoff"] = model.probability_cutoff
    if policy := model.policy:
        facts |= {"refer_above": policy.decision.refer_above, "score": policy.score, "grades": policy.grades or None}
    return {key: value for key, value in facts.items() if value is not None}


def _has_cutoff_to_tell(model: Model) -> bool:
    """Return whether the cut-off is worth a line. A tree's rules show it, unless a band or a bad rate is set by it."""
    tuning = model.provenance.tuning
    if model.is_single_tree:
        has_band = model.policy is not None and model.policy.decision.refer_above is not None
        return has_band or (tuning is not None and tuning.bad_rate is not None)
    return model.can_decide and bool(model.decisions or model.curve or model.probability_cutoff != 0.5)


def _describe_cutoff(model: Model) -> Iterator[str]:
    if calibration := model.provenance.calibration:
        yield f"Calibration method: {calibration.method}"
    line = f"Cut-off: a probability of {model.probability_cutoff:.4g}"
    if model.cutoff and not model.is_single_tree:
        line += f", at a raw score of {model.cutoff.threshold:.4g}"
    if is_tuned(model):
        goals = {key: getattr(model.provenance.tuning, key) for key in GOAL_KEYS}
        line += "".join(f", tuned for {key} = {words.literal(goal)}" for key, goal in goals.items() if goal is not None)
    yield line
    if model.policy and model.policy.decision.refer_above is not None:
        yield f"Referral band: from a probability of {words.number(model.policy.decision.refer_above)} to the cut-off"


def _describe_scales(policy: Policy) -> Iterator[str]:
    if score := policy.score:
        base, odds, pdo = map(words.number, (score.base, score.odds, score.pdo))
        yield f"Score: {base} points at odds of {odds} to 1, and {pdo} more to double the odds"
    if policy.grades:
        grades = sorted(policy.grades.items(), key=lambda grade: grade[1])
        yield "Grades: " + ", ".join(f"{words.name(name)} up to {words.number(limit)}" for name, limit in grades)


def _describe_rates(model: Model) -> Iterator[str]:
    evaluation = model.evaluation
    sample = "holdout" if evaluation.holdout else sample_role(model)
    for verdict, outcome in (evaluation.outcomes or {}).items():
        line = f"{_DECIDED[verdict]}: {outcome.share:.1%} of the {sample} rows"
        if outcome.rate is not None and model.positive is not None:
            positive = words.literal(model.classes[model.positive])
            line += f", of which {outcome.rate:.1%} have {words.target(model)} = {positive}"
        yield line
    counts = evaluation.decision_counts
    if model.policy and counts and not evaluation.outcomes:  # the rows had no outcomes
        amounts = counts.weighted_shares or counts.overall
        for verdict, decided in _DECIDED.items():
            share = amounts.get(getattr(model.policy.decision, verdict), 0) / sum(amounts.values())
            yield f"{decided}: {share:.1%} of the {sample_role(model)} rows"
