"""A tree against an ensemble. The figures are worked out by hand in pandas."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import tree2code
from tree2code import Tree2CodeError

BOOSTED_INPUTS = ["debt", "income"]
REFER_LATE = {"when": [{"column": "debt", "above": 0.9}], "decision": "refer"}
APPROVE_RICH = {"when": [{"column": "income", "above": 0.9}], "decision": "approve"}


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    book = pd.DataFrame({name: rng.random(800).round(3) for name in ("debt", "income", "late")})
    book["bad"] = (rng.random(800) < 0.7 * book.debt**2 + 0.2 * (1 - book.income) + 0.1 * book.late).astype(int)
    return book.assign(status=book.bad.map({0: "good", 1: "bad"}), size=rng.integers(0, 5, 800))


@pytest.fixture(scope="module")
def champion(book):
    policy = {
        "decision": {"cutoff": 0.45, "approve": "YES", "decline": "NO"},
        "inputs": {"debt": {"reason": "Debt"}, "late": {"reason": "Late"}},
        "overrides": [{"when": [{"column": "late", "above": 0.9}], "decision": "refer"}],
    }
    return tree2code.train(book[["debt", "late", "status"]], "status", policy=policy, max_depth=2, ccp_alpha=0)


def boosted(book, target):
    return GradientBoostingClassifier(n_estimators=15, max_depth=2, random_state=0).fit(book[BOOSTED_INPUTS], target)


@pytest.fixture(scope="module")
def fitted(book):
    return boosted(book, book.bad)


@pytest.fixture(scope="module")
def challenger(fitted):
    return tree2code.convert(fitted)


def bad_rate(book, part):
    return pytest.approx(np.average(book.bad, weights=part))


def fill_from_the_safest(risk, weights, room):
    """The share of each row that is approved: whole groups of equal risk, and then a part of one."""
    approved = pd.Series(0.0, risk.index)
    for _, group in weights.groupby(risk):
        approved[group.index] = np.clip(room / group.sum(), 0, 1) if group.sum() else float(room > 0)
        room -= group.sum()
    return approved


@pytest.mark.parametrize("weight", [None, "size"])
def test_the_figures_and_both_kinds_of_swap_set(book, champion, fitted, weight):
    policy = {"decision": {"cutoff": 0.4, "refer_above": 0.3}, "overrides": [REFER_LATE, APPROVE_RICH]}
    new = tree2code.convert(fitted, book, target="bad", policy=policy)
    rows = tree2code.diff(champion, new, book.drop(columns="bad"), weight=weight).to_dict()["rows"]

    weights = book[weight] if weight else pd.Series(1, book.index)
    risk = pd.Series(fitted.predict_proba(book[BOOSTED_INPUTS])[:, 1])
    referred, waved_through = book.debt > 0.9, (book.debt <= 0.9) & (book.income > 0.9)
    is_open = ~referred & ~waved_through
    was = pd.Series(champion.decision(book)["decision"]).replace({"YES": "APPROVE", "NO": "DECLINE"})
    before, now = was == "APPROVE", waved_through | (is_open & (risk <= 0.3))
    assert rows["changed"] == (was != new.decision(book)["decision"]).sum() < len(book) / 2
    assert rows["swap_ins"] == {"rows": (now & ~before).sum(), "rate": bad_rate(book, (now & ~before) * weights)}
    assert rows["swap_outs"] == {"rows": (before & ~now).sum(), "rate": bad_rate(book, (before & ~now) * weights)}
    assert rows["new"]["auc"] == pytest.approx(roc_auc_score(book.bad, risk, sample_weight=weights))
    old_risk = champion.predict_proba(book)[:, 0]
    assert rows["old"]["auc"] == pytest.approx(roc_auc_score(book.bad, old_risk, sample_weight=weights))
    assert rows["old"]["bad_rate"] == bad_rate(book, before * weights)

    room = weights[before].sum() - weights[waved_through].sum()
    part = fill_from_the_safest(risk[is_open], weights[is_open], room).reindex(book.index).fillna(waved_through * 1.0)
    equal = rows["at_equal_approval"]
    assert equal["approval_rate"] == pytest.approx(np.average(before, weights=weights))
    assert equal["bad_rate"] == bad_rate(book, part * weights)
    for name, swapped in (("swap_ins", part * ~before), ("swap_outs", (1 - part) * before)):
        assert equal[name] == {"rows": round(swapped.sum()), "rate": bad_rate(book, swapped * weights)}

    recut = tree2code.convert(fitted, book, target="bad", policy=policy | {"decision": {"cutoff": equal["cutoff"]}})
    approved = recut.decision(book)["decision"] == "APPROVE"
    assert approved.tolist() == (part > 0).tolist()
    assert equal["approval_rate_at_cutoff"] == pytest.approx(np.average(approved, weights=weights))


def test_a_tree_that_challenges_has_its_tied_rows_approved_in_part(book, champion, challenger):
    found = tree2code.diff(challenger, champion, book)
    rows = found.changes.rows
    equal = rows.at_equal_approval
    assert equal.approval_rate == pytest.approx(rows.old.approval_rate)
    assert equal.swap_ins.rows == equal.swap_outs.rows > 0
    assert equal.approval_rate_at_cutoff - equal.approval_rate == pytest.approx(
        equal.tied_rows * (1 - equal.tied_fraction) / len(book)
    )
    assert f"{equal.tied_rows} rows tie at the last score" in str(found)
    shuffled = tree2code.diff(challenger, champion, book.sample(frac=1, random_state=0)).changes.rows
    assert shuffled.at_equal_approval.bad_rate == pytest.approx(equal.bad_rate)


def test_overrides_that_put_the_old_rate_out_of_reach_are_set_aside(book, champion, challenger, fitted):
    policy = {"overrides": [{"when": [{"column": "income", "above": 0.3}], "decision": "refer"}]}
    found = tree2code.diff(champion, tree2code.convert(fitted, book, target="bad", policy=policy), book)
    without_overrides = tree2code.diff(champion, challenger, book).changes.rows.at_equal_approval
    assert found.changes.rows.at_equal_approval == replace(without_overrides, overrides_set_aside=True)
    assert "so here they are set aside" in str(found) and not without_overrides.overrides_set_aside


@pytest.mark.parametrize(
    "labels", [(False, True), ("False", "True"), (0.0, 1.0), ("no", "yes"), ("GOOD", "BAD"), ("paid", "default")]
)
def test_the_spelling_of_the_labels_changes_no_figure(book, champion, challenger, labels):
    spelled = book.bad.map(dict(enumerate(labels)))
    respelled = tree2code.convert(boosted(book, spelled))
    expected = tree2code.diff(champion, challenger, book).to_dict()["rows"]
    found = tree2code.diff(champion, respelled, book)
    assert found.to_dict()["rows"] == expected
    assert found.to_dict()["classes"]["new"] == [labels[1], labels[0]]
    assert "The classes are lined up by" in str(found)
    assert tree2code.diff(champion, respelled, book.assign(y=spelled), target="y").to_dict()["rows"] == expected
    assert tree2code.diff(challenger, respelled, book).ok


def test_a_model_without_names_reads_a_table_whose_outcomes_have_the_other_models_labels(book):
    old = tree2code.train(book[[*BOOSTED_INPUTS, "status"]], "status", max_depth=1)
    fitted = GradientBoostingClassifier(n_estimators=3).fit(book[BOOSTED_INPUTS].to_numpy(), book.bad)
    rows = tree2code.diff(old, tree2code.convert(fitted), book[["status", *BOOSTED_INPUTS]]).changes.rows
    assert rows.new.auc == pytest.approx(roc_auc_score(book.bad, fitted.decision_function(book[BOOSTED_INPUTS].values)))


def test_an_encoding_whose_one_is_good_is_refused_until_its_bad_class_is_named(book, champion, challenger):
    flipped = boosted(book, 1 - book.bad)
    with pytest.raises(Tree2CodeError, match="if 1 is the new model's bad outcome, the two models rank"):
        tree2code.diff(champion, tree2code.convert(flipped), book)
    with pytest.raises(Tree2CodeError, match="new model's positive class, 1, reads as the good outcome"):
        tree2code.diff(champion, tree2code.convert(flipped, target="repaid"), book)
    named = tree2code.convert(flipped, positive=0)
    assert tree2code.diff(champion, named, book).changes.rows == tree2code.diff(champion, challenger, book).changes.rows
    assert "opposite orders" in str(tree2code.diff(challenger, tree2code.convert(flipped), book))

    with pytest.raises(Tree2CodeError, match="the old model does not say which of 0 and 1"):
        tree2code.diff(challenger, named, book)
    of_bad = replace(challenger, target="bad")
    rows = tree2code.diff(of_bad, named, book).changes.rows
    assert rows.changed == 0 and rows.new.auc == pytest.approx(rows.old.auc) and rows.new.auc > 0.7
    with pytest.raises(Tree2CodeError, match="'y' is the target of neither"):
        tree2code.diff(of_bad, named, book.assign(y=book.bad), target="y")


def test_what_cannot_be_lined_up_or_read_is_refused(book, champion, challenger):
    with pytest.raises(Tree2CodeError, match='does not say which of "A" and "B" is the bad outcome'):
        tree2code.diff(champion, tree2code.convert(boosted(book, book.bad.map({0: "A", 1: "B"}))), book)
    with pytest.raises(Tree2CodeError, match=r"'size' of .* fits neither model"):
        tree2code.diff(champion, challenger, book, target="size")
    with pytest.raises(Tree2CodeError, match=r"For the old model: .*'late'"):
        tree2code.diff(champion, challenger, book.drop(columns="late"))
    with pytest.raises(Tree2CodeError, match="the new one is a regression"):
        tree2code.diff(champion, tree2code.train(book[["debt", "income"]], "income", max_depth=1), book)


def test_trees_with_other_labels_and_words_can_be_equivalent(book, champion):
    policy = tree2code.Policy(
        decision={"cutoff": 0.45}, inputs=champion.policy.inputs, overrides=champion.policy.overrides
    )
    reworded = tree2code.train(book[["debt", "late", "status"]], "status", policy=policy, max_depth=2, ccp_alpha=0)
    found = tree2code.diff(champion, reworded, book)
    assert found.ok and 'the old "YES" is the new "APPROVE"' in str(found)

    settings = {"max_depth": 2, "ccp_alpha": 0, "holdout": 0}
    trees = [tree2code.train(book[["debt", target]], target, **settings) for target in ("status", "bad")]
    changes = tree2code.diff(*trees).changes
    assert changes.regions == [] and changes.same_outputs


def test_trees_that_read_an_input_differently_are_compared_on_rows(book):
    numbers = tree2code.train(book[["size", "bad"]], "bad", max_depth=1, ccp_alpha=0)
    categories = tree2code.train(book[["size", "bad"]], "bad", max_depth=1, ccp_alpha=0, categorical="size")
    assert tree2code.diff(numbers, categories, book).changes.rows.rows == len(book)


def test_the_command_and_the_sheet_take_an_ensemble_on_either_side(run, book, champion, challenger):
    book.to_csv("book.csv", index=False)
    champion.save("tree.json")
    challenger.save("boosted.json")
    for old, new in (("tree.json", "boosted.json"), ("boosted.json", "tree.json")):
        report = json.loads(run("diff", old, new, "--data", "book.csv", "--weight", "size", "--json", status=1).stdout)
        assert report["rows"]["weighted"]
        run("compile", new, "--to", "rules", "--previous", old, "--data", "book.csv", "-o", "out")
        assert "Swap-ins at that rate" in Path("out/rules.html").read_text(encoding="utf-8")
        run("compile", new, "--to", "rules", "--previous", old, "-o", "out")
        assert "model uses income" in Path("out/rules.html").read_text(encoding="utf-8")
