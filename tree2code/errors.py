"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class Tree2CodeError(ValueError):
    """Bad input, or a request we refuse. The message is one line: the cause, then the remedy."""


def nearest_hint(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the likeliest meaning of a mistyped name, or else the choices."""
    names = list(known)
    folded = {other.casefold(): other for other in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"The nearest name is {folded[close[0]]!r}."
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return f"The names are {', '.join(map(repr, names[:12]))}{more}."
