"""Batches of decoded and transformed images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

from numpy.typing import ArrayLike, DTypeLike, NDArray

from recfeed._base import checks
from recfeed._datasets import discovery, insightface
from recfeed._datasets.layout import find_layout
from recfeed._datasets.opening import AnySource, is_open, open_records
from recfeed._datasets.options import MAX_NESTING, MAX_RECORD_BYTES, OpenOptions
from recfeed._datasets.selection import Selection
from recfeed._datasets.survey import with_decoded_sizes
from recfeed._fields.feature_lists import warn_of_unread_lists
from recfeed._fields.labels import Labelling, check_label_dtype
from recfeed._fields.raw_pixels import check_image_shape
from recfeed._fields.schema_fields import Schema, check_schema, find_first_images
from recfeed._loading.image_batch import ImageBatch
from recfeed._loading.image_maker import ImageMaker
from recfeed._loading.job import Job
from recfeed._loading.loader import Loader, read_only
from recfeed._loading.sampling import Sampling
from recfeed._loading.settings import SHUFFLE_WINDOW, Policy, Settings
from recfeed._loading.targets import read_targets
from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS, compile_plan


class ImageLoader(Loader[ImageBatch]):
    """Reads, decodes and transforms images on native threads. Each iteration is one epoch.

    Order and random draws depend only on `seed`, the epoch and the place in it.

    Args:
        source: Whatever `recfeed.open` takes, a dataset, or a folder of class folders.
        batch_size: Rows in a batch.
        transform: One of `recfeed.transforms`, or a list of them. With none, images keep their
            size, which must then be the same throughout a batch.
        shuffle: Use a new order in each epoch.
        seed: Chooses the orders and the random draws.
        drop_last: Leave out a last batch that is short.
        layout: "NCHW" or "NHWC".
        mode: The channels: "rgb", "bgr", "gray" or "rgba". Or "stored", for each file's own
            channels and values, such as a mask's classes or 16-bit depths.
        indices: The positions to use. Repeats are allowed.
        weights: One for each of `indices`, or for each record. An epoch of the same length is
            then drawn with replacement. It needs `shuffle`, and plain local files.
        repeats: Give each drawn record this many adjacent places, each with its own random draws,
            in an epoch of the same length. It needs the same as `weights`.
        threads: By default, the usable CPUs over the number of local ranks that share them.
        memory_limit: Bytes, or a size such as "512MiB", for all that the loader holds. By default,
            an eighth of the memory over LOCAL_WORLD_SIZE.
        shuffle_window: The bytes of records that are shuffled together, if compressed or remote.
        on_error: What a bad sample does. "raise" loses its batch, "skip" drops its row, "mask"
            leaves a row of zeros that is not `valid`, and "replace" puts in another record.
        max_errors: Raise at bad samples past this many in an epoch.
        rank: Which share of each epoch this loader gives.
        world_size: The number of shares. Each has the same number of batches.
        split: The split to take from a folder that has several, as TFDS's do.
        index_dir: A folder in which to keep indexes between runs.
        storage_options: For fsspec, if the source is a URL.
        boxes: Read each record's bounding boxes, and give them transformed in `batch.boxes`.
        features: Further features of each Example, as a schema. They come in `batch.features`.
        image_key: The feature that holds the image, if it is not a usual one.
        image_shape: The height, width and channels of raw uint8 pixels, if the records do not
            state them.
        label_key: The feature that holds the label, if it is not a usual one.
        label_dtype: The labels' type.
        label_width: Cut or pad every record's label values to this many.
        fill_label: The label of a row that is not `valid`, the padding of short labels, and the
            class of a box that has only a name.
        exif_orientation: Turn pictures upright, as their EXIF data says.
        strict: If False, a JPEG that is cut short or has bad codes is completed, and counted in
            `stats`.
        max_pixels: The largest width times height to accept.
        max_scans: The most scans to accept in a progressive JPEG.
        max_record_bytes: The largest record to accept. A dataset keeps its own.
        max_nesting: The deepest protobuf nesting to accept. A dataset keeps its own.

    Raises:
        LimitError: `memory_limit` cannot hold one batch.
    """

    __module__ = "recfeed"

    _gives_tensors = False  # NumPy has no bfloat16.

    def __init__(
        self,
        source: AnySource,
        batch_size: int,
        transform: object = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        layout: str = "NCHW",
        mode: str = "rgb",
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
        boxes: bool = False,
        features: Schema | None = None,
        image_key: str | None = None,
        image_shape: Sequence[int] | None = None,
        label_key: str | None = None,
        label_dtype: DTypeLike = "int64",
        label_width: int | None = None,
        fill_label: float = -100,
        exif_orientation: bool = False,
        strict: bool = True,
        max_pixels: int = MAX_PIXELS,
        max_scans: int = MAX_SCANS,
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
        compile = partial(
            compile_plan,
            mode=mode,
            layout=layout,
            exif_orientation=exif_orientation,
            strict=strict,
            max_pixels=max_pixels,
            max_scans=max_scans,
            bfloat16=self._gives_tensors,
        )
        boxes, shape = checks.flag("boxes", boxes), check_image_shape(image_shape)
        compile(transform, boxes=boxes)  # Every argument is checked before any file is touched.
        if label_width is not None:
            label_width = checks.integer("label_width", label_width, 1, 1 << 24)
        is_filled = on_error == "mask" or label_width is not None or world_size > 1
        dtype = check_label_dtype(label_dtype, fill_label, is_filled)
        columns = {} if features is None else check_schema("features", features)
        options = OpenOptions.checked(
            split, index_dir, storage_options, max_record_bytes, max_nesting
        )

        selection, found = find_layout(
            Selection.checked(open_records(source, options), indices),
            settings.memory_limit,
            image_key,
            label_key,
            boxes=boxes,
            read=columns,
            image_shape=shape,
        )
        warn_of_unread_lists(columns, found.sizes.list_keys)
        records, columns = selection.records, found.leading(columns)
        first = selection.first_records(settings.memory_limit)
        found = found._replace(
            sizes=with_decoded_sizes(found.sizes, columns, first, records.options, records.featured)
        )
        if label_width and found.label_width:
            found = found._replace(label_width=label_width, any_width=True)
        labelling = Labelling(dtype, found.label_width, fill_label)
        payloads = (record.payload for record in selection.first_records(settings.memory_limit))
        images = find_first_images(columns, payloads, records.options.max_nesting, records.featured)
        maker = ImageMaker(
            transform, compile, found, labelling, boxes, columns, first_images=images
        )
        super().__init__(
            Job(selection, settings, maker, sampling), owns_records=not is_open(source)
        )

    @cached_property
    def classes(self) -> list[str] | None:
        """The names, by label: of the class folders, or as `recfeed pack` or TFDS saved them.

        None if there are none. With `boxes`, TFDS's are those of the boxes' classes.

        Raises:
            FormatError: The files were packed with different classes.
        """
        return cast(ImageMaker, self._job.maker).layout.classes(self._job.records)

    @property
    def targets(self) -> NDArray[Any] | None:
        """The label of each of `indices`, or None if there are no labels. No image is decoded.

        A record whose label cannot be read raises if `on_error` is "raise", and otherwise has
        `fill_label`.
        """
        job, maker = self._job, cast(ImageMaker, self._job.maker)
        job.require_open()
        if (targets := job.targets) is None and maker.layout.label_width:
            with job.lock:  # Otherwise new `indices` could be left with the labels of the old.
                targets = job.targets = read_targets(job, maker.layout, maker.labelling)
        return None if targets is None else read_only(targets)

    @property
    def transform(self) -> object:
        """A new one holds from the next batch. One that is refused changes nothing."""
        return cast(ImageMaker, self._job.maker).transform

    @transform.setter
    def transform(self, transform: object) -> None:
        self._job.require_open()
        with self._job.lock:
            self._job.make(replace(cast(ImageMaker, self._job.maker), transform=transform))

    def _select(self, indices: ArrayLike | None) -> Selection:
        selection = super()._select(indices)
        if cast(ImageMaker, self._job.maker).boxes:
            return selection
        _, bookkeeping = insightface.recognise(selection.records)
        return selection.without(bookkeeping)
