"""An ensemble's sheet, and a policy's lines on a tree's. Figures are recomputed from the bands as they are worded."""

import io
import math
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from random_models import SHAPES, deciding_model, random_model, random_rows
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from worded_bands import within

import tree2code
from tree2code.analysis.sample import EncodedTable
from tree2code.backends import Options, generate
from tree2code.backends.sheet.questions import questions_section
from tree2code.derivation import derive
from tree2code.ir import Feature
from tree2code.ir.metadata import Revision

POLICY = {
    "decision": {"calibration": "platt", "cutoff": 0.4, "refer_above": 0.3},
    "score": {"base": 600, "odds": 50, "pdo": 20},
    "grades": {"A": 0.15, "B": 0.35, "C": 1},
    "inputs": {
        "ratio": {"reason": "Debts are too high", "code": "DTI"},
        "count": {"reason": "Too many inquiries", "special": {-9: "no record"}},
        "noise": {"reason": "Unfavourable noise"},
    },
    "overrides": [{"when": [{"column": "noise", "above": 2}], "decision": "decline", "reason": "Too noisy"}],
}


def table(n_rows=1500):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "noise": rng.normal(size=n_rows),
            "ratio": rng.gamma(9, 4, n_rows),
            "count": np.where(rng.random(n_rows) < 0.1, -9, rng.poisson(3, n_rows)),
        }
    )
    risk = 1 / (1 + np.exp(4.5 - rows.ratio / 12 - rows["count"].abs() / 8))
    return rows.assign(bad=(rng.random(n_rows) < risk).astype(int), weight=rng.integers(1, 6, n_rows))


def files_of(model, **options):
    return generate(model, ["rules"], Options(**options))


def csv_of(model):
    return pd.read_csv(io.StringIO(files_of(model)["rules.csv"]))


@pytest.fixture(scope="module")
def example():
    rows = table()
    rows.loc[::9, "ratio"] = np.nan
    inputs = rows[["noise", "ratio", "count"]]
    fitted = RandomForestClassifier(12, max_depth=4, random_state=0).fit(inputs, rows.bad)
    model = tree2code.convert(fitted, data=rows, target="bad", weight="weight", policy=POLICY)
    rows = rows.assign(predicted=model.predict_proba(inputs)[:, 1], actual=rows.bad, **model.contributions(inputs))
    rows = rows.assign(**model.decision(inputs))
    return SimpleNamespace(model=model, rows=rows, csv=csv_of(model), text=files_of(model)["rules.txt"])


def assert_tallies(line, rows, part):
    weights = rows.weight[part]
    assert line.Rows == part.sum()
    means = [np.average(rows[column][part], weights=weights) for column in ("predicted", "actual")]
    assert [line.Share, line.Predicted, line.Actual] == pytest.approx([weights.sum() / rows.weight.sum(), *means])


def lines_of(csv, section):
    lines = list(csv[csv.Section == section].itertuples())
    assert lines
    return lines


def test_score_bands_and_grades(example):
    for section, n_lines in (("Score bands", 10), ("Grades", 3)):
        lines = lines_of(example.csv, section)
        assert len(lines) == n_lines
        assert sum(line.Rows for line in lines) == len(example.rows)
        for line in lines:
            assert_tallies(line, example.rows, within(example.rows.predicted, line.Line))
            cells = (line.Line, f"{line.Rows:.0f}", *(f"{x:.1%}" for x in (line.Share, line.Actual, line.Predicted)))
            assert re.search(" .*".join(cells), example.text)


def test_the_points_of_a_band(example):
    points = np.floor(600.5 + 20 * np.log2((1 - example.rows.predicted) / example.rows.predicted / 50))
    for line in lines_of(example.csv, "Score bands"):
        inside = points[within(example.rows.predicted, line.Line)]
        assert re.search(f"{line.Line} +{inside.min():.0f} to {inside.max():.0f} ", example.text)


def test_the_cut_off_table(example):
    rows, lines = example.rows, lines_of(example.csv, "Cut-off table")
    assert [line.Line for line in lines if "[" in line.Line] == ["40% [the cut-off]"]
    bad_weights = rows.weight * rows.bad
    for line in lines:
        passes = within(rows.predicted, f"up to {line.Line.split()[0]}")
        assert_tallies(line, rows, passes)
        stopped = bad_weights[~passes].sum() / bad_weights.sum()
        assert re.search(rf"\n  {re.escape(line.Line)} +{passes.sum():,} .* {stopped:.1%}\n", example.text)


