"""Scores rows by the text of the rule sheet, in each format. The model only says which column and class is which."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.user_values import user_values
from tree2code.backends import Options
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.verification.runners.runner import Answers, Runner, Starters
from tree2code.verification.sheet_reader.decisions import decide
from tree2code.verification.sheet_reader.formats import from_csv, from_html, from_markdown
from tree2code.verification.sheet_reader.parser import ParsedSheet, Steps


def runners(model: Model, folder: Path, options: Options) -> Starters:
    formats = ("txt", "html", "md", "csv") if model.is_single_tree else ("txt",)
    return {f"rules.{each}": partial(RulesRunner, model, folder / f"rules.{each}") for each in formats}


def _lines_of(path: Path) -> str:
    try:
        text = path.read_bytes().decode()
    except (OSError, UnicodeDecodeError) as error:
        raise Tree2CodeError(f"{path.name} cannot be read ({error}). Compile the model again.") from error
    if path.suffix == ".csv":
        return from_csv(text, _lines_of(path.with_suffix(".txt")))
    return from_html(text) if path.suffix == ".html" else from_markdown(text) if path.suffix == ".md" else text


class RulesRunner(Runner):
    engine = "parsed text"
    restates_paths = True
    reads_text = True

    def __init__(self, model: Model, path: Path) -> None:
        self._sheet = sheet = ParsedSheet(_lines_of(path), path.name)
        self._decides = model.decisions is not None
        self._columns = {feature.name: (at, feature) for at, feature in enumerate(model.features)}
        if not _lines_up(sheet, model):
            raise Tree2CodeError(
                f"{path.name} has other inputs, classes or trees than the model. Compile the model again."
            )

    def run(self, rows: Floats) -> Answers:
        return self._answers(self._read(self._sheet.inputs, rows), len(rows))

    def run_text(self, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        inputs = self._sheet.inputs.items()
        values = {name: each.read(cells[self._columns[each.column_name][0]]) for name, each in inputs}
        return self._answers(values, len(next(iter(cells.values()))))

    def _answers(self, values: dict[str, Floats], count: int) -> Answers:
        sheet = self._sheet
        if sheet.steps:
            sums = np.tile(sheet.steps.base, (count, 1))
            with np.errstate(all="ignore"):
                for tree in sheet.trees:
                    sums[:, tree.scores] += tree.values[tree.index.find(values, count)]
                return self._finish(sheet.steps, sums / sheet.steps.divisor)
        tree = sheet.trees[0]
        rules = tree.index.find(values, count)
        return Answers(
            rule_ids=np.where(rules < 0, -1, rules + 1),
            classes=tree.predictions[rules] if sheet.classes else None,
            outputs=dict(enumerate(tree.values[rules].T)),
            texts=decide(sheet.overrides, sheet.rulings, rules, values) if self._decides else {},
        )

    def run_tree(self, tree: int, rows: Floats) -> Floats:
        parsed = self._sheet.trees[tree]
        return parsed.values[parsed.index.find(self._read(parsed.index.inputs, rows), len(rows))]

    def _read(self, names: Iterable[str], rows: Floats) -> dict[str, Floats]:
        values = {}
        for name in names:
            at, feature = self._columns[self._sheet.inputs[name].column_name]
            values[name] = self._sheet.inputs[name].read(user_values(feature, rows[:, at]))
        return values

    def _finish(self, steps: Steps, raw: Floats) -> Answers:
        linked = steps.link(raw)
        outputs = dict(enumerate(linked.T))
        if steps.linked_class is not None:
            outputs = {steps.linked_class: linked[:, 0], 1 - steps.linked_class: 1 - linked[:, 0]}
        classes = raw.argmax(axis=1)
        if steps.cutoff:
            score, limit, above, otherwise = steps.cutoff
            classes = np.where(raw[:, score] > limit, above, otherwise)
        return Answers(classes=classes if self._sheet.classes else None, raw=raw, outputs=outputs)


def _lines_up(sheet: ParsedSheet, model: Model) -> bool:
    """Whether the sheet takes the model's values, and gives answers of the same shape."""
    kinds = {feature.name: feature.kind for feature in model.features}
    scores = len(sheet.steps.base) if sheet.steps else model.n_scores
    widths = [len(tree.scores) for tree in sheet.trees] if sheet.steps else []
    return (
        all(kinds.get(each.column_name) == each.kind for each in sheet.inputs.values())
        and sheet.classes == list(model.classes)
        and scores == model.n_scores
        and widths == ([] if model.is_single_tree else [tree.width for tree in model.trees])
    )
