"""Encoding pixels, given as uint8 of height x width x channels: grey, RGB or RGBA.

PNG also takes uint16.
"""

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_PNG_FILTER_UP = 2


def encode_jpeg(pixels: NDArray[np.uint8], quality: int) -> bytes:
    """Colour is 4:2:0, as in OpenCV and Pillow. Alpha is dropped."""
    try:
        import simplejpeg  # type: ignore[import-untyped]
    except ImportError as error:
        raise ImportError(f"to write JPEG, run: pip install simplejpeg ({error})") from error

    space, sampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "420")
    contiguous = np.ascontiguousarray(pixels[:, :, :3])
    return bytes(simplejpeg.encode_jpeg(contiguous, quality, space, sampling, fastdct=False))


def encode_png(pixels: NDArray[np.uint8 | np.uint16], level: int = 6) -> bytes:
    height, width, channels = pixels.shape
    big_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = np.diff(big_endian.reshape(height, -1).view(np.uint8), axis=0, prepend=np.uint8(0))
    chunks = [
        b"IHDR"
        + struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _PNG_COLOUR_TYPES[channels]),
        b"IDAT" + zlib.compress(np.insert(rows, 0, _PNG_FILTER_UP, axis=1).tobytes(), level),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
