"""Ways in which a model does not fit the table that it is verified on."""

from collections.abc import Sequence
from typing import Any

from tree2code.importers.objects import from_object
from tree2code.ir import Model
from tree2code.tables.column_names import find_inputs
from tree2code.verification.runners.source_tables import hints_for


def misnamed_inputs(model: Model, columns: Sequence[str] | None, backends: Sequence[str]) -> list[str]:
    """A finding if the table spells an input otherwise. Our readers allow that, and generated code does not."""
    if columns is None or not model.named or not {"python", "sql"} & set(backends):
        return []
    inputs = [feature.name for feature in model.features]
    found = [columns[at] for at in find_inputs(inputs, columns, model.named)]
    # A table may be saved with its header in another case. A library's own spelling of a name is another matter.
    wrong = [at for at in model.used_features if inputs[at].strip().casefold() != found[at].strip().casefold()]
    if not wrong:
        return []
    more = f" (and {len(wrong) - 1} more)" if len(wrong) > 1 else ""
    is_import = model.provenance.source is not None
    remedy = "Import the model with --data." if is_import else "Rename the column."
    return [
        f"The generated code reads the column {inputs[wrong[0]]!r}, which the table calls {found[wrong[0]]!r}{more}. "
        + remedy
    ]


def mistyped_inputs(model: Model, source: Any, rows: Any) -> list[str]:
    """A finding if the source's scalers compute on these rows in another type than the model was converted for."""
    if rows is None:
        return []
    needed = from_object(source, hints_for(model, rows)).model.converted_for.float32
    if needed == model.converted_for.float32:
        return []
    return [
        f"The source's scalers compute in {'float32' if needed else 'float64'} on these rows, and the model "
        "was converted for other types. Convert it with data= set to these rows."
    ]
