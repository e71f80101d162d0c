"""Words the sheet's section Inputs, which says how each input is read.

The rules are exact only together with these facts. "Arrears is 0" covers 0.4, for example, because this section
says that a fraction counts as the nearest whole number.
"""

import math
from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.rendering import comment
from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.ir import Feature, Model
from tree2code.ir.policy import special_codes_of
from tree2code.ir.reading_rules import PLAIN_NUMBER, category_keys, missing_keys, trim
from tree2code.policy.claims import profile_of
from tree2code.tables.input_contract import input_contract
from tree2code.wording import words
from tree2code.wording.conditions import lowest_whole
from tree2code.wording.section import Fact

_TYPES = {
    "number": "a number",
    "date": "a date",
    "category": "a category, given as text",
    "code": "a category, given as a number",
}
_MISSING = "Counts as missing"
_LOOSE_MATCHING = "spaces at either end are ignored, and so is letter case unless it tells two values apart"
_STRICT_MATCHING = "text must be the same, letter for letter"
_ROUNDINGS = {
    "toward_zero": "a fraction is dropped",
    "float32_down": "a number is narrowed to 32-bit floating point, then rounded down",
}


def inputs_listing(model: Model) -> Listing:
    """Return the section: the facts about each input in use, and then the names of the others."""
    first_with_marks: dict[tuple[Fact, ...], str] = {}
    entries = []
    for feature_index in model.used_features:
        name = words.input_name(model, feature_index)
        marks = tuple(_missing_text_facts(model.features[feature_index]))
        if marks in first_with_marks:
            marks = ((_MISSING, f"the same texts as for {first_with_marks[marks]}"),)
        else:
            first_with_marks[marks] = name
        facts = _input_facts(model, feature_index, marks)
        entries.append(Entry(f"Input: {name}", remarks=[f"{label}: {text}" for label, text in facts]))
    entries += [Entry(f"{label}: {names}") for label, names in _unused_input_facts(model)]
    return Listing("Inputs", list(_notes(model)), entries, "small cards")


def _notes(model: Model) -> Iterator[str]:
    """Yield the notes that open the section."""
    used_features = [model.features[feature_index] for feature_index in model.used_features]
    if any(feature.is_categorical for feature in used_features):
        yield "A new value is one that matches nothing that is listed here."
    if any(map(_is_whole_number, used_features)):
        if model.is_single_tree:
            yield '"Fractions" and "Lowest" do not apply to "at most" and "more than", which are exact.'
        else:
            yield (
                '"Fractions" and "Lowest" only say how to read a condition in whole numbers, such as "4 or more". '
                "The trees take each number as it is, so 4.25 may score otherwise than 4."
            )
    if any(special_codes_of(model.policy, feature) for feature in used_features):
        yield 'A special code meets only "not blank", and conditions that name it. Other numbers are ordinary values.'


def _input_facts(model: Model, feature_index: int, missing_texts: tuple[Fact, ...]) -> list[Fact]:
    """Return the facts about one input, in the order in which they apply to a value."""
    feature = model.features[feature_index]
    name = words.input_name(model, feature_index)
    facts: list[Fact] = []
    if name != words.name(feature.name):
        facts.append(("Column", words.name(feature.name)))
    facts += _type_facts(feature)
    facts += _seen_facts(model, feature_index)
    facts += _matching_facts(feature)
    facts += missing_texts
    facts += _missing_value_facts(feature)
    facts += _rounding_facts(model, feature)
    if contract := input_contract(feature):
        facts.append(("Note", comment(contract)))
    facts += _special_code_facts(model, feature)
    missing_shares = model.evaluation.missing_shares
    if missing_shares and feature.name in missing_shares:
        share = words.percent(missing_shares[feature.name])
        facts.append(("Note", f"missing in {share} of the {sample_role(model)} rows"))
    return facts


def _unused_input_facts(model: Model) -> Iterator[Fact]:
    """Yield the lines that close the section: the inputs that no rule tests, and the columns that the policy bans."""
    unused = sorted(set(range(len(model.features))) - set(model.used_features))
    if unused:
        yield "Not used", ", ".join(words.input_name(model, feature_index) for feature_index in unused)
    if model.policy and model.policy.banned:
        yield "Banned", ", ".join(map(words.name, model.policy.banned))


