"""A table that people have dirtied gets the clean table's answer from every interface, or an error."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from interfaces import REFUSED, Compiled, command, save
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import tree2code

pytestmark = pytest.mark.xdist_group("one meaning")

NUMBERS, CATEGORIES = ("income", "ratio"), ("job", "children", "owner", "branch")
GAPS = ["NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "?", " ", "#N/A", "<NA>", "\\N", " NA "]


def book(seed, rows):
    """Applications as the text of a clean file, with gaps in every input."""
    rng = np.random.default_rng(seed)
    table = {
        "income": rng.integers(12_000, 99_000, rows).astype(str),
        "ratio": rng.normal(30, 9, rows).round(1).astype(str),
        "opened": [str(date(1950, 1, 1) + timedelta(int(day))) for day in rng.integers(0, 20_000, rows)],
        "job": rng.choice(["Office", "Sales", "Self-employed", "Bäcker"], rows),
        "children": rng.choice(["0", "1", "2", "3+"], rows),
        "owner": rng.choice(["yes", "no"], rows),
        "branch": rng.choice(["-1", "3", "20"], rows),
    }
    return {name: np.where(rng.random(rows) < 0.1, "", cells).tolist() for name, cells in table.items()}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A tree that was grown on noise, so that it asks about everything."""
    folder = tmp_path_factory.mktemp("dirty")
    table = book(0, 900) | {"y": np.random.default_rng(0).normal(size=900).tolist()}
    options = ["--categorical", "branch", "--keep", "opened", "--ccp-alpha", "0", "--min-samples-leaf", "12"]
    command("train", save(table, folder / "book.csv"), "--target", "y", *options, "-o", folder / "model.json")
    made = Compiled(folder / "model.json", folder / "out")
    assert len(made.model.used_features) == 7
    return made


def filled(change):
    return lambda cell, rng: change(cell) if cell else cell


def european(cell):
    return f"{float(cell):,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))


def dated(pattern):
    return filled(lambda cell: date.fromisoformat(cell).strftime(pattern))


EVERY_COLUMN = (*NUMBERS, "opened", *CATEGORIES)
# Each is the columns that it suits, and what it makes of a cell. Every interface reads these.
SPELLINGS = {
    "marks for gaps": (EVERY_COLUMN, lambda cell, rng: cell or rng.choice(GAPS)),
    "padding": (EVERY_COLUMN, lambda cell, rng: rng.choice(["", " ", "\xa0"]) + cell + rng.choice(["", "  ", "\t"])),
    "upper case": (CATEGORIES, filled(str.upper)),
    "lower case": (CATEGORIES, filled(str.lower)),
    "title case": (CATEGORIES, filled(str.title)),
    "floats for whole numbers": (("income", "children", "branch"), filled(lambda c: c if "+" in c else f"{c}.0")),
    "exponents": (NUMBERS, filled(lambda cell: f"{float(cell):.6E}")),
    "leading zeros": (("income", "branch"), filled(lambda cell: cell.zfill(7))),
    "true and false": (("owner",), filled({"yes": "TRUE", "no": "FALSE"}.get)),
    "one and zero": (("owner",), filled({"yes": "1", "no": "0"}.get)),
    "a time of day": (("opened",), filled(lambda cell: f"{cell} 23:30:00")),
}
# Generated code may refuse these, and the command and the frames read them.
NOTATIONS = {
    "thousands": (("income",), filled(lambda cell: f"${float(cell):,.2f}")),
    "decimal commas": (("ratio",), filled(european)),
    "day first": (("opened",), dated("%d/%m/%Y")),
    "month first": (("opened",), dated("%m/%d/%Y")),
    "two-digit years": (("opened",), dated("%d.%m.%y")),
    "month names": (("opened",), dated("%d %b %Y")),
}
# Nothing in these shows what they mean.
RIDDLES = {
    "points for thousands": (("income",), filled(european)),
    "thousands as k": (("income",), filled(lambda cell: f"{int(cell) / 1000} k")),
    "percent signs": (("ratio",), filled(lambda cell: f"{cell}%")),
    "words": (NUMBERS, lambda cell, rng: cell or "tbd"),
    "serial dates": (("opened",), filled(lambda cell: str((date.fromisoformat(cell) - date(1899, 12, 30)).days))),
}
DIRT = SPELLINGS | NOTATIONS | RIDDLES


def dirtied(table, dirt, rng):
    """`dirt` names a way for some of the columns."""
    changed = {name: [str(DIRT[way][1](cell, rng)) for cell in table[name]] for name, way in dirt.items()}
    return table | changed


@pytest.fixture(scope="module")
def clean(compiled):
    """Rows, and their rules by way of pandas' own reading of the clean file."""
    table = book(1, 120)
    typed = pd.read_csv(save(table, compiled.folder / "clean.csv"), parse_dates=["opened"])
    return table, compiled.model.rule_id(typed).tolist()


