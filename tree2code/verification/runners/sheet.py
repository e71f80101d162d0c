"""The runners for the rule sheet. They parse each format of the sheet, and score rows by what the text says.

The model is used to match the sheet's inputs and classes with its own, and to decode the rows. For an ensemble it also
gives what the sheet does not state: the contributions, and the sum of the trees unless their rules are listed.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.user_values import user_values
from tree2code.backends import Options
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Ints, Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.decisions import OUTCOME_COLUMNS
from tree2code.verification.runners.runner import Answers, Runner, RunnerLoaders
from tree2code.verification.runners.sheet_statements import misstatements
from tree2code.verification.sheet_reader.cells import SheetCellReader
from tree2code.verification.sheet_reader.csv_format import from_csv, from_ensemble_csv
from tree2code.verification.sheet_reader.decisions import OutcomeTable
from tree2code.verification.sheet_reader.formats import from_html, from_markdown
from tree2code.verification.sheet_reader.parser import ParsedSheet, parse_sheet
from tree2code.verification.sheet_reader.rule_index import NO_RULE

_FILES = ("rules.txt", "rules.html", "rules.md", "rules.csv")
_EPOCH = date(1970, 1, 1).toordinal()
_TREE_WALKS_FOR_THE_MODEL = 100_000  # where the model adds up the trees, more rows would test little


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return a loader for each format of the sheet."""
    if model.is_single_tree:
        return {name: partial(RulesRunner, model, folder / name) for name in _FILES}
    return {
        name: partial(EnsembleRunner, model, folder / name, options.all_rules and name == _FILES[0]) for name in _FILES
    }


