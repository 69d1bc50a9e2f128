"""The datasets that are made from photographs. Pillow encodes them, at 4:2:0 where it is JPEG."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from bench.workloads import FLIPPED_SIDES, FRAME_SIZE, RESIZE_SIDE

CAMERA_SIZE = 4000, 3000
CAMERA_PICTURES = 8


class PhotoSet(NamedTuple):
    encode: Callable[[Sequence[Path]], Iterator[bytes]]
    records_factor: float = 1  # Keeps the passes of all sets about as long.


def _save(image: Image.Image, format: str, **options: Any) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, format, **options)
    return encoded.getvalue()


def _open_each(photos: Sequence[Path]) -> Iterator[Image.Image]:
    for photo in photos:
        with Image.open(photo) as image:
            plain = image.convert("RGB")
        plain.info.clear()  # Colour profiles would be written again.
        yield plain


def _saved_as(
    format: str, change: Callable[[Image.Image], Image.Image] = lambda image: image, **options: Any
) -> Callable[[Sequence[Path]], Iterator[bytes]]:
    return lambda photos: (_save(change(image), format, **options) for image in _open_each(photos))


def _shrink(image: Image.Image) -> Image.Image:
    scale = RESIZE_SIDE / min(image.size)
    size = round(image.width * scale), round(image.height * scale)
    return image.resize(size, Image.Resampling.BILINEAR)


def _square(dataset: str) -> Callable[[Image.Image], Image.Image]:
    return lambda image: ImageOps.fit(image, (FLIPPED_SIDES[dataset],) * 2)


def _mosaics(across: int, quality: int) -> Callable[[Sequence[Path]], Iterator[bytes]]:
    """Camera-sized pictures of `across` x `across` photographs. Fewer give a lower bit rate."""
    tile = CAMERA_SIZE[0] // across, CAMERA_SIZE[1] // across

    def encode(photos: Sequence[Path]) -> Iterator[bytes]:
        tiles = _open_each(list(islice(cycle(photos), CAMERA_PICTURES * across**2)))
        for _ in range(CAMERA_PICTURES):
            mosaic = Image.new("RGB", CAMERA_SIZE)
            for x, y in product(range(across), repeat=2):
                mosaic.paste(ImageOps.fit(next(tiles), tile), (x * tile[0], y * tile[1]))
            yield _save(mosaic, "JPEG", quality=quality)

    return encode


PHOTO_SETS = {
    "orig": PhotoSet(lambda photos: map(Path.read_bytes, photos)),
    "small": PhotoSet(_saved_as("JPEG", _shrink, quality=90)),
    "progressive": PhotoSet(_saved_as("JPEG", quality=90, progressive=True), 1 / 2),
    "png": PhotoSet(_saved_as("PNG"), 1 / 4),
    "webp": PhotoSet(_saved_as("WebP", quality=85), 1 / 4),
    "camera": PhotoSet(_mosaics(8, quality=87), 1 / 16),
    "soft-camera": PhotoSet(_mosaics(1, quality=75), 1 / 16),
    "faces": PhotoSet(_saved_as("JPEG", _square("faces"), quality=95), 8),
    "tiny-png": PhotoSet(_saved_as("PNG", _square("tiny-png")), 16),
    "episodes": PhotoSet(_saved_as("JPEG", partial(ImageOps.fit, size=FRAME_SIZE), quality=95), 2),
}
