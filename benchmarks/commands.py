"""The commands as a whole, start-up included, and how training grows with its table."""

import subprocess
import sys
import time
import tracemalloc
from functools import partial
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.data import synthetic
from benchmarks.timing import duration
from tree2code import TreeClassifier

HEADER = "| Work | Measured |\n|---|---|"
COMMANDS = {
    "train": "train t.csv --target y -o m.json",
    "train --max-rules 16": "train t.csv --target y --max-rules 16 -o budget.json",
    "edit": "edit budget.json t.csv --prune 1 -o edited.json",
    "refresh": "refresh budget.json t.csv -o refreshed.json",
    "compile": "compile m.json -o out",
    "verify": "verify out",
    "verify --data": "verify out --data t.csv",
    "predict": "predict m.json t.csv -o scores.csv",
    "evaluate": "evaluate m.json t.csv",
    "monitor": "monitor m.json t.csv",
    "build": "build t.csv --target y -o out",
}


def cases():
    for rows in (1000, 30_000, 1_000_000):
        yield f"Commands on {rows:,} x 20", partial(_commands, rows)
    for columns, depth in ((20, None), (100, 8)):
        yield (
            f"Peak memory, 1,000,000 x {columns}, depth {depth or 'unlimited'}",
            partial(_memory, columns, depth),
        )
    for depth in (6, None):
        yield f"From 100,000 rows to 1,000,000, depth {depth or 'unlimited'}", partial(_growth, depth)


def report(work, measured):
    print(f"| {work} | {measured} |", flush=True)


def _seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _run(command, folder):
    done = subprocess.run([sys.executable, "-m", "tree2code", *command.split()], cwd=folder, capture_output=True)
    # A `build` whose model fails a check has still done all of its work.
    if not (done.returncode == 1 and b"Verified: all agree" in done.stdout):
        done.check_returncode()


def _commands(rows):
    X, y = synthetic(rows)
    with TemporaryDirectory() as folder, duckdb.connect() as database:
        database.register("t", {f"x{at}": column.round(4) for at, column in enumerate(X.T)} | {"y": y})
        database.table("t").write_csv(f"{folder}/t.csv")
        times = {name: _seconds(partial(_run, command, folder)) for name, command in COMMANDS.items()}
    return ", ".join(f"`{name}` {duration(seconds)}" for name, seconds in times.items())


def _memory(columns, depth):
    X, y = synthetic(1_000_000, columns=columns)
    tracemalloc.start()
    TreeClassifier(max_depth=depth).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{1 + peak / X.nbytes:.2f}x the table, itself included (goal: at most 4x)"


def _growth(depth):
    X, y = synthetic(1_000_000)
    small, large = (
        min(_seconds(partial(TreeClassifier(max_depth=depth).fit, X[:rows], y[:rows])) for _ in range(3))
        for rows in (100_000, 1_000_000)
    )
    return f"{large / small:.1f}x the time (goal: at most 13x)"
