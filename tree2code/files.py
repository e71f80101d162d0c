"""Writes files whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from tree2code.errors import Tree2CodeError

StrPath = str | os.PathLike[str]

_FORMAT_ENDING = re.compile(r"\.[A-Za-z]{2}[A-Za-z0-9]*")  # and not that of a date or a version, as in report.v2
_HTML_ENDINGS = (".html", ".htm", ".xhtml")
_INSTEAD_OF_A_PAGE = {
    ".pdf": " For a PDF, print that page from a browser.",
    ".txt": " For text, save what is printed.",
}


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


def check_page_path(output: StrPath | None, inputs: Iterable[StrPath]) -> None:
    """Raise if an HTML page is to be written over an input, or under a name whose ending says another format."""
    if output is None:
        return
    path = Path(output)
    refuse_to_overwrite(path, inputs)
    if path.is_dir():
        raise Tree2CodeError(f"{path} is a folder. Name the page to write, such as {path / 'report.html'}.")
    if _FORMAT_ENDING.fullmatch(path.suffix) and path.suffix.lower() not in _HTML_ENDINGS:
        remedy = _INSTEAD_OF_A_PAGE.get(path.suffix.lower(), "")
        raise Tree2CodeError(
            f"{path} would hold HTML, which its ending does not say. Name it {path.with_suffix('.html')}.{remedy}"
        )


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Write several files. None is replaced until all of them are on disk."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            stream = drafts.enter_context(replacing(path))
            stream.write(content)
            stream.flush()
