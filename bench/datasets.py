"""Packs a folder of photographs into the benchmark's datasets.

orig:  the files as they come.
small: the same at short side 256, quality 90 and 4:2:0, as im2rec is commonly run.
"""

import io
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

from bench import recordio
from bench.workloads import RESIZE_SIDE

PICTURE_SUFFIXES = {".jpeg", ".jpg", ".png", ".webp"}


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    return sorted(
        path
        for path in paths
        if path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")
    )


def pack(dataset: str, photos: list[Path], records: int, folder: Path) -> Path:
    """Writes `records` records, repeating the photographs if they are too few."""
    path = folder / f"{dataset}.rec"
    recordio.write_images(path, islice(cycle(map(_ENCODERS[dataset], photos)), records))
    return path


def _shrink(photo: Path) -> bytes:
    with Image.open(photo) as image:
        scale = RESIZE_SIDE / min(image.size)
        size = round(image.width * scale), round(image.height * scale)
        small = image.convert("RGB").resize(size, Image.Resampling.BILINEAR)
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=90, subsampling="4:2:0")
    return encoded.getvalue()


_ENCODERS: dict[str, Callable[[Path], bytes]] = {"orig": Path.read_bytes, "small": _shrink}
