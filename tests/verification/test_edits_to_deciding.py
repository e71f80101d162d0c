"""The verifier catches a small edit to any part of how the C and the Python decide."""

import re
from functools import cache

import numpy as np
import pytest
from random_models import deciding_model

from tree2code.backends import Options, generate
from tree2code.verification import RUNNERS
from tree2code.verification.trial import run_trial

FILES = {"c": "model.c", "c-fast": "model_fast.c", "python": "model.py"}
EXTRAS = Options(outputs=("reason_code_1", "override_id", "contributions"))
NUMBER = r"\d+\.\d+(?:e-?\d+)?"


@cache
def model_named(name):
    return {
        "platt": lambda: deciding_model(1, trees=12, splits=6),  # in groups, and on leaf masks
        "isotonic": lambda: deciding_model(2, trees=3),
        "forest": lambda: deciding_model(0, "shares", trees=3),  # its points are a table of bands
        "tree": lambda: deciding_model(4, "shares", trees=1, splits=6),
    }[name]()


def up(text):
    return repr(float(np.nextafter(float(text), np.inf)))


def down(text):
    return repr(float(np.nextafter(float(text), -np.inf)))


def to(new):
    return lambda _text: new


def plus_one(text):
    return str(int(text) + 1)


def in_function(name, pattern):
    """Return a pattern for the first match after a function's own line."""
    return rf"(?:def _?|\w \*?model_){name}\([^;\n]*\n.*?{pattern}"


# name: (model, a pattern whose one group is edited, the edit)
EDITS = {
    "first verdict edge, up": ("platt", in_function("verdict_at", f"({NUMBER})"), up),
    "first verdict edge, down": ("platt", in_function("verdict_at", f"({NUMBER})"), down),
    "second verdict edge, up": ("platt", in_function("verdict_at", f"{NUMBER}\\D+({NUMBER})"), up),
    "second verdict edge, down": ("platt", in_function("verdict_at", f"{NUMBER}\\D+({NUMBER})"), down),
    "class cut-off": ("platt", rf"scores?\[0\] >=? -?({NUMBER})", up),
    "grade edge": ("platt", in_function("grade_at", f"({NUMBER})"), down),
    "grade": ("platt", in_function("grade_at", 'return "(.)'), to("Z")),
    "calibration slope": ("platt", rf"exp\(-?({NUMBER})", up),
    "calibration shift": ("platt", rf"exp\([^\n]*\[0\] [+-] ({NUMBER})", lambda text: repr(float(text) + 1e-14)),
    "calibration edge": ("isotonic", rf"(?:double edges\[\]|_PROBABILITY_EDGES) = \D+({NUMBER})", up),
    "calibration step": ("isotonic", r"(?:double const values\[\]|_PROBABILITY_VALUES) = .*?(0\.\d{6,})", up),
    "points intercept": ("platt", rf"floor\(({NUMBER})", up),
    "points step": ("platt", rf"floor\([^\n]*/ ({NUMBER})", down),
    "points edge": ("forest", rf"(?:model_points_at\(double|_POINTS_EDGES =)\D+({NUMBER})", up),
    "contribution": ("platt", r"(?:amounts(?:_1)?\[\]|_TABLES =).*?(\d\.\d{3,})", up),
    "contribution, walked": ("forest", r"(?:amounts_3\[\]|_TABLES =).*?(\d\.\d{3,})", down),
    "least contribution": ("platt", r"highest = (?:None, )?(1e-09)", up),
    "wording threshold": ("platt", in_function("wording_income", f"[<>]=? -?({NUMBER})"), up),
    "ties of factors": ("platt", r"(?:totals\[factor\]|total) (>) highest", to(">=")),
    "ties in a group": ("platt", r"(?:amount|rank) (>) (?:members|best_rank)", to(">=")),
    "wording": ("platt", in_function("wording_income", r"return (\d+)"), lambda text: str(int(text) ^ 1)),
    "code": ("platt", r'"income is too \w+", "(C0)"', to("C1")),
    "referral": ("platt", r'opened", \w+, \w*_(REFERRAL)', to("SPECIAL")),
    "override's number": ("platt", r'[{(](2), "APPROVE"', plus_one),
    "override's threshold": ("platt", in_function("find_override", r"> (8\.0)"), down),
    "one function alone": ("platt", r"return (?:outcome|decide\(row\))\.(reason_codes)", to("reasons")),
    "list of leaves": (
        "forest",
        r"(model_tree_1\(x\)(?=;\n +out)|_tree_1\([^)]*\)(?=,\n)|score, out\);)",
        lambda text: f"{text} out[0] = 1;" if text.endswith(";") else "1",
    ),
    "a tree's score": ("tree", in_function("score", r"return (\d+)"), plus_one),
    "a tree's override": ("tree", in_function("override_id", r"return (2)"), plus_one),
    "a tree's code": ("tree", r'[{(]"(P)"', to("Q")),
    "a tree's contribution": ("tree", r"(?:amounts_1\[\]|_TABLES =).*?(?:/\* 4 \*/| 4: ).*?(\d\.\d{3,})", up),
}


def results_after(backend, model, folder, file=None, pattern=None, edit=None):
    files = generate(model, [backend], EXTRAS)
    if pattern:
        found = re.search(pattern, files[file], re.DOTALL)
        files[file] = files[file][: found.start(1)] + edit(found[1]) + files[file][found.end(1) :]
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return run_trial(model, RUNNERS[backend](model, folder, EXTRAS))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["platt", "isotonic", "forest", "tree"])
@pytest.mark.parametrize("backend", FILES)
def test_the_files_agree_before_any_edit(backend, name, tmp_path):
    report = results_after(backend, model_named(name), tmp_path)
    assert report.ok, str(report)


@pytest.mark.slow
@pytest.mark.parametrize("what", EDITS)
@pytest.mark.parametrize("backend", FILES)
def test_an_edit_is_caught_on_every_path(backend, what, tmp_path):
    name, pattern, edit = EDITS[what]
    report = results_after(backend, model_named(name), tmp_path, FILES[backend], pattern, edit)
    assert all(result.mismatches for result in report.outcomes), str(report)


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "file"), [("c", "model.h"), ("python", "model.py")])
def test_an_edit_to_the_base_of_the_contributions_is_found(backend, file, tmp_path):
    report = results_after(backend, model_named("forest"), tmp_path, file, rf"CONTRIBUTION_BASE [(=] ?-?({NUMBER})", up)
    assert not report.ok
    assert "CONTRIBUTION_BASE is" in str(report)
