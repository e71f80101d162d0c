"""How a model treats the groups of a protected column."""

from tree2code.ir.records import Record


class Fairness(Record, frozen=True):
    """The groups of one protected column, in one table."""

    sample: str
    column: str
