"""Drafts a policy file from a table."""

from contextlib import suppress

import msgspec
import numpy as np

from tree2code.analysis.directions import apparent_directions
from tree2code.analysis.labels import adverse_class, positive_class
from tree2code.analysis.metrics import effective_rows, wilson_interval
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import likely_codes
from tree2code.backends.rendering import render
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Label, Model
from tree2code.ir.policy import Policy
from tree2code.policy.adverse import unclear_adverse_message
from tree2code.policy.applying import apply_policy
from tree2code.policy.training import train_with_policy
from tree2code.reports.checks.decisions import TOO_MANY_TURNED, blanking_effects, rates_by_rule
from tree2code.reports.checks.fit import THIN
from tree2code.tables import Dataset
from tree2code.training.identifiers import find_identifiers
from tree2code.training.plan import Plan, split_holdout
from tree2code.training.pruning import parent_nodes

_SUSPECT_WORDS = ("sex", "gender", "race", "ethnic", "religio", "marital", "nation", "foreign")
_SELDOM = 0.01


def draft_policy(data: Dataset, name: str | None, positive: Label | None) -> str:
    index = positive_class(data.classes, wanted=positive)
    if index is not None and positive is None and (index := adverse_class(data.classes, data.target_name)) is None:
        raise Tree2CodeError(f"{unclear_adverse_message(data.classes, data.target_name)} Name it with --positive.")
    rate = None if index is None else float(np.average(data.target == index, weights=data.weights))
    cutoff = None if rate is None else _cutoff(rate)
    inputs = _inputs(data, index, cutoff)

    def draft(needed: list[str], undirected: list[str]) -> str:
        return render(
            "reports/policy.toml.j2",
            name=name or "model",
            target=data.target_name,
            positive=None if index is None else data.classes[index],
            rate=rate,
            cutoff=cutoff,
            suspects=[f.name for f in data.features if any(word in f.name.lower() for word in _SUSPECT_WORDS)],
            inputs=[each | {"direction": None} if each["column"] in undirected else each for each in inputs],
            needed=needed,
            string=lambda text: msgspec.json.encode(text).decode().replace("\x7f", "\\u007f"),
        )

    needed: list[str] = []
    undirected: list[str] = []
    if index is not None:
        with suppress(Tree2CodeError):  # the draft is still a start, and `build` will name what stands in its way
            while True:  # grow the tree that `build` will grow, until no direction harms it
                policy = _parsed(draft([], undirected))
                tree, rows = train_with_policy(data, Plan(), policy, policy.decision, None)
                sample = Sample.of_own_rows(tree, rows)
                if (harmful := _harmful_direction(tree, sample.development, policy)) is None:
                    break
                undirected.append(harmful)
            while more := _inputs_to_insist_on(tree, sample, _parsed(draft(needed, undirected))):
                needed += more  # each referral changes who is declined, so the test is run again
    return draft(needed, undirected)


def _parsed(draft: str) -> Policy:
    return msgspec.toml.decode(draft, type=Policy)


def _inputs(data: Dataset, positive: int | None, cutoff: float | None) -> list[dict[str, object]]:
    left_out = find_identifiers(data)
    if len(left_out) == len(data.features):
        return []
    rows = ~split_holdout(data, Plan()).is_held_out  # the holdout that `build` will draw has no say in the draft
    encoded, weights = data.encoded[rows], np.ones(rows.sum()) if data.weights is None else data.weights[rows]
    risk = (data.target == positive if data.classes else data.target)[rows].astype(np.float64)
    is_ranked = positive is not None or not data.classes
    directions = apparent_directions(data.features, encoded, risk, weights) if is_ranked else {}
    inputs: list[dict[str, object]] = []
    for at, feature in enumerate(data.features):
        if feature.name in left_out:
            continue
        blank = np.isnan(encoded[:, at])
        inputs.append(
            {
                "column": feature.name,
                "direction": {1: "up", -1: "down", None: None}[directions.get(at)],
                "codes": likely_codes(data.encoded[:, at]) if feature.kind == "number" else [],
                "gaps": float(np.isnan(data.encoded[:, at]).mean()),
                "rate_when_blank": None if cutoff is None else _rate_if_above(risk[blank], weights[blank], cutoff),
            }
        )
    return inputs


def _rate_if_above(risk: Floats, weights: Floats, cutoff: float) -> float | None:
    """The rows' rate of the outcome, if there are enough of them to show that it is above the cut-off."""
    if (rows := round(effective_rows(weights))) < THIN:
        return None
    rate = float(np.average(risk, weights=weights))
    return rate if wilson_interval(rate * rows, rows)[0] > cutoff else None


def _cutoff(rate: float) -> float:
    """Half as much again as the rate, up to even odds. It stays above the rate, so that a decline has a reason."""
    return round(min(0.99, max(min(1.5 * rate, 0.5), 1.05 * rate, rate + 0.01)), 2)


def _harmful_direction(model: Model, development: Sample, policy: Policy) -> str | None:
    """An input whose direction holds a rule on one side of the cut-off, though its rows are clearly on the other."""
    tree, cutoff = model.only_tree, policy.decision.cutoff or 0.5
    risks, parent = model.node_scores[:, model.positive], parent_nodes(tree)
    for leaf, rate, rows in rates_by_rule(model, development):
        low, high = wilson_interval(rate * rows, rows)
        is_held_down = risks[leaf] <= cutoff < low
        if not (is_held_down or high <= cutoff < risks[leaf]):
            continue
        node = leaf
        while node:  # the nearest split that bounds the rule from that side
            split = int(parent[node])
            name = model.features[int(tree.feature[split])].name
            direction = policy.of(name).direction
            is_on_lower_side = (node == tree.left[split]) == (direction == "up")
            if direction and is_on_lower_side == is_held_down:
                return name
            node = split
    return None


def _inputs_to_insist_on(model: Model, sample: Sample, policy: Policy) -> list[str]:
    """Inputs that the declined could gain by leaving blank.

    Referring the rows that lack an input costs little if few do. Otherwise it is drafted only where the check fails.
    """
    is_seldom_blank = np.isnan(sample.encoded).mean(axis=0) <= _SELDOM
    turned = blanking_effects(apply_policy(model, sample, policy, policy.decision), sample)
    cheap = [each for each in turned if is_seldom_blank[each.input]]
    failing = [each for each in turned if each.share > TOO_MANY_TURNED]
    return [model.features[each.input].name for each in cheap or failing[:1]]
