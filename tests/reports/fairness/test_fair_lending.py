"""The figures of protected groups, against pandas on the model's own output columns, and their wording."""

import json
import re
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest
from browser import assert_readable
from scipy import stats
from sklearn.ensemble import GradientBoostingClassifier

import tree2code
from tree2code.api.measured_rows import read_measured
from tree2code.ir.fairness import Fairness
from tree2code.reports.fairness import group_facts, measure_fairness, parse_protected
from tree2code.reports.fairness.ratios import SeenRate, ratio_interval
from tree2code.tables import Source
from tree2code.wording.fairness import fairness_headlines, fairness_section

INPUTS = ["debt", "income", "age"]
POLICY = {
    "decision": {"cutoff": 0.25, "refer_above": 0.18, "approve": "YES"},
    "inputs": {name: {"label": name.title(), "reason": f"Poor {name}"} for name in INPUTS},
    "overrides": [
        {"when": [{"column": "income", "above": 85}], "decision": "approve"},
        {"when": [{"column": "debt", "above": 55}], "decision": "decline", "reason": "Far too much debt"},
    ],
}


@pytest.fixture(scope="module")
def book():
    random = np.random.default_rng(0)
    book = pd.DataFrame({"sex": random.choice(["F", "M", ""], 1500, p=[0.4, 0.5, 0.1])})
    book["debt"] = random.integers(0, 60, 1500)
    book["income"] = random.integers(10, 70, 1500) + 25 * (book.sex != "F") + 9 * (book.sex == "")
    book["age"] = random.integers(19, 80, 1500)
    book["bad"] = (random.random(1500) < 0.3 + book.debt / 200 - book.income / 300 - book.age / 900).astype(int)
    book["w"] = random.choice([0, 0.5, 1, 4], 1500)
    return book


@pytest.fixture(scope="module")
def models(book):
    table = book[[*INPUTS, "bad"]]
    booster = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(book[INPUTS], book.bad)
    size = {"max_rules": 24, "search": "cart", "min_samples_leaf": 15}
    return {
        "tree": tree2code.train(table, "bad", policy=POLICY, **size),
        "bare tree": tree2code.train(table, "bad", cutoff=0.25, **size),
        "ensemble": tree2code.convert(booster, data=table, target="bad", policy=POLICY),
        "bare ensemble": tree2code.convert(booster, data=table, target="bad", cutoff=0.25),
    }


def measure(model, table, option, weight=None):
    protected = parse_protected(option)
    rows = read_measured(model, Source(frame=table), None, weight, [each.column for each in protected])
    return measure_fairness(model, rows, protected, "book")


def text_of(model, fairness):
    return "\n".join([fairness_section(model, fairness).text, *fairness_headlines(model, fairness)])


