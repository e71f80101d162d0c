import math
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from random_models import FEATURES, SHAPES, random_model, random_rows
from sql_helpers import on_each_engine, one_split, stump

import tree2code
from tree2code.backends import Options, generate
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.ir import LEAF, Cutoff, Feature, Link, Model, Tree
from tree2code.ir.document import model_id
from tree2code.verification import verify_files
from tree2code.verification.comparison import compare, reference_answers
from tree2code.verification.runners.sql import runners


def assert_verified(model, rows=None, **options):
    report = tree2code.verify(model, rows, to=["sql"], **options)
    assert report.ok, str(report)


@pytest.mark.parametrize("trees", [pytest.param(1, marks=pytest.mark.slow), 3])
@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_random_models(seed, shape, trees):
    model = random_model(seed, shape, trees, splits=30 // trees)
    assert_verified(model, random_rows(seed, model))


@pytest.mark.parametrize("trees", [1, 2])
def test_no_split(trees):
    assert_verified(random_model(0, "softmax", trees, splits=0))


@pytest.mark.parametrize("depth", [119, 1000])
def test_deep_chain(depth):
    assert_verified(random_model(0, splits=depth, features=FEATURES[:2], chain=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trees", "width", "edge"), [(2, 1, -1e-300), (1, 1, -1e-300), (1, 1, -1e300), (1, 3, -1e300), (1, 3, 0.5)]
)
@pytest.mark.parametrize("excess", [1, 2])  # only the smaller tree is written once for each output
def test_full_tree_beyond_the_nesting_limit(trees, width, edge, excess):
    """The parser of an older SQLite has little room. Each shape of view, and of test, leaves another amount."""
    depth = DIALECTS["sqlite"].limits.case_nesting + excess
    nodes, rng = np.arange(2 ** (depth + 1) - 1), np.random.default_rng(0)
    splits, level = nodes < 2**depth - 1, np.log2(nodes + 1).astype(int)
    feature, left, right = (np.where(splits, a, LEAF) for a in (level, 2 * nodes + 1, 2 * nodes + 2))
    missing_left = splits & (rng.random(len(nodes)) < 0.5)
    tree = Tree(feature, splits * edge, left, right, missing_left, nodes < 0, -rng.random((len(nodes), width)))
    features = (Feature("day", "date"), *(Feature(f"x{at}", spellings={"N\nA": None}) for at in range(1, depth)))
    model = Model(features, (tree, stump())[:trees], (0.0,) * width, classes=(1, 2, 3) if width > 1 else ())
    assert_verified(model, dialect="sqlite")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE data ({', '.join(feature.name for feature in features)})")
        query = tree2code.emit(model, "sql", form="select")
        assert connection.execute(f"SELECT count(*) FROM (SELECT * FROM ({query}))").fetchall() == [(0,)]


def test_a_test_mentions_missing_values_only_once_the_levels_run_out():
    def chain(depth):
        features = tuple(Feature(f"x{index}") for index in range(depth))
        nodes = np.arange(2 * depth + 1)
        splits = (nodes % 2 == 0) & (nodes < 2 * depth)
        feature, left, right = (np.where(splits, column, LEAF) for column in (nodes // 2, nodes + 1, nodes + 2))
        return Model(features, (Tree(feature, 0 * nodes, left, right, splits, nodes < 0, nodes[:, None]),), (0.0,))

    for depth, mentions in ((8, 0), (12, 4)):
        assert_verified(chain(depth))
        script = tree2code.emit(chain(depth), "sql", dialect="duckdb", outputs="rule_id")
        assert script.partition("-- Scoring")[2].count("IS NULL") == mentions


@on_each_engine
def test_1100_stumps_add_up_bit_for_bit(dialect, tmp_path):
    model = random_model(0, "logistic", trees=1100, splits=1, features=FEATURES[:2])
    options, rows = Options(dialects=(dialect,)), random_rows(0, model, 50)
    ((name, script),) = generate(model, ["sql"], options).items()
    (tmp_path / name).write_bytes(script.encode())
    runner = runners(model, tmp_path, options)[name]()
    comparisons = list(compare(model, reference_answers(model, rows), runner.run(rows)))
    assert [comparison.wrong.sum() for comparison in comparisons] == [0, 0, 0]
    last = model.trees[-1].value[model.walker.leaves(rows, 1099)]
    assert np.array_equal(runner.run_tree(1099, rows), last)


@pytest.mark.parametrize(
    ("link", "values"),
    [("identity", (5e-324, -8e307)), ("identity", (0.0, 0.1)), ("exp", (-400.0, 400.0))],
)
def test_extreme_outputs(link, values):
    assert_verified(replace(one_split(trees=2, values=values), link=Link(link), divisor=1.0))


def test_codes_round_as_float32_does():
    feature = Feature("x", "code", (0, 2, 2**24), rounding="float32_down")
    ties = [2 - 2.0**-24, 3 - 2.0**-23, 1 - 2.0**-25, 2.0**24 + 1, 2.0**24 - 0.5, -(2.0**-150), 1e300]
    rows = [[math.nextafter(x, to)] for x in ties for to in (-math.inf, x, math.inf)]
    assert_verified(one_split(feature, members={0, 1, 2}), np.array(rows))


@pytest.mark.slow
def test_awkward_names_categories_and_labels():
    texts = ("O'Neil", 'a"b', "back\\", "-- x", "/* y", "${z}", "{x}", "é😀", "a\r\nb", "nul\0", "", "a", "A")
    names = ('a"b', "select", "x.y", "it's {x}", "two\nlines", "@select", "rule_id", "value", "é", "É")
    features = tuple(Feature(name, "category", texts) if at % 2 else Feature(name) for at, name in enumerate(names))
    for trees in (1, 3):
        model = random_model(1, "many shares", trees, splits=30, features=features)
        assert_verified(replace(model, classes=("a'\n", 'b"*/', "c;--"), target="*/ x\n"), table='my "s".t;')


@pytest.mark.parametrize("options", [{"key": ("id", "INCOME")}, {"table": "risk.loans", "view": "RISK.v"}])
def test_options(options):
    assert_verified(random_model(3, trees=2), **options)


def test_literals_are_exact():
    rng = np.random.default_rng(0)
    bits = rng.integers(2**63 - 2**52, size=300).view(np.float64)
    ordinary = [round(x, 7) for x in rng.normal(size=20_000).tolist()]
    values = [7e-46, 5e-324, -5e-324, math.inf, -math.inf, sys.float_info.max, 0.0, *bits.tolist()]
    for dialect, connection, tried in (
        ("sqlite", sqlite3.connect(":memory:"), values + ordinary),
        ("duckdb", duckdb.connect(), values),
    ):
        rows = ", ".join(f"({DIALECTS[dialect].double(value)})" for value in tried)
        assert [row[0] for row in connection.execute(f"VALUES {rows}").fetchall()] == tried
    assert [DIALECTS[name].double(44.2) for name in ("sqlite", "duckdb")] == ["44.2", "44.2e0"]


MUTATIONS = {
    "threshold up": (r"44\.2", repr(math.nextafter(44.2, 99))),
    "threshold down": (r"44\.2", repr(math.nextafter(44.2, 0))),
    "missing side": (r"WHEN (\w*x) <=", r"WHEN \1 IS NULL OR \1 <="),
    "category": (r"'a', 'b'", "'a'"),
    "leaf up": (r"0\.375", repr(math.nextafter(0.375, 1))),
    "leaf down": (r"0\.375", repr(math.nextafter(0.375, 0))),
    "base": (r"0\.0625", "0.0626"),
    "cut-off": (r"> 0\.5", "> 0.4"),
}


@on_each_engine
@pytest.mark.parametrize(
    ("mutation", "trees"),
    [(m, n) for m in MUTATIONS for n in (1, 2) if n > 1 or m not in ("base", "cut-off")],
)
def test_an_edited_file_is_caught(dialect, mutation, trees, tmp_path):
    no = [False] * 5
    children = [1, LEAF, 3, LEAF, LEAF], [2, LEAF, 4, LEAF, LEAF]
    values = [[0], [0.375], [0], [0.25], [0.75]]
    tree = Tree([0, LEAF, 1, LEAF, LEAF], [44.2, 0, 0, 0, 0], *children, no, no, values, {2: frozenset({0, 1})})
    model = Model((Feature("x"), Feature("job", "category", ("a", "b", "c"))), (tree,), (0.0,))
    if trees > 1:
        ensemble = {"classes": (0, 1), "positive": 1, "cutoff": Cutoff(0, 0.5), "base": (0.0625,)}
        model = replace(model, trees=(tree, Tree.constant(np.zeros(1))), **ensemble)
    options = Options(dialects=(dialect,))
    ((name, script),) = generate(model, ["sql"], options).items()
    edited, count = re.subn(*MUTATIONS[mutation], script, count=0)
    assert count
    (tmp_path / name).write_bytes(edited.encode())
    (outcome,) = verify_files(model, tmp_path, ["sql"], options).outcomes
    assert outcome.failure is None and outcome.mismatches


@on_each_engine
@pytest.mark.parametrize("choice", [{"outputs": ("model_id",)}, {"form": "expression", "output": "model_id"}])
def test_a_file_that_gives_another_model_id_is_caught(dialect, choice, tmp_path):
    model, options = one_split(), Options(dialects=(dialect,), **choice)
    ((name, script),) = generate(model, ["sql"], options).items()
    for text, is_right in ((script, True), (script.replace(f"'{model_id(model)}'", "'other'"), False)):
        (tmp_path / name).write_bytes(text.encode())
        report = verify_files(model, tmp_path, ["sql"], options)
        assert report.ok == is_right == ("gives the model_id 'other'" not in str(report))


def test_an_ensemble_that_is_not_as_generated_is_never_verified_in_part(tmp_path):
    model, options = one_split(trees=2), Options(dialects=("sqlite",))
    ((name, script),) = generate(model, ["sql"], options).items()
    for text, is_verified in ((script.replace("\n", "\r\n"), True), (script.replace("-- tree 2", "-- two"), False)):
        (tmp_path / name).write_bytes(text.encode())
        report = verify_files(model, tmp_path, ["sql"], options)
        assert report.outcomes[0].agrees
        assert report.ok == is_verified == ("not run one by one" not in str(report))


@pytest.mark.parametrize("script", [None, "CREATE VIEW", "ATTACH '{file}' AS other"])
def test_a_broken_file_is_reported(script, tmp_path):
    for dialect in DIALECTS if script else ():
        (tmp_path / f"model.{dialect}.sql").write_text(script.format(file=tmp_path / "other.db"))
    report = verify_files(one_split(), tmp_path, ["sql"], Options())
    assert [outcome.verdict[:13] for outcome in report.outcomes] == ["COULD NOT RUN"] * 2
    assert not (tmp_path / "other.db").exists()


@pytest.mark.slow
def test_verifying_needs_no_frame_library():
    code = (
        "import sys; sys.path[:] = sys.argv[1:]\n"
        "class Absent:\n"
        "    def find_spec(name, *_):\n"
        "        if name in ('pandas', 'pyarrow', 'polars'): raise ModuleNotFoundError(name)\n"
        "sys.meta_path.insert(0, Absent)\n"
        "import tree2code, random_models\n"
        "report = tree2code.verify(random_models.random_model(0, splits=30), to=['sql'])\n"
        "assert report.ok, str(report)"
    )
    subprocess.run([sys.executable, "-c", code, *sys.path], check=True)
