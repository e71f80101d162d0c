"""Ordinary tables pass the checks, and the order of the rows changes no verdict."""

import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import tree2code

pytestmark = pytest.mark.slow


def test_a_draft_has_no_direction_that_would_approve_a_bad_rule(run, shared_data):
    table = pd.read_csv(shared_data / "credit" / "credit-data.csv")
    pd.concat([table[table.Status == "bad"], table[table.Status == "good"].head(1200)]).to_csv("t.csv", index=False)
    run("init", "t.csv", "--target", "Status", "-o", "p.toml")
    run("build", "t.csv", "--target", "Status", "--policy", "p.toml", "--to", "python", "-o", "out")
    # With Income held to its direction, a rule in which 73% are bad was approved.
    inputs = tomllib.loads(Path("p.toml").read_text())["inputs"]
    assert "direction" not in inputs["Income"]
    assert inputs["Seniority"]["direction"] == "down"
    assert tree2code.load("out/model.json").evaluation.outcomes["approve"].rate < 0.3


def test_reordered_training_rows_are_not_taken_for_unseen_ones(run, loans):
    run("train", loans, "--target", "defaulted", "--ccp-alpha", 0, "-o", "m.json")
    pd.read_csv(loans).sample(frac=1, random_state=0).to_csv("shuffled.csv", index=False)

    def on_unseen_rows(file):
        findings = json.loads(run("check", "m.json", file, "--json", status=1).stdout)["findings"]
        return [each for each in findings if each["check"] in ("overfitting", "cut-off")]

    found = on_unseen_rows("shuffled.csv")
    assert found == on_unseen_rows(loans)
    assert (found[0]["level"], found[0]["check"]) == ("failure", "overfitting")
