"""Derives everything in a model that depends on data. Training, importing, editing and refreshing end here.

`derive` throws away what was derived before, and works it all out again from the trees, the policy and one table. So
no figure or decision can be left over from other rows, or from before an edit. Each step reads the ones before it:

    1. recounting.py        the rows at each node, and which table they come from
    2. policy               the calibration, the cut-off, the reasons and the decisions
    3. evaluating.py        how well the model fits, and how it decides the rows
    4. reports.checks       the findings
    5. reports.monitoring   the baselines that later rows are compared with
    6. validating.py        the training rows and the holdout side by side, with intervals

The result is sealed, so that a later edit shows. See ir/seal.py.
"""

from dataclasses import replace

from msgspec import structs

from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.derivation.evaluating import evaluate
from tree2code.derivation.recounting import recount
from tree2code.derivation.validating import validate_on_own_table
from tree2code.ir import Model
from tree2code.ir.policy import DecisionPolicy, Policy
from tree2code.ir.seal import discard_derived
from tree2code.policy.applying import apply_policy
from tree2code.reports.checks import run_checks
from tree2code.reports.monitoring.baselines import measure_baselines


def derive(
    model: Model, rows: EncodedTable, policy: Policy | None = None, request: DecisionPolicy | None = None
) -> Model:
    """Return the model under this policy, sealed, with all that depends on data derived from these rows.

    `request` asks for a new calibration or cut-off. Without it the leaves and the cut-off stay as they are.
    """
    if request is None:
        request = DecisionPolicy()
    model = discard_derived(model)
    tunes_ensemble = request.sets_cutoff and request.cutoff is None and not model.is_single_tree
    model = recount(model, rows, calibrating=request.calibration is not None or tunes_ensemble)
    sample = Sample.of_own_rows(model, rows)
    model = apply_policy(model, sample, policy, request)
    model = replace(model, evaluation=evaluate(model, sample))
    evaluation = structs.replace(
        model.evaluation,
        findings=tuple(run_checks(model, sample, model.policy)),
        baselines=measure_baselines(model, sample),
        validation=validate_on_own_table(model, rows, sample),
    )
    return replace(model, evaluation=evaluation).with_seal()
