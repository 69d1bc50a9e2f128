"""Turns a record of any kind into named values."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import Error, placed
from recfeed._base.log import logger
from recfeed._cli.contents.parts import Contents
from recfeed._datasets.options import MAX_NESTING
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._fields.parsers import example_parser
from recfeed._fields.schema import Feature
from recfeed._images.decode import StoredImage, describe_image, starts_like_image

Array = NDArray[Any]  # Byte strings are objects.

_MOST_NAMED = 20


class Values(NamedTuple):
    """What one record holds."""

    features: dict[str, Array]
    lists: dict[str, list[Array | None]]  # A step with no kind is None.
    class_names: dict[str, list[str]]


class Unpacker:
    """Gives the features that --features matches, with their declared types unless --stored."""

    def __init__(self, data: RecordSet, contents: Contents, options: Namespace) -> None:
        self._contents = contents
        self._patterns: Sequence[str] | None = options.features
        self._unmatched = dict.fromkeys(self._patterns or ())
        self._others: dict[str, None] = {}  # Some of the names that no pattern matched.
        self._class_names = contents.class_names(data)
        declared = contents.declared.schema if contents.declared and not options.stored else {}
        # With a parser for each, a feature that does not fit spoils no other.
        self._parsers: dict[str, Callable[[bytes], dict[str, Any]]] = {
            key: example_parser({key: feature}, MAX_NESTING, options.max_record_bytes)
            for key, feature in declared.items()
            if isinstance(feature, Feature)
        }

    def unpack(self, record: Record) -> tuple[Values, list[Error]]:
        """Whatever cannot be parsed is given as it is stored, beside its fault."""
        try:
            features, lists = self._contents.values(record)
        except Error as error:
            whole = Values({"payload": _array(record.payload)}, {}, {})
            return whole, [placed(error, *record.place)]
        values, faults = Values({}, {}, self._class_names), []
        for key in filter(self._is_wanted, sorted(features)):
            value = features[key]
            try:
                if parse := self._parsers.get(key):
                    value = parse(record.payload)[key]
            except Error as error:
                faults.append(placed(error, *record.place))
            values.features[key] = _array(value)
        for key in filter(self._is_wanted, sorted(lists)):
            values.lists[key] = [None if step is None else _array(step) for step in lists[key]]
        return values, faults

    def warn_of_unmatched(self) -> None:
        others = f"; they have {', '.join(map(repr, self._others))}" if self._others else ""
        more = " and more" if len(self._others) == _MOST_NAMED else ""
        for pattern in self._unmatched:
            logger.warning("no feature of these records matches %r%s%s", pattern, others, more)

    def _is_wanted(self, key: str) -> bool:
        if self._patterns is None:
            return True
        matches = [p for p in self._patterns if key == p or fnmatchcase(key, p)]
        for pattern in matches:
            self._unmatched.pop(pattern, None)
        if not matches and len(self._others) < _MOST_NAMED:
            self._others[key] = None
        return bool(matches)


def dtype_name(array: Array) -> str:
    return "bytes" if array.dtype == object else str(array.dtype.name)


def names_of(labels: Array, classes: list[str] | None) -> Array | None:
    """The name of each label's class, or None for a label that has none."""
    if not classes or labels.dtype.kind not in "iuf":
        return None
    known = (labels >= 0) & (labels < len(classes)) & (labels == np.floor(labels))
    names: Array = np.array([*classes, None], object)
    return np.asarray(names[np.where(known, labels, len(classes)).astype(np.int64)], object)


def header_of(string: bytes) -> StoredImage | None:
    with suppress(Error):
        return describe_image(string) if starts_like_image(string) else None
    return None


def text_of(string: bytes) -> str | None:
    try:
        return string.decode()
    except UnicodeDecodeError:
        return None


def _array(value: object) -> Array:
    return np.array(value, object) if isinstance(value, bytes | list) else np.asarray(value)
