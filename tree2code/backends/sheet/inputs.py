"""How each input is read. The rules' phrases are exact only together with these facts."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree2code.analysis.counting import sample_role
from tree2code.backends.rendering import comment
from tree2code.ir import Feature, Model
from tree2code.ir.reading_rules import PLAIN_NUMBER, category_keys, missing_keys, trim
from tree2code.ir.values import days_to_date
from tree2code.tables.input_contract import input_contract
from tree2code.wording.conditions import lowest_whole
from tree2code.wording.words import input_name, listing, literal, name, number, percent, quoted

Fact = tuple[str, str]  # a label, and what is said under it

_TYPES = {
    "number": "a number",
    "date": "a date",
    "category": "a category, given as text",
    "code": "a category, given as a number",
}
_LOOSE = "spaces at either end are ignored, and so is letter case unless it tells two values apart"
_ROUNDINGS = {
    "toward_zero": "a fraction is dropped",
    "float32_down": "a number is narrowed to 32-bit floating point, then rounded down",
}


@dataclass(frozen=True)
class InputDescription:
    name: str
    facts: tuple[Fact, ...]


def describe_input(model: Model, at: int) -> InputDescription:
    feature, shown = model.features[at], input_name(model, at)
    facts = [] if shown == name(feature.name) else [("Column", name(feature.name))]
    facts += _facts(feature)
    if model.policy and feature.kind == "number":
        special = model.policy.of(feature.name).special.items()
        facts += [
            ("Special", f"{number(code)} means {quoted(meaning)}, and is no part of any rule's range")
            for code, meaning in special
        ]
    missing_shares = model.evaluation.missing_shares or {}
    if feature.name in missing_shares:
        share = missing_shares[feature.name]
        facts.append(("Note", f"missing in {percent(share)} of the {sample_role(model)} rows"))
    return InputDescription(shown, tuple(facts))


def _facts(feature: Feature) -> Iterator[Fact]:
    """In the order in which they apply to a value."""
    whole = feature.whole and feature.kind == "number"
    yield "Type", "a whole number" if whole else _TYPES[feature.kind]
    if feature.is_categorical:
        yield "Values", listing([literal(each) for each in feature.categories], "and") or "none"
    elif feature.seen_range:
        yield "Seen in the data", _span(feature, *feature.seen_range)
    yield from _text_facts(feature)
    if feature.missing_between:
        yield (
            "Counts as missing",
            f"any {'date' if feature.kind == 'date' else 'number'} {_span(feature, *feature.missing_between)}",
        )
    if feature.rounding:
        yield "Rounding", _ROUNDINGS[feature.rounding]
    if whole:
        yield "Fractions", "count as the nearest whole number, and a half rounds down"
        if (lowest := lowest_whole(feature)) is not None:
            yield "Lowest", f"anything below {number(lowest)} counts as {number(lowest)}"
    if contract := input_contract(feature):
        yield "Note", comment(contract)


def _span(feature: Feature, low: float, high: float) -> str:
    written = days_to_date if feature.kind == "date" else number
    return f"from {written(low)} to {written(high)}"


def _text_facts(feature: Feature) -> Iterator[Fact]:
    """How text is matched to the categories, and which texts mean missing."""
    reading = feature.reading
    if feature.kind == "category":
        yield "Matching", _LOOSE if reading.trims else "text must be the same, letter for letter"
    for text, category in sorted(feature.spellings.items()):
        if category is not None:
            yield "Spelling", f"{quoted(text)} counts as {quoted(category)}"
    listed = {float(text) for text in map(trim, feature.code_of_text) if PLAIN_NUMBER.fullmatch(text)}
    if listed.intersection(reading.numbers):
        yield "Numbers", "match by their value, however they are written"
    for value, position in category_keys(reading.numbers).items():
        if value not in listed:
            yield "Spelling", f"the number {number(value)} counts as {literal(feature.categories[position])}"
    exact = [quoted(mark) for mark in missing_keys(reading.exact) if trim(mark)]
    any_case = [quoted(mark.upper() if mark.isascii() else mark) for mark in missing_keys(reading.any_case) if mark]
    if any_case:
        yield "Counts as missing", f"{listing(['a blank', *any_case], 'and')}, in any letter case"
    if exact or not any_case:
        yield "Counts as missing", listing(exact if any_case else ["a blank", *exact], "and")
