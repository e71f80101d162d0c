"""The checks before shipping. docs/checks.md lists them."""

from tree2code.analysis.sample import Sample
from tree2code.ir import Model
from tree2code.ir.metadata import Finding
from tree2code.ir.policy import Policy
from tree2code.reports.checks import decisions, fit, inputs
from tree2code.reports.checks.findings import LEVELS

_ON_UNSEEN_ROWS = ("overfitting", "cut-off")


def run_checks(model: Model, sample: Sample, policy: Policy | None) -> list[Finding]:
    """Worst first. Checks that need outcomes, or a single tree, are left out where there is none."""
    findings = [
        *decisions.check_adverse(model, policy),
        *inputs.check_banned(model, policy),
        *inputs.check_screening(model, sample),
        *fit.check_overfitting(model, sample),
        *decisions.check_blanking(model, sample),
        *decisions.check_approval_rate(model, sample),
    ]
    if model.is_single_tree:
        findings += [
            *fit.check_one_rule(model),
            *fit.check_thin_rules(model, sample),
            *inputs.check_directions(model, sample, policy),
            *decisions.check_cutoff_sides(model, sample),
            *inputs.check_missing_values(model, sample),
            *decisions.check_idle_splits(model),
            *fit.check_stability(model, sample),
        ]
    if model.evaluation.holdout and not sample.fresh.any():
        # These are the training rows in another order. What their holdout showed is on record.
        recorded = model.evaluation.findings or ()
        findings = [each for each in findings if each.check not in _ON_UNSEEN_ROWS]
        findings += [each for each in recorded if each.check in _ON_UNSEEN_ROWS]
    return sorted(findings, key=lambda finding: LEVELS.index(finding.level))
