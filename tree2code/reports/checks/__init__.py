"""The checks before shipping, which ask whether a model is fit to use. docs/checks.md lists them.

Each check is a function that yields findings, and yields none if it has nothing to say or does not apply.

    inputs.py         what the model reads, and how each input moves a tree's output
    moved_inputs.py   how each input moves an ensemble's output
    fit.py            whether what it learned holds beyond its own rows
    decisions.py      who is approved and who is declined
    blanking.py       whether a blank can turn a decline into an approval
    cutoffs.py        whether the cut-off does what it was set to do
    ensembles.py      an ensemble's reasons, and the rows that it was calibrated on. fitted_rows.py tests those
"""

from dataclasses import replace

from msgspec import structs

from tree2code.analysis.sample import Sample
from tree2code.ir import Model
from tree2code.ir.metadata import Finding
from tree2code.ir.policy import Policy
from tree2code.reports.checks import blanking, cutoffs, decisions, ensembles, fit, inputs, moved_inputs
from tree2code.reports.checks.findings import LEVELS

CHECKS_ON_UNSEEN_ROWS = ("overfitting", "cut-off", "bad rate")


def run_checks(model: Model, sample: Sample, policy: Policy | None) -> list[Finding]:
    """Return the findings of every check that applies, worst first.

    Some checks need the rows' outcomes, and are skipped without them.
    """
    findings = [
        *decisions.check_adverse_class(model, policy),
        *inputs.check_banned_inputs(model, policy),
        *inputs.check_identifiers_and_leaks(model, sample),
        *fit.check_overfitting(model, sample),
        *blanking.check_blanking(model, sample),
        *decisions.check_overridden_codes(model),
        *cutoffs.check_approval_rate(model, sample),
        *cutoffs.check_bad_rate(model, sample),
        *cutoffs.check_referral_band(model, sample),
    ]
    if model.is_single_tree:
        findings += [
            *fit.check_one_rule(model),
            *fit.check_thin_rules(model, sample),
            *inputs.check_directions(model, sample, policy),
            *cutoffs.check_cutoff_sides(model, sample),
            *inputs.check_missing_values(model, sample),
            *decisions.check_idle_splits(model),
            *fit.check_stability(model, sample),
        ]
    else:
        findings += [
            *moved_inputs.check_moved_inputs(model, sample, policy),
            *ensembles.check_fitted_rows(model, sample),
            *cutoffs.check_rates_near_cutoff(model, sample),
            *ensembles.check_leading_blanks(model, sample),
            *ensembles.check_reasons(model),
        ]
    if model.evaluation.holdout and not sample.out_of_sample.any():
        # These are the training rows in another order, so the holdout cannot be found among them.
        # The model has recorded what the checks found on it.
        recorded = model.evaluation.findings or ()
        findings = [finding for finding in findings if finding.check not in CHECKS_ON_UNSEEN_ROWS]
        findings += [finding for finding in recorded if finding.check in CHECKS_ON_UNSEEN_ROWS]
    return _worst_first(findings)


def recheck_overfitting(model: Model, sample: Sample) -> Model:
    """Return the model with that check run again on its own table, once `--validate` has added samples to it."""
    others = [finding for finding in model.evaluation.findings or () if finding.check != "overfitting"]
    findings = _worst_first([*fit.check_overfitting(model, sample), *others])
    return replace(model, evaluation=structs.replace(model.evaluation, findings=tuple(findings)))


def _worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: LEVELS.index(finding.level))
