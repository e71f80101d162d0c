"""`train` and `build`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tree2code.analysis.sample import EncodedTable
from tree2code.api.arguments import (
    Data,
    PolicyOrPath,
    as_source,
    as_tuple,
    backends_and_options,
    paths_among,
    policy_and_decision,
)
from tree2code.api.compiling import write_files
from tree2code.api.further_samples import check_validation_tables, with_further_samples
from tree2code.api.known_types import with_known_types
from tree2code.api.named_tables import table_paths
from tree2code.api.notices import log_findings, notify
from tree2code.api.options import BuildOptions, RequiredColumn, Switch, Text, TrainOptions
from tree2code.api.results import Result, Written
from tree2code.api.side_columns import protected_notices, side_columns_for, without_dividing_columns
from tree2code.api.summaries import Overview
from tree2code.api.validation import checks_options
from tree2code.api.verifying import Verification
from tree2code.backends import Options
from tree2code.bundle.stamp import VERIFICATION_PAGE, refuse_to_lose_page
from tree2code.derivation import derive
from tree2code.engines.databases.servers import dialect_of
from tree2code.files import StrPath, refuse_to_overwrite, write_all
from tree2code.ir import Model
from tree2code.policy.training import train_with_policy
from tree2code.reports.fairness import parse_protected
from tree2code.reports.fairness.groups import group_rows
from tree2code.tables import Dataset, Source, read_dataset
from tree2code.training.identifiers import find_identifiers
from tree2code.training.plan import Plan
from tree2code.training.special_codes import with_special_codes
from tree2code.verification.absent_engines import absent_dialects
from tree2code.verification.folder import verify_folder
from tree2code.verification.page import verification_page

_DIRECTIONS = {"up": 1, "down": -1, 1: 1, -1: -1}


@dataclass(frozen=True, repr=False)
class Build(Result):
    """A trained model, the files that it was compiled to, and their verification."""

    model: Model
    folder: Path
    files: list[str]
    verification: Verification

    @property
    def failed_checks(self) -> int:
        """How many of the checks before shipping failed."""
        return sum(finding.level == "failure" for finding in self.model.evaluation.findings or ())

    @property
    def ok(self) -> bool:
        """Whether every file that has an engine here agrees with the model, and no check failed.

        `verification.ok` says whether all of the files were verified.
        """
        return self.verification.ok_where_run and not self.failed_checks

    def __str__(self) -> str:
        return f"{Overview(self.model)}\n{Written(self.folder, self.files)}\n\n{self.verification}"

    def _facts(self) -> Any:
        return {
            **self.verification.to_dict(),
            "ok": self.ok,
            "verified": self.verification.ok,
            "model": Overview(self.model).to_dict(),
            "files": self.files,
        }

    def _repr_html_(self) -> str:
        parts = [Overview(self.model), Written(self.folder, self.files), self.verification]
        return "".join(part._repr_html_() for part in parts)


@checks_options
def train(
    data: Data,
    target: RequiredColumn,
    *,
    policy: PolicyOrPath | None = None,
    output: StrPath | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Grow and prune a tree that predicts the column `target`, apply the policy to it, and return the model.

    `data` is a path, or a pandas, polars or Arrow frame. With `output`, the model is saved there too.
    """
    if output is not None:
        refuse_to_overwrite(Path(output), [*paths_among(data, policy), *table_paths(options.get("validate"))])
    model, _ = _train(data, target, policy, options)
    if output is not None:
        model.save(output)
    return model


@checks_options
def build(
    data: Data,
    target: RequiredColumn,
    output: StrPath,
    *,
    policy: PolicyOrPath | None = None,
    database: Text = None,
    force: Switch = False,
    **options: Unpack[BuildOptions],
) -> Build:
    """Train a tree, compile it into the folder `output`, and verify every file on derived rows and on `data`.

    `database` is the URL of a server on which to run the SQL. Unless a file of `types` is given, the SQL is written
    for the columns that the table has there. `force` overwrites files that have been edited.

    The result is written beside the rule sheet, as verification.html.
    SQL that has no engine at hand is written with its self-test, and is listed in `verification.not_run`.
    """
    folder = Path(output)
    # A database of one of the default dialects leaves both of them to be written.
    needs_other_dialect = bool(database and dialect_of(database) not in Options().dialects)
    backends, backend_options = backends_and_options(options, database if needs_other_dialect else None)
    page = folder / VERIFICATION_PAGE
    if "rules" in backends:
        refuse_to_lose_page(page, force)
    model, rows = _train(data, target, policy, options)
    types = options.get("types")
    untested: tuple[str, ...] = ()
    if "sql" in backends:
        untested = absent_dialects(backend_options, database)
        backend_options = with_known_types(model, backend_options, types, database, needs_table=False)
    inputs = [*paths_among(data, policy, types), *table_paths(options.get("validate"))]
    written = write_files(model, folder, backends, backend_options, inputs, force, untested)
    weighted_rows = rows.encoded if rows.weights is None else rows.encoded[rows.weights > 0]
    report = verify_folder(model, folder, [weighted_rows], database)
    files = written.files
    if "rules" in backends:
        write_all({page: verification_page(model, folder, report)})
        files = [*files, page.name]
    return Build(model, folder, files, Verification.of(report))


def _train(
    data: Data, target: str, given_policy: PolicyOrPath | None, options: TrainOptions
) -> tuple[Model, EncodedTable]:
    source = as_source(data, options)
    policy, decision = policy_and_decision(given_policy, options)
    side_columns = side_columns_for(options, policy)
    policy, policy_notices = without_dividing_columns(policy, side_columns)
    dropped = (*as_tuple(options.get("drop")), *(policy.banned if policy else ()))
    weight = options.get("weight")
    dataset = read_dataset(
        source,
        target,
        drop=dropped,
        categorical=as_tuple(options.get("categorical")),
        weight=weight,
        task=options.get("task"),
        side_columns=side_columns,
    )
    _check_before_training(dataset, source, options)
    side_notices = (*policy_notices, *protected_notices(side_columns, as_tuple(options.get("keep")), dropped))
    dataset = replace(dataset, notices=(*dataset.notices, *side_notices))
    codes = options.get("special")
    dataset = with_special_codes(dataset, [] if codes is None else np.ravel(codes).tolist(), policy)
    model, rows = train_with_policy(dataset, _plan(options), policy, decision, source.stem, weight)
    notify(model.provenance.notices)
    model = with_further_samples(derive(model, rows, policy, decision), rows, options)
    log_findings(model)
    return model, rows


def _check_before_training(dataset: Dataset, source: Source, options: TrainOptions) -> None:
    """Refuse now what `--validate` or `--protected` would otherwise fail on once the tree is grown."""
    for protected in parse_protected(options.get("protected")):
        group_rows(protected, dataset.carried[protected.column].tolist(), source)
    if "validate" in options:
        identifiers = find_identifiers(dataset)
        inputs = [feature.name for feature in dataset.features if feature.name not in identifiers]
        assert dataset.target_name is not None
        check_validation_tables(source, options, [dataset.target_name, *inputs])


def _plan(options: TrainOptions) -> Plan:
    given: dict[str, Any] = {name: value for name, value in options.items() if name in vars(Plan())}
    given["keep"] = as_tuple(options.get("keep"))
    given["monotone"] = {column: _DIRECTIONS[way] for column, way in (options.get("monotone") or {}).items()}
    return Plan(n_jobs=options.get("jobs") or 1, **given)
