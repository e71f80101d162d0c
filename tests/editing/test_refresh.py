"""A refresh gives the same rules, under the same numbers, the rates of new rows."""

import re

import numpy as np
import pandas as pd
import pytest
from books import book, breaks_a_direction, cells, policy, probabilities, real_rates, train

import tree2code
from tree2code import Tree2CodeError
from tree2code.api.editing import refresh_and_compare

slow = pytest.mark.slow
STEPS = pd.DataFrame({"x": [0, 1, 2], "z": 0})


def steps(*rows_and_bads):
    return cells({(x, 0): counts for x, counts in enumerate(rows_and_bads)})


@pytest.fixture(scope="module")
def stairs():
    """Three rules, R1 to R3, with rates of 10%, 20% and 60%."""
    decided = {"decision": {"cutoff": 0.5}, "inputs": {"x": {"reason": "Because of x", "reason_for": "any"}}}
    return train(steps((100, 10), (100, 20), (100, 60)), policy=decided)


def test_rules_keep_their_numbers_when_their_rates_change_places(stairs, tmp_path):
    refreshed = tree2code.refresh(stairs, steps((100, 70), (100, 5), (100, 30)), output=tmp_path / "new.json")
    for model in (refreshed, tree2code.load(tmp_path / "new.json")):
        assert model.rule_id(STEPS).tolist() == [1, 2, 3]
        assert probabilities(model, STEPS).tolist() == [0.7, 0.05, 0.3]
        assert model.decision(STEPS)["decision"].tolist() == ["DECLINE", "APPROVE", "APPROVE"]
        assert (model.policy, model.cutoff) == (stairs.policy, stairs.cutoff)
    sheet = tree2code.emit(refreshed, "rules")
    assert "R2 to R3 [the cut-off]" in sheet and "not in order of their values" in sheet
    assert "A rule's probability is its rate in the refresh rows." in sheet
    assert "overfitting" not in sheet


def test_a_rule_that_moves_into_the_referral_band_is_shown_as_referred():
    inputs = {"x": {"reason": "Because of x", "reason_for": "any"}}
    decided = {"decision": {"cutoff": 0.5, "refer_above": 0.15}, "inputs": inputs}
    model = train(steps((100, 10), (100, 20), (100, 60)), policy=decided)
    rules = refresh_and_compare(model, steps((100, 18), (100, 25), (100, 60))).to_dict()["rules"]
    answers = [(rule["old_answer"], rule["new_answer"]) for rule in rules]
    assert answers == [("APPROVE", "REFER"), ("REFER", "REFER"), ("DECLINE", "DECLINE")]


@slow
def test_every_backend_follows_the_kept_numbers(stairs):
    refreshed = tree2code.refresh(stairs, steps((100, 70), (100, 5), (100, 30)))
    assert tree2code.verify(refreshed, STEPS).ok
    assert tree2code.monitor(refreshed, steps((100, 70), (100, 5), (100, 30))).ok
    assert not tree2code.monitor(refreshed, steps((100, 5), (100, 30), (100, 70))).ok
    measured_again = tree2code.refresh(refreshed, steps((100, 20), (100, 70), (100, 10)))
    assert measured_again.rule_id(STEPS).tolist() == [1, 2, 3]


def test_a_thin_rule_is_named_and_keeps_some_of_its_old_rate(stairs, caplog):
    refreshed = tree2code.refresh(stairs, steps((30, 6), (3, 0), (0, 0)))
    assert probabilities(refreshed, STEPS) == pytest.approx([0.2, 0.18, 0.6])
    assert "Fewer than 30 rows reach R2 and R3" in caplog.text
    assert tree2code.emit(refreshed, "rules").count("Note: it has fewer than 30 rows") == 2
    assert probabilities(tree2code.refresh(stairs, steps((30, 6), (3, 0)), min_rows=3), STEPS)[1] == 0


def test_rates_that_break_a_direction_are_pooled_and_a_thin_rule_gives_way():
    model = train(steps((100, 10), (100, 20), (100, 60)), monotone={"x": "up"})
    refreshed = tree2code.refresh(model, steps((300, 90), (100, 10), (100, 50)))
    assert probabilities(refreshed, STEPS) == pytest.approx([0.25, 0.25, 0.5])
    refreshed = tree2code.refresh(model, steps((100, 30), (3, 0), (100, 50)))
    assert probabilities(refreshed, STEPS).tolist() == [0.3, 0.3, 0.5]


