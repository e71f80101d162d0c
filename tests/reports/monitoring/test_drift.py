"""The statistics of monitoring, against SciPy and against counts made by hand."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from by_hand import MEASURED, MODEL, Split, apply_policy, group, measure, report, train, write_model, write_rows
from scipy.stats import chi2_contingency, entropy, norm

pytestmark = pytest.mark.usefixtures("run")

BATCH = "batch.csv"
STUMP = Split("debt", 40, 0.1, 0.8)


def monitor(*groups, options=(), model=MEASURED):
    write_rows(*groups, path=BATCH)
    return report("monitor", model, BATCH, *options)


def alerts(drift):
    """By subject: the size, and the words."""
    return {alert["subject"]: (alert["strength"], alert["message"]) for alert in drift["alerts"]}


def g_test(old, old_rows, new, new_rows, decimals=1):
    """The root of the likelihood-ratio statistic with Yates's correction. Alerts give one decimal."""
    table = [[old, old_rows - old], [new, new_rows - new]]
    return round(math.sqrt(chi2_contingency(table, lambda_="log-likelihood").statistic), decimals)


def psi(old, new):
    """The two Kullback-Leibler divergences together, with half a row added to each cell."""
    old, new = np.add(old, 0.5), np.add(new, 0.5)
    return pytest.approx(entropy(old, new) + entropy(new, old))


@pytest.mark.parametrize("positive", [0, 1])
def test_a_shift_of_traffic_is_measured_by_a_g_test_wherever_it_shows(positive):
    write_model(STUMP, positive=positive)
    write_rows(group(160, debt=20), group(40, debt=60))
    apply_policy(f"positive = {positive}\n[inputs.debt]\nreason = 'Debts'")
    drift = monitor(group(40, debt=20), group(60, debt=60))
    size = g_test(40, 200, 60, 100)
    rose, fell = (
        "in 60.0% of 100 rows, against 20.0% in the baseline.",
        "in 40.0% of 100 rows, against 80.0% in the baseline.",
    )
    found = alerts(drift)
    assert found.pop("decisions") in [
        (size, f'The decision is "APPROVE" {fell}'),
        (size, f'The decision is "DECLINE" {rose}'),
    ]
    assert found == {
        "values of debt": (
            size,
            f"debt is at most 40 {fell} Its mean went from 28 to 44, and its spread from 16 to 19.6.",
        ),
        "predictions": (size, f"The prediction is {positive} {rose}"),
        "scores": (size, f"The score is above 0.4 {rose}"),
        "traffic of R1": (size, f"Rule R1 applies {fell}"),
        "traffic of R2": (size, f"Rule R2 applies {rose}"),
    }
    assert drift["psi"] == {"debt": psi([160, 40], [40, 60]), "(score)": psi([160, 40], [40, 60])}
    assert (drift["rows"], drift["trend"]) == (100, [])


def test_the_limit_shares_four_percent_among_the_tests():
    write_model(STUMP)
    write_rows(group(160, debt=20), group(40, debt=60))
    measure()
    tests = 7  # gaps, range, one cut, the prediction, one score band and two rules
    limit = norm.isf(0.04 / tests / 2)
    assert g_test(40, 200, 35, 100, decimals=6) < limit < g_test(40, 200, 36, 100, decimals=6)
    quiet, alarming = (monitor(group(100 - high, debt=20), group(high, debt=60)) for high in (35, 36))
    assert (quiet["tests"], quiet["limit"]) == (tests, pytest.approx(limit))
    assert (quiet["ok"], alarming["ok"]) == (True, False)


def test_gaps_are_a_share_of_all_rows_and_the_range_of_those_that_are_filled_in():
    write_model(STUMP, inputs={"income": {}})
    write_rows(group(95, debt=20, income=0), group(95, debt=20, income=10), group(10, debt=20, income=None))
    measure()
    incomes = {None: 40, -0.001: 7, 0: 20, 10: 20, 10.001: 13}
    drift = monitor(*(group(size, debt=20, income=income) for income, size in incomes.items()))
    assert alerts(drift) == {
        "gaps in income": (
            g_test(10, 200, 40, 100),
            "income is missing in 40.0% of 100 rows, against 5.0% in the baseline.",
        ),
        "range of income": (
            g_test(0, 190, 20, 60),
            "income is outside the range that training saw in 33.3% of 60 rows, against 0.0% in the baseline.",
        ),
    }
    filled = pd.read_csv(BATCH).income.dropna()
    assert drift["inputs"][0] == {
        "input": "income",
        "missing": [0.05, 0.4],
        "new_or_out_of_range": 20,
        "mean": pytest.approx([5, filled.mean()]),
        "spread": pytest.approx([5, filled.std(ddof=0)]),
    }
    assert drift["psi"]["income"] == psi([0, 95, 95, 0, 10], [7, 20, 20, 13, 40])


