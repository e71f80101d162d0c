"""Reads and checks a policy, and matches its columns to a model's inputs.

A policy is a TOML file, or the same keys given in Python. The schema in ir/policy.py checks each key alone, and this
module checks that the keys agree with each other. What needs a model is checked when the policy is applied.
"""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from tree2code.errors import Tree2CodeError
from tree2code.ir.features import Feature
from tree2code.ir.limits import check_limit
from tree2code.ir.policy import CUTOFF_KEYS, InputPolicy, Policy
from tree2code.tables.column_names import find_columns


def read_policy(path: Path) -> Policy:
    """Read and check a policy file."""
    check_limit(str(path), path.stat().st_size, "bytes")
    return parse_policy(path.read_bytes(), str(path))


def parse_policy(toml: bytes, origin: str) -> Policy:
    """Parse and check the content of a policy file. `origin` is what messages call it."""
    with _errors_naming(origin):
        return _as_checked_policy(msgspec.toml.decode(toml.removeprefix(codecs.BOM_UTF8)))


def validate_policy(given: Policy | Mapping[str, Any]) -> Policy:
    """Check a policy that was built in Python, as its file would be, and return it with structs for any plain dicts."""
    with _errors_naming("The policy"):
        return _as_checked_policy(given)


def _as_checked_policy(given: Policy | Mapping[str, Any]) -> Policy:
    plain_data = msgspec.to_builtins(given, str_keys=True, enc_hook=_from_numpy_scalar)  # a date becomes ISO text
    policy = msgspec.convert(plain_data, Policy, str_keys=True)
    _check_consistency(policy)
    return policy


@contextmanager
def _errors_naming(origin: str) -> Iterator[None]:
    """Turn each error of parsing or checking into a one-line error that begins with the policy's origin."""
    try:
        yield
    except Tree2CodeError as error:
        raise Tree2CodeError(f"{origin}: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError, OverflowError, TypeError) as error:
        cause = str(error).replace("`$.", "`")  # msgspec writes a key's path as `$.decision.cutoff`
        raise Tree2CodeError(f"{origin}: {cause}. docs/policy.md lists the keys.") from None


def _from_numpy_scalar(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"it cannot hold a {type(value).__name__}")


def _check_consistency(policy: Policy) -> None:
    """Refuse a policy whose keys contradict each other."""
    decision = policy.decision
    cutoff_keys_given = [key for key in CUTOFF_KEYS if getattr(decision, key) is not None]
    if len(cutoff_keys_given) > 1:
        raise Tree2CodeError("[decision] sets the cut-off in more than one way. Keep one.")
    if decision.refer_above is not None and cutoff_keys_given in (["approval_rate"], ["bad_rate"]):
        raise Tree2CodeError(
            f"refer_above and {cutoff_keys_given[0]} both say who is approved. Set the cut-off in another way."
        )
    _check_grades(policy.grades)
    if len({decision.approve, decision.decline, decision.refer}) < 3:
        raise Tree2CodeError("two decisions have the same word. Give each its own.")
    for column, input_policy in policy.inputs.items():
        _check_input(column, input_policy)
    for number, override in enumerate(policy.overrides, 1):
        if override.decision == "decline" and not override.reason:
            raise Tree2CodeError(f"override {number} declines, and so needs a reason.")
        if override.code and not override.reason:
            raise Tree2CodeError(f"override {number} has a code, and so needs a reason.")


def _check_grades(grades: Mapping[str, float]) -> None:
    limits = list(grades.values())
    if len(set(limits)) < len(limits):
        raise Tree2CodeError("two grades have the same highest probability. Give each its own.")
    if limits and max(limits) < 1:
        raise Tree2CodeError(f"no grade is for a probability above {max(limits):g}. Give the last one 1.")
    if sorted(limits) not in (limits, limits[::-1]):  # most likely a slip, such as 0.3 for 0.03
        listed = ", ".join(f"{name} = {limit:g}" for name, limit in grades.items())
        raise Tree2CodeError(f"the grades are out of order: {listed}. List them from the lowest probability up.")


def _check_input(column: str, input_policy: InputPolicy) -> None:
    if (input_policy.when_missing == "reason") != bool(input_policy.missing_reason):
        raise Tree2CodeError(f'{column!r} needs both when_missing = "reason" and a missing_reason, or neither.')
    if worded_twice := input_policy.special_reasons.keys() & input_policy.special_referrals.keys():
        raise Tree2CodeError(f"{column!r} both declines and refers the code {min(worded_twice):g}. Keep one.")
    if not np.isfinite(list(input_policy.special)).all():
        raise Tree2CodeError(f"a special code of {column!r} is not a number.")


def check_worded_codes(policy: Policy, features: Sequence[Feature]) -> None:
    """Refuse a wording for a number that is no special code, neither in the policy nor in the model."""
    for feature in features:
        input_policy = policy.for_input(feature.name)
        codes = {*input_policy.special, *feature.special_codes}
        for kind, wordings in (("reason", input_policy.special_reasons), ("referral", input_policy.special_referrals)):
            if unlisted := wordings.keys() - codes:
                raise Tree2CodeError(
                    f"{feature.name!r} has a special {kind} for {min(unlisted):g}. List that code in `special`."
                )


def match_policy_to_inputs(policy: Policy, names: Sequence[str]) -> Policy:
    """Return the policy with its columns spelled as the model's inputs are. One that is not among them is an error."""

    def input_name(column: str) -> str:
        [position] = find_columns([column], names, "The policy does not fit: the model")
        return names[position]

    inputs = {input_name(column): input_policy for column, input_policy in policy.inputs.items()}
    labels = [inputs.get(name, InputPolicy()).label or name for name in names]
    if len(inputs) < len(policy.inputs) or len(set(labels)) < len(labels):
        raise Tree2CodeError("The policy describes an input twice, or gives two inputs one label. Keep them apart.")
    overrides = []
    for override in policy.overrides:
        tests = tuple(replace(test, column=input_name(test.column)) for test in override.when)
        overrides.append(replace(override, when=tests))
    return replace(policy, inputs=inputs, overrides=tuple(overrides))
