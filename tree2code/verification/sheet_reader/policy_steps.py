"""Parses the steps by which an ensemble's raw score gives a decision, reasons, a grade and points, and follows them.

    6. Decide every row by its raw score.
        At most -0.8 (probability 0% to 31%): "APPROVE"
        More than -0.8 (probability 31% to 100%): "DECLINE", with the reasons of the next step
    7. The reasons are the wordings of up to 4 factors: those that raise the raw score most, each by more than 0.001.
        Instead, decide "REFER" if one of the wordings is a referral, with the first such as the one reason
        Instead, decide "REFER" with the one reason "No input stands out" if there is no such factor
    8. Grade every row by its raw score.
    9. The score in points is 487.6 - raw score / 0.0346, rounded down.

The last two are there only if the policy has grades, and points.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.verification.sheet_reader.decisions import OutcomeTable, SheetOverride
from tree2code.verification.sheet_reader.lines import NUMBER, TEXT, WHOLE, LineCursor, read_number, read_text
from tree2code.verification.sheet_reader.score_bands import LOOK_UP, Risk, parse_bands, parse_look_up
from tree2code.verification.sheet_reader.wordings import NO_REASON, SheetFactors

_BY_FACTORS = "(?P<by_factors>, with the reasons of the next step)"
_DECISION = f"(?P<decision>{TEXT})(?:, with the one reason (?P<reason>{TEXT})|{_BY_FACTORS})?"
_RANKING = (
    r"7\. The reasons are the wordings of up to ([1-4]) factors: those that (raise|lower) the raw score most, "
    rf"each by more than ({NUMBER})\."
)
_IF_REFERRAL = (
    f"    Instead, decide ({TEXT}) if one of the wordings is a referral, with the first such as the one reason"
)
_IF_NO_FACTOR = f"    Instead, decide ({TEXT}) with the one reason ({TEXT}) if there is no such factor"

# Given the positions of some rows, returns what each input contributes to their raw scores, by the input's name
ContributionsOf = Callable[[Ints], Mapping[str, Floats]]


class PolicySteps:
    """The steps after an ensemble's prediction."""

    def __init__(
        self, lines: LineCursor, risk: Risk, factors: SheetFactors, overrides: Sequence[SheetOverride]
    ) -> None:
        """Parse the steps from the sixth on."""
        self._factors = factors
        self._overrides = overrides
        opening = "A row that meets a policy rule takes that rule's decision\\. Decide any other"
        lines.take(rf"6\. {opening if overrides else 'Decide every row'} by its raw score\.", "the step that decides")
        self._decisions = parse_bands(lines, _DECISION, risk)

        most, direction, least = lines.take(_RANKING, "the step that ranks the reasons").groups()
        self._most_reasons = int(most)
        self._sign = 1.0 if direction == "raise" else -1.0
        self._least_amount = read_number(least)
        self._referral = read_text(lines.take(_IF_REFERRAL, "what a referral does")[1])
        self._if_no_factor = tuple(map(read_text, lines.take(_IF_NO_FACTOR, "what a row with no reason gets").groups()))

        has_grades = lines.take_if(r"8\. Grade every row by its raw score\.")
        self._grades = parse_bands(lines, f"(?P<grade>{TEXT})", risk) if has_grades else None
        self._points = _parse_points(lines, 9 if has_grades else 8)

    def columns(
        self, scores: Floats, values: Mapping[str, Floats], contributions_of: ContributionsOf
    ) -> dict[str, NDArray[Any]]:
        """Return the outputs of these steps, for rows with these raw scores and these values of their inputs."""
        table = OutcomeTable(values, len(scores))
        band_of_row = self._decisions.find(scores)
        for band, line in enumerate(self._decisions.lines):
            rows = np.flatnonzero(band_of_row == band)
            decision = read_text(line["decision"])
            if line["by_factors"] and len(rows):
                self._give_reasons(table, rows, decision, values, contributions_of(rows))
            else:
                table.write(rows, decision, [read_text(line["reason"])] if line["reason"] else [])
        columns = table.columns_after(self._overrides)
        if self._grades:
            names = np.array([read_text(line["grade"]) for line in self._grades.lines], object)
            columns["grade"] = names[self._grades.find(scores)]
        if self._points:
            columns["score"] = self._points(scores)
        return columns

    def _give_reasons(
        self,
        table: OutcomeTable,
        rows: Ints,
        decision: str,
        values: Mapping[str, Floats],
        contributions: Mapping[str, Floats],
    ) -> None:
        row_values = {name: column[rows] for name, column in values.items()}
        raising = {name: self._sign * column for name, column in contributions.items()}
        chosen = self._factors.leading_wordings(row_values, raising, len(rows), self._most_reasons, self._least_amount)
        rows_of_choice: dict[tuple[int, ...], list[int]] = {}
        for row, positions in zip(rows.tolist(), chosen.tolist(), strict=True):
            rows_of_choice.setdefault(tuple(positions), []).append(row)
        for positions, alike in rows_of_choice.items():
            wordings = [self._factors.wordings[position] for position in positions if position != NO_REASON]
            referrals = [wording.text for wording in wordings if wording.kind == "Referral"]
            if not wordings:
                table.write(np.array(alike), self._if_no_factor[0], self._if_no_factor[1:])
            elif referrals:
                table.write(np.array(alike), self._referral, referrals[:1])
            else:
                _, texts, codes = zip(*wordings, strict=True)
                table.write(np.array(alike), decision, texts, codes)


def _parse_points(lines: LineCursor, number: int) -> Callable[[Floats], NDArray[Any]] | None:
    """Parse the step that gives the points, if it comes next. Return the function from raw scores to points."""
    opening = rf"{number}\. The score in points is"
    if lines.take_if(rf"{opening} {LOOK_UP}\."):
        bands = parse_look_up(lines, WHOLE)
        points = np.array([int(line["value"]) for line in bands.lines])
        return lambda scores: points[bands.find(scores)]
    if line := lines.take_if(rf"{opening} ({NUMBER}) ([-+]) raw score / ({NUMBER}), rounded down\."):
        start, divisor = read_number(line[1]), read_number(line[3])
        combine = np.add if line[2] == "+" else np.subtract
        return lambda scores: np.floor(combine(start, scores / divisor))
    return None