def incomes(sizes, offset=0):
    """Rows with incomes from 1 up, in these numbers."""
    return [row for income, size in enumerate(sizes, 1) for row in group(size, debt=20, income=income + offset)]


@pytest.mark.parametrize(
    ("sizes", "phrase", "old", "new"),
    [
        ([110, *[10] * 9], "at most 1.5", 20, 110),
        ([*[10] * 9, 110], "at most 9.5", 180, 90),
        ([*[35] * 5, *[5] * 5], "at most 5.5", 100, 175),
        ([10, 110, *[10] * 8], "between 1.5 and 2.5", 20, 110),
        ([*[10] * 8, 110, 10], "between 8.5 and 9.5", 20, 110),
        ([60, *[10] * 8, 60], "outside 1.5 to 9.5", 40, 120),
    ],
)
def test_the_strongest_shift_among_the_deciles_is_the_one_told(sizes, phrase, old, new):
    write_model(STUMP, inputs={"income": {}})
    write_rows(incomes([20] * 10))
    measure()
    [(size, message)] = alerts(monitor(incomes(sizes))).values()
    assert size == g_test(old, 200, new, 200)
    assert message.startswith(f"income is {phrase} in {new / 200:.1%} of 200 rows, against {old / 200:.1%} in the")


def test_the_spread_of_large_numbers_keeps_its_precision():
    write_model(STUMP, inputs={"income": {}})
    write_rows(incomes([10, 10], offset=2**33))
    measure()
    facts = monitor(incomes([10, 0, 10], offset=2**33))["inputs"][0]
    assert (facts["mean"], facts["spread"]) == ([2**33 + 1.5, 2**33 + 2], [0.5, 1])


def test_an_input_that_is_always_blank_has_no_mean():
    write_model(STUMP, inputs={"income": {}})
    write_rows(group(50, debt=20, income=None))
    measure()
    drift = monitor(group(50, debt=20, income=3))
    assert list(alerts(drift)) == ["gaps in income"]
    assert drift["inputs"][0]["mean"] == [None, 3]


JOBS = [f"job {number:02}" for number in range(22)]


@pytest.mark.parametrize(
    ("job", "subject", "phrase", "old"),
    [
        (JOBS[2], "values of job", '"job 02"', 3),
        (JOBS[21], "values of job", '"job 21"', 22),
        (JOBS[1], "values of job", "one of its rarer categories", 1 + 2),
        ("spy", "new values of job", "a category that training never saw", 0),
    ],
)
def test_the_twenty_commonest_categories_are_watched_one_by_one(job, subject, phrase, old):
    write_model(STUMP, inputs={"job": {"categories": JOBS}})
    usual = [row for size, name in enumerate(JOBS, 1) for row in group(size, debt=20, job=name)]  # 253 rows
    write_rows(usual, group(5, debt=20, job=None))
    measure()
    drift = monitor(usual, group(100, debt=20, job=job), group(5, debt=20, job=None))
    [(found, (size, message))] = alerts(drift).items()
    assert (found, size) == (subject, g_test(old, 253, old + 100, 353))
    assert message.startswith(f"job is {phrase} in {(old + 100) / 353:.1%} of 353 rows")
    new = 100 if job == "spy" else 0
    assert drift["inputs"][0] == {"input": "job", "missing": [5 / 258, 5 / 358], "new_or_out_of_range": new}


@pytest.mark.slow
def test_sixty_inputs_are_watched_and_those_in_use_come_first():
    unused = {f"x{number}": {} for number in range(60)}
    write_model(STUMP, inputs=unused)
    rows = group(2, debt=20, **dict.fromkeys(unused, 1))
    write_rows(rows)
    measure()
    assert [facts["input"] for facts in monitor(rows)["inputs"]] == [*list(unused)[:59], "debt"]


@pytest.mark.parametrize(
    ("old", "new", "remark"),
    [
        (0, 50, "has woken up."),
        (1, 50, "has woken up."),
        (2, 50, "baseline."),
        (500, 0, "gone quiet."),
        (500, 1, "baseline."),
    ],
)
def test_a_rule_wakes_from_under_a_thousandth_and_goes_quiet_at_none(old, new, remark):
    write_model(STUMP)
    write_rows(group(2000 - old, debt=20), group(old, debt=60))
    measure()
    assert alerts(monitor(group(100 - new, debt=20), group(new, debt=60)))["traffic of R2"][1].endswith(remark)


