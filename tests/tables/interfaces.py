"""Scores one table of text through each interface of a compiled model, as a user of that interface would."""

import csv
import io
import runpy
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from cffi import FFI
from click.testing import CliRunner

import tree2code
from tree2code.cli import main
from tree2code.engines.compilers import LIBRARY_SUFFIX, build_library

REFUSED = "refused"


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def save(table, path, separator=","):
    """`table` maps each column's name to its cells."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([table, *zip(*table.values(), strict=True)])
    return path


class Compiled:
    """Each interface gives the rows' rule numbers, or REFUSED if it raises its own kind of error."""

    def __init__(self, model_file, folder):
        done = command("compile", model_file, "-o", folder, "--table", "loans")
        assert done.exit_code == 0, done.output
        self.folder, self.model = folder, tree2code.load(model_file)
        self._scorer = tree2code.Scorer(self.model)
        self._python = runpy.run_path(str(folder / "model.py"))
        build_library(folder / "model.c", folder / f"model{LIBRARY_SUFFIX}", ["-O0"])
        ffi = FFI()
        ffi.cdef("double model_category_code(int, char *); int model_rule_id(double *);")
        self.c_library = ffi.dlopen(str(folder / f"model{LIBRARY_SUFFIX}"))

    def answers(self, table, clean, separator=","):
        """By interface. The C reads only categories from text, so it takes its numbers from the `clean` table."""
        file = save(table, self.folder / "rows.csv", separator)
        return {
            "predict": self.predict(file),
            "pandas": self.frame(pd.DataFrame(table)),
            "polars": self.frame(pl.DataFrame(table)),
            "Scorer": self.scorer(pd.DataFrame(table)),
            "Python": self.python(table),
            "C": self.c(table, clean),
            "SQLite": self.sqlite(table),
            "DuckDB": self.duckdb(pd.DataFrame(table)),
        }

    def predict(self, file):
        done = command("predict", self.folder / "model.json", file)
        if done.exit_code == 2:
            return REFUSED
        return [int(row["rule_id"]) for row in csv.DictReader(io.StringIO(done.stdout))]

    def frame(self, frame):
        try:
            return self.model.rule_id(frame).tolist()
        except tree2code.Tree2CodeError:
            return REFUSED

    def scorer(self, frame):
        try:
            raw = self._scorer.predict_raw(frame)
        except tree2code.Tree2CodeError:
            return REFUSED
        # A Scorer gives scores and no rule numbers, so it is held to the scores of the model's rules.
        assert np.array_equal(raw, self.model.predict_raw(frame))
        return self.frame(frame)

    def python(self, table):
        rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
        try:
            return [self._python["rule_id"](row) for row in rows]
        except ValueError:
            return REFUSED

    def c(self, table, clean):
        rows = self.model.encode(clean)
        for at, feature in enumerate(self.model.features):
            if feature.is_categorical:
                rows[:, at] = [self.c_library.model_category_code(at, text.encode()) for text in table[feature.name]]
        return [self.c_library.model_rule_id(row) for row in rows.tolist()]

    def sqlite(self, table):
        """On a table of text, as the shell's `.import` makes it."""
        with closing(sqlite3.connect(":memory:")) as database:
            columns = ", ".join(f'"{name}" TEXT' for name in table)
            database.execute(f"CREATE TABLE loans ({columns})")
            marks = ", ".join("?" for _ in table)
            database.executemany(f"INSERT INTO loans VALUES ({marks})", zip(*table.values(), strict=True))
            database.executescript((self.folder / "model.sqlite.sql").read_text(encoding="utf-8"))
            try:
                return [rule for (rule,) in database.execute("SELECT rule_id FROM loans_scored")]
            except sqlite3.OperationalError:
                return REFUSED

    def duckdb(self, frame):
        with duckdb.connect() as database:
            database.from_df(frame).create("loans")
            database.execute((self.folder / "model.duckdb.sql").read_text(encoding="utf-8"))
            try:
                return [rule for (rule,) in database.execute("SELECT rule_id FROM loans_scored").fetchall()]
            except (duckdb.InvalidInputException, duckdb.ConversionException):
                return REFUSED