@pytest.mark.parametrize("way", DIRT)
def test_each_way_of_dirtying_a_table(compiled, clean, way):
    table, rules = clean
    dirty = dirtied(table, dict.fromkeys(DIRT[way][0], way), np.random.default_rng(0))
    for interface, answer in compiled.answers(dirty, table).items():
        must_read = way in SPELLINGS or (way in NOTATIONS and interface in ("predict", "pandas", "polars", "Scorer"))
        assert answer == rules or (answer == REFUSED and not must_read), interface


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 60))])
def test_several_ways_at_once_and_in_few_rows(compiled, clean, seed):
    rng = np.random.default_rng(seed)
    kept = rng.permutation(len(clean[1]))[: rng.choice([1, 3, 120])]
    table = {name: [cells[row] for row in kept] for name, cells in clean[0].items()}
    ways = list(SPELLINGS if seed % 2 else DIRT)
    dirt = {name: rng.choice([way for way in ways if name in DIRT[way][0]]) for name in table}
    separator = rng.choice([",", ";", "\t"])
    for interface, answer in compiled.answers(dirtied(table, dirt, rng), table, separator).items():
        assert answer == [clean[1][row] for row in kept] or (answer == REFUSED and not seed % 2), (interface, dirt)


@pytest.mark.parametrize("gap", ["NA", "N/A", "NULL", " "])
def test_a_job_that_is_not_stated_is_referred_however_it_is_written(run, loans, gap, tmp_path):
    run("train", loans, "--target", "defaulted", "--policy", loans.with_name("policy.toml"), "-o", "model.json")
    table = pd.read_csv(loans, dtype=str, keep_default_na=False)
    table = table[table.job == ""].assign(job=gap)
    table.to_csv("gaps.csv", index=False)
    reasons = [line.split(",")[4] for line in run("predict", "model.json", "gaps.csv").stdout.splitlines()[1:]]
    assert reasons.count("The job is not stated") == len(table[table.arrears < "4"]) > 100


@pytest.mark.slow
def test_a_mark_of_the_users_is_a_gap_in_inputs_where_training_never_saw_it(tmp_path):
    table = book(0, 600) | {"y": np.random.default_rng(0).normal(size=600).tolist()}
    options = ["--missing=-999,unknown,9999-12-31", "--keep", "opened", "--ccp-alpha", "0", "--min-samples-leaf", "12"]
    command("train", save(table, tmp_path / "book.csv"), "--target", "y", *options, "-o", tmp_path / "model.json")
    made, table = Compiled(tmp_path / "model.json", tmp_path / "out"), book(1, 80)
    marks = dict.fromkeys(table, "Unknown") | {"income": "-999.0", "opened": "9999-12-31"}
    dirty = {name: [cell or marks[name] for cell in cells] for name, cells in table.items()}
    for interface, answer in made.answers(dirty, dirty).items():
        assert answer == made.frame(pd.DataFrame(table)), interface
    assert tree2code.verify(made.model).ok


def test_an_imported_pipeline_reads_text_as_it_did_through_pandas(tmp_path):
    table = {name: book(0, 400)[name] for name in ("job", "branch")}
    X = pd.read_csv(save(table, tmp_path / "book.csv"))
    y = np.random.default_rng(0).integers(2, size=len(X))
    steps = [
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")), [name])
        for name in X
    ]
    pipeline = make_pipeline(make_column_transformer(*steps, sparse_threshold=0), DecisionTreeClassifier()).fit(X, y)
    tree2code.convert(pipeline).save(tmp_path / "model.json")
    made = Compiled(tmp_path / "model.json", tmp_path / "out")
    rows = {"job": ["None", "", "NA", "SALES", "Sales ", "Sales"], "branch": ["3", "-1", "20.0", "", "None", "7"]}
    typed = pd.read_csv(save(rows, tmp_path / "rows.csv"))
    assert np.array_equal(made.model.predict_proba(typed), pipeline.predict_proba(typed))
    for interface, answer in made.answers(rows, typed).items():
        assert answer == made.frame(typed), interface


def test_the_c_takes_a_category_that_is_a_number_as_text(compiled):
    def code(text):
        return compiled.c_library.model_category_code(compiled.model.input_positions["branch"], text.encode())

    assert [code(text) for text in ("3", " -1 ", "20.000", "+2e1", ".1", "0.000123", "7.")] == [
        3,
        -1,
        20,
        20,
        0.1,
        0.000123,
        7,
    ]
    assert np.isnan(code("")) and np.isnan(code("n.a."))
    assert all(code(text) not in (-1, 3, 20) for text in ("3x", "three", "3e", "3.0.0", "+", "1e99999"))


def test_a_float32_is_the_number_that_it_prints_as(tmp_path):
    table = {"rate": ["4.3", "4.5"] * 20, "y": [0, 1] * 20}
    command("train", save(table, tmp_path / "book.csv"), "--target", "y", "-o", tmp_path / "model.json")
    made = Compiled(tmp_path / "model.json", tmp_path / "out")
    assert made.model.only_tree.threshold[0] == 4.4 < float(np.float32(4.4))
    rates = np.array([4.4, 4.4000006], np.float32)
    frame = pd.DataFrame({"rate": rates})
    frame.to_parquet(tmp_path / "rates.parquet")
    frames = [frame, frame.astype("Float32"), pl.from_pandas(frame), pa.table(frame), rates[:, None]]
    answers = [*map(made.scorer, frames), made.predict(tmp_path / "rates.parquet"), made.duckdb(frame)]
    assert [*answers, made.python({"rate": list(rates)})] == [[1, 2]] * 8
