"""An error names an option as its caller spells it."""

import ast
import inspect
import io
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import tree2code
from tree2code import Tree2CodeError
from tree2code.caller import OPTIONS, SWITCHES, respell
from tree2code.cli import main

COMMAND_OPTIONS = {
    spelling.removeprefix("--"): parameter
    for command in main.commands.values()
    for parameter in command.params
    for spelling in parameter.opts
    if spelling.startswith("--")
}
ONLY_IN_COMMANDS = {"json", "no-verify"}


def test_the_options_that_are_respelled_are_those_of_the_commands():
    assert COMMAND_OPTIONS.keys() - ONLY_IN_COMMANDS == OPTIONS
    assert {name for name in OPTIONS if COMMAND_OPTIONS[name].is_flag} == SWITCHES


def test_no_message_of_the_library_keeps_a_flag():
    package = Path(inspect.getfile(tree2code)).parent
    mentions = 0
    for path in package.rglob("*.py"):
        if path.parent.name == "cli" or path.name == "caller.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                mentions += len(re.findall(r"--[a-z]", node.value))
                left = set(re.findall(r"--([a-z-]+)", respell(node.value))) & OPTIONS
                assert not left or node.value.startswith("`import --categories"), (path, node.value)
    assert mentions > 50


@pytest.mark.parametrize(
    ("message", "in_python"),
    [
        ("Pass --max-depth.", "Pass `max_depth=`."),
        ("Pass --keep to use it.", "Pass `keep=` to use it."),
        ("Pass --task regression otherwise.", 'Pass `task="regression"` otherwise.'),
        ("Pass --keep 'loan id'.", "Pass `keep='loan id'`."),
        ("Pass --decimal . or --decimal ,", 'Pass `decimal="."` or `decimal=","`'),
        ("In that case pass --missing -999.", 'In that case pass `missing="-999"`.'),
        ("The model's column 'a --target b' is empty. Pass --force.", None),
        ("Give a folder that `tree2code compile` wrote.", "Give a folder that `tree2code.compile` wrote."),
    ],
)
def test_respelling(message, in_python):
    assert respell(message) == (in_python or message.replace("--force", "`force=True`"))


@pytest.mark.parametrize(
    ("option", "text", "value"),
    [
        ("max-depth", "0", 0),
        ("holdout", "1", 1.0),
        ("holdout", "nan", np.nan),
        ("seed", "-1", -1),
        ("ccp-alpha", "auto", "auto"),
        ("cutoff", "1.5", 1.5),
        ("cutoff", "approve=yes", "approve=yes"),
        ("monotone", "income=sideways", {"income": "sideways"}),
        ("class-weight", "1=-2", {1: -2}),
        ("decimal", ";", ";"),
    ],
)
def test_a_wrong_value_is_refused_in_the_callers_spelling(run, loans, option, text, value):
    printed = run("train", loans, "--target", "defaulted", "-o", "model.json", f"--{option}={text}", status=2).stderr
    assert printed.startswith(f"Error: --{option} takes ")
    keyword = option.replace("-", "_")
    with pytest.raises(Tree2CodeError, match=f"^`{keyword}=` takes "):
        tree2code.train(loans, "defaulted", **{keyword: value})


def test_notices_and_the_models_own_errors_are_respelled(loans, caplog):
    model = tree2code.train(loans, "defaulted", max_depth=1)
    assert "Left out 'loan_id'" in caplog.text and "Pass `keep=` to use it." in caplog.text
    with pytest.raises(Tree2CodeError, match="Train it with `policy=`"):
        model.decision(pd.read_csv(loans))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, table: tree2code.train(table, "defaulted", maxdepth=2), "nearest name is 'max_depth'"),
        (lambda model, table: tree2code.train(table, table.defaulted), "`target=` takes a column's name"),
        (lambda model, table: tree2code.train(table, None), "`target` is None"),
        (lambda model, table: tree2code.train(table, "defaulted", sheet="a"), "are for files"),
        (lambda model, table: tree2code.train(table, "defaulted", policy={"cutof": 1}), "unknown field `cutof`"),
        (lambda model, table: tree2code.predict(table, model), "Expected a model or its path, not a DataFrame"),
        (lambda model, table: tree2code.predict(model, table.to_numpy()), "not a ndarray"),
        (lambda model, table: tree2code.predict(model, table.drop(columns="job")), "The frame has no column 'job'"),
        (lambda model, table: tree2code.predict(model, table.assign(rule_id=1), key="rule_id"), "name of an output"),
        (lambda model, table: tree2code.predict("absent.json", table), "absent.json: No such file"),
        (lambda model, table: tree2code.predict(model, table, output=io.StringIO()), "open the file with 'wb'"),
        (lambda model, table: tree2code.predict(model, table.iloc[:, [0, *range(9)]]), "columns called 'loan_id'"),
        (lambda model, table: tree2code.predict(model, table.iloc[0].to_dict()), "for each row"),
        (lambda model, table: tree2code.compile(model, "out", force="no"), "`force=` takes True or False"),
        (lambda model, table: tree2code.predict(model, duckdb.from_df(table)), "Fetch them into a pandas"),
        (lambda model, table: tree2code.load(model, np.ones((2, 6)), target="y"), "Give them as a frame"),
        (lambda model, table: tree2code.emit(model, "sql", dialekt=""), "nearest name is 'dialect'"),
        (lambda model, table: tree2code.Scorer(model), "Scorer takes a Model"),
        (lambda model, table: tree2code.explain(model, table), "either `row=` or `node=`"),
        (lambda model, table: tree2code.monitor(tree2code.train(table[:99], "defaulted")), "`database=` and `table=`"),
        (lambda model, table: tree2code.load(model, cutoff=0), "`cutoff=` needs real rows"),
        (lambda model, table: tree2code.verify(model.parent, dialect="mysql"), "Leave out `dialect=`"),
    ],
)
def test_mistakes_get_one_line(loan_model, loans, call, message):
    with pytest.raises(Tree2CodeError, match=re.escape(message)) as raised:
        call(loan_model, pd.read_csv(loans))
    assert "\n" not in str(raised.value)


def test_no_output_replaces_an_input(loans, loan_model, tmp_path):
    table = tmp_path / "loans.csv"
    table.write_bytes(loans.read_bytes())
    for write in (
        lambda: tree2code.train(table, "defaulted", output=table),
        lambda: tree2code.predict(loan_model, table, output=str(table)),
        lambda: tree2code.monitor(loan_model, table, output=table),
        lambda: tree2code.init(table, "defaulted", output=table),
    ):
        with pytest.raises(Tree2CodeError):
            write()
    assert table.read_bytes() == loans.read_bytes()


def test_monitoring_a_database_refuses_marks_for_missing_values(loan_model):
    with pytest.raises(Tree2CodeError, match="`missing=` applies to a file"):
        tree2code.monitor(loan_model, emit_sql="sqlite", missing="-1")
