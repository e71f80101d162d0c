"""The C and Python backends, judged by running what they write."""

import ast
import pickle
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from random_models import FEATURES, SHAPES, random_model, random_rows

import tree2code
from tree2code import Scorer, Tree2CodeError, emit, verify
from tree2code.backends import Options, generate
from tree2code.engines.compilers import find_compiler
from tree2code.ir import Feature
from tree2code.verification import verify_files

CODE = ["c", "c-fast", "python"]
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]


def python_module(model):
    module = {}
    exec(emit(model, "python"), module)
    return module


@pytest.mark.parametrize(("trees", "splits"), [(1, 25), (3, 70), (11, 25)])
@pytest.mark.parametrize("shape", SHAPES)
def test_random_models_agree_and_compile_cleanly(shape, trees, splits):
    model = random_model(len(shape) + trees, shape, trees, splits)
    report = verify(model, random_rows(0, model), to=CODE)
    assert report.ok, str(report)
    for backend in ("c", "c-fast"):
        subprocess.run([*find_compiler(), *STRICT, "-xc", "-"], input=emit(model, backend).encode(), check=True)


@pytest.mark.parametrize(("trees", "splits", "bits"), [(300, 7, 8), (40, 15, 16), (40, 63, 64)])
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
            [1, "NA", True, Decimal("0.1"), None, 3.0, "7", np.float32(2), pd.NA],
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


def one_float_up(match):
    return repr(float(np.nextafter(float(match[0]), np.inf)))


def one_float_down(match):
    return repr(float(np.nextafter(float(match[0]), -np.inf)))


def mutations(model):
    """Per backend: edits that each change what one split or one leaf does."""
    tree = model.trees[-1]
    number = r"-?\d\.\d{9,}"
    leaf = re.escape(repr(float(tree.value[tree.leaves[0], 0])))
    leaves = [(leaf, one_float_up), (leaf, one_float_down)]
    thresholds = [(rf"(?<=<= ){number}", one_float_up), (rf"(?<=> ){number}", one_float_down)]
    return {
        "c": [
            *thresholds,
            *leaves,
            (rf"if \((x\[\w+\]) <= ({number})\)", r"if (!(\1 > \2))"),
            (r"x\[\w+\] [=!]= MODEL_CODE_\w+\s+(\|\||&&) ", ""),
            (r'(?<=" Sales", MODEL_CODE_JOB_)SALES', "OFFICE"),
            (r'\{"NULL", MODEL_MISSING\},', ""),
        ],
        "python": [
            *thresholds,
            *leaves,
            (rf"if (\w+) <= ({number}):", r"if not \1 > \2:"),
            (r'(?<= in \{)"\w+", ', ""),
            (r'" Sales": "Sales",', ""),
        ],
        "c-fast": [
            (rf"(?<=\{{){number}(?=, -?1,)", one_float_up),
            (rf"(?<=\{{){number}(?=, -?1,)", one_float_down),
            *leaves,
            (r"(?<=model_bits\[\] = \{\n    )\d+", lambda match: str(int(match[0]) ^ 128)),
        ],
    }


@pytest.mark.parametrize("trees", [1, 3])
@pytest.mark.parametrize("backend", CODE)
def test_an_edit_to_a_file_is_caught_by_running_it(backend, trees, tmp_path):
    model = random_model(
        11, "shares" if trees == 1 else "regression", trees, 14, (FEATURES[5], *map(Feature, "abcdefgh"))
    )
    files = generate(model, [backend], Options())
    name, text = list(files.items())[-1]
    for file_name, content in files.items():
        (tmp_path / file_name).write_text(content, encoding="utf-8")
    assert verify_files(model, tmp_path, [backend], Options()).ok
    for pattern, replacement in mutations(model)[backend]:
        edited = re.sub(pattern, replacement, text, count=1)
        assert edited != text, pattern
        (tmp_path / name).write_text(edited, encoding="utf-8")
        report = verify_files(model, tmp_path, [backend], Options())
        assert report.has_finding, pattern
        assert "row:" in str(report)


def test_a_backend_that_cannot_run_does_not_agree(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    report = verify(random_model(0), to=["c", "python"])
    assert [outcome.agrees for outcome in report.outcomes] == [False, True]
    assert not report.ok
    assert "COULD NOT RUN" in str(report)


def test_unreachable_leaves_are_named():
    model = random_model(0, "regression", splits=2, features=(Feature("x"),), chain=True)
    tree = replace(model.only_tree, threshold=np.array([5.0, 0, 3, 0, 0]), missing_left=np.zeros(5, bool))
    model = replace(model, trees=(tree,))
    coverage = verify(model, to=["python"]).coverage
    assert (coverage.leaves_reached, coverage.unreachable) == (2, [f"rule {model.rule_numbers[3]}"])


@pytest.mark.parametrize("shape", ["regression", "many shares", "logistic"])
def test_scorer_equals_the_model_on_any_layout_and_from_many_threads(shape):
    model = random_model(4, shape, trees=20)
    rows = random_rows(0, model, 12_001)
    scorer = pickle.loads(pickle.dumps(Scorer(model, n_jobs=2)))
    for X in (
        rows,
        np.asfortranarray(rows),
        rows[::-3],
        rows.astype(np.float32),
        rows[:0],
        rows[:1].tolist(),
    ):
        assert np.array_equal(scorer.predict_raw(X), model.predict_raw(X))
        assert np.array_equal(scorer.predict(X), model.predict(X))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(scorer.predict, np.array_split(rows, 40)))
    assert np.array_equal(np.concatenate(parts), model.predict(rows))
    with pytest.raises(Tree2CodeError, match="takes 9 inputs"):
        scorer.predict(rows[:, :5])


def test_scorer_refuses_a_cache_that_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setenv("TREE2CODE_CACHE", str(tmp_path))
    model = random_model(0)
    tree2code.Scorer(model)
    assert (tmp_path / "libraries").stat().st_mode & 0o077 == 0
    (tmp_path / "libraries").chmod(0o777)
    with pytest.raises(Tree2CodeError, match="Other users"):
        tree2code.Scorer(model)
