"""Telling the user in what form generated code needs each input.

Training reads notation such as $1,234.50 and 31/03/2024. Generated code reads only 1234.5 and 2024-03-31, so such a
column must be cleaned before it gets there.
"""

from tree2code.ir import Feature, Model
from tree2code.tables.cells.date_notation import ISO, SERIAL, example_date
from tree2code.tables.cells.number_notation import notation_unit


def input_contract(feature: Feature) -> str | None:
    """Return instructions for giving this input to generated code. A category or a plain number needs none."""
    example = _notation_example(feature)
    if feature.kind == "date":
        rule = "Give dates as 2024-03-31, or in C as days since 1970-01-01; the time of day is ignored."
        return f"The training file wrote dates like {example}. {rule}" if example else rule
    if not example:
        return None
    contract = f"The training file wrote numbers like {example}. Give them like 1234.5."
    if notation_unit(feature.notation) == "%":
        contract += " A percentage keeps its figure: 12% is 12."
    return contract


def cleaning_notices(model: Model) -> list[str]:
    """Return a notice for each input in use that generated code would refuse as the training file wrote it."""
    used_features = (model.features[index] for index in model.used_features)
    return [
        f"Clean column {feature.name!r} before the generated code reads it. {input_contract(feature)}"
        for feature in used_features
        if _notation_example(feature)
    ]


def _notation_example(feature: Feature) -> str | None:
    """Return a value in the training file's notation, or None if generated code reads that notation."""
    if feature.kind != "date":
        return feature.notation
    if feature.notation is None or feature.notation == ISO:
        return None
    return "45382" if feature.notation == SERIAL else example_date(feature.notation)
