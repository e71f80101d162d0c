"""C99 tuned for speed: the trees are tables, and rows go through them without a branch.

Many small trees are scored by leaf masks (masks.py). All other models are walked (walk.py). The header, and the
code around the trees, are those of the if/else C.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.backends.c_fast.dense_contributions import dense_contributions
from tree2code.backends.c_fast.masks import MaskTables, mask_tables
from tree2code.backends.c_fast.walk import walk_tables
from tree2code.backends.languages.c import HEADER, C
from tree2code.backends.languages.size_limit import source_program
from tree2code.backends.languages.writer import SourceWriter
from tree2code.backends.options import Options
from tree2code.backends.program import Input, Program
from tree2code.backends.rendering import number_rows
from tree2code.ir import LEAF, Floats, Model

_STACK_BYTES = 24_576  # for a block of rows
_LANES = 8  # a block is a multiple of this many rows
_LARGEST_BLOCK = 512
_SCORE_BYTES = 8
_LEAF_BYTES = 4
_PREPARED_INPUT_BYTES = 12  # a double and a level
_WIDEST_ROW_TO_PREFETCH = 40  # inputs
_LEVELS_THAT_PREFETCH = 12  # a walk down a deeper tree may well end sooner


def emit(model: Model, options: Options) -> str:
    """Return the model as one source that needs no header."""
    return standalone(source_program(model, options.outputs), options.name)


def standalone(program: Program, name: str) -> str:
    """Return a program as one source that needs no header."""
    writer, context = _prepare(program, name)
    return writer.standalone(**context)


def files(model: Model, options: Options) -> dict[str, str]:
    """Return the header and the source, by file name."""
    writer, context = _prepare(source_program(model, options.outputs), options.name)
    return writer.files(**context)


def _prepare(program: Program, name: str) -> tuple[SourceWriter, dict[str, Any]]:
    """Choose the method, and return its writer and the tables that its template prints."""
    masks = mask_tables(program)
    template = "c_fast/masks.c.j2" if masks else "c_fast/walk.c.j2"
    writer = SourceWriter(replace(C, files={**HEADER, "{name}_fast.c": template}), program, name)
    first_scores, values = _uniform_values(program)
    context = _mask_context(program, writer, masks, values) if masks else _walk_context(program, writer, values)
    context.update(
        first_scores=first_scores if any(first_scores) else None,
        width=values[0].shape[1],
        deciding_block=_deciding_block_size(program, context["block"]),
        lines_of=_lines_of,
        codes_of=_codes_of,
        sorted_positions=lambda codes: np.argsort(codes).tolist(),
    )
    return writer, context


def _uniform_values(program: Program) -> tuple[list[int], list[Floats]]:
    """Return each tree's first score, and its nodes' values padded with zeros to one width for all."""
    if program.rules:
        rule_numbers = program.rules.tree.nodes.value[:, 0].astype(np.intp)
        return [0], [program.rules.scores[rule_numbers - 1]]
    trees = [tree.nodes for tree in program.score_trees]
    width = max(tree.width for tree in trees)
    first_scores, values = [], []
    for tree in trees:
        first_score = min(tree.first_score, program.n_scores - width)
        start = tree.first_score - first_score
        padded = np.zeros((len(tree), width))
        padded[:, start : start + tree.width] = tree.value
        first_scores.append(first_score)
        values.append(padded)
    return first_scores, values


def _mask_context(program: Program, writer: SourceWriter, tables: MaskTables, values: list[Floats]) -> dict[str, Any]:
    vectors = tables.masks.reshape(2 * len(tables.masks), -1)
    vector_format = "{{" + ", ".join(["{:#x}"] * vectors.shape[1]) + "}}"
    leaves = [tree.nodes.leaves_in_order() for tree in program.score_trees]
    leaf_values = np.zeros((len(leaves), max(map(len, leaves)), values[0].shape[1]))
    for tree_index, order in enumerate(leaves):
        leaf_values[tree_index, : len(order)] = values[tree_index][order]
    dense = dense_contributions(program)
    return {
        "tables": tables,
        "values": leaf_values,
        "masks": starmap(vector_format.format, vectors.tolist()),
        "dense": dense,
        "dense_vectors": () if dense is None else map("{{{}}}".format, number_rows(dense.reshape(-1, dense.shape[-1]))),
        "cuts": map(writer.number, tables.cuts.tolist()),
        "block": _block_size(program, tables.level_bits // 8 * len(program.scored_inputs)),
    }


def _walk_context(program: Program, writer: SourceWriter, values: list[Floats]) -> dict[str, Any]:
    used = program.scored_inputs
    with_exceptions = _inputs_with_exceptions(program)
    has_levels = bool(with_exceptions) or any(input.is_categorical for input in used)
    # Whether the walk reads a prepared copy of each row, which holds only the inputs that the trees test.
    prepares = has_levels or any(input.is_prepared for input in used)
    columns = np.arange(len(program.inputs))
    if prepares:
        columns[[input.index for input in used]] = np.arange(len(used))
    tables = walk_tables(program, columns)

    fields = [tables.sign, tables.column, tables.first_child]
    if has_levels:
        fields.append(tables.first_bit)
    bounds = np.array(_literals(tables.bound), object)
    bounds[np.isnan(tables.bound)] = "NO"
    for infinity in (math.inf, -math.inf):
        bounds[tables.bound == infinity] = writer.number(infinity)
    node_format = "{{" + ", ".join(["{}"] * (len(fields) + 1)) + "}}"
    is_leaf = np.concatenate([tree.nodes.feature == LEAF for tree in program.score_trees])
    slot_nodes = np.argsort(tables.slots)
    return {
        "tables": tables,
        "nodes": map(node_format.format, bounds.tolist(), *(field.tolist() for field in fields)),
        "values": np.where(is_leaf[:, None], np.concatenate(values), 0.0)[slot_nodes],
        "rule_numbers": program.rules.tree.nodes.value[slot_nodes].astype(np.intp) if program.rules else None,
        "prepares": prepares,
        "has_levels": has_levels,
        "with_exceptions": with_exceptions,
        "prefetches": _prefetches(len(program.inputs), tables.depths[0]) if program.rules and not prepares else 0,
        "block": _block_size(program, _PREPARED_INPUT_BYTES * len(used) if prepares else 0),
    }


def _inputs_with_exceptions(program: Program) -> list[Input]:
    indexes = {int(tree.nodes.feature[node]) for tree in program.score_trees for node in tree.nodes.exceptions}
    return [program.inputs[index] for index in sorted(indexes)]


def _prefetches(n_inputs: int, depth: int) -> int:
    """Return how many cache lines to fetch at each level, so that a walk of eight rows fetches eight later ones."""
    if depth == 0 or n_inputs > _WIDEST_ROW_TO_PREFETCH:
        return 0
    return math.ceil(n_inputs / min(depth, _LEVELS_THAT_PREFETCH))


def _block_size(program: Program, bytes_per_row: int) -> int:
    """Return how many rows are scored together: as many as fit on the stack, each with its raw scores."""
    rows = _STACK_BYTES // (bytes_per_row + _SCORE_BYTES * program.n_scores)
    return int(np.clip(rows - rows % _LANES, _LANES, _LARGEST_BLOCK))


def _deciding_block_size(program: Program, block: int) -> int:
    """Return how many rows are decided together. Each keeps its leaves, in case it needs reasons."""
    return min(block, _block_size(program, _LEAF_BYTES * len(program.score_trees)))


def _codes_of(input: Input) -> list[float]:
    """Return what a row holds for each of an input's categories."""
    return [float(category if input.kind == "code" else position) for position, category in enumerate(input.categories)]


def _literals(numbers: NDArray[Any]) -> list[str]:
    """Return the shortest text that reads back as each finite number."""
    return number_rows(numbers.reshape(1, -1))[0].split(", ")


def _lines_of(items: Iterable[object], per_line: int) -> str:
    """Return the body of an array's initializer."""
    texts = iter(_literals(items)) if isinstance(items, np.ndarray) else map(str, items)
    lines = []
    while line := ", ".join(islice(texts, per_line)):
        lines.append(line)
    return "    " + ",\n    ".join(lines)
