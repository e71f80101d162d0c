"""How each input is read. The rules' phrases are exact only together with these facts."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree2code.backends.rendering import comment
from tree2code.backends.rules.conditions import lowest_whole
from tree2code.backends.rules.words import input_name, listing, literal, name, number, quoted
from tree2code.ir import Feature, Model
from tree2code.ir.encoding import date_of
from tree2code.tables.contract import input_contract

Fact = tuple[str, str]  # a label, and what is said under it

_TYPES = {
    "number": "a number",
    "date": "a date",
    "category": "a category, given as text",
    "code": "a category, given as a number",
}
_ROUNDINGS = {
    "toward_zero": "a fraction is dropped",
    "float32_down": "a number is narrowed to 32-bit floating point, then rounded down",
}


@dataclass(frozen=True)
class Input:
    name: str
    facts: tuple[Fact, ...]


def describe_input(model: Model, at: int) -> Input:
    feature, shown = model.features[at], input_name(model, at)
    facts = [] if shown == name(feature.name) else [("Column", name(feature.name))]
    facts += _facts(feature)
    if model.policy and feature.kind == "number":
        special = model.policy.of(feature.name).special.items()
        facts += [
            ("Special", f"{number(code)} means {quoted(meaning)}, and is no part of any range")
            for code, meaning in special
        ]
    if (share := model.record.get("missing_shares", {}).get(feature.name)) is not None:
        facts.append(("Note", f"missing in {share:.1%} of the training rows"))
    return Input(shown, tuple(facts))


def _facts(feature: Feature) -> Iterator[Fact]:
    """In the order in which they apply to a value."""
    whole = feature.whole and feature.kind == "number"
    yield "Type", "a whole number" if whole else _TYPES[feature.kind]
    if feature.is_categorical:
        yield "Values", listing([literal(each) for each in feature.categories], "and") or "none"
    elif feature.seen_range:
        low, high = (date_of(end) if feature.kind == "date" else number(end) for end in feature.seen_range)
        yield "Seen in training", f"from {low} to {high}"
    spellings = sorted(feature.spellings.items())
    for text, same in spellings:
        if same is not None:
            yield "Spelling", f"{quoted(text)} counts as {quoted(same)}"
    if marks := [quoted(text) for text, same in spellings if same is None]:
        yield "Counts as missing", listing(marks, "and")
    if feature.missing_between:
        low, high = map(number, feature.missing_between)
        yield "Counts as missing", f"any number from {low} to {high}"
    if feature.rounding:
        yield "Rounding", _ROUNDINGS[feature.rounding]
    if whole:
        yield "Fractions", "count as the nearest whole number, and a half rounds down"
        if (lowest := lowest_whole(feature)) is not None:
            yield "Lowest", f"anything below {number(lowest)} counts as {number(lowest)}"
    if contract := input_contract(feature):
        yield "Note", comment(contract)
