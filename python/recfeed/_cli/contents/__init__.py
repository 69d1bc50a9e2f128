"""Infers from a survey what a dataset holds."""

import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import islice

from recfeed._base.errors import SchemaError
from recfeed._cli import source
from recfeed._cli.contents.examples import Examples
from recfeed._cli.contents.image_payloads import ImageFiles, ImageRecords
from recfeed._cli.contents.parts import Contents
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.roles import is_meant_as_image
from recfeed._datasets.survey import IMAGE, LABEL, Survey
from recfeed._native import permutation

_FIRST_RECORDS, _SPREAD_RECORDS = 1000, 200
_LEAST_RECORDS = 4
_MOST_BYTES = 16 << 20  # The cap for the first records, and again for the spread ones.


def refuse_image_shape(options: Namespace) -> None:
    if options.image_shape:
        raise ValueError("--image-shape is for raw pixels in records, and not for image files")


def survey(data: RecordSet, options: Namespace) -> Contents:
    found = _infer(data, options)
    if options.image_shape and not found.has_samples:
        size = math.prod(options.image_shape)
        raise SchemaError(
            f"no image has the {size:,} bytes that --image-shape makes", data.paths[0]
        )
    return found


def _infer(data: RecordSet, options: Namespace) -> Contents:
    if data.payload != "example" and (options.image_key or options.label_key):
        raise ValueError("--image-key and --label-key name features, which only TFRecord data has")
    if data.payload == "image file":
        refuse_image_shape(options)
        return ImageFiles(data)
    found = Survey(surveyed_records(data), data.payload, data.options, options.image_shape)
    outlines = list(found)
    if data.payload == "image record":
        first_labels = [
            each.features[LABEL]
            for each in outlines
            if each.images or is_meant_as_image(each.features[IMAGE][0])
        ]
        return ImageRecords(data, first_labels, options.image_shape) if first_labels else Contents()
    has_features = any(outline.features or outline.first_steps for outline in outlines)
    if has_features and len(outlines) * 2 >= found.records_read:
        return Examples(data, outlines, options)
    return Contents()


def surveyed_records(data: RecordSet) -> Iterator[Record]:
    """The first records and an even spread, since damage or sorting can make the first unusual."""
    last = -1
    for record in _within_byte_cap(islice(data.sound_records(), _FIRST_RECORDS)):
        last = record.position
        yield record
    if data.random_access:
        positions = [p for p in source.spread(len(data), _SPREAD_RECORDS) if p > last]
        shuffled = (positions[n] for n in permutation(len(positions), 0))
        yield from _within_byte_cap(data.sound_records(shuffled))


def _within_byte_cap(records: Iterable[Record]) -> Iterator[Record]:
    size = 0
    for count, record in enumerate(records, start=1):
        yield record
        if (size := size + len(record.payload)) > _MOST_BYTES and count >= _LEAST_RECORDS:
            return
