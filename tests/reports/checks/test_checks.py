import json
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from random_models import random_model

import tree2code
from tree2code.analysis.directions import worst_reversal
from tree2code.cli import main
from tree2code.ir import Feature


def findings(run, data, target, *options, status=None, policy=()):
    run("train", data, "--target", target, "-o", "m.json", *options)
    report = json.loads(run("check", "m.json", data, "--json", *policy, status=status).stdout)
    return [f"{each['level']} {each['check']}: {each['message']}" for each in report["findings"]]


@pytest.mark.parametrize(
    ("file", "target", "options", "expected"),
    [
        ("credit/lgd.csv", "lgd_time", [], "failure leak: Recovery_rate"),
        (
            "credit/taiwan-default.csv",
            "default payment next month",
            ["--keep", "ID"],
            "failure identifier: ID",
        ),
        ("general/titanic.csv", "Survived", ["--keep", "PassengerId"], "failure identifier: PassengerId"),
    ],
)
@pytest.mark.slow
def test_leaks_and_identifiers_fail(run, shared_data, file, target, options, expected):
    found = findings(run, shared_data / file, target, "--max-depth", 3, *options, status=1)
    assert any(each.startswith(expected) for each in found)


@pytest.mark.parametrize(
    ("file", "target"), [("credit/german-credit.csv", "creditability"), ("general/penguins.csv", "species")]
)
def test_clean_tables_pass(run, shared_data, file, target):
    found = findings(run, shared_data / file, target, status=0)
    assert not [each for each in found if "leak" in each or "identifier" in each]
    assert any("grown again" in each for each in found)


@pytest.mark.slow
def test_hmeq_leans_on_a_blank_and_constraints_mend_its_directions(run, shared_data):
    file = shared_data / "credit" / "hmeq.csv"
    Path("p.toml").write_text("".join(f"[inputs.{name}]\ndirection = 'up'\n" for name in ("DEBTINC", "DELINQ")))
    free = findings(run, file, "BAD", policy=["--policy", "p.toml"], status=1)
    assert any("leans on a blank DEBTINC" in each for each in free)
    assert any(each.startswith("failure direction: As DEBTINC rises") for each in free)
    bound = findings(run, file, "BAD", "--monotone", "DEBTINC=up,DELINQ=up", policy=["--policy", "p.toml"], status=0)
    assert not [each for each in bound if each.startswith("failure direction")]


def test_an_overgrown_tree_with_a_banned_input_fails(run, loans):
    Path("p.toml").write_text("banned = ['Job']\n[inputs.years_employed]\nis_age = true")
    options = ["--ccp-alpha", 0, "--min-samples-leaf", 3]
    failed = {
        each.partition(":")[0]
        for each in findings(run, loans, "defaulted", *options, policy=["--policy", "p.toml"], status=1)
    }
    assert {"failure banned input", "failure overfitting", "failure thin rules", "warning blanking"} <= failed


@pytest.mark.parametrize("seed", range(12))
def test_the_worst_reversal_equals_brute_force(seed):
    features = tuple(Feature(name, whole=True) for name in "abc")
    model = replace(random_model(seed, "regression", splits=7, features=features), base=(0.0,))
    values = np.arange(-0.5, 9.6, 0.5)
    grid = np.array(list(product([*values, np.nan], [*values, np.nan], values)))
    sweeps = model.predict(grid).reshape(-1, len(values))
    expected = (np.maximum.accumulate(sweeps, axis=1) - sweeps).max()
    pair = worst_reversal(model, 2, 1)
    assert (0 if pair is None else -np.diff(model.predict(pair))[0]) == expected
    assert pair is None or (pair[0, 2] < pair[1, 2] and np.array_equal(*pair[:, :2], equal_nan=True))


def test_a_leak_fails_build_as_it_fails_check_and_the_files_are_written(run, loans):
    table = pd.read_csv(loans)[:1500]
    table["recovered"] = table.amount * table.defaulted * (np.arange(len(table)) % 50 > 0)
    table.to_csv("t.csv", index=False)
    command = ("build", "t.csv", "--target", "defaulted", "--ccp-alpha", 0.01, "--to", "python", "-o", "out")
    built = run(*command, status=1)
    assert "Verified: all agree" in built.stdout
    checked = run("check", "out/model.json", "t.csv", status=1).stdout.splitlines()
    assert checked[0].startswith("FAILURE  leak: recovered may have")
    levels = ("FAILURE", "WARNING")
    assert [line for line in built.stderr.splitlines() if line.startswith(levels)] == [
        line for line in checked if line.startswith(levels)
    ]
    report = json.loads(run(*command, "--json", status=1).stdout)
    assert (report["ok"], report["verified"]) == (False, True)


def test_a_policy_that_declares_no_direction_does_not_silence_the_check(run, loans):
    run("train", loans, "--target", "defaulted", "--ccp-alpha", 0.001, "--min-samples-leaf", 60, "-o", "m.json")
    Path("p.toml").write_text("name = 'Loans'")

    def directions(*options):
        report = CliRunner().invoke(main, ["check", "m.json", str(loans), "--json", *options]).stdout
        return [each["message"] for each in json.loads(report)["findings"] if each["check"] == "direction"]

    assert directions("--policy", "p.toml") == directions() != []


def test_findings_say_which_rows_they_count_and_use_labels(loans):
    table = pd.read_csv(loans).assign(recovered=lambda rows: rows.defaulted * rows.amount)
    model = tree2code.train(loans, "defaulted", max_depth=3, ccp_alpha=0)

    def message(check, rows, **options):
        return next(each.message for each in tree2code.check(model, rows, **options).findings if each.check == check)

    assert "among the 4,000 training and holdout rows," in message("blanking", table)
    assert "among the 4,000 training and holdout rows," in message("blanking", table[::-1])
    assert "among the 3,000 unseen rows," in message("blanking", table[:3000])
    assert message("overfitting", table).endswith(" on 1,000 holdout rows.")
    assert "on resamples of the 3,000 training rows" in message("stability", table)

    policy = {"inputs": {"recovered": {"label": "Amount recovered", "reason": "Recovered"}}}
    leaky = tree2code.train(table, "defaulted", holdout=0, max_depth=1, ccp_alpha=0, policy=policy)
    assert leaky.evaluation.findings[0].message.startswith(
        "Amount recovered (the column recovered) may have been filled in after the outcome was known. "
        "In a sample of the training rows, it alone explains 100% of the target."
    )


def test_the_rows_that_show_a_reversal_have_at_most_four_digits():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.uniform(0, 1, 400), "rooms": rng.uniform(0, 1, 400)})
    table["price"] = 123456.789 * (1 + table["size"] - 0.8 * table["size"].between(0.5, 0.7) + table.rooms.round())
    model = tree2code.train(table, "price", max_depth=4, ccp_alpha=0)
    findings = tree2code.check(model, table, policy={"inputs": {"size": {"direction": "up"}}}).findings
    [message] = [
        finding.message for finding in findings if finding.check == "direction" and "As size" in finding.message
    ]
    numbers = re.findall(r"(?<![R\d])\d[\d.,e+]*\d", message)
    assert len(numbers) >= 4
    assert all(len(re.sub("[.,]", "", number).strip("0")) <= 4 and "e" not in number for number in numbers)