class _SheetRunner(Runner):
    """Parses one file of the rule sheet, and reads rows as it says to."""

    engine = "parsed text"
    restates_paths = True
    reads_text = True

    def __init__(self, model: Model, path: Path) -> None:
        sheet = parse_sheet(_read_as_text(path, model.is_single_tree), path.name)
        self._model = model
        self._sheet = sheet
        self._file_name = path.name
        if not _has_same_shape(sheet, model):
            raise self._error("has other inputs, classes or trees than the model")
        if path.suffix != ".csv":  # which has no prose of its own
            self.findings = [str(self._error(problem)) for problem in misstatements(sheet, model)]
        # These two are by the name that the sheet's conditions use.
        self._cell_readers = {name: SheetCellReader(declared) for name, declared in sheet.inputs.items()}
        self._feature_indices = {
            name: model.input_positions[declared.column_name] for name, declared in sheet.inputs.items()
        }

    def run(self, rows: Floats) -> Answers:
        return self._score(self._read_rows(self._sheet.inputs, rows), rows)

    def run_text(self, rows: Floats, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        values = {name: self._read_column(name, cells[index]) for name, index in self._feature_indices.items()}
        return self._score(values, rows)

    @abstractmethod
    def _score(self, values: dict[str, Floats], rows: Floats) -> Answers:
        """Score the rows, given the values that the sheet reads from them."""

    def _read_rows(self, input_names: Iterable[str], rows: Floats) -> dict[str, Floats]:
        """Decode these inputs into users' values, and read those as the sheet says to."""
        values = {}
        for name in input_names:
            index = self._feature_indices[name]
            values[name] = self._read_column(name, user_values(self._model.features[index], rows[:, index]))
        return values

    def _read_column(self, input_name: str, column: NDArray[np.object_]) -> Floats:
        try:
            return self._cell_readers[input_name].read(column)
        except ValueError as error:
            raise self._error(f"gives no meaning to a value of {input_name!r} ({error})") from error

    def _error(self, problem: str) -> Tree2CodeError:
        return Tree2CodeError(f"{self._file_name} {problem}. Compile the model again.")


class RulesRunner(_SheetRunner):
    """Scores rows by one file of a single tree's sheet."""

    def _score(self, values: dict[str, Floats], rows: Floats) -> Answers:
        sheet = self._sheet
        [tree] = sheet.trees
        assert sheet.outline
        rules = tree.index.find(values, len(rows))
        rules[rules != sheet.outline.find(values, len(rows))] = NO_RULE  # a reader may go by either
        columns = {}
        if self._model.decisions:
            table = OutcomeTable(values, len(rows))
            table.apply_rules(sheet.rule_decisions, rules)
            columns = table.columns_after(sheet.overrides)
            for name in sorted(_policy_outputs(self._model) & sheet.rule_scales.keys()):
                columns[name] = np.array(list(map(sheet.rule_scales[name].get, rules.tolist())), object)
        return Answers(
            rule_ids=np.where(rules == NO_RULE, -1, rules + 1),
            classes=tree.predicted_classes[rules] if sheet.classes else None,
            outputs=dict(enumerate(tree.values[rules].T)),
            columns=columns,
        )


class EnsembleRunner(_SheetRunner):
    """Scores rows by one file of an ensemble's sheet, which may list the rules of its trees or not."""

    runs_on_sums = True

    def __init__(self, model: Model, path: Path, lists_rules: bool) -> None:
        super().__init__(model, path)
        sheet = self._sheet
        assert sheet.ensemble
        self._steps = steps = sheet.ensemble
        if [len(tree.score_indices) for tree in sheet.trees] != [tree.width for tree in model.trees if lists_rules]:
            raise self._error("has other inputs, classes or trees than the model")
        self.has_trees = self.runs_trees = self.restates_paths = lists_rules
        if lists_rules:
            return
        self.engine = "parsed text, without the trees"
        self.max_tree_walks = _TREE_WALKS_FOR_THE_MODEL
        self.notes = [
            "A sheet without the trees was given the model's own sums, so only its inputs and the steps after the "
            "trees were checked. With --all-rules, rules.txt lists the trees, and they are checked too."
        ]
        # No row would show these, since the model does the adding.
        if (steps.base, steps.n_trees, steps.divisor) != (list(model.base), len(model.trees), model.divisor):
            raise self._error("adds up the trees otherwise than the model does")
        if sorted(self._feature_indices.values()) != list(model.used_features):
            raise self._error("lists other inputs than the model uses")

    def run_tree(self, tree_index: int, rows: Floats) -> Floats:
        tree = self._sheet.trees[tree_index]
        return tree.values[tree.index.find(self._read_rows(tree.index.inputs, rows), len(rows))]

    def run_on_sums(self, rows: Floats, raw: Floats, contributions: Floats) -> Answers:
        return self._follow_steps(self._read_rows(self._sheet.inputs, rows), rows, raw, contributions)

    def _score(self, values: dict[str, Floats], rows: Floats) -> Answers:
        if not self.has_trees:
            self._check_reading(values, rows)
            return self._follow_steps(values, rows, self._model.raw_scores(rows))
        sums = np.tile(self._steps.base, (len(rows), 1))
        with np.errstate(all="ignore"):  # a faulty sheet may overflow, or divide by 0
            for tree in self._sheet.trees:
                sums[:, tree.score_indices] += tree.values[tree.index.find(values, len(rows))]
            raw = sums / self._steps.divisor
        return replace(self._follow_steps(values, rows, raw), raw=raw)

    def _follow_steps(
        self, values: dict[str, Floats], rows: Floats, raw: Floats, contributions: Floats | None = None
    ) -> Answers:
        def contributions_of(some: Ints) -> dict[str, Floats]:
            sums = sum_contributions(self._model, rows[some]) if contributions is None else contributions[some]
            return {name: sums[:, index] for name, index in self._feature_indices.items()}

        columns = {}
        if policy_steps := self._sheet.policy_steps:
            with np.errstate(all="ignore"):
                columns = policy_steps.columns(raw[:, self._steps.deciding_score], values, contributions_of)
        if columns.keys() != _policy_outputs(self._model):
            raise self._error("does not give the decisions, points and grades that the model does")
        classes = self._steps.classes(raw) if self._sheet.classes else None
        return Answers(classes=classes, outputs=self._steps.outputs(raw), columns=columns)

    def _check_reading(self, values: dict[str, Floats], rows: Floats) -> None:
        """Refuse a sheet that reads some cell otherwise than the model, since no tree of its own would show that."""
        for name, index in self._feature_indices.items():
            expected = _as_a_sheet_reads(self._model.features[index], rows[:, index])
            if not np.array_equal(values[name], expected, equal_nan=True):
                raise self._error(f"reads a value of {name!r} otherwise than the model does")


def _as_a_sheet_reads(feature: Feature, encoded: Floats) -> Floats:
    prepared = feature.prepare(encoded)
    if feature.kind != "date":
        return prepared
    return np.asarray(np.clip(np.floor(prepared) + _EPOCH, date.min.toordinal(), date.max.toordinal()))


def _policy_outputs(model: Model) -> set[str]:
    if not model.decisions:
        return set()
    scales = {"score": model.decisions.points, "grade": model.decisions.grades}
    return {*OUTCOME_COLUMNS, *(name for name, scale in scales.items() if scale)}


def _read_as_text(path: Path, is_single_tree: bool) -> str:
    """Return a file of the sheet, in any of its formats, as the lines of rules.txt."""
    try:
        contents = path.read_bytes().decode()
    except (OSError, UnicodeDecodeError) as error:
        raise Tree2CodeError(f"{path.name} cannot be read ({error}). Compile the model again.") from error
    match path.suffix:
        case ".csv":
            text_sheet = _read_as_text(path.with_suffix(".txt"), is_single_tree)
            return (from_csv if is_single_tree else from_ensemble_csv)(contents, text_sheet)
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
    return not model.is_single_tree and len(sheet.ensemble.base) == model.n_scores
