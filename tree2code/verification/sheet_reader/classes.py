"""Reads the class labels on a rule sheet, and amounts by class such as `0.9 for class 0; 0.1 for class 1`."""

from tree2code.ir import Label
from tree2code.verification.sheet_reader.lines import LITERAL, NUMBER, LineCursor, read_literal, read_number, regex

AMOUNTS_BY_CLASS = rf"{NUMBER} for class {LITERAL}(?:; {NUMBER} for class {LITERAL})*"
AMOUNTS = rf"{AMOUNTS_BY_CLASS}|{NUMBER}"
_AMOUNT_AND_CLASS = rf"({NUMBER}) for class ({LITERAL})"


class SheetClasses:
    """The classes that a sheet lists, which for a regression are none. Errors name the line that was taken last."""

    def __init__(self, lines: LineCursor, labels: list[Label]) -> None:
        self.labels = labels
        self.all_indices = list(range(len(labels)))
        self.positive: int | None = None  # the index of the positive class, if the sheet names one
        self._lines = lines
        self._index_of_label = {label: index for index, label in enumerate(labels)}
        self._index_of_literal: dict[str, int] = {}  # a cache, since every rule names the classes again

    def index_of(self, literal: str) -> int:
        """Return the index of the class that a literal names."""
        if literal not in self._index_of_literal:
            label = read_literal(literal)
            if label not in self._index_of_label:
                raise self._lines.error("names a class that is not listed")
            self._index_of_literal[literal] = self._index_of_label[label]
        return self._index_of_literal[literal]

    def read_amounts(self, text: str) -> tuple[list[float], list[int]]:
        """Return the numbers in text that matches AMOUNTS, and the index of each one's class. A lone number has 0."""
        pairs = regex(_AMOUNT_AND_CLASS).findall(text)
        if not pairs:
            return [read_number(text)], [0]
        class_indices = [self.index_of(literal) for _, literal in pairs]
        if len(set(class_indices)) < len(class_indices):
            raise self._lines.error("names one class twice")
        return [read_number(amount) for amount, _ in pairs], class_indices


def is_by_class(amounts: str) -> bool:
    """Return whether text that matches AMOUNTS names classes, and is not a lone number."""
    return " for class " in amounts