def test_what_gives_each_decision(example):
    rows = example.rows
    by_model = rows.noise <= 2
    parts = {
        ('"APPROVE"', "Probability 0% to 30%"): by_model & (rows.predicted <= 0.3),
        ('"REFER"', "Probability 30% to 40%"): by_model & rows.predicted.between(0.3, 0.4),
        ('"REFER"', "A reason that refers, in place of a decline"): (rows.decision == "REFER") & (rows.predicted > 0.4),
        ('"DECLINE"', "Probability 40% to 100%"): by_model & (rows.decision == "DECLINE"),
        ('"DECLINE"', "A policy rule"): ~by_model,
    }
    lines = lines_of(example.csv, "Decisions")
    assert [(line.Heading, line.Line) for line in lines] == list(parts)
    for line in lines:
        assert_tallies(line, rows, parts[line.Heading, line.Line])


def test_the_effects_of_the_inputs(example):
    rows, lines = example.rows, lines_of(example.csv, "Effects of the inputs")
    sizes = rows.filter(regex="contribution_(?!base)").abs().mul(rows.weight, axis=0).sum().sort_values(ascending=False)
    assert list(dict.fromkeys(f"contribution_{line.Heading}" for line in lines)) == list(sizes.index)
    for line in lines:
        values, column = rows[line.Heading], f"contribution_{line.Heading}"
        apart = {"missing": values.isna(), '"no record"': values == -9}
        part = apart[line.Line] if line.Line in apart else within(values, line.Line) & (values != -9)
        assert_tallies(line, rows, part)
        assert line.Contribution == pytest.approx(np.average(rows[column][part], weights=rows.weight[part]))
        assert line.Importance == pytest.approx(sizes[column] / sizes.sum())
        shown = re.search(rf"(?s)  {line.Heading}: importance.*?\n  {line.Line}  +(\S+) +(\S+)\n", example.text)
        assert shown[1] == f"{line.Rows:,.0f}"
        assert float(shown[2]) == round(line.Contribution, len(shown[2].partition(".")[2]))
    assert set(pd.DataFrame(lines).groupby("Heading").Rows.sum()) == {len(rows)}
    assert {"missing", '"no record"'} <= {line.Line for line in lines}


def test_the_sheet_states_its_method_and_its_limits(example):
    agreement = example.model.evaluation.reason_agreement
    assert f"exact first factor for {agreement.same_first:.1%} of them" in example.text
    assert "above that of all calibration rows" in example.text
    assert "Shares and rates are of the rows' weights." in example.text
    assert "There is no holdout." in example.text
    assert 'Referral: "count: no record" if count is exactly -9' in example.text
    assert all(finding.message in example.text for finding in example.model.evaluation.findings)


def test_the_rules_are_listed_only_on_request_and_only_in_the_text(example):
    brief, full = files_of(example.model), files_of(example.model, all_rules=True)
    assert all("compile with --all-rules" in brief[name] for name in ("rules.txt", "rules.md", "rules.html"))
    assert not any("then add" in text for text in brief.values())
    assert full["rules.txt"].count("then add") == example.model.n_leaves
    assert [name for name, text in full.items() if "then add" in text] == ["rules.txt"]


def test_a_regression_has_means():
    rows = table(400)
    fitted = RandomForestRegressor(5, max_depth=3, random_state=0).fit(rows[["noise", "count"]], rows.ratio)
    model = tree2code.convert(fitted, data=rows, target="ratio")
    rows = rows.assign(predicted=fitted.predict(rows[["noise", "count"]]), actual=rows.ratio, weight=1)
    csv = csv_of(model)
    assert set(csv.Section) == {"Score bands", "Effects of the inputs", "Steps"}
    for line in lines_of(csv, "Score bands"):
        assert_tallies(line, rows, within(rows.predicted, line.Line))


