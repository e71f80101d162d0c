"""What "the same prediction" means: everything equal to the bit, but 4 ulp after an `exp`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Model
from tree2code.verification.runners.runner import Answers

ULPS_AFTER_EXP = 4
_UNDERFLOW = 1e-300  # SQL engines raise on underflow, so their `exp` stops here


@dataclass(frozen=True, eq=False)
class Comparison:
    output: str
    expected: NDArray[Any]
    got: NDArray[Any]
    wrong: Bools


def reference_answers(model: Model, rows: Floats) -> Answers:
    raw = model.raw_scores(rows)
    return Answers(
        rule_ids=model.rule_numbers[model.walker.leaves(rows)] if model.is_single_tree else None,
        classes=model.class_indices(raw) if model.classes else None,
        raw=raw,
        outputs=dict(enumerate(model.outputs(raw).T)),
        texts=model.decide(rows) if model.decisions else {},
    )


def compare(model: Model, expected: Answers, got: Answers) -> Iterator[Comparison]:
    assert expected.raw is not None
    if expected.rule_ids is not None and got.rule_ids is not None:
        yield exactly("rule_id", expected.rule_ids, got.rule_ids)
    if expected.classes is not None and got.classes is not None:
        labels = np.array([*model.classes, "no known class"], object)
        found = np.where((got.classes >= 0) & (got.classes < len(model.classes)), got.classes, -1)
        wrong = expected.classes != found
        if got.slack is not None:
            wrong &= ~_too_close_to_call(model, expected.raw, got.slack)
        yield Comparison("prediction", labels[expected.classes], labels[found], wrong)
    if got.raw is not None and got.raw.shape != expected.raw.shape:
        yield Comparison("the raw score", expected.raw, got.raw, np.ones(len(got.raw), bool))
    elif got.raw is not None:
        yield _within("the raw score", expected.raw, got.raw, 0.0 if got.slack is None else got.slack)
    for column, texts in got.texts.items():
        yield exactly(column, expected.texts[column], texts)
    for at, values in got.outputs.items():
        name = f"the probability of {model.classes[at]!r}" if model.classes else "prediction"
        wanted = expected.outputs[at]
        # `1 - p` inherits the absolute error of `p`.
        size = np.maximum(wanted, 1 - wanted) if model.n_scores < model.n_outputs and at == 0 else np.abs(wanted)
        allowed = ULPS_AFTER_EXP * np.spacing(size) + _UNDERFLOW if model.link.uses_exp else np.zeros(1)
        if got.slack is not None:
            stray = got.slack.max(axis=1)
            relative = 2 * stray + ULPS_AFTER_EXP * float(np.finfo(np.float32).eps)
            allowed = size * relative + float(np.finfo(np.float32).tiny) if model.link.uses_exp else stray
        yield _within(name, wanted, values, allowed)


def _too_close_to_call(model: Model, raw: Floats, slack: Floats) -> Bools:
    if model.cutoff:
        return np.asarray(np.abs(raw - model.cutoff.threshold) <= slack)[:, model.cutoff.score]
    second, first = np.sort(raw, axis=1)[:, -2:].T
    return np.asarray(first - second <= 2 * slack.max(axis=1))


def _within(output: str, expected: Floats, got: Floats, allowed: Floats | float) -> Comparison:
    with np.errstate(invalid="ignore"):
        close = (got == expected) | (np.abs(got - expected) <= allowed)
    return Comparison(output, expected, got, ~close.reshape(len(got), -1).all(axis=1))


def exactly(output: str, expected: NDArray[Any], got: NDArray[Any]) -> Comparison:
    return Comparison(output, expected, got, (expected != got).reshape(len(expected), -1).any(axis=1))
