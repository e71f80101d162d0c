"""A reviewer can find things on the sheet, and redo its arithmetic. The figures are counted again with pandas."""

import io
import re
import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from random_models import deciding_model
from worded_bands import within

import tree2code
from tree2code.analysis.sample import EncodedTable, out_of_sample_rows
from tree2code.backends import Options, generate
from tree2code.backends.sheet.content import describe_model
from tree2code.wording import words

STATEMENTS = """owner = "Retail credit risk"
sample_window = "January to December 2024"
exclusions = ["Staff loans", "Frauds"]
limitations = "No thin files"
review_date = 2027-06-30
"""


def trained(table, policy, **options):
    model = tree2code.train(table, "defaulted", policy=policy, **options)
    held = out_of_sample_rows(model, EncodedTable(model.encode(table), table.defaulted.to_numpy(float)))
    rows = table.assign(rule=model.rule_id(table), risk=model.predict_proba(table)[:, 1], **model.decision(table))
    if "weight" not in rows:
        rows["weight"] = 1
    sheet = describe_model(model, Options())
    parts = {part.title: part for part in sheet.parts}
    files = generate(model, ["rules"], Options())
    return SimpleNamespace(model=model, training=rows[~held], holdout=rows[held], parts=parts, files=files)


@pytest.fixture(scope="module")
def example(loans, tmp_path_factory):
    policy = tmp_path_factory.mktemp("policy") / "policy.toml"
    others = loans.with_name("policy.toml").read_text()
    policy.write_text(STATEMENTS + re.sub(r"(?m)^(outcome|owner|sample_window|limitations) = .*", "", others, count=4))
    return trained(pd.read_csv(loans), policy, protected="job", keep="job")


@pytest.fixture(scope="module")
def weighted(loans):
    table = pd.read_csv(loans)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(table))
    policy = tomllib.loads(loans.with_name("policy.toml").read_text())
    return trained(table.assign(weight=weights / weights.mean()), policy, weight="weight", max_depth=3, ccp_alpha=0.003)


@pytest.fixture(params=["example", "weighted"])
def either(request):
    return request.getfixturevalue(request.param)


def body_of(text):
    return text.partition("\nAPPENDIX\n")[0]


