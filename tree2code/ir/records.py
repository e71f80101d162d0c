"""The base of the records that a model stores beside its trees."""

from msgspec import Struct

_STORED_DIGITS = 8


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A record that cannot be changed. An unknown key is an error, and a field with its default is not written."""


def brief(figure: float) -> float:
    """Return a measured figure cut short, so that platforms whose `exp` differs in the last digit store the same."""
    return float(f"{figure:.{_STORED_DIGITS}g}") + 0.0
