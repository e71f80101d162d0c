"""Each command: its options, one call of the API, and the printing of the result."""

import sys
from pathlib import Path
from typing import Any

import click

from tree2code import api
from tree2code.cli import options
from tree2code.cli.printing import FINDING, exit_unless_verified, print_and_exit, print_result, whole_to_stdout


@click.command()
@options.data_argument
@options.output_option("DIR", "The folder to write.")
@options.training
@options.compiling
@options.database
@options.json
def build(as_json: bool, **arguments: Any) -> None:
    """Train, prune, compile to every backend, and verify. Exits with 1 if a check fails.

    \b
    Example:
      tree2code build loans.csv --target defaulted -o out
    """
    built = api.build(**arguments)
    print_result(built, as_json)
    if not built.verification.ok_where_run:
        exit_unless_verified(built.verification)
    if built.failed_checks:
        failed = f"{built.failed_checks} of the checks failed."
        click.echo(f"{failed} The files are written, but the model is not ready to ship.", err=True)
        sys.exit(FINDING)


@click.command()
@options.data_argument
@options.output_option("FILE", "The model file to write.")
@options.training
@options.json
def train(output: Path, as_json: bool, **arguments: Any) -> None:
    """Grow and prune a tree.

    \b
    Example:
      tree2code train loans.csv --target defaulted --max-depth 4 -o model.json
    """
    print_result(api.Overview(api.train(output=output, **arguments)), as_json)
    if not as_json:
        click.echo(f"Wrote {output}")


@click.command("import")
@click.argument("file", type=options.PATH)
@options.output_option("FILE", "The model file to write.")
@options.data_option("Real rows: they give the rules their counts, and are compared with the source.")
@click.option("--target", metavar="COLUMN", help="The column that the model predicts.")
@options.positive
@options.weight
@click.option("--tidy", is_flag=True, help="Shorten thresholds where no row of --data moves. That is a new model.")
@options.decision
@options.trust_pickle
@options.categories
@click.option("--no-verify", is_flag=True, help="Do not compare with the library that wrote the file.")
@options.json
def import_(as_json: bool, **arguments: Any) -> None:
    """Read a model that scikit-learn, LightGBM, XGBoost or CatBoost fitted.

    \b
    Example:
      tree2code import lightgbm.txt --data loans.csv --target defaulted -o model.json
    """
    imported = api.import_file(**arguments)
    print_result(imported, as_json)
    if imported.verification is not None:
        exit_unless_verified(imported.verification)


@click.command()
@options.model
@options.data_argument
@options.output_option("FILE", "The new model file to write.", required=False)
@options.editing
@options.revising
@options.json
def edit(output: Path | None, as_json: bool, **arguments: Any) -> None:
    """Change a tree's splits, and log why. Nodes are numbered as `show` prints them for MODEL.

    \b
    Example:
      tree2code edit model.json loans.csv --threshold 0=45 --prune 6 --why "Simpler" -o edited.json
    """
    if output is None and arguments["suggest"] is None:
        raise click.UsageError("Missing option '-o' / '--output'.")
    result = api.edit_and_compare(output=output, **arguments)
    print_result(result, as_json)
    if isinstance(result, api.Revised) and not as_json:
        click.echo(f"Wrote {output}")


@click.command()
@options.model
@options.data_argument
@options.output_option("FILE", "The new model file to write.")
@click.option(
    "--min-rows", type=int, metavar="N", help="A rule with fewer rows keeps some of its old rate. Default: 30."
)
@options.revising
@options.json
def refresh(output: Path, as_json: bool, **arguments: Any) -> None:
    """Give the same rules the rates of new rows.

    \b
    Example:
      tree2code refresh model.json last_year.csv -o refreshed.json
    """
    print_result(api.refresh_and_compare(output=output, **arguments), as_json)
    if not as_json:
        click.echo(f"Wrote {output}")


@click.command("compile")
@options.model
@options.output_option("DIR", "The folder to write.")
@options.compiling
@click.option("--database", metavar="URL", help="A database from which to read the table's column types.")
@click.option(
    "--previous", type=options.PATH, metavar="MODEL", help="The last version, for the sheet's Changes section."
)
@options.data_option("Real rows, for the swap sets in that section.")
def compile_(**arguments: Any) -> None:
    """Write a model as C, Python, SQL and rule text.

    \b
    Example:
      tree2code compile model.json --to sql --table loans --key loan_id -o out
    """
    print_result(api.compile(**arguments), as_json=False)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@options.data_option("Real rows, to run as well as the derived ones.")
@options.database
@click.option(
    "--view", is_flag=False, flag_value="", metavar="[NAME]", help="Check the deployed view, on its real rows."
)
@options.output_option("FILE", "Also write the result as an HTML page, to attach to the rule sheet.", required=False)
@options.json
def verify(folder: Path, as_json: bool, **arguments: Any) -> None:
    """Run the files in DIR, and compare each with DIR/model.json.

    This executes them, so verify only a folder that you trust.

    \b
    Example:
      tree2code verify out --data loans.csv
    """
    verification = api.verify(folder, **arguments)
    print_result(verification, as_json)
    exit_unless_verified(verification)


