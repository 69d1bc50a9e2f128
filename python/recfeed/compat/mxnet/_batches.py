"""An ImageRecordIter's epochs: one loader's job, with a new selection of records for each."""

import math
import os
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from recfeed._base import machine
from recfeed._base.errors import Error, SchemaError
from recfeed._base.log import logger
from recfeed._datasets import discovery, index_files
from recfeed._datasets.containers import RECORDIO
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.selection import Selection
from recfeed._loading.epoch import EpochIterator
from recfeed._loading.image_batch import ImageBatch
from recfeed._loading.image_loader import ImageLoader
from recfeed._loading.image_maker import ImageMaker
from recfeed._loading.job import Job
from recfeed._loading.loader import job_of
from recfeed._storage.urls import display_name
from recfeed._transforms.plan import MODES_BY_CHANNELS
from recfeed.compat.mxnet import _epochs, _mean_image
from recfeed.compat.mxnet._augmenter import augmenter
from recfeed.compat.mxnet._listed_labels import ListedLabels
from recfeed.compat.mxnet._options import DEFAULTS, Options

_LARGE_BATCH_BYTES = 32 << 20
_FILL_LABEL = -100


class Batch(NamedTuple):
    """A batch whose last `pad` rows are borrowed from the next lap."""

    images: NDArray[Any]
    labels: NDArray[Any]
    indices: NDArray[np.int64]
    pad: int


class Batches:
    """The batches of an ImageRecordIter, as NumPy arrays."""

    def __init__(self, options: Options) -> None:
        self.batch_size = options.integer("batch_size", 1)
        self.label_width = options.integer("label_width", 1)
        self._round_batch = options.flag("round_batch")
        listing = discovery.local(options.path("path_imglist"), "path_imglist")
        self._listed = (
            ListedLabels(listing, self.label_width, options.memory_limit) if listing else None
        )
        seed = options.integer("seed", -(2**63))
        lacks_mean = bool(options.mean_img) and not os.path.exists(options.mean_img)
        self._job = self._make_job(options, augmenter(options, mean_img=not lacks_mean), seed)
        part = self._part(np.asarray(self._job.selection.positions, np.int64), options)
        if lacks_mean:
            self._make_mean_image(options, part)
        self._laps = _epochs.Laps(part, self.batch_size, seed if options.flag("shuffle") else None)
        self._begin_epoch(0)

    def _make_job(self, options: Options, transform: object, seed: int) -> Job[ImageBatch]:
        paths = [path for path in options.path("path_imgrec").split(";") if path]
        if not paths:
            raise ValueError("path_imgrec is required")
        self._files = RecordFiles.find(paths, OpenOptions())
        if self._files.container is not RECORDIO:
            title = self._files.container.title
            raise ValueError(f"path_imgrec is {title}, not RecordIO; recfeed.ImageLoader reads it")
        if options.literal("seed_aug") is not None:
            seed = options.integer("seed_aug", -(2**63))
        loader = ImageLoader(
            self._files,
            self.batch_size,
            transform,
            mode=MODES_BY_CHANNELS[options.data_shape[0]],
            seed=(seed + (options.integer("part_index", 0) << 32)) % 2**64,
            threads=min(options.integer("preprocess_threads", 1), machine.default_threads()),
            memory_limit=options.memory_limit,
            on_error=options["on_error"],
            label_dtype="int64" if self._listed else "float32",
            fill_label=_FILL_LABEL,
            exif_orientation=True,
        )
        job = job_of(loader)
        maker = cast(ImageMaker, job.maker)
        if self._listed:
            # A batch's labels are looked up, and then copied among its filling.
            job.adapter_bytes = self._listed.nbytes + 2 * 4 * self.batch_size * self.label_width
            job.make(replace(maker, labels_are_ids=True))
        elif (stored := maker.layout.label_width) != self.label_width:
            reason = f"the records give {stored} labels, but label_width is {self.label_width}"
            raise SchemaError(reason, self._files.paths[0])
        row_bytes = math.prod(options.data_shape) * np.dtype(options.dtype).itemsize
        if self.batch_size * row_bytes >= _LARGE_BATCH_BYTES and options["memory_limit"] is None:
            job.settings = replace(job.settings, read_ahead=False)
        return job

    def _part(self, members: _epochs.Positions, options: Options) -> _epochs.Positions:
        parts = options.integer("num_parts", 1)
        part = options.integer("part_index", 0, parts - 1)
        if index := options.path("path_imgidx"):
            storage = self._files.options.storage
            found = storage.is_file(index := discovery.checked(index))
            listed = len(index_files.read_starts(index, RECORDIO, storage)) if found else 0
            if listed != len(self._files):
                logger.warning(
                    "%s lists %d records, but all %d are used: an index never selects a subset",
                    display_name(index),
                    listed,
                    len(self._files),
                )
            members = _epochs.part_by_count(members, part, parts)
        elif parts > 1:
            members = _epochs.part_by_bytes(members, part, parts, self._files)
        if not len(members):
            raise SchemaError(f"part {part} of {parts} has no records", self._files.paths[0])
        return members

    def _make_mean_image(self, options: Options, part: _epochs.Positions) -> None:
        """Saves the mean of one pass over `part`, and makes later batches use it."""
        names = [f"{what}_{channel}" for what in ("mean", "std") for channel in "rgba"]
        if given := [name for name in ("scale", *names) if options.number(name) != DEFAULTS[name]]:
            logger.warning(
                "%s is computed as MXNet does it, after applying %s, and so is no mean of the "
                "images' levels; compute it once without those options",
                options.mean_img,
                ", ".join(given),
            )
        job = self._job
        job.select(Selection(self._files, part))
        total, count = np.zeros(options.data_shape), 0
        for batch in EpochIterator(job):  # A row that is not valid is zeros.
            total += batch.images.sum(axis=0, dtype=np.float64)
            count += int(batch.valid.sum())
        if not count:
            raise SchemaError("no image can be read to compute mean_img", self._files.paths[0])
        _mean_image.write(options.mean_img, total / count)
        job.make(replace(cast(ImageMaker, job.maker), transform=augmenter(options)))

    def _begin_epoch(self, epoch: int) -> None:
        self._epoch, self._positions = epoch, self._laps.epoch()
        self._job.select(Selection(self._files, self._positions))
        self._job.progress.choose(epoch)
        self._iterator = EpochIterator(self._job)

    @property
    def errors(self) -> list[Error]:
        return self._job.settings.faults.errors

    @property
    def _is_finished(self) -> bool:
        return self._iterator.delivered == len(self._positions)

    def reset(self) -> None:
        if not self._iterator.delivered:
            return
        if self._round_batch and self._is_finished:
            self._laps.resume_after_borrowed()
        else:
            self._laps.start_next_lap()
        self._iterator.end()
        self._begin_epoch(self._epoch + 1)

    def take(self) -> Batch | None:
        """None at the end of the epoch."""
        if (batch := next(self._iterator, None)) is None:
            return None
        labels, pad = batch.labels, 0
        assert labels is not None
        if self._is_finished:
            self._iterator.end()  # Its threads and spare buffers need not await a reset.
            pad = self._laps.pad
            if self._job.settings.policy == "skip":  # Some borrowed rows may have been dropped.
                pad = int(
                    np.isin(self._positions[len(self._positions) - pad :], batch.indices).sum()
                )
        if self._listed:
            found = self._listed.look_up(labels[batch.valid].view(np.uint64))
            labels = np.full((len(labels), *found.shape[1:]), _FILL_LABEL, np.float32)
            labels[batch.valid] = found
        return Batch(batch.images, labels, batch.indices, pad)
