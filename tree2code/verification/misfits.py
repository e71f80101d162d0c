"""Findings about a model that does not fit the table it is verified on, although every row may agree."""

from collections.abc import Sequence
from typing import Any

from tree2code.importers.objects import from_object
from tree2code.importers.tidying import TIDIED
from tree2code.ir import Model
from tree2code.tables.column_names import find_inputs
from tree2code.verification.runners.source_tables import hints_for


def misnamed_inputs(model: Model, columns: Sequence[str] | None, backends: Sequence[str]) -> list[str]:
    """Return a finding if the table spells an input otherwise, as "loan amount" for the model's "loan_amount".

    Our readers allow that, and the generated Python and SQL do not.
    """
    if columns is None or not model.named or {"python", "sql"}.isdisjoint(backends):
        return []
    model_names = [feature.name for feature in model.features]
    table_names = [columns[position] for position in find_inputs(model_names, columns, model.named)]
    # Case and padding do not count, since a table may be saved with its header in another case.
    misnamed = [
        index
        for index in model.used_features
        if model_names[index].strip().casefold() != table_names[index].strip().casefold()
    ]
    if not misnamed:
        return []
    first, *others = misnamed
    more = f" (and {len(others)} more)" if others else ""
    remedy = "Rename the column." if model.provenance.source is None else "Import the model with --data."
    return [
        f"The generated code reads the column {model_names[first]!r}, which the table calls "
        f"{table_names[first]!r}{more}. {remedy}"
    ]


def mistyped_inputs(model: Model, source: Any, rows: Any) -> list[str]:
    """Return a finding if the source's scalers compute on these rows in other types than the model assumes."""
    if rows is None:
        return []
    float32_inputs = from_object(source, hints_for(model, rows)).model.converted_for.float32
    if float32_inputs == model.converted_for.float32:
        return []
    return [
        f"The source's scalers compute in {'float32' if float32_inputs else 'float64'} on these rows, and the model "
        "was converted for other types. Convert it with --data set to these rows."
    ]


def changes_since_import(model: Model, source: Any, rows: Any) -> list[str]:
    """Return a finding if the model differs from its source on purpose."""
    as_read = from_object(source, hints_for(model, rows)).model
    is_changed = (
        model.cutoff != as_read.cutoff
        or model.provenance.calibration != as_read.provenance.calibration
        or (model.provenance.source or "").endswith(TIDIED)
        or model.provenance.history
    )
    if not is_changed:
        return []
    return [
        "The model has a cut-off, a calibration, edits or tidied thresholds that its source lacks. "
        "To compare the two, convert the source without those."
    ]
