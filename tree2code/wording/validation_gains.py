"""Words each sample's gains table, from which its KS can be read."""

from collections.abc import Sequence

from tree2code.ir.validation import GainsBand, SampleFigures
from tree2code.wording import words
from tree2code.wording.section import Section
from tree2code.wording.validation_cells import NONE, amount, estimate_text, sample_name


def gains_section(samples: Sequence[SampleFigures]) -> Section:
    """Return a gains table for each sample. They must have outcomes."""
    guide = (
        "Each table puts a sample's rows in order, from the highest probability down, in about ten bands. Rows with "
        "the same probability stay together, so the bands differ in size. The last three columns add up the bands so "
        "far: their share of all rows, of all bad rows and of all good ones."
    )
    return Section("Gains", [guide], subsections=[_gains_of(sample) for sample in samples])


def _gains_of(sample: SampleFigures) -> Section:
    size, bads = ("Weight", "Bad weight") if sample.weight else ("Rows", "Bad")
    table = [["Probability", size, bads, "Bad rate", "Lift", "Rows so far", "Bad so far", "Good so far"]]
    for band, (lift, *shares) in zip(sample.gains, sample.gains_progress, strict=True):
        counts = [amount(sample, band.bad.total), amount(sample, band.bad.hits)]
        bad_rate = estimate_text(band.bad.estimate, words.percent)
        table.append([_band_name(band), *counts, bad_rate, _lift(lift), *map(_share, shares)])
    notes = [_ks_sentence(sample)] if "ks" in sample.measures else []
    return Section(f"Gains in {sample_name(sample)}", notes, table)


def _share(share: float | None) -> str:
    return NONE if share is None else words.percent(share)


def _lift(lift: float | None) -> str:
    if lift is None:
        return NONE
    return f"{lift:.2f}" if lift < 100 else words.rounded(lift)


def _band_name(band: GainsBand) -> str:
    lowest, highest = words.rounded_percent(band.lowest), words.rounded_percent(band.highest)
    return lowest if lowest == highest else f"{lowest} to {highest}"


def _ks_sentence(sample: SampleFigures) -> str:
    progress = sample.gains_progress
    gaps = [abs((step.bads_so_far or 0) - (step.goods_so_far or 0)) for step in progress]
    widest = gaps.index(max(gaps))
    lowest = words.rounded_percent(sample.gains[widest].lowest)
    return (
        f"KS is the widest gap between the last two columns: {_share(progress[widest].bads_so_far)} against "
        f"{_share(progress[widest].goods_so_far)}, from a probability of {lowest} up."
    )
