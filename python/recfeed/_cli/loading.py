"""The loaders that `preview` and `bench` run."""

import math
from argparse import Namespace
from typing import Any

from recfeed._cli.contents.parts import Contents
from recfeed._cli.reading import Reading
from recfeed._datasets.record_set import RecordSet
from recfeed._loading.image_loader import ImageLoader

_IMAGE_BATCH_SIZE, _CLIP_BATCH_SIZE = 64, 8
_BATCH_BYTES = 32 << 20


def image_loader(
    data: RecordSet, contents: Contents, options: Namespace, **more: Any
) -> ImageLoader:
    """A loader that accepts any label, since an unusual one is not damage. Padding is NaN."""
    arguments = contents.loader_arguments() | {
        "label_dtype": "float64",
        "label_width": max([1, *contents.label_kind.widths]),
        "fill_label": math.nan,
        "max_pixels": options.max_pixels,
        "max_scans": options.max_scans,
    }
    if contents.has_further_pictures:  # The loader would warn that it had to choose.
        arguments["image_key"] = contents.image_key_argument
    return ImageLoader(data, **arguments, **more)  # type: ignore[arg-type]


def example_batch_size(record_bytes: float) -> int:
    return int(min(max(_BATCH_BYTES // max(record_bytes, 1), 1), 256))


def image_batch_size(reading: Reading | None) -> int:
    return _CLIP_BATCH_SIZE if reading and reading.has_clips else _IMAGE_BATCH_SIZE


def batch_size(reading: Reading, record_bytes: float) -> int:
    if reading.loader == "StepLoader":  # Its rows are much smaller than the records.
        return image_batch_size(reading)
    by_bytes = example_batch_size(record_bytes)
    return min(by_bytes, image_batch_size(reading)) if reading.has_images else by_bytes
