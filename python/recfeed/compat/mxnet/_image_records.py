"""The payloads of image records."""

import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import ImageDecodeError
from recfeed._images import encode
from recfeed._images.decode import decode_image, describe_image
from recfeed._writing.payloads import IMAGE_HEADER
from recfeed.compat.mxnet._errors import as_mxnet_error
from recfeed.compat.mxnet.base import MXNetError

_EXACT_IN_FLOAT32 = 2**24
_COLOR, _ANY_DEPTH, _ANY_COLOR = 1, 2, 4  # OpenCV's IMREAD_ flags
_LIBPNG_LUMA = np.array([9797, 19234, 3737], np.uint32)  # OpenCV's weights, in 15 bits
_SWAP_RED_AND_BLUE = {1: [0], 3: [2, 1, 0], 4: [2, 1, 0, 3]}


class IRHeader(NamedTuple):
    """The header of an image record. `flag` is the number of labels if they are an array."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: tuple[int, Any, int, int], s: bytes) -> bytes:
    """The header's flag is ignored: it follows from whether the label is a number."""
    _, label, id, id2 = header
    if isinstance(label, numbers.Number):
        if not -_EXACT_IN_FLOAT32 <= label <= _EXACT_IN_FLOAT32:  # type: ignore[operator]
            _warn_if_rounded(label)
        return IMAGE_HEADER.pack(0, label, id, id2) + s
    labels = np.asarray(label, "<f4")
    if (np.abs(labels) >= _EXACT_IN_FLOAT32).any():
        _warn_if_rounded(label)
    return IMAGE_HEADER.pack(labels.size, 0, id, id2) + labels.tobytes() + s


def _warn_if_rounded(label: Any) -> None:
    """The text has no value in it, so that Python shows it once and not for every record."""
    pairs = zip(np.ravel(label).tolist(), np.asarray(label, "<f4").ravel().tolist(), strict=True)
    if any(given % 1 == 0 and given != stored for given, stored in pairs):
        warnings.warn(
            "a whole-number label is changed by being stored as float32, which is exact only up to "
            f"{_EXACT_IN_FLOAT32:,}; number the classes from 0, or put such a number in id or id2",
            stacklevel=3,
        )


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    flag, label, id, id2 = IMAGE_HEADER.unpack_from(s)
    if flag:
        label = np.frombuffer(s, "<f4", flag, IMAGE_HEADER.size)
    return IRHeader(flag, label, id, id2), s[IMAGE_HEADER.size + 4 * flag :]


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, NDArray[Any] | None]:
    """The image is BGR, or None if it cannot be decoded.

    Args:
        s: The payload.
        iscolor: 1 for colour, 0 for grey, or -1 for the channels and the depth that are stored.
            OpenCV's IMREAD_ANYDEPTH, which keeps 16 bits, and IMREAD_ANYCOLOR can be added.
    """
    header, encoded = unpack(s)
    if not encoded:
        raise MXNetError("this record holds no image")
    with as_mxnet_error():
        try:
            pixels = _decode_like_opencv(bytes(encoded), iscolor)
        except ImageDecodeError:
            return header, None
    return header, pixels[:, :, 0] if pixels.shape[2] == 1 else pixels


def _decode_like_opencv(encoded: bytes, flags: int) -> NDArray[Any]:
    channels, upright = 3 if flags & _COLOR else 1, flags >= 0
    if flags < 0 or flags & (_ANY_DEPTH | _ANY_COLOR):
        stored = describe_image(encoded)
        if flags < 0:  # OpenCV turns a TIFF upright whatever the flags.
            channels, upright = stored.channels, stored.format == "TIFF"
        elif flags & _ANY_COLOR and stored.channels > 1:
            channels = 3
        if stored.bits == 16 and (flags < 0 or flags & _ANY_DEPTH):
            return _decode_sixteen_bits(encoded, channels, upright)
    pixels: NDArray[Any] = decode_image(
        encoded, {1: "gray", 3: "bgr", 4: "rgba"}[channels], exif_orientation=upright
    )
    return pixels.take(_SWAP_RED_AND_BLUE[4], axis=2) if channels == 4 else pixels


def _decode_sixteen_bits(encoded: bytes, channels: int, upright: bool) -> NDArray[Any]:
    values: NDArray[Any] = decode_image(encoded, "stored", exif_orientation=upright)
    is_gray, has_alpha = values.shape[2] < 3, values.shape[2] in (2, 4)
    if channels == 1 and not is_gray:
        luma: NDArray[Any] = (values[:, :, :3] @ _LIBPNG_LUMA + (1 << 14)) >> 15
        return luma.astype(np.uint16)[:, :, None]
    pixels = values.take(([0, 0, 0, -1] if is_gray else [2, 1, 0, -1])[:channels], axis=2)
    if channels == 4 and not has_alpha:  # The file names one colour as transparent.
        opaque = decode_image(encoded, "rgba", exif_orientation=upright)[:, :, 3]
        pixels[:, :, 3] = np.where(opaque, 65535, 0)
    return pixels


def pack_img(
    header: tuple[int, Any, int, int], img: Any, quality: int = 95, img_fmt: str = ".jpg"
) -> bytes:
    """`img` is BGR. For ".png", `quality` is the level of compression, and uint16 is kept."""
    pixels = np.atleast_3d(img)
    keeps_sixteen_bits = pixels.dtype.type is np.uint16 and img_fmt.lower() == ".png"
    if pixels.dtype != np.uint8 and not keeps_sixteen_bits:
        pixels = pixels.round().clip(0, 255).astype(np.uint8)
    if np.ndim(img) not in (2, 3) or not pixels.size or pixels.shape[2] not in _SWAP_RED_AND_BLUE:
        raise MXNetError(f"an image has 1, 3 or 4 channels last, not the shape {np.shape(img)}")
    pixels = pixels[:, :, _SWAP_RED_AND_BLUE[pixels.shape[2]]]
    if img_fmt.lower() in (".jpg", ".jpeg"):
        return pack(header, encode.encode_jpeg(pixels, min(max(quality, 1), 100)))
    if img_fmt.lower() == ".png":
        return pack(header, encode.encode_png(pixels, min(max(quality, 0), 9)))
    raise MXNetError(f'img_fmt must be ".jpg" or ".png", not {img_fmt!r}')
