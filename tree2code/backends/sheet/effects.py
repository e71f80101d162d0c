"""Words an ensemble's section Effects of the inputs: their weights, and a small table and bar chart for each."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.reasons import reference_group
from tree2code.backends.sheet.score_tables import actual_meaning, outcome_text, weighting_sentence
from tree2code.ir import Model
from tree2code.ir.metadata import EffectBand, Effects, InputEffect
from tree2code.ir.policy import special_codes_of
from tree2code.wording import words
from tree2code.wording.conditions import range_phrase
from tree2code.wording.section import Section

_DIGITS = 3  # of an input's largest contribution. Its others have as many decimals
_MOST_DECIMALS = 9


class Bar(NamedTuple):
    """One bar of a chart. It runs from zero to a band's contribution, in percent of the chart's width."""

    start: float
    width: float
    raises: bool  # the risk, or a regression's prediction
    is_apart: bool  # it is the first band after those of the ordinary values


@dataclass(frozen=True)
class EffectDescription:
    """One input's table, whose title names the input, and a bar for each of its rows."""

    section: Section
    bars: list[Bar]
    zero: float  # where the bars start, in percent of the chart's width


def effects_section(model: Model) -> Section | None:
    """Return the paragraphs and the table of weights that open the section, or None if no effects were measured."""
    effects = model.evaluation.effects
    if effects is None or not effects.inputs:
        return None
    table = [("Input", "Weight")]
    table += [(words.input_name(model, effect.input), f"{effect.weight:.1%}") for effect in effects.inputs]
    paragraphs = [_contribution_paragraph(model, effects), _tables_paragraph(model)]
    if n_others := len(model.used_features) - len(effects.inputs):
        rest = max(0.0, 1 - sum(effect.weight for effect in effects.inputs))
        table.append((words.count_of(n_others, "other input"), f"{rest:.1%}"))
        paragraphs.append(f"Only the {words.count_of(len(effects.inputs), 'input')} of most weight have such a table.")
    return Section("Effects of the inputs", paragraphs, table)


def describe_effects(model: Model) -> list[EffectDescription]:
    """Return the table and the chart of each input whose effect was measured, from the weightiest down."""
    effects = model.evaluation.effects
    return [_describe(model, effect) for effect in effects.inputs] if effects else []


def effect_band_name(model: Model, feature_index: int, band: EffectBand) -> str:
    """Return the values of an input that a band holds."""
    feature = model.features[feature_index]
    if band.kind == "range":
        return range_phrase(feature, band.above, band.at_most)
    if band.value is None:
        others = "the other categories" if feature.is_categorical else "the other special codes"
        return {"others": others, "new": "a new value", "missing": "missing"}[band.kind]
    if band.kind == "category":
        return words.literal(feature.categories[int(band.value)])
    return words.special_code(band.value, special_codes_of(model.policy, feature))


def _contribution_paragraph(model: Model, effects: Effects) -> str:
    if model.positive is None:
        direction = "A positive one raises the prediction."
    else:
        label = words.literal(model.classes[model.positive])
        direction = f"A {'positive' if model.risk_sign > 0 else 'negative'} one raises the probability of {label}."
    rows = words.count_of(effects.rows, f"{sample_role(model)} row")
    tables = model.evaluation.score_tables
    sample = f"a random sample of {rows}" if tables and tables.overall.rows > effects.rows else f"the {rows}"
    return (
        f"An input's contribution is what it adds to a row's raw score, as against "
        f"{reference_group(model, model.policy)}. {direction} An input's weight is the mean size of its "
        f"contribution, as a share of the total for all inputs. The figures are of {sample}.{weighting_sentence(model)}"
    )


def _tables_paragraph(model: Model) -> str:
    return (
        "Each input's table below gives its mean contribution in bands of its values. Share is of the rows, and "
        f"Actual is {actual_meaning(model)}. Actual reflects the other inputs too, so it need not follow the "
        "contribution. The bands only sum the model up: they are not its thresholds."
    )


def _describe(model: Model, effect: InputEffect) -> EffectDescription:
    amounts = [band.contribution for band in effect.bands]
    largest = max(map(abs, amounts)) or 1.0
    decimals = min(max(0, _DIGITS - 1 - math.floor(math.log10(largest))), _MOST_DECIMALS)
    table = [("Values", "Share", "Actual", "Contribution")]
    for band in effect.bands:
        name = effect_band_name(model, effect.input, band)
        contribution = f"{round(band.contribution, decimals) + 0.0:+,.{decimals}f}"
        table.append((name, words.percent(band.tally.share), outcome_text(model, band.tally.actual), contribution))

    low, high = min(0.0, *amounts), max(0.0, *amounts)
    scale = 100 / (high - low or 1.0)
    n_ordinary = sum(band.kind in ("range", "category") for band in effect.bands)
    bars = [
        Bar(
            start=round((min(amount, 0.0) - low) * scale, 1),
            width=round(abs(amount) * scale, 1),
            raises=amount * model.risk_sign > 0,
            is_apart=position == n_ordinary,
        )
        for position, amount in enumerate(amounts)
    ]
    title = f"{words.input_name(model, effect.input)}: weight {effect.weight:.1%}"
    return EffectDescription(Section(title, table=table), bars, round(abs(low) * scale, 1))
