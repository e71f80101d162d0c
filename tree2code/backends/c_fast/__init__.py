"""C99 tuned for speed: the trees are tables, and rows go through them without a branch.

Many small trees are scored by leaf masks (c_masks.py). All other models are walked (c_walk.py).
"""

from collections.abc import Iterable
from itertools import islice, starmap
from typing import Any

import numpy as np

from tree2code.backends.c_fast.masks import MaskTables, mask_tables
from tree2code.backends.c_fast.walk import walk_tables
from tree2code.backends.languages.c_common import Names
from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.ir import Floats, Model

_STACK_BYTES = 24_576  # for a block of rows


def emit(model: Model, options: Options) -> str:
    return _source(Names(model, options), standalone=True)


def files(model: Model, options: Options) -> dict[str, str]:
    names = Names(model, options)
    return names.header() | {f"{options.name}_fast.c": _source(names, standalone=False)}


def _source(names: Names, standalone: bool) -> str:
    model = names.model
    first_scores, values = _uniform_values(model)
    masks = mask_tables(model)
    return render(
        "c_fast/masks.c.j2" if masks else "c_fast/walk.c.j2",
        used=[names.inputs[at] for at in model.used_features],
        first_scores=first_scores if any(first_scores) else None,
        width=values[0].shape[1],
        lines_of=_lines_of,
        **(_mask_context(names, masks, values) if masks else _walk_context(names, values)),
        **names.context(standalone),
    )


def _uniform_values(model: Model) -> tuple[list[int], list[Floats]]:
    """Each tree's first score, and its nodes' values padded with zeros to one width for all."""
    if model.is_single_tree:
        return [0], [model.node_scores]
    width = max(tree.width for tree in model.trees)
    firsts = [min(tree.first_score, model.n_scores - width) for tree in model.trees]
    values = [np.zeros((len(tree), width)) for tree in model.trees]
    for tree, first, padded in zip(model.trees, firsts, values, strict=True):
        padded[:, tree.first_score - first :][:, : tree.width] = tree.value
    return firsts, values


def _mask_context(names: Names, tables: MaskTables, values: list[Floats]) -> dict[str, Any]:
    model = names.model
    vectors = tables.masks.reshape(2 * len(tables.masks), -1)
    vector_format = "{{" + ", ".join(["{:#x}"] * vectors.shape[1]) + "}}"
    leaves = [tree.leaves_in_order() for tree in model.trees]
    by_leaf = np.zeros((len(leaves), max(map(len, leaves)), values[0].shape[1]))
    for row, order, own in zip(by_leaf, leaves, values, strict=True):
        row[: len(order)] = own[order]
    return {
        "tables": tables,
        "values": by_leaf,
        "masks": starmap(vector_format.format, vectors.tolist()),
        "searches": tables.searches,
        "cuts": map(names.number, tables.cuts.tolist()),
        "block": _block(model, tables.level_bits // 8 * len(model.used_features)),
    }


def _walk_context(names: Names, values: list[Floats]) -> dict[str, Any]:
    model, used = names.model, list(names.model.used_features)
    prepares = any(model.features[at].needs_preparing for at in used)
    categorical = any(model.features[at].is_categorical for at in used)
    columns = np.arange(len(model.features))
    if prepares:
        columns[used] = np.arange(len(used))
    tables = walk_tables(model, columns)
    is_leaf = np.concatenate([tree.feature < 0 for tree in model.trees])
    in_slots = np.argsort(tables.slots)
    fields = [tables.sign, tables.column, tables.first_child, *[tables.first_bit] * categorical]
    bounds = ("NO" if bound != bound else names.number(bound) for bound in tables.bound.tolist())
    node_format = "{{" + ", ".join(["{}"] * (len(fields) + 1)) + "}}"
    return {
        "tables": tables,
        "nodes": map(node_format.format, bounds, *(field.tolist() for field in fields)),
        "values": (np.concatenate(values) * is_leaf[:, None])[in_slots],
        "rules": model.rule_numbers[in_slots] if model.is_single_tree else None,
        "prepares": prepares,
        "categorical": categorical,
        "block": _block(model, 12 * len(used) * prepares),
    }


def _block(model: Model, bytes_per_row: int) -> int:
    return int(np.clip(_STACK_BYTES // (bytes_per_row + 8 * model.n_scores) // 8, 1, 64)) * 8


def _lines_of(items: Iterable[object], per_line: int) -> str:
    """The body of an array's initialiser."""
    texts = map(str, items.ravel().tolist() if isinstance(items, np.ndarray) else items)
    return "    " + ",\n    ".join(iter(lambda: ", ".join(islice(texts, per_line)), ""))
