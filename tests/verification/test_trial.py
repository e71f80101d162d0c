"""What the verifier finds in C and Python that is wrong, or that cannot run."""

import re
from dataclasses import replace

import numpy as np
import pytest
from random_models import FEATURES, random_model

from tree2code import verify
from tree2code.backends import Options, generate
from tree2code.ir import Feature
from tree2code.verification import verify_files

CODE = ["c", "c-fast", "python"]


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


@pytest.mark.slow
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
