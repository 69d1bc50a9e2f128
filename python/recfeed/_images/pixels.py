"""Transforming an image that is decoded already."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS, MODES_BY_CHANNELS, compile_plan


def transform_pixels(pixels: NDArray[Any], transform: object, key: int) -> NDArray[Any]:
    """Both arrays are height x width x channels. `key` fixes every random draw."""
    if pixels.dtype != np.uint8:
        raise TypeError(f"an image must be uint8, not {pixels.dtype}; change its type afterwards")
    if pixels.ndim != 3 or pixels.shape[2] not in MODES_BY_CHANNELS or not pixels.size:
        raise ValueError(f"an image has 1, 3 or 4 channels last, not the shape {pixels.shape}")
    plan = compile_plan(
        transform,
        mode=MODES_BY_CHANNELS[pixels.shape[2]],
        layout="NHWC",
        exif_orientation=False,
        max_pixels=MAX_PIXELS,
        max_scans=MAX_SCANS,
    )
    return plan.render(pixels.ravel().data, key, pixels.shape, raw=True)
