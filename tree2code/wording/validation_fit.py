"""Words what the model expects against what happened, by rule or by band of its predictions."""

from collections.abc import Iterator, Sequence

from tree2code.ir import Model
from tree2code.ir.validation import FEWEST_ROWS, GroupFit, SampleFigures
from tree2code.wording import words
from tree2code.wording.section import Section
from tree2code.wording.validation_cells import a_few_at_a_time, counts_text, estimate_text, sample_name

_MARKS = {"above": "HIGHER than expected", "below": "LOWER than expected"}


def fit_section(model: Model, samples: Sequence[SampleFigures], band_edges: Sequence[float] | None) -> Section:
    """Return the samples side by side, with a line for each band, or without `band_edges` for each rule."""
    noun = "rule" if band_edges is None else "band"
    tables = []
    for few in a_few_at_a_time(samples):
        table = _rule_table(model, few) if band_edges is None else _band_table(model, few, band_edges)
        tables.append(Section("", [_count_of_misses(sample, noun) for sample in few], table))
    return Section(f"Expected against actual, by {noun}", list(_guide(model, noun)), subsections=tables)


def _guide(model: Model, noun: str) -> Iterator[str]:
    actual, predicted = ("bad rate", "probability") if model.classes else ("mean outcome", "prediction")
    if noun == "rule":
        yield f"The model expects each rule's {predicted}. Beside it is the actual {actual} in each sample."
    else:
        if model.is_single_tree:
            yield f"The tree has {model.n_leaves:,} rules, which are too many to judge one by one."
        yield (
            f"Rows are put in bands by their {predicted}, with the same edges in every sample. Each cell has the "
            f"actual {actual}, and what the model expects, which is the mean {predicted} of the same rows."
        )
    yield "A cell is marked if the expected figure lies outside its interval. Chance alone marks about 1 in 20."
    if not model.classes:
        yield f"A cell has no interval if it has fewer than {FEWEST_ROWS} rows, or their outcomes are all alike."


def _count_of_misses(sample: SampleFigures, noun: str) -> str:
    sides = [group.actual.side_of(group.expected) for group in sample.fit if group.actual.low is not None]
    return (
        f"{sample_name(sample)}: of {words.count_of(len(sides), noun)} with an interval, {sides.count('above'):,} "
        f"turned out higher than expected and {sides.count('below'):,} lower."
    )


def _rule_table(model: Model, samples: Sequence[SampleFigures]) -> list[list[str]]:
    leaves = model.only_tree.leaves
    outputs = model.outputs(model.node_scores)[leaves, model.positive or 0]
    fits = _fits_by_group(samples)
    table = [["Rule", "Expected", *map(sample_name, samples)]]
    for number, expected in sorted(zip(model.rule_numbers[leaves].tolist(), outputs.tolist(), strict=True)):
        cells = [_fit_cell(model, sample, by_rule.get(number), with_expected=False) for sample, by_rule in fits]
        table.append([f"R{number}", _value(model, expected), *cells])
    return table


def _band_table(model: Model, samples: Sequence[SampleFigures], edges: Sequence[float]) -> list[list[str]]:
    ends = [None, *map(words.exact_percent if model.classes else words.number, edges), None]
    fits = _fits_by_group(samples)
    table = [["Probability" if model.classes else "Prediction", *map(sample_name, samples)]]
    for band in range(len(edges) + 1):
        cells = [_fit_cell(model, sample, by_band.get(band), with_expected=True) for sample, by_band in fits]
        table.append([words.band(ends[band], ends[band + 1]), *cells])
    return table


def _fits_by_group(samples: Sequence[SampleFigures]) -> list[tuple[SampleFigures, dict[int, GroupFit]]]:
    return [(sample, {fit.group: fit for fit in sample.fit}) for sample in samples]


def _fit_cell(model: Model, sample: SampleFigures, fit: GroupFit | None, with_expected: bool) -> str:
    if fit is None:
        return "no rows"
    lines = [estimate_text(fit.actual, lambda value: _value(model, value))]
    if model.classes:
        lines.append(counts_text(sample, fit.actual.value * fit.total, fit.total))
    else:
        lines.append(words.count_of(fit.rows, "row"))
    if with_expected:
        lines.append(f"expected {_value(model, fit.expected)}")
    if side := fit.actual.side_of(fit.expected):
        lines.append(_MARKS[side])
    return "\n".join(lines)


def _value(model: Model, value: float) -> str:
    return words.percent(value) if model.classes else words.rounded(value)
