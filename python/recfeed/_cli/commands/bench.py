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
from recfeed._base.log import logger
from recfeed._cli import arguments, checking, contents, loading, recipes, source, terminal
from recfeed._cli.census import Census
from recfeed._cli.contents.parts import Contents
from recfeed._cli.reading import Reading
from recfeed._cli.report import Report, byte_size, counted, row
from recfeed._datasets.options import MAX_NESTING
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._fields.inference import default_sample, infer
from recfeed._loading.example_loader import ExampleLoader
from recfeed._loading.loader import Loader
from recfeed._loading.step_loader import StepLoader
from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS

_EPOCHS = 3
_NO_IMAGES = "--recipe needs records with encoded images"
_PAYLOADS_AT_ONCE = 256
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_RATES = "{per_second:,.0f} {unit}/s, {per_cpu_second:,.0f} per CPU-second ({records:,} timed)"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser)
    arguments.add_threads(parser)
    option, positive = parser.add_argument, arguments.integer(1)
    option("--seconds", type=positive, default=10, metavar="N", help="stop after (default: 10)")
    option(
        "--batch-size",
        type=positive,
        metavar="N",
        help="default: 64 images, 8 clips or 256 examples",
    )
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
        self.loader: Loader[Any] | None = None
        self.most_held = 0
        self.title, self.unit = "read payloads, on one thread", "records"
        self._options = options
        self._shared = {
            "threads": options.threads,
            "memory_limit": options.memory_limit,
            "on_error": "skip",
        }
        self._name = options.recipe or "train"
        reading = _reading(data, found)
        if reading and reading.loader != "ImageLoader":
            self._load_schema(data, reading)
        elif found.has_samples:
            self._load_images(data, reading)
        elif options.recipe:
            raise ValueError(_NO_IMAGES)
        elif found.has_features:
            batch_size = options.batch_size or loading.example_batch_size(_first_bytes(data))
            self.loader = ExampleLoader(data, batch_size, **self._shared)
            self.title = "parse every feature"
        if self.loader is not None:
            self.title += f", in batches of {self.loader.batch_size}"
            self.title += f", on {counted(options.threads, 'thread')}"
        self.errors = [] if self.loader is None else self.loader.errors
        self._data = data

    def _load_images(self, data: RecordSet, reading: Reading | None) -> None:
        options, recipe = self._options, recipes.RECIPES[self._name]
        features = None
        if reading and reading.schema and recipe.takes_features:
            features = reading.transformed(*recipes.for_features(self._name, options.size))
        self.loader = loading.image_loader(
            data,
            self.contents,
            options,
            batch_size=options.batch_size or loading.image_batch_size(reading),
            shuffle=recipe.random,
            transform=recipes.transform_for(self._name, data, self.contents, options),
            features=features,
            **self._shared,
        )
        self.title = self._summary()
        if features:
            self.title += f", with {counted(len(features), 'more feature')}"

    def _load_schema(self, data: RecordSet, reading: Reading) -> None:
        options, of_steps = self._options, reading.loader == "StepLoader"
        if options.recipe and not reading.has_images:
            raise ValueError(_NO_IMAGES)
        if reading.has_images and (options.max_pixels, options.max_scans) != (
            MAX_PIXELS,
            MAX_SCANS,
        ):
            logger.warning("%s has no place for --max-pixels and --max-scans", reading.loader)
        self.loader = (StepLoader if of_steps else ExampleLoader)(
            data,
            options.batch_size or loading.batch_size(reading, _first_bytes(data)),
            schema=reading.transformed(*recipes.for_features(self._name, options.size)),
            shuffle=(of_steps or reading.has_images) and recipes.RECIPES[self._name].random,
            **self._shared,
        )
        self.unit = "steps" if of_steps else "records"
        self.title = f"read {counted(len(reading.schema), 'feature')} of {self.unit}"
        if reading.has_images:
            self.title += f", {self._summary()}"

    def _summary(self) -> str:
        recipe = recipes.RECIPES[self._name]
        return ("shuffle, " if recipe.random else "") + recipe.summary.format(self._options.size)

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


def _reading(data: RecordSet, found: Contents) -> Reading | None:
    """What the snippet of `info` would load, if that takes a schema."""
    if not (found.is_structured or (found.declared and not found.has_samples)):
        return None
    census = Census.of(found, source.surveyed_records(data))
    reading = Reading(
        found, census, infer(default_sample(data.sound_records()), MAX_NESTING, data.featured)
    )
    if reading.needs_single_records:
        return None
    for key, why in reading.left_out.items():
        logger.warning("%r is left out: %s", key, why)
    return reading if reading.schema else None


def _first_bytes(data: RecordSet) -> int:
    return len(next(data.sound_records()).payload)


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
            report.add(
                row(title, _RATES.format(unit=job.unit, **rates)),
                **{title.replace(" ", "_"): rates},
            )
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
