"""A cell has one meaning, in real tables of each column type on every engine. The meanings here are written out."""

import re
from dataclasses import replace

import numpy as np
import pytest
from live_engines import live, on_every_engine
from sql_helpers import one_split, stump

import tree2code
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.ir import Feature, Model

in_each_form = pytest.mark.parametrize("form", ["view", "expression", "typed view"])
MISSING, UNSEEN = "missing", "unseen"
TYPES = {
    "text": {"spark": "STRING", "clickhouse": "String", "mysql": "VARCHAR(2000)", "": "TEXT"},
    "double": {"postgresql": "float8", "": "DOUBLE"},
    "float32": {"postgresql": "float4", "": "FLOAT"},
    "date": {"clickhouse": "Date32", "": "DATE"},
}
GAPS = [None, "", " ", "\t", "\N{NO-BREAK SPACE}", "NA", "na", " N/A ", "NULL", "NaN", "?", "#N/A", "\\N", "#DIV/0!"]


def trained(kind="number", *categories, **settings):
    return Feature("x", kind, categories, loose=True, float32_as_written=True, **settings)


def column_type(dialect, kind):
    name = TYPES[kind].get(dialect, TYPES[kind][""]) if kind in TYPES else kind
    return f"Nullable({name})" if dialect == "clickhouse" else name


def predictions(dialect, model, kind, cells, form):
    if kind == "text":
        cells = ["NULL" if cell is None else DIALECTS[dialect].text(cell) for cell in cells]
    return live(dialect).predictions(model, column_type(dialect, kind), cells, form)


def sides(dialect, feature, threshold, kind, cells, form="view"):
    """For each cell: "low" or "high" of the threshold, or missing."""
    trees = (stump(threshold, values=(0.0, 1.0)), stump(np.inf, values=(0.0, 1.0)))
    found = predictions(dialect, Model((feature,), trees, (0.0,)), kind, cells, form)
    return [("low", "high", MISSING)[int(total)] for total in found]


def meanings(dialect, feature, kind, cells, form="view"):
    """For each cell: its category, or missing, or unseen. A tree for each bit of the position spells it out."""
    names = [UNSEEN, *feature.categories, MISSING]
    trees = [
        stump(
            members=[at for at in range(len(feature.categories)) if (at + 1) & bit],
            missing_left=bool((len(names) - 1) & bit),
            values=(float(bit), 0.0),
        )
        for bit in (2**power for power in range(len(names).bit_length()))
    ]
    found = predictions(dialect, Model((feature,), tuple(trees), (0.0,)), kind, cells, form)
    return [names[int(total)] for total in found]


def assert_meanings(dialect, feature, kind, expected, form="view"):
    assert dict(zip(expected, meanings(dialect, feature, kind, list(expected), form), strict=True)) == expected


@on_every_engine
@in_each_form
def test_numbers_as_text(dialect, form):
    expected = dict.fromkeys([*GAPS, "-", "N.A.", "\N{EM DASH}", "Unknown "], MISSING)
    expected |= dict.fromkeys(["5.5", " 5.50\r\n", "-7", "+.5", "55E-1", "005", "5."], "low")
    expected |= dict.fromkeys(["10", "5.500001", "1e1", "\N{ZERO WIDTH NO-BREAK SPACE}6\N{IDEOGRAPHIC SPACE}"], "high")
    found = sides(dialect, trained(spellings={"unknown": None}), 5.5, "text", list(expected), form)
    assert dict(zip(expected, found, strict=True)) == expected


@on_every_engine
@in_each_form
def test_dates_as_text(dialect, form):
    expected = dict.fromkeys([*GAPS, "--", "2099-12-31"], MISSING)
    expected |= {"2024-02-29": "low", " 2024-02-29 23:59:59\t": "low", "2024-03-01T00:00:00Z": "high"}
    feature = trained("date", missing_between=(47481, 47481))
    found = sides(dialect, feature, 19782.5, "text", list(expected), form)
    assert dict(zip(expected, found, strict=True)) == expected
    dates = [f"{'DATE ' if dialect == 'spark' else ''}'{day}'" for day in ("2024-02-29", "2024-03-01", "2099-12-31")]
    assert sides(dialect, feature, 19782.5, "date", [*dates, "NULL"], form) == ["low", "high", MISSING, MISSING]


