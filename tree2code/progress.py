"""Progress bars on stderr. The commands turn them on; the library is silent."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

show_progress = ContextVar("show_progress", default=False)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Iterate, with a bar once the work has taken a second."""
    if not show_progress.get():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1, leave=False)
