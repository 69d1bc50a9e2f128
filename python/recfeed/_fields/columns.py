"""The field that gives one feature of an Example."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfeed._fields.field import Described, Description, Field, Outputs, encode_key, integer_range
from recfeed._fields.rows import Rows, keep, keep_offsets
from recfeed._fields.schema import (
    Feature,
    Ragged,
    StepsFeature,
    default_values,
    is_ragged,
    item_shape,
)

Values = NDArray[Any] | Ragged

_STRING_OVERHEAD = 64  # A string's size in C, its Python object and two pointers to that.


class ColumnField(Field):
    """One feature, as an array of the type and shape that `feature` asks for."""

    def __init__(self, key: str, feature: Feature) -> None:
        self.key = key
        self.ragged = is_ragged(feature)
        self.shape = item_shape(feature)
        self.count = math.prod(self.shape)
        self.strings = feature.dtype == "bytes"
        self.dtype = np.dtype(object if self.strings else feature.dtype)
        raw = feature.raw or bool(feature.encoding and not self.strings)
        # C has no 16-bit float.
        self.stored = np.dtype("f4") if self.dtype == "f2" and not raw else self.dtype
        self.raw_bools = raw and self.dtype == "?"
        kind = "raw" if raw else {"O": "strings", "f": "floats"}.get(self.dtype.kind)
        default = default_values(feature)
        self.description = Description(
            "encoded column" if feature.encoding else "column",
            (encode_key(key),),
            type=kind or "integers",
            item_size=self.stored.itemsize,
            count=self.count,
            step_items=math.prod(self.shape if self.ragged else self.shape[1:]),
            steps_as_strings=isinstance(feature, StepsFeature),
            any_count=self.ragged,
            integer_range=integer_range(self.dtype),
            default=None if default is None else self._encode(default),
            default_count=0 if default is None else default.size,
            encoding=feature.encoding,
            dtype=feature.dtype.encode(),
            sides=np.array(
                [-1 if side is None else side for side in feature.shape], "i8"
            ).tobytes(),
        )

    def _encode(self, values: NDArray[Any]) -> bytes:
        if self.strings:
            return b"".join(len(string).to_bytes(8, "little") + string for string in values.flat)
        return values.astype(self.stored).tobytes()

    def _items(self, items: Any) -> NDArray[Any]:
        if self.strings:
            return np.fromiter(items, object, len(items))
        numbers = np.frombuffer(items, self.stored)
        if self.raw_bools:  # Any byte but 0 is True, and NumPy counts on that being 1.
            np.minimum(numbers.view("u1"), 1, out=numbers.view("u1"))
        return numbers if self.stored is self.dtype else numbers.astype(self.dtype)

    def of_batch(self, outputs: Outputs, rows: Rows) -> Values:
        [output] = outputs
        if not (self.ragged or self.strings):
            return keep(self._items(output).reshape(rows.raw_count, *self.shape), rows)
        items, offsets = self._items(output[0]), np.frombuffer(output[1], np.int64)
        if self.ragged:
            return Ragged(items.reshape(-1, *self.shape), keep_offsets(offsets, rows) // self.count)
        if len(items) == len(rows.indices) * self.count:
            return items.reshape(len(rows.indices), *self.shape)
        filled = np.full((rows.raw_count, self.count), b"", object)
        filled[np.diff(offsets) > 0] = items.reshape(-1, self.count)
        return filled.reshape(rows.raw_count, *self.shape)

    def of_row(self, outputs: Outputs, position: int) -> Any:
        [output] = outputs
        items = self._items(output[0] if self.ragged or self.strings else output)
        shaped = items.reshape(-1, *self.shape) if self.ragged else items.reshape(self.shape)
        return shaped.tolist() if self.strings else shaped

    def varying_bytes(self, described: Described) -> int:
        if not (self.ragged or self.strings):
            return 0
        kind, count, string_bytes = described.get(self.key, ("", 0, 0))
        raw = kind == "bytes" and not self.strings
        item = _STRING_OVERHEAD if self.strings else 0 if raw else self.stored.itemsize
        return 16 + string_bytes + count * item


class DecodedSizeField(Field):
    """The number of strings that an encoded feature decodes to, and the bytes in all its items."""

    def __init__(self, key: str, feature: Feature) -> None:
        column = ColumnField(key, feature).description
        assert column
        self.description = replace(column, kind="decoded size")

    def of_row(self, outputs: Outputs, position: int) -> Any:
        return np.frombuffer(outputs[0], np.uint64).tolist()
