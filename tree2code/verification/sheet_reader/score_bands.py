"""Parses the tables that give a value for each band of an ensemble's raw score. They have two forms:

    At most -1.4 (probability 0% to 19.78%): "A"                      At most -1.4: 612
    More than -1.4 and at most 0 (probability 19.78% to 50%): "B"     At most 0: 580
    More than 0 (probability 50% to 100%): "C"                        Any other: 455

A probability in brackets decides nothing. It is held against the sheet's own formula, as the line is read.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.verification.sheet_reader.lines import (
    NUMBER,
    PERCENTAGE,
    LineCursor,
    is_rounded_from,
    read_number,
    read_percentage,
)

LOOK_UP = "on the first line below that fits the raw score"
_SCORES = rf"(?:Any|More than (?P<above>{NUMBER})(?: and at most (?P<up_to>{NUMBER}))?|At most (?P<at_most>{NUMBER}))"
_PROBABILITIES = rf"\(probability (?P<least>{PERCENTAGE}) to (?P<greatest>{PERCENTAGE})\)"

Risk = Callable[[float], float]  # the probability of the positive class at a raw score


class SheetBands(NamedTuple):
    """A table by raw score. Each band ends at its edge, which it includes. The last edge is infinity."""

    upper_edges: list[float]
    lines: list[re.Match[str]]  # whose groups hold the bands' values

    def find(self, scores: Floats) -> Ints:
        """Return the band of each score."""
        return np.searchsorted(self.upper_edges[:-1], scores, side="left")


def parse_look_up(lines: LineCursor, value: str) -> SheetBands:
    """Parse a table that gives only upper edges. `value` is the pattern of a value, which is the group "value"."""
    bands = SheetBands([], [])
    while math.inf not in bands.upper_edges[-1:]:
        line = lines.take(f"    (?:Any(?: other)?|At most ({NUMBER})): (?P<value>{value})", "a line of the table")
        _add_band(lines, bands, read_number(line[1]) if line[1] else math.inf, line)
    return bands


def parse_bands(lines: LineCursor, value: str, risk: Risk) -> SheetBands:
    """Parse a table that gives both edges of each band, and their probabilities. `value` may have named groups."""
    bands = SheetBands([], [])
    lower_edge = -math.inf
    while lower_edge != math.inf:
        line = lines.take(f"    {_SCORES} {_PROBABILITIES}: {value}", "a band of raw scores")
        if read_number(line["above"] or "minus infinity") != lower_edge:
            raise lines.error("does not start where the band before it ends")
        upper_edge = read_number(line["up_to"] or line["at_most"] or "infinity")
        _add_band(lines, bands, upper_edge, line)
        least_score = math.nextafter(lower_edge, math.inf) if math.isfinite(lower_edge) else lower_edge
        least, greatest = sorted([risk(least_score), risk(upper_edge)])
        check_probability(lines, line["least"], least)
        check_probability(lines, line["greatest"], greatest)
        lower_edge = upper_edge
    return bands


def _add_band(lines: LineCursor, bands: SheetBands, upper_edge: float, line: re.Match[str]) -> None:
    if bands.upper_edges and upper_edge <= bands.upper_edges[-1]:
        raise lines.error("has an edge that is not above the one before it")
    bands.upper_edges.append(upper_edge)
    bands.lines.append(line)


def check_probability(lines: LineCursor, stated: str, probability: float) -> None:
    """Raise an error about the line that was taken last, unless its percentage is this probability to four digits."""
    if not is_rounded_from(read_percentage(stated), probability):
        raise lines.error("gives a probability that step 4 does not give at that raw score")
