"""Special codes under a policy: their reasons, referrals and overrides, with directions, and in the draft."""

import re
import tomllib
from pathlib import Path

import pytest
from by_hand import (
    MODEL,
    POLICY,
    ROWS,
    Split,
    decisions,
    findings,
    group,
    levels,
    train,
    write_model,
    write_policy,
    write_rows,
)

import tree2code

pytestmark = pytest.mark.usefixtures("run")

INPUT = "[decision]\ncutoff = 0.4\n[inputs.x]\nreason = 'Too high'\n"
MEANINGS = "special = {'-9' = 'no record', '-8' = 'no trades', '99' = 'never'}\n"


def train_on(bad_by_value, policy, *options):
    """Train on 100 rows of each value, and verify that the sheet and the Python decide as the model does."""
    write_rows(*(group(100, bad, x=value) for value, bad in bad_by_value.items()))
    write_policy(policy)
    train("--policy", POLICY, "--holdout", 0, *options)
    verification = tree2code.verify(MODEL, ROWS, to=["rules", "python"])
    assert verification.ok, str(verification)


def answers(*values):
    return decisions(*({"x": value} for value in values), model=MODEL)


def sheet():
    return " ".join(tree2code.emit(tree2code.load(MODEL), "rules").split())


RISING = {-9: 70, -8: 70, 1: 10, 2: 10, 3: 70, 99: 10}


def test_each_code_has_its_own_reason_or_referral_beside_a_direction():
    wordings = "special_reasons = {'-9' = 'No file'}\nspecial_referrals = {'-8' = 'Ask for statements'}\n"
    train_on(RISING, INPUT + MEANINGS + wordings + "direction = 'up'")
    assert answers(-9, -8, 1, 3, 99) == [
        ["DECLINE", "No file"],
        ["REFER", "Ask for statements"],
        ["APPROVE"],
        ["DECLINE", "Too high"],
        ["APPROVE"],
    ]
    assert len(tree2code.load(MODEL).only_tree.leaves) == 2
    assert findings("direction") == []


def test_a_code_without_a_meaning_is_referred_by_its_number_and_may_have_a_reason():
    train_on(RISING, INPUT + "special_reasons = {'-9' = 'No file'}", "--special=-9,-8,99")
    assert answers(-9, -8) == [["DECLINE", "No file"], ["REFER", "x has the special code -8"]]


@pytest.mark.parametrize(
    ("wordings", "expected", "decision"),
    [
        ("", [["REFER", "x: no record"], ["REFER", "x: no trades"]], "REFER"),
        ("special_reasons = {'-9' = 'A', '-8' = 'B'}", [["DECLINE", "A"], ["DECLINE", "B"]], "DECLINE"),
        ("special_reasons = {'-9' = 'A'}", [["DECLINE", "A"], ["REFER", "x: no trades"]], "DECLINE"),
    ],
)
def test_a_rule_of_codes_alone_shows_no_reason_about_amounts(wordings, expected, decision):
    train_on({-9: 70, -8: 70, 1: 10, 2: 10, 99: 10}, INPUT + MEANINGS + wordings)
    assert answers(-9, -8) == expected
    assert f'Decision: "{decision}" Reason 1:' in sheet()
    assert 'Reason 1: "Too high"' not in sheet()
    assert 'Reason 1: "x is in a range' not in sheet()


def test_setting_codes_apart_says_nothing_of_how_high_an_amount_is():
    train_on({-9: 10, -8: 10, 1: 70, 2: 70, 99: 10}, INPUT + MEANINGS)
    assert answers(1, 2) == [["DECLINE", 'x is not "no record" or "no trades" or "never"']] * 2


def override(decision, test, reason="reason = 'Policy'"):
    return f"[[overrides]]\nwhen = [{{ column = 'x', {test} }}]\ndecision = '{decision}'\n{reason}\n"


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("one_of = [99]", [99]),
        ("one_of = ['-9', 99], missing = true", [-9, 99, None]),
        ("one_of = [99], above = 1, at_most = 2", [2, 99]),
        ("one_of = [-9, -8], at_most = 1", [-9, -8, 1]),
    ],
)
def test_an_override_decides_the_codes_that_it_names(test, expected):
    train_on(RISING, INPUT + MEANINGS + override("decline", test))
    values = [*RISING, None]
    overridden = [value for value, answer in zip(values, answers(*values), strict=True) if "Policy" in answer]
    assert overridden == expected


def test_a_range_of_amounts_refers_a_code_of_the_option_too():
    train_on(RISING, INPUT + override("decline", "above = 2"), "--special=-9,-8,99")
    assert answers(3, 99) == [["DECLINE", "Policy"], ["REFER", "x has the special code 99"]]


@pytest.mark.parametrize(("named", "expected"), [("", ["warning"]), (", one_of = [99]", [])])
def test_a_range_that_approves_a_code_by_accident_is_reported(named, expected):
    train_on(RISING, INPUT + MEANINGS + override("approve", f"above = 2{named}", reason=""))
    assert levels("special code") == expected


@pytest.mark.parametrize(
    ("tree", "check", "expected"),
    [
        (Split("x", -4, 0.9, Split("x", 40, 0.1, 0.3)), "direction", []),
        (Split("x", 40, 0.1, Split("x", 500, 0.3, 0.05)), "direction", []),
        (Split("x", 25, 0.9, Split("x", 40, 0.1, 0.3)), "direction", ["failure"]),
        (Split("x", 500, 0.1, 0.9), "age", []),
        (Split("x", 65, 0.1, 0.9), "age", ["failure"]),
    ],
)
def test_an_imported_tree_may_set_codes_apart_by_a_threshold(tree, check, expected):
    write_model(tree)
    write_rows(*(group(5, x=value) for value in (-9, 20, 30, 70, 999)))
    write_policy("[inputs.x]\ndirection = 'up'\nis_age = true\nspecial = {'-9' = 'no record', '999' = 'unknown'}")
    assert levels(check, "--policy", POLICY) == expected


def test_the_draft_has_a_run_of_codes_and_the_direction_of_the_amounts(run):
    bad_by_value = {-9: 60, -8: 70, -7: 5, 0: 5, 1: 10, 2: 20, 3: 30, 4: 60}
    write_rows(*(group(100, bad, x=value) for value, bad in bad_by_value.items()))
    run("init", ROWS, "--target", "bad", "-o", POLICY)
    drafted = tomllib.loads(Path(POLICY).read_text())["inputs"]["x"]
    assert (list(drafted["special"]), drafted["direction"]) == (["-9", "-8", "-7"], "up")
    comment = r"# -8 looks like a code. It is in (\d+) of the training rows, and ([\d.]+)% of those have the outcome."
    rows, bad_rate = re.search(comment, Path(POLICY).read_text()).groups()
    assert 50 < int(rows) <= 100
    assert float(bad_rate) == pytest.approx(70, abs=10)


def test_an_explanation_names_a_code_by_its_meaning(run):
    train_on(RISING, INPUT + MEANINGS)
    assert 'because x is "no record"' in run("explain", MODEL, ROWS, "--row", 1).stdout
