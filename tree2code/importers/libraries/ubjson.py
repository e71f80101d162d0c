"""Universal Binary JSON, as far as XGBoost writes it."""

from typing import Any

import numpy as np

_NUMBERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_DEEPEST = 32


def loads(content: bytes) -> Any:
    """Raises ValueError on damage. Typed arrays come back as NumPy arrays."""
    return _Reader(content).value(0)


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def value(self, depth: int) -> Any:
        marker = self._take(1)
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker in _NUMBERS:
            return self._numbers(marker, 1)[0].item()
        if marker == b"S":
            return self._text()
        if marker not in b"[{" or depth > _DEEPEST:
            raise ValueError(f"byte {self._at:,} makes no sense")
        kind = self._take(1) if self._skip(b"$") else None
        count = self._length() if self._skip(b"#") else None
        if kind is not None:
            if kind not in _NUMBERS or count is None:
                raise ValueError(f"the array at byte {self._at:,} has no type or length")
            return self._numbers(kind, count)
        items: list[Any] = []
        while not self._skip(b"]" if marker == b"[" else b"}") if count is None else len(items) < count:
            items.append(self.value(depth + 1) if marker == b"[" else (self._text(), self.value(depth + 1)))
        return items if marker == b"[" else dict(items)

    def _take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._content):
            raise ValueError("it is cut short")
        return self._content[start : self._at]

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._at)
        self._at += found
        return found

    def _numbers(self, marker: bytes, count: int) -> Any:
        dtype = np.dtype(_NUMBERS[marker])
        return np.frombuffer(self._take(count * dtype.itemsize), dtype)

    def _length(self) -> int:
        marker = self._take(1)
        if marker not in b"iUIlL" or (length := int(self._numbers(marker, 1)[0])) < 0:
            raise ValueError(f"byte {self._at:,} is not a length")
        return length

    def _text(self) -> str:
        return self._take(self._length()).decode()
