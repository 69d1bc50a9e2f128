"""MXNet's .lst files, whose lines are an index, one or more labels, and a relative path."""

import csv
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import FormatError
from recfeed._datasets.discovery import PathLike, local

_WIDE = 256  # The characters from which NumPy parses a line faster than Python.
_BLANK = re.compile(r"[\s,;]*")
_EXCEL_HINT = re.compile(r'"?sep=.?"?', re.IGNORECASE)
_FILE_SUFFIX = re.compile(r'\.\w+["\s,;]*$')
_FIRST_SEPARATOR = re.compile(r'"?[\d.]+"? *([,;])')  # the comma of "7,1,a.jpg"
_PLAIN_PATH = re.compile(r' *("[^"]+"|[^"]+)')
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")  # "1,234"


class Entry(NamedTuple):
    """One line of a list."""

    index: int  # type: ignore[assignment]
    labels: tuple[float, ...] | NDArray[np.float64]
    path: str  # As written, backslashes included.


def read(path: PathLike) -> Iterator[Entry]:
    """Accepts what editors and spreadsheets save: see "Lists" in docs/command-line.md.

    Raises:
        FormatError: A line is not an entry. The message has its number.
    """
    with open(local(path, "a list"), "rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    with open(path, encoding=encoding, errors="surrogateescape") as file:
        usual_gaps = None
        lines = (
            (number, line)
            for number, line in enumerate(map(str.rstrip, file), start=1)
            if not (_BLANK.fullmatch(line) or _EXCEL_HINT.fullmatch(line))
        )
        for earlier, (number, line) in enumerate(lines):
            try:
                entry, gaps = _parse_wide(line) or (_parse(line.lstrip()), _gaps(line))
            except (ValueError, csv.Error):
                if not earlier and _is_heading(line):
                    continue
                reason = f"line {number} is not an index, labels and a path: {line[:80]!r}"
                raise FormatError(reason, os.fsdecode(path)) from None
            # Doubled tabs on every line only align it. On some, a label is missing.
            if usual_gaps not in (None, gaps):
                reason = f"line {number} and the first differ in their empty cells: {line[:80]!r}"
                raise FormatError(reason, os.fsdecode(path))
            usual_gaps = gaps
            yield entry


def _gaps(line: str) -> list[int]:
    return [place for place, cell in enumerate(line.split("\t")) if not cell.strip(' "')]


def _parse_wide(line: str) -> tuple[Entry, list[int]] | None:
    """The entry of a long line of plain numbers, which has no gaps. None for any other line."""
    if len(line) < _WIDE:
        return None
    line = line.lstrip(" ")
    found = _FIRST_SEPARATOR.match(line)
    separator = "\t" if "\t" in line else found[1] if found else " "
    index, _, rest = line.rstrip(separator + " ").partition(separator)
    numbers, _, path = rest.rpartition(separator)
    if not (numbers.strip() and _PLAIN_PATH.fullmatch(path)):
        return None
    try:
        between = separator if separator in numbers else " "
        labels = np.loadtxt([numbers], delimiter=between, comments=None, ndmin=1)
        return Entry(_index(index), labels, path.strip(' "')), []
    except ValueError:
        return None


def _index(word: str) -> int:
    return int(re.sub(r"[.,]0*$", "", word))


def _is_heading(line: str) -> bool:
    cells = re.split(r"[\t,;]" if re.search(r"[\t,;]", line) else " +", line)
    # pandas leaves the first heading empty, and may number the others.
    has_values = cells[0] and any(_is_number(cell.strip(' "')) for cell in cells)
    return not (has_values or _FILE_SUFFIX.search(line))


def _parse(line: str) -> Entry:
    index, first, *others, path = _cells(line)
    return Entry(_index(index), tuple(map(_number, [first, *others])), path)


def _cells(line: str) -> list[str]:
    if "\t" not in line and (separator := _FIRST_SEPARATOR.match(line)):
        return _split(line.rstrip(",; "), separator[1])
    *head, path = _split(line, "\t")
    numbers = " ".join(head).split()
    if len(numbers) >= 2:
        return [*numbers, path]
    # No tab marks the path, so it starts at the first word that is not a number, or the last.
    words = line.split()
    count = next((i for i, word in enumerate(words) if not _is_number(word)), len(words) - 1)
    return line.split(maxsplit=count)


def _split(line: str, separator: str) -> list[str]:
    [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _number(word: str) -> float:
    """A comma is taken for a decimal point, unless it might as well mark thousands."""
    return float(word if _THOUSANDS.fullmatch(word) else word.replace(",", "."))


def _is_number(word: str) -> bool:
    try:
        _number(word)
    except ValueError:
        return False
    return True