@pytest.mark.parametrize(("trees", "part"), [(1, "rule R2"), (2, "score band 2 of 2")])
def test_outcomes_are_compared_overall_and_in_each_part_where_they_are_known(trees, part):
    write_model(*[STUMP] * trees)
    write_rows(group(100, 10, debt=20), group(100, 30, debt=60))
    measure()
    drift = monitor(group(80, 8, debt=20), group(20, debt=20), group(80, 72, debt=60), group(20, debt=60))
    assert alerts(drift) == {
        f"outcomes in {part}": (
            g_test(30, 100, 72, 80),
            f"In {part}, bad is 1 in 90.0% of 80 rows, against 30.0% in the baseline.",
        ),
        "outcomes in all": (
            g_test(40, 200, 80, 160),
            "Overall, bad is 1 in 50.0% of 160 rows, against 20.0% in the baseline.",
        ),
    }
    assert list(alerts(drift)) == [f"outcomes in {part}", "outcomes in all"]  # the strongest first


def test_outcomes_are_compared_with_the_holdouts():
    write_rows(group(200, 0, debt=20), group(200, 200, debt=60))
    train()
    drift = monitor(group(50, 25, debt=20), group(50, 50, debt=60), model=MODEL)
    assert alerts(drift)["outcomes in rule R1"][0] == g_test(0, 50, 25, 50)


def test_with_three_classes_each_prediction_and_the_accuracy_are_watched():
    write_model(STUMP, classes=(0, 1, 2))  # it predicts 0, and 1 for a high debt
    write_rows(group(80, 8, debt=20), group(20, 10, debt=60))
    measure()
    found = alerts(monitor(group(40, 30, debt=20), group(60, 30, debt=60)))
    assert found["outcomes in rule R1"] == (
        g_test(72, 80, 10, 40),
        "In rule R1, bad is as predicted in 25.0% of 40 rows, against 90.0% in the baseline.",
    )
    assert found["predictions"][0] == g_test(20, 100, 60, 100)
    assert "scores" not in found


def losses(*amounts, times):
    return [{"debt": 20, "bad": amount} for amount in amounts] * times


def test_a_mean_is_compared_by_the_larger_variance_and_from_thirty_rows():
    write_model(STUMP, classes=())
    write_rows(losses(9, 11, times=30))
    measure()
    size = (20 - 10) / math.sqrt(4**2 * (1 / 60 + 1 / 30))
    assert alerts(monitor(losses(16, 24, times=15)))["outcomes in all"] == (
        round(size, 1),
        "Overall, the mean of bad is 20 in 30 rows, against 10 in the baseline.",
    )
    assert alerts(monitor(losses(0, times=30)))["outcomes in rule R1"][0] == round(10 / math.sqrt(1 / 60 + 1 / 30), 1)
    assert monitor(losses(20, times=29))["ok"]


def test_a_constant_outcome_that_stays_the_same_raises_no_alert():
    write_model(STUMP, classes=())
    write_rows(losses(0.1, times=70))
    measure()
    assert monitor(losses(0.1, times=33))["ok"]


def test_a_weighted_baseline_has_the_populations_shares_and_the_size_that_it_is_worth():
    write_model(STUMP)
    write_rows(group(100, 10, debt=20, w=3), group(100, 50, debt=60, w=1))
    measure("--weight", "w")
    worth = 400**2 / (100 * 3**2 + 100)
    drift = monitor(group(100, 50, debt=20), group(100, 50, debt=60))
    assert alerts(drift)["traffic of R2"][0] == g_test(worth / 4, worth, 100, 200)
    assert alerts(drift)["outcomes in rule R1"][0] == g_test(worth * 0.075, worth * 0.75, 50, 100)
    assert drift["inputs"][0]["mean"] == pytest.approx([30, 40])


def period(label, high, size=100):
    return group(size - high, debt=20, day=label) + group(high, debt=60, day=label)


@pytest.fixture
def baseline(run):
    write_model(STUMP)
    write_rows(period("", 200, size=1000))
    measure()


def traffic_alerts(drift):
    return [(alert["period"], alert["strength"]) for alert in drift["alerts"] if alert["subject"] == "traffic of R2"]


