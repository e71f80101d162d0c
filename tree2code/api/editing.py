"""`edit` and `refresh`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack, overload

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import weight_column
from tree2code.analysis.metrics import THIN_RULE_ROWS
from tree2code.analysis.sample import EncodedTable, holds_training_rows
from tree2code.api.arguments import Data, ModelOrPath, as_model, as_source, as_tuple, paths_among
from tree2code.api.further_samples import (
    check_validation_tables,
    notify_of_dropped_figures,
    protected_columns,
    with_further_samples,
)
from tree2code.api.measured_rows import read_measured
from tree2code.api.named_tables import table_paths
from tree2code.api.notices import log_findings, notify
from tree2code.api.options import EditOptions, Index, RefreshOptions, RevisionOptions
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.editing.comparison import Comparison, compare
from tree2code.editing.directions import declared_directions
from tree2code.editing.edits import Edits, check_edits
from tree2code.editing.refreshing import refresh_rates
from tree2code.editing.regrowing import rule_budget
from tree2code.editing.report import comparison_sections, suggestions_section
from tree2code.editing.reshaping import edit_tree
from tree2code.editing.suggestions import Suggestion, suggest_splits
from tree2code.editing.table import CountedTable, table_for_edit, table_for_refresh
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, refuse_to_overwrite
from tree2code.ir import Model
from tree2code.ir.seal import refuse_if_stale, refuse_if_undecided
from tree2code.reports.checks.findings import list_rules
from tree2code.wording import words
from tree2code.wording.section import Section


@dataclass(frozen=True, repr=False)
class Revised(Result):
    """An edited or refreshed model, beside the model that it was."""

    model: Model
    comparison: Comparison

    def __str__(self) -> str:
        return "\n\n".join(section.body.lstrip("\n") for section in self._sections())

    def _facts(self) -> Any:
        return {"revision": self.model.provenance.history[-1], **structs.asdict(self.comparison)}

    def _sections(self) -> Sequence[Section]:
        return comparison_sections(self.model, self.comparison)


@dataclass(frozen=True, repr=False)
class Suggestions(Result):
    """The best splits of one node, the largest gain first. Each has a `split` that `edit` takes."""

    node: int
    suggestions: list[Suggestion]
    section: Section

    def __str__(self) -> str:
        return self.section.body

    def _facts(self) -> Any:
        return {"node": self.node, "suggestions": self.suggestions}

    def _sections(self) -> Sequence[Section]:
        return [self.section]


@overload
def edit(model: ModelOrPath, data: Data, *, suggest: int, **options: Unpack[RevisionOptions]) -> Suggestions: ...
@overload
def edit(model: ModelOrPath, data: Data, *, output: StrPath | None = None, **options: Unpack[EditOptions]) -> Model: ...
@checks_options
def edit(
    model: ModelOrPath,
    data: Data,
    *,
    suggest: Index = None,
    output: StrPath | None = None,
    **options: Unpack[EditOptions],
) -> Model | Suggestions:
    """Return the tree with these edits, recounted on `data`, and with the edits and their reasons in its history.

    Nodes are numbered as `show` prints them for `model`. With `output`, the new model is saved there too.

        edit(model, loans, threshold={1: 45}, prune=[6], why="Round the ratio, and drop a thin rule")
        edit(model, loans, split={3: "job:Office,Sales"}, regrow=[3])
        edit(model, loans, suggest=3)      # changes nothing, and returns the best splits of node 3
    """
    result = _edit(model, data, suggest, output, options)
    return result.model if isinstance(result, Revised) else result


@checks_options
def edit_and_compare(
    model: ModelOrPath,
    data: Data,
    *,
    suggest: Index = None,
    output: StrPath | None = None,
    **options: Unpack[EditOptions],
) -> Revised | Suggestions:
    """Do what `edit` does, and return the new model with the comparison that the command prints."""
    return _edit(model, data, suggest, output, options)


@checks_options
def refresh(
    model: ModelOrPath, data: Data, *, output: StrPath | None = None, **options: Unpack[RefreshOptions]
) -> Model:
    """Return the tree with the rates and counts of `data`, and the same rules, rule numbers, policy and cut-off.

    A rule with fewer than `min_rows` rows keeps some of its old rate. With `output`, the model is saved there too.
    """
    return _refresh(model, data, output, options).model


@checks_options
def refresh_and_compare(
    model: ModelOrPath, data: Data, *, output: StrPath | None = None, **options: Unpack[RefreshOptions]
) -> Revised:
    """Do what `refresh` does, and return the new model with the comparison that the command prints."""
    return _refresh(model, data, output, options)


def _edit(
    given: ModelOrPath, data: Data, suggest: int | None, output: StrPath | None, options: EditOptions
) -> Revised | Suggestions:
    model = _open_tree(given, data, output, options, "edited")
    edits = Edits(
        threshold=options.get("threshold") or {},
        prune=as_tuple(options.get("prune")),
        split=options.get("split") or {},
        regrow=as_tuple(options.get("regrow")),
        max_rules=options.get("max_rules"),
    )
    if suggest is not None:
        if any(edits) or edits.max_rules:
            raise Tree2CodeError("--suggest changes nothing. Make the edits in another call.")
        if "validate" in options or "protected" in options:
            raise Tree2CodeError("--suggest makes no model to measure. Leave out --validate and --protected.")
        suggestions = suggest_splits(model, table_for_edit(model, _read_rows(model, data, options)), suggest)
        return Suggestions(suggest, suggestions, suggestions_section(model, suggest, suggestions))

    check_edits(model.only_tree, edits)
    table = table_for_edit(model, _read_rows(model, data, options))
    edited, sources = edit_tree(model, table, edits, _reasons(options))
    revision = edited.provenance.history[-1]
    notify(list(_regrowth_notices(edited, edits)))
    if revision.recounted_all:
        notify(["The model's values are not known to come from this table, so every rule takes its value from it."])
    return _conclude(model, edited, table, sources, output, options)


def _regrowth_notices(edited: Model, edits: Edits) -> Iterator[str]:
    """Yield a notice for each regrown branch that is one rule, or else one if the budget has rules to spare."""
    changes = zip(edits, edited.provenance.history[-1].changes, strict=True)
    unsplit = [node for (node, action), change in changes if action == "regrow" and change.new_rules == 1]
    remedy = "See --suggest." if edits.max_rules else "Pass --max-rules, or see --suggest."
    for node in unsplit:
        yield f"No split of node {node} keeps within the model's limits, so it is one rule. {remedy}"
    budget = rule_budget(edited)
    if edits.regrow and not unsplit and budget and edited.n_leaves < budget:
        limits = "the least size of a rule" + (" and the directions" if declared_directions(edited) else "")
        yield f"The tree has {edited.n_leaves:,} of the {budget:,} rules allowed. Regrowing keeps to {limits}."


def _refresh(given: ModelOrPath, data: Data, output: StrPath | None, options: RefreshOptions) -> Revised:
    model = _open_tree(given, data, output, options, "refreshed")
    table = table_for_refresh(model, _read_rows(model, data, options, divide=False))
    earlier = model.provenance.data
    if (
        earlier
        and earlier.holdout
        and (earlier.sha256 == table.origin.sha256 or holds_training_rows(earlier, table.rows))
    ):
        notify(["These are the training rows. The new rates count the holdout too, so the new model has none."])
    refreshed = refresh_rates(model, table, options.get("min_rows") or THIN_RULE_ROWS, _reasons(options))
    return _conclude(model, refreshed, table, range(len(model.only_tree)), output, options)


def _open_tree(given: ModelOrPath, data: Data, output: StrPath | None, options: RevisionOptions, verb: str) -> Model:
    if output is not None:
        refuse_to_overwrite(Path(output), [*paths_among(given, data), *table_paths(options.get("validate"))])
    model = as_model(given, options.get("trust_pickle") or False)
    if not model.is_single_tree:
        raise Tree2CodeError(
            f"Only a single tree can be {verb}, and this model is an ensemble of {len(model.trees):,} trees. "
            "Fit it again in its own library."
        )
    refuse_if_stale(model)
    refuse_if_undecided(model)
    return model


def _read_rows(model: Model, data: Data, options: RevisionOptions, divide: bool = True) -> EncodedTable:
    """Read the table, which must have the outcomes, and the weights if the model had any."""
    source = as_source(data, options)
    target = options.get("target") or model.target
    if target is None:
        raise Tree2CodeError("The model does not name its target. Pass --target.")
    check_validation_tables(source, options)
    rows = read_measured(model, source, target, options.get("weight"), protected_columns(options), divide=divide)
    if rows.weights is None and (column := weight_column(model)):
        raise Tree2CodeError(
            f"The model's rates are weighted by {column!r}, which {source.name} lacks. Add that column, with 1 for "
            "a row that stands only for itself, or pass --weight."
        )
    assert rows.target is not None
    n_unknown = int(np.isnan(rows.target).sum())
    if n_unknown == len(rows.target):
        raise Tree2CodeError(f"No row of {source.name} has a value of {target!r}. Give rows with their outcomes.")
    if n_unknown:
        notify([f"The rates leave out {words.count_of(n_unknown, 'row')} with no value of {target!r}."])
    return rows


def _reasons(options: RevisionOptions) -> tuple[str, ...]:
    return tuple(text.strip() for text in as_tuple(options.get("why")) if text.strip())


def _conclude(
    old: Model,
    new: Model,
    table: CountedTable,
    sources: Sequence[int],
    output: StrPath | None,
    options: RevisionOptions,
) -> Revised:
    """Log what the user should know of the new model, save it if asked, and compare it with the old one."""
    new = with_further_samples(new, table.rows, options)
    notify_of_dropped_figures(old, options)
    revised = Revised(new, compare(old, new, table, sources))
    recount = new.provenance.recount
    assert recount
    if new.provenance.history[-1].recounted_all:
        absent = [
            words.literal(label) for index, label in enumerate(new.classes) if index not in table.development.target
        ]
        if absent:
            notify([f"No row is of class {words.listing(absent, 'or')}, so only thin rules give it any probability."])
        if blended := [leaf for leaf in recount.thin if leaf not in recount.pooled]:
            rules = list_rules(new, blended)
            notify([f"Fewer than {recount.min_rows:,} rows reach {rules}, so the old value still counts there."])
        if recount.pooled:
            notify([f"Pooled {list_rules(new, list(recount.pooled))}, whose new values would break a direction."])
    log_findings(new)
    if output is not None:
        new.save(output)
    return revised
