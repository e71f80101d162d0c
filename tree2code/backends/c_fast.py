"""C99 tuned for speed: the trees are tables, and rows go through them without a branch."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from tree2code.backends.c_common import Names
from tree2code.backends.c_walk import walk_tables
from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.ir import Model

_STACK_BYTES = 32_768


def emit(model: Model, options: Options) -> str:
    return _source(Names(model, options), standalone=True)


def files(model: Model, options: Options) -> dict[str, str]:
    names = Names(model, options)
    return names.header() | {f"{options.name}_fast.c": _source(names, standalone=False)}


def _source(names: Names, standalone: bool) -> str:
    model = names.model
    used = [names.inputs[at] for at in model.used_features]
    prepares = any(each.feature.needs_preparing for each in used)
    columns = np.arange(len(model.features))
    if prepares:
        columns[list(model.used_features)] = np.arange(len(used))
    row_bytes = 12 * len(used) * prepares + 8 * model.n_scores
    return render(
        "c_fast.c.j2",
        tables=walk_tables(model, columns),
        used=used,
        prepares=prepares,
        categorical=any(each.feature.is_categorical for each in used),
        uniform_width=len({tree.width for tree in model.trees}) == 1,
        block=int(np.clip(_STACK_BYTES // row_bytes // 8, 1, 64)) * 8,
        rows_of=rows_of,
        zip=zip,
        **names.context(standalone),
    )


def rows_of(items: Iterable[object], per_row: int) -> Iterator[str]:
    """An array's initialiser, a line at a time."""
    texts = map(str, items)
    while row := ", ".join(islice(texts, per_row)):
        yield row
