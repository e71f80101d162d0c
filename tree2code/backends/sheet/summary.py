"""Words the sheet's section Summary and findings: the model's figures, its cut-off, and what the checks found."""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.rendering import one_line
from tree2code.backends.sheet.cutoff_table import cutoff_text
from tree2code.backends.sheet.history import history_in_brief
from tree2code.backends.sheet.samples import can_have_holdout
from tree2code.ir import Model
from tree2code.ir.metadata import Calibration
from tree2code.ir.policy import Policy
from tree2code.ir.seal import HOW_TO_DERIVE
from tree2code.policy.reasons import decision_order
from tree2code.policy.scales import cuts_inside_a_step
from tree2code.policy.tuning import is_tuned
from tree2code.wording import words
from tree2code.wording.figures import figures_text
from tree2code.wording.section import Section

_TITLE = "Summary and findings"


def summary_section(model: Model) -> Section:
    """Return the section, with a table of findings if the checks have been run."""
    paragraphs = [] if model.is_single_tree else [_ensemble_sentence(model)]
    paragraphs += _figure_sentences(model)
    if not model.is_single_tree:
        paragraphs += _evidence_sentences(model)
    if model.positive is not None:
        paragraphs.append(_cutoff_sentence(model, model.positive))
        paragraphs += _goal_sentences(model, model.positive)
        paragraphs += _referral_sentences(model)
    if model.provenance.calibration:
        paragraphs.append(_calibration_sentence(model, model.provenance.calibration))
    if model.policy and model.decisions:
        paragraphs += _decision_sentences(model, model.policy)
    paragraphs += history_in_brief(model)

    findings = model.evaluation.findings
    if findings is None:
        return Section(_TITLE, [*paragraphs, "The checks have not been run on this model."])
    if not findings and not model.is_single_tree:
        return Section(_TITLE, [*paragraphs, "The checks that apply to an ensemble found nothing to report."])
    rows = [(finding.level.upper(), one_line(finding.check), one_line(finding.message)) for finding in findings]
    return Section(_TITLE, paragraphs, [("Level", "Check", "Finding"), *rows])


def _ensemble_sentence(model: Model) -> str:
    target = words.target(model)
    if model.positive is not None:
        label = words.literal(model.classes[model.positive])
        result = f"a raw score, which gives the probability that {target} is {label}"
    elif model.classes:
        result = f"a raw score for each class of {target}, which gives that class's probability"
    else:
        result = f"a raw score, which gives the prediction of {target}"
    inputs = words.count_of(len(model.used_features), "input")
    return f"The model reads {inputs}. Its {len(model.trees):,} trees add up to {result}, as the section Steps shows."


def _evidence_sentences(model: Model) -> Iterator[str]:
    """Yield what the rows that an ensemble was measured on cannot show."""
    evaluation = model.evaluation
    if evaluation.score_tables is None:
        yield (
            "The score bands and the effects of the inputs have not been measured. "
            "To add them, run `tree2code import model.json --data DATA -o NEW`."
        )
    elif evaluation.score_tables.overall.actual is None:
        yield "The rows have no outcomes, so this sheet cannot say how well the model predicts."
    elif sample_role(model) != "sample":
        yield (
            f"There is no holdout. If the trees were fitted on the {sample_role(model)} rows, every figure here "
            "flatters the model. To measure it on other rows, run `tree2code import model.json --data OTHER -o NEW`."
        )


def _figure_sentences(model: Model) -> Iterator[str]:
    evaluation = model.evaluation
    if evaluation.training:
        yield f"{sample_role(model).capitalize()}: {figures_text(evaluation.training)}."
    if evaluation.holdout and can_have_holdout(model):
        yield f"Holdout: {figures_text(evaluation.holdout)}."
    elif evaluation.holdout:  # only in a format 1 file
        yield (
            "This file's first version parted these rows into training rows and a holdout, which they are not. "
            f"The figures and findings here are those of that version. {HOW_TO_DERIVE}."
        )


