"""What `--validate` and `--protected` ask of every command that derives a model: checks first, and figures after."""

from collections.abc import Sequence
from pathlib import Path

from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.api.evaluating import with_validation
from tree2code.api.named_tables import sources_of
from tree2code.api.notices import notify
from tree2code.api.options import ValidationOptions
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.reports.checks import recheck_overfitting
from tree2code.reports.checks.fit import further_samples
from tree2code.reports.fairness import parse_protected
from tree2code.tables import Source
from tree2code.tables.column_names import find_columns
from tree2code.tables.opening import open_table
from tree2code.tables.source import STANDARD_INPUT
from tree2code.wording import words


def protected_columns(options: ValidationOptions) -> list[str]:
    """Return the columns that `--protected` names, each once."""
    return list(dict.fromkeys(protected.column for protected in parse_protected(options.get("protected"))))


def check_validation_tables(own: Source, options: ValidationOptions, columns: Sequence[str] = ()) -> None:
    """Refuse a table of `--validate` that is not there or lacks one of the columns, before the long work starts."""
    sources = list(sources_of(options.get("validate"), options, beside=[own.name]).values())
    if [source.path for source in (own, *sources)].count(STANDARD_INPUT) > 1:
        raise Tree2CodeError("Standard input can be read only once. Give --validate a file.")
    for source in sources:
        is_pipe = source.path is not None and (source.path == STANDARD_INPUT or Path(source.path).is_fifo())
        if not is_pipe:
            with open_table(source, columns) as table:
                find_columns(columns if table.named else (), table.names, source.name)


def with_further_samples(model: Model, rows: EncodedTable, options: ValidationOptions) -> Model:
    """Return a derived model with the figures of `--validate` and `--protected`, and with any finding on them."""
    model = with_validation(model, rows, options.get("validate"), options.get("protected"), options)
    return recheck_overfitting(model, Sample.of_own_rows(model, rows)) if "validate" in options else model


def notify_of_dropped_figures(old: Model, options: ValidationOptions) -> None:
    """Say which of a model's figures from `--validate` and `--protected` are lost as it is derived again."""
    validation = old.evaluation.validation
    if validation is None:
        return
    notices = []
    if further_samples(old) and "validate" not in options:
        names = words.listing([repr(sample.name) for sample in further_samples(old)], "and")
        notices.append(f"The new model has no figures for {names}. Pass --validate to measure it there again.")
    if validation.fairness and "protected" not in options:
        names = words.listing(list(dict.fromkeys(repr(each.column) for each in validation.fairness)), "and")
        notices.append(f"The new model does not compare the groups of {names}. Pass --protected to do so again.")
    notify(notices)
