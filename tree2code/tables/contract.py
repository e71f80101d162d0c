"""What reading a file does to a value that generated code does not do."""

from datetime import date

from tree2code.ir import Feature
from tree2code.tables.dates import ISO
from tree2code.tables.numbers import split_notation


def input_contract(feature: Feature) -> str | None:
    if feature.kind == "date":
        rule = "Give dates as 2024-03-31, or in C as days since 1970-01-01; the time of day is ignored."
        if feature.notation in (None, ISO):
            return rule
        return f"The training file wrote dates like {date(2024, 3, 31).strftime(str(feature.notation))}. {rule}"
    if feature.notation is not None:
        scale = " A percentage keeps its figure: 12% is 12." if split_notation(feature.notation)[1] == "%" else ""
        return f"The training file wrote numbers like {feature.notation}. Give them like 1234.5.{scale}"
    if any(same is not None and text != text.strip() for text, same in feature.spellings.items()):
        return "The training file had spaces around values. Its spellings are known; trim any other."
    return None
