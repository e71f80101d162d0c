"""What the sheet says around its rules is true of the model, by counting the rows again."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tree2code
from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.backends import Options, generate
from tree2code.backends.sheet.rules import describe_rules
from tree2code.cli import main

ORDER = ("APPROVE", "DECLINE", "REFER")


@pytest.fixture(scope="module")
def example(loans, tmp_path_factory):
    """The example's model, its training rows with their rules and decisions, its holdout rows, and its sheets."""
    path = tmp_path_factory.mktemp("example") / "model.json"
    options = ["--target", "defaulted", "--policy", str(loans.with_name("policy.toml")), "-o", str(path)]
    CliRunner().invoke(main, ["train", str(loans), *options], catch_exceptions=False)
    model, table = tree2code.load(path), pd.read_csv(loans)
    held = Sample.of_table(model, EncodedTable(model.encode(table), table.defaulted.to_numpy(float))).out_of_sample
    table = table.assign(rule=model.rule_id(table), decision=model.decision(table)["decision"])
    return model, table[~held], table[held], generate(model, ["rules"], Options())


def test_each_card_gives_the_split_of_its_decisions(example):
    _, training, _, sheets = example
    headlines = re.findall(r'class="headline">(.*?);', sheets["rules.html"])
    for rule, rows in training.groupby("rule"):
        counts = [(word, (rows.decision == word).sum()) for word in ORDER if word in set(rows.decision)]
        if len(counts) == 1:
            assert headlines[rule - 1] == counts[0][0]
            continue
        assert headlines[rule - 1] == ", ".join(f"{count:,} {word}" for word, count in counts)
        split = " and ".join(f'{count:,} "{word}"' for word, count in counts)
        assert split in sheets["rules.txt"]
        assert split in sheets["rules.md"]
        assert split.replace('"', '""') in sheets["rules.csv"]


def test_the_reasons_table_says_what_happens_to_a_gap(run, loans):
    reasons = "".join(f"inputs.{name}.reason = 'Bad {name}'\n" for name in ("debt_ratio", "arrears", "job"))
    Path("p.toml").write_text(f"{reasons}decision.cutoff = 0.3")
    options = ["--drop", "amount,income,years_employed,purpose", "--holdout", 0, "--ccp-alpha", 0.002]
    run("train", loans, "--target", "defaulted", "--policy", "p.toml", *options, "-o", "m.json")
    model, table = tree2code.load("m.json"), pd.read_csv(loans)
    counts = pd.Series(model.decision(table[table.job.isna()])["decision"]).value_counts()
    [line] = [line for line in tree2code.emit(model, "rules").split("\n") if '"Bad job"  ' in line]
    assert counts["APPROVE"] > 50
    assert all(f'"{word}" ({count} row' in line for word, count in counts.items())


def test_the_cut_off_table_goes_by_rule_and_count(example):
    _, _, holdout, sheets = example
    table = sheets["rules.txt"].partition("CUT-OFF TABLE")[2].partition("EFFECT OF")[0]
    assert "The model's cut-off, 30%, " in table
    lines = re.findall(r"^  (?:R1 to )?R(\d+)( \[the cut-off\])? +([\d,]+) +\S+% +(\d+) +(\S+)%", table, re.MULTILINE)
    assert [int(last) for last, *_ in lines] == sorted(set(holdout.rule))
    for last, mark, rows, bad, rate in lines:
        approved = holdout[holdout.rule <= int(last)]
        assert (rows, rate) == (f"{len(approved):,}", f"{100 * approved.defaulted.mean():.1f}")
        assert int(bad) == approved.defaulted.sum()
        assert bool(mark) == (int(last) == holdout.rule[holdout.decision == "APPROVE"].max())


def test_the_real_cause_is_named_where_a_probability_is_not_the_rate(example):
    model, _, _, sheets = example
    assert "weight" not in sheets["rules.txt"].partition("\nRULES")[2].partition("\nCUT-OFF")[0]
    [rule] = [rule for rule in describe_rules(model) if "(41.5%)" in rule.training]
    probability = model.only_tree.value[rule.node, 1]
    assert rule.details[-1].startswith("Note: the direction constraint moved its probability from 41.5% to ")
    assert rule.details[-1].endswith(f", and calibration then to {probability:.1%}")


@pytest.mark.parametrize("weighted", [False, True])
def test_weights_are_blamed_only_where_there_are_some(loans, weighted):
    table = pd.read_csv(loans)
    fitted = tree2code.TreeClassifier(max_depth=1, monotonic_cst=[1]).fit(
        table[["arrears"]], table.defaulted, sample_weight=1 + weighted * table.defaulted
    )
    sheet = tree2code.emit(fitted.model_, "rules")
    assert ("because of the weights of the rows" in sheet) == weighted
    assert ("probability is its training rate" in sheet) != weighted
    assert "moved its probability" not in sheet


def test_the_data_hash_is_the_files(example, loans):
    digest = hashlib.sha256(loans.read_bytes()).hexdigest()
    assert f"Data SHA-256: {digest}" in example[3]["rules.txt"]


def test_explain_names_the_policy_rule_that_decides(run, example, loans):
    example[0].save("m.json")
    row = np.flatnonzero(pd.read_csv(loans).job.isna())[0] + 1
    assert "Policy rule P3 decides it" in run("explain", "m.json", loans, "--row", row).stdout


@pytest.mark.slow
def test_only_a_rule_above_the_average_is_said_to_be(run, shared_data):
    ames = shared_data / "general" / "ames-train.csv"
    run("train", ames, "--target", "SalePrice", "--holdout", 0, "--ccp-alpha", 0, "--max-depth", 4, "-o", "m.json")
    model, mean = tree2code.load("m.json"), pd.read_csv(ames).SalePrice.mean()
    for rule in describe_rules(model):
        assert ("above the average" in " ".join(rule.details)) == (model.only_tree.value[rule.node, 0] > mean)
