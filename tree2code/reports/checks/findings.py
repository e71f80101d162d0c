"""What the checks share: the order of the levels, and how a finding lists rules."""

from collections.abc import Sequence

from tree2code.ir import Ints, Model
from tree2code.ir.metadata import Severity
from tree2code.wording import words

LEVELS: tuple[Severity, ...] = ("failure", "warning", "note")  # worst first
_MAX_RULES_LISTED = 10


def list_rules(model: Model, leaves: Sequence[int] | Ints) -> str:
    """Return the rules of these leaves in words, as in "R1, R4 and R7". A long list ends with how many more."""
    numbers = sorted(model.rule_numbers[leaves].tolist())
    names = [f"R{number}" for number in numbers[:_MAX_RULES_LISTED]]
    if len(numbers) > _MAX_RULES_LISTED:
        names.append(f"{len(numbers) - _MAX_RULES_LISTED:,} more")
    return words.listing(names, "and")
