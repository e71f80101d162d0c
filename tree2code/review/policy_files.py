"""Reading a policy file, and drafting one from a table."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import orjson
from msgspec.structs import replace

from tree2code.backends.rendering import render
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats
from tree2code.ir.columns import find_columns
from tree2code.ir.labels import positive_class
from tree2code.ir.limits import check_limit
from tree2code.ir.policy import WAYS_TO_A_CUTOFF, Policy
from tree2code.review.directions import apparent_directions
from tree2code.tables import Dataset
from tree2code.training.screening import identifiers

_SUSPECT_WORDS = ("sex", "gender", "race", "ethnic", "religio", "marital", "nation", "foreign")
_USUAL_CODES = (-9999, -999, -99, -9, -1, 96, 97, 98, 99, 999, 9999, 99999)


def read_policy(path: Path) -> Policy:
    check_limit(str(path), path.stat().st_size, "bytes")
    try:
        policy = msgspec.toml.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=Policy)
    except (msgspec.DecodeError, UnicodeError, RecursionError, OverflowError) as error:
        raise Tree2CodeError(f"{path}: {str(error).replace('`$.', '`')}. docs/policy.md lists the keys.") from None
    if fault := _fault(policy):
        raise Tree2CodeError(f"{path}: {fault}.")
    return policy


def _fault(policy: Policy) -> str | None:
    deciding = policy.decision
    if sum(getattr(deciding, key) is not None for key in WAYS_TO_A_CUTOFF) > 1:
        return "[decision] sets the cut-off in more than one way. Keep one"
    if len({deciding.approve, deciding.decline, deciding.refer}) < 3:
        return "two decisions have the same word. Give each its own"
    for column, own in policy.inputs.items():
        if (own.when_missing == "reason") != bool(own.missing_reason):
            return f'{column!r} needs both when_missing = "reason" and a missing_reason, or neither'
        if own.special and own.direction:
            return f"{column!r} has special codes, which a direction would rank as amounts. Drop the direction"
        if not np.isfinite(list(own.special)).all():
            return f"a special code of {column!r} is not a number"
    for number, override in enumerate(policy.overrides, 1):
        if override.decision == "decline" and not override.reason:
            return f"override {number} declines, and so needs a reason"
    return None


def for_inputs(policy: Policy, names: Sequence[str]) -> Policy:
    """The policy with its columns spelled as the model's inputs are. One that is not among them is an error."""

    def spelled(column: str) -> str:
        return names[find_columns([column], names, "The policy does not fit: the model")[0]]

    inputs = {spelled(column): own for column, own in policy.inputs.items()}
    labels = [(inputs[name].label if name in inputs else None) or name for name in names]
    if len(inputs) < len(policy.inputs) or len(set(labels)) < len(labels):
        raise Tree2CodeError("The policy describes an input twice, or gives two inputs one label. Keep them apart.")
    overrides = (
        replace(each, when=tuple(replace(test, column=spelled(test.column)) for test in each.when))
        for each in policy.overrides
    )
    return replace(policy, inputs=inputs, overrides=tuple(overrides))


def draft_policy(data: Dataset, name: str | None, positive: str | None) -> str:
    index = positive_class(data.classes, np.bincount(data.target).tolist() if data.classes else None, positive)
    risk = None if len(data.classes) > 2 else data.target == index if data.classes else data.target
    left_out = identifiers(data)
    suspects = [f.name for f in data.features if any(word in f.name.lower() for word in _SUSPECT_WORDS)]
    directions = {} if risk is None else apparent_directions(data.features, data.encoded, risk)
    inputs = [
        {
            "column": feature.name,
            "direction": {1: "up", -1: "down", None: None}[directions.get(at)],
            "codes": _likely_codes(data.encoded[:, at]) if feature.kind == "number" else [],
            "gaps": float(np.isnan(data.encoded[:, at]).mean()),
        }
        for at, feature in enumerate(data.features)
        if feature.name not in left_out
    ]
    return render(
        "policy.toml.j2",
        name=name or "model",
        target=data.target_name,
        positive=None if index is None else data.classes[index],
        rate=None if index is None else float(np.mean(data.target == index)),
        suspects=suspects,
        inputs=inputs,
        string=lambda text: orjson.dumps(text).decode().replace("\x7f", "\\u007f"),
    )


def _likely_codes(column: Floats) -> list[int]:
    """Customary codes that lie far beyond the column's other values."""
    others = column[~np.isin(column, _USUAL_CODES) & ~np.isnan(column)]
    low, high = (others.min(), others.max()) if len(others) else (-np.inf, np.inf)
    return [code for code in _USUAL_CODES if (code < 0 <= low or code > 3 * abs(high)) and (column == code).any()]
