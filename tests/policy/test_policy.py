"""Decisions and reasons: against brute force, and on every backend."""

import io
import json
import random
import re
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from random_models import FEATURES, random_model, random_rows
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code import Tree2CodeError
from tree2code.analysis.sample import EncodedTable
from tree2code.analysis.shapley import shapley_values
from tree2code.backends import BACKENDS, Options, generate
from tree2code.derivation import derive
from tree2code.ir import LEAF, Feature, Model, Tree
from tree2code.ir.policy import Policy
from tree2code.policy.files import read_policy
from tree2code.verification import verify_files

POLICY = Path(__file__).parents[2] / "examples" / "policy.toml"


def test_shapley_values_of_the_worked_case():
    arrays = [0, LEAF, 1, LEAF, LEAF], [0.5] * 5, [1, LEAF, 3, LEAF, LEAF], [2, LEAF, 4, LEAF, LEAF]
    tree = Tree(*arrays, [False] * 5, [False] * 5, np.array([[0, 0.1, 0, 0.5, 0.8]]).T)
    model = Model((Feature("ratio"), Feature("arrears")), (tree,), (0.0,))
    assert shapley_values(model, tree, tree.value[:, 0], np.ones((1, 2)), np.zeros((1, 2)), [0, 1])[0] == pytest.approx(
        [0.55, 0.15]
    )


@pytest.mark.parametrize("factor_of", [[0, 1, 2, 3], [0, 1, 0, 2]])
@pytest.mark.parametrize("seed", range(4))
def test_shapley_values_equal_brute_force(seed, factor_of):
    model = random_model(seed, "regression", splits=10, features=(FEATURES[0], *FEATURES[3:6]))
    model, rows = replace(model, base=(0.0,)), random_rows(seed, model, 20)
    orders = list(permutations(range(max(factor_of) + 1)))
    expected = np.zeros((5, len(orders[0])))
    for at, row in enumerate(rows[:5]):
        for order in orders:
            mixed = rows[5:].copy()
            for factor in order:
                before, columns = model.predict(mixed).mean(), np.equal(factor_of, factor)
                mixed[:, columns] = row[columns]
                expected[at, factor] += (model.predict(mixed).mean() - before) / len(orders)
    found = shapley_values(model, model.only_tree, model.only_tree.value[:, 0], rows[:5], rows[5:], factor_of)
    assert np.allclose(found, expected, rtol=0, atol=1e-12)


def with_policy(seed):
    """A random tree, with every part of a policy and awkward words throughout."""
    model = replace(random_model(seed, splits=8), positive=1)
    inputs = {f.name: {"label": f"{f.name} */ <b>", "reason": f'="{f.name}" is\n--bad', "code": "|"} for f in FEATURES}
    for name in ("income", "job", "branch"):
        inputs[name] |= {
            "when_missing": "reason",
            "missing_reason": f"No {name}'s",
            "group": "shared" if name != "job" else None,
        }
    inputs["arrears"] |= {"special": {9: "never", 0: 'a "clean" file'}, "unit": "%"}
    overrides = [
        {
            "when": [
                {"column": "income", "above": -0.5, "at_most": 0},
                {"column": "job", "one_of": ["Köln"], "missing": True},
            ],
            "decision": "decline",
            "reason": "Fraud?",
        },
        {
            "when": [{"column": "opened", "at_most": "2022-02-01", "missing": True}],
            "decision": "approve",
            "owner": "</li>",
        },
        {
            "when": [{"column": "arrears", "missing": True}, {"column": "branch", "one_of": [30, 7]}],
            "decision": "refer",
        },
    ]
    policy = msgspec.convert({"decision": {"cutoff": 0.6}, "inputs": inputs, "overrides": overrides}, Policy)
    rows = random_rows(seed, model, 3000)
    return derive(model, EncodedTable(rows), policy, policy.decision), rows


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3))])
@pytest.mark.slow
def test_every_backend_gives_the_decision_and_the_reasons(seed, tmp_path):
    model, rows = with_policy(seed)
    model.save(tmp_path / "m.json")
    model = tree2code.load(tmp_path / "m.json")
    report = tree2code.verify(model, rows[:300])
    assert report.ok, str(report)
    decided = pd.DataFrame(model.decision(rows))
    fraud = (rows[:, 0] > -0.5) & (rows[:, 0] <= 0) & ~(rows[:, 5] != 4) | (
        (rows[:, 0] > -0.5) & (rows[:, 0] <= 0) & np.isnan(rows[:, 5])
    )
    assert (decided.reason_1 == "Fraud?").tolist() == fraud.tolist()
    assert set(decided.decision[~fraud & ~(rows[:, 4] > 19024)]) == {"APPROVE"}
    for at, feature in enumerate(FEATURES):
        if feature.name not in ("income", "branch"):
            untrue = decided[np.isnan(rows[:, at])] == f'="{feature.name}" is\n--bad'
            assert not untrue.to_numpy().any()
    assert set(decided.decision) == {"APPROVE", "DECLINE", "REFER"}


@pytest.mark.parametrize(
    "file",
    [
        "model.c",
        "model_fast.c",
        "model.py",
        "model.sqlite.sql",
        "model.duckdb.sql",
        "rules.txt",
        "rules.html",
        "rules.md",
        "rules.csv",
    ],
)
@pytest.mark.slow
def test_an_edited_reason_is_caught(file, tmp_path):
    model, _ = with_policy(1)
    backend = next(name for name in BACKENDS if file in generate(model, [name], Options()))
    for name, text in generate(model, [backend], Options()).items():
        (tmp_path / name).write_bytes((text.replace("--bad", "--bed") if name == file else text).encode())
    report = verify_files(model, tmp_path, [backend], Options())
    assert [outcome.label for outcome in report.outcomes if outcome.mismatches] == [file]


