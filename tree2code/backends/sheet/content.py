"""The whole sheet as plain data: all of its wording, and none of its layout."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from tree2code.analysis.counting import sample_role
from tree2code.backends.options import Options
from tree2code.backends.rendering import summary
from tree2code.backends.sheet.decisions import PolicyRule, describe_overrides
from tree2code.backends.sheet.inputs import Fact, InputDescription, describe_input
from tree2code.backends.sheet.questions import later_sections, summary_section
from tree2code.backends.sheet.rule_notes import rates_note
from tree2code.backends.sheet.rules import Rule, describe_rules
from tree2code.ir import Model
from tree2code.ir.document import fingerprint
from tree2code.ir.metadata import DataOrigin
from tree2code.ir.policy import Policy
from tree2code.wording import words
from tree2code.wording.metadata_summary import settings_summary
from tree2code.wording.section import Section

_FORMULAS = {
    "identity": "the score",
    "sigmoid": "1 / (1 + exp(-{scale} * score))",
    "softmax": "exp({scale} * score), divided by the sum of that over all classes",
    "exp": "exp(score)",
    "signed_square": "score * abs(score)",
}


@dataclass(frozen=True)
class Sheet:
    summary: list[str]
    identity: list[Fact]
    input_notes: list[str]
    inputs: list[InputDescription]
    other_inputs: list[Fact]
    overrides: list[PolicyRule]
    rule_notes: list[str]
    steps: list[str]  # how an ensemble's trees add up; none for a single tree
    trees: list[list[Rule]]
    findings: Section
    sample: str  # what the counted rows are called
    sections: list[Section]
    override_note: str = "These come first, in order. The first that a row meets decides it, whatever its rule."


def describe(model: Model, options: Options) -> Sheet:
    unused = sorted(set(range(len(model.features))) - set(model.used_features))
    others = {
        "Not used": [words.input_name(model, at) for at in unused],
        "Banned": [words.name(column) for column in (model.policy.banned if model.policy else ())],
    }
    return Sheet(
        summary=summary(model),
        identity=list(_identity(model, options.name)),
        input_notes=list(_input_notes(model)),
        inputs=[describe_input(model, at) for at in model.used_features],
        other_inputs=[(label, ", ".join(names)) for label, names in others.items() if names],
        overrides=list(describe_overrides(model)),
        sample=sample_role(model),
        findings=summary_section(model),
        sections=list(later_sections(model, options.changes)),
        rule_notes=list(_rule_notes(model)),
        steps=[] if model.is_single_tree else list(_steps(model)),
        trees=[describe_rules(model, at) for at in range(len(model.trees))],
    )


def _identity(model: Model, name: str) -> Iterator[Fact]:
    yield "Name", name
    about = model.policy or Policy()
    for label, text in (
        ("Title", about.name),
        ("Version", about.version),
        ("Purpose", about.purpose),
        ("Outcome", about.outcome),
    ):
        if text:
            yield label, words.quoted(text)
    yield "Target", words.target(model)
    if model.classes:
        yield "Classes", words.listing([words.literal(label) for label in model.classes], "and")
    if model.positive is not None:
        yield "Positive class", words.literal(model.classes[model.positive])
    yield "Model SHA-256", fingerprint(model)
    provenance = model.provenance
    if provenance.source:
        yield "Source", words.quoted(provenance.source)
    if provenance.data:
        yield "Data", _named_values(_data_facts(provenance.data))
    if settings := settings_summary(provenance):
        yield "Settings", _named_values(settings)


def _data_facts(data: DataOrigin) -> dict[str, Any]:
    """Return the table's name, rows and file's hash. Without a file, the hash of the values is named as such."""
    if data.file_sha256:
        return {"name": data.name, "rows": data.rows, "sha256": data.file_sha256}
    return {"name": data.name, "rows": data.rows, "sha256_of_values": data.sha256}


def _named_values(values: Mapping[str, Any]) -> str:
    return "; ".join(f"{words.name(name)} {_value_text(value)}" for name, value in sorted(values.items()))


def _value_text(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, str | int | float):
        return words.literal(value)
    spaced = msgspec.json.format(msgspec.json.encode(value, order="sorted"), indent=0)
    return words.quoted(spaced.decode().replace('"', "'"))


def _input_notes(model: Model) -> Iterator[str]:
    used = [model.features[at] for at in model.used_features]
    if any(feature.is_categorical for feature in used):
        yield "A new value is one that matches nothing that is listed here."
    if any(feature.whole and feature.kind == "number" for feature in used):
        yield '"Fractions" and "Lowest" do not apply to "at most" and "more than", which are exact.'


def _rule_notes(model: Model) -> Iterator[str]:
    each = "" if model.is_single_tree else " of each tree"
    yield f"Exactly one rule{each} applies to any row. The numbers in conditions are exact."
    counts = [tree.counts for tree in model.trees]
    if all(each is not None and each.missing is not None for each in counts):
        yield f'"Assumed" marks a route that no {sample_role(model)} row took.'
    else:
        yield "The model does not record whether training rows took the routes for missing values."
    if note := rates_note(model):
        yield note
    if model.decisions and model.policy and model.policy.overrides:
        yield "A rule's decision holds only for rows that meet no policy rule."


def _steps(model: Model) -> Iterator[str]:
    labels = [words.literal(label) for label in model.classes]
    yield f"Start the score{'s' * (model.n_scores > 1)} at {words.amounts(model, model.base)}."
    yield f"Take the {len(model.trees):,} trees in order. In each, add what the matching rule says."
    yield f"Divide by {words.number(model.divisor)}."
    formula = _FORMULAS[model.link.name].format(scale=words.number(model.link.scale))
    if not model.classes:
        yield f"The prediction is {formula}."
        return
    if model.n_scores == model.n_outputs:
        yield f"Each class's probability is {formula}."
    else:
        yield f"The probability of class {labels[1]} is {formula}. Class {labels[0]} has the rest."
    if cut := model.cutoff:
        score = "the score" if model.n_scores == 1 else f"the score for class {labels[cut.score]}"
        yield (
            f"Predict class {labels[cut.above]} if {score} is more than {words.number(cut.threshold)}, "
            f"and otherwise class {labels[1 - cut.above]}."
        )
    else:
        yield "Predict the class with the highest score, or the first of those that tie."
