"""Conditions and trees with exceptions for special codes, against sets of numbers that are worked out one by one."""

import math
from dataclasses import replace

import numpy as np
import pytest
from random_models import random_model

import tree2code
from tree2code.ir import Feature
from tree2code.ir.regions import Interval, admits_a_value, exactly, meets, overlap

CODES = (-9.0, -8.0, 0.0, 2.0, 99.0)
CUTS = (-math.inf, -9.0, -8.5, 0.0, 0.5, 2.0, 99.0, math.inf)
NUMBERS = sorted(
    {math.nextafter(number, toward) for number in CODES + CUTS for toward in (-math.inf, number, math.inf)}
)


def random_condition(rng):
    """The condition at the end of a random path, and the numbers that follow that path."""
    condition, numbers = Interval(), set(NUMBERS)
    for _ in range(rng.integers(1, 5)):
        threshold, side = float(rng.choice(CUTS)), rng.integers(2)
        exceptions = frozenset(code for code in CODES if rng.random() < 0.4)
        condition = condition.cut(threshold, True, exceptions)[side]
        left = {number for number in numbers if number <= threshold} ^ (exceptions & numbers)
        numbers = (left, numbers - left)[side]
    return condition, numbers


def test_cuts_and_overlaps_admit_just_the_numbers_that_follow_the_path():
    rng = np.random.default_rng(0)
    for _ in range(400):
        one, other = random_condition(rng), random_condition(rng)
        for condition, numbers in (one, (overlap(one[0], other[0]), one[1] & other[1])):
            assert set(filter(condition.admits, NUMBERS)) == numbers
            assert meets(condition, Feature("x"), np.array(NUMBERS)).tolist() == [x in numbers for x in NUMBERS]
            assert condition.has_values == bool(numbers)
            if condition.at_most > -math.inf:
                assert condition.only_number == (min(numbers) if len(numbers) == 1 else None)


def test_a_number_that_counts_as_missing_is_no_value():
    feature = Feature("x", missing_values=(-9.0, 999.0))
    assert not admits_a_value(feature, exactly(999))
    assert admits_a_value(feature, exactly(0))


def test_an_exception_must_be_a_special_code_of_its_input():
    model = random_model(0, features=(Feature("x", special_codes=CODES),))
    with pytest.raises(tree2code.Tree2CodeError, match="not among the special codes of 'x'"):
        replace(model, features=(Feature("x"),))


@pytest.mark.parametrize(
    "fields", [("category", (0.0,)), ("number", (math.nan,)), ("date", (0.5,)), ("date", (1e9,))], ids=str
)
def test_missing_values_must_fit_their_input(fields):
    kind, missing_values = fields
    with pytest.raises(tree2code.Tree2CodeError, match="`missing_values`"):
        Feature("x", kind, missing_values=missing_values)
