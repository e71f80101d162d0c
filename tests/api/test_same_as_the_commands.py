"""Each function gives what its command gives, from a path or from a frame of any library."""

import inspect
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from lightgbm import LGBMClassifier

import tree2code
from tree2code import api
from tree2code.caller import respell
from tree2code.cli import main

READERS = {"pandas": pd.read_csv, "polars": pl.read_csv, "arrow": pyarrow.csv.read_csv}


@pytest.fixture(scope="module")
def policy(loans):
    return loans.with_name("policy.toml")


@pytest.fixture(scope="module")
def model_file(loans, policy, tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "model.json"
    tree2code.train(loans, target="defaulted", policy=policy, output=path)
    return path


@pytest.fixture(scope="module")
def model(model_file):
    return tree2code.load(model_file)


@pytest.fixture(scope="module", params=READERS)
def frame(request, loans):
    return READERS[request.param](loans)


def scores_of(model, table):
    written = io.BytesIO()
    tree2code.predict(model, table, output=written)
    return written.getvalue()


def test_every_option_of_every_command_is_a_keyword():
    for name, command in main.commands.items():
        function = api.import_file if name == "import" else getattr(tree2code, name)
        options = {parameter.name for parameter in command.params} - {"as_json", "folder"}
        assert options <= set(inspect.signature(function).parameters), name
    of_import = set(inspect.signature(api.import_file).parameters) - {"file", "output", "no_verify"}
    assert of_import <= set(inspect.signature(tree2code.load).parameters)
    assert of_import - {"trust_pickle"} <= set(inspect.signature(tree2code.convert).parameters)


def test_train_saves_the_commands_bytes(run, loans, policy, model_file, tmp_path):
    printed = run("train", loans, "--target", "defaulted", "--policy", policy, "-o", "model.json", "--json").stdout
    assert (tmp_path / "model.json").read_bytes() == model_file.read_bytes()
    assert json.loads(printed).items() <= tree2code.show(model_file).to_dict().items()


def test_training_options_mean_what_they_do_in_the_command(run, loans, tmp_path):
    run(
        *("train", loans, "--target", "defaulted", "-o", "command.json", "--max-depth", 3, "--drop", "job,amount"),
        *("--class-weight", "0=1,1=2.5", "--monotone", "income=down", "--cutoff", "recall=0.6", "--seed", 4),
    )
    tree2code.train(
        loans,
        "defaulted",
        output="function.json",
        max_depth=np.int64(3),
        drop=pd.Index(["job", "amount"]),
        class_weight={"0": 1.0, "1": 2.5},
        monotone={"income": -1},
        cutoff="recall=0.6",
        seed=4,
    )
    assert (tmp_path / "function.json").read_bytes() == (tmp_path / "command.json").read_bytes()


def test_a_frame_trains_the_files_model(frame, loans, policy, model):
    from_frame = tree2code.train(frame, target="defaulted", policy=policy)
    assert from_frame.features == model.features
    assert scores_of(from_frame, loans) == scores_of(model, loans)
    assert tree2code.show(from_frame).to_dict()["rules"] == tree2code.show(model).to_dict()["rules"]


def test_predict_gives_the_commands_columns_in_the_callers_library(run, frame, loans, model, model_file):
    printed = run("predict", model_file, loans, "--key", "loan_id").stdout
    expected = pd.read_csv(io.StringIO(printed), converters={"probability": float})
    scores = tree2code.predict(model, frame, key="loan_id")
    assert type(scores) is type(frame)
    scores = scores if isinstance(scores, pd.DataFrame) else scores.to_pandas()
    assert list(scores) == list(expected)
    for name in expected:
        assert scores[name].isna().tolist() == expected[name].isna().tolist()
        assert scores[name].dropna().tolist() == expected[name].dropna().tolist()


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("check", [], {}),
        ("monitor", ["--by", "job"], {"by": "job"}),
        ("explain", ["--row", 5], {"row": 5}),
        ("explain", ["--node", 0], {"node": 0}),
    ],
)
def test_reports_are_what_the_command_prints(run, loans, model, model_file, name, arguments, keywords):
    result = getattr(tree2code, name)(model, pl.read_csv(loans), **keywords)
    status = 0 if result.ok else 1
    assert result.to_dict() == json.loads(run(name, model_file, loans, *arguments, "--json", status=status).stdout)
    printed = run(name, model_file, loans, *arguments, status=status).stdout
    if name == "monitor":  # its text names the files, and spells an option as its caller does
        result, printed = tree2code.monitor(model_file, loans, **keywords), respell(printed)
    assert f"{result}\n" == printed


