"""recfeed bench"""

import resource
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from recfeed._base.errors import FormatError
from recfeed._cli import arguments, checking, contents, loading, recipes, source, terminal
from recfeed._cli.report import Report, byte_size, counted, row
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._loading.example_loader import ExampleLoader
from recfeed._loading.loader import Loader

_EPOCHS = 3
_IMAGE_BATCH_SIZE = 64
_PAYLOADS_AT_ONCE = 256
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_RATES = "{per_second:,.0f} records/s, {per_cpu_second:,.0f} per CPU-second ({records:,} timed)"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser)
    arguments.add_threads(parser)
    option, positive = parser.add_argument, arguments.integer(1)
    option("--seconds", type=positive, default=10, metavar="N", help="stop after (default: 10)")
    option("--batch-size", type=positive, metavar="N", help="default: 64 images, or 256 examples")
    option("--size", type=positive, default=224, metavar="SIDE", help="of the crops (default: 224)")
    option("--memory-limit", type=arguments.size, metavar="SIZE", help="default: an eighth of RAM")
    recipes.add_arguments(parser, "what to do with images (default: train)")


@dataclass
class _Total:
    """The records loaded and the time taken, over one or more epochs."""

    records: int = 0
    seconds: float = 0
    cpu_seconds: float = 0

    def rates(self) -> dict[str, float]:
        return {
            "records": self.records,
            "per_second": self.records / self.seconds,
            "per_cpu_second": self.records / max(self.cpu_seconds, 1e-9),
        }


class _Job:
    """A training loop with no model."""

    def __init__(self, data: RecordSet, options: Namespace) -> None:
        self.contents = found = contents.survey(data, options)
        shared = {
            "threads": options.threads,
            "memory_limit": options.memory_limit,
            "on_error": "skip",
        }
        self.loader: Loader[Any] | None = None
        self.most_held = 0
        if found.has_samples:
            name = options.recipe or "train"
            recipe = recipes.RECIPES[name]
            self.loader = loading.image_loader(
                data,
                found,
                options,
                batch_size=options.batch_size or _IMAGE_BATCH_SIZE,
                shuffle=recipe.random,
                transform=recipes.transform_for(name, data, found, options),
                **shared,
            )
            self.title = ("shuffle, " if recipe.random else "") + recipe.summary.format(
                options.size
            )
        elif options.recipe:
            raise ValueError("--recipe needs records that are one encoded image each")
        elif isinstance(found, contents.Examples) and isinstance(data, RecordFiles):
            first, _ = next(data.sound_records())
            batch_size = options.batch_size or loading.example_batch_size(len(first))
            self.loader = ExampleLoader(data, batch_size, **shared)
            self.title = "parse every feature"
        else:
            self.title = "read payloads, on one thread"
        if self.loader is not None:
            self.title += f", in batches of {self.loader.batch_size}"
            self.title += f", on {counted(options.threads, 'thread')}"
        self.errors = [] if self.loader is None else self.loader.errors
        self._data = data

    def epoch(self) -> Iterator[int]:
        """Runs one epoch, and yields the number of records in each batch."""
        if self.loader is not None:
            for batch in self.loader:
                self.most_held = max(self.most_held, self.loader.stats.memory_bytes)
                yield len(batch.indices)
            return
        assert isinstance(self._data, RecordFiles)
        payloads = self._data.stream(self.errors.append)
        while count := sum(1 for _ in islice(payloads, _PAYLOADS_AT_ONCE)):
            yield count


def run(options: Namespace, report: Report) -> None:
    """Measure the rate and the memory of loading this data on this machine.

    It runs up to three epochs, with no model. Data that was read lately may come from the cache.
    """
    recipes.check(options)
    start = time.perf_counter()
    data = source.open_source(options)
    job = _Job(data, options)
    start_up = time.perf_counter() - start
    first, later = _time_epochs(job, options.seconds)
    for error in checking.explained(job.errors, data, job.contents, options):
        report.fault(error)
    if not first.records:
        raise FormatError("no record of it could be loaded", data.paths[0])

    report.add(row("job", job.title), row("start-up", f"{start_up:.2f} s"))
    report.add(job=job.title, start_up_seconds=start_up, later_epochs=None)
    for title, total in {"first epoch": first, "later epochs": later}.items():
        if total.records:
            rates = total.rates()
            report.add(row(title, _RATES.format(**rates)), **{title.replace(" ", "_"): rates})
    if job.loader is not None:
        limit = job.loader.stats.memory_limit
        report.add(
            row("loader memory", f"{byte_size(job.most_held)}, of a limit of {byte_size(limit)}"),
            loader_bytes=job.most_held,
            memory_limit=limit,
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT
    report.add(row("process memory", f"{byte_size(peak)} at its peak"), peak_bytes=peak)


def _time_epochs(job: _Job, seconds: int) -> tuple[_Total, _Total]:
    first, later = _Total(), _Total()
    deadline = time.perf_counter() + seconds
    with terminal.bar("bench") as bar:
        for total in [first] + [later] * (_EPOCHS - 1):
            start, cpu_start = time.perf_counter(), time.process_time()
            for count in job.epoch():
                total.records += count
                bar.update(count)
                if time.perf_counter() > deadline:
                    break
            total.seconds += time.perf_counter() - start
            total.cpu_seconds += time.process_time() - cpu_start
            if time.perf_counter() > deadline:
                break
    return first, later
