"""Batches of the features of tf.Examples."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._datasets import discovery
from recfeed._datasets.opening import AnySource, is_open, open_files
from recfeed._datasets.options import MAX_NESTING, MAX_RECORD_BYTES, OpenOptions
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.selection import Selection
from recfeed._datasets.survey import Sizes, Survey, with_decoded_sizes
from recfeed._fields.feature_lists import warn_of_unread_lists
from recfeed._fields.image_feature import compile_with_defaults
from recfeed._fields.inference import default_sample, infer
from recfeed._fields.recipe import Recipe
from recfeed._fields.rows import Rows
from recfeed._fields.schema_fields import (
    AnyFeature,
    Schema,
    check_schema,
    fields_of,
    find_first_images,
)
from recfeed._images.decode import StoredImage
from recfeed._loading.job import Job
from recfeed._loading.loader import Loader
from recfeed._loading.sampling import Sampling
from recfeed._loading.settings import SHUFFLE_WINDOW, Policy, Settings

_LABEL_NAME = re.compile("label|target|(^|[/_.])(class|cls)($|[/_.])", re.IGNORECASE)


class ExampleBatch(dict[str, Any]):
    """Maps each feature to an array with a row for each record, or to a `Ragged`.

    Attributes:
        indices: Each row's position in the dataset.
        valid: False for a row that only fills a place.
        episodes: Only from a `StepLoader`, as are the next two. The record of each row.
        steps: Each row's step in its episode.
        is_pad: For each feature in `offsets`, True where one left the episode and was clamped.
    """

    __module__ = "recfeed"

    indices: NDArray[np.int64]
    valid: NDArray[np.bool_]
    episodes: NDArray[np.int64]
    steps: NDArray[np.int64]
    is_pad: dict[str, NDArray[np.bool_]]


@dataclass(frozen=True)
class ExampleMaker:
    """The `Maker` of an `ExampleLoader`."""

    schema: dict[str, AnyFeature]
    sizes: Sizes
    first_images: dict[str, StoredImage] | None = None  # of the `ImageFeature`s
    gives_tensors: bool = False

    def recipe(self, records: RecordSet) -> Recipe:
        fields = fields_of(
            self.schema,
            locate=records.locate,
            first_images=self.first_images,
            compile=partial(compile_with_defaults, bfloat16=self.gives_tensors),
        )
        return Recipe(records.featured.name, fields, *records.options.parsing_limits)

    def batch(self, values: list[Any], rows: Rows) -> ExampleBatch:
        batch = ExampleBatch(zip(self.schema, values, strict=True))
        batch.indices, batch.valid = rows.indices, rows.valid
        return batch

    def kinds_of_rows(self, batch: ExampleBatch) -> NDArray[Any] | None:
        """The first feature that is named as a label is, and has one integer in a row."""
        for key, values in batch.items():
            is_integer = isinstance(values, np.ndarray) and values.dtype.kind in "iub"
            if is_integer and values.size == len(values) and _LABEL_NAME.search(key):
                return np.ravel(values)
        return None

    def check_padding(self) -> None:
        """Padding repeats a record, and changes none of its values."""


class ExampleLoader(Loader[ExampleBatch]):
    """Reads and parses tf.Examples on native threads. Each iteration is one epoch.

    The other arguments are those of `ImageLoader`.

    Args:
        source: Whatever `recfeed.open` takes, or a dataset.
        batch_size: Rows in a batch.
        schema: Maps the names of the features wanted to `Feature` or `ImageFeature`. By default it
            is inferred.

    Attributes:
        schema: The schema in use.
    """

    __module__ = "recfeed"

    _gives_tensors = False  # NumPy has no bfloat16.

    def __init__(
        self,
        source: AnySource,
        batch_size: int,
        schema: Schema | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        indices: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        repeats: int = 1,
        threads: int | None = None,
        memory_limit: int | str | None = None,
        shuffle_window: int | str = SHUFFLE_WINDOW,
        on_error: Policy = "raise",
        max_errors: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        split: str | None = None,
        index_dir: discovery.PathLike | None = None,
        storage_options: Mapping[str, Any] | None = None,
        max_record_bytes: int | str = MAX_RECORD_BYTES,
        max_nesting: int = MAX_NESTING,
    ) -> None:
        settings = Settings.checked(
            batch_size,
            shuffle,
            seed,
            drop_last,
            threads,
            memory_limit,
            shuffle_window,
            on_error,
            max_errors,
            rank,
            world_size,
        )
        sampling = Sampling.checked(weights, repeats, shuffle=settings.shuffle)
        checked = None if schema is None else check_schema("schema", schema)
        options = OpenOptions.checked(
            split, index_dir, storage_options, max_record_bytes, max_nesting
        )
        records = open_files(source, options)
        selection, limit = Selection.checked(records, indices), settings.memory_limit
        holder = records.featured
        if checked is None:  # From all the records, so that every choice of them has one schema.
            sample = default_sample(Selection(records).first_records(limit))
            checked = dict(infer(sample, records.options.max_nesting, holder))
        self.schema = checked
        sizes = Survey(selection.first_records(limit), holder.name, records.options).sizes
        sizes = with_decoded_sizes(
            sizes, checked, selection.first_records(limit), records.options, holder
        )
        warn_of_unread_lists(checked, sizes.list_keys)
        payloads = (record.payload for record in selection.first_records(limit))
        images = find_first_images(checked, payloads, records.options.max_nesting, holder)
        maker = ExampleMaker(dict(checked), sizes, images, self._gives_tensors)
        job = Job(selection, settings, maker, sampling)
        super().__init__(job, owns_records=not is_open(source))
