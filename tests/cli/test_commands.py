import io
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import tree2code
from tree2code.cli import main


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.slow
def test_build_on_hmeq_verifies_every_backend_on_every_row(run, shared_data):
    report = json.loads(run("build", shared_data / "credit/hmeq.csv", "--target", "BAD", "-o", "out", "--json").stdout)
    assert report["ok"]
    assert report["coverage"]["real_rows"] == 5960
    assert report["coverage"]["leaves_reached"] == report["model"]["leaves"]
    assert {"model.c", "model_fast.c", "model.py", "model.sqlite.sql", "model.duckdb.sql", "rules.txt"} <= {
        outcome["label"] for outcome in report["outcomes"] if outcome["rows"] > 5960
    }


def test_build_is_train_then_compile_and_gives_the_same_bytes(run, loans):
    result = run("build", loans, "--target", "Defaulted", "-o", "built")
    assert "Left out 'loan_id'" in result.stderr
    assert "Positive class: 1" in result.stdout
    run("train", loans, "--target", "defaulted", "-o", "compiled/model.json", "--jobs", 2)
    run("compile", "compiled/model.json", "-o", "compiled")
    Path("built/verification.html").unlink()
    assert contents("built") == contents("compiled")


def test_predict_the_view_and_the_model_agree(run, loans, loan_model):
    run("compile", loan_model, "--to", "sql", "--dialect", "sqlite", "--key", "loan_id", "-o", "out")
    scores = pd.read_csv(
        io.StringIO(run("predict", loan_model, loans, "--key", "loan_id").stdout),
        float_precision="round_trip",
    )
    table = pd.read_csv(loans)
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("loans", database)
        database.executescript(Path("out/model.sqlite.sql").read_text(encoding="utf-8"))
        assert scores.equals(pd.read_sql("SELECT * FROM loans_scored", database))
    assert list(scores) == ["loan_id", "prediction", "probability", "rule_id"]
    assert scores.probability.tolist() == tree2code.load(loan_model).predict_proba(table)[:, 1].tolist()


@pytest.mark.parametrize(
    ("target", "columns"),
    [
        ("amount", ["prediction"]),
        (
            "purpose",
            [
                "prediction",
                "probability_Car",
                "probability_Debt consolidation",
                "probability_Home improvement",
            ],
        ),
    ],
)
def test_regression_and_many_classes(run, loans, target, columns):
    run("build", loans, "--target", target, "--max-depth", 3, "--ccp-alpha", 0, "-o", "out")
    run("predict", "out/model.json", "-", "-o", "scores.csv", input=loans.read_bytes())
    assert list(pd.read_csv("scores.csv")) == [*columns, "rule_id"]
    assert run("show", "out/model.json").stdout.count("-> R") == 8


def test_training_options_reach_the_tree(run, loans):
    options = ["--drop", "job,purpose", "--positive", 0, "--class-weight", "balanced", "--holdout", 0]
    options += ["--monotone", "debt_ratio=down", "--min-samples-leaf", 50, "--criterion", "gini"]
    facts = json.loads(run("train", loans, "--target", "defaulted", "-o", "m.json", "--json", *options).stdout)
    assert facts["inputs"] == ["amount", "income", "debt_ratio", "arrears", "years_employed"]
    assert "holdout" not in facts
    model = tree2code.load("m.json")
    assert model.only_tree.counts.rows.min() >= 50
    repaid = model.predict_proba([[1e4, 4e4, ratio, 0, 5] for ratio in range(70)])[:, 0].tolist()
    assert repaid == sorted(repaid, reverse=True) != sorted(repaid)


def test_train_names_a_failed_check_and_still_succeeds(run, loans):
    pd.read_csv(loans).eval("written_off = defaulted * amount").to_csv("leaky.csv", index=False)
    result = run("train", "leaky.csv", "--target", "defaulted", "-o", "m.json")
    assert "FAILURE  leak: written_off may have" in result.stderr


