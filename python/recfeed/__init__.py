"""Fast, bounded training batches from RecordIO and TFRecord files."""

from recfeed import transforms
from recfeed._dataset import Dataset, open
from recfeed._errors import (
    CorruptRecordError,
    Error,
    FormatError,
    ImageDecodeError,
    LimitError,
    SchemaError,
)
from recfeed._image import decode_image
from recfeed._image_batch import ImageBatch
from recfeed._image_loader import ImageLoader

__version__ = "0.1.0"

__all__ = [
    "CorruptRecordError",
    "Dataset",
    "Error",
    "FormatError",
    "ImageBatch",
    "ImageDecodeError",
    "ImageLoader",
    "LimitError",
    "SchemaError",
    "decode_image",
    "open",
    "transforms",
]
