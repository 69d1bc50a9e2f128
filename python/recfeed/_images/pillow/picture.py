"""One BMP, GIF, TIFF or PPM file, in the terms of the codec that asks for it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed import _native
from recfeed._base.errors import Error, ImageDecodeError, LimitError
from recfeed._images.pillow.private_copy import pillow

FORMATS = ("BMP", "GIF", "PPM", "TIFF")

_EIGHT_BIT_MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr")
_WIDTH, _HEIGHT, _BITS, _PHOTOMETRIC, _ORIENTATION = 256, 257, 258, 262, 274  # TIFF's tags
_SAMPLES, _STRIP_ROWS, _TILE_WIDTH, _TILE_HEIGHT, _SAMPLE_FORMAT = 277, 278, 322, 323, 339
_PLANAR = 284
_WHITE_IS_ZERO, _UNSIGNED, _SEPARATE_PLANES = 0, 1, 2

_BAND_PIXELS = 1 << 15
_BYTES_A_BAND_PIXEL = 32  # A crop, its conversion and the arrays that are made of them.
_BYTES_A_TILE = 512  # Pillow's description of a strip or tile.
_FIXED_BYTES = 512 << 10
_MOST_BYTES = 1 << 60

_Band = NDArray[np.uint8]  # rows x columns x 4


class Header(NamedTuple):
    """The members of rf_pillow_header."""

    width: int
    height: int
    channels: int
    stored_channels: int
    sixteen_bits: bool
    several_frames: bool
    orientation: int
    working_bytes: int


class _Scale(NamedTuple):
    """How a file's values relate to those that Pillow gives."""

    file_white: int  # The largest value that the file can hold,
    pillow_white: int  # and what Pillow makes of it.
    inverted: bool = False  # In the file, zero is white.


