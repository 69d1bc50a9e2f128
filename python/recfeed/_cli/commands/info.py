"""recfeed info"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfeed._base.log import logger
from recfeed._cli import arguments, audit, contents, snippet, source
from recfeed._cli.describing import features, samples, tally
from recfeed._cli.reading import Reading
from recfeed._cli.report import Report, byte_size, counted, files, row, value_range
from recfeed._datasets.options import MAX_NESTING
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._fields.inference import default_sample, infer
from recfeed._fields.schema import Feature

_MOST_SAMPLED = 10_000
_MOST_SAMPLED_BYTES = 256 << 20


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser)
    parser.add_argument("--all", action="store_true", help="read every record, not a sample")


def run(options: Namespace, report: Report) -> None:
    """Say what a dataset holds, and how to load it.

    Counts and sizes are exact. Images and labels are tallied from a sample of a large dataset.
    """
    data = source.open_source(options)
    if isinstance(data, RecordFiles):
        sizes = _report_files(data, report)
    else:
        sizes = _report_folders(data, report)
    text, facts = value_range(sizes, byte_size)
    report.add(
        row("records", f"{len(sizes):,}" + (f", of {text}" if len(sizes) else "")),
        records=len(sizes),
        record_bytes=facts,
    )
    for fault, _, missing in audit.mismatches(data, in_full=False):
        if missing:
            report.fault(fault)
    found = contents.survey(data, options)
    note = f" (InsightFace; {len(found.left_out):,} hold no image)" if found.left_out else ""
    kind = "bytes of no known kind" if found.name == "other" else found.name
    report.add(row("contents", kind + note), contents=found.name)
    found.warn_of_choices()
    inferred: Mapping[str, Feature] = {}
    needs_schema = False
    if found.has_features:
        inferred = usual = infer(default_sample(data.sound_records()), MAX_NESTING, data.featured)
        if options.all:
            inferred = infer(data.sound_records(), MAX_NESTING, data.featured)
        needs_schema = inferred != usual
        features.report_schema(inferred, found.declared, report)
        found.guess_label()

    typical = float(np.mean(sizes)) if len(sizes) else 1.0
    seen = tally.take(data, found, _positions(data, typical, options), options, report)
    noun = "record" if seen.records == len(sizes) else "sampled record"
    seen.found.warn(noun)
    if several := bool(seen.several and found.has_main_image):
        logger.warning(
            "%r has several images in %s, which ImageLoader needs on_error to pass over; "
            "ImageFeature(frames=) reads them",
            found.image_key,
            counted(seen.several, noun),
        )
    reading = None
    if found.has_features:
        features.report_feature_lists(seen.census, report)
        features.report_episodes(seen.census, len(sizes), report)
        features.report_choices(found, seen.census, report)
        has_extras = found.has_samples and found.extra_keys
        if needs_schema or found.declared or found.is_structured or has_extras:
            reading = Reading(found, seen.census, inferred)
    if seen.records < len(sizes) and (seen.kinds or seen.labels or found.is_structured):
        report.add(row("sample", f"{counted(seen.records, 'record')}; --all reads every one"))
    report.add(sampled=seen.records, unusable_boxes=seen.found.unusable_boxes)
    samples.report_images(seen, report)
    samples.report_labels(seen.labels, found, source.classes_to_show(data, found.classes), report)
    damaged = bool(report.fault_count or seen.found.bad_samples or several)
    code = snippet.write(data, found, reading, options, typical, damaged=damaged)
    report.add("", "To load it:", "", *code.split("\n"), snippet=code)
    if report.fault_count:
        report.add("", "This data is damaged. recfeed verify checks all of it.")


def _report_files(dataset: RecordFiles, report: Report) -> NDArray[Any]:
    """Returns each record's size, framing included."""
    indexes = dataset.index()
    # A sum of slices may take one file several times.
    sizes_by_path = {
        path: shard.size for path, shard in zip(dataset.paths, dataset.shards, strict=True)
    }
    paths, stored = list(sizes_by_path), sum(sizes_by_path.values())
    used = list(dict.fromkeys(index.index_file for index in indexes if index.index_file))
    report.add(
        row("files", f"{files(paths)}, {byte_size(stored)}"),
        row("format", f"{dataset.container.title}, {dataset.compression or 'not compressed'}"),
        row("index", files([os.path.basename(path) for path in used]) if used else "none in use"),
        files=paths,
        bytes=stored,
        format=dataset.container.name,
        compression=dataset.compression,
        indexed_files=len(used),
    )
    return np.concatenate([np.diff(index.starts) for index in indexes])


def _report_folders(folders: RecordSet, report: Report) -> NDArray[Any]:
    sizes = np.fromiter(
        (os.path.getsize(p) if os.path.exists(p) else 0 for p in folders.paths), np.int64
    )
    stored = int(sizes.sum())
    report.add(
        row("format", f"class folders, {byte_size(stored)}"),
        bytes=stored,
        format="class folders",
        compression=None,
    )
    return sizes


def _positions(data: RecordSet, record_bytes: float, options: Namespace) -> Sequence[int]:
    if options.all:
        return range(len(data))
    most = min(_MOST_SAMPLED, max(int(_MOST_SAMPLED_BYTES / max(record_bytes, 1)), 1))
    if isinstance(data, RecordFiles) and data.is_remote:
        return range(min(len(data), most))  # Each jump would fetch a whole block.
    return source.spread(len(data), most)
