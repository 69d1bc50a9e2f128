"""How each leaf of a TFDS folder's features is stored in an Example, and so how to read it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from recfeed._datasets.tfds_leaves import Leaf
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.schema import Feature

_MOST_DEFAULT_VALUES = 1 << 20
_MODES: dict[int | None, Any] = {None: "rgb", 1: "gray", 3: "rgb", 4: "rgba"}


class Stored(NamedTuple):
    """One key of the Examples. A remark says how its values differ from those that TFDS gives."""

    key: str
    feature: Feature | ImageFeature
    remark: str


def stored_as(leaf: Leaf) -> Iterator[Stored]:
    """Raises ValueError if no record could hold the leaf."""
    if leaf.kind == "tensor" and leaf.encoding != "none" and leaf.shape.count(None) > 1:
        sides = Leaf((*leaf.path, "shape"), leaf.lengths, dtype="int64", shape=(len(leaf.shape),))
        yield from stored_as(sides)
        why = f"several of its sides vary, so it is flat, and {sides.key!r} has the shape"
        yield from stored_as(_remarked(leaf, why, path=(*leaf.path, "value"), shape=(None,)))
    elif len(leaf.lengths) > 1:
        why = "it is a sequence of sequences, so it is flat, with its ragged_row_lengths beside it"
        flat = _remarked(leaf, why, path=(*leaf.path, "ragged_flat_values"), lengths=(None,))
        yield from stored_as(flat)
        for level in range(len(leaf.lengths) - 1):
            yield Stored(f"{leaf.key}/ragged_row_lengths_{level}", Feature("int64", (None,)), "")
    else:
        yield _image(leaf) if leaf.kind in ("image", "mask") else _column(leaf)


def one_step_of(leaf: Leaf) -> Iterator[Stored]:
    """As `stored_as`, less the first side. Nothing if no record shows where a step ends."""
    has_strings = leaf.encoding != "none"  # One for each item of a sequence.
    is_plain_tensor = leaf.kind == "tensor" and not leaf.lengths and leaf.encoding != "zlib"
    if leaf.kind != "unknown" and len(leaf.lengths) == 1:
        if has_strings or leaf.kind in ("image", "mask") or None not in leaf.shape:
            yield from stored_as(replace(leaf, lengths=()))
    elif is_plain_tensor and leaf.shape and None not in leaf.shape[1:]:
        yield from stored_as(replace(leaf, shape=leaf.shape[1:]))


def _remarked(leaf: Leaf, remark: str, **changes: Any) -> Leaf:
    return replace(leaf, remark="; ".join(filter(None, [leaf.remark, remark])), **changes)


def _image(leaf: Leaf) -> Stored:
    if leaf.dtype == "float32":
        leaf = _remarked(leaf, "its four channels are the bytes of one little-endian float32")
    channels = leaf.shape[-1] if leaf.shape else None
    is_picture = leaf.kind == "image" and leaf.dtype == "uint8" and channels in _MODES
    frames: Any = (leaf.lengths[0] or "all") if leaf.lengths else None
    feature = ImageFeature(mode=_MODES[channels] if is_picture else "stored", frames=frames)
    return Stored(leaf.key, feature, leaf.remark)


def _column(leaf: Leaf) -> Stored:
    encoded = leaf.encoding != "none"
    if leaf.dtype == "bfloat16" and encoded:
        leaf = _remarked(leaf, "NumPy has no bfloat16, so these are its bits", dtype="uint16")
    elif leaf.dtype == "bfloat16":
        leaf = _remarked(leaf, "NumPy has no bfloat16, so it is float32", dtype="float32")
    shape = (*leaf.lengths, *leaf.shape)
    if None in shape[1:] or (None in shape and 0 in shape):
        leaf = _remarked(
            leaf, f"its shape is {shape}, and only a first side may vary, so it is flat"
        )
        shape = (None,)
    feature = Feature(
        leaf.dtype,
        shape,
        _default(leaf.dtype, shape) if leaf.optional else None,
        raw=leaf.encoding == "bytes",
        encoding="zlib" if leaf.encoding == "zlib" else None,
    )
    return Stored(leaf.key, feature, leaf.remark)


def _default(dtype: str, shape: tuple[int | None, ...]) -> Any:
    """What TFDS gives for an optional feature that is absent: the least value of its type."""
    if None in shape:
        return []
    if math.prod(filter(None, shape)) > _MOST_DEFAULT_VALUES:
        raise ValueError(f"an optional feature may have {_MOST_DEFAULT_VALUES:,} values at most")
    if dtype in ("bytes", "bool"):
        return b"" if dtype == "bytes" else False
    return float(np.finfo(dtype).min) if dtype.startswith("float") else int(np.iinfo(dtype).min)
