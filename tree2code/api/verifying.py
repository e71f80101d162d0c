"""`verify`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, Self, Unpack

from tree2code.api.arguments import (
    Data,
    ModelOrPath,
    as_model,
    as_source,
    backends_and_options,
    collected,
    is_path,
    paths_among,
)
from tree2code.api.known_types import with_known_types
from tree2code.api.notices import with_notices
from tree2code.api.options import CompileOptions, Switch, Text, VerifyOptions, ViewName
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.bundle.folder import MODEL_FILE
from tree2code.bundle.manifest import MANIFEST, read_manifest
from tree2code.caller import respell
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, check_page_path, write_all
from tree2code.importers.hints import Hints
from tree2code.importers.model_files import read_model_file
from tree2code.ir import Floats, Model
from tree2code.tables import scoring_batches
from tree2code.tables.frames import frame_names
from tree2code.verification import Report, verify_model
from tree2code.verification.folder import verify_folder
from tree2code.verification.misfits import misnamed_inputs
from tree2code.verification.page import verification_page
from tree2code.wording.section import Section


class Verification(Report, Result):
    """How each generated file fared against the model, and which of the model's nodes the rows reached."""

    @classmethod
    def of(cls, report: Report) -> Self:
        """Return the verifier's report as a result."""
        findings, notes = list(map(respell, report.findings)), list(map(respell, report.notes))
        return cls(report.outcomes, report.coverage, findings, notes)

    def _facts(self) -> Any:
        outcomes = [{**asdict(outcome), "agrees": outcome.agrees} for outcome in self.outcomes]
        return {
            "ok": self.ok,
            "outcomes": outcomes,
            "coverage": self.coverage,
            "findings": self.findings,
            "not_run": self.not_run,
            "notes": self.notes,
        }

    def _sections(self) -> Sequence[Section]:
        rows = [(outcome.label, outcome.engine or "", outcome.verdict) for outcome in self.outcomes]
        examples = [f"{outcome.label}: {example}" for outcome in self.outcomes for example in outcome.examples]
        return [
            Section("Verification", table=[("File", "Engine", "Result"), *rows]),
            Section("", [*examples, *self.conclusion]),
        ]


@checks_options
def verify(
    model: ModelOrPath,
    data: Data = None,
    *,
    X: Any = None,
    source: Any = None,
    database: Text = None,
    view: ViewName = None,
    output: StrPath | None = None,
    trust_pickle: Switch = False,
    **options: Unpack[VerifyOptions],
) -> Verification:
    """Run generated files on rows derived from their model, and on `data`, and compare each with the model.

    Given a folder that `compile` or `build` wrote, it runs the files there, so the folder must be one that you trust.
    `view` then checks the view that is deployed in `database` too: True, or the view's name.
    With `output`, the result is written there too, as a page to attach to the rule sheet.

    Given a model, it compiles it first, with the options of `compile`. `source` is the fitted object that the model
    came from, or its file, whose own predictions are then compared too. The rows may also be an array, `X`.
    """
    data = collected(X if data is None else data)
    if not isinstance(model, Model) and is_path(model) and not Path(model).is_file():
        for_a_model = [name for name in options if name in CompileOptions.__annotations__]
        if for_a_model or source is not None:
            raise Tree2CodeError(f"A folder is verified as it is. Leave out `{[*for_a_model, 'source'][0]}=`.")
        return Verification.of(_verify_folder(Path(model), data, database, view, output, options))
    if output is not None:
        raise Tree2CodeError(
            "The page is about a folder's files. Give the one that `compile` wrote, or leave out `output=`."
        )
    if isinstance(view, bool):
        raise Tree2CodeError("A deployed view is checked against a folder. Give the one that `compile` wrote.")
    model = as_model(model, trust_pickle)
    compile_options: Any = {**options, "view": view}
    backends, backend_options = backends_and_options(compile_options, database)
    if "sql" in backends:
        backend_options = with_known_types(model, backend_options, options.get("types"), database, needs_table=False)
    if is_path(source):
        source = _open_with_its_library(source, trust_pickle, model)
    rows_as_given = None if is_path(data) else data
    real_rows, names = _real_rows(model, data, options)
    report = verify_model(model, backends, backend_options, real_rows, database, source, rows_as_given)
    report.findings += misnamed_inputs(model, names, backends)
    return Verification.of(report)


def _verify_folder(
    folder: Path,
    data: Data,
    database: str | None,
    view: str | bool | None,
    output: StrPath | None,
    options: VerifyOptions,
) -> Report:
    manifest = read_manifest(folder)
    check_page_path(output, [*paths_among(data), *(folder / name for name in [MANIFEST, *manifest.sha256])])
    model = as_model(folder / MODEL_FILE)
    real_rows, names = _real_rows(model, data, options)
    if isinstance(view, bool):
        view = "" if view else None
    report = verify_folder(model, folder, real_rows, database, view)
    report.findings += misnamed_inputs(model, names, manifest.backends)
    if output is not None:
        write_all({Path(output): verification_page(model, folder, report)})
    return report


def _real_rows(model: Model, data: Data, options: VerifyOptions) -> tuple[Iterable[Floats], Sequence[str] | None]:
    """Return the encoded rows, in batches, and what the table calls the model's inputs."""
    if data is None:
        return (), None
    if not is_path(data) and frame_names(data) is None:
        return [model.encode(data)], None
    batches = with_notices(scoring_batches(as_source(data, options), model))
    first = next(batches)
    return (batch.encoded for batch in chain([first], batches)), first.input_names


def _open_with_its_library(path: Any, trust_pickle: bool, model: Model) -> Any:
    open_source = read_model_file(path, trust_pickle, hints=Hints.from_model(model)).open_source
    if open_source is None:
        raise Tree2CodeError(f"{path} is a model of tree2code's own. As `source=`, give the file that it came from.")
    return open_source()
