"""The generated C in other people's builds: their compilers, flags and processors."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from random_models import FEATURES, deciding_model, random_model, random_rows

from tree2code import emit, verify
from tree2code.tables.scoring.output_columns import ScoredRows

WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITIZERS = ["-g", "-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# One model for each method, so each build also shows that several models link into one program.
MODELS = {
    "branches": (random_model(1, "shares", 1, 40), "c"),
    "summed": (random_model(2, "softmax", 6, 20), "c"),
    "walked": (random_model(3, "many shares", 1, 200), "c-fast"),
    "forest": (random_model(4, "regression", 11, 90), "c-fast"),
    "masked": (random_model(5, "logistic", 40, 14), "c-fast"),
    "wide": (random_model(6, "softmax", 21, 50), "c-fast"),
}
BUILDS = {
    "gcc": ["gcc", "-std=c99", "-O2"],
    "gcc, fused and native": ["gcc", "-std=gnu11", "-O3", "-march=native", "-ffp-contract=fast"],
    "clang": ["clang", "-std=c99", "-O2"],
    "clang, unsafe math": ["clang", "-O2", "-funsafe-math-optimizations"],  # it also flushes subnormals to zero
    "g++": ["g++", "-xc++", "-std=c++11", "-O2"],
    "clang++": ["clang++", "-xc++", "-std=c++17", "-O2"],
    "gcc, sanitized": ["gcc", *SANITIZERS],
    "clang, sanitized": ["clang", *SANITIZERS],
    "aarch64": ["aarch64-linux-gnu-gcc", "-O2", "-static"],
}
ROWS = 203  # no block size divides it
CALLS = """
void {name}_scores(const double *, double *), {name}_scores_batch(const double *, size_t, double *);
static void run_{name}(const double *rows) {{
    double *scores = (double *)malloc(sizeof(double) * {rows} * {width});
    {name}_scores_batch(rows, {rows}, scores);
    fwrite(scores, sizeof(double), {rows} * {width}, stdout);
    for (size_t i = 0; i < {rows}; i++) {name}_scores(rows + {inputs} * i, scores + {width} * i);
    fwrite(scores, sizeof(double), {rows} * {width}, stdout);
    free(scores);
}}"""
MAIN = """#include <stdio.h>
#include <stdlib.h>
#ifdef __cplusplus
extern "C" {{
#endif
{calls}
#ifdef __cplusplus
}}
#endif
int main(void) {{
    double *rows = (double *)malloc(sizeof(double) * {rows} * {inputs});
    if (fread(rows, sizeof(double), {rows} * {inputs}, stdin) != {rows} * {inputs}) exit(1);
    {runs}
    free(rows);
    return 0;
}}
"""
DECIDING_MAIN = r"""
#include <stdio.h>
static double rows[ROWS * MODEL_N_FEATURES];
static model_outcome outcomes[ROWS];
static const char *shown(const char *text) { return text ? text : "None"; }
int main(void) {
    if (fread(rows, sizeof rows, 1, stdin) != 1) return 1;
    model_decide_batch(rows, ROWS, outcomes);
    for (int i = 0; i < ROWS; i++) {
        const double *x = rows + i * MODEL_N_FEATURES;
        const model_outcome *told = outcomes + i;
        double amounts[MODEL_N_FEATURES];
        model_contributions(x, amounts);
        printf("%s|%s|%s|%s|%d|%a|%a\n", told->decision, shown(told->reasons[0]), shown(model_reason(x, 4)),
               told->grade, told->score, told->raw_score, amounts[MODEL_INPUT_INCOME]);
    }
    return 0;
}
"""


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr.decode()[:2000]
    return done.stdout


@pytest.fixture
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (model, backend) in MODELS.items():
        Path(f"{name}.c").write_text(emit(model, backend, name=name), encoding="utf-8")
    return [f"{name}.c" for name in MODELS]


def odd_rows():
    rng, rows = np.random.default_rng(0), random_rows(0, MODELS["branches"][0], ROWS)
    odd = rng.random(rows.shape) < 0.1
    rows[odd] = rng.choice([np.inf, -np.inf, 1e300, -1e300, 2.0**31, -(2.0**63), -0.0, 1e9], odd.sum())
    return rows


def build_and_run(build, sources, rows):
    emulator = ["qemu-aarch64"] if build == "aarch64" else []
    needs(BUILDS[build][0], *emulator)
    succeed(*BUILDS[build], *WARNINGS, "main.c", *sources, "-o", "program", "-lm")
    return succeed(*emulator, "./program", input=rows.tobytes())


@pytest.mark.slow
@pytest.mark.parametrize("build", BUILDS)
def test_every_build_gives_the_models_bits(build, sources):
    rows = odd_rows()
    calls = "".join(
        CALLS.format(name=name, rows=ROWS, inputs=len(FEATURES), width=model.n_scores)
        for name, (model, _) in MODELS.items()
    )
    Path("main.c").write_text(
        MAIN.format(calls=calls, rows=ROWS, inputs=len(FEATURES), runs="".join(f"run_{n}(rows);" for n in MODELS))
    )
    scores = np.frombuffer(build_and_run(build, sources, rows))
    expected = [np.tile(model.raw_scores(rows).ravel(), 2) for model, _ in MODELS.values()]
    np.testing.assert_array_equal(scores, np.concatenate(expected))


@pytest.mark.slow
@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("backend", "seed", "shape", "trees"),
    [("c", 2, "logistic", 3), ("c-fast", 1, "logistic", 14), ("c-fast", 0, "shares", 3)],
)
def test_every_build_decides_as_the_model_does(build, backend, seed, shape, trees, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, rows = deciding_model(seed, shape, trees, splits=6), odd_rows()
    Path("main.c").write_text(emit(model, backend) + DECIDING_MAIN.replace("ROWS", str(ROWS)), encoding="utf-8")
    lines = [line.split("|") for line in build_and_run(build, [], rows).decode().splitlines()]
    scored = ScoredRows(model, rows)
    names = ["decision", "reason_1", "reason_4", "grade", "score", "raw_score", "contribution_income"]
    for name, printed in zip(names, zip(*lines, strict=True), strict=True):
        expected = scored.column(name).tolist()
        read = float.fromhex if isinstance(expected[0], float) else str
        assert list(map(read, printed)) == [value if read is not str else str(value) for value in expected], name


@pytest.mark.parametrize("processor", ["cortex-m0", "cortex-m4"])
@pytest.mark.slow
def test_a_microcontroller_build_needs_no_heap_and_no_writable_data(processor, sources):
    needs("arm-none-eabi-gcc")
    flags = [f"-mcpu={processor}", "-mthumb", "-std=c99", "-Os", "-ffreestanding", *WARNINGS]
    succeed("arm-none-eabi-gcc", *flags, "-c", *sources)
    for name, (model, _) in MODELS.items():
        symbols = re.findall(r" (\w) (\S+)", succeed("arm-none-eabi-nm", f"{name}.o").decode())
        # A freestanding C implementation supplies memcpy and memset.
        allowed = {"memcpy", "memset", "exp"} if model.link.uses_exp else {"memcpy", "memset"}
        assert {symbol for kind, symbol in symbols if kind == "U" and not symbol.startswith("__")} <= allowed
        assert {kind.lower() for kind, _ in symbols} <= set("utr")


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_fast_math_stops_the_build(compiler, flag, sources):
    needs(compiler)
    done = subprocess.run([compiler, flag, "-fsyntax-only", *sources], capture_output=True, text=True, check=False)
    assert done.returncode
    assert all(re.search(f"{name}:.*error.*Fast math", done.stderr) for name in sources)


@pytest.mark.slow
def test_the_compiler_of_the_cc_extra(monkeypatch):
    if not find_spec("ziglang"):
        pytest.skip("ziglang is not installed")
    monkeypatch.setenv("CC", f"'{sys.executable}' -m ziglang cc")
    report = verify(MODELS["masked"][0], to=["c", "c-fast"])
    assert report.ok, str(report)
