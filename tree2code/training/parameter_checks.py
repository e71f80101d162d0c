"""Checks the parameters of the estimators, with messages that say what each must be."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError


class _Requirement(NamedTuple):
    description: str  # completes "The parameter must be ..."
    is_met: Callable[[Any], bool]


def _is_integer_from(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _is_finite_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high and math.isfinite(value)


def _is_share(value: Any) -> bool:
    return _is_finite_between(value, 0, 1) and not isinstance(value, Integral) and value > 0


def _is_one_of(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_none_or_collection(value: Any) -> bool:
    return value is None or (hasattr(value, "__len__") and not isinstance(value, str | bytes))


def _is_none_or_numbers(value: Any) -> bool:
    if value is None:
        return True
    return _is_none_or_collection(value) and all(_is_finite_between(item, -math.inf, math.inf) for item in value)


def _is_random_state(value: Any) -> bool:
    is_seed = _is_integer_from(value, 0) and value < 2**32
    return is_seed or value is None or isinstance(value, np.random.RandomState)


_REQUIREMENTS = {
    "max_depth": _Requirement(
        "None or a whole number from 1 up", lambda value: value is None or _is_integer_from(value, 1)
    ),
    "min_samples_split": _Requirement(
        "a whole number from 2 up, or a share above 0 and up to 1.0",
        lambda value: _is_integer_from(value, 2) or _is_share(value),
    ),
    "min_samples_leaf": _Requirement(
        "a whole number from 1 up, or a share between 0 and 1",
        lambda value: _is_integer_from(value, 1) or (_is_share(value) and value < 1),
    ),
    "min_weight_fraction_leaf": _Requirement("a number from 0 to 0.5", lambda value: _is_finite_between(value, 0, 0.5)),
    "max_leaf_nodes": _Requirement(
        "None or a whole number from 2 up", lambda value: value is None or _is_integer_from(value, 2)
    ),
    "search": _Requirement("'cart' or 'guided'", lambda value: _is_one_of(value, "cart", "guided")),
    "special_codes": _Requirement("None or a list of finite numbers", _is_none_or_numbers),
    "min_impurity_decrease": _Requirement("a number from 0 up", lambda value: _is_finite_between(value, 0, math.inf)),
    "class_weight": _Requirement(
        "None, 'balanced' or a dict",
        lambda value: value is None or _is_one_of(value, "balanced") or isinstance(value, dict),
    ),
    "ccp_alpha": _Requirement(
        "'cv' or a number from 0 up", lambda value: _is_one_of(value, "cv") or _is_finite_between(value, 0, math.inf)
    ),
    "monotonic_cst": _Requirement("None, a list or a dict", _is_none_or_collection),
    "categorical_features": _Requirement("None or a list", _is_none_or_collection),
    "random_state": _Requirement("None, a RandomState or a whole number from 0 to 2**32 - 1", _is_random_state),
    "n_jobs": _Requirement("None or a whole number", lambda value: value is None or isinstance(value, Integral)),
}


def check_parameters(estimator: object, criteria: Sequence[str]) -> None:
    """Raise Tree2CodeError for the first of the estimator's parameters that is not valid."""
    criterion = _Requirement(" or ".join(map(repr, criteria)), lambda value: _is_one_of(value, *criteria))
    for name, requirement in {**_REQUIREMENTS, "criterion": criterion}.items():
        if not hasattr(estimator, name):  # a regressor has no class_weight
            continue
        value = getattr(estimator, name)
        if not requirement.is_met(value):
            raise Tree2CodeError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {requirement.description}, "
                f"not {value!r}."
            )
