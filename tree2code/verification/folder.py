"""Verifies a compiled folder: its files, their hashes, and the view that was deployed from it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tree2code.bundle.manifest import read_manifest
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.verification import verify_files
from tree2code.verification.deployed_view import check_database
from tree2code.verification.report import Report


def verify_folder(
    model: Model,
    folder: Path,
    real_rows: Iterable[Floats] = (),
    database: str | None = None,
    view: str | None = None,
) -> Report:
    """Run the folder's files, and report those that have changed since they were compiled.

    `view` is the deployed view to check as well, or "" for the one that the folder's script creates.
    """
    manifest = read_manifest(folder)
    if view is not None and not database:
        raise Tree2CodeError("--view checks a view in a database. Pass --database too.")
    report = verify_files(model, folder, manifest.backends, manifest.options, real_rows, database)
    edited = [name for name in manifest.sha256 if not manifest.is_unchanged(folder / name)]
    report.findings += [f"{name} has changed since compiled." for name in edited]
    if database:
        options = replace(manifest.options, view=view or manifest.options.view)
        check_database(model, options, database, report, check_view=view is not None)
    return report
