"""Fast, bounded training batches from RecordIO and TFRecord files."""

from recfeed import transforms
from recfeed._boxes import Boxes
from recfeed._dataset import Dataset, open
from recfeed._errors import (
    CorruptRecordError,
    Error,
    FormatError,
    ImageDecodeError,
    LimitError,
    SchemaError,
)
from recfeed._example_loader import ExampleBatch, ExampleLoader
from recfeed._image import decode_image
from recfeed._image_batch import ImageBatch
from recfeed._image_loader import ImageLoader
from recfeed._pack import pack_example, pack_image_record
from recfeed._schema import Feature, Ragged
from recfeed._writer import Writer

__version__ = "0.1.0"

__all__ = [
    "Boxes",
    "CorruptRecordError",
    "Dataset",
    "Error",
    "ExampleBatch",
    "ExampleLoader",
    "Feature",
    "FormatError",
    "ImageBatch",
    "ImageDecodeError",
    "ImageLoader",
    "LimitError",
    "Ragged",
    "SchemaError",
    "Writer",
    "decode_image",
    "open",
    "pack_example",
    "pack_image_record",
    "transforms",
]
