"""Turns a slice into blocks. A reader is prepared once, on the driver, and sent to every task."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol, cast

import numpy as np
import pyarrow as pa

from recfeed._base import checks, machine
from recfeed._base.bad_samples import FaultLog
from recfeed._base.errors import Error
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import Positions
from recfeed._datasets.selection import Selection
from recfeed._fields.columns import Values
from recfeed._fields.schema import Ragged
from recfeed._fields.schema_fields import Schema, image_features
from recfeed._loading.epoch import EpochIterator
from recfeed._loading.example_loader import ExampleBatch, ExampleMaker
from recfeed._loading.image_batch import ImageBatch
from recfeed._loading.image_maker import ImageMaker
from recfeed._loading.job import Job
from recfeed._loading.loader import job_of
from recfeed._native import derive_key
from recfeed.ray import _arrow

_LEFT_TO_RAY = (
    "shuffle",
    "shuffle_window",
    "drop_last",
    "rank",
    "world_size",
    "weights",
    "repeats",
)


class Reader(Protocol):
    """What the tasks of one Ray Dataset do with their records."""

    def prepare(self, files: RecordFiles) -> Positions:
        """Settles what all tasks must agree on, and returns the positions to read."""

    def blocks(self, part: Selection, block_bytes: int) -> Iterator[pa.Table]:
        """The blocks must be the same on a retry: Ray keeps what a failed attempt delivered."""

    def output_bytes(self, part: Selection) -> int:
        """Estimates the total size of the blocks."""
        return part.records.record_bytes


class PayloadReader(Reader):
    """Gives each record's bytes."""

    def __init__(self, on_error: str = "raise", max_errors: int | None = None) -> None:
        self._faults = FaultLog(checks.choice("on_error", on_error, ("raise", "skip")), max_errors)

    def prepare(self, files: RecordFiles) -> Positions:
        return files.positions

    def blocks(self, part: Selection, block_bytes: int) -> Iterator[pa.Table]:
        faults = FaultLog(self._faults.policy, self._faults.max_errors)
        rows: dict[int, bytes] = {}
        size = 0
        for record in part.records.walk(part.positions):
            if isinstance(record, Error):
                if faults.policy == "raise":
                    raise record
                faults.pass_over(record, faults.count)
                continue
            row_bytes = len(record.payload) + 16  # with its position and offset
            if rows and size + row_bytes > block_bytes:
                yield self._block(rows)
                rows, size = {}, 0
            rows[record.position] = record.payload
            size += row_bytes
        if rows:
            yield self._block(rows)

    @staticmethod
    def _block(rows: dict[int, bytes]) -> pa.Table:
        payloads = pa.array(rows.values(), pa.large_binary())
        return pa.table({"position": pa.array(rows.keys(), pa.int64()), "payload": payloads})


class LoaderReader(Reader):
    """Builds an ImageLoader or ExampleLoader on the driver, and runs its job in each task."""

    def __init__(self, loader_type: Any, /, **options: Any) -> None:
        for name in _LEFT_TO_RAY:
            if name in options:
                raise TypeError(f"{name} does not apply: shuffle, batch and split the Ray Dataset")
        self._loader_type, self._options = loader_type, options
        self._masked = options.get("on_error") == "mask"

    def prepare(self, files: RecordFiles) -> Positions:
        options = {"batch_size": 1, "threads": 1} | self._options  # Ray gives a task one CPU.
        self._options.pop("indices", None)  # Each task is sent only its own positions.
        with self._loader_type(files, **options) as loader:
            job = job_of(loader)
        if isinstance(job.maker, ImageMaker) and (job.maker.plan.views or job.maker.plan.mixing):
            raise ValueError("Views, MixUp and CutMix cannot be used in Ray; use an ImageLoader")
        self._settings, self._maker = job.settings, job.maker
        self._fixed_bytes = sum(job.recipe.row_bytes)
        self._varying_bytes = job.varying_row_bytes(job.recipe)
        if clash := sorted(_clashes(job.maker, self._masked)):
            raise ValueError(f"{clash[0]!r} names a column of recfeed's; leave that feature out")
        return job.selection.positions

    def output_bytes(self, part: Selection) -> int:
        return len(part.positions) * (self._fixed_bytes + self._varying_bytes)

    def blocks(self, part: Selection, block_bytes: int) -> Iterator[pa.Table]:
        assert isinstance(part.records, RecordFiles)
        largest = int(np.diff(part.records.index()[0].starts).max())
        fitting = block_bytes // (self._fixed_bytes + max(largest, self._varying_bytes))
        settings = replace(
            self._settings,
            batch_size=self._options.get("batch_size", min(max(fitting, 1), len(part.positions))),
            seed=derive_key(self._settings.seed, part.records.positions.start),
            faults=FaultLog(self._settings.policy, self._settings.faults.max_errors),
        )
        if self._options.get("memory_limit") is None:  # This node may be unlike the driver's.
            settings = replace(settings, memory_limit=machine.default_memory_limit())
        for batch in EpochIterator(Job(part, settings, self._maker)):
            columns = {"position": batch.indices, **_columns(batch)}
            columns |= {"valid": batch.valid} if self._masked else {}
            yield _arrow.table(columns, image_features(_schema_of(self._maker)))


def _schema_of(maker: Any) -> Schema:
    return maker.schema if isinstance(maker, ExampleMaker) else cast(ImageMaker, maker).features


def _clashes(maker: Any, masked: bool) -> set[str]:
    """The features that have the name of a column that the reader adds."""
    added = {"position", "valid"} if masked else {"position"}
    if isinstance(maker, ExampleMaker):
        return added.intersection(maker.schema)
    added |= {"image", "label"} if maker.layout.label_width else {"image"}
    if maker.boxes:
        added |= {"boxes", "box_classes"}
    return added.intersection(maker.features)


def _columns(batch: ExampleBatch | ImageBatch) -> dict[str, Values]:
    if isinstance(batch, ExampleBatch):
        return batch
    columns: dict[str, Values] = {"image": batch.images}
    if batch.labels is not None:
        columns["label"] = batch.labels
    if batch.boxes is not None:
        columns["boxes"] = Ragged(batch.boxes.xyxy, batch.boxes.offsets)
        columns["box_classes"] = Ragged(batch.boxes.classes, batch.boxes.offsets)
    return columns | batch.features
