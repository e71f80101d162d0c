"""Words how each of many classes is predicted: its precision and recall, and what it is mistaken for."""

from collections.abc import Sequence

from tree2code.ir import Model
from tree2code.ir.validation import SampleFigures
from tree2code.wording import words
from tree2code.wording.section import Section
from tree2code.wording.validation_cells import a_few_at_a_time, amount, rate_cell, sample_name

_MAX_CLASSES_IN_A_GRID = 7
_MAX_MISTAKES_LISTED = 30


def class_sections(model: Model, samples: Sequence[SampleFigures]) -> list[Section]:
    """Return the precision and the recall of each class, and each sample's confusion table."""
    labels = [words.literal(label) for label in model.classes]
    tables = [Section("", table=_precision_and_recall(labels, few)) for few in a_few_at_a_time(samples)]
    note = "A class has no precision if it is never predicted, and no recall if it never occurs."
    confusion_of = _confusion_grid if len(labels) <= _MAX_CLASSES_IN_A_GRID else _commonest_mistakes
    return [
        Section("Precision and recall", [note], subsections=tables),
        Section("Actual against predicted classes", subsections=[confusion_of(labels, sample) for sample in samples]),
    ]


def _precision_and_recall(labels: Sequence[str], samples: Sequence[SampleFigures]) -> list[list[str]]:
    table = [["Class", "Figure", *map(sample_name, samples)]]
    for index, label in enumerate(labels):
        table.append([label, "Precision", *(rate_cell(each, each.classes[index].precision) for each in samples)])
        table.append([label, "Recall", *(rate_cell(each, each.classes[index].recall) for each in samples)])
    return table


def _confusion_grid(labels: Sequence[str], sample: SampleFigures) -> Section:
    weights = {(actual, predicted): weight for actual, predicted, weight in sample.confusion}
    table = [["Actual class", *(f"Predicted {label}" for label in labels)]]
    for actual, label in enumerate(labels):
        table.append([label, *(amount(sample, weights.get((actual, given), 0)) for given in range(len(labels)))])
    return Section(f"{'Weight' if sample.weight else 'Rows'} in {sample_name(sample)}", table=table)


def _commonest_mistakes(labels: Sequence[str], sample: SampleFigures) -> Section:
    """Return a list in the place of a grid that would be too wide for a page."""
    mistakes = sorted((pair for pair in sample.confusion if pair[0] != pair[1]), key=lambda pair: -pair[2])
    listed, others = mistakes[:_MAX_MISTAKES_LISTED], mistakes[_MAX_MISTAKES_LISTED:]
    title = f"Mistakes in {sample_name(sample)}"
    if not mistakes:
        return Section(title, ["Every row is given its own class."])
    table = [["Actual class", "Predicted class", "Weight" if sample.weight else "Rows"]]
    table += [[labels[actual], labels[predicted], amount(sample, weight)] for actual, predicted, weight in listed]
    if others:
        rest = amount(sample, sum(weight for _, _, weight in others))
        table.append([words.count_of(len(others), "rarer pair"), "", rest])
    return Section(title, table=table)
