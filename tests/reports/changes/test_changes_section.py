"""The section Changes. Its counts are checked against each model's own decisions, tallied by pandas."""

import re
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import assert_readable
from random_models import deciding_model, random_model, random_rows
from sklearn.ensemble import GradientBoostingClassifier

import tree2code
from tree2code import Tree2CodeError
from tree2code.ir import LEAF, Feature, Model
from tree2code.ir.builder import build_tree
from tree2code.ir.regions import meets
from tree2code.reports.changes import changes_headline, changes_section, compare_models, line_up, region_sections
from tree2code.reports.changes.answers import answerers
from tree2code.reports.changes.regions import find_differences, label_with_answers
from tree2code.reports.changes.rows import SharedRows
from tree2code.reports.changes.shared_inputs import with_shared_inputs
from tree2code.wording.conditions import condition_in_words

DECISIONS = ["APPROVE", "REFER", "DECLINE"]
LATE = {"when": [{"column": "late", "above": 3.5}], "decision": "decline", "reason": "Often late"}
RICH = {"when": [{"column": "income", "above": 0.9}], "decision": "approve"}
POOR = {"when": [{"column": "income", "at_most": 0.05}], "decision": "refer", "reason": "Check the income"}
POLICY = {
    "name": "Cards",
    "version": "1",
    "decision": {"cutoff": 0.5},
    "inputs": {
        "debt": {"reason": "Debt"},
        "income": {"reason": "Income"},
        "late": {"label": "Late payments", "reason": "Late"},
    },
    "overrides": [LATE, RICH],
}
INPUTS = list(POLICY["inputs"])


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    book = pd.DataFrame({"debt": rng.random(500).round(2), "income": rng.random(500).round(2)})
    book["late"] = rng.integers(0, 5, 500)
    book["bad"] = (rng.random(500) < 0.7 * book.debt**2 + 0.1 * (1 - book.income) + 0.06 * book.late).astype(int)
    return book.assign(size=rng.integers(1, 5, 500))


def tree(book, max_depth=3, **changes):
    policy = deepcopy(POLICY) | changes
    return tree2code.train(book[[*INPUTS, "bad"]], "bad", policy=policy, max_depth=max_depth, ccp_alpha=0)


@pytest.fixture(scope="module")
def old(book):
    return tree(book)


@pytest.fixture(scope="module")
def stricter(book):
    late = LATE | {"when": [{"column": "late", "above": 2.5}]}
    return tree(book, version="2", decision={"cutoff": 0.45, "refer_above": 0.2}, overrides=[late, RICH])


@pytest.fixture(scope="module")
def fitted(book):
    return GradientBoostingClassifier(n_estimators=8, max_depth=2, random_state=0).fit(book[INPUTS], book.bad)


@pytest.fixture(scope="module")
def boosted(book, fitted):
    return lambda **changes: tree2code.convert(fitted, book, target="bad", policy=POLICY | changes)


def part(section, *titles):
    for title in titles:
        [section] = [each for each in section.subsections if each.title == title]
    return section


def numbers(table):
    return [[int(cell.replace(",", "")) for cell in line[1:]] for line in table[1:]]


def crosstab(was, now, weights):
    table = pd.crosstab(was, now, weights, aggfunc="sum", margins=True)
    return table.reindex(index=[*DECISIONS, "All"], columns=[*DECISIONS, "All"]).fillna(0).values.tolist()


def rows_of_regions(section):
    """The rows that each group of regions accounts for: those in its table, and those that it says it leaves out."""
    groups = {}
    for group in part(section, "Who is affected").subsections:
        listed = [int(line[3]) for line in group.table[1:] if "Rows" in group.table[0]]
        left_out = re.findall(r"Not listed.* with (\d+) row", " ".join(group.paragraphs))
        groups[group.title] = sum(listed) + sum(map(int, left_out))
    return groups


