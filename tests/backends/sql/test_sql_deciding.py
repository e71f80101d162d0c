"""Decisions, reasons, scores, leaves and contributions in SQL."""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from live_engines import LIVE, live, on, on_every_engine
from random_models import FEATURES, deciding_model, random_model, random_rows
from sql_helpers import on_each_engine

import tree2code
from tree2code.backends import Options, generate
from tree2code.backends.sql import tree_terms
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.backends.sql.names import names_for
from tree2code.backends.sql.query import Query
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature
from tree2code.ir.decisions import OUTCOME_COLUMNS
from tree2code.ir.score_scales import Bands, Curve
from tree2code.verification import verify_files
from tree2code.verification.runners.sql_rows import input_columns, literal_table, storable_rows

SCORES = ("prediction", "probability", "score", "grade", "raw_score")
DECIDED = (*SCORES, *OUTCOME_COLUMNS)
EVERYTHING = (*DECIDED, "leaves", "contributions")

model_of = cache(deciding_model)


def assert_verified(dialect, model, **options):
    report = tree2code.verify(model, to="sql", dialect=dialect, database=live(dialect).url, table="absent", **options)
    assert report.ok, str(report)


def self_test_failures(dialect, query):
    return len(next(iter(live(dialect).query(query.rstrip().removesuffix(";")).values()), ()))


def fill_table(dialect, model, table):
    """Make a table of random rows, and return them."""
    engine, facts = live(dialect), DIALECTS[dialect]
    names = names_for(model, Options(), facts)
    rows = random_rows(0, model, 200)
    rows = rows[storable_rows(model, facts, names, rows)]
    cells = literal_table(facts, input_columns(model, names, rows, model.used_features))
    engine.execute(f"DROP VIEW IF EXISTS {table}_scored")
    engine.execute(f"DROP TABLE IF EXISTS {table}")
    storage = {"spark": "USING parquet", "clickhouse": "ENGINE = Memory"}.get(dialect, "")
    engine.execute(f"CREATE TABLE {table} {storage} AS SELECT * FROM {cells} AS cells")
    return rows


@on_each_engine
@pytest.mark.parametrize(
    ("seed", "trees", "outputs"),
    [
        (2, 3, EVERYTHING),
        pytest.param(1, 3, DECIDED, marks=pytest.mark.slow),
        pytest.param(1, 1, EVERYTHING, marks=pytest.mark.slow),
    ],
)
def test_every_output_is_verified(dialect, seed, trees, outputs):
    assert_verified(dialect, model_of(seed, trees=trees), outputs=outputs)


@pytest.mark.slow
@on_each_engine
@pytest.mark.parametrize("seed", [0, 1, 3, 7, 8])
def test_random_policies(dialect, seed):
    model = model_of(seed, "shares" if seed % 4 == 3 else "logistic", trees=12)
    assert_verified(dialect, model, outputs=EVERYTHING if seed > 6 else DECIDED)


@pytest.mark.slow
@on("postgresql", "mysql", "clickhouse")
def test_every_output_on_a_server(dialect):
    assert_verified(dialect, model_of(5, trees=2), outputs=DECIDED)
    assert_verified(dialect, model_of(1, trees=1), outputs=EVERYTHING)


@pytest.mark.slow
@on("sqlite", "duckdb", *LIVE, "bigquery")
def test_the_self_test_has_every_output(dialect):
    query = tree2code.self_test(model_of(1, trees=2, splits=3), dialect=dialect, outputs=EVERYTHING)
    for output in ("reason_code_4", "override_id", "score", "grade", "leaf_2", "contribution_base"):
        assert re.search(rf"WHERE .*expected_tree2code_{output}\b", query, re.DOTALL)
    assert self_test_failures(dialect, query) == 0


@on_each_engine
@pytest.mark.slow
def test_the_self_test_finds_a_raw_score_that_is_one_ulp_off(dialect):
    model = model_of(1, trees=1)
    query = tree2code.self_test(model, dialect=dialect, outputs="raw_score")
    edited = query.replace("tree2code_raw_score = ", "tree2code_raw_score * 1.0000000000000002e0 = ")
    assert self_test_failures(dialect, query) == 0 < self_test_failures(dialect, edited)


@on_every_engine
def test_a_deployed_view_can_be_filtered_and_has_the_right_types(dialect):
    model, engine = model_of(1, trees=3), live(dialect)
    rows = fill_table(dialect, model, "deciding")
    engine.deploy(model, table="deciding", outputs=EVERYTHING)
    expected = model.decide(rows)
    wanted = "override_id, score, leaf_3, grade, raw_score, contribution_base"
    found = engine.query(f"SELECT {wanted} FROM deciding_scored WHERE decision = 'DECLINE' AND reason_2 IS NULL")
    count = sum((expected["decision"] == "DECLINE") & np.equal(expected["reason_2"], None))
    assert len(found["score"]) == count > 0
    types = [{type(value) for value in values.tolist()} - {type(None)} for values in found.values()]
    assert types == [{int}, {int}, {int}, {str}, {float}, {float}]


