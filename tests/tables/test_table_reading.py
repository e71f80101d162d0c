import gzip
import io
import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from tree2code.errors import Tree2CodeError
from tree2code.ir import UNSEEN
from tree2code.tables import (
    Source,
    dataset_from_memory,
    input_contract,
    read_dataset,
    read_scoring,
    scoring_batches,
)
from tree2code.tables.encoding import encode

NAN = np.nan
CLEAN = "amount,job,y\n1200.5,Café,0\n30,Sales,1\n,Sales,1\n7.25,Crème brûlée,0\n"


class Inputs:
    """The part of a model that reading uses."""

    def __init__(self, data):
        self.features, self.classes = data.features, data.classes
        self.named, self.target = data.named, data.target_name


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Source(str(tmp_path / name), **options)

    return save


def column_of(cells):
    return "x;y\n" + "".join(f"{cell};{at % 2}\n" for at, cell in enumerate(cells))


def days(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


SAVED_AS = {
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "bom": CLEAN.encode("utf-8-sig"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace("1200.5", "1.200.5").replace(".5", ",5").replace(".25", ",25"),
    "title and total": "Loans\n\n" + CLEAN + "Total,,2\n",
    "blank rows": CLEAN.replace("\n30", "\n\n  \n,,\n30") + ",,\n\n",
    "spaces": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(saved, form):
    source = saved(SAVED_AS[form], "it's [1].csv")
    data = read_dataset(source, "y")
    assert_array_equal(data.encoded, [[1200.5, 0], [30, 2], [NAN, 2], [7.25, 1]])
    assert data.features[1].categories == ("Café", "Crème brûlée", "Sales")
    assert data.classes == (0, 1) and data.target.tolist() == [0, 1, 1, 0]
    clean = Inputs(read_dataset(saved(CLEAN), "y"))
    assert_array_equal(read_scoring(source, clean).encoded, data.encoded)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_dataset(Source("-"), "y").encoded.shape == (4, 2)
    assert (Source("-").stem, Source("a/loans.csv.gz").stem) == (None, "loans")


def test_a_workbook_with_the_table_on_its_second_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [["x", "day", "y"], [1.234, date(2024, 1, 2), "a"], [None, date(2024, 3, 4), "b"]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    data = read_dataset(Source(str(tmp_path / "t.xlsx")), "y")
    assert_array_equal(data.encoded, [[1.234, days(2024, 1, 2)], [NAN, days(2024, 3, 4)]])


def test_parquet_types(tmp_path):
    columns = {
        "single": np.array([0.1, 0.2], np.float32),
        "exact": [Decimal("0.12345678901234567891"), None],
        "day": [date(2024, 1, 2), None],
        "nested": [[1], [2]],
        "y": [True, False],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    source = Source(str(tmp_path / "t.parquet"))
    data = read_dataset(source, "y")
    assert data.encoded[0].tolist() == [0.1, 0.12345678901234567891, days(2024, 1, 2)]
    assert data.classes == (False, True) and "'nested'" in data.notices[0]
    scored = read_scoring(source, Inputs(data), target=True)
    assert_array_equal(scored.encoded, data.encoded)
    assert scored.target.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "values", "contract"),
    [
        (["$1,234.50", "($3.00)", "-"], [1234.5, -3, NAN], "1,234.5 $"),
        (["1 234,5 €", "2,25 €"], [1234.5, 2.25], "1.234,5 €"),
        (["12.5%", "3%", "0"], [12.5, 3, 0], "12% is 12"),
        (["31/01/2024", "01/02/2024 23:59"], [days(2024, 1, 31), days(2024, 2, 1)], "31/03/2024"),
        (["3 Jan 2024", "NA"], [days(2024, 1, 3), NAN], "31 Mar 2024"),
    ],
)
def test_notations(saved, cells, values, contract):
    data = read_dataset(saved(column_of(cells)), "y")
    assert_array_equal(data.encoded[:, 0], values)
    assert contract in input_contract(data.features[0])


def test_numbers_are_correctly_rounded(saved):
    rng = np.random.default_rng(0)
    cells = [f"{a}.{b}e{c}" for a, b, c in rng.integers([0, 0, -300], [10**9, 10**18, 280], (3000, 3))]
    assert read_dataset(saved(column_of(cells)), "y").encoded[:, 0].tolist() == [*map(float, cells)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (column_of([*range(1500), "oops"]), "'x' holds 'oops' in row 1501.*missing="),
        (column_of(["1.234", "2.345"]), "row 1.*decimal="),
        (column_of(["1.5", "2,5", "3.5"]), "'2,5' in row 2"),
        (column_of(["5%", "0.05"]), "another unit"),
        (column_of(["01/02/2024", "03/04/2024"]), "date_format="),
        (CLEAN + "1,Sales\n", "row 5 does not have 3 cells"),
        (CLEAN + "1,Sales,0,extra\n", "row 5 does not have 3 cells"),
        ("x,z,y\n" + "1,a,0\n" * 1500 + "1,a,0,4,5,6\n", "row 1501"),
        ("x,y,z\n" + "1,0,a\n" * 1500 + '1,0,"b\n2,1,c\n', "row 1501"),
        ("x,x,y\n1,2,0\n3,4,1\n", "2 columns called 'x'"),
        ("x y\n1 0\n2 1\n", "separator="),
        ("x,y\n", "no rows"),
        ("", "empty"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
        (b"PAR1 and nothing else", "cannot be read"),
        (b"PK\x03\x04 and nothing else", "not a workbook"),
    ],
    ids=range(16),
)
def test_bad_input_gets_one_line(saved, content, message):
    with pytest.raises(Tree2CodeError, match=message) as raised:
        read_dataset(saved(content), "y")
    assert "\n" not in str(raised.value)


def test_a_dropped_column_is_not_typed(saved):
    source = saved("x,z,y\n1,1,0\n2,2,1\n3,3,0\noops,4,1\n")
    assert read_dataset(source, "y", drop=["x"]).encoded.tolist() == [[1], [2], [3], [4]]


def test_spellings_let_the_model_score_the_raw_cells(saved):
    raw = {
        "job": [" Sales", "Sales", "SALES", "?", "None", "Sales"],
        "grade": ["a", "A", "a", "a", "", "A"],
        "owner": ["yes", "No", "YES", "yes", "NA", "No"],
        "zip": ["02139", "10001", "02139", "10001", "10001", "10001"],
        "age": ["1", "NA", "-999", "4", "?", "6"],
    }
    rows = [[*raw, "y"], *zip(*raw.values(), "010101", strict=True)]
    data = read_dataset(saved("\n".join(map(",".join, rows)), missing=("-999",)), "y")
    categories = [feature.categories for feature in data.features]
    assert categories == [("None", "Sales"), ("A", "a"), ("No", "yes"), ("02139", "10001"), ()]
    assert_array_equal(data.encoded[:, 4], [1, NAN, NAN, 4, NAN, 6])
    for at, (feature, cells) in enumerate(zip(data.features, encode(data.features, raw).T, strict=True)):
        assert_array_equal(feature.prepare(cells), data.encoded[:, at])
    assert data.features[2].spellings["1"] == "yes" and data.features[3].spellings["2139"] == "02139"


def test_rows_without_a_target_leave_no_trace(saved):
    data = read_dataset(saved("x,w,y\na,1,no\nb,,\nc,3,yes\n"), "y", weight="w")
    assert data.features[0].categories == ("a", "c") and data.weights.tolist() == [1, 3]
    assert data.classes == ("no", "yes") and "1 of 3 rows" in data.notices[0]


def test_nearly_unique_timestamps_are_named(saved):
    rows = [f"2024-01-02 10:{at:02}:00,2024-01-0{at % 3 + 1},{at % 2}" for at in range(40)]
    assert read_dataset(saved("\n".join(["at,day,y", *rows])), "y").timestamps == {"at"}


def test_scoring_matches_names_and_reports_unseen_categories(saved):
    model = Inputs(read_dataset(saved(CLEAN), "y"))
    source = saved("key, JOB ,Amount\n007,sales,1\n008,Crème  brûlée,NA\n009,Pilot,3\n")
    batch = read_scoring(source, model, target="optional", carry=["key"])
    assert_array_equal(batch.encoded, [[1, 2], [NAN, UNSEEN], [3, UNSEEN]])
    assert batch.target is None and batch.carried == {"key": ["007", "008", "009"]}
    assert "in 2 rows" in batch.notices[0] and "'Crème  brûlée'" in batch.notices[1]
    assert_array_equal(read_scoring(saved("5,Sales\n", header=False), model).encoded, [[5, 2]])
    assert read_scoring(saved("amount,job\n"), model).encoded.shape == (0, 2)


def test_the_training_notation_settles_an_ambiguous_date(saved):
    model = Inputs(read_dataset(saved(column_of(["01/31/2024", "02/01/2024"])), "y"))
    assert read_scoring(saved(column_of(["03/04/2024"])), model).encoded.tolist() == [[days(2024, 3, 4)]]


def test_a_blank_line_in_a_single_column_is_a_missing_value(saved):
    model = Inputs(read_dataset(saved(column_of([1, 2])), "y"))
    assert_array_equal(read_scoring(saved("x\n1\n\n3\n\n"), model).encoded, [[1], [NAN], [3]])


def test_batches_keep_the_order_of_the_file(saved, monkeypatch):
    monkeypatch.setattr("tree2code.tables.scoring.batches._BATCH_CELLS", 1)
    source = saved(column_of(range(2500)))
    batches = list(scoring_batches(source, Inputs(read_dataset(source, "y"))))
    assert [len(batch.encoded) for batch in batches][:2] == [1000, 1000]
    assert np.concatenate([batch.encoded[:, 0] for batch in batches]).tolist() == list(range(2500))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_typed_by_their_dtypes(frame):
    X = frame({"n": [1, None, 3], "t": ["NA", " a", None], "b": [True, False, True], "k": [7, 5, 7]})
    data = dataset_from_memory(X, ["b", "a", "b"], classify=True, categorical=["k"])
    assert [f.categories for f in data.features] == [(), (" a", "NA"), ("False", "True"), (5, 7)]
    assert_array_equal(data.encoded, [[1, 1, 1, 7], [NAN, 0, 0, 5], [3, NAN, 1, 7]])
    assert data.classes == ("a", "b") and data.target.tolist() == [1, 0, 1]


def test_an_array_is_summarised_without_a_copy():
    X = np.arange(40_004.0).reshape(-1, 4)
    X[-1] = [np.inf, 0.5, NAN, -1]
    data = dataset_from_memory(X, X[:, 3], classify=False)
    assert data.encoded is X and not data.named
    assert [f.whole for f in data.features] == [True, False, True, True]
    assert [f.seen_range for f in data.features] == [(0, 39996), (0.5, 39997), (2, 39998), (-1, 39999)]


def test_importing_is_light():
    code = "import sys, tree2code.tables; sys.exit(bool({'duckdb', 'pandas', 'sklearn'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("credit/hmeq.csv", "BAD", {}),
        ("credit/taiwan-default.csv", "default payment next month", {"header": 1}),
        ("credit/crx.data", "last", {"header": None}),
        ("general/adult.data", "last", {"header": None, "skipinitialspace": True}),
        ("general/ames-train.csv", "SalePrice", {}),
        ("general/titanic.csv", "Survived", {}),
        ("general/wine-quality-red.csv", "quality", {"sep": ";"}),
    ],
)
def test_real_tables_equal_pandas(shared_data, name, target, options):
    data = read_dataset(Source(str(shared_data / name)), target)
    marks = {"na_values": ["", "NA", "?"], "keep_default_na": False}
    frame = pd.read_csv(shared_data / name, engine="python", **marks, **options)
    y = frame.pop(frame.columns[-1] if target == "last" else target)
    assert_array_equal(encode(data.features, frame, data.named), data.encoded)
    assert [f.kind == "number" for f in data.features] == [dtype.kind in "if" for dtype in frame.dtypes]
    assert_array_equal(np.array(data.classes)[data.target] if data.classes else data.target, y)