def scored(model, table):
    """Return the table with each row's decision and its cause, from the columns that `predict` gives."""
    table = table.assign(group=table.sex.replace("", "(blank)"), probability=model.predict_proba(table)[:, 1])
    if model.is_single_tree:
        table["cause"] = [f"rule {number}" for number in model.rule_id(table)]
    if not model.decisions:
        if not model.is_single_tree:
            contributions = pd.DataFrame(model.contributions(table)).drop(columns="contribution_base")
            table["cause"] = contributions.idxmax(axis=1).str.replace("contribution_", "input ").to_numpy()
        return table.assign(decision=np.where(model.predict(table), "DECLINE", "YES"))
    outputs = tree2code.predict(model, table, outputs=["decision", "reason_1", "override_id"]).set_index(table.index)
    if not model.is_single_tree:
        table["cause"] = "reason " + outputs.reason_1
    table.loc[outputs.override_id.fillna(0) == 2, "cause"] = "override 2"
    return table.assign(decision=outputs.decision)


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("kind", ["tree", "bare tree", "ensemble", "bare ensemble"])
def test_every_figure_equals_pandas(models, book, kind, weight):
    table = book.assign(bad=book.bad.mask(book.index % 7 == 0))  # rows without an outcome are decided too
    facts = group_facts(measure(models[kind], table, "sex", weight))
    table = scored(models[kind], table)
    parts = dict(list((table[table.w > 0] if weight else table.assign(w=1.0)).groupby("group")))

    def share(part, is_counted):
        return np.average(is_counted, weights=part.w)

    men = parts["M"]
    top = share(men, men.decision == "YES")
    assert [(each["group"], each["reference"]) for each in facts] == [("M", "M"), ("F", "M"), ("(blank)", "M")]
    assert facts[2]["impact_ratio"] > 1 == facts[0]["impact_ratio"]
    for group in facts:
        part = parts[group["group"]]
        rate = share(part, part.decision == "YES")
        assert (group["rows"], group["approved"]) == (len(part), (part.decision == "YES").sum())
        assert (group["approval_rate"], group["impact_ratio"]) == pytest.approx((rate, rate / top))
        assert group["referral_rate"] == pytest.approx(share(part, part.decision == "REFER"))
        assert group["decline_rate"] == pytest.approx(share(part, part.decision == "DECLINE"))
        known = part.dropna(subset="bad")
        calibration = group["calibration"]
        assert (calibration["rows"], calibration["bad"]) == (len(known), known.bad.sum())
        assert calibration["expected_rate"] == pytest.approx(share(known, known.probability))
        assert calibration["actual_rate"] == pytest.approx(share(known, known.bad))
        for end in calibration["actual_rate_interval"]:  # Wilson's ends are where the score test rejects
            z = (calibration["actual_rate"] - end) / np.sqrt(end * (1 - end) / kish(known.w))
            assert abs(z) == pytest.approx(stats.norm.ppf(0.975))
        if not weight:
            wilson = stats.binomtest(group["approved"], len(part)).proportion_ci(method="wilson")
            assert group["approval_rate_interval"] == pytest.approx(wilson)
        if part is men:
            continue
        interval = ratio_interval(SeenRate(rate, kish(part.w)), SeenRate(top, kish(men.w)))
        assert group["impact_ratio_interval"] == pytest.approx(interval)
        assert sum(line["part"] for line in group["gap"]) == pytest.approx(top - rate)
        assert sum(line["rows"] for line in group["gap"]) == len(part) - group["approved"]
        for line in group["gap"]:
            if line["kind"] != "others":
                cause = f"{line['kind']} {line['number'] or line['name']}"
                ours, theirs = (share(each, (each.cause == cause) & (each.decision != "YES")) for each in (part, men))
                assert line["part"] == pytest.approx(ours - theirs)
                assert ours + theirs > 0
    assert facts[1]["proxies"][0]["input"] == "income"
    assert facts[1]["proxies"][0]["auc"] > 0.75 > 0.58 > facts[1]["proxies"][1]["auc"]


def test_the_smallest_parts_of_a_gap_are_summed_in_its_last_line(models, book):
    *listed, last = group_facts(measure(models["tree"], book, "sex"))[1]["gap"]
    table = scored(models["tree"], book)
    refused = table[(table.decision != "YES") & (table.sex != "")]
    parts = pd.crosstab(refused.cause, refused.sex) / table.sex.value_counts()[["F", "M"]]
    assert (last["kind"], last["number"]) == ("others", len(parts) - len(listed))
    largest = (parts.F - parts.M).sort_values(key=abs).tail(len(listed))
    assert [line["part"] for line in listed] == pytest.approx(sorted(largest, reverse=True))


@pytest.mark.parametrize("kind", ["tree", "bare tree", "ensemble", "bare ensemble"])
def test_the_wording_states_the_figures_and_no_verdict(models, book, kind):
    model = models[kind]
    fairness = measure(model, book, ["sex", "Age:62"])
    assert msgspec.json.decode(msgspec.json.encode(fairness), type=tuple[Fairness, ...]) == fairness
    facts = json.loads(json.dumps(group_facts(fairness), allow_nan=False))
    women = facts[1]
    headline = fairness_headlines(model, fairness)[0]
    assert f"{women['impact_ratio']:.3f}" in headline
    stands_out = women["impact_ratio"] < 0.8
    assert ("under the customary four fifths" in headline) == stands_out
    assert (
        f'{women["approval_rate"]:.1%} of group "F" ({women["approved"]} of {women["rows"]})' in headline
    ) == stands_out
    text = text_of(model, fairness)
    assert ("by the cut-off alone" in text) == ("cut-off alone" in headline) == kind.startswith("bare")
    assert ("Far too much debt" in text) == ("Referred and declined" in text) == (not kind.startswith("bare"))
    assert text.count("The model uses this column as an input.") == text.count("(the column itself)") == 1
    assert not re.search(r"complian|\bpass(es|ed)\b|\bfair\b|unfair|\de[+-]\d|\bnan\b|None", text)


