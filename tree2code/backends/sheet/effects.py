"""Words an ensemble's section Effects of the inputs: their importances, and a small table and bar chart for each."""

import math

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.input_bands import band_name
from tree2code.backends.sheet.reasons import reference_group
from tree2code.ir import Model
from tree2code.ir.metadata import Effects, InputEffect
from tree2code.wording import words
from tree2code.wording.outcomes import has_weights
from tree2code.wording.section import Section

_DIGITS = 3  # of an input's largest contribution. Its others have as many decimals
_MOST_DECIMALS = 9
_TABLES = (
    "Each input's table below gives its mean contribution in bands of its values. The bands only sum the model up: "
    "they are not its thresholds."
)


def effects_section(model: Model) -> Section | None:
    """Return the section, from the most important input down, or None if no effects were measured."""
    effects = model.evaluation.effects
    if effects is None or not effects.inputs:
        return None
    shares = {words.input_name(model, effect.input): effect.weight for effect in effects.inputs}
    paragraphs = [_contribution_paragraph(model, effects), _TABLES]
    if n_others := len(model.used_features) - len(effects.inputs):
        shares[words.count_of(n_others, "other input")] = max(0.0, 1 - sum(shares.values()))
        paragraphs.append(f"Only the {len(effects.inputs):,} most important inputs have such a table.")
    table = [("Input", "Importance"), *((name, f"{weight:.1%}") for name, weight in shares.items())]
    of_inputs = [_input_table(model, effect) for effect in effects.inputs]
    return Section("Effects of the inputs", paragraphs, table, of_inputs, bars=list(shares.values()))


def _contribution_paragraph(model: Model, effects: Effects) -> str:
    if model.positive is None:
        direction = "A positive one raises the prediction."
    else:
        label = words.literal(model.classes[model.positive])
        direction = f"A {'positive' if model.risk_sign > 0 else 'negative'} one raises the probability of {label}."
    rows = words.count_of(effects.rows, f"{sample_role(model)} row")
    tables = model.evaluation.score_tables
    sample = f"a random sample of {rows}" if tables and tables.overall.rows > effects.rows else f"the {rows}"
    weighting = " They count by their weights." if has_weights(model) else ""
    return (
        f"An input's contribution is what it adds to a row's raw score, as against "
        f"{reference_group(model, model.policy)}. {direction} An input's importance is the mean size of its "
        f"contribution, as a share of the total for all inputs. The figures are of {sample}.{weighting}"
    )


def _input_table(model: Model, effect: InputEffect) -> Section:
    largest = max(abs(band.contribution) for band in effect.bands) or 1.0
    decimals = min(_DIGITS - 1 - math.floor(math.log10(largest)), _MOST_DECIMALS)
    table = [("Values", "Rows", "Contribution")]
    for band in effect.bands:
        contribution = f"{round(band.contribution, decimals) + 0.0:+,.{max(0, decimals)}f}"
        table.append((band_name(model, effect.input, band), f"{band.tally.rows:,}", contribution))
    bars = [model.risk_sign * band.contribution / largest for band in effect.bands]
    return Section(f"{words.input_name(model, effect.input)}: importance {effect.weight:.1%}", table=table, bars=bars)