def _cutoff_sentence(model: Model, positive: int) -> str:
    class_above = model.cutoff.above if model.cutoff else 1
    relation = "more than" if class_above == positive else "at least"  # a tie goes to the class that is not above
    label = words.literal(model.classes[positive])
    if model.is_single_tree:
        return f"A rule predicts {label} when its probability is {relation} {cutoff_text(model)}."
    result = f"it predicts {label}"
    if model.policy and model.decisions:
        decline = words.quoted(model.policy.decision.decline)
        result += f" and decides {decline}, unless a policy rule or a reason overrules that"
    sentence = f"The cut-off is a probability of {cutoff_text(model, words.exact_percent)}. Above that, {result}."
    if cuts_inside_a_step(model):
        sentence += " Many rows have just that probability, and their raw scores put them on one side or the other."
    return sentence


def _goal_sentences(model: Model, positive: int) -> Iterator[str]:
    """Yield what the cut-off was tuned for. A single tree's Settings are left to give any goal but a bad rate."""
    tuning = model.provenance.tuning
    if tuning is None or not is_tuned(model):
        return
    outcome = f"{words.target(model)} is {words.literal(model.classes[positive])}"
    if tuning.bad_rate is not None:
        bad_rate = words.exact_percent(tuning.bad_rate)
        goal = f"to approve as many rows as it can while {outcome} in at most {bad_rate} of the approved"
    elif model.is_single_tree:
        return
    elif tuning.approval_rate is not None:
        goal = f"to approve at least {words.exact_percent(tuning.approval_rate)} of the rows"
    elif tuning.recall is not None:
        goal = f"to decline at least {words.exact_percent(tuning.recall)} of the rows in which {outcome}"
    elif tuning.cost_ratio is not None:
        goal = f"for the least cost, if a wrong approval costs {words.number(tuning.cost_ratio)} wrong declines"
    else:
        goal = "for the best F1 score"
    yield f"The cut-off was tuned {goal}."


def _referral_sentences(model: Model) -> Iterator[str]:
    decision = model.policy.decision if model.policy and model.decisions else None
    if decision is None or decision.refer_above is None:
        return
    subject, as_text = ("rule", words.number) if model.is_single_tree else ("row", words.exact_percent)
    yield (
        f"A {subject} whose probability is more than {as_text(decision.refer_above)}, up to the cut-off, is in the "
        f"referral band. It gets {words.quoted(decision.refer)}, with the reason {words.quoted(decision.refer_reason)}."
    )


def _calibration_sentence(model: Model, calibration: Calibration) -> str:
    if calibration.method == "refresh":
        table = words.quoted(calibration.table) if calibration.table else "the rows of a refresh"
        return f"The rules' own rates in {table} have taken the place of calibration."
    if calibration.out_of_fold:
        rows = "out-of-fold predictions for the rows that the tree was grown on"
    elif sample_role(model) == "calibration" or model.provenance.is_recounted_on_data:
        rows = f"the {sample_role(model)} rows, so the figures on those rows flatter its fit"
    elif calibration.before or sample_role(model) == "sample":
        rows = words.quoted(calibration.table) if calibration.table else "earlier rows"
    else:  # only in a format 1 file
        rows = "the holdout, which flatters its fit"
    return f"Probabilities were calibrated ({calibration.method}) on {rows}."


def _decision_sentences(model: Model, policy: Policy) -> Iterator[str]:
    counts = model.evaluation.decision_counts
    if model.evaluation.decisions_outdated:
        yield (
            "Some rows are referred that this file's first version decided with an untrue reason, and the findings "
            f"are those of that version. {HOW_TO_DERIVE}."
        )
    elif counts:
        rows = f"{sample_role(model)} rows"
        if counts.weighted_shares:
            shares = counts.weighted_shares
            rows += ", weighted"
        else:
            total = sum(counts.overall.values())
            shares = {decision: count / total for decision, count in counts.overall.items()}
        rates = [f"{words.quoted(decision)} {words.percent(shares[decision])}" for decision in decision_order(policy)]
        yield f"Decisions on the {rows}: {', '.join(rates)}."
