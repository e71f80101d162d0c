"""Reads and checks a policy, and matches its columns to a model's inputs."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from tree2code.errors import Tree2CodeError
from tree2code.ir.limits import check_limit
from tree2code.ir.policy import WAYS_TO_A_CUTOFF, Policy
from tree2code.tables.column_names import find_columns


def read_policy(path: Path) -> Policy:
    """Read and check a policy file."""
    check_limit(str(path), path.stat().st_size, "bytes")
    return parse_policy(path.read_bytes(), str(path))


def parse_policy(toml: bytes, origin: str) -> Policy:
    """Parse and check the content of a policy file. `origin` is what messages call it."""
    with _naming(origin):
        return _consistent(msgspec.toml.decode(toml.removeprefix(codecs.BOM_UTF8), type=Policy))


def checked_policy(policy: Policy | Mapping[str, Any]) -> Policy:
    """Check a policy that was built in Python, as its file would be checked. Its parts may be plain dicts."""
    with _naming("The policy"):
        plain = msgspec.to_builtins(policy, str_keys=True, enc_hook=_plain_number)
        return _consistent(msgspec.convert(plain, Policy, str_keys=True))


@contextmanager
def _naming(origin: str) -> Iterator[None]:
    try:
        yield
    except Tree2CodeError as error:
        raise Tree2CodeError(f"{origin}: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError, OverflowError, TypeError) as error:
        cause = str(error).replace("`$.", "`")
        raise Tree2CodeError(f"{origin}: {cause}. docs/policy.md lists the keys.") from None


def _plain_number(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"it cannot hold a {type(value).__name__}")


def _consistent(policy: Policy) -> Policy:
    """Return the policy, unless its keys contradict each other."""
    decision = policy.decision
    if sum(getattr(decision, key) is not None for key in WAYS_TO_A_CUTOFF) > 1:
        raise Tree2CodeError("[decision] sets the cut-off in more than one way. Keep one.")
    if len({decision.approve, decision.decline, decision.refer}) < 3:
        raise Tree2CodeError("two decisions have the same word. Give each its own.")
    for column, described in policy.inputs.items():
        if (described.when_missing == "reason") != bool(described.missing_reason):
            raise Tree2CodeError(f'{column!r} needs both when_missing = "reason" and a missing_reason, or neither.')
        if described.special and described.direction:
            raise Tree2CodeError(
                f"{column!r} has special codes, which a direction would rank as amounts. Drop the direction."
            )
        if not np.isfinite(list(described.special)).all():
            raise Tree2CodeError(f"a special code of {column!r} is not a number.")
    for number, override in enumerate(policy.overrides, 1):
        if override.decision == "decline" and not override.reason:
            raise Tree2CodeError(f"override {number} declines, and so needs a reason.")
    return policy


def match_policy_to_inputs(policy: Policy, names: Sequence[str]) -> Policy:
    """Return the policy with its columns spelled as the model's inputs are. One that is not among them is an error."""

    def as_input(column: str) -> str:
        [position] = find_columns([column], names, "The policy does not fit: the model")
        return names[position]

    respelled = replace(policy, inputs={as_input(column): described for column, described in policy.inputs.items()})
    labels = [respelled.of(name).label or name for name in names]
    if len(respelled.inputs) < len(policy.inputs) or len(set(labels)) < len(labels):
        raise Tree2CodeError("The policy describes an input twice, or gives two inputs one label. Keep them apart.")
    overrides = []
    for override in policy.overrides:
        tests = tuple(replace(test, column=as_input(test.column)) for test in override.when)
        overrides.append(replace(override, when=tests))
    return replace(respelled, overrides=tuple(overrides))
