"""Prints a command's results, as lines for people or as one JSON object."""

import json
import logging
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from recfeed._base.errors import Error
from recfeed._cli import terminal
from recfeed._images.decode import StoredImage

# The library's messages name its arguments, which are shown as the flags of the same names.
_ARGUMENT = re.compile(
    r"\b(max_pixels|max_scans|max_record_bytes|memory_limit|batch_size|image_key|image_shape|label_key|split(?==))"
    r"(=(?=[\d(]))?=?"
)
_MOST_KEPT_BY_RECORD = 1000
_MOST_LISTED_IN_MEMORY = 16 << 20
_CHANNELS = {1: "grey", 3: "colour", 4: "with alpha"}
_JSON_START = '{"faults": ['


class _Warnings(logging.Handler):
    """Prints each warning and keeps it for JSON, with a cap on those about single records."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[str, None] = {}
        self._by_record = 0
        self.count = 0

    def emit(self, record: logging.LogRecord) -> None:
        # Commands list every bad sample themselves, and some open their source twice.
        if hasattr(record, "passed_over") or (message := record.getMessage()) in self.kept:
            return
        self.count += 1
        if by_record := hasattr(record, "by_record"):
            self._by_record += 1
        if not by_record or self._by_record <= _MOST_KEPT_BY_RECORD:
            self.kept[message] = None
        terminal.complain(f"warning: {message}")


class Report:
    """Collects a command's results, warnings and faults, and prints them."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._facts: dict[str, Any] = {}
        self._list: IO[str] | None = None
        self._listed = 0
        self.warnings = _Warnings()
        self.fault_count = 0

    def add(self, *lines: str, **facts: Any) -> None:
        """Adds one result: `lines` for people, and `facts` for JSON."""
        self._facts |= facts
        if not self._as_json:
            for line in lines:
                terminal.say(line)

    def start_list(self, key: str) -> None:
        """Begins the one JSON list that may not fit in memory. It waits for the last fault."""
        if self._as_json:
            self._list = tempfile.SpooledTemporaryFile(_MOST_LISTED_IN_MEMORY, "w+")  # noqa: SIM115
            self._list.write(f"  {json.dumps(key)}: [")

    def add_to_list(self, lines: Iterable[str], json_pieces: Iterable[str]) -> None:
        """Only the one of the two that is needed is iterated."""
        if self._list is None:
            for line in lines:
                terminal.say(line)
            return
        self._list.write(",\n    " if self._listed else "\n    ")
        for piece in json_pieces:
            self._list.write(piece)
        self._listed += 1

    def fault(self, error: Error) -> None:
        """A fault is printed at once, since there may be millions."""
        if self._as_json:
            place = {"path": error.path, "record": error.record, "offset": error.offset}
            fields = place | {"kind": type(error).__name__, "reason": _reason(error)}
            terminal.say(f"{'  ,' if self.fault_count else _JSON_START} {json.dumps(fields)}")
        else:
            terminal.say(_describe(error))
        self.fault_count += 1

    def finish(self) -> None:
        if self._as_json:
            terminal.say(f"{'' if self.fault_count else _JSON_START}],")
            if self._list is not None:
                with self._list as listed:
                    listed.write("\n  ],\n")
                    listed.seek(0)
                    terminal.copy_json(iter(partial(listed.read, 1 << 20), ""))
            warnings = list(self.warnings.kept)
            if more := self.warnings.count - len(warnings):
                warnings.append(f"{counted(more, 'more warning')} went to stderr")
            facts = {"warnings": warnings} | self._facts
            for line in json.dumps(facts, indent=2).splitlines()[1:]:
                terminal.say(line)

    def fail(self, error: Exception) -> None:
        terminal.complain(_describe(error))
        self._facts = {"error": _describe(error)}
        if self._list is not None:
            with suppress(OSError):
                self._list.close()
            self._list = None
        with suppress(OSError):  # The failure may be in stdout itself.
            self.finish()


def _reason(error: Error) -> str:
    def as_flag(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-")
        return f"{flag} " if match[2] else flag

    return _ARGUMENT.sub(as_flag, error.reason)


def _describe(error: Exception) -> str:
    if isinstance(error, Error):
        return str(Error(_reason(error), error.path, error.record, error.offset))
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or "out of memory"


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("s", "ch")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def byte_size(count: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def files(paths: Sequence[str]) -> str:
    return paths[0] + (f" and {counted(len(paths) - 1, 'more file')}" if len(paths) > 1 else "")


def row(title: str, text: str) -> str:
    return f"{title:<17}{text}"


def rows(title: str, lines: Iterable[str]) -> list[str]:
    return [row("" if number else title, line) for number, line in enumerate(lines)]


def image_kind(image: StoredImage) -> str:
    return f"{image.format} {_CHANNELS[image.channels]}"


def value_range(
    values: ArrayLike, show: Callable[[float], str] = "{:,.0f}".format
) -> tuple[str, dict[str, float] | None]:
    array = np.asarray(values)
    if not array.size:
        return "none", None
    low, middle, high = array.min().item(), np.median(array).item(), array.max().item()
    text = show(low) if low == high else f"{show(low)} to {show(high)} (median {show(middle)})"
    return text, {"min": low, "median": middle, "max": high}
