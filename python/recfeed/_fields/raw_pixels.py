"""Where the shape of raw pixels is stated. csrc/image/codecs/raw.c judges each image by it."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from recfeed._base import checks
from recfeed._images.decode import RawShape
from recfeed._transforms.arguments import MAX_SIDE, items


class RawPixels(NamedTuple):
    """Says that images may be raw pixels. With neither member, they are all encoded."""

    keys: tuple[str, ...] = ()  # The features that hold a record's height, width and channels.
    shape: RawShape | None = None  # In place of those, the shape of every image.

    @classmethod
    def beside(cls, image_key: str, features: Collection[str]) -> Self:
        """For an image among `features`, which are the names of an Example's numbers."""
        prefixes = ("image/", "") if image_key.startswith("image/") else ("", "image/")
        present = (p for p in prefixes if f"{p}height" in features and f"{p}width" in features)
        prefix = next(present, prefixes[0])
        # Beside "channels", a "depth" is something else, such as bits or distances.
        channels = "channels" if f"{prefix}channels" in features else "depth"
        return cls((f"{prefix}height", f"{prefix}width", prefix + channels))

    def shape_in(self, features: Mapping[str, Any]) -> RawShape | None:
        """What holds for one parsed Example. None if it states no size."""
        if not self.keys:
            return self.shape
        height, width, channels = (_integer(features.get(key)) for key in self.keys)
        return (height, width, channels) if height or width else None


def stated_shape(features: Mapping[str, Any], image_key: str) -> RawShape | None:
    """The shape that a parsed Example states for its image, in case that is raw pixels."""
    return RawPixels.beside(image_key, features).shape_in(features)


def check_image_shape(value: object) -> RawShape | None:
    if value is None:
        return None
    height, width, channels = items("image_shape", value, (3,))
    return (
        checks.integer("image_shape's height", height, 1, MAX_SIDE),
        checks.integer("image_shape's width", width, 1, MAX_SIDE),
        checks.integer("image_shape's channels, which come last,", channels, 1, 4),
    )


def _integer(values: object) -> int:
    """0 unless the feature is one integer."""
    if isinstance(values, np.ndarray) and values.dtype == np.int64 and len(values) == 1:
        return int(values[0])
    return 0
