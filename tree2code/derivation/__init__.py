"""Derives everything in a model that depends on data. Training and importing both end here."""

from dataclasses import replace

from msgspec import structs

from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.derivation.evaluating import evaluate
from tree2code.derivation.recounting import recount
from tree2code.ir import Model
from tree2code.ir.policy import DecisionPolicy, Policy
from tree2code.ir.seal import discard_derived
from tree2code.policy.applying import apply_policy
from tree2code.reports.checks import run_checks
from tree2code.reports.monitoring.baselines import measure_baselines


def derive(
    model: Model, rows: EncodedTable, policy: Policy | None = None, deciding: DecisionPolicy | None = None
) -> Model:
    """Return the model under this policy, sealed, with all that depends on data derived from these rows.

    `deciding` asks for a new calibration or cut-off. Without it the leaves and the cut-off stay as they are.
    """
    deciding = deciding or DecisionPolicy()
    model = discard_derived(model)
    model = recount(model, rows, calibrating=deciding.calibration is not None)
    sample = Sample.of_own_rows(model, rows)
    model = apply_policy(model, sample, policy, deciding)
    model = replace(model, evaluation=evaluate(model, sample))
    findings = tuple(run_checks(model, sample, model.policy))
    evaluation = structs.replace(model.evaluation, baselines=measure_baselines(model, sample), findings=findings)
    return replace(model, evaluation=evaluation).sealed()