def test_a_decline_that_the_policy_cannot_explain_is_refused(stairs):
    with pytest.raises(
        Tree2CodeError, match=r"does not fit its policy\. Rule . declines.*of 0.7167.*change the policy first"
    ):
        tree2code.refresh(stairs, steps((100, 55), (100, 70), (100, 90)))


def test_rows_that_cannot_give_rates_are_refused(stairs):
    frame = steps((100, 0), (100, 0))
    with pytest.raises(Tree2CodeError, match="In every row of the data bad is 0"):
        tree2code.refresh(stairs, frame)
    with pytest.raises(Tree2CodeError, match="has a value of 'bad'"):
        tree2code.refresh(stairs, frame.assign(bad=np.nan))
    with pytest.raises(Tree2CodeError, match="no column 'bad'"):
        tree2code.refresh(stairs, frame.drop(columns="bad"))
    assert probabilities(tree2code.refresh(stairs, steps((3, 0))), STEPS) == pytest.approx([0.09, 0.2, 0.6])


@slow
@pytest.mark.parametrize("calibration", [None, "platt"])
def test_weights_class_weights_calibration_and_unknown_outcomes(calibration, tmp_path):
    old, new = (book(seed=seed, shift=seed / 2).assign(weight=lambda frame: 1 + frame.index % 3) for seed in (0, 1))
    model = train(old, weight="weight", class_weight={1: 2}, calibrate=calibration)
    new.loc[::5, "bad"] = np.nan
    known = new.dropna(subset="bad")
    weights = known.weight * np.where((known.bad == 1) & (calibration is None), 2, 1)
    for _ in range(2):
        model = tree2code.refresh(model, new)
        np.testing.assert_allclose(probabilities(model, known), real_rates(model, known, weights))
    edited = tree2code.edit(model, new, threshold={0: 50})
    np.testing.assert_allclose(probabilities(edited, known), real_rates(edited, known, weights))


@slow
def test_importing_a_refreshed_model_again_changes_no_rate(tmp_path):
    model = train(book(), policy=policy(calibration="platt"), holdout=0.25)
    new = book(seed=1, shift=0.3)
    refreshed = tree2code.refresh(model, new, why="Yearly", output=tmp_path / "new.json")
    assert not breaks_a_direction(refreshed)
    for frame in (new, book(seed=2)):
        again = tree2code.load(tmp_path / "new.json", data=frame)
        np.testing.assert_array_equal(probabilities(again, new), probabilities(refreshed, new))
        assert again.provenance.history == refreshed.provenance.history
        assert again.rule_leaves == refreshed.rule_leaves


@slow
def test_a_regression_and_a_class_that_the_new_rows_lack(caplog):
    old, new = (book(seed=seed).assign(bad=lambda frame: frame.debt + 20.5 * frame.bad) for seed in (0, 1))
    refreshed = tree2code.refresh(train(old), new)
    np.testing.assert_allclose(refreshed.predict(new), real_rates(refreshed, new))

    old, new = (book(seed=seed).assign(bad=lambda frame: frame.bad + (frame.debt > 60)) for seed in (0, 1))
    new = new.assign(bad=new.bad.clip(upper=1))
    refreshed = tree2code.refresh(train(old), new)
    np.testing.assert_allclose(probabilities(refreshed, new), real_rates(refreshed, new))
    assert "No row is of class 2" in caplog.text


def test_a_thin_rule_that_gives_way_is_not_said_to_keep_its_old_rate(caplog):
    model = train(steps((100, 10), (100, 20), (100, 60)), monotone={"x": "up"})
    later = steps((100, 30), (0, 0), (100, 50))
    revised = refresh_and_compare(model, later)
    assert probabilities(revised.model, STEPS)[1] == 0.3
    assert "no rows, and a direction holds it level" in str(revised) and "keeps its old value" not in str(revised)
    assert "Pooled R2" in caplog.text and "the old value still counts" not in caplog.text
    for new in (revised.model, tree2code.edit(revised.model, later, threshold={0: 1.6})):
        sheet = tree2code.emit(new, "rules")
        assert "to keep a direction" in sheet and "is a blend" not in sheet


def test_a_check_that_needs_a_holdout_is_not_said_to_be_cleared():
    model = train(book(300), max_depth=8, min_samples_leaf=2, holdout=0.25)
    assert any(finding.check == "overfitting" and finding.level != "note" for finding in model.evaluation.findings)
    printed = str(refresh_and_compare(model, book(seed=1)))
    assert "overfitting. That check needs unseen rows" in printed
    assert not re.search(r"Cleared a \w+: (overfitting|cut-off)", printed)
