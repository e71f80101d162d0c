"""Writes files whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from tree2code.errors import Tree2CodeError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of `path` only if the block ends without an error."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a device or a pipe must not be renamed over
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def refuse_to_overwrite(output: Path, inputs: Iterable[StrPath]) -> None:
    """Raise if the output is one of the inputs, under any name."""
    if output.is_file() and any(Path(path).exists() and output.samefile(path) for path in inputs):
        raise Tree2CodeError(f"{output} is an input of this command. Choose another output.")


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Write several files. None is replaced until all of them are on disk."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            stream = drafts.enter_context(replacing(path))
            stream.write(content)
            stream.flush()