def test_verify_tells_a_mismatch_from_an_edit_from_a_failure(run, loans, loan_model, monkeypatch):
    run("compile", loan_model, "--to", "c,python", "-o", "out")
    assert "4,000 real rows" in run("verify", "out", "--data", loans).stdout
    with monkeypatch.context() as patch:
        patch.setenv("CC", "false")
        assert "COULD NOT RUN" in run("verify", "out", status=2).stdout
    file = Path("out/model.py")
    file.write_text(file.read_text() + "# a remark\n")
    assert "model.py has changed since compiled" in run("verify", "out", status=1).stdout
    file.write_text(file.read_text().replace("return 1  # rule", "return 2  # rule"))
    assert "rule_id is 2, and the model says 1" in run("verify", "out", status=1).stdout


def test_compiling_again_replaces_only_our_own_files(run, loan_model):
    run("compile", loan_model, "-o", "out")
    Path("out/notes.txt").write_text("mine")
    run("compile", loan_model, "--to", "python", "-o", "out")
    assert set(contents("out")) == {"manifest.json", "model.json", "model.py", "notes.txt"}
    Path("out/model.c").write_text("mine")
    before = contents("out")
    assert "model.c was not written by tree2code" in run("compile", loan_model, "-o", "out", status=2).stderr
    assert contents("out") == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("build loans.csv --target defaultd -o out", "nearest name is 'defaulted'"),
        ("build empty.csv --target y -o out", "empty.csv"),
        ("build absent.csv --target y -o out", "absent.csv"),
        ("build loans.csv --target defaulted -o out --to pyhton", "nearest name is 'python'"),
        ("build loans.csv --target defaulted -o out --name 1st", "cannot start a C symbol"),
        ("build loans.csv --target defaulted -o out --ccp-alpha nan", "--ccp-alpha"),
        ("build loans.csv --target defaulted -o out --positive 7", "no class '7'"),
        ("train loans.csv --target defaulted -o loans.csv", "is an input"),
        ("compile cut.json -o out", "cut.json is damaged"),
        ("compile model.json -o loans.csv", "is a file"),
        ("show absent.json", "absent.json"),
        ("verify .", "no manifest.json"),
        ("predict model.json narrow.csv", "no column 'income'"),
        ("predict model.json late.csv", "'amount'"),
        ("predict model.json late.csv -o cut.json", "'amount'"),
        ("predict model.json loans.csv -o model.json", "is an input"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, loans, loan_model, command, message):
    shutil.copy(loans, ".")
    shutil.copy(loan_model, ".")
    Path("empty.csv").touch()
    Path("cut.json").write_bytes(loan_model.read_bytes()[:900])
    Path("narrow.csv").write_text("amount,purpose\n1,Car\n")
    Path("late.csv").write_text(loans.read_text() + "1,lots,Car,1,1,1,Sales,1,0\n")
    before = contents(".")
    result = run(*command.split(), status=2)
    assert message in result.stderr
    assert (len(result.stderr.splitlines()), result.stdout) == (1, "")
    assert contents(".") == before


def test_labels_and_keys_stay_text_in_a_spreadsheet(run):
    Path("t.csv").write_text("key,x,y\n" + "@a,1,=1+1\n-5,2,-\n" * 10)
    run("train", "t.csv", "--target", "y", "--drop", "key", "-o", "m.json")
    lines = run("predict", "m.json", "t.csv", "--key", "key").stdout.splitlines()
    assert [line.split(",")[:2] for line in lines[1:3]] == [["'@a", "'=1+1"], ["-5", "-"]]


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(run, command):
    assert f"Example:\n    tree2code {command} " in run(command, "--help").stdout


@pytest.mark.slow
def test_the_commands_do_not_import_scikit_learn(loans, tmp_path):
    command = ["-X", "importtime", "-m", "tree2code", "build", loans, "--target", "defaulted", "-o", tmp_path]
    imports = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stderr
    assert " duckdb\n" in imports
    assert " sklearn\n" not in imports