def test_many_classes_have_the_rate_of_being_right():
    rows = table(400)
    rows["kind"] = pd.qcut(rows.ratio + 9 * rows.noise, 3, labels=["a", "b", "c"]).astype(str)
    inputs = rows[["ratio", "count"]]
    fitted = GradientBoostingClassifier(n_estimators=4, init="zero", random_state=0).fit(inputs, rows.kind)
    csv = csv_of(tree2code.convert(fitted, data=rows, target="kind"))
    rows = rows.assign(predicted=fitted.predict_proba(inputs).max(axis=1), weight=1)
    rows["actual"] = fitted.predict(inputs) == rows.kind
    assert set(csv.Section) == {"Score bands", "Steps"}
    for line in lines_of(csv, "Score bands"):
        assert_tallies(line, rows, within(rows.predicted, line.Line))


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [1, 300])
@pytest.mark.parametrize("has_outcomes", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_any_ensemble_with_any_rows_has_a_sheet(shape, has_outcomes, n_rows, tmp_path):
    model = random_model(3, shape, trees=3)
    target = np.arange(n_rows) % (len(model.classes) or 9) * 1.0 if has_outcomes else None
    derive(model, EncodedTable(random_rows(0, model, n_rows), target)).save(tmp_path / "model.json")
    model = tree2code.load(tmp_path / "model.json")
    text = files_of(model)["rules.txt"]
    assert ("The rows have no outcomes" in text) != has_outcomes
    assert ("EFFECTS OF THE INPUTS" in text) == (len(model.classes) <= 2)
    assert not re.search(r"\bnan\b(?!\")|None(?!\")", text.partition("\nINPUTS")[0])
    assert tree2code.verify(model, to="rules").ok


def test_without_rows_it_says_how_to_measure():
    text = files_of(random_model(0, "logistic", trees=3))["rules.txt"]
    assert "have not been measured" in text
    assert "SCORE BANDS" not in text


def test_many_inputs_and_categories_are_bounded():
    branch = Feature("branch", "category", tuple(f"b{number}" for number in range(300)))
    features = (*(Feature(f"x{number}") for number in range(60)), branch)
    for chosen, n_tables in ((features, 30), (features[-2:], 2)):
        model = random_model(0, "regression", trees=12, features=chosen)
        text = files_of(derive(model, EncodedTable(random_rows(0, model, 600), np.arange(600.0))))["rules.txt"]
        assert text.count(": importance ") == n_tables
        assert text.count('"#DIV/0!"') == 1
        assert bool(re.search(r"\d other inputs", text)) == (n_tables == 30)
    effects = text.partition("EFFECTS OF THE INPUTS")[2].partition("VALIDATION")[0]
    assert len(re.findall(r'\n  "b\d+"', effects)) == 10
    assert "\n  the other categories" in effects


def test_a_large_table_is_sampled_only_for_the_effects():
    model = random_model(0, "regression", trees=2, splits=3)
    text = files_of(derive(model, EncodedTable(random_rows(0, model, 10_500))))["rules.txt"]
    assert "a random sample of 10,000 training rows" in text
    assert "the 10,500 training rows in up to ten bands" in text


def test_users_text_is_no_formula_in_the_csv():
    csv = csv_of(deciding_model(1, trees=2))
    assert csv.Line.str.contains("=Job's kind", regex=False).any()
    assert not csv[["Heading", "Line"]].stack().dropna().str.match(r"[=@+]").any()


@pytest.mark.slow
def test_a_single_tree_shows_its_points_grades_band_goal_and_codes():
    override = {**POLICY["overrides"][0], "code": "N1"}
    policy = {**POLICY, "decision": {"cutoff": 0.4, "refer_above": 0.2}, "overrides": [override]}
    model = tree2code.train(table().drop(columns="weight"), target="bad", policy=policy, max_rules=5)
    text = files_of(model)["rules.txt"]
    rules = re.findall(
        r': ([\d.]+)% for class 1\n    Score: (\d+) points\n    Grade: "(\w)"\n    Decision: "(\w+)"', text
    )
    assert len(rules) == model.n_leaves
    for probability, points, grade, decision in rules:
        risk = float(probability) / 100
        assert int(points) == round(600 + 20 * math.log2((1 - risk) / risk / 50))
        assert grade == "ABC"[(risk > 0.15) + (risk > 0.35)]
        assert (decision == "APPROVE") == (risk <= 0.2)
    assert "The referral band runs from a probability of 20% to the cut-off." in text
    assert 'Reason 1: "Too noisy" (code "N1")' in text

    policy["decision"] = {"bad_rate": 0.24}
    tuned = tree2code.train(table().drop(columns="weight"), target="bad", policy=policy, max_rules=5)
    assert "with a bad rate of at most 24% among them" in files_of(tuned)["rules.txt"]


@pytest.mark.parametrize("positive", [0, 1])
def test_directions_are_named_for_the_positive_class(positive):
    rows = table(400).drop(columns="weight")
    rows["bad"] = np.where(rows.bad, positive, 1 - positive)
    model = tree2code.train(rows, target="bad", positive=positive, monotone={"ratio": "up", "noise": "down"})
    text = files_of(model)["rules.txt"]
    assert f"Direction: the probability of {positive} may not fall as ratio rises\n" in text
    assert f"Direction: the probability of {positive} may not rise as noise rises\n" in text
    assert "monotonic" not in text


def test_an_edited_tree_still_names_the_guided_search_as_a_cause():
    rows = table(400).drop(columns="weight")
    model = tree2code.train(rows, target="bad", max_rules=4, search="guided")
    edited = replace(model, provenance=structs.replace(model.provenance, history=(Revision("edit", "0", None, 400),)))
    outdone = structs.replace(model.evaluation.first_question, questions=())
    assert "an edit or the guided search" in questions_section(edited, outdone, "").body
