"""recfeed repair"""

from argparse import ArgumentParser, Namespace

from recfeed._cli import arguments, contents, decoding, keys, output, source
from recfeed._cli.report import Report, counted
from recfeed._data import classes_of
from recfeed._dataset import Dataset
from recfeed._errors import Error, FormatError
from recfeed._writer import Format, format_of_name


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser)
    arguments.add_output(parser, "the new record file")
    arguments.add_shards(parser)
    arguments.add_threads(parser)


def run(options: Namespace, report: Report) -> None:
    """Copy every intact record to a new file, and say what was lost.

    The input is never changed. The exit status is 0 once the copy is written.
    """
    data, unreadable = source.open_what_can_be(options)
    if not isinstance(data, Dataset):
        raise ValueError("repair takes record files; recfeed pack leaves a folder's bad images out")
    format: Format = "recordio" if data.format == "recordio" else "tfrecord"
    if format_of_name(options.output) not in (None, format):
        raise ValueError(f"the data is {format}, and OUT's name is not; recfeed pack converts")
    inputs = [*output.files_of(data), *(fault.path or "" for fault in unreadable)]
    out = output.RecordOutput(options, format, inputs)
    for fault in (*unreadable, *data._audit_indexes()):
        report.fault(fault)
    old_keys = keys.by_position(data) if out.holds_keys else None

    kept = lost = 0
    with out.writing(classes_of(data)) as writer:
        for checked in decoding.check_all(data, contents.survey(data, options), options):
            if isinstance(checked, Error):
                report.fault(checked)
                lost += 1
            else:
                record = checked.record
                writer.write(record.payload, old_keys[record.position] if old_keys else None)
                kept += 1
        if not kept:
            raise FormatError("it has no intact record, so nothing was written", data.paths[0])

    losses = [counted(lost, "damaged record")] * bool(lost)
    losses += [counted(len(unreadable), "whole file")] * bool(unreadable)
    report.add(
        f"{out.describe(kept)}. Left out: {' and '.join(losses) or 'nothing'}.",
        files=out.paths,
        records=kept,
        lost=lost,
    )
