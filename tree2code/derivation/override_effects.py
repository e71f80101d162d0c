"""Measures what each override does: which rows it decides, and what the model alone would have decided for them."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.sample import Sample
from tree2code.derivation.banding import tally_outcomes
from tree2code.ir import Model
from tree2code.ir.evidence import OverrideEffect
from tree2code.ir.policy import VERDICTS
from tree2code.policy.lowering import lower_policy
from tree2code.policy.overrides import first_override
from tree2code.tables.scoring.output_columns import ScoredRows


def measure_override_effects(model: Model, development: Sample) -> tuple[OverrideEffect, ...]:
    """Return the effect of each override, in order."""
    policy = model.policy
    if not (policy and policy.overrides and model.decisions):
        return ()
    n_overrides = len(policy.overrides)
    override_of_row = first_override(model, policy, development.encoded)
    is_overridden = override_of_row < n_overrides
    if not is_overridden.any():
        return (OverrideEffect({}),) * n_overrides
    rows = development.subset(is_overridden)

    no_overrides = structs.replace(policy, overrides=())
    decisions = replace(lower_policy(model, no_overrides), by_score=model.decisions.by_score)
    alone = replace(model, policy=no_overrides, decisions=decisions)
    decided = ScoredRows(alone, rows.encoded, rows.raw_scores(model)).column("decision")

    by_verdict = {}
    for verdict in VERDICTS:
        has_verdict = decided == getattr(policy.decision, verdict)
        groups = np.where(has_verdict, override_of_row[is_overridden], n_overrides)
        by_verdict[verdict] = tally_outcomes(model, rows, groups, n_overrides + 1)
    return tuple(
        OverrideEffect({verdict: tallies[index] for verdict, tallies in by_verdict.items() if tallies[index].rows})
        for index in range(n_overrides)
    )
