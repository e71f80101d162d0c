"""Columns to which another program has given a type of its own."""

import io
import time
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

import tree2code
from tree2code.analysis.user_values import text_cells
from tree2code.tables.datasets.categories import category_feature

pytestmark = pytest.mark.slow


def test_times_of_day_match_a_column_of_times(run):
    slots = pd.DataFrame({"slot": ["9:00", "12:00", "15:30", "18:00"] * 30, "y": [1, 0, 1, 0] * 30})
    slots.to_csv("t.csv", index=False)
    run("train", "t.csv", "--target", "y", "-o", "m.json")
    run("compile", "m.json", "--to", "sql", "-o", "out")
    database = duckdb.connect()
    database.execute("CREATE TABLE t AS SELECT slot::TIME AS slot FROM 't.csv'; COPY t TO 't.parquet'")
    database.execute(Path("out/model.duckdb.sql").read_text())
    from_view = database.sql("SELECT prediction FROM t_scored").df().prediction
    from_frame = tree2code.load("out/model.json").predict(database.sql("FROM t").df())
    from_file = pd.read_csv(io.StringIO(run("predict", "out/model.json", "t.parquet").stdout)).prediction
    assert list(from_view) == list(from_frame) == list(from_file) == list(slots.y)


def test_percent_cells_are_refused_by_a_model_of_plain_figures(run):
    rates = np.arange(5, 65)
    pd.DataFrame({"rate": rates, "y": rates > 30}).iloc[rates.repeat(2) - 5].to_csv("t.csv", index=False)
    run("train", "t.csv", "--target", "y", "-o", "m.json")
    book = openpyxl.Workbook()
    book.active.append(["rate"])
    book.active.append([0.45])
    book.save("plain.xlsx")
    run("predict", "m.json", "plain.xlsx")
    book.active["A2"].number_format = "0%"
    book.save("percent.xlsx")
    assert "'rate' holds percent cells" in run("predict", "m.json", "percent.xlsx", status=2).stderr


def test_spelling_categories_takes_time_in_step_with_their_number():
    def seconds(count):
        feature = category_feature("zip", {f"{code:06}": 1 for code in range(count)}, ())
        start = time.process_time()
        text_cells(feature, feature.codes)
        return time.process_time() - start

    assert seconds(20_000) < 30 * seconds(2_000)


def test_a_zero_in_a_float32_column_of_a_parquet_file_is_zero(run):
    table = pd.DataFrame({"x": np.float32([0, 4.4, -1, 9] * 10), "y": [1, 0, 0, 0] * 10})
    table.to_parquet("t.parquet")
    run("train", "t.parquet", "--target", "y", "-o", "m.json")
    scored = pd.read_csv(io.StringIO(run("predict", "m.json", "t.parquet").stdout))
    assert list(scored.prediction) == list(table.y)
