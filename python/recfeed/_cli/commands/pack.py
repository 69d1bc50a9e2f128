"""recfeed pack"""

from argparse import ArgumentParser, Namespace

import numpy as np

from recfeed._base.errors import Error
from recfeed._base.log import logger
from recfeed._cli import arguments, findings, labels, output, terminal
from recfeed._cli.contents.parts import Sample
from recfeed._cli.decoding import MOST_JPEG_SIDE
from recfeed._cli.pack_sources import open_for_packing
from recfeed._cli.parallel import map_in_order
from recfeed._cli.report import Report, counted
from recfeed._datasets.containers import named_by
from recfeed._datasets.roles import IMAGE_KEYS, LABEL_KEYS
from recfeed._fields import stored_boxes
from recfeed._writing.payloads import pack_example, pack_image_record


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser, help="a folder of class folders, a .lst file, or record files")
    arguments.add_output(parser, "named .rec or .tfrecord, with .gz to compress")
    option = parser.add_argument
    option("--root", metavar="FOLDER", help="where a .lst file's paths start (default: its folder)")
    option(
        "--resize",
        type=arguments.integer(1, MOST_JPEG_SIDE),
        metavar="SIDE",
        help="give each image this shorter side, and store it as JPEG",
    )
    option(
        "--quality",
        type=arguments.integer(1, 100),
        metavar="N",
        help="of those JPEGs (default: 95)",
    )
    option("--shuffle", action="store_true", help="write the records in a random order")
    arguments.add_seed(parser, "that order")
    arguments.add_shards(parser)
    arguments.add_threads(parser)


def run(options: Namespace, report: Report) -> None:
    """Make record files from class folders, an im2rec list or other record files.

    Image files are stored byte for byte unless --resize is given.
    Bad ones are listed and left out.
    """
    if not (container := named_by(options.output)):
        raise ValueError(f"OUT's name gives the format: {options.output} needs .rec or .tfrecord")
    if options.quality and not options.resize:
        raise ValueError("--quality needs --resize; without it images are stored as they are")
    if options.seed and not options.shuffle:
        raise ValueError("--seed needs --shuffle; without it the order is the source's")
    options.quality = options.quality or 95
    source = open_for_packing(options, container)
    out = output.RecordOutput(options, container, source.inputs())
    prepared = map_in_order(source.prepare, source.items(), options.threads, source.item_bytes)

    for fault in source.first_faults:
        report.fault(fault)

    omitted: set[str] = set()
    with out.writing(source.classes):
        for item in terminal.progress(prepared, "pack", source.count):
            if isinstance(item, Error):
                report.fault(item)
            elif item is not None:
                content, key, suspicions = item
                findings.warn_of_suspicions(suspicions)
                if isinstance(content, Sample) and container.payload == "image record":
                    omitted.update(content.other_features)
                    content = _image_record(content, key if isinstance(key, int) else out.count)
                elif isinstance(content, Sample):
                    kind, values = source.label_kind, content.labels
                    if kind.boxes and stored_boxes.has_more_than_boxes(values):
                        omitted.add("each object's further values")
                    content = _example(content, kind)
                out.write(content, key)
        if not out.count:
            raise ValueError("there is no sound record to pack, so nothing was written")

    if omitted:
        logger.warning(
            "left out, since %s has no place for them: %s",
            container.name,
            ", ".join(sorted(omitted)),
        )
    classes = f", in {counted(len(source.classes), 'class')}" if source.classes else ""
    count = report.fault_count
    faults = f" Not packed: see the {counted(count, 'fault')} above." if count else ""
    report.add(
        f"{out.describe()}{classes}.{faults}",
        files=out.paths,
        records=out.count,
        classes=source.classes,
    )


def _image_record(sample: Sample, id: int) -> bytes:
    values = sample.labels if sample.boxes is None else stored_boxes.to_label(sample.boxes)
    label = values if len(values) > 1 else values[0] if len(values) else 0
    return pack_image_record(sample.image, label, id % 2**64)


def _example(sample: Sample, label_kind: labels.LabelKind) -> bytes:
    if label_kind.boxes:
        features = stored_boxes.to_features(stored_boxes.of_label(sample.labels))
    else:
        features = {LABEL_KEYS[0]: sample.labels.astype(np.int64 if label_kind.whole else "f4")}
    return pack_example({IMAGE_KEYS[0]: sample.image, **features})
