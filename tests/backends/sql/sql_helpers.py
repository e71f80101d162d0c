"""Small hand-made models, and their views on a user's own connection."""

import sqlite3

import duckdb
import numpy as np
import pytest

import tree2code
from tree2code.ir import LEAF, Feature, Model, Tree

on_each_engine = pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
ENGINE_ERRORS = (sqlite3.Error, duckdb.Error)


def stump(threshold=0.0, members=None, missing_left=False, unseen_left=False, values=(1.0, 2.0)):
    children = [0, LEAF, LEAF], [threshold, 0, 0], [1, LEAF, LEAF], [2, LEAF, LEAF]
    sides = [missing_left, False, False], [unseen_left, False, False]
    categories = {} if members is None else {0: frozenset(members)}
    return Tree(*children, *sides, np.array([0.0, *values])[:, None], categories)


def one_split(feature=None, trees=1, **split):
    """Predicts 1 on the left and 2 on the right."""
    return Model((feature or Feature("x"),), (stump(**split),) * trees, (0.0,), float(trees))


def database(dialect, setup, model, **options):
    connection = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()
    run = getattr(connection, "executescript", connection.execute)
    run(setup)
    for _ in range(2):  # the script can be run again
        run(tree2code.emit(model, "sql", dialect=dialect, **options))
    return connection


def predictions(dialect, model, column_type, cells):
    setup = f"CREATE TABLE data (x {column_type}); INSERT INTO data VALUES ({'), ('.join(cells)})"
    return [row[0] for row in database(dialect, setup, model).execute("SELECT prediction FROM data_scored").fetchall()]