def test_diff_is_ok_only_if_the_models_decide_alike(run, loans, policy, model, model_file):
    table = pd.read_csv(loans)
    stump = tree2code.train(table, "defaulted", policy=policy, max_depth=1, cutoff=0.5, output="stump.json")
    changed = tree2code.diff(model, stump, table)
    assert changed.to_dict() == json.loads(
        run("diff", model_file, "stump.json", "--data", loans, "--json", status=1).stdout
    )
    assert not changed.ok
    assert tree2code.diff(model, model_file).ok


def test_monitor_is_not_ok_on_shifted_rows(loans, model):
    table = pd.read_csv(loans)
    assert tree2code.monitor(model, table).ok
    shifted = tree2code.monitor(model, table.assign(debt_ratio=table.debt_ratio + 10))
    assert not shifted.ok
    assert any("ratio" in alert.message.lower() for alert in shifted.alerts)


def test_build_is_not_ok_with_a_leak(loans, tmp_path, caplog):
    table = pd.read_csv(loans).head(600)
    built = tree2code.build(table.assign(written_off=table.defaulted), "defaulted", tmp_path, to="python")
    assert (built.ok, built.verification.ok, built.to_dict()["verified"]) == (False, True, True)
    assert "FAILURE" in caplog.text and "written_off" in caplog.text
    assert not tree2code.check(built.model, table.assign(written_off=table.defaulted)).ok


def test_compile_writes_the_commands_folder_and_verify_runs_it(run, loans, model, model_file, tmp_path):
    run("compile", model_file, "-o", "command", "--to", "python,sql", "--dialect", "sqlite", "--key", "loan_id")
    written = tree2code.compile(model, "function", to=["sql", "python"], dialect="sqlite", key="loan_id")
    for name in written.files:
        assert (tmp_path / "function" / name).read_bytes() == (tmp_path / "command" / name).read_bytes()
    assert tree2code.emit(model_file, "python") == (tmp_path / "command" / "model.py").read_text(encoding="utf-8")
    assert tree2code.self_test(model_file) == tree2code.self_test(model)
    verification = tree2code.verify("function", data=pd.read_csv(loans))
    assert verification.to_dict() == json.loads(run("verify", "command", "--data", loans, "--json").stdout)
    assert verification.ok and verification.coverage.real_rows == 4000
    assert verification.outcomes[0].rows == verification.coverage.derived_rows + 4000

    code = tmp_path / "function" / "model.py"
    code.write_text(code.read_text().replace("42.95", "43.95"))
    assert not tree2code.verify("function").ok


def test_convert_with_rows_is_the_commands_import(run, loans, tmp_path):
    table = pd.read_csv(loans)
    inputs = table[["income", "debt_ratio", "arrears"]]
    fitted = LGBMClassifier(n_estimators=1, num_leaves=5, verbose=-1).fit(inputs, table.defaulted)
    fitted.booster_.save_model(tmp_path / "lightgbm.txt")
    (tmp_path / "policy.toml").write_text(
        "positive = 1\n[decision]\napproval_rate = 0.7\n"
        + "".join(f'[inputs.{name}]\nreason = "Because of {name}"\n' for name in inputs)
    )
    options = ("--data", loans, "--target", "defaulted", "--policy", "policy.toml", "--no-verify")
    run("import", "lightgbm.txt", *options, "-o", "command.json")

    tree2code.load("lightgbm.txt", data=loans, target="defaulted", policy="policy.toml").save("function.json")
    assert (tmp_path / "function.json").read_bytes() == (tmp_path / "command.json").read_bytes()
    converted = tree2code.convert(fitted, data=table, target="defaulted", policy="policy.toml")
    assert scores_of(converted, table) == scores_of("command.json", loans)
    assert b"DECLINE" in scores_of(converted, table)
    assert tree2code.verify(tree2code.load("lightgbm.txt"), table, source="lightgbm.txt", to=[]).ok


def test_a_policy_may_be_built_in_python_or_drafted(run, loans, tmp_path):
    table = pd.read_csv(loans).head(1000)
    referral = {"when": [{"column": "job", "missing": True}], "decision": "refer"}
    reasons = {name: {"reason": f"Because of {name}"} for name in table.columns[1:-1]}
    decision = {"cutoff": np.float64(0.2), "decline": "NO"}
    policy = tree2code.Policy(decision=decision, inputs=reasons, overrides=[referral])
    scores = tree2code.predict(tree2code.train(table, "defaulted", policy=policy), table)
    assert set(scores.decision[table.job.isna()]) == {"REFER"}
    assert set(scores.decision[table.job.notna() & (scores.probability <= 0.2)]) == {"APPROVE"}
    assert "NO" in set(scores.decision)

    draft = tree2code.init(table, "defaulted", output="draft.toml")
    assert (tmp_path / "draft.toml").read_text() == draft.text
    from_draft, from_file = (tree2code.train(table, "defaulted", policy=given) for given in (draft, "draft.toml"))
    assert from_draft.policy == from_file.policy and from_draft.decisions
