"""Overrides: a policy's hand-written rules, which are asked in order before the tree.

The first override that a row meets decides it. An override's tests must all hold, so together they are a region:

    when = [{ column = "arrears", above = 3.5 }, { column = "job", one_of = ["Other"], missing = true }]

    {arrears: Interval(above=3.5, missing=False), job: Members({Other}, unseen=False, missing=True)}

On a number, `one_of` names special codes. Those pass the test whatever its bounds, as a missing value does with
`missing = true`.

An override changes only the decision and the reasons. The row's probability and rule stay the tree's.
"""

import math
from dataclasses import replace

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Ints, Model
from tree2code.ir.policy import Override, OverrideTest, Policy, special_codes_of
from tree2code.ir.regions import Condition, Interval, Members, Region, admits_a_value, intersection, meets
from tree2code.ir.values import category_text, date_to_days

ONLY_MISSING = Interval(above=math.inf, at_most=math.inf, missing=True)  # no number meets it


def first_override(model: Model, policy: Policy, encoded: Floats) -> Ints:
    """Return the position of the first override that each row meets, or the number of overrides if it meets none."""
    first = np.full(len(encoded), len(policy.overrides))
    for position, override in reversed(list(enumerate(policy.overrides))):
        meets_all = np.ones(len(encoded), bool)
        for feature_index, condition in override_region(model, override).items():
            feature = model.features[feature_index]
            meets_all &= meets(condition, feature, feature.prepare(encoded[:, feature_index]))
        first[meets_all] = position
    return first


def check_overrides_can_be_met(model: Model, policy: Policy) -> None:
    """Refuse an override that no row can meet, or that names a number which is no special code.

    Bounds that leave no value between them are a mistake even with `missing = true`, and are refused too.
    """
    for number, override in enumerate(policy.overrides, 1):
        bounded_columns = {test.column for test in override.when if test.has_bounds}
        for feature_index, condition in override_region(model, override).items():
            feature = model.features[feature_index]
            if not feature.is_categorical:
                _check_codes_are_declared(model, policy, override, feature_index)
            asks_only_for_missing = condition.missing and feature.name not in bounded_columns
            if not asks_only_for_missing and not admits_a_value(feature, condition):
                raise Tree2CodeError(
                    f"No row can meet override {number}: no value of {feature.name!r} passes its tests. "
                    "Correct them. To accept either of two tests, write two overrides."
                )


def override_region(model: Model, override: Override) -> Region:
    """Return the region of the rows that pass all of an override's tests."""
    region: Region = {}
    for test in override.when:
        feature_index = model.input_positions[test.column]
        region = intersection(region, {feature_index: _as_condition(model.features[feature_index], test)})
    return region


def _as_condition(feature: Feature, test: OverrideTest) -> Condition:
    _check_test_fits(feature, test)
    if feature.is_categorical:
        return Members(_category_positions(feature, test), unseen=False, missing=test.missing)
    named_codes = dict.fromkeys(_named_codes(feature, test), True)
    if not test.has_bounds:
        return replace(ONLY_MISSING, missing=test.missing).with_codes(named_codes)
    above = None if test.above is None else _read_bound(feature, test.above)
    at_most = math.inf if test.at_most is None else _read_bound(feature, test.at_most)
    return Interval(above, at_most, test.missing).with_codes(named_codes)


def _check_test_fits(feature: Feature, test: OverrideTest) -> None:
    """Refuse a test that asks nothing, or that has the keys for another kind of input."""
    if feature.is_categorical:
        right_keys = "one_of"
        has_wrong_keys = test.has_bounds
    else:
        right_keys = "above or at_most"
        has_wrong_keys = test.one_of is not None and feature.kind == "date"
    asks_nothing = not (test.has_bounds or test.one_of or test.missing)
    if has_wrong_keys or asks_nothing:
        raise Tree2CodeError(f"An override's test of {feature.name!r} needs {right_keys}, or missing = true.")


def codes_named_by(model: Model, override: Override, feature_index: int) -> set[float]:
    """Return the special codes of a numeric input that an override's tests list in `one_of`."""
    feature = model.features[feature_index]
    return {code for test in override.when if test.column == feature.name for code in _named_codes(feature, test)}


def _named_codes(feature: Feature, test: OverrideTest) -> list[float]:
    try:
        return [float(code) for code in test.one_of or ()]
    except ValueError:
        raise Tree2CodeError(
            f"An override's one_of on {feature.name!r} holds text. Give special codes by their numbers, as in [-9]."
        ) from None


def _check_codes_are_declared(model: Model, policy: Policy, override: Override, feature_index: int) -> None:
    feature = model.features[feature_index]
    if undeclared := codes_named_by(model, override, feature_index) - special_codes_of(policy, feature).keys():
        raise Tree2CodeError(
            f"An override names {min(undeclared):g}, which is no special code of {feature.name!r}. "
            "List it in `special`, or test an amount with above or at_most."
        )


def _category_positions(feature: Feature, test: OverrideTest) -> frozenset[int]:
    position_of_text = {category_text(category): position for position, category in enumerate(feature.categories)}
    positions = []
    for category in test.one_of or ():
        position = position_of_text.get(category_text(category))
        if position is None:
            raise Tree2CodeError(f"An override names {category!r}, which is no category of {feature.name!r}.")
        positions.append(position)
    return frozenset(positions)


def _read_bound(feature: Feature, bound: float | str) -> float:
    """Return a bound as the number that splits test. A date is given as ISO text."""
    try:
        number = date_to_days(bound) if feature.kind == "date" else float(bound)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise Tree2CodeError(f"An override's bound on {feature.name!r} is not a {feature.kind}.")
    return number
