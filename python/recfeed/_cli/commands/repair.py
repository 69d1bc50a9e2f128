"""recfeed repair"""

from argparse import ArgumentParser, Namespace

from recfeed._base.errors import CorruptRecordError, Error, FormatError
from recfeed._base.log import logger
from recfeed._cli import arguments, audit, checking, contents, findings, output, source
from recfeed._cli.keys import Keys
from recfeed._cli.report import Report, counted
from recfeed._datasets.containers import named_by
from recfeed._datasets.record_files import RecordFiles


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
    if not isinstance(data, RecordFiles):
        raise ValueError("repair takes record files; recfeed pack leaves a folder's bad images out")
    if named_by(options.output) not in (None, data.container):
        name = data.container.name
        raise ValueError(f"the data is {name}, and OUT's name is not; recfeed pack converts")
    inputs = [*output.files_of(data), *(fault.path or "" for fault in unreadable)]
    out = output.RecordOutput(options, data.container, inputs)
    mismatches = audit.mismatches(data)
    for fault in (*unreadable, *(mismatch.fault for mismatch in mismatches)):
        report.fault(fault)
    keys = Keys(data)

    records, stretches = sum(mismatch.missing for mismatch in mismatches), 0
    found = contents.survey(data, options)
    with out.writing(found.classes(data)):
        for checked in checking.check_all(data, found, options, findings.Findings()):
            if isinstance(checked, Error):
                report.fault(checked)
                if isinstance(checked, CorruptRecordError) and not _is_indexed(data):
                    stretches += 1
                else:
                    records += 1
            else:
                out.write(checked.record.payload, keys[checked.record.position])
        if not out.count:
            raise FormatError("it has no intact record, so nothing was written", data.paths[0])

    output.warn_of_lost_declaration(found, options.output)
    if stretches and data.compression and not data.container.has_checksums:
        logger.warning(
            "damage to a compressed stream can change bytes before it shows, and %s has no "
            "checksum to tell which: some of the copied records may be changed",
            data.container.title,
        )
    counts = {"record": records, "damaged stretch": stretches, "whole file": len(unreadable)}
    losses = [counted(count, noun) for noun, count in counts.items() if count]
    report.add(
        f"{out.describe()}. Lost: {' and '.join(losses) or 'nothing'}.",
        files=out.paths,
        records=out.count,
        lost={"records": records, "stretches": stretches, "files": len(unreadable)},
    )


def _is_indexed(dataset: RecordFiles) -> bool:
    """Only an index that matches tells how many records a stretch of damage covers."""
    return dataset.is_indexed and all(index.index_file for index in dataset.index())
