"""Makes the first draft of a policy, from the table alone: a cut-off, and each input's direction and special codes."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tree2code.analysis.directions import ELDERLY_AGE, apparent_directions
from tree2code.analysis.labels import adverse_class, positive_class
from tree2code.analysis.metrics import THIN_RULE_ROWS, effective_rows, wilson_interval
from tree2code.analysis.special_codes import amounts_in, likely_codes
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Label
from tree2code.policy.adverse import unclear_adverse_message
from tree2code.reports.drafts.draft import Draft, DraftCode, DraftInput
from tree2code.reports.drafts.protected_columns import AGE, LikelyProtected, find_protected
from tree2code.reports.fairness.groups import MOST_NUMBERED_GROUPS
from tree2code.tables import Dataset
from tree2code.tables.datasets.training_ranges import with_training_ranges
from tree2code.training.identifiers import find_identifiers
from tree2code.training.plan import Plan, split_holdout
from tree2code.wording import words

_DIRECTION_WORDS = {1: "up", -1: "down"}


def first_draft(data: Dataset, name: str | None, positive: Label | None) -> Draft:
    """Return what the table suggests. `positive` is the bad outcome, if the user has named it."""
    positive_index = _positive_index(data, positive)
    bad_rate = cutoff = None
    if positive_index is not None:
        bad_rate = float(np.average(data.target == positive_index, weights=data.weights))
        cutoff = _suggest_cutoff(bad_rate)
    protected = find_protected(data.features, data.encoded)
    allowed = without_columns(data, [entry.column for entry in protected])
    return Draft(
        name=name or "model",
        target=data.target_name,
        positive=None if positive_index is None else data.classes[positive_index],
        bad_rate=bad_rate,
        cutoff=cutoff,
        protected=protected,
        protected_option=_protected_option(data, protected),
        inputs=_draft_inputs(allowed, positive_index, cutoff),
    )


def without_columns(data: Dataset, columns: Collection[str]) -> Dataset:
    """Return the table as training will see it, once these inputs are banned."""
    if not columns:
        return data
    kept = [index for index, feature in enumerate(data.features) if feature.name not in columns]
    return replace(data, features=tuple(data.features[index] for index in kept), encoded=data.encoded[:, kept])


def with_likely_codes(data: Dataset) -> Dataset:
    """Return the table as training will see it, once the draft has declared its likely special codes too."""
    features = list(data.features)
    for index, feature in enumerate(features):
        if feature.kind == "number":
            likely = likely_codes(amounts_in(feature, data.encoded[:, index]))
            features[index] = replace(
                feature, special_codes=tuple(sorted([*feature.special_codes, *map(float, likely)]))
            )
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


def _protected_option(data: Dataset, protected: Sequence[LikelyProtected]) -> str | None:
    """Return a value of `--protected`, quoted for a shell, with the columns whose groups need no choice by the user."""
    position_of = {feature.name: position for position, feature in enumerate(data.features)}
    texts = []
    for entry in protected:
        position = position_of[entry.column]
        values = data.encoded[:, position]
        distinct = np.unique(values[~np.isnan(values)])
        if "," in entry.column or ":" in entry.column:  # the option reads these as its own marks
            continue
        if len(distinct) <= MOST_NUMBERED_GROUPS:
            texts.append(entry.column)
        elif (
            entry.holds == AGE
            and not data.features[position].is_categorical
            and distinct[0] < ELDERLY_AGE <= distinct[-1]
        ):
            texts.append(f"{entry.column}:{ELDERLY_AGE}")
    return shlex.quote(",".join(texts)) if texts else None


def _draft_inputs(data: Dataset, positive_index: int | None, cutoff: float | None) -> list[DraftInput]:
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
            codes.append(DraftCode(words.number(code), int(has_code.sum()), bad_rate))
        inputs.append(
            DraftInput(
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
