"""Records what the commands print and write for a spread of models, to show that a refactoring changes nothing.

    python tests/record_outputs.py before      # on the old commit
    python tests/record_outputs.py after       # on the new one
    diff -r before after

Names after the folder choose among the cases. It needs the public tables in ../shared/data.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from click.testing import CliRunner

from tree2code.cli import main

ROOT = Path(__file__).resolve().parents[1]
PLACES = {
    "examples": ROOT / "examples",
    "released": ROOT / "tests/importers/model_json/format_1",
    "data": ROOT.parent / "shared/data",
}
EVERY_DIALECT = "sqlite,duckdb,postgresql,mysql,spark,clickhouse,sqlserver,bigquery,snowflake"
HASH = re.compile(r"(?<![\w.])(?=\d*[a-f])[0-9a-f]{16,64}\b")  # a model's changes with its file format


def with_reports(table, *commands):
    """Commands that leave a model.json, and then every report on that model."""
    reports = [
        "show model.json",
        f"predict model.json {table} -o scores.csv",
        f"explain model.json {table} --row 5",
        f"check model.json {table}",
        f"monitor model.json {table}",
    ]
    as_json = [f"{report} --json" for report in reports if not report.startswith("predict")]
    return [*commands, "compile model.json -o out", *reports, *as_json]


def trained(table, options):
    return with_reports(table, f"train {table} {options} -o model.json")


def imported(file, options=""):
    return [f"import {file} -o model.json --no-verify {options}", "show model.json", "compile model.json -o out"]


LOANS, HMEQ = "{examples}/loans.csv", "{data}/credit/hmeq.csv"
CASES = {
    "loans": [
        *trained(LOANS, "--target defaulted --policy {examples}/policy.toml"),
        f"compile model.json --to sql --dialect {EVERY_DIALECT} --self-test -o dialects",
        "compile model.json --to sql --form expression --expression-of decision -o expression",
        "compile model.json --to sql --form dbt --key loan_id -o dbt",
        f"explain model.json {LOANS} --node 0",
        f"monitor model.json {LOANS} --by purpose -o monitor.html",
        "monitor model.json --emit-sql postgresql",
        f"build {LOANS} --target defaulted --policy {{examples}}/policy.toml --max-depth 2 --cutoff f1 -o next",
        f"verify next --data {LOANS} --json",
        f"diff model.json next/model.json --data {LOANS}",
        f"diff model.json next/model.json --data {LOANS} --json",
        f"compile next/model.json --to rules --previous model.json --data {LOANS} -o changes",
    ],
    "hmeq": with_reports(
        HMEQ,
        f"init {HMEQ} --target BAD -o policy.toml",
        f"train {HMEQ} --target BAD --policy policy.toml --calibrate isotonic --cutoff approval_rate=0.7 -o model.json",
    ),
    "titanic": trained("{data}/general/titanic.csv", "--target Survived --class-weight balanced --calibrate platt"),
    "penguins": trained("{data}/general/penguins-raw.csv", "--target Species"),
    "wine": trained("{data}/general/wine-quality-red.csv", "--target quality --task regression --max-depth 4"),
    "lightgbm": imported("{data}/models/lightgbm/mixed-categorical.txt"),
    "lightgbm_classes": imported("{data}/models/lightgbm/multiclass.txt"),
    "xgboost": imported("{data}/models/xgboost/iris-multiclass.json"),
    "measured_again": imported("{released}/decisions.json", "--data {released}/rows.csv --tidy"),
    **{
        f"released_{name}": [f"show {{released}}/{name}.json --json", f"compile {{released}}/{name}.json -o out"]
        for name in ("decisions", "classes", "regression", "lightgbm", "xgboost", "calibrated_import")
    },
}


def record(folder, commands):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.chdir(folder)
    transcript = []
    for command in commands:
        arguments = [word.format(**PLACES) for word in shlex.split(command)]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        transcript.append(f"$ {command}\n{result.stdout}-- stderr\n{result.stderr}-- exit {result.exit_code}\n")
    Path("transcript.txt").write_text("\n".join(transcript))
    for path in filter(Path.is_file, folder.rglob("*")):
        text = path.read_text()
        for name, place in PLACES.items():
            text = text.replace(str(place), name)
        path.write_text(HASH.sub("HASH", text))


if __name__ == "__main__":
    output = Path(sys.argv[1]).resolve()
    for case in sys.argv[2:] or CASES:
        record(output / case, CASES[case])
