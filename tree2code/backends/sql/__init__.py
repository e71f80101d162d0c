"""SQL that gives a table's rows, each with the model's answers.

A query has two parts. Reading (inputs.py, reading.py) makes a clean value of each cell that needs it. Scoring tests
those values: rules.py for a single tree, and ensembles.py for an ensemble. building.py joins them into a `Query`, which
a template lays out for the engine, and script.py puts that into a file.
"""

from tree2code.backends.options import Options
from tree2code.backends.sql.dbt import dbt_node
from tree2code.backends.sql.dialects import canonical, dialect_named
from tree2code.backends.sql.names import lacks_schema, names_for
from tree2code.backends.sql.script import Script
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model


def emit(model: Model, options: Options) -> str:
    """Return the script for the first of the chosen dialects."""
    if not options.dialects:
        raise Tree2CodeError("No SQL dialect was chosen. Name one, such as sqlite.")
    return Script(model, options, options.dialects[0]).text


def files(model: Model, options: Options) -> dict[str, str]:
    """Return the script for each chosen dialect, by file name."""
    return {file_name(model, options, name): Script(model, options, name).text for name in options.dialects}


def notices(model: Model, options: Options) -> list[str]:
    """Return what a user must put right before one of the scripts can run."""
    found = []
    for dialect in map(dialect_named, options.dialects):
        if not dialect.views_need_schema:
            continue
        names = names_for(model, options, dialect)
        if lacks_schema(names, options, dialect):
            found.append(
                f"{dialect.title} will refuse this view until its table has a dataset. "
                f"Compile again with --table DATASET.{names.table[-1]}"
            )
    return found


def file_name(model: Model, options: Options, dialect: str) -> str:
    """Return the name of a dialect's file."""
    if options.form == "dbt":
        return dbt_node(model, options, dialect).model_file
    return f"{options.name}.{canonical(dialect)}.sql"
