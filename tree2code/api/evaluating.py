"""`evaluate`, and the samples that `--validate` and `--protected` add to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from msgspec import structs

from tree2code.analysis.counting import is_own_table
from tree2code.analysis.sample import EncodedTable, out_of_sample_rows
from tree2code.api.arguments import ModelOrPath, as_model, as_source, as_tuple, paths_among
from tree2code.api.named_tables import NamedTable, columns_among, read_named, sources_of, table_paths
from tree2code.api.notices import notify
from tree2code.api.options import Column, Protected, ReadOptions, Switch, Tables
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.backends.rendering import render
from tree2code.derivation.validating import band_edges, own_table_name, to_store
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, check_page_path, write_all
from tree2code.ir import Model
from tree2code.ir.document import model_id
from tree2code.ir.seal import refuse_if_stale, refuse_if_undecided
from tree2code.ir.validation import SampleFigures, Validation
from tree2code.reports.evaluation.charts import validation_charts
from tree2code.reports.evaluation.exposure import SeenRows, with_doubt
from tree2code.reports.evaluation.facts import sample_facts
from tree2code.reports.evaluation.measuring import measure_sample
from tree2code.reports.evaluation.samples import ScoredSample, by_holdout, by_value, distinct_names, score_table
from tree2code.reports.evaluation.values import rows_by_value
from tree2code.reports.fairness import group_facts, measure_fairness, parse_protected
from tree2code.tables import Source
from tree2code.wording import words
from tree2code.wording.fairness import fairness_section
from tree2code.wording.glossary import glossary_section
from tree2code.wording.section import Section
from tree2code.wording.validation import headline_table, validation_section
from tree2code.wording.validation_notes import exposure_sentence


@dataclass(frozen=True, repr=False)
class EvaluationReport(Result):
    """How a model does on each sample, and how it treats the groups of any protected columns."""

    model: Model
    model_id: str
    validation: Validation

    @property
    def samples(self) -> dict[str, SampleFigures]:
        """The figures of each sample, by its name."""
        return {sample.name: sample for sample in self.validation.samples}

    def __str__(self) -> str:
        return "\n\n".join(section.text for section in self._sections())

    def _sections(self) -> Sequence[Section]:
        model, validation = self.model, self.validation
        sections = [Section("Summary", table=headline_table(model, validation)), validation_section(model, validation)]
        if validation.fairness:
            sections.append(fairness_section(model, validation.fairness))
        return sections

    def _facts(self) -> Any:
        validation = self.validation
        return {
            "ok": self.ok,
            "model_id": self.model_id,
            "samples": [sample_facts(self.model, sample, validation.band_edges) for sample in validation.samples],
            "groups": group_facts(validation.fairness),
        }

    def _repr_html_(self) -> str:
        charts = validation_charts(self.model, self.validation)
        return render("html/notebook.html.j2", sections=self._sections(), charts=charts)


@checks_options
def evaluate(
    model: ModelOrPath,
    data: Tables,
    *,
    by: Column = None,
    protected: Protected = None,
    target: Column = None,
    weight: Column = None,
    output: StrPath | None = None,
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> EvaluationReport:
    """Measure a model on each table, side by side. `data` is a path or a frame, a list of them, or a dict by name.

    The model's own table gives two samples: its training rows and its holdout. With `by`, each table gives a sample
    for each value of that column, or for each month. With `output`, the report is also written there as HTML.
    """
    model_paths = paths_among(model)
    check_page_path(output, [*model_paths, *table_paths(data)])
    model = as_model(model, trust_pickle)
    refuse_if_stale(model)
    refuse_if_undecided(model)
    columns = parse_protected(protected)
    carried = [*as_tuple(by), *(each.column for each in columns)]
    tables = [
        read_named(model, name, source, target, weight, carried) for name, source in sources_of(data, options).items()
    ]
    if not tables:
        raise Tree2CodeError("There is no table to measure the model on. Give at least one.")
    for table in tables:
        if table.rows.target is None:
            notify([f"{table.source.name} has no column of outcomes. If it has one by another name, pass --target."])

    samples = _samples_of(model, tables, by)
    stored = model.evaluation.validation
    edges = stored.band_edges if stored and stored.samples else band_edges(model, samples)
    validation = Validation(
        samples=tuple(measure_sample(model, sample, edges) for sample in samples),
        band_edges=edges,
        fairness=tuple(
            fairness
            for table in tables
            for fairness in measure_fairness(model, table.rows, columns, table.name, table.source)
        ),
    )
    report = EvaluationReport(replace(model, target=target) if target else model, model_id(model), validation)
    if output is not None:
        write_all({Path(output): _page(report, model_paths, tables).encode()})
    return report


def _samples_of(model: Model, tables: Sequence[NamedTable], by: str | None) -> list[ScoredSample]:
    """Return the samples of all the tables, under distinct names."""
    own = next((table for table in tables if table.is_seen.any()), None)
    seen = SeenRows(own.rows, own.is_seen) if own and len(tables) > 1 else None
    samples = []
    for table in tables:
        scored = _scored(model, table, seen)
        if by:
            rows_of_value = rows_by_value(table.rows.carried[by].tolist(), by, table.source)
            samples += by_value(model, scored, by, rows_of_value, f"{table.name}: " if len(tables) > 1 else "")
        else:
            samples += by_holdout(model, scored)
    names = distinct_names(sample.about.name for sample in samples)
    return [
        replace(sample, about=structs.replace(sample.about, name=name))
        for sample, name in zip(samples, names, strict=True)
    ]


def _scored(model: Model, table: NamedTable, seen: SeenRows | None) -> ScoredSample:
    return with_doubt(model, score_table(model, table.rows, table.name, table.is_seen), table.rows, seen)


def _page(report: EvaluationReport, model_paths: Sequence[Path], tables: Sequence[NamedTable]) -> str:
    model = report.model
    name = model.policy.name if model.policy else None
    version = f", version {model.policy.version}" if model.policy and model.policy.version else ""
    of_file = "".join(f", in {path.name}" for path in model_paths)
    files = [["Table", "File", "Rows", "SHA-256 of the file"]]
    for table in tables:
        file = Path(table.source.name).name
        files.append([table.name, file, f"{len(table.rows.encoded):,}", table.rows.file_sha256 or "none"])
    sections = [*report._sections(), Section("Files", table=files)]
    measured_on = words.listing([words.quoted(table.name) for table in tables], "and")
    return render(
        "html/report.html.j2",
        title=f"Validation of {name}{version}" if name else f"Validation of the model of {words.target(model)}",
        lead=f"Model {report.model_id}{of_file}, measured on {measured_on}.",
        sections=[*sections, glossary_section(sections)],
        charts=validation_charts(model, report.validation),
    )


def with_validation(
    model: Model, rows: EncodedTable, validate: Tables, protected: Sequence[str] | str | None, options: ReadOptions
) -> Model:
    """Return a derived model with a sample for each table of `validate`, and the figures of each protected column.

    `rows` is the table that it was derived on, and carries the protected columns.
    """
    stored = model.evaluation.validation
    assert stored
    columns = parse_protected(protected)
    sources = sources_of(validate, options, beside=[sample.name for sample in stored.samples])
    if not (sources or columns):
        return model
    own_name = rows.name or own_table_name(model)
    samples = list(stored.samples)
    fairness = list(measure_fairness(model, rows, columns, own_name, as_source(own_name, options)))
    seen = SeenRows(rows, ~out_of_sample_rows(model, rows)) if sources else None
    for name, source in sources.items():
        table = _read_validation_table(model, name, source, [each.column for each in columns])
        figures = measure_sample(model, _scored(model, table, seen), stored.band_edges)
        if figures.doubt:
            notify([f"{source.name}: {exposure_sentence(model, figures)}"])
        samples.append(to_store(figures))
        present = [each for each in columns if each.column in table.rows.carried]
        fairness += measure_fairness(model, table.rows, present, name, source)
    validation = structs.replace(stored, samples=tuple(samples), fairness=tuple(fairness))
    return replace(model, evaluation=structs.replace(model.evaluation, validation=validation))


def _read_validation_table(model: Model, name: str, source: Source, protected: Sequence[str]) -> NamedTable:
    if model.target is None:
        raise Tree2CodeError("--validate needs outcomes, and the model does not name their column. Pass --target.")
    present = columns_among(source, model, protected)
    for absent in sorted(set(protected) - set(present)):
        notify([f"{source.name} has no column {absent!r}, so its groups are not compared there."])
    table = read_named(model, name, source, model.target, None, present)
    known = table.rows.with_known_outcomes()
    if known.target is None:
        raise Tree2CodeError(
            f"{source.name} has no value of {model.target!r} in any row. Give --validate rows whose outcomes are known."
        )
    if table.is_seen.any() or is_own_table(model, known.encoded, known.target):
        raise Tree2CodeError(f"{source.name} holds the rows that the model is made with. Give --validate other rows.")
    return table
