"""Words the sheet's section Identity: what the model is for, what it predicts, and where it came from."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from tree2code.ir import Model
from tree2code.ir.document import fingerprint
from tree2code.ir.metadata import DataOrigin, Provenance
from tree2code.ir.policy import Policy
from tree2code.wording import words
from tree2code.wording.metadata_summary import settings_summary
from tree2code.wording.section import Fact


def identity_facts(model: Model, name: str) -> Iterator[Fact]:
    """Yield the lines of the section. `name` is the one that the generated code uses."""
    yield "Name", name
    if model.policy:
        yield from _policy_facts(model.policy)
    yield "Target", words.target(model)
    if model.classes:
        yield "Classes", words.class_list(model)
    if model.positive is not None:
        yield "Positive class", words.literal(model.classes[model.positive])
    yield "Model SHA-256", fingerprint(model)
    yield from _provenance_facts(model.provenance)
    yield from _direction_facts(model)


def _policy_facts(policy: Policy) -> list[Fact]:
    texts = {"Title": policy.name, "Version": policy.version, "Purpose": policy.purpose, "Outcome": policy.outcome}
    return [(label, words.quoted(text)) for label, text in texts.items() if text]


def _provenance_facts(provenance: Provenance) -> Iterator[Fact]:
    if provenance.source:
        yield "Source", words.quoted(provenance.source)
    if provenance.data:
        yield "Data", _named_values(_data_values(provenance.data))
    if settings := settings_summary(provenance):
        if settings.get("monotonic"):  # `_direction_facts` words it
            del settings["monotonic"]
        yield "Settings", _named_values(settings)


def _direction_facts(model: Model) -> Iterator[Fact]:
    """Yield the inputs that the tree was grown with a monotone constraint on, with the direction of each."""
    settings = model.provenance.settings
    if settings is None or not settings.monotonic:
        return
    output = (
        "prediction" if model.positive is None else f"probability of {words.literal(model.classes[model.positive])}"
    )
    upward_sign = -1 if model.positive == 0 else 1  # the settings' signs are about the second class
    for sign, movement in ((upward_sign, "fall"), (-upward_sign, "rise")):
        names = [words.input_name(model, index) for index, own in enumerate(settings.monotonic) if own == sign]
        if names:
            yield "Direction", f"the {output} may not {movement} as {words.listing(names, 'or')} rises"


def _data_values(data: DataOrigin) -> dict[str, Any]:
    """Return the table's name, its number of rows, and the hash of its file, or else the hash of its values."""
    if data.file_sha256:
        return {"name": data.name, "rows": data.rows, "sha256": data.file_sha256}
    return {"name": data.name, "rows": data.rows, "sha256_of_values": data.sha256}


def _named_values(values: Mapping[str, Any]) -> str:
    """Return the values on one line, in order of their names: `criterion "gini"; max_depth 3`."""
    return "; ".join(f"{words.name(name)} {_value_text(value)}" for name, value in sorted(values.items()))


def _value_text(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, str | int | float):
        return words.literal(value)
    # A list or a dict is shown as quoted JSON. Single quotes inside it need no escapes.
    json_text = msgspec.json.format(msgspec.json.encode(value, order="sorted"), indent=0).decode()
    return words.quoted(json_text.replace('"', "'"))
