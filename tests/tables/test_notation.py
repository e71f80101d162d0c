"""Numbers and dates as files and frames write them, in training and in scoring."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from interfaces import save
from numpy.testing import assert_array_equal
from random_models import random_model

import tree2code
from tree2code import Tree2CodeError
from tree2code.ir import Feature
from tree2code.tables import Source, read_dataset
from tree2code.tables.cells.float32 import as_written
from tree2code.tables.encoding import encode

EPOCH = date(1970, 1, 1)


@pytest.fixture
def typed(tmp_path):
    """Reads one column of a training file."""

    def read(cells, name="x", **others):
        table = {name: cells, **others, "y": [row % 2 for row in range(len(cells))]}
        return read_dataset(Source(str(save(table, tmp_path / "t.csv"))), "y")

    return read


@pytest.fixture
def trained(run, tmp_path):
    """Trains a tree that flags the rows above 50, on a column written by `form`."""

    def train(form):
        values = [4 + 0.5 * step for step in range(180)]
        save({"x": [form(value) for value in values], "y": [int(value > 50) for value in values]}, tmp_path / "t.csv")
        run("train", "t.csv", "--target", "y", "-o", "model.json")
        return tree2code.load("model.json")

    return train


def predictions(result):
    return [line.partition(",")[0] for line in result.stdout.splitlines()[1:]]


def days(*dates):
    return [(date.fromisoformat(each) - EPOCH).days for each in dates]


def test_a_frame_is_read_in_the_notation_of_training(trained):
    model = trained(lambda value: f"${value * 100:,.2f}")
    assert_array_equal(model.encode(pd.DataFrame({"x": ["$5,768.96", "NA", 12.5]})), [[5768.96], [np.nan], [12.5]])


@pytest.mark.parametrize("cell", ["85 k", "1.2 million", "85%", "36 months"])
def test_a_unit_that_training_did_not_have_is_refused(run, trained, cell, tmp_path):
    model = trained(str)
    save({"x": ["12", cell], "key": "ab"}, tmp_path / "new.csv")
    assert f"column 'x' holds {cell!r} in row 2" in run("predict", "model.json", "new.csv", status=2).stderr
    with pytest.raises(Tree2CodeError, match=r"trained on plain numbers, from 4 to 93\.5"):
        model.predict({"x": [cell]})


def test_compiling_names_the_columns_that_must_be_cleaned(run, trained):
    trained(lambda value: f"{value}%")
    assert "Clean column 'x'" in run("compile", "model.json", "-o", "out").stderr
    trained(str)
    assert "Clean" not in run("compile", "model.json", "-o", "out").stderr


def test_the_percent_cells_of_a_workbook_score_as_percentages(run, trained):
    trained(lambda value: f"{value}%")
    for number_format, values in (("0.0%", [0.5, 0.505, 0.003]), ('0.0"%"', [50, 50.5, 0.3]), ("0.0", [50, 50.5, 0.3])):
        book = openpyxl.Workbook()
        book.active["C2"], book.active["D2"] = "key", "x"
        for row, value in enumerate(values, 3):
            book.active.cell(row, 3, f"k{row}")
            book.active.cell(row, 4, value).number_format = number_format
        book.save("new.xlsx")
        assert predictions(run("predict", "model.json", "new.xlsx")) == ["0", "1", "0"]


def test_stored_numbers_have_decimal_points_whatever_training_had(run, trained):
    trained(lambda value: f"{value}".replace(".", ","))
    frame = pd.DataFrame({"key": ["a"], "x": [Decimal("42.125")]})
    frame.to_parquet("new.parquet")
    frame.astype({"x": float}).to_excel("new.xlsx", index=False)
    for file in ("new.parquet", "new.xlsx"):
        assert predictions(run("predict", "model.json", file)) == ["0"]


def test_a_frame_that_took_thousands_for_decimals_is_refused(run, tmp_path):
    incomes = range(12_345, 99_000, 777)
    table = {"income": [f"{income:,}".replace(",", ".") for income in incomes], "y": [int(n > 50_000) for n in incomes]}
    run("train", save(table, tmp_path / "t.csv", ";"), "--target", "y", "--decimal", ",", "-o", "model.json")
    model = tree2code.load("model.json")
    assert model.predict(pd.read_csv("t.csv", sep=";", decimal=",", thousands=".")).tolist() == table["y"]
    with pytest.raises(Tree2CodeError, match=r"'income' holds numbers such as 12\.345"):
        model.predict(pd.read_csv("t.csv", sep=";"))


def test_fractions_for_percentages_are_refused(trained):
    with pytest.raises(Tree2CodeError, match=r"'x' holds no number above 1.*Give 12% as 12"):
        trained(lambda value: f"{value}%").predict(pd.DataFrame({"x": [0.12, 0.6]}))


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("x", 1940, 2004), ("x", 1945, 1995), ("x", 1998, 2003), ("x", 2015, 2024), ("date_of_birth", 1931, 1962)],
)
def test_two_digit_years_take_the_century_that_the_column_makes_plain(typed, name, first, last):
    dates = [date(year, 8, 20) for year in range(first, last + 1)]
    data = typed([each.strftime("%d/%m/%y") for each in dates], name)
    assert data.encoded[:, 0].tolist() == [(each - EPOCH).days for each in dates]


def test_two_digit_years_that_leave_the_century_open_are_refused(typed):
    with pytest.raises(Tree2CodeError, match="'20/08/40' in row 1, whose year may be in the 1900s or the 2000s"):
        typed([f"20/08/{year}" for year in range(40, 60)])


def test_two_digit_years_take_the_century_of_the_training_range():
    born = Feature("x", "date", seen_range=tuple(days("1940-01-01", "2004-12-31")))
    assert encode([born], {"x": ["20/08/59", "20/08/07"]})[:, 0].tolist() == days("1959-08-20", "2007-08-20")
    with pytest.raises(Tree2CodeError, match="1900s or the 2000s"):
        encode([born], {"x": ["20/08/22"]})


@pytest.mark.parametrize("name", ["application_date", "DateOpened", "opened_on", "DOB"])
def test_serial_numbers_under_the_name_of_a_date_are_dates(typed, name):
    data = typed(["45382", "45383.75", ""], name)
    assert_array_equal(data.encoded[:, 0], [*days("2024-03-31", "2024-04-01"), np.nan])
    assert encode(data.features, {name: ["2024-04-02", 45382]})[:, 0].tolist() == days("2024-04-02", "2024-03-31")


@pytest.mark.parametrize(
    ("name", "cells"),
    [("income", ["45382", "45383"]), ("paid_to_date", ["45382", "45383"]), ("date", ["2023", "2024"])],
)
def test_other_numbers_stay_numbers(typed, name, cells):
    assert typed(cells, name).features[0].kind == "number"


def test_serial_numbers_score_as_the_dates_that_they_stand_for(typed):
    features = typed(["2023-01-01", "2024-12-31"]).features
    assert encode(features, {"x": [45382]}).tolist() == [days("2024-03-31")]
    with pytest.raises(Tree2CodeError, match="not a date"):
        encode(features, {"x": days("2024-03-31")})


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "+13:00", "-09:30"])
def test_a_time_with_a_zone_has_the_same_day_in_parquet_and_in_a_frame(zone, tmp_path):
    times = pd.Series([datetime(2024, 3, 31, tzinfo=UTC) + timedelta(hours=hour) for hour in range(24)])
    frame = pd.DataFrame({"y": [0, 1] * 12, "at": times.dt.tz_convert(zone)})
    frame.to_parquet(tmp_path / "t.parquet")
    data = read_dataset(Source(str(tmp_path / "t.parquet")), "y")
    assert data.encoded[:, 0].tolist() == [(day - EPOCH).days for day in frame["at"].dt.date]
    assert_array_equal(encode(data.features, frame), data.encoded)
    if "/" in zone:
        pl.from_pandas(frame).write_parquet(tmp_path / "t.parquet")
        assert_array_equal(read_dataset(Source(str(tmp_path / "t.parquet")), "y").encoded, data.encoded)


def test_words_among_many_numbers_are_named(typed):
    cells = [*map(str, range(100, 570)), *["unknown", "tbd", "pending", "refused"] * 8]
    with pytest.raises(Tree2CodeError, match=r"'unknown' in row 471.*'tbd', 'pending', 'refused'.*missing="):
        typed(cells)


def test_words_among_a_few_numbers_are_named(typed):
    data = typed([*"012345" * 80, *["unknown", "tbd", "pending", "refused"] * 8])
    assert "'pending', 'refused', 'tbd', 'unknown'" in data.notices[0]


@pytest.mark.parametrize("words", [["unknown", "tbd", "pending", "refused"] * 8, [f"see note {n}" for n in range(40)]])
def test_words_in_a_numeric_target_are_named(words, tmp_path):
    amounts = [*map(str, range(100, 570)), *words]
    source = Source(str(save({"x": range(len(amounts)), "y": amounts}, tmp_path / "t.csv")))
    with pytest.raises(Tree2CodeError, match=f"column 'y' holds {words[0]!r} in row 471"):
        read_dataset(source, "y")


def test_padded_amounts_are_numbers_and_postal_codes_are_not(typed):
    amounts, codes = range(800, 30_000, 700), range(1_003, 30_000, 707)
    assert typed([f"{amount:05}" for amount in amounts]).encoded[:, 0].tolist() == list(amounts)
    assert typed([f"{amount:05}" for amount in codes], "LoanAmount").encoded[:, 0].tolist() == list(codes)
    assert typed([f"{code:05}" for code in amounts], "zip").features[0].kind == "category"
    assert "categories, since it holds codes such as '01003'" in typed([f"{code:05}" for code in codes]).notices[0]


def test_na_is_namibia_among_country_codes(typed):
    data = typed(["ZA", "NA", "BW", "", "NULL"])
    assert data.features[0].categories == ("BW", "NA", "ZA")
    assert_array_equal(data.encoded[:, 0], [2, 1, 0, np.nan, np.nan])
    assert_array_equal(encode(data.features, {"x": ["NA", " na", "N/A"]})[:, 0], [1, 1, np.nan])


def test_na_is_a_gap_among_state_codes_and_where_the_file_marks_gaps_so(typed):
    assert typed(["CA", "NA", "NY", "DE"]).features[0].categories == ("CA", "DE", "NY")
    assert typed(["ZA", "NA", "BW"], age=["1", "NA", "3"]).features[0].categories == ("BW", "ZA")


def test_letter_case_is_kept_where_it_tells_categories_apart(typed):
    [feature] = typed(["a", "A", "Nan", "Aa", "AA"] * 3).features
    read = encode([feature], {"x": ["a", " A", "NAN", "NaN", "aa", "AA"]})[:, 0]
    assert feature.categories == ("A", "AA", "Aa", "Nan", "a")
    assert_array_equal(read, [4, 0, 3, np.nan, -1, 1])


def test_a_float32_is_read_as_numpy_prints_it():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**32, size=30_000, dtype=np.uint32).view(np.float32)
    typical = (rng.normal(size=30_000) * 10.0 ** rng.integers(-9, 9, 30_000)).astype(np.float32)
    edges = np.array([*2.0 ** np.arange(-60, 60), *10.0 ** np.arange(-15, 15), 0, np.inf], np.float32)
    values = np.concatenate([any_bits[~np.isnan(any_bits)], typical, typical.round(2), edges, np.nextafter(edges, -1)])
    assert_array_equal(as_written(values), [float(str(value)) for value in values])


@pytest.mark.parametrize("seed", range(4))
def test_an_array_of_float32_scores_as_its_printed_numbers_do(seed):
    features = [
        Feature("a", float32_as_written=True),
        Feature("b"),
        Feature("c", missing_between=(0.7, 0.9), float32_as_written=True),
        Feature("d", "code", (0.1, 0.3, 1), float32_as_written=True),
    ]
    model = random_model(seed, "regression", trees=5, splits=30, features=tuple(features))
    narrow = np.random.default_rng(seed).normal(size=(2000, 4)).round(1).astype(np.float32)
    printed = np.where([True, False, True, True], narrow.astype(str).astype(float), narrow)
    assert_array_equal(model.predict(narrow), model.predict(printed))
    assert (model.predict(narrow) != model.predict(narrow.astype(float))).any()


def test_an_absent_entry_of_a_sparse_matrix_is_what_the_input_says():
    matrix = scipy.sparse.csr_matrix(([0.0, 2.0, 3.0], ([0, 1, 1], [1, 0, 1])), shape=(3, 2))
    features = [Feature("zero"), Feature("gap", absent_is_missing=True)]
    assert_array_equal(encode(features, matrix), [[0, 0], [2, 3], [0, np.nan]])