def test_each_period_is_tested_and_so_is_the_whole(baseline):
    drift = monitor(period("c", 90), period("a", 60), period("b", 20), options=("--by", "day"))
    assert traffic_alerts(drift) == [("a", g_test(200, 1000, 60, 100)), ("c", g_test(200, 1000, 90, 100))]
    assert drift["trend"] == [
        {"period": label, "rows": 100, "psi": psi([800, 200], [100 - high, high]), "alerts": count}
        for label, high, count in (("a", 60, 5), ("b", 20, 0), ("c", 90, 5))
    ]
    assert drift["tests"] == 7 * 4
    assert monitor(period("a", 60), options=("--by", "day"))["tests"] == 7


def test_a_shift_that_no_single_period_shows_has_no_period(baseline, run):
    drift = monitor(*(period(label, 30) for label in "abcd"), options=("--by", "day"))
    assert traffic_alerts(drift) == [(None, g_test(200, 1000, 120, 400))]
    assert "together raise 5 alerts that" in run("monitor", MEASURED, BATCH, "--by", "day", status=1).stdout


def days(count):
    return pd.date_range("2025-01-01", periods=count).strftime("%Y-%m-%d").tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["10", "9", "100"], {"9": 1, "10": 1, "100": 1}),
        (["b", "aa", ""], {"(blank)": 1, "aa": 1, "b": 1}),
        (["2025-01-02 10:00", "2025-01-02 11:00", "2025-01-01"], {"2025-01-01": 1, "2025-01-02": 2}),
        (["week-1 north", "week-1 nor"], {"week-1 nor": 1, "week-1 north": 1}),
        (["13/01/2025", "01/02/2025", ""], {"(blank)": 1, "2025-01-13": 1, "2025-02-01": 1}),
        (["13/01/2025", "soon"], {"13/01/2025": 1, "soon": 1}),
        (days(45), dict.fromkeys(days(45), 1)),
        (days(46), {"2025-01": 31, "2025-02": 15}),
    ],
)
def test_periods_come_in_order_and_over_45_days_become_months(baseline, labels, expected):
    drift = monitor(*(group(1, debt=20, day=label) for label in labels), options=("--by", "day"))
    assert [(entry["period"], entry["rows"]) for entry in drift["trend"]] == list(expected.items())


@pytest.mark.slow
def test_a_column_of_over_4000_values_is_no_column_of_periods(baseline, run):
    write_rows([{"debt": 20, "day": number} for number in range(4001)], path=BATCH)
    assert "'day' has over 4,000 values" in run("monitor", MEASURED, BATCH, "--by", "day", status=2).stderr


def flattened(value):
    """The keys and values of a report, in order."""
    if isinstance(value, dict):
        return flattened(list(value.items()))
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in flattened(part)]
    return [value]


def random_table(seed, shift):
    rng = np.random.default_rng(seed)
    size = 300
    return pd.DataFrame(
        {
            "debt": rng.integers(30 - shift, 50 + 4 * shift, size) * rng.choice([1, np.nan], size, p=[0.9, 0.1]),
            "job": rng.choice([*JOBS, None, *["spy"] * shift], size),
            "opened": rng.choice([*days(5 + shift), None], size),
            "bad": rng.choice([0, *[1] * (1 + shift), np.nan], size),
            "day": rng.choice(["2025-03-01 08:00:00", "2025-03-01 09:00:00", "2025-03-02", None], size),
        }
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trees", "model", "by"),
    [
        (1, {}, ("--by", "day")),
        (1, {"positive": 0}, ()),
        (2, {}, ()),
        (1, {"classes": ()}, ()),
        (1, {"classes": (0, 1, 2)}, ()),
    ],
)
def test_a_database_counts_what_a_file_does(trees, model, by):
    tree = Split("debt", 40, Split("job", JOBS[:9], 0.1, 0.2), 0.8)
    write_model(*[tree] * trees, inputs={"job": {"categories": JOBS}, "opened": {"kind": "date"}}, **model)
    random_table(0, shift=0).to_csv("rows.csv", index=False)
    positive = "" if "classes" in model else f"positive = {model.get('positive', 1)}\n"
    apply_policy(f"{positive}[inputs.debt]\nreason = 'Debts'")
    batch = random_table(1, shift=8)
    batch.to_csv(BATCH, index=False)
    with closing(sqlite3.connect("bank.db")) as connection:
        batch.to_sql("loans", connection, dtype={"bad": "INTEGER"})
    in_file = report("monitor", MEASURED, BATCH, *by)
    assert any(subject.startswith("outcomes in") for subject in alerts(in_file))
    in_database = report("monitor", MEASURED, "--database", "sqlite:///bank.db", "--table", "loans", *by)
    assert (list(in_file.pop("new_categories")), in_database.pop("new_categories")) == (["job"], {})
    assert flattened(in_database) == pytest.approx(flattened(in_file))


