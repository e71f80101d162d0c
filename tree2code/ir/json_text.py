"""Reads and writes JSON text, and computes the checksums of model files."""

import hashlib
import math
import re
from typing import Any

import msgspec
import numpy as np

from tree2code.errors import Tree2CodeError

_NEEDS_ESCAPE = re.compile(r'["\\]|[^ -~]')
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\b": "\\b", "\f": "\\f", "\n": "\\n", "\r": "\\r", "\t": "\\t"}

# Strict JSON has no NaN or Infinity, so each is swapped for a stand-in. Strings are matched only to be skipped.
_STRING_OR_NON_FINITE = re.compile(rb'"(?:[^"\\]|\\.)*+"|NaN|Infinity')
_NAN_AS_A_NUMBER = "0.0e-999"  # no program writes zero so
_STAND_INS = {b"NaN": _NAN_AS_A_NUMBER.encode(), b"Infinity": b"1e999"}


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.size:
        # A forest has a million rows. As tuples they cost the garbage collector far less than as lists.
        return list(zip(*value.T.tolist(), strict=True))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not plain data")


_ENCODER = msgspec.json.Encoder(enc_hook=_from_numpy)


def as_json(data: Any) -> bytes:
    """Return compact JSON for a part of a model, which may hold structs and NumPy arrays."""
    try:
        return _ENCODER.encode(data)
    except (TypeError, UnicodeEncodeError) as error:
        raise Tree2CodeError(f"The model cannot be saved ({error}). Rename that column or label.") from error


def parse_json(content: bytes | str) -> Any:
    """Return the data in JSON text. It may hold NaN and Infinity, which XGBoost writes and strict JSON lacks."""
    try:
        return msgspec.json.decode(content)
    except msgspec.DecodeError:
        encoded = content.encode() if isinstance(content, str) else content
        strict = _STRING_OR_NON_FINITE.sub(lambda match: _STAND_INS.get(match[0], match[0]), encoded)
        return msgspec.json.Decoder(float_hook=_float_or_nan).decode(strict)


def _float_or_nan(text: str) -> float:
    return math.nan if text == _NAN_AS_A_NUMBER else float(text)


def ascii_string(text: str) -> str:
    """Return the text as a JSON string in which all but printable ASCII is escaped."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(match: re.Match[str]) -> str:
    if match[0] in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[match[0]]
    code_units = match[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).split()  # two for an emoji, else one
    return "".join(f"\\u{code_unit}" for code_unit in code_units)


def checksum(data: Any) -> str:
    """Return the SHA-256 of data. It ignores key order, 1 against 1.0, and -0, all of which JSON tools change."""
    plain = msgspec.json.decode(as_json(data))
    return hashlib.sha256(msgspec.json.encode(_with_floats(plain), order="sorted")).hexdigest()


def _with_floats(value: Any) -> Any:
    """Return plain data with every number in it as a float."""
    if type(value) in (int, float):
        return value + 0.0  # this also makes -0.0 into 0.0
    if type(value) is list:
        return [_with_floats(item) for item in value]
    if type(value) is dict:
        return {key: _with_floats(item) for key, item in value.items()}
    return value
