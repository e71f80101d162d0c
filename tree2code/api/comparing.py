"""`diff`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from tree2code.api.arguments import Data, ModelOrPath, as_model, as_source, is_path, paths_among
from tree2code.api.notices import notify
from tree2code.api.options import Column, ReadOptions, Switch
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.backends.rendering import render
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, check_page_path, write_all
from tree2code.ir import Model
from tree2code.reports.changes import Changes, changes_section, compare_models, line_up, read_for_both
from tree2code.tables.source import STANDARD_INPUT
from tree2code.wording.glossary import glossary_section
from tree2code.wording.section import Section


@dataclass(frozen=True, repr=False)
class Diff(Result):
    """What changed between two models: their parts, where they decide differently, and for which real rows."""

    changes: Changes
    _files: tuple[str | None, str | None] = (None, None)  # of the old and the new model

    @property
    def ok(self) -> bool:
        """Whether the two models decide alike."""
        return not self.changes.differ

    def __str__(self) -> str:
        return changes_section(self.changes, *self._files).text

    def _sections(self) -> Sequence[Section]:
        return [changes_section(self.changes, *self._files)]

    def _facts(self) -> Any:
        facts = {"differ": self.changes.differ, **vars(self.changes)}
        del facts["table"]
        for part in ("rules", "rows"):
            if facts[part] is None:  # the JSON has an empty object for a part that was not compared
                facts[part] = {}
        return facts


@checks_options
def diff(
    old: ModelOrPath,
    new: ModelOrPath,
    data: Data = None,
    *,
    target: Column = None,
    weight: Column = None,
    output: StrPath | None = None,
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> Diff:
    """Say what changed between two models, or compare a champion with a challenger.

    Real rows add the from/to table's counts, the figures side by side, and the swap sets at the models' own cut-offs
    and at an equal approval rate. With `output`, the comparison is also written there as HTML.
    """
    check_page_path(output, paths_among(old, new, data))
    files = (_file_of(old), _file_of(new))
    old, new = as_model(old, trust_pickle), as_model(new, trust_pickle)
    changes = compare(old, new, data, target, options, weight)
    if changes.regions is None and changes.rows is None:
        raise Tree2CodeError("Ensembles can be compared only on rows. Pass --data.")
    if output is not None:
        write_all({Path(output): _html_page(changes_section(changes, *files)).encode()})
    return Diff(changes, files)


def _file_of(argument: Any) -> str | None:
    return str(argument) if is_path(argument) else None


def _html_page(section: Section) -> str:
    sections = [replace(section, title="", subsections=()), *section.subsections]  # the page has the title
    lead = "What differs between two models, and who is affected"
    sections.append(glossary_section(sections))
    return render("html/report.html.j2", title=section.title, lead=lead, sections=sections)


def compare(
    old: Model, new: Model, data: Data, target: str | None, options: ReadOptions, weight: str | None = None
) -> Changes:
    """Return what differs between two models and, if there is data, in how its rows are decided."""
    if data is None:
        if weight:
            raise Tree2CodeError("--weight names a column of real rows. Pass --data.")
        return compare_models(old, new)
    source = as_source(data, options)
    if source.path == STANDARD_INPUT:
        raise Tree2CodeError("Each model reads the rows in its own way, so they must be in a file. Give its path.")
    rows, notices = read_for_both(source, old, new, line_up(old, new), target, weight)
    notify(notices)
    return replace(compare_models(old, new, rows), table=Path(source.path).name if source.path else None)