def test_other_totals_than_the_querys_are_refused(baseline, run):
    Path("totals.csv").write_text("by_band,rows\n0,5\n")
    assert (
        "not the results of the counting query" in run("monitor", MEASURED, "totals.csv", "--totals", status=2).stderr
    )


def test_a_cell_with_one_row_counts_in_the_psi(baseline):
    drift = monitor(group(80, debt=20), group(19, debt=60), group(1, debt=99))
    assert drift["psi"]["debt"] == psi([800, 200, 0], [80, 19, 1])


def test_the_range_starts_at_the_lowest_value_seen(baseline):
    assert monitor(group(3, debt=19.99), group(5, debt=20))["inputs"][0]["new_or_out_of_range"] == 3


def test_deciles_of_tied_values_are_cut_above_the_tie():
    write_model(STUMP, inputs={"income": {}})
    write_rows(incomes([170, 25, 5]))
    measure()
    assert monitor(incomes([100, 20, 80]))["psi"]["income"] == psi([170, 25, 5], [100, 20, 80])


def test_a_baseline_without_outcomes_tests_none(baseline):
    drift = monitor(group(80, 80, debt=20), group(20, 20, debt=60))
    assert (drift["ok"], drift["tests"]) == (True, 7)


@pytest.mark.slow
def test_the_times_of_a_day_are_one_period_however_many_there_are(baseline):
    times = pd.date_range("2025-01-01", periods=4001, freq="s")
    drift = monitor([{"debt": 20, "day": time} for time in times], options=("--by", "day"))
    assert [entry["period"] for entry in drift["trend"]] == ["2025-01-01"]


def test_the_date_format_says_how_periods_are_read(baseline):
    drift = monitor(period("01/02/2025", 20), options=("--by", "day", "--date-format", "%m/%d/%Y"))
    assert [entry["period"] for entry in drift["trend"]] == ["2025-01-02"]


@pytest.mark.slow
def test_the_counting_query_reads_booleans_and_loosely_spelled_outcomes(run):
    write_model(Split("late", 0.5, 0.1, 0.8), classes=("no", "yes"), inputs={"late": {"whole": True}})
    write_rows([{"late": late, "bad": "no"} for late in (0, 1)] * 30, [{"late": 1, "bad": "yes"}])
    measure()
    query = run("monitor", MEASURED, "--emit-sql", "duckdb", "--table", "loans", "--target", "bad").stdout
    with duckdb.connect() as connection:
        connection.register("loans", pd.DataFrame({"late": [True, False] * 30, "bad": " Yes"}))
        connection.sql(query).write_csv("totals.csv")
    drift = report("monitor", MEASURED, "totals.csv", "--totals")
    assert alerts(drift)["outcomes in all"][0] == g_test(1, 61, 60, 60)
    assert drift["inputs"][0]["mean"] == pytest.approx([31 / 61, 0.5])


def test_a_batch_without_outcomes_tests_none():
    write_model(STUMP)
    write_rows(group(80, 8, debt=20), group(20, 10, debt=60))
    measure()
    assert monitor(group(80, debt=20), group(20, debt=60))["tests"] == 7


@pytest.mark.parametrize(("values", "tests"), [(3, 2 + 1), (4, 3 + 2 + 1)])
def test_each_cut_and_each_bin_between_cuts_is_a_test_and_from_three_cuts_so_are_both_ends(values, tests):
    write_model(STUMP, inputs={"income": {}, "job": {"categories": ["Clerk", "Nurse"]}})
    rows = [row | {"job": "Clerk"} for row in incomes([10] * values)]
    write_rows(rows)
    measure()
    # Gaps and range for each of three inputs, two jobs, the prediction and two rules. Scores are all alike.
    assert monitor(rows)["tests"] == 3 * 2 + 2 + 1 + 2 + tests


def test_a_huge_value_in_the_baseline_is_outside_its_range():
    write_model(STUMP, inputs={"income": {}})
    write_rows(incomes([10, 10]), group(10, debt=20, income=-1e200), group(10, debt=20, income=1e200))
    measure()
    drift = monitor(incomes([10, 10]), group(3, debt=20, income=-5), group(4, debt=20, income=5))
    assert drift["inputs"][0]["new_or_out_of_range"] == 7
    assert drift["psi"]["income"] == psi([10, 10, 10, 10], [3, 10, 10, 4])