@on_every_engine
def test_a_query_may_ask_a_view_for_the_decision_alone(dialect):
    model, engine = model_of(5, trees=2), live(dialect)
    rows = fill_table(dialect, model, "alone")
    engine.deploy(model, table="alone")
    found = engine.query("SELECT decision FROM alone_scored")["decision"]
    assert Counter(found.tolist()) == Counter(model.decide(rows)["decision"].tolist())


@pytest.mark.slow
@on("clickhouse")
def test_a_version_that_cannot_plan_a_decision_refuses_it_and_gives_scores(dialect):
    model = model_of(5, trees=2, splits=4)
    version = live(dialect).query("SELECT version() AS version")["version"][0]
    is_too_old = [int(part) for part in version.split(".")[:2]] < [26, 7]
    report = tree2code.verify(model, to="sql", dialect=dialect, outputs="decision")
    assert report.ok != is_too_old
    assert ("need ClickHouse 26.7" in str(report)) == is_too_old
    assert_verified(dialect, model, outputs=SCORES)


@pytest.mark.slow
@on("postgresql", "mysql")
def test_verify_reads_the_new_outputs_of_a_deployed_view(dialect, run):
    model, engine = model_of(1, trees=3), live(dialect)
    fill_table(dialect, model, "deployed")
    tree2code.compile(model, "out", to="sql", dialect=dialect, table="deployed", outputs=EVERYTHING)
    script = tree2code.emit(model, "sql", dialect=dialect, table="deployed", outputs=EVERYTHING)
    engine.execute(script.replace("'P'", "'Q'"))
    output = run("verify", "out", "--database", engine.url, "--view", status=1).output
    assert re.search(r"\.sql .* agrees", output) and "reason_code_1 is 'Q'" in output


@pytest.mark.slow
@on("postgresql")
@pytest.mark.parametrize("outputs", [("grade",), ("grade", "decision")])
def test_postgresql_filters_a_large_model_and_needs_no_jit(dialect, outputs):
    model, engine = model_of(0, trees=60, splits=30), live(dialect)
    rows = fill_table(dialect, model, "large")
    engine.execute("INSERT INTO large SELECT large.* FROM large, generate_series(1, 49); ANALYZE large")
    engine.deploy(model, table="large", outputs=outputs)
    query = "SELECT count(*) AS n FROM large_scored WHERE grade = 'A'"
    grades = model.decisions.grades(model.raw_scores(rows)[:, 0])
    assert engine.query(query)["n"].tolist() == [50 * sum(grades == "A")]
    (plan,) = engine.execute(f"EXPLAIN (FORMAT JSON) {query}").fetchone()
    assert plan[0]["Plan"]["Total Cost"] < 50 * len(rows)  # its JIT starts at 100,000


@on_each_engine
def test_a_thousand_bands(dialect):
    rng = np.random.default_rng(0)
    bands = Bands(tuple(np.sort(rng.normal(size=1_000)).tolist()), tuple(np.sort(rng.random(1_001)).tolist()))
    model = replace(random_model(0, "logistic", 2, splits=3, features=FEATURES[:2]), curve=Curve(0, 1, bands))
    assert_verified(dialect, model)
    assert_verified(dialect, model, form="expression", expression_of="probability")


@pytest.mark.slow
@on_each_engine
def test_trees_of_many_leaves_and_more_outputs_than_a_function_has_arguments(dialect):
    assert_verified(dialect, model_of(0, trees=2, splits=500), outputs=EVERYTHING)
    features = tuple(map(Feature, "ab"))
    assert_verified(dialect, random_model(0, "regression", 130, 1, features), outputs=("prediction", "leaves"))


@pytest.mark.slow
@on_each_engine
@pytest.mark.parametrize("outputs", [("leaf_2",), ("override_id",), ("contribution_income", "reason_3")])
def test_any_choice_of_outputs(dialect, outputs):
    assert_verified(dialect, model_of(2, trees=3), outputs=outputs)


@pytest.mark.slow
@on("sqlite", "duckdb", "postgresql", "mysql")
def test_expressions(dialect):
    for output in ("score", "grade", "leaf_2", "override_id", "contribution_income"):
        assert_verified(dialect, model_of(1, trees=2), form="expression", expression_of=output)
    assert_verified(dialect, model_of(1, trees=1), form="expression", expression_of="reason_code_1")


