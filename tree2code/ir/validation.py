"""What was measured of a model on each of its samples."""

from tree2code.ir.fairness import Fairness
from tree2code.ir.records import Record


class Validation(Record, frozen=True):
    """A model's samples side by side, and its protected groups."""

    fairness: tuple[Fairness, ...] = ()
