"""Infers from a survey what a dataset holds."""

import math
from argparse import Namespace

from recfeed._base.errors import SchemaError
from recfeed._cli import source
from recfeed._cli.contents.examples import Examples
from recfeed._cli.contents.image_payloads import ImageFiles, ImageRecords
from recfeed._cli.contents.parts import Contents
from recfeed._cli.contents.tar_samples import TarSamples
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.roles import is_meant_as_image
from recfeed._datasets.survey import IMAGE, LABEL, Survey
from recfeed._fields.payloads import FEATURED, TAR_SAMPLE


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
    if data.payload not in FEATURED and (options.image_key or options.label_key):
        raise ValueError(
            "--image-key and --label-key name features, which only TFRecord data has, "
            "or the members of a tar"
        )
    if data.payload == "image file":
        refuse_image_shape(options)
        return ImageFiles(data)
    found = Survey(source.surveyed_records(data), data.payload, data.options, options.image_shape)
    outlines = list(found)
    if data.payload == "image record":
        first_labels = [
            each.features[LABEL]
            for each in outlines
            if each.images or is_meant_as_image(each.features[IMAGE][0])
        ]
        return ImageRecords(data, first_labels, options.image_shape) if first_labels else Contents()
    if data.payload == TAR_SAMPLE.name and found.records_read:
        return TarSamples(data, outlines, options)
    has_features = any(outline.features or outline.first_steps for outline in outlines)
    if has_features and len(outlines) * 2 >= found.records_read:
        return Examples(data, outlines, options)
    return Contents()
