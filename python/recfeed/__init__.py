"""Fast, bounded training batches from RecordIO and TFRecord files."""

from recfeed import _old_names, transforms  # noqa: F401
from recfeed._base.errors import (
    CorruptRecordError,
    Error,
    FormatError,
    ImageDecodeError,
    LimitError,
    SchemaError,
)
from recfeed._datasets.dataset import Dataset, open
from recfeed._fields.boxes import Boxes
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.schema import Feature, Ragged
from recfeed._images.decode import decode_image
from recfeed._loading.example_loader import ExampleBatch, ExampleLoader
from recfeed._loading.image_batch import ImageBatch
from recfeed._loading.image_loader import ImageLoader
from recfeed._loading.step_loader import StepLoader
from recfeed._writing.payloads import pack_example, pack_image_record
from recfeed._writing.writer import Writer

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
    "ImageFeature",
    "ImageLoader",
    "LimitError",
    "Ragged",
    "SchemaError",
    "StepLoader",
    "Writer",
    "decode_image",
    "open",
    "pack_example",
    "pack_image_record",
    "transforms",
]