@pytest.mark.parametrize(
    ("dialect", "output", "message"),
    [
        ("duckdb", "decision", "an ensemble's decision"),
        ("snowflake", "grade", "this model's grade"),
        ("duckdb", "leaves", "such as leaf_1"),
    ],
)
def test_what_an_expression_cannot_hold_is_refused(dialect, output, message):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.emit(model_of(1, trees=3), "sql", dialect=dialect, form="expression", expression_of=output)


def test_too_many_contributions_are_refused_only_where_they_are_needed(monkeypatch):
    monkeypatch.setattr(tree_terms, "_MOST_CONTRIBUTIONS", 50)
    with pytest.raises(Tree2CodeError, match=r"contributions of the model's leaves.*outputs"):
        tree2code.emit(model_of(1, trees=3), "sql")
    for write in (lambda **options: tree2code.emit(to="sql", **options), tree2code.self_test):
        text = write(model=model_of(1, trees=3), dialect="duckdb", outputs=SCORES)
        assert not re.search("model_(contribution|leaf|override)", text)


def test_only_a_declined_row_has_its_contributions_summed():
    script = tree2code.emit(model_of(1, trees=3), "sql", dialect="duckdb")
    guards = script.count("CASE WHEN model_verdict = 'decline' THEN 0e0\n")
    assert guards == len(re.findall(' AS "?model_contribution_', script)) > 0


def one_ulp_up(pattern):
    """Return an edit of the first number that follows a pattern."""

    def nudged(found):
        return f"{found[1]}{math.nextafter(float(found[2]), math.inf):.17e}"

    return rf"({pattern})(-?\d[\d.]*(?:e[-+]?\d+)?)", nudged


# The model has Platt's calibration, or with seed 2 an isotonic one.
EDITS = {
    "referral edge": one_ulp_up(r"model_raw_score <= (?=\S+ (?:/\*.{,30}\*/ )?THEN 'approve')"),
    "cut-off": one_ulp_up(r"model_raw_score <= (?=\S+ (?:/\*.{,30}\*/ )?THEN 'refer')"),
    "grade edge": one_ulp_up(r"model_raw_score <= (?=\S+ (?:/\*.{,30}\*/ )?THEN 'C')"),
    "points": one_ulp_up(r"CAST\(floor\("),
    "isotonic edge": one_ulp_up(r"model_raw_score <= (?=\S+ (?:/\*.{,30}\*/ )?THEN \d\.\d)"),
    "isotonic value": one_ulp_up(r"model_raw_score <= \S+ THEN (?=0\.\d\d)"),
    "contribution": one_ulp_up(r"\+ \('\[|\+ CASE model_leaf_1 WHEN 1 THEN "),
    "wording threshold": one_ulp_up(r"(?s:Wording: .*?)income [<>]=? "),
    "least reason": one_ulp_up(r"model_top_1 <= "),
    "tie-break": (r"(WHEN model_factor_1 = model_top_1 THEN 1)(\s+)(WHEN .* THEN 2)", r"\3\2\1"),
    "tie-break in a group": (r"(?s)(A group takes.*?CASE )(WHEN .*?THEN \w+)(\s+)(WHEN .*?THEN \w+)", r"\1\4\3\2"),
    "wording": ("'No balance'", "'No opened'"),
    "code": ("'C0'", "'C1'"),
}


@pytest.mark.slow
@on_each_engine
@pytest.mark.parametrize("edit", EDITS)
def test_a_seeded_edit_is_caught(dialect, edit, tmp_path, monkeypatch):
    model = model_of(2 if "isotonic" in edit else 1)
    options = Options(dialects=(dialect,), outputs=DECIDED)

    def edited(text):
        # The first list holds leaf values, and the last step's first holds contributions.
        head, mark, rest = text.rpartition("-- Contributions") if edit == "contribution" else ("", "", text)
        return head + mark + re.sub(*EDITS[edit], rest, count=0 if edit == "contribution" else 1)

    ((name, script),) = generate(model, ["sql"], options).items()
    assert edited(script) != script
    (tmp_path / name).write_bytes(edited(script).encode())
    assert not verify_files(model, tmp_path, ["sql"], options).ok

    # Any edit makes the file differ from the generator's. If the generator itself makes it, some row must show it.
    write = Query.text
    monkeypatch.setattr(Query, "text", lambda *arguments: edited(write(*arguments)))
    report = verify_files(model, tmp_path, ["sql"], options)
    assert not report.findings
    assert report.outcomes[0].failure is None and report.outcomes[0].mismatches
