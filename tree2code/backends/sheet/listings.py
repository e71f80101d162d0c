"""The form of the sections that say exactly what the model does, and that the verifier reads back line by line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Entry:
    """A heading, a step or a single fact, and the lines under it."""

    heading: str
    lines: Sequence[str] = ()
    remarks: Sequence[str] = ()  # further lines, which are shown more quietly
    # These are for the card of a rule or a policy rule, in HTML.
    name: str = ""  # such as "R5", by which other parts of the page link to it
    headline: str = ""
    colour: str = ""


@dataclass(frozen=True)
class Listing:
    """A section of entries. A card has lines under its heading; a step may have; a fact has none."""

    title: str
    notes: Sequence[str]
    entries: Sequence[Entry]
    layout: Literal["cards", "small cards", "steps", "facts"] = "cards"

    def texts(self) -> Iterator[str]:
        """Yield the title, the notes and every line."""
        yield self.title
        yield from self.notes
        for entry in self.entries:
            yield from (entry.heading, *entry.lines, *entry.remarks)
