"""`load` and `convert`, and the `import` command's own form of them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from tree2code.api.arguments import (
    Data,
    PolicyOrPath,
    as_policy,
    as_source,
    collected,
    is_path,
    paths_among,
    policy_and_decision,
)
from tree2code.api.further_samples import (
    check_validation_tables,
    notify_of_dropped_figures,
    protected_columns,
    with_further_samples,
)
from tree2code.api.measured_rows import read_measured
from tree2code.api.named_tables import table_paths
from tree2code.api.notices import log_findings, notify
from tree2code.api.options import ImportOptions, Switch
from tree2code.api.results import Result
from tree2code.api.summaries import Overview
from tree2code.api.validation import checks_options
from tree2code.api.verifying import Verification
from tree2code.derivation import derive
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, refuse_to_overwrite
from tree2code.importers import finish_import
from tree2code.importers.hints import Hints
from tree2code.importers.missing_marks import codes_that_may_mean_missing, with_missing_marks
from tree2code.importers.model_files import ModelFile, read_model_file
from tree2code.importers.objects import from_object
from tree2code.importers.tidying import tidy_thresholds
from tree2code.ir import Floats, Model
from tree2code.ir.policy import DecisionPolicy
from tree2code.ir.seal import discard_derived
from tree2code.policy.adverse import refuse_new_positive_class, settle_positive_class
from tree2code.policy.applying import stored_policy_with_options
from tree2code.tables import Source
from tree2code.tables.frames import frame_names
from tree2code.verification.source_file import compare_with_library

_NEED_ROWS = ("tidy", "weight", "calibrate", "cutoff", "validate", "protected")


@dataclass(frozen=True, repr=False)
class Import(Result):
    """An imported model, and its comparison with the library that wrote its file. It was saved only if that is ok."""

    model: Model
    output: Path
    verification: Verification | None

    @property
    def ok(self) -> bool:
        """False if the model and its library disagree."""
        return self.verification is None or self.verification.ok

    def __str__(self) -> str:
        parts: list[object] = [Overview(self.model), f"Wrote {self.output}"] if self.ok else []
        if self.verification is not None:
            parts.append(self.verification)
        return "\n".join(map(str, parts))

    def _facts(self) -> Any:
        verification = {} if self.verification is None else self.verification.to_dict()
        return {**verification, "model": Overview(self.model).to_dict()}


@checks_options
def convert(
    fitted: Any, data: Data = None, *, policy: PolicyOrPath | None = None, **options: Unpack[ImportOptions]
) -> Model:
    """Return a fitted scikit-learn, LightGBM, XGBoost or CatBoost model as a Model, with any pipeline folded into it.

    `data` is real rows, as `fitted` takes them. They tell what it may not record: the names of the columns, which are
    float32, and their pandas categories. A frame or a file also gives the rules their counts, and the model its
    baselines; with `target`, its figures and its checks; and with `policy`, its decisions.
    """
    data = collected(data)
    hints = _hints(data, options)
    imported = from_object(fitted, hints)
    read = ModelFile(imported.model, lambda: fitted, imported.lacks_missing_value)
    return _finish(read, hints, _table(data, policy, options), policy, options)[0]


@checks_options
def load(
    path: StrPath,
    data: Data = None,
    *,
    policy: PolicyOrPath | None = None,
    trust_pickle: Switch = False,
    **options: Unpack[ImportOptions],
) -> Model:
    """Open a model.json, or a file that another library saved. Opening a pickle runs code, so it needs trust.

    `data` and the other options are as for `convert`. With them, a model.json's figures are derived afresh.
    """
    data = collected(data)
    source, hints = _table(data, policy, options), _hints(data, options)
    read = read_model_file(path, trust_pickle, hints=hints, for_deriving=source is not None)
    return _finish(read, hints, source, policy, options)[0]


@checks_options
def import_file(
    file: StrPath,
    output: StrPath,
    *,
    data: Data = None,
    policy: PolicyOrPath | None = None,
    trust_pickle: Switch = False,
    no_verify: Switch = False,
    **options: Unpack[ImportOptions],
) -> Import:
    """Load a file, compare it with the library that wrote it, and save it if they agree.

    The library runs in a process of its own, which only a command can start safely. Programs call `verify`.
    """
    refuse_to_overwrite(Path(output), [*paths_among(file, data, policy), *table_paths(options.get("validate"))])
    policy = as_policy(policy)
    source, hints = _table(data, policy, options), _hints(data, options)
    read = read_model_file(file, trust_pickle, hints=hints, for_deriving=source is not None)
    model, real_rows = _finish(read, hints, source, policy, options)
    verification = None
    if read.open_source and not no_verify:
        report = compare_with_library(Path(file), trust_pickle, real_rows, hints)
        if isinstance(report, str):
            notify([f"Not compared with its own library: {report}"])
        else:
            verification = Verification.of(report)
            if options.get("tidy") or policy_and_decision(policy, options)[1] != DecisionPolicy():
                notify(["The source is compared with the model as read, before any tidying, calibration or cut-off."])
    result = Import(model, Path(output), verification)
    if result.ok:
        model.save(output)
    return result


def _hints(data: Data, options: ImportOptions) -> Hints:
    categories = options.get("categories")
    hints = Hints.from_file(str(data), categories) if is_path(data) else Hints.from_rows(data, categories)
    return hints.without([name for name in (options.get("target"), options.get("weight")) if name])


def _table(data: Data, policy: PolicyOrPath | None, options: ImportOptions) -> Source | None:
    """Return the table to measure the model on. An array only gives hints, as it has no names and no outcomes."""
    if is_path(data) or frame_names(data) is not None:
        return as_source(data, options)
    needing_rows = [name for name, value in options.items() if name in _NEED_ROWS and value is not False]
    if data is not None and "target" in options:  # an array has no such column
        needing_rows.append("target")
    if policy is not None:
        needing_rows.insert(0, "policy")
    if needing_rows:
        remedy = "Pass --data." if data is None else "Give them as a frame, and not as an array."
        raise Tree2CodeError(f"--{needing_rows[0]} needs real rows, with their outcomes. {remedy}")
    return None


def _finish(
    read: ModelFile, hints: Hints, source: Source | None, given_policy: PolicyOrPath | None, options: ImportOptions
) -> tuple[Model, list[Floats]]:
    """Return the model with all that the options and the table add to it, and the table's encoded rows."""
    new_policy, decision = policy_and_decision(given_policy, options)
    model = read.model if source is None else discard_derived(read.model)
    if target := options.get("target"):
        model = replace(model, target=target)
    policy = new_policy
    if source is not None and new_policy is None:
        policy, decision = stored_policy_with_options(model, decision)
    if source is not None or "positive" in options:
        model = settle_positive_class(model, options.get("positive"), policy, decision)
    if model.positive != read.model.positive:
        refuse_new_positive_class(read.model, has_new_policy=new_policy is not None, has_rows=source is not None)
    if read.open_source:
        notify(model.provenance.notices)
    if source is None:
        return finish_import(model, hints), []

    check_validation_tables(source, options)
    rows = read_measured(model, source, target, options.get("weight"), protected_columns(options))
    if read.open_source and source.missing:
        model = with_missing_marks(model, source.missing)
    if read.lacks_missing_value:
        notify(codes_that_may_mean_missing(model, rows.encoded))
    if options.get("tidy"):
        model = tidy_thresholds(model, rows.encoded)
    model = with_further_samples(derive(model, rows, policy, decision), rows, options)
    notify_of_dropped_figures(read.model, options)
    log_findings(model)
    return model, [rows.encoded]
