"""What "the same prediction" means: everything equal to the bit, but 4 ulp after an `exp`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Model
from tree2code.verification.runner import Answers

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
    )


def compare(model: Model, expected: Answers, got: Answers) -> Iterator[Comparison]:
    if expected.rule_ids is not None and got.rule_ids is not None:
        yield exactly("rule_id", expected.rule_ids, got.rule_ids)
    if expected.classes is not None and got.classes is not None:
        labels = np.array([*model.classes, "no known class"], object)
        found = np.where((got.classes >= 0) & (got.classes < len(model.classes)), got.classes, -1)
        yield Comparison("prediction", labels[expected.classes], labels[found], expected.classes != found)
    if expected.raw is not None and got.raw is not None:
        yield exactly("the raw score", expected.raw, got.raw)
    for at, values in got.outputs.items():
        name = f"the probability of {model.classes[at]!r}" if model.classes else "prediction"
        wanted = expected.outputs[at]
        # `1 - p` inherits the absolute error of `p`.
        scale = np.maximum(wanted, 1 - wanted) if model.n_scores < model.n_outputs and at == 0 else wanted
        allowed = ULPS_AFTER_EXP * np.spacing(np.abs(scale)) + _UNDERFLOW if model.link.uses_exp else 0.0
        with np.errstate(invalid="ignore"):
            close = (values == wanted) | (np.abs(values - wanted) <= allowed)
        yield Comparison(name, wanted, values, ~close)


def exactly(output: str, expected: NDArray[Any], got: NDArray[Any]) -> Comparison:
    return Comparison(output, expected, got, (expected != got).reshape(len(expected), -1).any(axis=1))
