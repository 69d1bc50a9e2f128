"""Lays a record's values out for a person."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from recfeed._cli.report import byte_size, counted, image_kind
from recfeed._cli.showing.values import Array, Values, dtype_name, header_of, names_of, text_of
from recfeed._cli.terminal import printable
from recfeed._datasets.record_set import Record

_WIDTH = 100
_MOST_KEY_WIDTH = 44
_MOST_NUMBERS, _MOST_LETTERS, _MOST_BYTES = 32, 200, 24
_ENDS = 3  # How many items are shown at each end of a long list.
_NUMBERS_AT_ENDS = 4  # So that a row of up to eight, such as an action, is whole.
_INDENT = " " * 6


def lines(record: Record, values: Values, *, full: bool) -> Iterator[str]:
    path, position, offset = record.place
    where = f"{path}, offset {offset}" if offset is not None else path
    yield f"record {position} ({byte_size(len(record.payload))}; {where})"
    entries = [
        (printable(key), *_feature(array, values.class_names.get(key), full))
        for key, array in values.features.items()
    ]
    entries += [(printable(key), *_feature_list(its, full)) for key, its in values.lists.items()]
    key_width = min(max((len(key) for key, _, _ in entries), default=0), _MOST_KEY_WIDTH)
    kind_width = max((len(kind) for _, kind, _ in entries), default=0)
    for key, kind, body in entries:
        head = f"  {key:<{key_width}}  {kind:<{kind_width}}"
        if len(body) == 1:
            yield f"{head}  {body[0]}"
        else:
            yield head.rstrip()
            yield from (_INDENT + line for line in body if line)
    yield ""


def _feature(array: Array, classes: list[str] | None, full: bool) -> tuple[str, list[str]]:
    array = array.reshape(()) if array.shape == (1,) else array
    kind = dtype_name(array) + (f" {array.shape}" if array.ndim else "")
    body = _body(array, full)
    if (names := names_of(array, classes)) is not None and names.size:
        shown = _shortened(names.size, lambda n: repr(names.flat[n]), full)
        body[-1] += f" ({', '.join(shown)})"
    return kind, body


def _feature_list(steps: list[Array | None], full: bool) -> tuple[str, list[str]]:
    def step(number: int) -> str:
        array = steps[number]
        text = "nothing" if array is None else " ".join(map(str.strip, _body(array, full)))
        return f"{number}: {text}"

    dtypes = dict.fromkeys(dtype_name(array) for array in steps if array is not None)
    return ", ".join([*dtypes, counted(len(steps), "step")]), _shortened(len(steps), step, full)


def _body(array: Array, full: bool) -> list[str]:
    if array.dtype != object:
        return _numbers(array, full)
    strings, show = array.ravel(), partial(_string, full=full)
    if len(strings) <= 1:
        return [*map(show, strings)] or ["[]"]
    if all(string == strings[0] for string in strings):
        return [f"{len(strings):,} x {show(strings[0])}"]
    return _shortened(len(strings), lambda n: f"[{n}] {show(strings[n])}", full)


def _numbers(array: Array, full: bool) -> list[str]:
    return np.array2string(
        array,
        max_line_width=_WIDTH - len(_INDENT),
        separator=", ",
        threshold=sys.maxsize if full else _MOST_NUMBERS,
        edgeitems=_NUMBERS_AT_ENDS,
        formatter={"all": str, "float": str if full else "{:.6g}".format},
    ).splitlines()


def _string(string: bytes, full: bool) -> str:
    size = byte_size(len(string))
    if image := header_of(string):
        return f"<{image_kind(image)}, {image.width} x {image.height}, {size}>"
    text = text_of(string)
    whole, most = (string, _MOST_BYTES) if text is None or "\0" in text else (text, _MOST_LETTERS)
    return repr(whole) if full or len(whole) <= most else f"{whole[:most]!r}... ({size})"


def _shortened(count: int, show: Callable[[int], str], full: bool) -> list[str]:
    if full or count <= 2 * _ENDS + 1:
        return [*map(show, range(count))]
    return [*map(show, range(_ENDS)), "...", *map(show, range(count - _ENDS, count))]