@click.command()
@options.model
@options.data_argument
@options.output_option("FILE", "Default: standard output.", required=False)
@options.list_option("--key", "Columns to copy into the output, ahead of the predictions.")
@options.outputs
def predict(output: Path | None, **arguments: Any) -> None:
    """Score a table. Writes CSV, with a row for each of its rows, in order.

    \b
    Example:
      tree2code predict out/model.json applications.csv --key loan_id -o scores.csv
    """
    if output is not None:
        api.predict(output=output, **arguments)
        return
    with whole_to_stdout() as stream:
        api.predict(output=stream, **arguments)


@click.command()
@options.model
@click.option("--trees", type=int, help="How many of an ensemble's trees to print.")
@options.json
def show(as_json: bool, **arguments: Any) -> None:
    """Print the tree, its settings and its importances.

    \b
    Example:
      tree2code show out/model.json
    """
    summary = api.show(**arguments)
    if not as_json:
        api.log_findings(summary.model)
    print_result(summary, as_json)


@click.command()
@options.model
@options.data_argument
@click.option("--row", type=int, help="The row to explain, counting from 1.")
@click.option("--node", type=int, help="The split to explain, as `show` numbers it.")
@options.target
@options.json
def explain(as_json: bool, **arguments: Any) -> None:
    """Explain one row's prediction, or why one split asks what it does.

    \b
    Example:
      tree2code explain out/model.json loans.csv --row 17
    """
    print_result(api.explain(**arguments), as_json)


@click.command()
@options.data_argument
@options.required_target
@options.positive
@options.drop
@options.weight
@options.special
@click.option("--max-rules", type=int, metavar="N", help="The rule budget that `build` will be given.")
@click.option("--model", type=options.PATH, metavar="FILE", help="Draft for this fitted model, which you will import.")
@options.trust_pickle
@options.output_option("FILE", "The policy file to write.")
def init(output: Path, **arguments: Any) -> None:
    """Draft a policy file from a table.

    \b
    Example:
      tree2code init loans.csv --target defaulted -o policy.toml
    """
    api.init(output=output, **arguments)
    next_command = "import" if arguments["model"] else "build or train"
    click.echo(f"Wrote {output}. Edit it, then pass --policy to {next_command}.")


@click.command()
@options.model
@options.data_argument
@options.policy
@options.target
@options.weight
@options.json
def check(as_json: bool, **arguments: Any) -> None:
    """Run the checks before shipping. Exits with 1 if any fails.

    \b
    Example:
      tree2code check out/model.json loans.csv
    """
    print_and_exit(api.check(**arguments), as_json)


@click.command()
@options.model
@click.argument("data", nargs=-1, required=True)
@options.reading
@click.option("--by", metavar="COLUMN", help="Give a sample for each value of this column. Dates go by month.")
@options.protected
@options.target
@options.weight
@options.output_option("FILE", "Also write the report as HTML.", required=False)
@options.json
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Measure a model on each table, side by side: AUC, Gini, KS, gains, calibration and approvals.

    \b
    Example:
      tree2code evaluate out/model.json loans.csv last_year.csv -o report.html
    """
    print_result(api.evaluate(**arguments), as_json)


@click.command()
@options.model
@options.optional_data_argument
@click.option("--by", metavar="COLUMN", help="A column of days or months, for a trend, or of groups.")
@options.target
@options.output_option("FILE", "Also write the report as HTML.", required=False)
@options.database
@click.option("--table", help="The table to count, with --database or --emit-sql.")
@options.case
@click.option("--emit-sql", metavar="DIALECT", help="Print the counting query, to run yourself.")
@click.option("--totals", is_flag=True, help="DATA holds the result of that query.")
@options.json
def monitor(as_json: bool, **arguments: Any) -> None:
    """Compare new rows with the model's baselines. Exits with 1 on an alert.

    \b
    Example:
      tree2code monitor out/model.json march.csv --by applied_on -o report.html
    """
    print_and_exit(api.monitor(**arguments), as_json)


@click.command()
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.data_option("Real rows, for swap sets and figures side by side.")
@options.target
@options.weight
@options.output_option("FILE", "Also write the comparison as HTML.", required=False)
@options.trust_pickle
@options.json
def diff(as_json: bool, **arguments: Any) -> None:
    """Compare two models: trees, ensembles or one of each. Exits with 1 if they decide differently.

    \b
    Example:
      tree2code diff old/model.json out/model.json --data loans.csv
    """
    print_and_exit(api.diff(**arguments), as_json)


IN_ORDER_OF_USE = (
    build,
    train,
    import_,
    edit,
    refresh,
    compile_,
    verify,
    predict,
    show,
    explain,
    init,
    check,
    evaluate,
    monitor,
    diff,
)
