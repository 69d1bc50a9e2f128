"""What a user asks of an Example's features."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recfeed._base import checks
from recfeed._fields.padding import pad_rows

_MOST_ITEMS = 1 << 32  # More than any record holds.


class Ragged(NamedTuple):
    """Rows of differing length: row i is `values[offsets[i] : offsets[i + 1]]`."""

    values: NDArray[Any]
    offsets: NDArray[np.int64]

    def to_padded(self, length: int | None = None, fill: Any = 0) -> tuple[Any, Any]:
        """The rows as one array of (N, length, ...), and a mask of (N, length).

        The mask is True where there is an item. Tensors give tensors, on the same device.

        Args:
            length: Longer rows are cut to this. By default it is the length of the longest.
            fill: What pads the shorter rows. For byte strings, 0 stands for b"".
        """
        return pad_rows(self.values, self.offsets, length, fill)


Ragged.__module__ = "recfeed"


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Feature:
    """How one feature of an Example becomes an array.

    Args:
        dtype: A NumPy type of number, or "bytes".
        shape: Of one record's values. A first side of None takes any length, and gives `Ragged`.
        default: For a record that lacks the feature. It is broadcast to the shape.
        raw: Join the feature's byte strings, and read them as little-endian `dtype`.
        encoding: Decode each of the feature's byte strings, and join the results. "zlib" inflates
            it to little-endian `dtype`, and "tensor" reads what `tf.io.serialize_tensor` wrote.
    """

    __module__ = "recfeed"

    dtype: str
    shape: tuple[int | None, ...]
    default: Any
    raw: bool
    encoding: str | None = None  # The default serves pickles from before this field existed.

    def __init__(
        self,
        dtype: DTypeLike,
        shape: int | Iterable[int | None] = (),
        default: Any = None,
        raw: bool = False,
        encoding: Literal["zlib", "tensor"] | None = None,
    ) -> None:
        vars(self).update(
            dtype=_dtype_name(dtype),
            shape=_shape(shape),
            default=default,
            raw=checks.flag("raw", raw),
            encoding=encoding,
        )
        if encoding not in (None, "zlib", "tensor"):
            raise ValueError(f'encoding must be "zlib", "tensor" or None, not {encoding!r:.80}')
        if raw and encoding:
            raise ValueError(
                f"encoding={encoding!r} gives numbers by itself, so leave out raw=True"
            )
        if raw and self.dtype == "bytes":
            raise ValueError('raw=True reads bytes as numbers, so it needs a dtype such as "uint8"')
        default_values(self)

    def _identity(self) -> tuple[object, ...]:
        default = default_values(self)
        plain_default = None if default is None else repr(default.tolist())
        return self.dtype, self.shape, self.raw, self.encoding, plain_default

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Feature) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((self.dtype, self.shape, self.raw, self.encoding))

    def __repr__(self) -> str:
        arguments = [f'"{self.dtype}"']
        if self.shape:
            arguments.append(repr(self.shape))
        if self.default is not None:
            plain = self.default.tolist() if hasattr(self.default, "tolist") else self.default
            arguments.append(f"default={_literal(plain)}")
        if self.raw:
            arguments.append("raw=True")
        if self.encoding:
            arguments.append(f'encoding="{self.encoding}"')
        return f"recfeed.Feature({', '.join(arguments)})"


class StepsFeature(Feature):
    """A feature whose first side counts steps, so that each encoded string must be just one."""


def _literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    unspeakable = isinstance(value, float) and not math.isfinite(value)
    return f'float("{value}")' if unspeakable else repr(value)


def is_ragged(feature: Feature) -> bool:
    return feature.shape[:1] == (None,)


def item_shape(feature: Feature) -> tuple[int, ...]:
    """The shape without a ragged side."""
    return tuple(side for side in feature.shape if side is not None)


def default_values(feature: Feature) -> NDArray[Any] | None:
    if feature.default is None:
        return None
    try:
        if feature.dtype == "bytes":
            given = np.array(feature.default, object)
            strings = [s.encode() if isinstance(s, str) else b"" + s for s in given.flat]
            values = np.array(strings, object).reshape(given.shape)
        else:
            given = np.asarray(feature.default)
            with np.errstate(invalid="ignore"):
                values = given.astype(feature.dtype, casting="unsafe")
            if given.dtype.kind not in "biuf" or (
                values.dtype.kind != "f" and (values != given).any()
            ):
                raise ValueError
        if is_ragged(feature):
            return values.reshape(-1, *item_shape(feature))
        if values.size == math.prod(item_shape(feature)):
            return values.reshape(item_shape(feature))
        return np.broadcast_to(values, item_shape(feature))
    except (TypeError, ValueError):
        raise ValueError(
            f"default={feature.default!r:.80} does not fit {feature.dtype} of shape {feature.shape}"
        ) from None


def _dtype_name(dtype: DTypeLike) -> str:
    if dtype is bytes or (isinstance(dtype, str) and dtype == "bytes"):
        return "bytes"
    try:
        found = np.dtype(dtype)
    except TypeError:
        found = np.dtype(object)
    if dtype is None or found.kind not in "biuf" or found.itemsize > 8 or not found.isnative:
        raise ValueError(f'dtype must be a NumPy type of number, or "bytes", not {dtype!r}')
    return found.name


def _shape(shape: int | Iterable[int | None]) -> tuple[int | None, ...]:
    sides = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    ragged = sides[:1] == (None,)
    if None in sides[1:]:
        raise ValueError(f"only the first side of a shape may be None, not as in {sides}")
    fixed = [checks.integer("a side of shape", side, int(ragged)) for side in sides[ragged:]]
    if math.prod(side or 1 for side in fixed) > _MOST_ITEMS:
        raise ValueError(f"shape {sides} is larger than any record")
    return (None, *fixed) if ragged else tuple(fixed)
