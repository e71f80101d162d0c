"""Keeps track of verification.html, the page on which `build` reports the verification of a folder.

The manifest cannot list the page, which is written later and names this machine's engines. So the page ends with its
own hash instead, which shows that it is ours and has not been edited.
"""

from pathlib import Path

from tree2code.bundle.manifest import sha256_of
from tree2code.errors import Tree2CodeError

VERIFICATION_PAGE = "verification.html"
_BEFORE_THE_HASH = b"<!-- SHA-256 of all that is above: "


def stamped(page: bytes) -> bytes:
    """Return the page, followed by a comment that holds its hash."""
    return page + _BEFORE_THE_HASH + sha256_of(page).encode() + b" -->\n"


def is_as_stamped(path: Path) -> bool:
    """Return whether a file is a page that we wrote, and is unchanged since."""
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    return content == stamped(content.rpartition(_BEFORE_THE_HASH)[0])


def refuse_to_lose_page(path: Path, force: bool) -> None:
    """Raise an error if a new page would replace anything but an unedited one. `force` lets it replace any file."""
    is_replaceable = is_as_stamped(path) or (force and path.is_file() and not path.is_symlink())
    if (path.is_symlink() or path.exists()) and not is_replaceable:
        raise Tree2CodeError(
            f"{path} has been edited, or was not written by tree2code. Move it, or pass --force to overwrite it."
        )
