"""`explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from tree2code.api.arguments import Data, ModelOrPath, as_model, as_source
from tree2code.api.measured_rows import read_sample
from tree2code.api.notices import notify
from tree2code.api.options import Column, Count, Index, ReadOptions, Switch
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.backends.sheet.questions import questions_section
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.metadata import CompetingQuestions
from tree2code.reports.explanations.rows import RowFacts, explain_row
from tree2code.reports.explanations.splits import competing_questions
from tree2code.tables import Source, read_scoring
from tree2code.wording.section import Section


class RowExplanation(RowFacts, Result):
    """One row's prediction, its rule, its decision and reasons, and what each input contributes."""

    def __str__(self) -> str:
        return "\n".join(self.text)

    def _facts(self) -> Any:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True, repr=False)
class SplitExplanation(Result):
    """The questions that competed at one node, each with its gain."""

    competition: CompetingQuestions
    section: Section

    def __str__(self) -> str:
        return self.section.body

    def _facts(self) -> Any:
        return self.competition

    def _sections(self) -> Sequence[Section]:
        return [self.section]


@checks_options
def explain(
    model: ModelOrPath,
    data: Data,
    *,
    row: Count = None,
    node: Index = None,
    target: Column = None,
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> RowExplanation | SplitExplanation:
    """Explain the prediction for one `row`, counting from 1, or why the split at one `node` asks what it does.

    Nodes are numbered as `show` prints them.
    """
    model, source = as_model(model, trust_pickle), as_source(data, options)
    if row is not None and node is None:
        return _explain_row(model, source, row)
    if node is not None and row is None:
        return _explain_split(model, source, node, target)
    raise Tree2CodeError("Give either --row or --node.")


def _explain_row(model: Model, source: Source, row: int) -> RowExplanation:
    rows = read_scoring(source, model, every_row=True)
    notify(rows.notices)
    if row > len(rows.encoded):
        raise Tree2CodeError(f"{source.name} has {len(rows.encoded):,} rows. Give a --row up to that.")
    return RowExplanation(**vars(explain_row(model, rows.encoded, row)))


def _explain_split(model: Model, source: Source, node: int, target: str | None) -> SplitExplanation:
    if not model.is_single_tree:
        raise Tree2CodeError("--node explains a split of a single tree. For an ensemble, give --row.")
    sample = read_sample(model, source, target).development
    if sample.target is None:
        raise Tree2CodeError(f"{source.name} has no outcomes to measure the questions by. Pass --target.")
    competition = competing_questions(model, sample, node)
    return SplitExplanation(competition, questions_section(model, competition, f"Node {node}"))
