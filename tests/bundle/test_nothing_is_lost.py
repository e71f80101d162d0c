"""No row and no hand edit is lost, and no copy of the data is left behind."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import pytest

INPUTS = "amount,purpose,income,debt_ratio,arrears,job,years_employed"
SAFE, RISKY = "9000,Car,50000,20,0,Office,5", "9000,Car,50000,60,2,Sales,0"


def classes(result):
    return [line.partition(",")[0] for line in result.stdout.splitlines()[1:]]


def test_a_row_of_empty_cells_gets_a_row_of_scores(run, loan_model):
    Path("new.csv").write_text(f"{INPUTS}\n{SAFE}\n,,,,,,\n\n{RISKY}\n,,,,,,\n")
    result = run("predict", loan_model, "new.csv")
    assert classes(result) == ["0", "0", "1", "0"]
    assert "Scored 2 rows of empty cells" in result.stderr


def test_empty_rows_under_a_table_with_keys_are_no_applicants(run, loan_model):
    Path("new.csv").write_text(
        f"id,{INPUTS}\n1,{SAFE}\n" + ",,,,,,,\n" * 30_000 + f"3,{RISKY}\n" + ",,,,,,,\n" * 30_000
    )
    assert classes(run("predict", loan_model, "new.csv")) == ["0"] * 30_001 + ["1"]


def test_an_empty_row_of_a_workbook_gets_a_row_of_scores(run, loan_model):
    book = openpyxl.Workbook()
    for line in (INPUTS, SAFE, "", RISKY):
        book.active.append(line.split(",") if line else [])
    book.save("new.xlsx")
    assert classes(run("predict", loan_model, "new.xlsx")) == ["0", "0", "1"]


@pytest.mark.parametrize("name", ["rules.md", "model.sqlite.sql"])
def test_a_hand_edit_is_overwritten_only_by_force(run, loan_model, name):
    run("compile", loan_model, "-o", "out")
    file = Path("out", name)
    written = file.read_text(encoding="utf-8")
    file.write_text(f"{written}-- Reviewed\n", encoding="utf-8")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    refusal = run("compile", loan_model, "-o", "out", "--key", "loan_id", status=2).stderr
    assert name in refusal and "--force" in refusal
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    run("compile", loan_model, "-o", "out", "--force")
    assert file.read_text(encoding="utf-8") == written


def test_a_folder_with_a_format_1_model_compiles_in_place(run):
    old = Path(__file__).parents[1] / "importers" / "model_json" / "format_1" / "regression.json"
    run("compile", old, "-o", "out", "--to", "python")
    manifest = json.loads(Path("out/manifest.json").read_text(encoding="utf-8"))
    manifest["sha256"]["model.json"] = hashlib.sha256(old.read_bytes()).hexdigest()
    Path("out/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    Path("out/model.json").write_bytes(old.read_bytes())
    run("compile", "out/model.json", "-o", "out", "--to", "python")
    assert "Verified" in run("verify", "out").stdout


@pytest.mark.parametrize(
    ("name", "old", "new", "constant"),
    [
        ("model.h", "POSITIVE_CLASS 1", "POSITIVE_CLASS 0", "MODEL_POSITIVE_CLASS"),
        ("model.h", "UNSEEN (-1)", "UNSEEN (-2)", "MODEL_UNSEEN"),
        ("model.py", '    "arrears",\n', "", "INPUTS"),
    ],
)
def test_the_constants_that_callers_use_are_verified(run, loan_model, name, old, new, constant):
    run("compile", loan_model, "-o", "out", "--to", "python" if name == "model.py" else "c")
    file, manifest = Path("out", name), json.loads(Path("out/manifest.json").read_text(encoding="utf-8"))
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))
    manifest["sha256"][name] = hashlib.sha256(file.read_bytes()).hexdigest()
    Path("out/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    printed = run("verify", "out", status=1).stdout
    assert constant in printed and "Verified" not in printed


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 0.3, 0.8])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_command_while_it_reads_leaves_nothing(loans, tmp_path, stop, delay):
    header, _, rows = loans.read_text(encoding="utf-8").partition("\n")
    (tmp_path / "large.csv").write_text(f"{header}\n{rows * 600}", encoding="utf-8")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "tree2code", "train", "large.csv", "--target", "defaulted", "-o", "model.json"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not any(scratch.glob("*/body")) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(delay)
        process.send_signal(stop)
        error = process.communicate()[1]
    assert (process.returncode, error) == (130, b"Error: Interrupted. Earlier output is unchanged.\n")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["large.csv", "scratch"]
