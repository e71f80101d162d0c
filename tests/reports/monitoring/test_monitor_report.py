"""The monitoring report as people read it: its tables, and its charts read back against their axes."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from by_hand import MEASURED, Split, group, measure, report, write_model, write_rows

pytestmark = pytest.mark.slow

STUMP = Split("debt", 40, 0.1, 0.8)


@pytest.fixture
def monitored(run):
    """Prints the report on a batch whose second month has more high debts, blanks and new jobs than the baseline."""

    def print_report(trees=1, **model):
        write_model(*[STUMP] * trees, inputs={"job": {"categories": ["Clerk", "Nurse"]}}, **model)
        write_rows(group(160, 16, debt=20, job="Clerk"), group(40, 20, debt=60, job="Nurse"))
        measure()
        write_rows(
            group(40, 4, debt=20, job="Clerk", month="2025-01"),
            group(10, 5, debt=60, job="Nurse", month="2025-01"),
            group(30, 25, debt=70, job="Nurse", month="2025-02"),
            group(20, 15, debt=None, job="Spy", month="2025-02"),
            path="batch.csv",
        )
        return run("monitor", MEASURED, "batch.csv", "--by", "month", "-o", "report.html", status=1).stdout

    return print_report


def charts():
    drawn = re.findall(r"<svg.*?</svg>", Path("report.html").read_text(encoding="utf-8"), re.DOTALL)
    return {svg.get("aria-label"): svg for svg in map(ElementTree.fromstring, drawn)}


def value_at(svg, y):
    """The value that the vertical axis gives to a height in pixels."""
    heights = [float(line.get("y1")) for line in svg.iter("line")]
    ticks = [text.text for text in svg.iter("text") if text.get("text-anchor") == "end"]
    values = [float(tick.rstrip("%")) / (100 if "%" in tick else 1) for tick in ticks]
    return float(np.interp(y, heights[::-1], values[::-1]))


def bars(svg):
    """By label on the horizontal axis: the values of the bars that meet it from the left and from the right."""
    found = {}
    labels = (text for text in svg.iter("text") if text.get("text-anchor") == "middle")
    for label in labels:
        sides = {}
        for box in svg.iter("rect"):
            x, y, width, height = (float(box.get(key)) for key in ("x", "y", "width", "height"))
            assert value_at(svg, y + height) == pytest.approx(0, abs=0.002)
            for side, edge in (("left", x + width), ("right", x)):
                if abs(edge - float(label.get("x"))) < 0.2:
                    sides[side] = round(value_at(svg, y), 2)
        found[label.text] = (sides["left"], sides["right"])
    return found


def test_the_text_has_the_figures_of_the_json(monitored):
    lines = [re.split(r"\s{2,}", line.strip()) for line in monitored().splitlines()]
    drift = report("monitor", MEASURED, "batch.csv", "--by", "month")
    alerts = [["ALERT", f"{alert['strength']:.1f}", f"2025-02: {alert['message']}"] for alert in drift["alerts"]]
    assert sorted(line for line in lines if line[0] == "ALERT") == sorted(alerts)
    assert ["debt", f"{drift['psi']['debt']:.3f}", "0.0% to 20.0%", "28 to 43.75", "16 to 23.95", "30"] in lines
    assert ["job", f"{drift['psi']['job']:.3f}", "0.0% to 0.0%", "20"] in lines
    february = ["2025-02", "0.0% (0 of 50)", "80.0% (40 of 50)", "50.0%", "none", "0.500"]
    assert [*february, f"{drift['trend'][1]['psi']:.3f}", str(len(alerts))] in lines
    assert not [line for line in lines if line[0].startswith(("No alerts", "All periods together"))]


def test_a_quiet_batch_without_periods_or_outcomes_has_no_table_or_chart_of_them(monitored, run):
    monitored()
    write_rows(group(8, debt=20, job="Clerk"), group(2, debt=60, job="Nurse"))
    printed = run("monitor", MEASURED, "rows.csv", "-o", "report.html").stdout
    assert "No alerts." in printed
    assert not re.search("What moved|by period", printed)
    assert set(charts()) == {"Rows by rule", "debt"}


@pytest.mark.parametrize(("trees", "model", "labels"), [(1, {}, ("R1", "R2")), (2, {"classes": ()}, ("1", "2"))])
def test_the_bars_show_the_baselines_shares_beside_the_batchs(monitored, trees, model, labels):
    monitored(trees, **model)
    drawn = charts()
    segment = "rule" if trees == 1 else "score band"
    assert bars(drawn[f"Rows by {segment}"]) == dict(zip(labels, [(0.8, 0.4), (0.2, 0.6)], strict=True))
    assert bars(drawn[f"Outcomes by {segment}"]) == dict(zip(labels, [(0.1, 0.1), (0.5, 0.75)], strict=True))
    shares = {"below": (0, 0), "40": (0.8, 0.4), "60": (0.2, 0.1), "above": (0, 0.3), "missing": (0, 0.2)}
    labelled = bars(drawn["debt"])  # a narrow chart has no room for every label
    assert len(labelled) >= 3
    assert labelled.items() <= shares.items()


def test_the_categories_of_an_input_with_an_alert_are_listed_by_how_far_they_moved(monitored):
    table = monitored().partition("Share of the rows by job\n")[2]
    assert [re.split(r"\s{2,}", line) for line in table.splitlines()[1:]] == [
        ['"Clerk"', "80.0%", "40.0%"],
        ['"Nurse"', "20.0%", "40.0%"],
        ["New ones", "0.0%", "20.0%"],
    ]


def test_the_trend_plots_the_approval_rate_beside_the_baselines(monitored):
    monitored()
    svg = charts()["Approval rate"]
    lines = [[point.split(",") for point in line.get("points").split()] for line in svg.iter("polyline")]
    assert [[round(value_at(svg, float(y)), 2) for _, y in line] for line in lines] == [[0.8, 0.8], [0.8, 0]]


def test_the_trend_plots_each_periods_psi_and_marks_those_with_alerts(monitored):
    monitored()
    svg, trend = charts()["PSI of scores"], report("monitor", MEASURED, "batch.csv", "--by", "month")["trend"]
    points = [point.split(",") for point in svg.find("polyline").get("points").split()]
    assert [value_at(svg, float(y)) for _, y in points] == pytest.approx([entry["psi"] for entry in trend], abs=0.005)
    marks = [[mark.get("cx"), mark.get("cy")] for mark in svg.iter("circle") if mark.get("class") == "mark"]
    assert marks == points[1:]
    assert {"2025-01", "2025-02"} <= {text.text for text in svg.iter("text")}


def test_an_alert_of_the_whole_batch_has_no_period_and_a_blank_input_no_mean(monitored, run):
    monitored()
    write_rows(group(50, debt=None, job="Clerk"))
    printed = run("monitor", MEASURED, "rows.csv", status=1).stdout
    assert re.search(r"ALERT +[\d.]+ +debt is missing in 100.0% of 50 rows", printed)
    assert "28 to none" in printed


def test_the_axes_say_what_is_counted(monitored):
    def texts(title):
        figure = Path("report.html").read_text(encoding="utf-8").partition(f"<h3>{title}</h3>")[2]
        return set(re.findall(">([^<>]+)<", figure.partition("</figure>")[0]))

    monitored()
    assert {"Rule", "0%"} <= texts("Outcomes by rule")
    assert "Up to" in texts("debt")
    monitored(2, classes=())
    assert {"Score band", "0"} <= texts("Outcomes by score band")


def test_a_baseline_without_outcomes_has_no_chart_of_them(run):
    write_model(STUMP)
    write_rows(group(8, debt=20), group(2, debt=60))
    measure()
    write_rows(group(8, 1, debt=20), group(2, 1, debt=60))
    run("monitor", MEASURED, "rows.csv", "-o", "report.html")
    assert set(charts()) == {"Rows by rule", "debt"}
