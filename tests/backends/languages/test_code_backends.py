"""The C and Python backends, judged by running what they write."""

import ast
import re
import subprocess
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from random_models import FEATURES, SHAPES, random_model, random_rows

import tree2code
from tree2code import emit, verify
from tree2code.engines.compilers import find_compiler
from tree2code.ir import Feature

CODE = ["c", "c-fast", "python"]
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]


def python_module(model):
    module = {}
    exec(emit(model, "python"), module)
    return module


@pytest.mark.parametrize(
    ("trees", "splits"), [(1, 25), *(pytest.param(*size, marks=pytest.mark.slow) for size in [(3, 70), (11, 25)])]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_random_models_agree_and_compile_cleanly(shape, trees, splits):
    model = random_model(len(shape) + trees, shape, trees, splits)
    report = verify(model, random_rows(0, model), to=CODE)
    assert report.ok, str(report)
    for backend in ("c", "c-fast"):
        subprocess.run([*find_compiler(), *STRICT, "-xc", "-"], input=emit(model, backend).encode(), check=True)


@pytest.mark.parametrize(("trees", "splits", "bits"), [(300, 7, 8), (40, 15, 16), (40, 63, 64)])
@pytest.mark.slow
def test_leaf_masks_of_every_width_on_every_path(trees, splits, bits):
    model = random_model(0, "logistic", trees, splits)
    assert f"typedef uint{bits}_t model_mask" in emit(model, "c-fast")
    report = verify(model, random_rows(0, model), to="c-fast")
    assert report.ok, str(report)
    assert len(report.outcomes) == 3


def test_an_input_with_a_thousand_thresholds_stays_on_masks():
    model = random_model(0, "regression", 60, 30, features=(Feature("x"),))
    assert "model_mask" in emit(model, "c-fast")
    assert verify(model, to="c-fast").ok


@pytest.mark.slow
@pytest.mark.parametrize(("trees", "splits"), [(1, 0), (3, 0), (1, 3000)])
def test_no_split_and_great_depth(trees, splits):
    model = random_model(0, "shares", trees, splits, features=(Feature("x"),), chain=True)
    report = verify(model, to=CODE)
    assert report.ok, str(report)
    assert report.coverage.leaves_reached == trees * (splits + 1)
    for backend in ("c", "c-fast"):
        subprocess.run([*find_compiler(), *STRICT, "-xc", "-"], input=emit(model, backend).encode(), check=True)


def test_the_order_in_which_splits_are_listed_does_not_change_generated_code():
    model = random_model(0, splits=30)
    backwards = dict(reversed(model.only_tree.left_categories.items()))
    other = replace(model, trees=(replace(model.only_tree, left_categories=backwards),))
    assert len(backwards) > 1
    assert tree2code.emit(other, "c-fast") == tree2code.emit(model, "c-fast")


def test_the_one_row_c_has_only_branches():
    source = emit(random_model(0), "c")
    tree = re.search(r"static int model_tree.*?\n}\n", source, re.DOTALL)[0]
    assert tree.count("if (") == 12
    assert not re.search(r"\b(for|while|goto|switch|malloc)\b|\bstatic const\b", tree)


def test_generated_python_imports_at_most_math():
    tree = ast.parse(emit(random_model(0, "softmax", 3), "python"))
    assert [node.names[0].name for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)] == ["math"]


def test_generated_python_reads_values_as_the_model_does():
    model = random_model(2, "regression", 5, splits=40)
    predict = python_module(model)["predict"]
    row = dict(
        zip(
            [f.name for f in FEATURES],
            [1, "NA", True, Decimal("0.1"), None, 3.0, "7", np.float32(2), pd.NA, "-9", np.int8(-7)],
            strict=True,
        )
    )
    for opened in (datetime(2022, 3, 1, 23, 59), "2022-02-28", pd.NaT, pd.Timestamp("2022-12-31"), ""):
        row["opened"] = opened
        assert predict(row) == model.predict([list(row.values())])[0]
    with pytest.raises(ValueError, match="'income' must be a number"):
        predict(row | {"income": "high"})
    with pytest.raises(ValueError, match="'opened' must be a date"):
        predict(row | {"opened": "01/02/2022"})
    for name in row:
        with pytest.raises(KeyError, match=re.escape(name)):
            predict({key: value for key, value in row.items() if key != name})
