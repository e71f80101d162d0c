"""The one error that users are meant to read."""

from collections.abc import Container, Iterable
from difflib import get_close_matches

from tree2code.caller import respell

_MOST_LISTED = 12


class Tree2CodeError(ValueError):
    """Bad input, or a request that we refuse. The message is one line: the cause, then the remedy."""

    def __init__(self, message: str = "") -> None:
        super().__init__(respell(message))


def file_error(error: OSError) -> Tree2CodeError:
    """Return the error for a file that the system could not open or write."""
    remedy = "Check the path and the free space."
    if isinstance(error, IsADirectoryError):
        remedy = "Give the path of a file."
    elif isinstance(error, FileNotFoundError | NotADirectoryError):
        remedy = "Check the path."
    return Tree2CodeError(f"{error.filename or 'Output'}: {error.strerror or error}. {remedy}")


def nearest_hint(name: str, known: Iterable[str], most_listed: int = _MOST_LISTED, taken: Container[str] = ()) -> str:
    """Return a sentence that offers the likeliest meaning of a mistyped name, or else lists the choices.

    The names in `taken` have another use, so they are not offered as its meaning, and come last in the list.
    """
    names = sorted(known, key=lambda other: other in taken)
    by_folded_name = {other.casefold(): other for other in names if other not in taken}
    if close := get_close_matches(name.casefold(), by_folded_name, n=1):
        return f"The nearest name is {by_folded_name[close[0]]!r}."
    more = f" and {len(names) - most_listed} more" if len(names) > most_listed else ""
    return f"The names are {', '.join(map(repr, names[:most_listed]))}{more}."