def test_a_small_group_on_top_stays_the_reference_and_is_called_small(models, book):
    model = models["tree"]
    table = book.assign(sex=book.sex.mask(book.income > 101, "X"))
    fairness = measure(model, table, "sex", "w")
    small, men, women, _ = group_facts(fairness)
    assert (small["group"], small["approval_rate"], small["small"], small["gap"]) == ("X", 1, True, None)
    assert women["impact_ratio"] == women["approval_rate"]
    assert women["benchmark_ratio"] == women["approval_rate"] / men["approval_rate"]
    assert sum(line["part"] for line in women["gap"]) == pytest.approx(men["approval_rate"] - women["approval_rate"])
    text = text_of(model, fairness)
    assert 'Group "X" is small, and may be on top by chance.' in text
    assert re.search(r'group "X" is small; against [\d.]+% of group "M"', text)
    assert "Gaps and stand-ins are not given for 1 group." in text
    assert f"Left out for having no weight: {(book.w == 0).sum()} rows." in text


def test_a_group_whose_risk_is_misjudged_is_named(models, book):
    table = book.assign(bad=book.bad.mask(book.sex == "F", 0).mask(book.sex == "M", 1).mask(book.sex == ""))
    text = text_of(models["tree"], measure(models["tree"], table, "sex"))
    assert 'overstates the risk of group "F"' in text
    assert 'understates the risk of group "M"' in text
    assert "No row of group (blank) has an outcome." in text


@pytest.mark.parametrize(
    ("change", "ratios", "sentence"),
    [
        ({"sex": ""}, [1], "every row is in one group, (blank)"),
        ({"debt": 59, "income": 20}, [None] * 3, "approves no row of any group"),
        ({"income": 99}, [1] * 3, "so there is no gap"),
        ({"income": lambda table: np.where(table.sex == "F", 20, 99), "debt": 59}, [1, 0, 1], "a ratio of 0.000"),
    ],
)
def test_the_extremes(models, book, change, ratios, sentence):
    fairness = measure(models["tree"], book.assign(**change).drop(columns="bad"), "sex")
    assert [group["impact_ratio"] for group in group_facts(fairness)] == ratios
    text = text_of(models["tree"], fairness)
    assert sentence in text
    assert "The rows have no outcomes" in text


def test_many_groups_give_tables_that_print_and_the_same_in_any_order(models, book):
    table = book.assign(town=[f"<b>{number % 12}" for number in book.index])
    fairness = measure(models["tree"], table, "town", "w")
    assert fairness == measure(models["tree"], table.sample(frac=1, random_state=0), "town", "w")
    [column] = fairness_section(models["tree"], fairness).subsections
    assert max(len(part.table[0]) for part in (column, *column.subsections)) <= 8
    assert "Gaps and stand-ins are not given for 5 groups." in column.text


def test_an_ensemble_without_contributions_has_one_line(models, book):
    model = models["bare ensemble"].without_figures()
    men, women, _ = group_facts(measure(replace(model, seal=None), book, "sex"))
    [line] = women["gap"]
    assert (line["kind"], line["part"]) == ("score", pytest.approx(men["approval_rate"] - women["approval_rate"]))


@pytest.mark.parametrize(("task", "message"), [("regression", "is a regression"), ("classification", "has 3 classes")])
def test_a_model_that_approves_nobody_is_refused_by_name(book, task, message):
    table = book.assign(band=book.debt // 20)
    model = tree2code.train(table[["debt", "income", "band"]], "band", task=task, max_depth=1, ccp_alpha=0)
    with pytest.raises(tree2code.Tree2CodeError, match=message):
        measure(model, table, "sex")


@pytest.mark.slow
@pytest.mark.xdist_group("browser")
def test_the_widest_tables_fit_a_phone_and_a_page(models, book, page, tmp_path):
    towns = [f"<b>年収 {'Fläche' * 6} {number % 5}" for number in book.index]
    table = book.assign(town=pd.Series(towns).mask(book.income > 101, "X"))
    tree2code.evaluate(models["tree"], table, protected="town", weight="w", output=tmp_path / "report.html")
    assert_readable(page, tmp_path / "report.html")
    assert f'"{towns[0]}"' in page.inner_text("body")
    assert 'Ratio to "<b>' in page.inner_text("body")
