"""Fetched bytes, kept in the pieces in which they came."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate


class Pieces:
    """Joining megabytes would copy them, and fault in fresh pages for the copy."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = list(pieces)
        self._starts = list(accumulate(map(len, self._pieces), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def at(self, offset: int) -> memoryview:
        """The bytes from `offset` to the end of its piece."""
        number = bisect_right(self._starts, offset) - 1
        return memoryview(self._pieces[number])[offset - self._starts[number] :]

    def __bytes__(self) -> bytes:
        return b"".join(self._pieces)
