"""What the checks share: the order of the levels, and how a finding lists rules."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from tree2code.ir import Model
from tree2code.ir.metadata import Severity
from tree2code.wording import words

LEVELS: tuple[Severity, ...] = ("failure", "warning", "note")


def rule_list(model: Model, leaves: Sequence[int] | NDArray[Any]) -> str:
    numbers = [f"R{number}" for number in sorted(model.rule_numbers[leaves].tolist())]
    return words.listing(numbers if len(numbers) <= 10 else [*numbers[:10], f"{len(numbers) - 10:,} more"], "and")
