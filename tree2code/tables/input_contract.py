"""What reading a file does to a value that generated code does not do."""

from datetime import date

from tree2code.ir import Feature, Model
from tree2code.tables.cells.date_notation import ISO, SERIAL
from tree2code.tables.cells.number_notation import split_notation


def input_contract(feature: Feature) -> str | None:
    """How to give the input to generated code, where the training file wrote it otherwise or it is a date."""
    written = _as_in_training(feature)
    if feature.kind == "date":
        rule = "Give dates as 2024-03-31, or in C as days since 1970-01-01; the time of day is ignored."
        return f"The training file wrote dates like {written}. {rule}" if written else rule
    if written:
        scale = " A percentage keeps its figure: 12% is 12." if split_notation(feature.notation)[1] == "%" else ""
        return f"The training file wrote numbers like {written}. Give them like 1234.5.{scale}"
    return None


def cleaning_notices(model: Model) -> list[str]:
    """A sentence for each input in use whose cells generated code would refuse as the training file has them."""
    used = (model.features[at] for at in model.used_features)
    return [
        f"Clean column {feature.name!r} before the generated code reads it. {input_contract(feature)}"
        for feature in used
        if _as_in_training(feature)
    ]


def _as_in_training(feature: Feature) -> str | None:
    """An example of the training file's notation, unless that was the plain one."""
    if feature.kind != "date":
        return feature.notation
    if feature.notation in (None, ISO):
        return None
    return "45382" if feature.notation == SERIAL else date(2024, 3, 31).strftime(str(feature.notation))