@pytest.mark.parametrize("seed", [0, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 3, 4, 5))])
def test_the_regions_rows_add_up_to_the_from_to_table_on_random_policies(seed):
    old, new = deciding_model(seed, "shares", 1, 6), deciding_model(seed + 20, "shares", 1, 6)
    rows = random_rows(seed + 7, old, 600)
    rng = np.random.default_rng(seed)
    target, weights = rng.choice([0, 1, np.nan], 600), rng.integers(0, 4, 600).astype(float)
    found = compare_models(old, new, SharedRows(rows, rows, target, weights))
    was, now = old.decide(rows)["decision"], new.decide(rows)["decision"]
    section = changes_section(found)
    assert numbers(section.table) == crosstab(was, now, np.ones(600))
    assert numbers(part(section, "By weight").table) == crosstab(was, now, weights)

    shared = with_shared_inputs(old, new)
    trees = [label_with_answers(each, shared) for each in answerers(old, new, line_up(old, new))]
    by_conditions = {frozenset(region.where): region for region in found.regions}
    in_regions = Counter()
    for difference in find_differences(shared, *trees):
        inside = np.ones(600, bool)
        for at, condition in difference.region.items():
            inside &= meets(condition, shared.features[at], shared.features[at].prepare(rows[:, at]))
        region = by_conditions[frozenset(condition_in_words(shared, *each) for each in difference.region.items())]
        assert (region.counts.rows, region.counts.weight) == (inside.sum(), weights[inside].sum())
        assert region.counts.bad == weights[inside & (target == new.positive)].sum()
        assert region.counts.with_outcome == weights[inside & ~np.isnan(target)].sum()
        in_regions[region.old, region.new] += region.counts.rows
    moved = Counter(zip(was[was != now], now[was != now], strict=True))
    assert +in_regions == moved and moved and found.outside_regions == 0
    assert {(move.old, move.new) for move in found.moves if move.possible and move.old != move.new} == set(in_regions)

    order = [(DECISIONS.index(region.new), region.counts.weight) for region in found.regions]
    assert order == sorted(order, reverse=True)
    assert rows_of_regions(section).get("Newly declined", 0) == np.sum((was != now) & (now == "DECLINE"))
    assert sum(rows_of_regions(section).values()) == sum(cause.counts.rows for cause in found.causes) == moved.total()


@pytest.mark.parametrize("shape", ["many shares", "regression"])
def test_classes_and_values_are_counted_too(shape):
    old, new = random_model(1, shape, splits=5), random_model(2, shape, splits=5)
    rows = random_rows(0, old)
    section = changes_section(compare_models(old, new, SharedRows(rows, rows)))
    was, now = (model.predictions(model.raw_scores(rows)) for model in (old, new))
    assert sum(rows_of_regions(section).values()) == np.sum(was != now) > 0
    if shape == "regression":
        assert numbers(section.table) == [[np.sum(now > was)], [0], [np.sum(now < was)], [200]]
    else:
        assert [line[:3] for line in numbers(section.table)[:3]] == [
            [np.sum((was == before) & (now == after)) for after in "abc"] for before in "abc"
        ]


def test_regions_past_the_limit_or_without_rows_are_summed_up(monkeypatch):
    old, new = (
        random_model(3, splits=20),
        replace(random_model(4, splits=20), positive=random_model(3, splits=20).positive),
    )
    rows = random_rows(0, old)
    found = compare_models(old, new, SharedRows(rows, rows))
    adverse = new.classes[new.positive]
    to_list = [region for region in found.regions if region.counts.rows or region.new == adverse]
    for limit in (500, 3):
        monkeypatch.setattr(region_sections, "MAX_REGIONS_LISTED", limit)
        section = changes_section(found)
        regions = part(section, "Who is affected")
        n_listed = sum(len(group.table[1:]) for group in regions.subsections)
        n_left_out = sum(map(int, re.findall(r"Not listed[^:]*: (\d+) region", regions.text)))
        assert 3 < len(to_list) < len(found.regions) == n_listed + n_left_out
        assert n_listed == min(limit, len(to_list))
        assert sum(rows_of_regions(section).values()) == found.rows.changed


def test_rows_that_move_only_because_a_cell_is_read_otherwise_are_accounted_for():
    job = Feature("job", "category", ("x", "y"), loose=True)
    stump = build_tree(
        [0, LEAF, LEAF],
        [0] * 3,
        [1, LEAF, LEAF],
        [2, LEAF, LEAF],
        [False] * 3,
        np.eye(2)[[0, 0, 1]],
        sets={0: (frozenset({0}), False)},
    )
    old = Model((job,), (stump,), (0.0, 0.0), classes=(0, 1), positive=1)
    new = replace(old, features=(replace(job, loose=False),))
    rows = pd.DataFrame({"job": ["x", "y", "X", "Y"]})
    found = tree2code.diff(old, new, rows)
    assert found.changes.outside_regions == np.sum(old.predict(rows) != new.predict(rows)) == 1
    assert "In no region: 1 row" in str(found)


