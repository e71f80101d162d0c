"""The labels of the periods on the trend chart."""

import re
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import tree2code

CHART_WIDTH = 350
WIDTH_OF_A_DAY = 67  # "2024-03-31" in DejaVu Sans, which is among the widest fonts that a browser falls back on


def trend_labels(loan_model, loans, periods):
    """Return each label on the trend's horizontal axis, with its position in pixels."""
    rows = pd.read_csv(loans).head(len(periods)).assign(period=periods)
    tree2code.monitor(loan_model, rows, by="period", output="report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    svg = ElementTree.fromstring(re.search(r'<svg[^>]*aria-label="PSI of scores".*?</svg>', page, re.DOTALL)[0])
    labels = (text for text in svg.iter("text") if text.get("text-anchor") == "middle")
    return {label.text: float(label.get("x")) for label in labels}


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("n_days", [2, 5, 6, 9, 13, 45])
def test_days_are_whole_and_neither_overlap_nor_leave_the_chart(loan_model, loans, n_days):
    days = list(pd.date_range("2024-03-31", periods=n_days).strftime("%Y-%m-%d"))
    labels = trend_labels(loan_model, loans, days)
    assert len(labels) >= 2
    assert set(labels) <= set(days)
    assert all(right - left >= WIDTH_OF_A_DAY for left, right in pairwise(labels.values()))
    assert max(labels.values()) + WIDTH_OF_A_DAY / 2 <= CHART_WIDTH


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    ("periods", "expected"),
    [
        (["week 1", "week 2"], ["week 1", "week 2"]),
        (["1 car", "2 debt consolidation"], ["1 car", "2 debt con…"]),
        (["application week 01", "application week 02"], ["…01", "…02"]),
    ],
)
def test_a_long_label_keeps_what_tells_it_from_the_others(loan_model, loans, periods, expected):
    assert list(trend_labels(loan_model, loans, periods)) == expected
