"""Writes a record's values as strict JSON, losing nothing, and a piece at a time."""

import json
import math
from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from recfeed._cli.showing.values import Array, Values, dtype_name, header_of, names_of, text_of
from recfeed._datasets.record_set import Record

_NUMBERS_AT_ONCE = 1 << 16
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

_Pieces = Iterable[str]


def pieces(record: Record, values: Values) -> Iterator[str]:
    path, position, offset = record.place
    facts = {"position": position, "path": path, "offset": offset, "bytes": len(record.payload)}
    features = (
        (key, _feature(array, values.class_names.get(key)))
        for key, array in values.features.items()
    )
    lists = ((key, _joined("[]", map(_feature, steps))) for key, steps in values.lists.items())
    members = [("features", _object(features)), ("feature_lists", _object(lists))]
    yield from _object([*_members(facts), *members])


def _feature(array: Array | None, classes: list[str] | None = None) -> _Pieces:
    if array is None:
        return ["null"]
    members = _members({"dtype": dtype_name(array), "shape": array.shape})
    members.append(("values", _nested(array)))
    if (names := names_of(array, classes)) is not None:
        members += _members({"names": names.tolist()})
    return _object(members)


def _nested(array: Array) -> _Pieces:
    at_once = 1 if array.dtype == object else _NUMBERS_AT_ONCE
    if array.size <= at_once:
        return [json.dumps(_plain(array), default=_string, allow_nan=False)]
    if not (rows := at_once // math.prod(array.shape[1:])):
        return _joined("[]", map(_nested, array))
    runs = ("".join(_nested(array[at : at + rows]))[1:-1] for at in range(0, len(array), rows))
    return _joined("[]", ([run] for run in runs))


def _plain(array: Array) -> Any:
    if array.dtype.kind != "f":
        return array.tolist()
    # By way of text, float32's 0.1 stays 0.1, and does not become 0.10000000149011612.
    texts = array.ravel().astype(str).tolist()
    numbers = [_NOT_FINITE.get(text) or float(text) for text in texts]
    return np.array(numbers, object).reshape(array.shape).tolist()


def _string(string: bytes) -> str | dict[str, Any]:
    image = header_of(string)
    if not image and (text := text_of(string)) is not None:
        return text
    facts: dict[str, Any] = {"bytes": len(string)}
    if image:
        facts |= {"format": image.format, "width": image.width, "height": image.height}
    return facts | {"base64": b64encode(string).decode()}


def _members(facts: dict[str, Any]) -> list[tuple[str, _Pieces]]:
    return [
        (key, [json.dumps(_unicode(value) if isinstance(value, str) else value)])
        for key, value in facts.items()
    ]


def _object(members: Iterable[tuple[str, _Pieces]]) -> _Pieces:
    return _joined("{}", (chain([json.dumps(_unicode(key)), ": "], its) for key, its in members))


def _unicode(name: str) -> str:
    """A name that was not UTF-8 has lone surrogates, which strict parsers of JSON refuse."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _joined(brackets: str, items: Iterable[_Pieces]) -> Iterator[str]:
    yield brackets[0]
    for number, item in enumerate(items):
        yield ", " if number else ""
        yield from item
    yield brackets[1]
