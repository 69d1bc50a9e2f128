"""Takes what a reader delivers, and checks it.

Hashing a small record costs more than reading it. So a timed pass counts every record and keeps a
few, whose content is checked after the clock has stopped, and the warm-up checks all of them.
"""

import zlib
from array import array
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import Any, Protocol

from bench.workloads import (
    ACTION_CHUNK,
    ACTION_WIDTH,
    EPISODE_STEPS,
    EXAMPLE_BATCH_SIZE,
    FEATURES,
    Batches,
    Columns,
    Examples,
    Job,
    Payloads,
)

SAMPLE_EVERY = 499  # a prime, so that the samples fall all over a reader's batches


class Check(Protocol):
    """Serves one pass: either `inspect`, or `consume` on the clock and then `verify`."""

    def __init__(self, job: Job) -> None: ...
    def inspect(self, delivery: Any) -> None: ...
    def consume(self, delivery: Any) -> None: ...
    def verify(self) -> None: ...


class ImageCheck:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._labels: list[int] = []

    def inspect(self, delivery: Batches) -> None:
        with closing(delivery):
            images, labels = next(delivery)
        task = self._job.task
        for view, side in zip(
            images if task == "views" else [images], self._job.sides, strict=True
        ):
            chw, hwc = (len(labels), 3, side, side), (len(labels), side, side, 3)
            dtype, shapes = ("uint8", [chw, hwc]) if self._job.gives_bytes else ("float32", [chw])
            if view.dtype != dtype or view.shape not in shapes:
                raise ValueError(f"{task} wants {dtype} {shapes}, not {view.dtype} {view.shape}")

    def consume(self, delivery: Batches) -> None:
        for _, labels in delivery:
            self._labels += labels.tolist()

    def verify(self) -> None:
        if sorted(self._labels) != list(range(self._job.records)):
            raise ValueError(f"the pass did not deliver each of {self._job.records} records once")


class WholeImageCheck(ImageCheck):
    def inspect(self, delivery: Batches) -> None:
        self.consume(delivery)  # Each image has a shape of its own.


class StepCheck(ImageCheck):
    def consume(self, delivery: Batches) -> None:
        self._chunks = [actions.copy() for _, actions in delivery]

    def verify(self) -> None:
        for chunk in (chunk for actions in self._chunks for chunk in actions.tolist()):
            step = int(chunk[0][0])
            last = step - step % EPISODE_STEPS + EPISODE_STEPS - 1
            steps = (min(step + offset, last) for offset in range(ACTION_CHUNK))
            if chunk != [list(range(each, each + ACTION_WIDTH)) for each in steps]:
                raise ValueError(f"step {step:,} has the wrong actions")
            self._labels.append(step)
        super().verify()


class PayloadCheck:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._count = 0
        self._samples: dict[int, bytes] = {}

    def inspect(self, delivery: Iterable[Any]) -> None:
        _compare_all(self._job, map(self._content, delivery))

    def consume(self, delivery: Iterable[Any]) -> None:
        positions = count()
        sampled = islice(zip(delivery, positions, strict=False), 0, None, SAMPLE_EVERY)
        self._samples = {position: self._content(record) for record, position in sampled}
        self._count = next(positions)

    def verify(self) -> None:
        _compare_samples(self._job, self._count, self._samples.items())

    def _content(self, record: Any) -> bytes:
        return bytes(record)


class RowCheck(PayloadCheck):
    def _content(self, record: Any) -> bytes:
        return b"".join(record[name] for name in FEATURES)


class ExampleCheck:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._count = 0
        self._samples: dict[int, Columns] = {}

    def inspect(self, delivery: Examples) -> None:
        _compare_all(self._job, (row for batch in delivery for row in self._rows(batch)))

    def consume(self, delivery: Examples) -> None:
        for batch in delivery:
            self._count += len(batch["label"])
            self._samples[self._count - 1] = {name: batch[name][-1:].copy() for name in FEATURES}

    def verify(self) -> None:
        rows = ((position, next(row_bytes(row))) for position, row in self._samples.items())
        _compare_samples(self._job, self._count, rows)

    def _rows(self, batch: Columns) -> Iterator[bytes]:
        rows = min(EXAMPLE_BATCH_SIZE, self._job.records - self._count)
        self._count += rows
        for name, (_, shape) in FEATURES.items():
            if batch[name].shape != (rows, *shape):
                raise ValueError(f"{name} should be {(rows, *shape)}, not {batch[name].shape}")
        return row_bytes(batch)


CHECKS: dict[str, type[Check]] = {
    "train": ImageCheck,
    "float": ImageCheck,
    "eval": ImageCheck,
    "flip": ImageCheck,
    "modern": ImageCheck,
    "views": ImageCheck,
    "steps": StepCheck,
    "decode": WholeImageCheck,
    "raw": PayloadCheck,
    "parsed": ExampleCheck,
    "rows": RowCheck,
}


def row_bytes(columns: Columns) -> Iterator[bytes]:
    """Each row's values end to end, so that a wrong dtype differs as a wrong value does."""
    cells = [
        columns[name] if dtype == "bytes" else (row.tobytes() for row in columns[name])
        for name, (dtype, _) in FEATURES.items()
    ]
    return map(b"".join, zip(*cells, strict=True))


def save_answers(job: Job, records: Payloads) -> None:
    """Keeps a checksum of each record that `job` should deliver, for the process that runs it."""
    _answers_path(job).write_bytes(array("I", map(zlib.crc32, records)))


def _answers_path(job: Job) -> Path:
    return Path(f"{job.path}.{job.task}-answers")


def _compare_all(job: Job, records: Payloads) -> None:
    _compare_count(job, _compare_content(job, enumerate(records)))


def _compare_samples(job: Job, delivered: int, samples: Iterable[tuple[int, bytes]]) -> None:
    _compare_count(job, delivered)
    _compare_content(job, samples)


def _compare_count(job: Job, delivered: int) -> None:
    if delivered != job.records:
        raise ValueError(f"the pass delivered {delivered:,} records of {job.records:,}")


def _compare_content(job: Job, records: Iterable[tuple[int, bytes | memoryview]]) -> int:
    """Returns how many were compared."""
    answers = array("I", _answers_path(job).read_bytes())
    compared = 0
    for position, record in records:
        if position >= len(answers) or zlib.crc32(record) != answers[position]:
            raise ValueError(f"record {position:,} is not what was written")
        compared += 1
    return compared
