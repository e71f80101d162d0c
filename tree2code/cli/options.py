"""The commands' options. Each reaches the API as the keyword of the same name, which checks its value."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from tree2code import api

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
_DIRECTIONS = {"+": "up", "+1": "up", "1": "up", "-": "down", "-1": "down"}


def together(*options: Decorator) -> Decorator:
    """Return one decorator that adds all of the options, in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def list_option(name: str, help: str, metavar: str = "COLUMNS", parse: Callable[[list[str]], Any] = list) -> Decorator:
    """Return an option that takes several items, by commas or repeated. One with a comma goes in double quotes."""

    def split(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> Any:
        items = [item for row in csv.reader(values, skipinitialspace=True) for item in row if item]
        return parse(items) if items else None

    return click.option(name, multiple=True, metavar=metavar, callback=split, help=help)


def output_option(metavar: str, help: str, required: bool = True) -> Decorator:
    """Return the option `-o`."""
    return click.option("-o", "--output", required=required, type=PATH, metavar=metavar, help=help)


def _number_if_one(text: str) -> float | str:
    return float(text) if api.PLAIN_NUMBER.fullmatch(text) else text


def _numbers(items: list[str]) -> list[float | str]:
    return [_number_if_one(item) for item in items]


def _class_weights(items: list[str]) -> Any:
    if items == ["balanced"]:
        return "balanced"
    pairs = [item.rpartition("=") for item in items]
    return {label: _number_if_one(weight) for label, _, weight in pairs}


def _directions(items: list[str]) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in items]
    return {column: _DIRECTIONS.get(direction, direction) for column, _, direction in pairs}