def _is_whole_number(feature: Feature) -> bool:
    return feature.whole and feature.kind == "number"


def _type_facts(feature: Feature) -> Iterator[Fact]:
    yield "Type", "a whole number" if _is_whole_number(feature) else _TYPES[feature.kind]
    if feature.is_categorical:
        values = [words.literal(category) for category in feature.categories]
        yield "Values", words.listing(values, "and") if values else "none"


def _seen_facts(model: Model, feature_index: int) -> Iterator[Fact]:
    """Yield the range of the amounts that the rows showed, if it is known."""
    feature = model.features[feature_index]
    if feature.is_categorical or feature.seen_range is None:
        return
    low, high = feature.seen_range
    codes = special_codes_of(model.policy, feature)
    if low in codes or high in codes:  # the policy came after the training, which took its codes for amounts
        low, high = profile_of(model, feature_index).bounds
        if low in codes or high in codes or math.isinf(low) or math.isinf(high):
            return
    yield "Seen in the data", _range_text(feature, low, high)


def _matching_facts(feature: Feature) -> Iterator[Fact]:
    """Yield how a cell is matched to a category."""
    reading = feature.reading
    if feature.kind == "category":
        yield "Matching", _LOOSE_MATCHING if reading.trims else _STRICT_MATCHING
    for text, category in sorted(feature.spellings.items()):
        if category is not None:
            yield "Spelling", f"{words.quoted(text)} counts as {words.quoted(category)}"
    # One line covers the numbers that are themselves listed, such as "007". Others, such as 1 for "yes", get their own.
    listed_numbers = {float(text) for text in map(trim, feature.code_of_text) if PLAIN_NUMBER.fullmatch(text)}
    if listed_numbers.intersection(reading.numbers):
        yield "Numbers", "match by their value, however they are written"
    for number, position in category_keys(reading.numbers).items():
        if number not in listed_numbers:
            category_text = words.literal(feature.categories[position])
            yield "Spelling", f"the number {words.number(number)} counts as {category_text}"


def _missing_text_facts(feature: Feature) -> Iterator[Fact]:
    """Yield which texts mean missing. A blank always does, and is named in the first of these lines."""
    exact_marks = [words.quoted(mark) for mark in missing_keys(feature.reading.exact) if trim(mark)]
    caseless_marks = [words.quoted(_upper_if_ascii(mark)) for mark in missing_keys(feature.reading.any_case) if mark]
    if caseless_marks:
        yield _MISSING, words.listing(["a blank", *caseless_marks], "and") + ", in any letter case"
        if exact_marks:
            yield _MISSING, words.listing(exact_marks, "and")
    else:
        yield _MISSING, words.listing(["a blank", *exact_marks], "and")


def _missing_value_facts(feature: Feature) -> Iterator[Fact]:
    noun = "date" if feature.kind == "date" else "number"
    if feature.missing_between:
        yield _MISSING, f"any {noun} {_range_text(feature, *feature.missing_between)}"
    if feature.missing_values:
        values = [words.number_or_date(feature, value) for value in feature.missing_values]
        nouns = noun if len(values) == 1 else f"{noun}s"
        yield _MISSING, f"the {nouns} {words.listing(values, 'and')}"


def _rounding_facts(model: Model, feature: Feature) -> Iterator[Fact]:
    if feature.rounding:
        yield "Rounding", _ROUNDINGS[feature.rounding]
    if _is_whole_number(feature):
        yield "Fractions", "count as the nearest whole number, and a half rounds down"
        lowest = lowest_whole(feature)
        codes = special_codes_of(model.policy, feature)
        if lowest is not None and lowest not in codes:
            subject = "any ordinary value" if codes else "anything"
            yield "Lowest", f"{subject} below {words.number(lowest)} counts as {words.number(lowest)}"


def _special_code_facts(model: Model, feature: Feature) -> Iterator[Fact]:
    for code, meaning in special_codes_of(model.policy, feature).items():
        says = "is a code" if meaning is None else f"means {words.quoted(meaning)}"
        yield "Special", f"{words.number(code)} {says}, and is no part of any rule's range"


def _range_text(feature: Feature, low: float, high: float) -> str:
    return f"from {words.number_or_date(feature, low)} to {words.number_or_date(feature, high)}"


def _upper_if_ascii(text: str) -> str:
    return text.upper() if text.isascii() else text