@on_every_engine
@pytest.mark.parametrize(
    ("feature", "texts"),
    [
        (
            trained(),
            ["1,5", "85 k", "$5", "1 000", "1_000", "0x10", "inf", "1e", "1.2.3", "true", "é", "7" * 9 + "x" * 1500],
        ),
        (trained(notation="1.234,5"), ["94.761", "-1.000 ", "94,7"]),
        (trained(whole=True, seen_range=(0, 250_000)), ["94.761"]),
        (trained("date"), ["03/04/2024", "2023-02-29", "2024-13-01", "2024-03-311", "2024-3-1", "45000"]),
    ],
    ids=["number", "decimal comma", "amount", "date"],
)
def test_other_text_is_an_error_that_names_the_column(dialect, feature, texts):
    for at, text in enumerate(texts):
        with pytest.raises(Exception, match="Column x holds"):
            predictions(dialect, one_split(feature), "text", [None, text], "view" if at else "expression")


@on_every_engine
def test_a_point_that_cannot_mark_thousands_is_read(dialect):
    texts = ["94.76", "94.7610", "0.761", "1094.761"]
    assert sides(dialect, trained(notation="1.234,5"), 100, "text", texts) == ["low", "low", "low", "high"]
    assert sides(dialect, trained(notation="1.234,5"), 100, "DECIMAL(9, 3)", ["94.761"]) == ["low"]


@on_every_engine
def test_bad_text_off_the_path_of_its_row(dialect):
    children = [1, -1, 3, -1, -1], [2, -1, 4, -1, -1]
    tree = tree2code.ir.Tree(
        [0, -1, 1, -1, -1], [5, 0, 5, 0, 0], *children, [0] * 5, [0] * 5, [[0], [1], [0], [2], [3]]
    )
    engine = live(dialect)
    engine.table("data", f"id INT, x INT, y {column_type(dialect, 'text')}", ["1, 1, '85 k'", "2, 9, '1'"])
    model = Model((Feature("x"), Feature("y")), (tree,), (0.0,))
    if dialect in ("spark", "clickhouse"):  # these put off what only one test needs, and the answer does not need y
        assert engine.scores(model, "view") == [1, 2]
    else:
        with pytest.raises(Exception, match="Column y holds"):
            engine.scores(model, "view")


@on_every_engine
@in_each_form
def test_a_32_bit_float_is_as_written_for_our_trees_and_widened_for_others(dialect, form):
    cells = ["4.4", "4.40001", "NULL"]
    assert sides(dialect, trained(), 4.4, "float32", cells, form) == ["low", "high", MISSING]
    widened = "low" if dialect == "sqlite" else "high"  # SQLite has no such type
    if form == "typed view" and dialect != "sqlite":
        with pytest.raises(tree2code.Tree2CodeError, match=r"'x' has 32 bits, which put 4\.4 across a threshold"):
            sides(dialect, Feature("x"), 4.4, "float32", cells, form)
    else:
        assert sides(dialect, Feature("x"), 4.4, "float32", cells, form) == [widened, "high", MISSING]
    fitted_on_32_bits = 4.4000000001  # so the model itself has 4.4 above it
    assert sides(dialect, Feature("x"), fitted_on_32_bits, "float32", cells, form) == [widened, "high", MISSING]
    assert sides(dialect, trained(), 4.4, "double", ["4.400000095367432e0", "4.4e0"], form) == ["high", "low"]
    if dialect not in ("sqlite", "mysql"):
        not_a_number = f"CAST('NaN' AS {column_type(dialect, 'float32')})"
        assert sides(dialect, trained(), 12345.66, "float32", [not_a_number, "12345.66"], form) == [MISSING, "low"]


@on_every_engine
@in_each_form
def test_categories_of_a_model_trained_from_a_file(dialect, form):
    feature = trained("category", "Sales", "Köln", "kg", "ab", "AB", "Nan", "École é", spellings={"n.k.": None})
    expected = dict.fromkeys([*GAPS, "N.K."], MISSING)
    expected |= dict.fromkeys(["Sales", "SALES", " sales\t", "\N{NO-BREAK SPACE}Sales\N{ZERO WIDTH SPACE}"], "Sales")
    expected |= dict.fromkeys(["Köln", "KÖLN", "Ko\N{COMBINING DIAERESIS}ln"], "Köln")
    expected |= {"ab": "ab", " AB": "AB", "NAN": "Nan", "KG": "kg", "ÉCOLE É": "École é"}
    expected |= dict.fromkeys(["Ab", "Koln", "\N{KELVIN SIGN}g", "école É", "é", "-", "0", "x" * 1500], UNSEEN)
    assert_meanings(dialect, feature, "text", expected, form)


