"""MXNet's .lst files, whose lines are an index, one or more labels, and a relative path."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from recfeed._errors import FormatError
from recfeed._paths import PathLike


class Entry(NamedTuple):
    index: int  # type: ignore[assignment]
    labels: tuple[float, ...]
    path: str  # As written, backslashes included.


def read(path: PathLike) -> Iterator[Entry]:
    """Accepts any line ending, a byte order mark, blank lines, and spaces in place of tabs.

    Raises:
        FormatError: A line is not an entry. The message has its number.
    """
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(map(str.strip, file), start=1):
            if not line:
                continue
            try:
                entry = _parse(line)
            except ValueError:
                reason = f"line {number} is not an index, labels and a path: {line[:80]!r}"
                raise FormatError(reason, os.fsdecode(path)) from None
            yield entry


def _parse(line: str) -> Entry:
    head, _, path = line.rpartition("\t")
    numbers = head.split()
    if len(numbers) < 2:
        # No tab marks the path, so it starts at the first word that is not a number, or the last.
        words = line.split()
        count = next((i for i, word in enumerate(words) if not _is_number(word)), len(words) - 1)
        *numbers, path = line.split(maxsplit=count)
    index, first, *others = numbers
    return Entry(int(index), (float(first), *map(float, others)), path.strip())


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