def test_a_cutoff_a_band_and_an_override_are_named_with_both_versions(book, old, stricter):
    found = tree2code.diff(old, stricter, book)
    section = changes_section(found.changes)
    assert f'Old: "Cards", version 1 (model {old.file_sha256[:16]})' in section.paragraphs[0]
    assert f'New: "Cards", version 2 (model {stricter.file_sha256[:16]})' in section.paragraphs[1]
    what = part(section, "What changed")
    assert what.paragraphs == ["These did not change: the tree, the probabilities and the wording of reasons."]
    late = '- If Late payments is {} or more (not missing)\nthen DECLINE\nReason: "Often late"'
    assert what.table[1:] == [
        ["Cut-off", "50%", "45%"],
        ["Start of the referral band", "none", "20%"],
        ["Override P1, altered", late.format(4), late.format(3)],
    ]
    was, now = old.decision(book)["decision"], stricter.decision(book)["decision"]
    declined = book.bad[(was == "APPROVE") & (now == "DECLINE")]
    rate = f"{declined.mean():.1%} ({declined.sum()} of {len(declined)})"
    assert part(section, "How the rows that moved turned out").table[1] == [
        "APPROVE to DECLINE",
        str(len(declined)),
        rate,
    ]
    assert (
        "- If Late payments is 3 (not missing)\n- and "
        in part(section, "Who is affected", "Newly declined").table[1][-1]
    )
    assert changes_headline(found.changes) == (
        f'This version replaces "Cards", version 1 (model {old.file_sha256[:16]}), with changes to the cut-off, the '
        f"start of the referral band and the overrides. Of 500 rows, {len(declined)} are newly declined, and "
        f"{np.sum(was != now)} are decided differently in all."
    )


def test_without_rows_it_says_which_moves_are_possible(old, stricter):
    section = changes_section(compare_models(old, stricter))
    assert "Counts need rows" in section.text
    assert [line[1:] for line in section.table[1:]] == [
        ["no move", "possible", "possible"],
        ["impossible", "no move", "impossible"],
        ["impossible", "impossible", "no move"],
    ]
    assert changes_headline(compare_models(old, old)).endswith("or its policy. No row can be decided differently.")


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([POOR, LATE, RICH], [("Override P1", "added")]),
        ([RICH], [("Old override P1", "removed")]),
        ([RICH, LATE], [("Override P1 (was P2)", "reordered"), ("Override P2 (was P1)", "reordered")]),
        ([POOR, LATE | {"decision": "refer"}, RICH], [("Override P1", "added"), ("Override P2 (was P1)", "altered")]),
    ],
)
def test_each_override_that_changed_is_named(book, old, overrides, expected):
    changed = compare_models(old, tree(book, overrides=overrides)).changed
    assert [(change.name, change.change) for change in changed] == expected


def test_every_other_part_is_named(book, old):
    new = tree(
        book,
        max_depth=2,
        decision={"cutoff": 0.5, "calibration": "platt"},
        inputs=POLICY["inputs"] | {"debt": {"reason": "Too much debt"}},
        score={"base": 600, "odds": 50, "pdo": 20},
        grades={"A": 0.2, "B": 1},
        owner="Risk",
    )
    facts = tree2code.diff(old, new).to_dict()
    changed = {change["part"]: (change["old"], change["new"]) for change in facts["changed"]}
    assert list(changed) == ["tree", "probabilities", "calibration", "reasons", "score", "grades", "policy"]
    assert changed["tree"] == ("8 rules", "4 rules\n0 with the same conditions as before")
    assert changed["reasons"] == ('"Debt"', '"Too much debt"')
    assert changed["grades"] == (None, '"A" up to 20%\n"B" up to 100%')
    assert facts["unchanged"] == ["cutoff", "overrides"]

    calibrated = compare_models(old, tree(book, decision={"cutoff": 0.5, "calibration": "platt"}))
    assert "tree" in calibrated.unchanged and "changed in 8 of the 8 rules" in calibrated.changed[0].new


