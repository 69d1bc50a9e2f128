"""recfeed verify"""

from argparse import ArgumentParser, Namespace

from recfeed._cli import arguments, contents, decoding, source
from recfeed._cli.report import Report, counted
from recfeed._dataset import Dataset
from recfeed._errors import Error, FormatError


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser)
    arguments.add_threads(parser)


def run(options: Namespace, report: Report) -> None:
    """Check the framing, CRCs and index, decode every image, and list each fault."""
    data, unreadable = source.open_what_can_be(options)
    index_faults = data._audit_indexes() if isinstance(data, Dataset) else []
    for fault in (*unreadable, *index_faults):
        report.fault(fault)

    intact = damaged = images = 0
    for checked in decoding.check_all(data, contents.survey(data, options), options):
        if isinstance(checked, Error):
            report.fault(checked)
            damaged += 1
        else:
            intact += 1
            images += checked.images
    if isinstance(data, Dataset) and not intact + damaged:
        report.fault(FormatError("it holds no records: it has 0 bytes", data.paths[0], offset=0))

    decoded = f"{counted(images, 'image')} decoded" if images else "no encoded images found"
    verdict = counted(report.fault_count, "fault") if report.fault_count else "Sound"
    report.add(
        f"{verdict}: {counted(intact, 'intact record')}, {decoded}.",
        sound=not report.fault_count,
        records=intact + damaged,
        intact=intact,
        images=images,
    )
    if not isinstance(data, Dataset) or not intact:
        return
    if damaged or unreadable:
        report.add("To save what is intact: recfeed repair SOURCE -o OUT")
    elif index_faults:
        report.add("If no records are missing, renew the index: recfeed index SOURCE --force")
    elif data.format == "recordio":
        report.add("RecordIO has no checksum, so changed bytes that still decode would not show.")
