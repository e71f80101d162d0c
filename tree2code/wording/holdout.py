"""Says in plain words how a model's holdout was chosen."""

from tree2code.ir import Model
from tree2code.ir.metadata import DataOrigin, HoldoutAfter
from tree2code.wording import words


def holdout_sentence(model: Model) -> str | None:
    """Return how the holdout was chosen, in a sentence or two. Return None if the model has none."""
    data = model.provenance.data
    counts = model.only_tree.holdout if model.is_single_tree else None
    if data is None or counts is None or not data.holdout:
        return None
    n_rows = int(counts.rows[0])
    if data.holdout_after:
        return _later_rows_sentence(data, data.holdout_after, n_rows)
    sentence = f"The holdout is {n_rows:,} of the {data.rows:,} rows ({words.percent(n_rows / data.rows)})"
    if data.group:
        column = words.name(data.group.column)
        return f"{sentence}, chosen at random by {column}: rows with the same {column} are all on one side."
    if data.repeats:
        return f"{sentence}, chosen at random. Rows that repeat one another's inputs are all on one side."
    return f"{sentence}, chosen at random."


def _later_rows_sentence(data: DataOrigin, boundary: HoldoutAfter, n_rows: int) -> str:
    relation = "after" if boundary.is_date else "above"
    later = f"whose {words.name(boundary.column)} is {relation} {boundary.value}"
    if data.group:
        later += f", and whose {words.name(data.group.column)} is not in training"
    sentence = (
        f"The holdout is the {words.count_of(n_rows, 'row')} {later}. "
        f"The tree was grown on the {words.count_of(data.rows - n_rows, 'row')} up to {boundary.value}."
    )
    if data.left_out:
        rows = words.count_of(data.left_out.rows, "later row")
        return f"{sentence} Neither side has the {rows} of those who are in training, which would be no fair test."
    return sentence
