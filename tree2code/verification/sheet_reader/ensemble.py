"""Parses the numbered steps by which a rule sheet turns an ensemble's trees into a prediction:

    1. Start the score at -1.2.
    2. Take the 100 trees in order. In each, add what the matching rule says.
    3. Divide by 1.
    4. The probability of class 1 is 1 / (1 + exp(-1 * score)). Class 0 has the rest.
    5. Predict class 1 if the score is more than 0, and otherwise class 0.

A regression has no fifth step. A model with a score for each class gives each amount by class.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from tree2code.errors import Tree2CodeError
from tree2code.ir import Link
from tree2code.ir.links import LinkName
from tree2code.verification.sheet_reader.classes import AMOUNTS, SheetClasses, is_by_class
from tree2code.verification.sheet_reader.lines import LITERAL, NUMBER, LineCursor, read_number, regex

_LINK_FORMULAS: dict[LinkName, str] = {
    "identity": "the score",
    "sigmoid": rf"1 / \(1 \+ exp\(-({NUMBER}) \* score\)\)",
    "softmax": rf"exp\(({NUMBER}) \* score\), divided by the sum of that over all classes",
    "exp": r"exp\(score\)",
    "signed_square": r"score \* abs\(score\)",
}


class SheetCutoff(NamedTuple):
    """Chooses between two classes, by whether one raw score is above a threshold."""

    score_index: int
    threshold: float
    class_above: int
    class_otherwise: int


@dataclass(frozen=True)
class EnsembleSteps:
    """How an ensemble's trees add up to its outputs. A class is given by its index among the sheet's classes."""

    base: list[float]
    n_trees: int
    divisor: float
    link: Link
    linked_class: int | None  # where two classes share one score, the class whose probability the link gives
    cutoff: SheetCutoff | None  # without one, the class with the highest score is predicted


def parse_ensemble_steps(lines: LineCursor, classes: SheetClasses) -> EnsembleSteps:
    """Parse the four steps of a regression, or the five of a classifier."""
    start = lines.take(rf"1\. Start the scores? at ({AMOUNTS})\.", "where the score starts")[1]
    base, score_classes = classes.read_amounts(start)
    has_one_score = not is_by_class(start)
    fits_classes = len(classes.labels) in (0, 2) if has_one_score else score_classes == classes.all_indices
    if not fits_classes:
        raise lines.error("does not fit the classes")

    adding = r"2\. Take the (\d[\d,]{0,11}) trees in order\. In each, add what the matching rule says\."
    n_trees = int(lines.take(adding, "the step that adds the trees")[1].replace(",", ""))
    divisor = read_number(lines.take(rf"3\. Divide by ({NUMBER})\.", "the divisor")[1])
    link, linked_class = _parse_link_step(lines, classes, has_one_score)
    cutoff = _parse_prediction_step(lines, classes, has_one_score) if classes.labels else None
    return EnsembleSteps(base, n_trees, divisor, link, linked_class, cutoff)


def _parse_link_step(lines: LineCursor, classes: SheetClasses, has_one_score: bool) -> tuple[Link, int | None]:
    if classes.labels and has_one_score:
        pattern = rf"4\. The probability of class ({LITERAL}) is (.+?)\. Class ({LITERAL}) has the rest\."
        linked_label, formula, other_label = lines.take(pattern, "the probability").groups()
        linked_class = classes.index_of(linked_label)
        if linked_class == classes.index_of(other_label):
            raise lines.error("names one class twice")
        return _read_link(lines, formula), linked_class
    subject = "Each class's probability" if classes.labels else "The prediction"
    formula = lines.take(rf"4\. {subject} is (.+)\.", "the output's formula")[1]
    return _read_link(lines, formula), None


def _read_link(lines: LineCursor, formula: str) -> Link:
    for name, pattern in _LINK_FORMULAS.items():
        if match := regex(pattern).fullmatch(formula):
            with suppress(Tree2CodeError):  # a scale that no link can have
                return Link(name, *map(read_number, match.groups()))
    raise lines.error("has a formula that is not known")


def _parse_prediction_step(lines: LineCursor, classes: SheetClasses, has_one_score: bool) -> SheetCutoff | None:
    if lines.take_if(r"5\. Predict the class with the highest score, or the first of those that tie\."):
        return None
    which_score = "" if has_one_score else f" for class (?P<scored>{LITERAL})"
    line = lines.take(
        rf"5\. Predict class (?P<above>{LITERAL}) if the score{which_score} is more than (?P<threshold>{NUMBER}), "
        rf"and otherwise class (?P<otherwise>{LITERAL})\.",
        "how the class is chosen",
    )
    return SheetCutoff(
        score_index=0 if has_one_score else classes.index_of(line["scored"]),
        threshold=read_number(line["threshold"]),
        class_above=classes.index_of(line["above"]),
        class_otherwise=classes.index_of(line["otherwise"]),
    )
