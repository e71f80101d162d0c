"""The largest model that we accept."""

from tree2code.errors import Tree2CodeError

LIMITS = {
    "nodes": 20_000_000,
    "levels of depth": 10_000,
    "inputs": 100_000,
    "classes": 1_000,
    "categories": 100_000,
    "bytes": 2**30,
}


def check_limit(holder: str, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise Tree2CodeError(f"{holder} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}. Use fewer.")
