"""Literals that an engine reads as exactly one float64."""

import math
from decimal import Context, Decimal

_DECIMALS = Context(prec=28)  # not the caller's, which may be set to anything


def with_exponent(value: float) -> str:
    """For engines that round correctly, but take a literal without an exponent as a decimal."""
    short = repr(value)
    if math.isinf(value):
        return f"CAST('{short}' AS DOUBLE)"
    return short if "e" in short else short.removesuffix(".0") + "e0"


def for_sqlite(value: float) -> str:
    """SQLite rounds twice, so it can misread a decimal that lies almost midway between two floats.

    Seventeen digits are never that close. Some versions also lose bits at very large exponents.
    """
    short, size = repr(value), abs(value)
    if math.isinf(value):
        return short.replace("inf", "9e999")
    if not size or (1e-10 < size < 1e15 and _floats_away(short, value) < 0.49):
        return short
    exact = f"{value:.16e}" if 1e-80 < size < 1e100 else _by_powers_of_two(value)
    return exact if exact == short else f"{exact} /* {short} */"


def _floats_away(text: str, value: float) -> float:
    error = float(_DECIMALS.subtract(Decimal(text), Decimal.from_float(value)))
    return abs(error) / math.ulp(math.nextafter(value, 0.0))


def _by_powers_of_two(value: float) -> str:
    fraction, exponent = math.frexp(value)
    whole_steps, rest = divmod(abs(exponent - 53), 62)
    operator = " * " if exponent > 53 else " / "
    powers = [f"(1 << {bits})" for bits in [*[62] * whole_steps, rest]]
    return "(" + operator.join([f"CAST({int(fraction * 2**53)} AS REAL)", *powers]) + ")"
