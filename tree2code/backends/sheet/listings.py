"""The form of the sections that an ensemble's sheet has for the verifier to read back."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    """A heading or a step, and the lines under it."""

    heading: str
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Listing:
    """A section whose entries say exactly what the model does."""

    title: str
    notes: Sequence[str]
    entries: Sequence[Entry]
    is_numbered: bool = False  # its headings are sentences that start "1.", "2." and so on