def records(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


def assert_counts(record, part, whole):
    """The cells are those of the rows, and the rates follow from the cells beside them."""
    weight, bad = part.weight.sum(), (part.weight * part.defaulted).sum()
    assert record["Rows"] == f"{len(part):,}"
    assert record["Share"] == words.percent(weight / whole.weight.sum())
    assert record["Bad rate"] == (words.percent(bad / weight) if len(part) else "none")
    is_weighted = (whole.weight != 1).any()
    shown = [record[name] for name in (("Weight", "Bad weight") if is_weighted else ("Rows", "Bad"))]
    assert [float(cell.replace(",", "")) for cell in shown] == pytest.approx([weight, bad], rel=5e-4)


def test_the_sections_come_in_the_readers_order(example):
    titles = list(example.parts)
    assert titles[:5] == ["Summary", "How to find an applicant's rule", "Policy rules", "The tree", "Rules"]
    body, appendix = titles[: titles.index("Appendix")], titles[titles.index("Appendix") :]
    assert {"Validation", "Fair lending", "Bad rate by input", "Effect of the policy rules"} <= set(body)
    assert {"Identity", "Exact outputs", "How the model was made", "Glossary"} <= set(appendix)
    page_one = [part.title for part in example.parts["Summary"].subsections]
    assert page_one == [
        "What it decides",
        "For how many",
        "How well it predicts",
        "What needs attention",
        "What the policy states",
    ]


def test_page_one_has_the_policys_statements(example):
    stated = dict(line.split(": ") for line in example.parts["Summary"].subsections[-1].paragraphs)
    assert stated["Owner"] == "Retail credit risk"
    assert stated["Exclusions"] == "Staff loans; Frauds"
    assert (stated["Limitations"], stated["Review date"]) == ("No thin files", "2027-06-30")
    assert stated["Not stated"] == "outcome"


def test_page_one_counts_the_decisions(either):
    *decisions, total = records(either.parts["Summary"].subsections[1].table)
    assert len(decisions) == 3
    for record in decisions:
        assert_counts(record, either.holdout[either.holdout.decision == record["Decision"].strip('"')], either.holdout)
    assert_counts(total, either.holdout, either.holdout)


def test_a_failed_check_is_on_page_one(loans):
    table = pd.read_csv(loans, nrows=600).assign(leak=lambda rows: rows.defaulted)
    summary = describe_model(tree2code.train(table, "defaulted"), Options()).parts[0]
    level, fact = summary.subsections[-1].table[1]
    assert level == "FAILURE" and "leak" in fact


def test_what_stands_out_in_fair_lending_is_on_page_one(example):
    [cautions] = example.parts["Summary"].subsections[3].paragraphs[1:2]
    assert 'approves 0.0% of group "(blank)"' in cautions.replace("group (blank)", 'group "(blank)"')
    assert "under the customary four fifths" in cautions


def test_following_the_tree_by_hand_gives_the_rule(example):
    lines = records(example.parts["The tree"].table)
    for row in example.holdout.dropna().head(100).itertuples():
        values = {"Debt-to-income ratio (%)": row.debt_ratio, "Accounts in arrears": row.arrears, "Job": row.job}
        line = lines[1]
        while not ((is_true := fits(line["Condition"], values)) and line["Rule"]):
            line = lines[int(line["Line"]) if is_true else int(line["If not"].removeprefix("line ")) - 1]
        assert line["Rule"] == f"R{row.rule}"


def fits(condition, values):
    name, phrase = re.sub(r"^[· ]+|, or missing| \(not missing\)", "", condition).split(" is ")
    value = values[name]
    if isinstance(value, str):
        return f'"{value}"' in phrase
    limit = float(re.search(r"[\d.]+", phrase)[0])
    tests = {
        "at most #": value <= limit,
        "more than #": value > limit,
        "#": value == limit,
        "# or more": value >= limit,
    }
    return tests[re.sub(r"[\d.]+", "#", phrase)]


def test_a_weighted_rule_gives_its_training_weights(weighted):
    for rule, rows in weighted.training.groupby("rule"):
        bad, whole = rows.weight @ rows.defaulted, rows.weight.sum()
        note = f"training rows, the rate is {bad / whole:.1%} ({words.rounded(bad)} of {words.rounded(whole)})"
        assert note in weighted.parts["Rules"].entries[rule - 1].remarks[-1]


def test_the_effect_of_each_override(either):
    rows = either.training[either.training.job.isna()]
    lacks_a_reason = rows.debt_ratio.isna()
    alone = np.where(rows.risk <= 0.3, '"APPROVE"', np.where(lacks_a_reason, '"REFER"', '"DECLINE"'))
    effects = records(either.parts["Effect of the policy rules"].table)
    assert [(record["Policy rule"], record["Rows"]) for record in effects[:2]] == [("P1", "0"), ("P2", "0")]
    assert {record["The model alone"] for record in effects[2:]} == set(alone)
    for record in effects[2:]:
        assert_counts(record, rows[alone == record["The model alone"]], either.training)


def in_band(values, band):
    if band == "missing":
        return values.isna()
    if band.startswith('"'):
        return values == band.strip('"')
    return within(values, band)


def test_the_bad_rate_by_band_of_each_input(either):
    rows, model = either.training, either.model
    column_of = {words.input_name(model, index): feature.name for index, feature in enumerate(model.features)}
    tables = {part.title.partition(",")[0]: part.table for part in either.parts["Bad rate by input"].subsections}
    assert tables.keys() == column_of.keys()
    for name, table in tables.items():
        bands = [in_band(rows[column_of[name]], record["Values"]) for record in records(table)]
        assert (sum(bands) == 1).all()
        for record, is_inside in zip(records(table), bands, strict=True):
            assert_counts(record, rows[is_inside], rows)


def sums_on(text):
    """Yield each line of arithmetic as its start, its terms by name, and its end."""
    for start, terms, end in re.findall(r"Arithmetic: (\S+?)%? on average(.*) = (\S+?)%?\n", text):
        amounts = re.findall(r" ([-+]) ([\d.,]+) for (.+?)(?= [-+] \d|$)", terms)
        by_name = {name: float(sign + amount.replace(",", "")) for sign, amount, name in amounts}
        yield float(start.replace(",", "")), by_name, float(end.replace(",", ""))


def test_a_declines_points_add_up_from_the_average(either):
    rows = either.training
    sums = list(sums_on(either.files["rules.txt"]))
    assert [end for *_, end in sums] == [round(100 * risk, 1) for risk in sorted(set(rows.risk)) if risk > 0.3]
    for start, terms, end in sums:
        assert start == round(100 * np.average(rows.risk, weights=rows.weight), 1)
        assert start + sum(terms.values()) == pytest.approx(end)
        assert abs(terms.get("the rest", 0)) <= 0.2
    assert sums[0][1]["Accounts in arrears"] < -1


@pytest.fixture(scope="module")
def prices():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.integers(40, 300, 800), "dust": rng.uniform(0, 1e-11, 800)})
    table["price"] = 3217.77 * table.area + 3e16 * table.dust + rng.normal(0, 1000, 800)
    return tree2code.emit(tree2code.train(table, "price", max_depth=3, ccp_alpha=0), "rules")


