"""Decoding one image."""

import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from recfeed._base import checks
from recfeed._images.pillow.picture import open_picture
from recfeed._native import read_image_header, set_pillow_opener
from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS, compile_plan

_Encoded = bytes | bytearray | memoryview | NDArray[np.uint8]

# Stricter than the decoder's test, so that text which starts with "BM", "GIF89a" or "P6" fails.
_SIGNATURE = re.compile(
    rb"""\xff\xd8\xff[\xc0-\xff] | \x89PNG\r\n | RIFF....WEBP
    | BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0 | GIF8[79]a.{0,6}[\0-\x08] | II[*+]\0 | MM\0\*
    | P[14] \r?\n (\#[^\n]*\n)* \d+\s+\d+\r?\n
    | P[2356] \r?\n (\#[^\n]*\n)* \d+\s+\d+\s+\d+\r?\n | P[2356] \s\d+\s\d+\s(255|65535)\s""",
    re.DOTALL | re.VERBOSE,
)

set_pillow_opener(open_picture)

# Compiling takes as long as decoding a small image. Only plans with no transform are kept, since
# a list or another library's object can change between calls.
_compile_once = lru_cache(maxsize=16, typed=True)(compile_plan)

# The height, width and channels that are stated for what may be raw pixels. 0 is not stated.
RawShape = tuple[int, int, int]


class StoredImage(NamedTuple):
    """What the header of an encoded image says."""

    format: str  # "raw" for raw pixels
    width: int
    height: int
    channels: int  # 1 for grey, 3 for colour, or 4 with transparency
    transposed: bool  # The EXIF orientation swaps width and height.
    stored_channels: int = 3  # These two are what mode="stored" gives.
    bits: int = 8


def starts_like_image(data: bytes) -> bool:
    return _SIGNATURE.match(data) is not None


def describe_image(data: bytes, shape: RawShape | None = None) -> StoredImage:
    """Parses only the image's header, so no cap on pixels or scans applies."""
    return StoredImage(*read_image_header(data, shape))


@overload
def decode_image(
    data: _Encoded,
    mode: Literal["rgb", "bgr", "gray", "rgba"] = ...,
    *,
    transform: None = ...,
    seed: int = ...,
    exif_orientation: bool = ...,
    strict: bool = ...,
    max_pixels: int = ...,
    max_scans: int = ...,
) -> NDArray[np.uint8]: ...
@overload
def decode_image(
    data: _Encoded,
    mode: str = ...,
    *,
    transform: object = ...,
    seed: int = ...,
    exif_orientation: bool = ...,
    strict: bool = ...,
    max_pixels: int = ...,
    max_scans: int = ...,
) -> Any: ...
def decode_image(
    data: _Encoded,
    mode: str = "rgb",
    *,
    transform: object = None,
    seed: int = 0,
    exif_orientation: bool = False,
    strict: bool = True,
    max_pixels: int = MAX_PIXELS,
    max_scans: int = MAX_SCANS,
) -> Any:
    """Decodes an image to an array of height x width x channels.

    JPEG, PNG and WebP are fast. BMP, GIF, TIFF and PPM go through Pillow.
    Other threads run meanwhile.

    Args:
        data: The file's content, as any bytes-like object.
        mode: The channels: "rgb", "bgr", "gray" or "rgba". Or "stored", for the file's own
            channels and values: palette numbers, and uint16 where it has 16 bits.
        transform: As in `ImageLoader`, less what mixes a batch. `Views` gives a tuple of arrays.
        seed: Fixes every random draw of `transform`.
        exif_orientation: Turn the picture upright, as its EXIF data says.
        strict: If False, a JPEG that is cut short or has bad codes is completed.
        max_pixels: The largest width times height to accept.
        max_scans: The most scans to accept in a progressive JPEG.

    Raises:
        ImageDecodeError: The data is damaged, cut short, or of an unsupported kind.
        LimitError: The image passes `max_pixels` or `max_scans`.
    """
    plan = (_compile_once if transform is None else compile_plan)(
        transform,
        mode=mode,
        layout="NHWC",
        exif_orientation=exif_orientation,
        strict=strict,
        max_pixels=max_pixels,
        max_scans=max_scans,
    )
    if plan.mixing is not None:
        raise ValueError("MixUp and CutMix need a batch, but decode_image has one image")
    key = checks.seed(seed)
    buffer = memoryview(data)  # type: ignore[arg-type, unused-ignore]
    encoded = buffer.cast("B") if buffer.c_contiguous and buffer.nbytes else bytes(buffer)
    if plan.views:
        return tuple(view.render(encoded, key) for view in plan.views)
    return plan.render(encoded, key)