@pytest.mark.slow
def test_the_walk_through(run, loans):
    run("init", loans, "--target", "defaulted", "-o", "draft.toml")
    assert read_policy(Path("draft.toml")).for_input("debt_ratio").direction == "up"
    assert "may hold your edits" in run("init", loans, "--target", "defaulted", "-o", "draft.toml", status=2).stderr
    run("train", loans, "--target", "defaulted", "--policy", "draft.toml", "-o", "draft.json")
    run("build", loans, "--target", "defaulted", "--policy", POLICY, "-o", "out")
    scores = pd.read_csv(io.StringIO(run("predict", "out/model.json", loans).stdout))
    assert list(scores)[3:] == ["decision", "reason_1", "reason_2", "reason_3", "reason_4"]
    assert (scores.probability[scores.decision == "DECLINE"] > 0.3).all()
    row = int(np.flatnonzero(scores.decision == "DECLINE")[0])
    text = run("explain", "out/model.json", loans, "--row", row + 1).stdout
    assert f"Debt-to-income ratio (%) is {pd.read_csv(loans).debt_ratio[row]:g} " in text
    assert f"Reason 1: {scores.reason_1[row]}" in text
    assert "purpose" not in [feature.name for feature in tree2code.load("out/model.json").features]
    assert "compliant" not in Path("out/rules.html").read_text(encoding="utf-8").lower()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cutof = 0.3", "unknown field `cutof`"),
        ("format = 2", "format"),
        ("[decision]\ncutoff = 3", "decision.cutoff"),
        ("[decision]\ncutoff = 0.3\nrecall = 0.5", "more than one way"),
        ("[inputs.arears]\nlabel = 'x'", "nearest name is 'arrears'"),
        ("banned = ['sex']", "no column 'sex'"),
        ("[decision]\ncutoff = 0.3", r"Rule \d declines because of '\w+'"),
        (
            "[[overrides]]\ndecision = 'refer'\nwhen = [{column = 'job', above = 1}]\n[decision]\ncutoff = 1",
            "needs one_of",
        ),
        (
            "[[overrides]]\ndecision = 'refer'\nwhen = [{column = 'job', one_of = ['Spy']}]\n[decision]\ncutoff = 1",
            "'Spy'",
        ),
    ],
)
def test_faults_in_a_policy_are_named(run, loans, text, message):
    Path("p.toml").write_text(text)
    options = ["--target", "defaulted", "--policy", "p.toml", "--ccp-alpha", 0.003, "-o", "m.json"]
    assert re.search(message, run("train", loans, *options, status=2).stderr)
    assert not Path("m.json").exists()


def test_a_mangled_policy_is_read_or_refused(tmp_path):
    rng, content, refused = random.Random(0), POLICY.read_bytes(), 0
    for _ in range(400):
        at = rng.randrange(len(content))
        (tmp_path / "p").write_bytes(
            content[:at] + rng.choice([b"", b"[", b'"', b"\xff", b"=", b"9e999", b"\n"]) + content[at + 1 :]
        )
        try:
            read_policy(tmp_path / "p")
        except Tree2CodeError:
            refused += 1
    assert 100 < refused < 400


def test_an_imported_tree_takes_a_policy_and_tidy_thresholds(run, loans):
    table = pd.read_csv(loans)
    fitted = DecisionTreeClassifier(max_depth=2).fit(table[["debt_ratio", "arrears"]], table.defaulted)
    tree2code.convert(fitted).save("tree.json")
    Path("p.toml").write_text("[inputs.debt_ratio]\nreason = 'Debts'\n[inputs.arrears]\nreason = 'Arrears'")
    run(
        "import",
        "tree.json",
        "--data",
        loans,
        "--target",
        "defaulted",
        "--policy",
        "p.toml",
        "--tidy",
        "-o",
        "m.json",
    )
    model = tree2code.load("m.json")
    assert np.array_equal(model.predict_proba(table), fitted.predict_proba(table[["debt_ratio", "arrears"]]))
    assert max(len(repr(each)) for each in model.only_tree.threshold.tolist()) <= 5
    assert "Debts" in set(model.decision(table)["reason_1"])


def test_an_ensembles_contributions_add_up(run):
    model = random_model(0, "logistic", 6, features=FEATURES[:4])
    model.save("m.json")
    pd.DataFrame(rows := random_rows(0, model), columns=[f.name for f in model.features]).to_csv("t.csv", index=False)
    facts = json.loads(run("explain", "m.json", "t.csv", "--row", 3, "--json").stdout)
    assert facts["reference_score"] + sum(facts["contributions"].values()) == pytest.approx(
        model.predict_raw(rows)[2, 0], abs=1e-12
    )
    assert "has 200 rows" in run("explain", "m.json", "t.csv", "--row", 201, status=2).stderr


def test_the_first_question_is_worked_out(run, loans):
    twelve = loans.with_name("twelve_applications.csv")
    run("train", twelve, "--target", "outcome", "--ccp-alpha", 0, "--min-samples-leaf", 1, "-o", "m.json")
    assert "0.9799 - 7/12 x 0.5917 - 5/12 x 0.7219 = 0.3339" in run("explain", "m.json", twelve, "--node", 0).stdout
    gains = [
        json.loads(run("explain", "m.json", twelve, "--node", node, "--json").stdout)["questions"][-1]["gain"]
        for node in (0, 2)
    ]
    assert np.round(gains, 3).tolist() == [0.021, 0.171]
