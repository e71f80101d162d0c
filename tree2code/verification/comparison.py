"""Compares a file's answers with the model's. This module defines what it means for the two to agree.

Every output must be equal, bit for bit, except that a probability or a value which has passed through
`exp` may differ by 4 units in the last place (ulp), because maths libraries do. A source library that sums in
float32 is also allowed the rounding error of that sum.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints, Model
from tree2code.ir.outputs import contribution_columns, is_contribution_column, is_leaf_column
from tree2code.tables.scoring.output_columns import ScoredRows
from tree2code.verification.runners.runner import Answers

ULPS_AFTER_EXP = 4
_UNDERFLOW = 1e-300  # SQL engines raise an error on underflow, so the generated `exp` goes no lower than this
_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One output for a batch of rows: what the model gives, what the file gave, and the rows where they disagree."""

    output: str  # its name in a report
    expected: NDArray[Any]
    got: NDArray[Any]
    wrong: Bools


class _ColumnsOnDemand(dict[str, NDArray[Any]]):
    """The model's output columns, each computed when a file is first found to have it."""

    def __init__(self, scored: ScoredRows) -> None:
        self._scored = scored

    def __missing__(self, name: str) -> NDArray[Any]:
        return self.setdefault(name, self._scored.column(name))


def reference_answers(
    model: Model, rows: Floats, raw: Floats | None = None, contributions: Floats | None = None
) -> Answers:
    """Return every output of the model for these encoded rows. Given sums stand in for those of an ensemble's trees."""
    scored = ScoredRows(model, rows, raw, contributions)
    return Answers(
        rule_ids=scored.column("rule_id") if model.is_single_tree else None,
        classes=model.class_indices(scored.raw) if model.classes else None,
        raw=scored.raw,
        outputs=dict(enumerate(model.outputs(scored.raw).T)),
        columns=_ColumnsOnDemand(scored),
    )


def compare_tree_columns(
    model: Model, tree_index: int, leaves: Ints, got: Mapping[str, NDArray[Any]]
) -> Iterator[Comparison]:
    """Yield a comparison for each column that `Runner.run_tree_columns` gave, for rows that reach these leaves."""
    input_of_column = contribution_columns(model) if any(map(is_contribution_column, got)) else {}
    for name, values in got.items():
        expected: NDArray[Any] = np.zeros(len(leaves))
        if is_leaf_column(name):
            expected = model.leaf_numbers(tree_index)[leaves]
        elif input_of_column[name] in (table := model.contribution_tables.trees[tree_index]).inputs:
            expected = table.values[leaves, table.inputs.index(input_of_column[name])]
        yield compare_exactly(name, expected, values)


def compare(model: Model, expected: Answers, got: Answers) -> Iterator[Comparison]:
    """Yield a comparison for each output that the file gave."""
    assert expected.raw is not None
    if expected.rule_ids is not None and got.rule_ids is not None:
        yield compare_exactly("rule_id", expected.rule_ids, got.rule_ids)
    if expected.classes is not None and got.classes is not None:
        yield _compare_classes(model, expected.classes, got.classes, expected.raw, got.raw_tolerance)
    if got.raw is not None:
        yield _compare_raw_scores(expected.raw, got.raw, got.raw_tolerance)
    for name, values in got.columns.items():
        yield compare_exactly(name, expected.columns[name], values)
    for output_index, values in got.outputs.items():
        name = f"the probability of {model.classes[output_index]!r}" if model.classes else "prediction"
        expected_values = expected.outputs[output_index]
        tolerance = _output_tolerance(model, output_index, expected_values, got.raw_tolerance)
        yield _compare_within(name, expected_values, values, tolerance)


def compare_exactly(output: str, expected: NDArray[Any], got: NDArray[Any]) -> Comparison:
    """Return the comparison in which a row is wrong unless all of its values are equal."""
    return Comparison(output, expected, got, (expected != got).reshape(len(expected), -1).any(axis=1))


def _compare_within(output: str, expected: Floats, got: Floats, tolerance: Floats | float) -> Comparison:
    with np.errstate(invalid="ignore"):  # equal infinities have no difference
        is_close = (got == expected) | (np.abs(got - expected) <= tolerance)
    return Comparison(output, expected, got, ~is_close.reshape(len(got), -1).all(axis=1))


def _compare_classes(model: Model, expected: Ints, got: Ints, raw: Floats, raw_tolerance: Floats | None) -> Comparison:
    labels = np.array([*model.classes, "no known class"], object)
    got = np.where((got >= 0) & (got < len(model.classes)), got, -1)
    wrong = expected != got
    if raw_tolerance is not None:
        wrong &= ~_is_near_tie(model, raw, raw_tolerance)
    return Comparison("prediction", labels[expected], labels[got], wrong)


def _is_near_tie(model: Model, raw: Floats, raw_tolerance: Floats) -> Bools:
    """Return whether an error within the tolerance could change each row's class."""
    if model.cutoff:
        return np.asarray(np.abs(raw - model.cutoff.threshold) <= raw_tolerance)[:, model.cutoff.score]
    second_highest, highest = np.sort(raw, axis=1)[:, -2:].T
    return np.asarray(highest - second_highest <= 2 * raw_tolerance.max(axis=1))


def _compare_raw_scores(expected: Floats, got: Floats, raw_tolerance: Floats | None) -> Comparison:
    if got.shape != expected.shape:
        return Comparison("the raw score", expected, got, np.ones(len(got), bool))
    return _compare_within("the raw score", expected, got, 0.0 if raw_tolerance is None else raw_tolerance)


def _output_tolerance(
    model: Model, output_index: int, expected: Floats, raw_tolerance: Floats | None
) -> Floats | float:
    """Return how far each row's probability or value may be from the model's."""
    if not model.uses_exp:
        return 0.0 if raw_tolerance is None else raw_tolerance.max(axis=1)
    # With one score for two classes, the first class's probability is `1 - p`, and has the absolute error of `p`.
    is_complement = model.n_scores < model.n_outputs and output_index == 0
    if model.curve:
        is_complement = output_index != model.curve.class_index
    magnitude = np.maximum(expected, 1 - expected) if is_complement else np.abs(expected)
    if raw_tolerance is None:
        return np.asarray(ULPS_AFTER_EXP * np.spacing(magnitude) + _UNDERFLOW)
    # `exp` turns an absolute error in a raw score into a relative error in the output.
    relative_error = 2 * raw_tolerance.max(axis=1) + ULPS_AFTER_EXP * float(_FLOAT32.eps)
    return np.asarray(magnitude * relative_error + float(_FLOAT32.tiny))
