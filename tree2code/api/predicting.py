"""`predict`."""

import io
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO, Unpack

from tree2code.api.arguments import Data, ModelOrPath, as_model, as_source, as_tuple, paths_among
from tree2code.api.notices import notify, with_notices
from tree2code.api.options import Names, ReadOptions, Switch
from tree2code.api.validation import checks_options
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, refuse_to_overwrite, replacing
from tree2code.ir.outputs import output_names
from tree2code.progress import progress
from tree2code.tables import read_scoring, scoring_batches
from tree2code.tables.scoring.predictions_csv import PredictionWriter
from tree2code.tables.scoring.predictions_frame import predictions_as_frame


@checks_options
def predict(
    model: ModelOrPath,
    data: Data,
    *,
    key: Names = None,
    outputs: Names = None,
    output: StrPath | BinaryIO | None = None,
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> Any:
    """Score a table, and return the output columns with a row for each of its rows, in order.

    A frame gives a frame of the same library. A file gives one of pandas, polars or Arrow, whichever comes first
    among those that are installed. `key` names columns to copy, ahead of the predictions.
    `outputs` chooses among the output columns, and orders them. It may add others, such as "reason_code_1",
    "override_id", "contributions", "leaves" and "model_id".

    With `output`, a path or a binary stream, the rows are written there as CSV, a batch at a time, and not returned.
    """
    inputs = paths_among(model, data)
    model, source, keys = as_model(model, trust_pickle), as_source(data, options), as_tuple(key)
    names = output_names(model, as_tuple(outputs))
    if output is None:
        # A frame's keys are copied from the frame itself, which keeps their types.
        rows = read_scoring(source, model, carry=keys if source.frame is None else (), every_row=True)
        notify(rows.notices)
        return predictions_as_frame(model, rows, source, keys, names)

    if isinstance(output, io.TextIOBase):
        raise Tree2CodeError("--output is a stream of text. Give a path, or open the file with 'wb'.")
    if isinstance(output, str | os.PathLike):
        refuse_to_overwrite(Path(output), inputs)
    writer = PredictionWriter(model, keys, names)
    batches = with_notices(scoring_batches(source, model, carry=keys, every_row=True))
    with replacing(output) if isinstance(output, str | os.PathLike) else nullcontext(output) as stream:
        stream.write(writer.header())
        for batch in progress(batches, "Scoring batches"):
            stream.write(writer.rows(batch))
    return None
