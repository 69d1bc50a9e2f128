"""recfeed pack"""

from argparse import ArgumentParser, Namespace

from recfeed._base.errors import Error
from recfeed._cli import arguments, findings, output, terminal
from recfeed._cli.decoding import MOST_JPEG_SIDE
from recfeed._cli.packing.opening import open_for_packing
from recfeed._cli.packing.target import Target
from recfeed._cli.parallel import map_in_order
from recfeed._cli.report import Report, counted
from recfeed._datasets.containers import named_by


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser, help="a folder of class folders, a .lst file, or record files")
    arguments.add_output(parser, "named .rec, .tfrecord or .tar, with .gz to compress")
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
        raise ValueError(
            f"OUT's name gives the format: {options.output} needs .rec, .tfrecord or .tar"
        )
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

    target = Target(container, source)
    with out.writing(source.classes):
        for item in terminal.progress(prepared, "pack", source.count):
            if isinstance(item, Error):
                report.fault(item)
            elif item is not None:
                findings.warn_of_suspicions(item.suspicions)
                out.write(*target.record(item, out.count))
        if not out.count:
            raise ValueError("there is no sound record to pack, so nothing was written")

    target.warn_of_losses()
    classes = f", in {counted(len(source.classes), 'class')}" if source.classes else ""
    count = report.fault_count
    faults = f" Not packed: see the {counted(count, 'fault')} above." if count else ""
    report.add(
        f"{out.describe()}{classes}.{faults}",
        files=out.paths,
        records=out.count,
        classes=source.classes,
    )
