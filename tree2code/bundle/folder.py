"""Writes the output folder. It replaces what an earlier run wrote there, and touches nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tree2code.backends import Options
from tree2code.bundle.manifest import MANIFEST, Manifest, read_manifest, sha256_of
from tree2code.bundle.stamp import VERIFICATION_PAGE, is_as_stamped
from tree2code.errors import Tree2CodeError
from tree2code.files import refuse_to_overwrite, write_all
from tree2code.ir import Model
from tree2code.ir.document import to_json
from tree2code.tables import input_contract

MODEL_FILE = "model.json"


def write_folder(
    model: Model,
    folder: Path,
    backends: Sequence[str],
    options: Options,
    texts: Mapping[str, str],
    inputs: Sequence[Path] = (),
    force: bool = False,
) -> list[str]:
    """Write the model, the generated `texts` and their manifest, and return the files' names.

    None of the `inputs` is ever replaced, and a generated file that has been edited since only with `force`.
    """
    contents = {MODEL_FILE: to_json(model)}
    contents |= {name: text.encode() for name, text in texts.items()}
    contents[MANIFEST] = _manifest(model, backends, options, contents).to_json()

    if folder.exists() and not folder.is_dir():
        raise Tree2CodeError(f"{folder} is a file. Give a folder to --output.")
    earlier = read_manifest(folder) if (folder / MANIFEST).exists() else None
    to_write = {folder / name: content for name, content in contents.items() if not _holds(folder / name, content)}
    to_remove = []  # the earlier model's files that this one does not have
    if earlier:
        dropped = [folder / name for name in earlier.sha256 if name not in contents]
        to_remove = [path for path in dropped if earlier.is_unchanged(path)]
    has_outdated_page = bool(to_write or to_remove) and is_as_stamped(folder / VERIFICATION_PAGE)

    for path in [*to_write, *to_remove]:
        refuse_to_overwrite(path, inputs)
        _refuse_unless_ours(path, earlier)
    if earlier and not force:
        _refuse_to_lose_edits(folder, list(to_write), earlier)
    write_all(to_write)
    for path in to_remove:
        path.unlink()
    if has_outdated_page:
        (folder / VERIFICATION_PAGE).unlink()
    return list(contents)


def _manifest(model: Model, backends: Sequence[str], options: Options, contents: Mapping[str, bytes]) -> Manifest:
    contracts = {feature.name: input_contract(feature) for feature in model.features}
    return Manifest(
        format="tree2code-manifest",
        backends=list(backends),
        options=replace(options, comparison=None),  # it is on the sheet, and is no option to repeat
        input_contract={name: contract for name, contract in contracts.items() if contract},
        sha256={name: sha256_of(content) for name, content in contents.items()},
    )


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _refuse_unless_ours(path: Path, earlier: Manifest | None) -> None:
    is_listed = earlier is not None and (path.name == MANIFEST or path.name in earlier.sha256)
    if path.is_symlink() or (path.exists() and not is_listed):
        raise Tree2CodeError(f"{path} was not written by tree2code. Move it, or choose another folder.")


def _refuse_to_lose_edits(folder: Path, paths: Sequence[Path], earlier: Manifest) -> None:
    existing = [path for path in paths if path.name != MANIFEST and path.exists()]
    edited = [path.name for path in existing if not earlier.is_unchanged(path)]
    if edited:
        raise Tree2CodeError(
            f"{folder} holds edits that would be lost, in {', '.join(edited)}. "
            "Move them, choose another folder, or pass --force to overwrite them."
        )
