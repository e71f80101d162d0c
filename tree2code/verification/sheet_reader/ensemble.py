"""Parses the numbered steps by which a rule sheet turns an ensemble's trees into a prediction, and follows them:

    1. Start the raw score at -1.2.
    2. Take the 100 trees in order. In each, add what the matching rule says.
    3. Divide by 1.
    4. The probability of class 1 is 1 / (1 + exp(-1 * raw score)). Class 0 has the rest.
    5. Predict class 1 if the raw score is more than 0 (probability 50%), and otherwise class 0.

A regression has no fifth step. A model with a score for each class gives each amount by class. A calibration takes the
place of the fourth step's formula.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Ints, Link
from tree2code.ir.links import LinkName
from tree2code.verification.sheet_reader.classes import AMOUNTS, SheetClasses, is_by_class
from tree2code.verification.sheet_reader.lines import LITERAL, NUMBER, PERCENTAGE, LineCursor, read_number, regex
from tree2code.verification.sheet_reader.score_bands import LOOK_UP, check_probability, parse_look_up

_LINK_FORMULAS: dict[LinkName, str] = {
    "identity": "the raw score",
    "sigmoid": rf"1 / \(1 \+ exp\(-({NUMBER}) \* raw score\)\)",
    "softmax": rf"exp\(({NUMBER}) \* raw score\), divided by the sum of that over all classes",
    "exp": r"exp\(raw score\)",
    "signed_square": r"raw score \* abs\(raw score\)",
}
_PLATT_FORMULA = rf"1 / \(1 \+ exp\(({NUMBER}) \* \(raw score ([-+]) ({NUMBER})\)\)\)"

_Formula = Callable[[Floats], Floats]  # from a matrix of raw scores


class _Cutoff(NamedTuple):
    """Chooses between two classes, by whether one raw score is above a threshold."""

    score_index: int
    threshold: float
    class_above: int
    class_otherwise: int


class EnsembleSteps:
    """How an ensemble's trees add up to its outputs. A class is given by its index among the sheet's classes."""

    def __init__(self, lines: LineCursor, classes: SheetClasses) -> None:
        """Parse the four steps of a regression, or the five of a classifier."""
        start = lines.take(rf"1\. Start the raw scores? at ({AMOUNTS})\.", "where the score starts")[1]
        self.base, score_classes = classes.read_amounts(start)
        self._has_one_score = not is_by_class(start)
        fits_classes = len(classes.labels) in (0, 2) if self._has_one_score else score_classes == classes.all_indices
        if not fits_classes:
            raise lines.error("does not fit the classes")
        self._positive = classes.positive or 0
        self.deciding_score = 0 if self._has_one_score else self._positive  # the one that "the raw score" means

        adding = r"2\. Take the (\d[\d,]{0,11}) trees in order\. In each, add what the matching rule says\."
        self.n_trees = int(lines.take(adding, "the step that adds the trees")[1].replace(",", ""))
        self.divisor = read_number(lines.take(rf"3\. Divide by ({NUMBER})\.", "the divisor")[1])
        # Where the formula is for one of two classes, that class
        self._formula, self._formula_class = self._parse_formula_step(lines, classes)
        self._cutoff = self._parse_prediction_step(lines, classes) if classes.labels else None

    def outputs(self, raw: Floats) -> dict[int, Floats]:
        """Return each class's probabilities, or under 0 a regression's values."""
        with np.errstate(all="ignore"):
            if self._formula_class is None:
                return dict(enumerate(self._formula(raw).T))
            probability = self._formula(raw[:, [self.deciding_score]])[:, 0]
            return {self._formula_class: probability, 1 - self._formula_class: 1 - probability}

    def risk(self, score: float) -> float:
        """Return the probability of the positive class at one raw score."""
        return float(self.outputs(np.full((1, len(self.base)), score))[self._positive].clip(0, 1)[0])

    def classes(self, raw: Floats) -> Ints:
        """Return the class that each row of raw scores predicts. Without a cut-off, that has the highest score."""
        cutoff = self._cutoff
        if cutoff is None:
            return np.asarray(raw.argmax(axis=1))
        return np.where(raw[:, cutoff.score_index] > cutoff.threshold, cutoff.class_above, cutoff.class_otherwise)

    def _parse_formula_step(self, lines: LineCursor, classes: SheetClasses) -> tuple[_Formula, int | None]:
        is_for_one_class = self._has_one_score or lines.next_line.startswith("4. The probability of")
        if len(classes.labels) != 2 or not is_for_one_class:
            subject = "Each class's probability" if classes.labels else "The prediction"
            return _read_formula(lines, lines.take(rf"4\. {subject} is (.+)\.", "the output's formula")[1]), None
        pattern = rf"4\. The probability of class ({LITERAL}) is (.+?)\. Class ({LITERAL}) has the rest\."
        label, formula, other_label = lines.take(pattern, "the probability").groups()
        class_index = classes.index_of(label)
        if class_index == classes.index_of(other_label):
            raise lines.error("names one class twice")
        return _read_formula(lines, formula), class_index

    def _parse_prediction_step(self, lines: LineCursor, classes: SheetClasses) -> _Cutoff | None:
        if lines.take_if(r"5\. Predict the class with the highest raw score, or the first of those that tie\."):
            return None
        which_score = "" if self._has_one_score else f" for class (?P<scored>{LITERAL})"
        line = lines.take(
            rf"5\. Predict class (?P<above>{LITERAL}) if the raw score{which_score} is more than (?P<edge>{NUMBER})"
            rf"(?: \(probability (?P<probability>{PERCENTAGE})\))?, and otherwise class (?P<otherwise>{LITERAL})\.",
            "how the class is chosen",
        )
        if line["probability"]:
            check_probability(lines, line["probability"], self.risk(read_number(line["edge"])))
        return _Cutoff(
            score_index=0 if self._has_one_score else classes.index_of(line["scored"]),
            threshold=read_number(line["edge"]),
            class_above=classes.index_of(line["above"]),
            class_otherwise=classes.index_of(line["otherwise"]),
        )


def _read_formula(lines: LineCursor, formula: str) -> _Formula:
    """Return the function that the line which was taken last describes. A look-up takes the lines of its table."""
    if formula == LOOK_UP:
        bands = parse_look_up(lines, NUMBER)
        probabilities = np.array([read_number(line["value"]) for line in bands.lines])
        return lambda raw: probabilities[bands.find(raw)]
    if platt := regex(_PLATT_FORMULA).fullmatch(formula):
        factor = read_number(platt[1])
        shift = read_number(platt[3]) * (1 if platt[2] == "+" else -1)
        return lambda raw: 1 / (1 + np.exp(factor * (raw + shift)))
    for name, pattern in _LINK_FORMULAS.items():
        if match := regex(pattern).fullmatch(formula):
            with suppress(Tree2CodeError):  # a scale that no link can have
                return Link(name, *map(read_number, match.groups()))
    raise lines.error("has a formula that is not known")
