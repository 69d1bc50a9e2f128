"""What a schema of steps asks of an episode, and of the record that is cut from it for one row."""

import copy
import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from recfeed._base import checks
from recfeed._fields.field import encode_key
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.schema import StepsFeature, default_values, is_ragged, item_shape
from recfeed._fields.schema_fields import AnyFeature, Schema
from recfeed._fields.track import Track

Offsets = Mapping[str, tuple[int, ...]]

_STEPS_PREFIX = "steps/"
_MOST_OFFSETS = 1 << 16
_FARTHEST = 1 << 32  # No episode has more steps.


def check_offsets(offsets: object) -> dict[str, tuple[int, ...]]:
    if offsets is None:
        return {}
    if not isinstance(offsets, Mapping):
        raise TypeError(f"offsets must map names to lists of steps, not be {offsets!r:.80}")
    checked = {}
    for key, steps in offsets.items():
        name = f"offsets[{key!r}]"
        steps = steps.tolist() if hasattr(steps, "tolist") else steps
        if not isinstance(steps, Iterable) or isinstance(steps, str | bytes | set):
            raise TypeError(f"{name} must be a list or a range of integers, not {steps!r:.80}")
        listed = list(islice(steps, _MOST_OFFSETS + 1))
        if not 1 <= len(listed) <= _MOST_OFFSETS:
            raise ValueError(f"{name} must have between 1 and {_MOST_OFFSETS:,} steps")
        each = f"each of {name}"
        checked[key] = tuple(checks.integer(each, step, -_FARTHEST, _FARTHEST) for step in listed)
    return checked


def is_per_step(key: str, offsets: Offsets) -> bool:
    """A feature list is too, but only its episode shows that."""
    return key.startswith(_STEPS_PREFIX) or key in offsets


def varies(feature: AnyFeature) -> bool:
    return feature.frames == "all" if isinstance(feature, ImageFeature) else is_ragged(feature)


def tracks_of(schema: Schema, offsets: Offsets) -> tuple[Track, ...]:
    """Raises ValueError if rows cannot be made as `offsets` asks."""
    if not schema:
        raise ValueError("schema is empty, and an episode's length comes from its features")
    for key in offsets:
        if key not in schema:
            raise ValueError(f"offsets names {key!r}, which is not in the schema")
        if varies(schema[key]):
            raise ValueError(
                f"offsets names {key!r}, whose length varies; give the schema the shape of one "
                f"step, not {schema[key]!r}"
            )
    return tuple(
        _track(key, feature)._replace(
            per_step=is_per_step(key, offsets), offsets=offsets.get(key, (0,))
        )
        for key, feature in schema.items()
    )


def _track(key: str, feature: AnyFeature) -> Track:
    name = encode_key(key)
    if isinstance(feature, ImageFeature):
        if feature.frames == "all":
            return Track(name, "bytes", 0)
        return Track(name, "bytes", feature.frames or 1, first_strings=feature.frames or 0)
    optional = feature.default is not None
    if feature.encoding or (feature.raw and is_ragged(feature)):  # A step is one string.
        return Track(name, "bytes", 1, optional=optional)
    items = 0 if is_ragged(feature) else math.prod(item_shape(feature))
    if feature.dtype == "bytes":
        return Track(name, "bytes", items, optional=optional)
    dtype = np.dtype(feature.dtype)
    if feature.raw:
        return Track(name, "bytes", items * dtype.itemsize, raw=True, optional=optional)
    return Track(name, "float32" if dtype.kind == "f" else "int64", items, optional=optional)


def row_schema(schema: Schema, offsets: Offsets) -> dict[str, AnyFeature]:
    """Reads the record of one row, which has a feature's values at all its offsets in a run."""
    return {
        key: _repeated(feature, len(offsets[key])) if key in offsets else feature
        for key, feature in schema.items()
    }


def _repeated(feature: AnyFeature, times: int) -> AnyFeature:
    if isinstance(feature, ImageFeature):
        repeated = copy.copy(feature)
        vars(repeated)["frames"] = times * int(feature.frames or 1)
        return repeated
    encoding: Any = feature.encoding
    shape = (times, *feature.shape)
    return StepsFeature(feature.dtype, shape, default_values(feature), feature.raw, encoding)
