"""JSON text, against the standard library's."""

import json
import random

import msgspec
import pytest

from tree2code.ir.json_text import ascii_string, checksum, parse_json


def test_a_string_is_escaped_as_the_standard_library_does():
    rng = random.Random(0)
    for top in (0x100, 0x10000, 0x110000):
        text = "".join(chr(rng.randrange(top)) for _ in range(2000))
        assert ascii_string(text) == json.dumps(text)


def test_nan_and_infinity_are_read_as_numbers_but_not_inside_text():
    text = r'{"NaN": [NaN, -Infinity, Infinity, 0.0, 0E0, 1.5E-3, 7], "a\\": NaN, "b": "\" NaN Infinity"}'
    assert repr(parse_json(text)) == repr(parse_json(text.encode())) == repr(json.loads(text))
    with pytest.raises(msgspec.DecodeError):
        parse_json(text[:-1])


def test_a_checksum_ignores_only_what_json_tools_change():
    assert checksum({"a": [1, -0.0], "b": None}) == checksum({"b": None, "a": [1.0, 0]})
    assert len({checksum(value) for value in (1, True, "1", [1], 1 + 2**-52)}) == 5