class Picture:
    """The first frame of a file whose header Pillow has read. `stored` asks for its own values."""

    def __init__(self, image: Any, stored: bool) -> None:
        self._image, self._stored = image, stored
        self._tags = image.tag_v2 if image.format == "TIFF" else {}
        if self._tags:  # Pillow gives the upright size.
            image._size = self._tags[_WIDTH], self._tags[_HEIGHT]
        self._deep = image.mode.startswith("I;16") or (image.format, image.mode) == ("PPM", "I")
        self._scale = self._find_scale()
        self._refuse_what_cannot_be_read()

    def header(self) -> Header:
        image = self._image
        bands = image.getbands()
        has_alpha = image.mode in ("LA", "PA", "RGBA") or "transparency" in image.info
        orientation = self._tags.get(_ORIENTATION, 0)
        return Header(
            width=image.width,
            height=image.height,
            channels=4 if has_alpha else 1 if len(bands) == 1 and image.mode != "P" else 3,
            stored_channels=len(bands) - bands.count("X"),
            sixteen_bits=self._deep,
            working_bytes=min(self._working_bytes(), _MOST_BYTES),
            several_frames=getattr(image, "is_animated", False),
            orientation=int(orientation) if orientation in range(9) else 0,
        )

    def bands(
        self, left: int, top: int, width: int, height: int
    ) -> Iterator[tuple[_Band, _Band | None]]:
        """A rectangle, a few rows at a time, and the low bytes of stored 16-bit values."""
        rows = max(_BAND_PIXELS // width, 1)
        for y in range(top, top + height, rows):
            part = self._image.crop((left, y, left + width, min(y + rows, top + height)))
            yield self._values(part) if self._stored else (self._colours(part), None)

    def _colours(self, part: Any) -> _Band:
        if self._deep:
            _, white, inverted = self._scale
            levels = (np.asarray(part) >> (white.bit_length() - 8)).astype(np.uint8)
            part = pillow().Image.fromarray(~levels if inverted else levels)
        elif part.mode == "RGBX":
            part = part.convert("RGB")
        return np.asarray(part.convert("RGBA"))

    def _values(self, part: Any) -> tuple[_Band, _Band | None]:
        values = np.atleast_3d(np.asarray(part.convert("L") if part.mode == "1" else part))
        file_white, pillow_white, inverted = self._scale
        if file_white != pillow_white:  # Pillow has only stretched them, so nothing is lost.
            values = (values.astype(np.uint32) * file_white + pillow_white // 2) // pillow_white
        if inverted and not self._deep:  # Pillow leaves 16 bits as they are.
            values = file_white - values
        return (_band(values >> 8), _band(values)) if self._deep else (_band(values), None)

    def _find_scale(self) -> _Scale:
        image = self._image
        if self._tags and image.mode not in ("P", "PA"):
            white = (1 << min(self._tags.get(_BITS, (1,))[0], 32)) - 1
            inverted = self._tags.get(_PHOTOMETRIC, _WHITE_IS_ZERO) == _WHITE_IS_ZERO
            return _Scale(white, white if self._deep else 255, inverted)
        if image.mode == "1":
            return _Scale(1, 255, inverted=image.format == "PPM")
        white = 65535 if self._deep else 255
        decoder, _, _, arguments = image.tile[0]
        return _Scale(arguments[-1] if decoder.startswith("ppm") else white, white)

    def _refuse_what_cannot_be_read(self) -> None:
        image = self._image
        unsigned = self._tags.get(_SAMPLE_FORMAT, (_UNSIGNED,))[0] == _UNSIGNED
        if not unsigned or not (self._deep or image.mode in _EIGHT_BIT_MODES):
            kinds = {"F": "floating-point", "LAB": "L*a*b*"}
            raise ImageDecodeError(
                f"{kinds.get(image.mode, 'signed or 32-bit')} {image.format} is not supported; "
                "save it as grey or RGB with 8 or 16 unsigned bits"
            )
        if self._stored and self._scale.file_white > self._scale.pillow_white:
            raise ImageDecodeError(
                f"Pillow keeps only 8 bits of this {image.format}'s colours, so they cannot be "
                "given as stored; save it as PNG"
            )
        if max(image.size) > _native.MAX_SIDE:
            raise LimitError(f"the image is {image.width} x {image.height}: a side is too long")
        if self._tags and not self._tiles_cover_the_image():  # Pillow would leave the rest black.
            raise ImageDecodeError("cannot decode the TIFF: it lacks some of its strips or tiles")

    def _tiles_cover_the_image(self) -> bool:
        image = self._image
        boxes = [tile[1] for tile in image.tile]
        area = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)
        in_planes = self._tags.get(_PLANAR) == _SEPARATE_PLANES and not image.use_load_libtiff
        return bool(
            area >= image.width * image.height * (len(image.getbands()) if in_planes else 1)
        )

    def _working_bytes(self) -> int:
        """An estimate of what Pillow allocates, apart from copies of the file."""
        image, (width, height) = self._image, self._image.size
        pixel_bytes = 1 if image.mode in ("1", "L", "P") else 2 if "16" in image.mode else 4
        pixels = height * (width * pixel_bytes + 8)
        decoder = image.tile[0][0]
        if decoder == "libtiff":  # A strip or tile as stored, and perhaps again as RGBA.
            rows = self._tags.get(_TILE_HEIGHT) or min(self._tags.get(_STRIP_ROWS, height), height)
            samples = int(self._tags.get(_SAMPLES, 3))
            buffers = int(self._tags.get(_TILE_WIDTH, width)) * int(rows) * (2 * samples + 4)
        elif decoder in ("raw", "gif"):
            buffers = 0
        else:
            # Pillow's decoders in Python build the pixels in a buffer, and then copy it. BMP's RLE
            # can also skip up to 255 rows past the end.
            buffers = 3 * (pixels + 255 * width * (decoder == "bmp_rle"))
        band = max(_BAND_PIXELS, width) * _BYTES_A_BAND_PIXEL
        return int(pixels + max(buffers, 0) + band + len(image.tile) * _BYTES_A_TILE + _FIXED_BYTES)


def _band(values: NDArray[Any]) -> _Band:
    band = np.zeros((*values.shape[:2], 4), np.uint8)
    band[..., : values.shape[2]] = values
    return band


@contextmanager
def open_picture(format: str, data: bytes, stored: bool) -> Iterator[Picture]:
    """Whatever goes wrong with the picture meanwhile becomes ImageDecodeError or LimitError."""
    # Unlike `Image.open`, this tries no other format, and keeps the reason for a refusal.
    open_as_format, _ = pillow().Image.OPEN[format]
    complaint = None
    _native.start_catching_libtiff()
    try:
        with open_as_format(io.BytesIO(data)) as image:
            yield Picture(image, stored)
    except Error:
        raise
    except MemoryError:
        raise LimitError(f"the {format} is too large for Pillow to allocate") from None
    except Exception as error:
        complaint = " ".join(str(error).split()) or type(error).__name__
    finally:
        complaint = _native.stop_catching_libtiff() or complaint
    if complaint:
        raise ImageDecodeError(f"cannot decode the {format}: {complaint}")