def _categories(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> dict[str, Sequence[Any]]:
    categories: dict[str, Sequence[Any]] = {}
    for value in values:
        column, _, listed = value.partition("=")
        if not column or not listed:
            raise click.BadParameter(f"Expected a column and its categories, such as grade=1,2,3, not {value!r}.")
        texts = next(csv.reader([listed], skipinitialspace=True))
        numbers = [float(text) for text in texts if api.PLAIN_NUMBER.fullmatch(text)]
        # Numbers may also stand for texts, such as 01 and 1, that only their spelling tells apart.
        are_numbers = len(numbers) == len(texts) and len(set(numbers)) == len(set(texts))
        categories[column] = numbers if are_numbers else texts
    return categories


def _by_node(_context: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[int, str] | None:
    by_node: dict[int, str] = {}
    for value in values:
        node, _, text = value.partition("=")
        if not node.strip().isdecimal() or not text:
            raise click.BadParameter(f"Expected {option.metavar}, with a node's number, not {value!r}.")
        if by_node.setdefault(int(node), text) != text:
            raise click.BadParameter(f"Two values conflict at node {node}. Leave one out.")
    return by_node or None


def _node_numbers(items: list[str]) -> list[int | str]:
    return [int(item) if item.isdecimal() else item for item in items]


def _listed_or_none(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> list[str] | None:
    return list(values) or None


trust_pickle = click.option("--trust-pickle", is_flag=True, help="Open a pickle or joblib file, which runs code.")
model = together(click.argument("model", type=PATH), trust_pickle)
policy = click.option("--policy", type=PATH, metavar="FILE", help="A policy file, as `init` drafts.")
target = click.option("--target", metavar="COLUMN", help="The outcome, if the model does not name it.")
required_target = click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
drop = list_option("--drop", "Columns to leave out.")
positive = click.option(
    "--positive",
    metavar="CLASS",
    help="The class that `probability` is of, and that a policy declines. Default: from the labels.",
)
weight = click.option("--weight", metavar="COLUMN", help="A column of row weights.")
special = list_option(
    "--special", "Numbers that are codes and not amounts, in any input that holds them.", "CODES", _numbers
)
protected = list_option(
    "--protected",
    "Compare the decisions between this column's groups. With a VALUE they are two: under it, and from it.",
    "COLUMN[:VALUE]",
)
validation = together(
    click.option(
        "--validate",
        multiple=True,
        metavar="FILE",
        callback=_listed_or_none,
        help="Another table with outcomes, such as a later one, to measure the model on. Repeat it for more.",
    ),
    protected,
)
force = click.option("--force", is_flag=True, help="Overwrite generated files that have been edited.")
json = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
database = click.option(
    "--database",
    metavar="URL",
    envvar="TREE2CODE_DATABASE",
    show_envvar=True,
    help="A server to run the SQL on, read-only.",
)
outputs = list_option(
    "--outputs",
    "The columns to give, in order. On request there are also reason_code_1 to 4, override_id, raw_score, "
    "contributions, leaves and model_id.",
    "NAMES",
)
case = click.option(
    "--case", type=click.Choice(get_args(api.Case)), help="Of the names in SQL. PostgreSQL lowers unquoted ones."
)
categories = click.option(
    "--categories",
    multiple=True,
    metavar="COLUMN=A,B,C",
    callback=_categories,
    help="A column's pandas categories in order, which XGBoost before 3.1 did not save. Repeat it for each column.",
)

reading = together(
    click.option("--sheet", help="The workbook's sheet that holds the table."),
    click.option("--separator", help="One character, space or tab. Default: found from the file."),
    click.option("--no-header", is_flag=True, help="The first row is data."),
    click.option("--decimal", metavar="MARK", help="'.' or ',', where the file leaves it open."),
    click.option("--date-format", metavar="PATTERN", help="Such as %d/%m/%Y, where the file leaves it open."),
    list_option("--missing", "More texts that mean a missing value.", "TEXTS"),
)
data_argument = together(click.argument("data"), reading)
optional_data_argument = together(click.argument("data", required=False), reading)


def data_option(help: str) -> Decorator:
    """Return the option `--data`, and those for reading it."""
    return together(click.option("--data", metavar="DATA", help=help), reading)


decision = together(
    policy,
    click.option(
        "--calibrate",
        type=click.Choice(get_args(api.CalibrationMethod)),
        help="Refit the probabilities: out of fold, or in `import` on --data.",
    ),
    click.option("--cutoff", help=f"Above which the positive class is predicted: {api.CUTOFF_FORMS}."),
    validation,
)

training = together(
    required_target,
    drop,
    list_option("--categorical", "Columns of numbers that are categories."),
    special,
    weight,
    click.option("--task", type=click.Choice(get_args(api.Task)), help="Default: from the target."),
    list_option("--keep", "Columns to use although they look like identifiers, divide the rows or are protected."),
    positive,
    click.option("--criterion", type=click.Choice(get_args(api.Criterion)), help="Default: entropy, for classes."),
    click.option("--max-rules", type=int, metavar="N", help="Find the best tree that has at most this many rules."),
    click.option(
        "--search", type=click.Choice(get_args(api.Search)), help="Default: guided with --max-rules, or cart."
    ),
    click.option("--max-depth", type=int, help="Default: by cross-validation."),
    click.option("--min-samples-leaf", type=int, help="Default: by cross-validation, from 5 up."),
    click.option("--min-samples-split", type=int, help="The fewest rows to split."),
    click.option("--min-impurity-decrease", type=float, help="The least a split must gain."),
    click.option("--ccp-alpha", type=_number_if_one, metavar="ALPHA", help="Pruning strength. Default: cv."),
    list_option("--class-weight", "balanced, or CLASS=WEIGHT,...", "WEIGHTS", _class_weights),
    list_option("--monotone", "COLUMN=up or COLUMN=down: which way the output may move.", "DIRECTIONS", _directions),
    click.option(
        "--holdout",
        type=float,
        help="The share of rows kept back to measure the tree. Default: 0.25, or 0 under 200 rows.",
    ),
    click.option(
        "--holdout-after",
        metavar="COLUMN=VALUE",
        help="Hold out the rows after this date, month or number, and none at random.",
    ),
    click.option(
        "--group", metavar="COLUMN", help="Keep rows with the same id here on one side of the holdout and the folds."
    ),
    click.option("--seed", type=int, help="Seeds the holdout and the folds."),
    click.option("--jobs", type=int, help="Threads. The tree is the same."),
    decision,
)

editing = together(
    click.option(
        "--threshold",
        multiple=True,
        metavar="NODE=VALUE",
        callback=_by_node,
        help="Move a split's threshold to this number or date.",
    ),
    list_option("--prune", "Make each of these splits one rule.", "NODES", _node_numbers),
    click.option(
        "--split",
        multiple=True,
        metavar="NODE=COLUMN[:VALUE]",
        callback=_by_node,
        help="Split a node in two: at the column's best split, at a threshold, or by setting apart a list of "
        "categories, special codes or missing. It replaces all that is below the node.",
    ),
    list_option("--regrow", "Grow these nodes' branches afresh, below any new split there.", "NODES", _node_numbers),
    click.option(
        "--max-rules", type=int, metavar="N", help="The most rules to regrow to. Default: the model's budget."
    ),
    click.option("--suggest", type=int, metavar="NODE", help="List the node's best splits, and write nothing."),
)

revising = together(
    click.option("--why", multiple=True, metavar="TEXT", help="The reason, for the model's history and the sheet."),
    target,
    click.option("--weight", metavar="COLUMN", help="A column of row weights. Default: the model's."),
    validation,
)

compiling = together(
    list_option("--to", f"Any of {', '.join(api.BACKEND_NAMES)}. Default: all.", "BACKENDS"),
    click.option("--name", help="Names the files and starts each C symbol. Default: model."),
    list_option(
        "--dialect",
        f"Any of {', '.join(api.DIALECT_NAMES)}; databricks is spark. Default: that of --database, or sqlite,duckdb.",
        "DIALECTS",
    ),
    click.option("--table", help="The table that the view reads. Default: the training file's stem."),
    click.option(
        "--types",
        type=PATH,
        metavar="FILE",
        help="The table's CREATE TABLE statement, or a Parquet file. The SQL is then for those column types.",
    ),
    click.option("--view", help="The view's name. Default: <table>_scored."),
    list_option("--key", "The table's columns that the view returns. Default: all."),
    outputs,
    click.option("--prefix", help="Starts the name of each output in SQL, where the table has one of them."),
    case,
    click.option("--form", type=click.Choice(get_args(api.Form)), help="Of the SQL. Default: view."),
    click.option("--expression-of", metavar="OUTPUT", help="What an expression gives. Default: prediction."),
    click.option("--self-test", is_flag=True, help="Also write a query that checks the SQL on any engine."),
    click.option("--all-rules", is_flag=True, help="List the rules of every tree on an ensemble's sheet."),
    force,
)