def test_an_ensembles_moves_are_broken_down_by_cause(book, old, boosted):
    new = boosted(decision={"cutoff": 0.45, "refer_above": 0.35}, overrides=[POOR, LATE])
    found = tree2code.diff(old, new, book).changes
    was, now = (tree2code.predict(each, book, outputs=["decision", "reason_1", "override_id"]) for each in (old, new))
    risk = new.predict_proba(book)[:, 1]
    causes = np.select(
        [now.override_id.fillna(0) == 1, now.override_id.fillna(0) == 2, risk > 0.45, risk > 0.35],
        ["override P1", "override P2", "probability over the cut-off", "probability in the referral band"],
        "probability not over the cut-off",
    )
    reasons = now.reason_1.where(now.decision != "APPROVE", was.reason_1)
    table = pd.DataFrame({"old": was.decision, "new": now.decision, "cause": causes, "reason": reasons})
    counted = Counter()
    for cause in found.causes:
        counted[cause.old, cause.new, cause.new_cause, cause.first_reason] += cause.counts.rows
    assert counted == table[table.old != table.new].value_counts().to_dict()
    assert found.causes[0].new == "DECLINE" and len({cause.new_cause for cause in found.causes}) == 3
    assert "override P2" in {cause.old_cause for cause in found.causes}
    reasons_of = [pd.DataFrame(each.decision(book)).fillna("") for each in (old, new)]
    assert found.other_reasons == np.sum((was.decision == now.decision) & (reasons_of[0] != reasons_of[1]).any(axis=1))


def test_without_rows_a_higher_cutoff_on_the_same_ensemble_declines_no_approved_row(old, boosted):
    low, high = boosted(decision={"cutoff": 0.4}), boosted(decision={"cutoff": 0.5})
    found = compare_models(low, high)
    assert [(change.name, change.old, change.new) for change in found.changed] == [("Cut-off", "40%", "50%")]
    table = changes_section(found).table
    assert table[1] == ["From APPROVE", "no move", "impossible", "impossible"] and table[3][1] == "not ruled out"
    assert all(move.possible for move in compare_models(old, high).moves)
    assert changes_headline(compare_models(low, low)).endswith("No row can be decided differently.")


def test_a_table_without_rows_or_outcomes(book, old, stricter):
    assert "Of 0 rows, none is decided differently." in str(tree2code.diff(old, stricter, book[:0]))
    assert "Bad rate" not in str(tree2code.diff(old, stricter, book[INPUTS]))


def test_the_page_names_the_files_and_overwrites_none_of_them(tmp_path, monkeypatch, book, old):
    monkeypatch.chdir(tmp_path)
    old.save("old.json")
    tree(book, name="<b>Cards</b>", decision={"cutoff": 0.4}).save("new.json")
    book.to_csv("book.csv", index=False)
    tree2code.diff("old.json", "new.json", "book.csv", output="changes.html")
    page = Path("changes.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("in old.json", "in new.json", "book.csv", "Glossary", "&lt;b&gt;Cards"))
    for name in ("old.json", "new.json", "book.csv"):
        with pytest.raises(Tree2CodeError, match="is an input"):
            tree2code.diff("old.json", "new.json", "book.csv", output=name)


@pytest.mark.slow
@pytest.mark.xdist_group("browser")
def test_the_page_can_be_read_on_a_phone_and_on_paper(page, tmp_path, book, old):
    inputs = POLICY["inputs"] | {"debt": {"label": "年収に対する負債の比率_" + "long_" * 20, "reason": "Debt"}}
    new = tree(book, max_depth=4, inputs=inputs, decision={"cutoff": 0.45, "refer_above": 0.2}, overrides=[POOR, LATE])
    tree2code.diff(old, new, book, weight="size", output=tmp_path / "changes.html")
    assert_readable(page, tmp_path / "changes.html")


def test_reasons_that_were_ranked_on_other_rows_are_a_change(book, fitted, boosted):
    on_fewer_rows = tree2code.convert(fitted, book[book.debt > 0.5], target="bad", policy=POLICY)
    assert [change.part for change in compare_models(boosted(), on_fewer_rows).changed] == ["ranking"]
