"""The verdict as people read it, the commands that it gives, and its page."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from browser import assert_readable
from loan_months import applications, boosted, months, tree
from numpy.random import default_rng
from sklearn.ensemble import ExtraTreesClassifier

import tree2code
from tree2code.reports.monitoring.periods import are_periods, order_periods

pytestmark = pytest.mark.usefixtures("run")


def verdict(report):
    return str(report).partition("\nVerdict\n")[2].partition("\n\n")[0].splitlines()


def test_the_report_names_its_files_and_opens_with_a_line_for_each_cause(run):
    tree().save("model.json")
    rows = months({"blank": 2, "new_categories": 3}, n_months=3)
    rows.to_csv("spring.csv", index=False)
    printed = run("monitor", "model.json", "spring.csv", "--by", "month", status=1).stdout
    assert printed.startswith(
        'Monitoring of spring.csv (6,000 rows) against the baseline of model.json, "Loans", model'
    )
    count, *lines, _figures, gap = verdict(printed)
    assert re.fullmatch(r"\d+ alerts, from 2 causes\.", count)
    assert lines == [
        "1. Blanks have risen in Debt ratio, since 2025-02. Fix the feed.",
        "2. New categories have appeared in Occupation, since 2025-03. Fix the feed.",
    ]
    assert gap.startswith("Not checked: How well the model itself does")
    broken = rows[rows.month > "2025-01"]
    approved = (tree().decision(broken)["decision"] == "APPROVE").sum()
    assert re.search(rf"\n2025-02 to 2025-03 +{approved / 4000:.1%} \({approved:,} of 4,000\)", printed)
    assert len(re.findall(r"\bdebt\b", printed)) == 1  # the column's name, beside its label


def test_a_fault_that_comes_and_goes_is_not_said_to_have_lasted():
    rows = months({}, n_months=4, size=300)
    rows.loc[rows.month != "2025-02", "debt"] = None
    report = tree2code.monitor(tree(), rows, by="month")
    assert verdict(report)[1] == "1. Blanks have risen in Debt ratio, in 2025-01 and 2025-03 to 2025-04. Fix the feed."


def test_a_quiet_verdict_says_what_was_not_checked(run):
    tree().save("model.json")
    rows = months({}, n_months=1)
    rows.rename(columns={"bad": "defaulted"}).to_csv("renamed.csv", index=False)
    first, _meaning, _figures, outcomes, time = verdict(run("monitor", "model.json", "renamed.csv").stdout)
    assert first == "No alerts."
    assert outcomes.startswith('Not checked: Outcomes. There is no column "bad".')
    assert "--target" in outcomes
    assert "--by" in time
    assert "Not checked: Outcomes" not in run("monitor", "model.json", "renamed.csv", "--target", "defaulted").stdout
    assert "blank in every row" in str(tree2code.monitor(tree(), rows.assign(bad=float("nan"))))
    assert "Not checked: The ranking. It takes 20 bad rows" in str(tree2code.monitor(tree(), rows[:40]))


def test_a_few_new_categories_are_named_with_the_commonest_first():
    jobs = ["Cook"] * 5 + ["Pilot", " Pilot"] * 20 + ["Vet"] * 9 + [f"ID{number}" for number in range(30)]
    rows = applications(default_rng(1), 200)
    rows.loc[: len(jobs) - 1, "job"] = jobs
    printed = str(tree2code.monitor(tree(), rows))
    assert '"Pilot" (40 rows), "Vet" (9 rows), "Cook" (5 rows) and 30 more (30 rows).' in printed
    assert not re.search(r"ID\d", printed)


def test_a_common_category_is_found_after_more_identifiers_than_are_kept(monkeypatch):
    monkeypatch.setattr("tree2code.reports.monitoring.new_categories._MOST_COUNTED", 50)
    rows = applications(default_rng(1), 200).assign(job=[*(f"ID{number}" for number in range(190)), *["Vet"] * 10])
    report = tree2code.monitor(tree(), rows)
    assert '"Vet" (at least 10 rows)' in str(report)
    assert report.to_dict()["new_categories"]["job"]["rows"] == 200


def test_a_model_that_was_changed_since_its_baseline_is_refused_at_once():
    rows = applications(default_rng(0), 200)
    model = tree2code.train(rows, "bad", max_depth=1, ccp_alpha=0, cutoff=0.3)
    with pytest.raises(tree2code.Tree2CodeError, match="changed after its figures were derived"):
        tree2code.monitor(replace(model, cutoff=None), rows)


def test_groups_are_named_by_their_column_and_have_no_start():
    rows = months({}, n_months=2).assign(SEX=[1, 2] * 2000)
    rows.loc[rows.SEX == 1, "debt"] = None
    printed = str(tree2code.monitor(tree(), rows, by="SEX"))
    assert "1. Blanks have risen in Debt ratio, in SEX 1. Fix the feed." in printed
    assert "Figures by SEX" in printed
    assert not re.search("period|since", printed, re.IGNORECASE)


@pytest.mark.parametrize(
    ("by", "ordered", "expected"),
    [
        ("when", ["2024Q4", "2025Q1"], True),
        ("when", ["Q4 2024", "Q1 2025"], True),
        ("when", ["12/2024", "1/2025"], True),
        ("when", ["202412", "202501"], True),
        ("when", ["2025-9", "2025-10"], True),
        ("when", ["(blank)", "Jan", "February", "Apr"], True),
        ("when", ["week 9", "week 10"], True),
        ("ApplicationMonth", ["9", "10"], True),
        ("SEX", ["1", "2"], False),
        ("term_months", ["36", "60"], False),
        ("day", ["Friday", "Monday"], False),
        ("region", ["north 9", "north 10"], False),
    ],
)
def test_periods_are_told_from_groups_and_put_in_order(by, ordered, expected):
    periods = order_periods({label.replace("(blank)", ""): {"rows_0": 1} for label in reversed(ordered)}, by, None)
    assert (list(periods), are_periods(periods, by)) == (ordered, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "fault", "command"),
    [(tree, "outcomes", "refresh"), (boosted, "outcomes", "import"), (tree, "population", "import")],
)
def test_the_command_that_is_advised_runs_and_ends_the_alerts(run, model, fault, command):
    model().save("my model.json")
    months({fault: 1}, n_months=1).rename(columns={"bad": "went_bad"}).to_csv("rows.csv", index=False)
    monitored = ("rows.csv", "--target", "went_bad")
    [advised] = re.findall("^ +tree2code (.*)", run("monitor", "my model.json", *monitored, status=1).stdout, re.M)
    arguments = shlex.split(advised)
    assert arguments[:2] == [command, "my model.json"]
    run(*arguments)
    assert "Not checked: Outcomes" not in run("monitor", arguments[-1], *monitored).stdout


@pytest.mark.slow
@pytest.mark.parametrize("model", [tree, boosted])
def test_a_python_caller_is_advised_a_call_that_runs(model):
    recent = months({"outcomes": 1}, n_months=1)
    [call] = re.findall("^ +(tree2code.*)", str(tree2code.monitor(model(), recent)), re.M)
    exec(call, {"tree2code": tree2code, "model": model(), "recent": recent})
    [written] = Path().glob("*.json")
    assert tree2code.monitor(written, recent).ok


@pytest.mark.slow
def test_a_baseline_of_the_training_rows_is_doubted_before_the_model_is():
    fitting = applications(default_rng(0), 500).drop(columns="job")
    fitted = ExtraTreesClassifier(5, random_state=0).fit(fitting.drop(columns="bad"), fitting.bad)
    report = tree2code.monitor(tree2code.convert(fitted, fitting, target="bad"), months({}, n_months=1))
    assert verdict(report)[1].endswith("The baseline may flatter the model: replace it before you train again.")


@pytest.mark.slow
@pytest.mark.xdist_group("browser")
def test_the_page_fits_a_phone_and_paper_with_24_periods_and_long_names(page):
    names = {
        "debt": "ratio_of_all_monthly_debt_payments_to_gross_income_" * 2,
        "income": "年収 万円",
        "job": "Должность",
    }
    rng = default_rng(0)
    model = tree2code.train(applications(rng, 3000).rename(columns=names), "bad", max_depth=3, ccp_alpha=0)
    parts = [
        applications(rng, 400, ["blank", "unit", "new_categories", "outcomes"][: number // 5]).assign(month=str(month))
        for number, month in enumerate(pd.period_range("2024-01", periods=24, freq="M"))
    ]
    rows = (
        pd.concat(parts).replace("Retail", "<b>Einzelhandelskauffrau_im_Außendienst_小売業</b>").rename(columns=names)
    )
    assert len(tree2code.monitor(model, rows, by="month", output="report.html").causes) >= 3
    assert_readable(page, "report.html")
    headings = page.locator("h2").all_inner_texts()
    assert (headings[0], headings[-1]) == ("Verdict", "Glossary")
    assert page.locator("b").count() == 0
