"""manifest.json: which files a folder was given, with their hashes, and the options that they were generated with."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec

from tree2code.backends import BACKENDS, Options
from tree2code.errors import Tree2CodeError

MANIFEST = "manifest.json"


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """The content of manifest.json."""

    format: Literal["tree2code-manifest"]
    backends: list[str]
    options: Options
    input_contract: dict[str, str] = {}  # by input: how to clean it before generated code reads it
    sha256: dict[str, str]  # by file name

    def to_json(self) -> bytes:
        """Return the file's bytes."""
        return msgspec.json.format(msgspec.json.encode(self), indent=2) + b"\n"

    def is_unchanged(self, path: Path) -> bool:
        """Return whether one of the listed files is there, and is as it was written."""
        return path.is_file() and sha256_of(path.read_bytes()) == self.sha256.get(path.name)


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of a folder that `compile` or `build` wrote."""
    path = folder / MANIFEST
    if not path.is_file():
        raise Tree2CodeError(f"{folder} has no {MANIFEST}. Give a folder that `tree2code compile` wrote.")
    refusal = Tree2CodeError(f"{path} is damaged or is not ours. Move it, and compile into an empty folder.")
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
    except (msgspec.DecodeError, ValueError) as error:
        raise refusal from error
    leaves_folder = any(Path(name).name != name for name in manifest.sha256)
    if leaves_folder or not set(manifest.backends) <= set(BACKENDS):
        raise refusal
    return manifest


def sha256_of(content: bytes) -> str:
    """Return the hash that the manifest lists for a file."""
    return hashlib.sha256(content).hexdigest()