def test_a_regressions_terms_add_up_too(prices):
    sums = list(sums_on(prices))
    assert len(sums) > 2
    for start, terms, end in sums:
        assert start + sum(terms.values()) == pytest.approx(end)


def assert_plain_figures(text):
    """No figure in the body has an exponent, or over four digits, unless it is a threshold."""
    body = re.sub(r"(?:key|model) [0-9a-f]+", "", body_of(text))
    assert re.findall(r"\d[eE][-+]?\d", body) == []
    thresholds = r"(?:at most|more than|up to|over|from|to) -?[\d.]+(?![\d.,]*%)|^ *[\d.]+ or (?:more|less)"
    figures = re.findall(r"\d[\d,]*\.?\d*", re.sub(thresholds, "", body, flags=re.MULTILINE))
    assert len(figures) > 100
    assert [figure for figure in figures if len(re.sub(r"\D", "", figure).strip("0")) > 4] == []


def test_the_body_has_four_digits_and_no_exponent(either):
    assert_plain_figures(either.files["rules.txt"])


def test_so_has_a_regressions_and_an_ensembles(prices):
    assert "dust is at most 0.00000000000" in prices
    assert_plain_figures(prices)
    assert_plain_figures(tree2code.emit(deciding_model(1, trees=3), "rules"))


def test_the_glossary_explains_the_terms_that_the_sheet_uses(example, prices):
    terms = {term for term, _ in example.parts["Glossary"].table}
    assert terms >= {"AUC", "Brier score", "Holdout", "Platt scaling", "Pruning", "Key", "Node", "Shapley value", "PSI"}
    assert "RMSE" not in terms
    glossary = prices.partition("\nGLOSSARY\n")[2]
    assert "RMSE" in glossary and "AUC" not in glossary


def test_the_csv_has_a_column_for_each_fact(example):
    table = pd.read_csv(io.StringIO(example.files["rules.csv"]), index_col="Rule")
    by_rule = example.holdout.groupby("rule")
    assert table["Holdout rows"].tolist() == by_rule.size().tolist()
    assert table["Holdout bad rate"].tolist() == pytest.approx(by_rule.defaulted.mean().tolist())
    assert table["Probability of 1"].tolist() == pytest.approx(by_rule.risk.first().tolist())
    assert table.loc["R6", ["Decision", "Reason 2", "Code 2"]].tolist() == [
        "DECLINE",
        "Other accounts are in arrears",
        "ARR",
    ]


def test_rounding_does_not_hide_a_rules_side_of_the_cut_off(example, loans):
    risk = example.training.risk.max()
    model = tree2code.train(loans, "defaulted", policy=example.model.policy, cutoff=float(risk) - 1e-9)
    assert "its exact probability is just above the cut-off" in tree2code.emit(model, "rules")
