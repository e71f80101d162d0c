"""`diff`."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

from tree2code.api.arguments import Data, ModelOrPath, as_model, as_source
from tree2code.api.notices import notify
from tree2code.api.options import Column, ReadOptions, Switch
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.reports.changes import Changes, compare_models, compare_rows, describe_changes, line_up, read_for_both
from tree2code.tables.source import STANDARD_INPUT


@dataclass(frozen=True, repr=False)
class Diff(Result):
    """What changed between two models: their rules, where they decide differently, and for which real rows."""

    changes: Changes

    @property
    def ok(self) -> bool:
        """Whether the two models decide alike."""
        return not self.changes.differ

    def __str__(self) -> str:
        return "\n".join(describe_changes(self.changes))

    def _facts(self) -> Any:
        facts = {"differ": self.changes.differ, **vars(self.changes)}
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
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> Diff:
    """Say what changed between two models, or compare a champion with a challenger.

    Real rows add the figures side by side, and the swap sets at the models' own cut-offs and at an equal approval rate.
    """
    old, new = as_model(old, trust_pickle), as_model(new, trust_pickle)
    changes = compare(old, new, data, target, options, weight)
    if changes.regions is None and changes.rows is None:
        raise Tree2CodeError("Ensembles can be compared only on rows. Pass --data.")
    return Diff(changes)


def compare(
    old: Model, new: Model, data: Data, target: str | None, options: ReadOptions, weight: str | None = None
) -> Changes:
    """Return the changes in the rules and, if there is data, in how its rows are decided."""
    changes = compare_models(old, new, has_rows=data is not None)
    if data is None:
        if weight:
            raise Tree2CodeError("--weight names a column of real rows. Pass --data.")
        return changes
    source = as_source(data, options)
    if source.path == STANDARD_INPUT:
        raise Tree2CodeError("Each model reads the rows in its own way, so they must be in a file. Give its path.")
    lineup = line_up(old, new)
    rows, notices = read_for_both(source, old, new, lineup, target, weight)
    notify(notices)
    return replace(changes, rows=compare_rows(old, new, lineup, rows))
