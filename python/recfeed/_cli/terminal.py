"""Prints all of the command's output, escaping any control characters from the data."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from typing import NoReturn, TextIO, TypeVar

from tqdm import tqdm

_T = TypeVar("_T")


def prepare() -> None:
    # Python has no stream for a descriptor that was closed.
    sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(line: str) -> None:
    _write(sys.stdout, printable(line) + "\n")


def copy_json(pieces: Iterable[str]) -> None:
    """JSON has escaped its control characters itself."""
    for piece in pieces:
        _write(sys.stdout, piece)


def complain(line: str) -> None:
    _write(sys.stderr, f"recfeed: {printable(line)}\n")


def flush() -> None:
    _write(sys.stdout, "")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _write(stream: TextIO, text: str) -> None:
    try:
        with tqdm.external_write_mode(stream):
            stream.write(text)
            stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # When nobody is reading any more, the work and its exit status still matter.
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise


def bar(title: str, total: int | None = None) -> "tqdm[NoReturn]":
    """A progress bar, shown only if stderr is a terminal."""
    return tqdm(desc=title, total=total, leave=False, unit=" records", disable=None)


def progress(items: Iterable[_T], title: str, total: int | None) -> Iterator[_T]:
    with bar(title, total) as shown:
        for item in items:
            yield item
            shown.update()
