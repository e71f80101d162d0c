"""Writes a verification as a page, to attach to the rule sheet. It holds no row of the user's data."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from tree2code.backends.rendering import one_line, render, summary
from tree2code.bundle.manifest import read_manifest, sha256_of
from tree2code.bundle.stamp import stamped
from tree2code.ir import Model
from tree2code.ir.document import fingerprint
from tree2code.verification.report import Report
from tree2code.wording import words
from tree2code.wording.section import Section

_METHOD = (
    "Each file was run as it is on disk, by the engine that the table names, and its answers were compared with the "
    "model's. The rule sheet's files were read back as text, and rows were scored by what they say.",
    "Derived rows are made up from the model, to lie on both sides of its thresholds and to try missing values and "
    "new categories. Real rows are those of the table that was given.",
    "This page shows whether the files do what the model does. It does not show that the model is sound: the rule "
    "sheet has the evidence for that.",
)
_HASHES = "A file is the one that was verified if it has this SHA-256, a fingerprint that changes with any edit."


def verification_page(model: Model, folder: Path, report: Report) -> bytes:
    """Return the page for the verification of a folder."""
    outcomes = [(outcome.label, outcome.engine or "none", one_line(outcome.verdict)) for outcome in report.outcomes]
    *details, verdict = "\n".join(report.conclusion).splitlines()
    sections = [
        Section("Result", [verdict, *_failed_checks(model), f"Model SHA-256: {fingerprint(model)}"]),
        Section("What was run", details, [("File", "Engine", "Result"), *outcomes]),
        Section("Method", _METHOD),
        Section("The files", [_HASHES], [("File", "SHA-256"), *_hashes(folder)]),
    ]
    name = model.policy.name if model.policy else None
    title = f"Verification: {one_line(name)}" if name else "Verification"
    lead = f"{summary(model)[0]} Checked by tree2code {version('tree2code')}."
    return stamped(render("html/report.html.j2", title=title, lead=lead, sections=sections).encode())


def _failed_checks(model: Model) -> Iterator[str]:
    if n_failed := sum(finding.level == "failure" for finding in model.evaluation.findings or ()):
        yield f"The model itself failed {words.count_of(n_failed, 'check')}, as the rule sheet's first page says."


def _hashes(folder: Path) -> Iterator[tuple[str, str]]:
    for name in read_manifest(folder).sha256:
        path = folder / name
        yield name, sha256_of(path.read_bytes()) if path.is_file() else "the file is missing"
