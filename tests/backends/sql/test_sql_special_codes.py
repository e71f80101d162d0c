"""Special codes and numbers that count as missing, in columns of each type on each engine."""

import math
from dataclasses import replace

import numpy as np
import pytest
from live_engines import live, on_every_engine
from sql_helpers import one_split

import tree2code
from tree2code.ir import Feature


def with_exceptions(threshold, exceptions, missing_left=False, **fields):
    """Predicts 1 on the left and 2 on the right."""
    model = one_split(Feature("x", special_codes=exceptions, **fields), threshold=threshold, missing_left=missing_left)
    return replace(model, trees=(replace(model.only_tree, exceptions={0: exceptions}),))


@on_every_engine
@pytest.mark.parametrize("form", ["view", "typed expression"])
def test_codes_and_missing_numbers_in_a_column_of_integers(dialect, form):
    model = with_exceptions(600.5, (-9.0, 0.0, 0.5, 999.0), missing_values=(-8.0, 2.5, 700.0), missing_left=True)
    expected = {"-9": 2, "-8": 1, "-7": 1, "0": 2, "2": 1, "601": 2, "700": 1, "998": 2, "999": 1, "NULL": 1}
    column_type = "Nullable(Int32)" if dialect == "clickhouse" else "INT"
    assert live(dialect).predictions(model, column_type, expected, form) == list(expected.values())


@on_every_engine
def test_negative_zero_is_the_code_zero(dialect):
    column_type = {"postgresql": "FLOAT8", "sqlite": "REAL"}.get(dialect, "DOUBLE")
    cells = [f"CAST('{text}' AS {column_type})" for text in ("-0.0", "0.0", "1.0")]
    for model in (
        with_exceptions(math.inf, (-9.0, 0.0)),
        one_split(Feature("x", missing_values=(-9.0, 0.0)), threshold=5),
    ):
        assert live(dialect).predictions(model, column_type, cells) == [2, 2, 1]


@pytest.mark.parametrize("is_missing", [False, True])
def test_a_code_with_a_fraction_is_found_among_32_bit_floats(is_missing):
    model = with_exceptions(5.0, (-0.7,), float32_as_written=True)
    if is_missing:
        model = one_split(Feature("x", missing_values=(-0.7,), float32_as_written=True), threshold=5.0)
    assert live("duckdb").predictions(model, "FLOAT", ["-0.7", "-0.6"], "typed view") == [2, 1]
    assert model.predict(np.array([[-0.7], [-0.6]], np.float32)).tolist() == [2, 1]

    widened = replace(model, features=(replace(model.features[0], float32_as_written=False),))
    with pytest.raises(tree2code.Tree2CodeError, match="has 32 bits"):
        live("duckdb").predictions(widened, "FLOAT", ["-0.7"], "typed view")
