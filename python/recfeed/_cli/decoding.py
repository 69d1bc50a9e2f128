"""Decodes images in full, to prove them sound or to resize them."""

from argparse import Namespace
from contextlib import AbstractContextManager
from functools import cache
from itertools import count
from typing import NamedTuple

from recfeed import transforms
from recfeed._base import machine
from recfeed._base.errors import Error, ImageDecodeError, LimitError
from recfeed._base.log import logger
from recfeed._cli.parallel import Allowance
from recfeed._images.decode import RawShape, StoredImage
from recfeed._images.encode import encode_jpeg, encode_png
from recfeed._images.pillow.picture import FORMATS as PILLOW_FORMATS
from recfeed._native import Plan, measure_image
from recfeed._transforms.plan import compile_plan

MOST_JPEG_SIDE = 65_500
_MOST_BYTES_A_PIXEL = 8  # The coefficients of a progressive CMYK JPEG.
_PILLOW_BYTES_A_PIXEL = 20  # Our copy, Pillow's, and its decoder's buffers.


class Resized(NamedTuple):
    """What --resize made of an image."""

    jpeg: bytes
    shape: RawShape
    was: StoredImage


class Decoder:
    """Decodes single images for the commands, from any thread, within the memory limit.

    `shape` is what is stated for an image, in case it is raw pixels.
    """

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._memory = Allowance(machine.default_memory_limit())
        self._as_stored, self._lenient = self._plan(None), self._plan(None, strict=False)
        self._own_values = self._plan(None, "stored")
        self._resizing = cache(
            lambda mode, upright: self._plan(transforms.Resize(options.resize), mode, upright)
        )
        self._lossy_resizes = count()

    def describe(self, image: bytes, shape: RawShape | None = None) -> StoredImage:
        try:
            return StoredImage(*measure_image(self._as_stored, image, shape)[1])
        except ImageDecodeError as error:
            raise self._with_advice(error, image) from None

    def check(self, image: bytes, shape: RawShape | None = None) -> str | None:
        """Raises if the image does not decode. Returns the decoder's warning, if any."""
        stored = self.describe(image, shape)
        try:
            with self._room_for(stored):
                return self._as_stored.check(image, shape)
        except ImageDecodeError as error:
            raise self._with_advice(error, image) from None

    def glance(self, image: bytes, shape: RawShape | None = None) -> StoredImage:
        """As `describe`, but decodes a JPEG with no end marker, which may be cut short."""
        stored = self.describe(image, shape)
        if stored.format == "JPEG" and not image.endswith(b"\xff\xd9"):
            self.check(image, shape)
        return stored

    def advice(self, image: bytes) -> str:
        """What to add to the fault of an image that does not decode."""
        if not image.startswith(b"\xff\xd8"):
            return ""
        try:
            with self._room_for(StoredImage(*measure_image(self._lenient, image)[1])):
                self._lenient.check(image)
        except Error:
            return ""
        return "; strict=False would load it, with the damaged part made up"

    def as_png(self, pixels: bytes, shape: RawShape) -> bytes:
        return encode_png(self._own_values.render(pixels, 0, shape))

    def resize(self, image: bytes, shape: RawShape | None, *, upright: bool) -> Resized | None:
        """Follows --resize and --quality. None for a sound image that is to be kept as it is."""
        stored = self.describe(image, shape)
        if _has_exact_values(stored):
            if min(stored.width, stored.height) == self._options.resize:
                self.check(image)
                return None
            if not next(self._lossy_resizes):
                logger.warning(
                    "--resize makes JPEGs of images with 16 bits or a palette, which loses their "
                    "values; pack depth maps and masks without it"
                )
        plan = self._resizing("gray" if stored.channels == 1 else "rgb", upright)
        try:
            with self._room_for(stored):
                pixels = plan.render(image, 0, shape)
        except ImageDecodeError as error:
            raise self._with_advice(error, image) from None
        height, width, channels = pixels.shape
        if max(height, width) > MOST_JPEG_SIDE:
            raise LimitError(f"resized, it would be {width} x {height}, too large for a JPEG")
        return Resized(
            encode_jpeg(pixels, self._options.quality), (height, width, channels), stored
        )

    def _with_advice(self, error: ImageDecodeError, image: bytes) -> ImageDecodeError:
        return ImageDecodeError(error.reason + self.advice(image))

    def _room_for(self, stored: StoredImage) -> AbstractContextManager[None]:
        each = _PILLOW_BYTES_A_PIXEL if stored.format in PILLOW_FORMATS else _MOST_BYTES_A_PIXEL
        return self._memory.take(stored.width * stored.height * each)

    def _plan(
        self, transform: object, mode: str = "rgb", upright: bool = False, strict: bool = True
    ) -> Plan:
        return compile_plan(
            transform,
            mode=mode,
            layout="NHWC",
            exif_orientation=upright,
            strict=strict,
            max_pixels=self._options.max_pixels,
            max_scans=self._options.max_scans,
        )


def _has_exact_values(stored: StoredImage) -> bool:
    """Whether it has 16 bits or a palette, as depth maps and masks do."""
    return stored.bits == 16 or (stored.stored_channels == 1 and stored.channels > 1)