@on_every_engine
@in_each_form
@pytest.mark.parametrize("others", [(), ("7",)])
def test_categories_of_an_imported_model(dialect, form, others):
    feature = Feature("x", "category", ("Sales", "NA", "a ", *others))
    expected = dict.fromkeys([None, "", " \t", "None", "N/A", "nan"], MISSING)
    expected |= {"Sales": "Sales", "NA": "NA", "a ": "a "}
    expected |= dict.fromkeys(["sales", "Sales ", "a", "na", "?", " 7", "7\n"], UNSEEN)
    assert_meanings(dialect, feature, "text", expected, form)


@on_every_engine
@in_each_form
def test_categories_that_are_numbers(dialect, form):
    feature = trained("category", "1", "007", "2.5", "1.10", "1.1", "other")
    texts = {
        "1": "1",
        "1.0": "1",
        " +1e0": "1",
        "1e+00": "1",
        "7": "007",
        "2.50": "2.5",
        "1.10": "1.10",
        "1.100": "1.1",
    }
    texts |= {"OTHER": "other", "NA": MISSING, None: MISSING, "3": UNSEEN, "12E456": UNSEEN, "true": UNSEEN}
    assert_meanings(dialect, feature, "text", texts, form)
    numbers = {"1.0": "1", "7": "007", "2.5": "2.5", "1.1": "1.1", "3": UNSEEN, "NULL": MISSING}
    for kind in ("double", "float32", "DECIMAL(5, 2)"):
        assert_meanings(dialect, feature, kind, numbers, form)
    assert_meanings(dialect, feature, "INT", {"1": "1", "7": "007", "0": UNSEEN, "NULL": MISSING}, form)
    for answers in (trained("category", "no", "yes"), Feature("x", "category", ("no", "yes"))):
        assert_meanings(dialect, answers, "text", {"": MISSING, " ": MISSING, "0": "no", "x": UNSEEN}, form)
    answers = trained("category", "No", "Yes")
    assert_meanings(dialect, answers, "BOOLEAN", {"TRUE": "Yes", "FALSE": "No", "NULL": MISSING}, form)


@on_every_engine
def test_a_long_list_of_categories(dialect):
    feature = trained("category", *(f"M{at}" for at in range(3000)), *map(str, range(3000)), "ab", "AB")
    expected = {"m2999 ": "M2999", "M7": "M7", "2999.0": "2999", "AB": "AB", "ab": "ab", "M3000": UNSEEN, "": MISSING}
    assert_meanings(dialect, feature, "text", expected)


@on_every_engine
def test_unseen_categories_that_count_as_missing(dialect):
    feature = replace(trained("category", "a", "b"), missing_between=(-1, 0))
    assert_meanings(dialect, feature, "text", {"A": MISSING, "B": "b", "c": MISSING})


@on_every_engine
def test_the_self_test_finds_a_misreading(dialect):
    query = tree2code.self_test(
        one_split(trained("category", "a", "b"), members={0}, missing_left=True), dialect=dialect
    )
    for text, differs in ((query, False), (re.sub(r"'#ref!'(?=,\s+'#value!'| THEN)", "'#rex!'", query), True)):
        result = live(dialect).query(text.rstrip().removesuffix(";"))
        assert {cell.strip().lower()[-5:] for cell in result.get("x", ()) if cell.isascii()} == (
            {"#ref!"} if differs else set()
        )


def test_the_float_below_a_whole_number_is_written_as_that_number():
    model = one_split(threshold=-5e-324)
    assert "WHEN x < 0e0 THEN" in tree2code.emit(model, "sql", dialect="sqlserver")
    assert predictions("sqlite", model, "double", ["-1e-300", "-0.0", "0"], "view") == [1, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS)
def test_scoring_holds_only_names_comparisons_and_literals(dialect, run, loans):
    run("train", loans, "--target", "defaulted", "--policy", loans.with_name("policy.toml"), "-o", "m.json")
    scoring = (
        tree2code.emit("m.json", "sql", dialect=dialect).partition("-- Scoring:")[2].lower().split("as reason_2")[0]
    )
    assert len(set(re.findall(r"-- rule (\d)", scoring))) == 6
    code = re.sub(r"n?'[^']*'|--.*|^.*|\b[\d.]+(e0)?\b|::(float8|double)", " ", scoring)
    words = {word.removeprefix("clean_") for word in re.findall(r"\w+|[^\w\s]+", code)}
    if dialect == "sqlite":  # each output is a subquery
        words -= {"(", "select", "from", "reading", ")"}
    inputs, outputs = {"debt_ratio", "arrears", "job"}, {"prediction", "probability", "rule_id", "decision", "reason_1"}
    assert words == inputs | outputs | {
        "case",
        "when",
        "then",
        "else",
        "end",
        "as",
        "or",
        "is",
        "null",
        "<=",
        ">",
        "=",
        ",",
    }
