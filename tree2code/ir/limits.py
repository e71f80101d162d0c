"""Limits on the size of a model, so that a damaged or outsized file gets an error before it fills the memory."""

from tree2code.errors import Tree2CodeError

LIMITS = {
    "nodes": 20_000_000,
    "levels of depth": 10_000,
    "inputs": 100_000,
    "classes": 1_000,
    "categories": 100_000,
    "bytes": 2**30,
}
MAX_TARGET = 1e100  # keeps sums of squared targets finite


def check_limit(subject: str, count: int, unit: str) -> None:
    """Raise an error if `count` is above the limit for `unit`. The message opens with `subject`."""
    if count > LIMITS[unit]:
        raise Tree2CodeError(f"{subject} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}. Use fewer.")
