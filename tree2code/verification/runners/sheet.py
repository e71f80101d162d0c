"""The runner for the rule sheet. It parses each format of the sheet, and scores rows by what the text says.

The model is used only to match the sheet's inputs and classes with its own, and to decode the rows.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.user_values import user_values
from tree2code.backends import Options
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.verification.runners.runner import Answers, Runner, RunnerLoaders
from tree2code.verification.sheet_reader.cells import SheetCellReader
from tree2code.verification.sheet_reader.decisions import decide
from tree2code.verification.sheet_reader.ensemble import EnsembleSteps
from tree2code.verification.sheet_reader.formats import from_csv, from_html, from_markdown
from tree2code.verification.sheet_reader.parser import ParsedSheet, parse_sheet
from tree2code.verification.sheet_reader.rule_index import NO_RULE


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return a loader for each format of the sheet. An ensemble has only the text."""
    names = ["rules.txt", "rules.html", "rules.md", "rules.csv"] if model.is_single_tree else ["rules.txt"]
    return {name: partial(RulesRunner, model, folder / name) for name in names}


class RulesRunner(Runner):
    """Scores rows by one file of the rule sheet."""

    engine = "parsed text"
    restates_paths = True
    reads_text = True

    def __init__(self, model: Model, path: Path) -> None:
        sheet = parse_sheet(_read_as_text(path), path.name)
        if not _has_same_shape(sheet, model):
            raise Tree2CodeError(
                f"{path.name} has other inputs, classes or trees than the model. Compile the model again."
            )
        self._sheet = sheet
        self._file_name = path.name
        self._features = model.features
        self._has_decisions = model.decisions is not None
        # These two are by the name that the sheet's conditions use.
        self._cell_readers = {name: SheetCellReader(declared) for name, declared in sheet.inputs.items()}
        index_of_column = {feature.name: index for index, feature in enumerate(model.features)}
        self._feature_indices = {name: index_of_column[declared.column_name] for name, declared in sheet.inputs.items()}

    def run(self, rows: Floats) -> Answers:
        return self._score(self._read_rows(self._sheet.inputs, rows), len(rows))

    def run_text(self, rows: Floats, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        values = {name: self._read_column(name, cells[index]) for name, index in self._feature_indices.items()}
        return self._score(values, len(rows))

    def run_tree(self, tree_index: int, rows: Floats) -> Floats:
        tree = self._sheet.trees[tree_index]
        return tree.values[tree.index.find(self._read_rows(tree.index.inputs, rows), len(rows))]

    def _read_rows(self, input_names: Iterable[str], rows: Floats) -> dict[str, Floats]:
        """Decode these inputs into users' values, and read those as the sheet says to."""
        values = {}
        for name in input_names:
            feature_index = self._feature_indices[name]
            values[name] = self._read_column(name, user_values(self._features[feature_index], rows[:, feature_index]))
        return values

    def _read_column(self, input_name: str, column: NDArray[np.object_]) -> Floats:
        try:
            return self._cell_readers[input_name].read(column)
        except ValueError as error:
            raise Tree2CodeError(
                f"{self._file_name} gives no meaning to a value of {input_name!r} ({error}). Compile the model again."
            ) from error

    def _score(self, values: dict[str, Floats], n_rows: int) -> Answers:
        sheet = self._sheet
        if sheet.ensemble is not None:
            with np.errstate(all="ignore"):  # a faulty sheet may overflow, or divide by 0
                return self._score_ensemble(sheet.ensemble, values, n_rows)
        [tree] = sheet.trees
        rules = tree.index.find(values, n_rows)
        return Answers(
            rule_ids=np.where(rules == NO_RULE, -1, rules + 1),
            classes=tree.predicted_classes[rules] if sheet.classes else None,
            outputs=dict(enumerate(tree.values[rules].T)),
            columns=decide(sheet.overrides, sheet.rule_decisions, rules, values) if self._has_decisions else {},
        )

    def _score_ensemble(self, steps: EnsembleSteps, values: dict[str, Floats], n_rows: int) -> Answers:
        sums = np.tile(steps.base, (n_rows, 1))
        for tree in self._sheet.trees:
            sums[:, tree.score_indices] += tree.values[tree.index.find(values, n_rows)]
        raw = sums / steps.divisor

        linked = steps.link(raw)
        if steps.linked_class is None:
            outputs = dict(enumerate(linked.T))
        else:
            probability = linked[:, 0]
            outputs = {steps.linked_class: probability, 1 - steps.linked_class: 1 - probability}

        cutoff = steps.cutoff
        if cutoff is None:
            classes = raw.argmax(axis=1)
        else:
            is_above = raw[:, cutoff.score_index] > cutoff.threshold
            classes = np.where(is_above, cutoff.class_above, cutoff.class_otherwise)
        return Answers(classes=classes if self._sheet.classes else None, raw=raw, outputs=outputs)


def _read_as_text(path: Path) -> str:
    """Return a file of the sheet, in any of its formats, as the lines of rules.txt."""
    try:
        contents = path.read_bytes().decode()
    except (OSError, UnicodeDecodeError) as error:
        raise Tree2CodeError(f"{path.name} cannot be read ({error}). Compile the model again.") from error
    match path.suffix:
        case ".csv":
            return from_csv(contents, _read_as_text(path.with_suffix(".txt")))
        case ".html":
            return from_html(contents)
        case ".md":
            return from_markdown(contents)
        case _:
            return contents


def _has_same_shape(sheet: ParsedSheet, model: Model) -> bool:
    """Return whether the sheet takes the model's inputs, and gives answers that can be compared with the model's."""
    kinds = {feature.name: feature.kind for feature in model.features}
    if any(kinds.get(declared.column_name) != declared.kind for declared in sheet.inputs.values()):
        return False
    if sheet.classes != list(model.classes):
        return False
    if sheet.ensemble is None:
        return model.is_single_tree
    sheet_widths = [len(tree.score_indices) for tree in sheet.trees]
    model_widths = [tree.width for tree in model.trees]
    return not model.is_single_tree and len(sheet.ensemble.base) == model.n_scores and sheet_widths == model_widths
