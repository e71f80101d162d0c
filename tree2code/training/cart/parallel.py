"""Spreads the trainer's work over threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

MapFunction = Callable[..., Iterator[Any]]


@contextmanager
def threaded_map(n_jobs: int) -> Iterator[MapFunction]:
    """Provide a `map` function that runs on `n_jobs` threads.

    Its results keep their order, so the number of threads never changes a tree.
    """
    if n_jobs == 1:
        yield map
    else:
        with ThreadPoolExecutor(n_jobs) as pool:
            yield pool.map
