"""A compiled folder: the model, its generated files, and the manifest that lists them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson

from tree2code.backends import BACKENDS, Options, options_from
from tree2code.errors import Tree2CodeError
from tree2code.files import refuse_to_overwrite, write_all
from tree2code.ir import Model
from tree2code.ir.document import to_json
from tree2code.tables import input_contract

MANIFEST, MODEL_FILE = "manifest.json", "model.json"
_FORMAT = "tree2code-manifest"


@dataclass(frozen=True)
class Manifest:
    backends: Sequence[str]
    options: Options
    hashes: Mapping[str, str]  # SHA-256, by file name


def write_folder(
    model: Model,
    folder: Path,
    backends: Sequence[str],
    options: Options,
    texts: Mapping[str, str],
    inputs: Iterable[Path] = (),
    force: bool = False,
) -> list[str]:
    """Replaces what an earlier run wrote there, and touches nothing else. Returns the files' names.

    A file that has been edited since is replaced only with `force`.
    """
    contents = {MODEL_FILE: to_json(model)}
    contents |= {name: text.encode() for name, text in texts.items()}
    manifest = {
        "format": _FORMAT,
        "backends": backends,
        "options": asdict(options),
        "input_contract": {f.name: terms for f in model.features if (terms := input_contract(f))},
        "sha256": {name: _hash(content) for name, content in contents.items()},
    }
    contents[MANIFEST] = orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    if folder.exists() and not folder.is_dir():
        raise Tree2CodeError(f"{folder} is a file. Give a folder to -o.")
    ours = {**read_manifest(folder).hashes, MANIFEST: ""} if (folder / MANIFEST).exists() else {}
    changes = {folder / name: new for name, new in contents.items() if _content(folder / name) != new}
    stale = [folder / name for name in ours if name not in contents and _hash(_content(folder / name)) == ours[name]]
    for path in [*changes, *stale]:
        refuse_to_overwrite(path, inputs)
        if path.is_symlink() or (path.exists() and path.name not in ours):
            raise Tree2CodeError(f"{path} was not written by tree2code. Move it, or choose another folder.")
    edited = [path.name for path in changes if path.name != MANIFEST and _is_edited(path, ours.get(path.name))]
    if edited and not force:
        raise Tree2CodeError(
            f"{folder} holds edits that would be lost, in {', '.join(edited)}. "
            "Move them, choose another folder, or pass --force to overwrite them."
        )
    write_all(changes)
    for path in stale:  # they belong to the earlier model
        path.unlink()
    return list(contents)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise Tree2CodeError(f"{folder} has no {MANIFEST}. Give a folder that `tree2code compile` wrote.")
    try:
        fields = orjson.loads(path.read_bytes())
        manifest = Manifest(list(fields["backends"]), options_from(**fields["options"]), dict(fields["sha256"]))
        plain_names = all(Path(name).name == name for name in manifest.hashes)
        if fields["format"] != _FORMAT or not plain_names or not set(manifest.backends) <= set(BACKENDS):
            raise ValueError(path)
    except (ValueError, KeyError, TypeError) as error:
        raise Tree2CodeError(f"{path} is damaged or is not ours. Move it, and compile into an empty folder.") from error
    return manifest


def edited_files(folder: Path, manifest: Manifest) -> list[str]:
    """Return the names of the manifest's files that have changed, or gone, since they were written."""
    return [name for name, digest in manifest.hashes.items() if _hash(_content(folder / name)) != digest]


def _is_edited(path: Path, hash_when_written: str | None) -> bool:
    return path.exists() and _hash(_content(path)) != hash_when_written


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _hash(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()
