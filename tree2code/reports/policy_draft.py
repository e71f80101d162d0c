"""Drafts a policy file from a table, for a person to read and edit.

The first draft guesses a cut-off, and each input's direction and special codes. It is then tried on the tree that
`build` would grow from it, and revised so that this tree has the best chance of passing the checks.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from tree2code.analysis.directions import apparent_directions
from tree2code.analysis.labels import adverse_class, positive_class
from tree2code.analysis.metrics import THIN_RULE_ROWS, effective_rows, wilson_interval
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import likely_codes
from tree2code.backends.rendering import render
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Label, Model
from tree2code.ir.policy import Policy
from tree2code.ir.tree import parent_nodes
from tree2code.policy.adverse import unclear_adverse_message
from tree2code.policy.applying import apply_policy
from tree2code.policy.training import train_with_policy
from tree2code.reports.checks.decisions import MAX_SHARE_APPROVED_BY_BLANKING, blanking_effects, leaf_rates
from tree2code.tables import Dataset
from tree2code.tables.datasets.training_ranges import with_training_ranges
from tree2code.training.identifiers import find_identifiers
from tree2code.training.plan import Plan, split_holdout

# A column whose name holds one of these may be a characteristic that the law protects.
_PROTECTED_WORDS = ("sex", "gender", "race", "ethnic", "religio", "marital", "nation", "foreign")
_SELDOM_BLANK = 0.01  # as a share of the rows
_DIRECTION_WORDS = {1: "up", -1: "down"}


@dataclass(frozen=True)
class _DraftCode:
    """A likely special code, and what the training rows show of it."""

    code: int
    rows: int
    bad_rate: float | None  # only with two classes, and if a training row has the code


@dataclass(frozen=True)
class _DraftInput:
    """What the data suggests for one input."""

    column: str
    direction: str | None
    special_codes: list[_DraftCode]
    missing_share: float
    bad_rate_when_missing: float | None  # only if it is clearly above the cut-off


@dataclass(frozen=True)
class _Draft:
    """What a draft says. Unless the target has two classes, it has no positive class, bad rate or cut-off."""

    name: str
    target: str | None
    positive: Label | None
    bad_rate: float | None
    cutoff: float | None
    protected_columns: list[str]
    inputs: list[_DraftInput]
    required_columns: tuple[str, ...] = ()  # an override refers the rows that lack one of these

    def to_toml(self) -> str:
        return render("reports/policy.toml.j2", draft=self, toml=_toml_value)

    def to_policy(self) -> Policy:
        return msgspec.toml.decode(self.to_toml(), type=Policy)

    def without_direction(self, column: str) -> "_Draft":
        inputs = [replace(entry, direction=None) if entry.column == column else entry for entry in self.inputs]
        return replace(self, inputs=inputs)


def draft_policy(data: Dataset, name: str | None, positive: Label | None) -> str:
    """Return the text of a draft policy for a table. `positive` is the bad outcome, if the user has named it."""
    positive_index = _positive_index(data, positive)
    data = _with_likely_codes(data)
    bad_rate = cutoff = None
    if positive_index is not None:
        bad_rate = float(np.average(data.target == positive_index, weights=data.weights))
        cutoff = _suggest_cutoff(bad_rate)
    draft = _Draft(
        name=name or "model",
        target=data.target_name,
        positive=None if positive_index is None else data.classes[positive_index],
        bad_rate=bad_rate,
        cutoff=cutoff,
        protected_columns=[feature.name for feature in data.features if _may_be_protected(feature.name)],
        inputs=_draft_inputs(data, positive_index, cutoff),
    )
    if positive_index is not None:
        draft = _revise(draft, data)
    return draft.to_toml()


def _with_likely_codes(data: Dataset) -> Dataset:
    """Return the table as training will see it, once the draft has declared its likely special codes."""
    features = list(data.features)
    for index, feature in enumerate(features):
        if feature.kind == "number":
            codes = likely_codes(feature.prepare(data.encoded[:, index]))
            features[index] = replace(feature, special_codes=tuple(map(float, codes)))
    return replace(data, features=with_training_ranges(features, data.encoded))


def _positive_index(data: Dataset, positive: Label | None) -> int | None:
    """Return the index of the bad outcome, or None unless there are two classes. It refuses to guess blindly."""
    index = positive_class(data.classes, wanted=positive)
    if index is None or positive is not None:
        return index
    index = adverse_class(data.classes, data.target_name)
    if index is None:
        raise Tree2CodeError(f"{unclear_adverse_message(data.classes, data.target_name)} Name it with --positive.")
    return index


def _suggest_cutoff(bad_rate: float) -> float:
    """Return one and a half times the bad rate, up to 0.5.

    A high bad rate gets a cut-off a little above it, so that a declined row is worse than average and has a reason.
    """
    usual = min(1.5 * bad_rate, 0.5)
    lowest = max(1.05 * bad_rate, bad_rate + 0.01)
    return round(min(0.99, max(usual, lowest)), 2)


def _may_be_protected(column: str) -> bool:
    return any(word in column.lower() for word in _PROTECTED_WORDS)


def _toml_value(value: Label) -> str:
    """Return a text, number or Boolean as TOML. That is its JSON, except that TOML forbids a bare DEL character."""
    return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")


def _draft_inputs(data: Dataset, positive_index: int | None, cutoff: float | None) -> list[_DraftInput]:
    """Return a draft for each input that is not an identifier."""
    identifiers = find_identifiers(data)
    if len(identifiers) == len(data.features):
        return []
    # Whatever is learned from outcomes leaves out the holdout that `build` will draw.
    is_training = ~split_holdout(data, Plan()).is_held_out
    encoded = data.encoded[is_training]
    weights = np.ones(len(encoded)) if data.weights is None else data.weights[is_training]
    target = data.target[is_training]
    outcomes = (target == positive_index if data.classes else target).astype(np.float64)
    signs: dict[int, int] = {}
    if positive_index is not None or not data.classes:  # many classes have no order, and so no directions
        signs = apparent_directions(data.features, encoded, outcomes, weights)

    inputs = []
    for index, feature in enumerate(data.features):
        if feature.name in identifiers:
            continue
        bad_rate_when_missing = None
        if cutoff is not None:
            is_missing = np.isnan(encoded[:, index])
            bad_rate_when_missing = _rate_if_clearly_above(outcomes[is_missing], weights[is_missing], cutoff)
        values = data.encoded[:, index]
        codes = []
        for code in feature.special_codes:
            has_code = encoded[:, index] == code
            bad_rate = None
            if positive_index is not None and weights[has_code].any():
                bad_rate = float(np.average(outcomes[has_code], weights=weights[has_code]))
            codes.append(_DraftCode(int(code), int(has_code.sum()), bad_rate))
        inputs.append(
            _DraftInput(
                column=feature.name,
                direction=_DIRECTION_WORDS[signs[index]] if index in signs else None,
                special_codes=codes,
                missing_share=float(np.isnan(values).mean()),
                bad_rate_when_missing=bad_rate_when_missing,
            )
        )
    return inputs


def _rate_if_clearly_above(outcomes: Floats, weights: Floats, cutoff: float) -> float | None:
    """Return the bad rate of some rows, if there are enough of them and its 95% interval is above the cut-off."""
    n_rows = round(effective_rows(weights))
    if n_rows < THIN_RULE_ROWS:
        return None
    rate = float(np.average(outcomes, weights=weights))
    low, _ = wilson_interval(rate * n_rows, n_rows)
    return rate if low > cutoff else None


def _revise(draft: _Draft, data: Dataset) -> _Draft:
    """Return the draft without the directions that harm its tree, and with the overrides that stop blanking.

    If no tree can be built, the draft is returned as far as it got. `build` will say what stands in the way.
    """
    with suppress(Tree2CodeError):
        while True:
            policy = draft.to_policy()
            model, rows = train_with_policy(data, Plan(), policy, policy.decision, None)
            sample = Sample.of_own_rows(model, rows)
            column = _column_with_harmful_direction(model, sample.development, policy)
            if column is None:
                break
            draft = draft.without_direction(column)
        # Each new override changes who is declined, so blanking is tried again.
        while columns := _columns_to_require(model, sample, draft.to_policy()):
            draft = replace(draft, required_columns=(*draft.required_columns, *columns))
    return draft


def _column_with_harmful_direction(model: Model, training: Sample, policy: Policy) -> str | None:
    """Return an input whose direction keeps a rule on one side of the cut-off when its rows are clearly on the other.

    A direction is a monotonic constraint: it caps the leaves on the lower side of a split, and puts a floor under
    those on the higher side. The input to blame is that of the nearest split which bounds the rule in that way.
    """
    tree = model.only_tree
    parents = parent_nodes(tree)
    probabilities = model.node_scores[:, model.positive]
    cutoff = policy.decision.cutoff
    assert cutoff is not None
    for leaf, _, low, high in leaf_rates(model, training):
        is_too_low = probabilities[leaf] <= cutoff < low
        is_too_high = high <= cutoff < probabilities[leaf]
        if not is_too_low and not is_too_high:
            continue
        node = leaf
        while node != 0:
            parent = int(parents[node])
            feature = model.features[int(tree.feature[parent])]
            sets_codes_apart = bool(feature.special_codes) and tree.threshold[parent] == np.inf
            direction = None if sets_codes_apart else policy.for_input(feature.name).direction
            lower_child = tree.left[parent] if direction == "up" else tree.right[parent]
            is_capped = node == lower_child
            if direction and is_capped == is_too_low:
                return feature.name
            node = parent
    return None


def _columns_to_require(model: Model, sample: Sample, policy: Policy) -> list[str]:
    """Return inputs that a declined applicant could gain by leaving blank, so that rows without them are referred.

    Requiring an input that is seldom blank costs little, so all such are returned. Failing those, only the worst
    input is, and only if it would fail the blanking check.
    """
    effects = blanking_effects(apply_policy(model, sample, policy, policy.decision), sample)
    is_seldom_blank = np.isnan(sample.encoded).mean(axis=0) <= _SELDOM_BLANK
    required = [effect for effect in effects if is_seldom_blank[effect.feature_index]]
    if not required and effects and effects[0].share > MAX_SHARE_APPROVED_BY_BLANKING:
        required = [effects[0]]
    return [model.features[effect.feature_index].name for effect in required]
