"""Full disks, interruptions, foreign locales, and files that are damaged or too large."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tree2code.cli import main

resource = pytest.importorskip("resource", reason="process limits need POSIX")
COMMAND = [sys.executable, "-m", "tree2code"]
ODD_VALUES = [None, -1, 0, 7, 2**40, 1e300, 0.5, "x", "", [], [[1]], {}, True]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def limited(limit, size, *arguments):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # a cut-off .pyc file would break every later import
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_full_disk_leaves_the_earlier_output_whole(run, loan_model):
    run("compile", loan_model, "-o", "out")
    before = contents("out")
    done = limited(resource.RLIMIT_FSIZE, 6000, "compile", loan_model, "--name", "other", "-o", "out")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "free space" in done.stderr
    assert contents("out") == before


def test_ctrl_c_leaves_the_earlier_output_whole(run, loans, loan_model):
    Path("scores.csv").write_text("earlier")
    with subprocess.Popen(
        [*COMMAND, "predict", loan_model, "-", "-o", "scores.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(loans.read_bytes())  # more than a pipe holds, so it returns once the command is reading
        process.send_signal(signal.SIGINT)
        error = process.communicate()[1]
    assert (process.returncode, error) == (130, b"Error: Interrupted. Earlier output is unchanged.\n")
    assert contents(".") == {"scores.csv": b"earlier"}


def test_a_model_file_past_the_limit_is_refused_unread(run):
    with Path("huge.json").open("wb") as file:
        file.truncate(2**33)
    done = limited(resource.RLIMIT_AS, 2**31, "show", "huge.json")
    assert done.returncode == 2
    assert re.fullmatch(r"Error: huge.json .*limit.*\n", done.stderr)


@pytest.mark.slow
def test_an_ascii_locale_writes_the_same_bytes(run):
    Path("t.csv").write_text("Größe,город,y\n" + "1,Köln,是\n2,Köln,否\n1,東京,否\n2,東京,否\n" * 20, encoding="utf-8")
    run("build", "t.csv", "--target", "y", "-o", "here")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    for command in ("build t.csv --target y -o there", "show there/model.json", "predict there/model.json t.csv"):
        done = subprocess.run([*COMMAND, *command.split()], env=ascii_only, capture_output=True, check=True)
        assert "是" in done.stdout.decode() or "否" in done.stdout.decode()
    assert contents("here") == contents("there")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("x,x,y\n" + "1,1,a\n2,2,b\n" * 10, "'x'"),
        ("x,y\n" + "1,0.5\n2,1.5\n" * 10 + "3,inf\n", "'y'"),
    ],
    ids=["twin columns", "an infinite target"],
)
def test_a_table_that_cannot_train_is_named(run, table, message):
    Path("t.csv").write_text(table)
    [line] = run("build", "t.csv", "--target", "y", "-o", "out", status=2).stderr.splitlines()
    assert message in line
    assert not Path("out").exists()


def test_a_target_with_one_class_gives_one_rule_and_says_why(run):
    Path("t.csv").write_text("x,y\n" + "1,a\n2,a\n" * 10)
    result = run("build", "t.csv", "--target", "y", "-o", "out")
    assert "'y' has only one value" in result.stderr
    assert "(1 class): 1 rule," in result.stdout


def test_infinite_inputs_train_and_verify(run):
    Path("t.csv").write_text("x,y\n" + "-inf,a\n1.5,b\n2.5,b\ninf,c\n" * 20)
    assert "Verified" in run("build", "t.csv", "--target", "y", "-o", "out", status=1).stdout  # x is a leak
    assert [line[0] for line in run("predict", "out/model.json", "t.csv").stdout.splitlines()[1:5]] == list("abbc")


def mangle_json(rng, text):
    holder = document = json.loads(text)
    key = rng.choice(list(document))
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.93:
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD_VALUES)
    return json.dumps(document)


def mangle_text(rng, text):
    pieces = re.split(r"([ =\n])", text)
    at = rng.randrange(len(pieces))
    new = rng.choice(["", "-1", "99999999999", "nan", "inf", "1e999", '"x"', "[]", "true", "0", rng.choice(pieces)])
    return "".join([*pieces[:at], new, *pieces[at + rng.choice([1, 1, 1, 2, 30]) :]])


def fuzz(text, mangle, file, commands, times):
    """Each damaged copy works, or is refused with a reason."""
    rng, refused = random.Random(0), 0
    for _ in range(times * int(os.environ.get("TREE2CODE_TEST_FUZZ", "1"))):
        Path(file).write_text(mangle(rng, text), encoding="utf-8")
        shutil.rmtree("out", ignore_errors=True)
        result = CliRunner().invoke(main, rng.choice(commands).split(), catch_exceptions=False)
        if result.exit_code == 2:
            assert result.stderr.splitlines()[-1].startswith("Error: ")
            refused += 1
    assert refused > times / 10


@pytest.mark.slow
def test_fuzzed_models_through_the_commands(run, loans):
    Path("few.csv").write_text("".join(loans.read_text().splitlines(keepends=True)[:60]))
    run("train", loans, "--target", "defaulted", "--policy", loans.with_name("policy.toml"), "-o", "m.json")
    commands = ["compile bad.json -o out", "show bad.json", "predict bad.json few.csv", "monitor bad.json few.csv"]
    fuzz(Path("m.json").read_text(encoding="utf-8"), mangle_json, "bad.json", commands, 300)


@pytest.mark.slow
def test_fuzzed_policies(run, loans):
    Path("few.csv").write_text("".join(loans.read_text().splitlines(keepends=True)[:150]))
    command = "train few.csv --target defaulted --ccp-alpha 0.01 --policy bad.toml -o m.json"
    fuzz(loans.with_name("policy.toml").read_text(), mangle_text, "bad.toml", [command], 100)


def saved_by(library, loans):
    module, table = pytest.importorskip(library), pytest.importorskip("pandas").read_csv(loans).dropna()
    X, y = table[["debt_ratio", "arrears", "job"]].astype({"job": "category"}), table.defaulted
    if library == "lightgbm":
        text = module.LGBMClassifier(n_estimators=3, num_leaves=9, verbose=-1).fit(X, y).booster_.model_to_string()
        text = re.sub(r"\[\w+: .*\]\n", "", text)  # the parameters, which outnumber the trees' lines
    elif library == "xgboost":
        booster = module.XGBClassifier(n_estimators=2, max_depth=3, enable_categorical=True).fit(X, y).get_booster()
        text = booster.save_raw("json").decode()
    else:
        fitted = module.CatBoostClassifier(2, depth=2, verbose=0, allow_writing_files=False).fit(X.iloc[:, :2], y)
        fitted.save_model("good.json", "json")
        text = Path("good.json").read_text()
    return text


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_fuzzed_library_files(run, loans, library):
    mangle = mangle_text if library == "lightgbm" else mangle_json
    fuzz(saved_by(library, loans), mangle, "bad", ["import bad --no-verify -o m.json"], 400)


@pytest.mark.parametrize(
    ("library", "old", "new", "status"),
    [
        ("lightgbm", "tree_sizes=", "tree_sizes=9", 0),
        ("lightgbm", "\nparameters:\n", "\nparameters:\nx\n", 0),
        ("lightgbm", "num_cat=", "num_cat=9999999999", 2),
        ("xgboost", '"iteration_indptr":[0', '"iteration_indptr":[-1', 2),
        ("xgboost", '"sorted_idx":[', '"sorted_idx":[7', 2),
        ("xgboost", '"offsets":[0', '"offsets":[99', 2),
        ("xgboost", '"categories_segments":[0', '"categories_segments":[70', 2),
    ],
)
@pytest.mark.slow
def test_damage_that_would_crash_the_library_does_not_reach_it(run, loans, library, old, new, status):
    text = saved_by(library, loans)
    assert old in text
    Path("bad").write_text(text.replace(old, new))
    run("import", "bad", "-o", "m.json", status=status)


def test_a_library_that_crashes_gets_one_line(run, loans, monkeypatch):
    Path("m.txt").write_text(saved_by("lightgbm", loans))
    Path("lightgbm.py").write_text("import os; os._exit(139)")
    monkeypatch.syspath_prepend(Path.cwd())
    [line] = run("import", "m.txt", "-o", "m.json", status=2).stderr.splitlines()
    assert "m.txt crashed its own library" in line
    assert not Path("m.json").exists()
