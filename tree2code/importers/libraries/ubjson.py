"""A reader of Universal Binary JSON, as far as XGBoost writes it.

Each value opens with a byte for its type: `i` a small integer, `d` a float32, `S` a string, `[` an array, `{` an
object. A container may then declare the type of its items with `$`, and their number with `#`. So these bytes are the
array [7, 9]:

    [  $ i  # i 2  7 9
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

_NUMBER_TYPES = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_INTEGER_MARKERS = b"iUIlL"
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_DEEPEST_NESTING = 32


def loads(content: bytes) -> Any:
    """Return the value that the bytes hold, with its typed arrays as NumPy arrays. Damage raises ValueError."""
    return _UbjsonParser(content).read_value(depth=0)


class _UbjsonParser:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._offset = 0

    def read_value(self, depth: int) -> Any:
        """Read the next value, which lies inside `depth` containers."""
        marker = self._take(1)
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker in _NUMBER_TYPES:
            return self._read_numbers(marker, 1)[0].item()
        if marker == b"S":
            return self._read_text()
        if marker not in b"[{" or depth > _DEEPEST_NESTING:
            raise ValueError(f"byte {self._offset:,} makes no sense")

        item_type = self._take(1) if self._accept(b"$") else None
        count = self._read_length() if self._accept(b"#") else None
        if item_type is not None:
            if item_type not in _NUMBER_TYPES or count is None:
                raise ValueError(f"the array at byte {self._offset:,} has no type or length")
            return self._read_numbers(item_type, count)
        if marker == b"[":
            return [self.read_value(depth + 1) for _ in self._items(count, b"]")]
        return {self._read_text(): self.read_value(depth + 1) for _ in self._items(count, b"}")}

    def _items(self, count: int | None, end_marker: bytes) -> Iterator[object]:
        """Yield once before each item of a container: `count` times, or without a count until its end marker."""
        if count is not None:
            yield from range(count)
        else:
            while not self._accept(end_marker):
                yield None

    def _take(self, size: int) -> bytes:
        start = self._offset
        self._offset += size
        if self._offset > len(self._content):
            raise ValueError("it is cut short")
        return self._content[start : self._offset]

    def _accept(self, marker: bytes) -> bool:
        """Pass over the marker if it comes next, and return whether it did."""
        if not self._content.startswith(marker, self._offset):
            return False
        self._offset += 1
        return True

    def _read_numbers(self, marker: bytes, count: int) -> Any:
        dtype = np.dtype(_NUMBER_TYPES[marker])
        return np.frombuffer(self._take(count * dtype.itemsize), dtype)

    def _read_length(self) -> int:
        marker = self._take(1)
        if marker in _INTEGER_MARKERS:
            length = int(self._read_numbers(marker, 1)[0])
            if length >= 0:
                return length
        raise ValueError(f"byte {self._offset:,} is not a length")

    def _read_text(self) -> str:
        return self._take(self._read_length()).decode()
