"""recfeed info"""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._base.errors import Error, SchemaError, placed
from recfeed._cli import arguments, audit, contents, findings, labels, loading, source, terminal
from recfeed._cli.contents import Contents, Examples, FeatureLists
from recfeed._cli.decoding import Decoder
from recfeed._cli.report import Report, byte_size, counted, files, row
from recfeed._datasets.options import MAX_NESTING
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._fields.inference import default_sample, infer
from recfeed._fields.schema import Feature
from recfeed._fields.stored_boxes import BoxRows, is_bad_number
from recfeed._images.pillow.picture import FORMATS as SLOW_FORMATS

_MOST_SAMPLED = 10_000
_MOST_SAMPLED_BYTES = 256 << 20
_LABELS_SHOWN = 10
_CHANNELS = {1: "grey", 3: "colour", 4: "with alpha"}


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
    text, facts = _range(sizes, byte_size)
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
    schema = None
    if isinstance(found, Examples) and isinstance(data, RecordFiles):
        schema = _report_schema(data, options, report)
        found.guess_label()

    typical = float(np.mean(sizes)) if len(sizes) else 1.0
    tally = _tally(data, found, _positions(data, typical, options), options, report)
    tally.found.warn("record" if tally.records == len(sizes) else "sampled record")
    if isinstance(found, Examples):
        _report_feature_lists(tally, report)
        _report_choices(found, report)
    if tally.records < len(sizes) and (tally.kinds or tally.labels or tally.steps):
        report.add(row("sample", f"{counted(tally.records, 'record')}; --all reads every one"))
    report.add(sampled=tally.records, unusable_boxes=tally.found.unusable_boxes)
    _report_images(tally, report)
    _report_labels(tally.labels, found, source.classes_to_show(data), report)
    snippet = loading.snippet(
        data, found, options, typical, bool(report.fault_count or tally.found.bad_samples), schema
    )
    report.add("", "To load it:", "", *snippet.split("\n"), snippet=snippet)
    if report.fault_count:
        report.add("", "This data is damaged. recfeed verify checks all of it.")


def _report_files(dataset: RecordFiles, report: Report) -> NDArray[Any]:
    """Returns each record's size, framing included."""
    indexes = dataset.index()
    stored = sum(shard.size for shard in dataset.shards)
    used = [index.index_file for index in indexes if index.index_file]
    report.add(
        row("files", f"{files(dataset.paths)}, {byte_size(stored)}"),
        row("format", f"{dataset.container.title}, {dataset.compression or 'not compressed'}"),
        row("index", files([os.path.basename(path) for path in used]) if used else "none in use"),
        files=dataset.paths,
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


def _report_schema(
    dataset: RecordFiles, options: Namespace, report: Report
) -> dict[str, Feature] | None:
    """Returns the schema if a loader would not infer it from the first records."""
    inferred = infer(default_sample(dataset.sound_records()), MAX_NESTING)
    schema = infer(dataset.sound_records(), MAX_NESTING) if options.all else inferred
    first, *rest = repr(schema).split("\n")
    report.add(
        row("schema", first),
        *(row("", line) for line in rest),
        schema={
            key: {"dtype": feature.dtype, "shape": feature.shape, "raw": feature.raw}
            for key, feature in schema.items()
        },
    )
    return None if schema == inferred else schema


@dataclass
class _Tally:
    """Counts of the images, labels and feature lists in the sampled records."""

    records: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    widths: list[int] = field(default_factory=list)
    heights: list[int] = field(default_factory=list)
    labels: Counter[float] = field(default_factory=Counter)
    steps: dict[str, list[int]] = field(default_factory=dict)  # Each feature list's lengths.
    step_types: dict[str, str] = field(default_factory=dict)
    found: findings.Findings = field(default_factory=findings.Findings)

    def add_lists(self, lists: FeatureLists) -> None:
        for key, steps in lists.items():
            self.steps.setdefault(key, []).append(len(steps))
            if (step := next((step for step in steps if step is not None), None)) is not None:
                self.step_types[key] = "bytes" if isinstance(step, list) else step.dtype.name


def _positions(data: RecordSet, record_bytes: float, options: Namespace) -> Sequence[int]:
    if options.all:
        return range(len(data))
    most = min(_MOST_SAMPLED, max(int(_MOST_SAMPLED_BYTES / max(record_bytes, 1)), 1))
    if isinstance(data, RecordFiles) and data.is_remote:
        return range(min(len(data), most))  # Each jump would fetch a whole block.
    return source.spread(len(data), most)


def _tally(
    data: RecordSet, found: Contents, positions: Sequence[int], options: Namespace, report: Report
) -> _Tally:
    tally, decoder = _Tally(len(positions)), Decoder(options)
    for record in terminal.progress(source.records(data, positions), "info", len(positions)):
        if isinstance(record, Error):
            report.fault(record)
        elif record.position not in found.left_out:
            try:
                parts = found.parts(record)
                shapes = chain([parts.shape], repeat(None))
                stored = list(map(decoder.glance, parts.images, shapes))
                boxes: BoxRows | None
                if isinstance(parts.boxes, SchemaError) and is_bad_number(parts.boxes):
                    values, boxes = parts.labels, np.empty((0, 5))  # Reported as a finding.
                else:
                    _, values, boxes, _ = found.sample(parts)
            except Error as error:
                report.fault(placed(error, *record.place))
                continue
            tally.found.add(findings.of_parts(parts, decoder), record.place)
            tally.add_lists(parts.lists)
            tally.kinds.update(f"{image.format} {_CHANNELS[image.channels]}" for image in stored)
            tally.widths += [image.width for image in stored]
            tally.heights += [image.height for image in stored]
            if boxes is None:
                found.label_kind = found.label_kind.including(values)
            tally.labels.update((values[:1] if boxes is None else boxes[:, 0]).tolist())
    return tally


def _report_feature_lists(tally: _Tally, report: Report) -> None:
    facts: dict[str, Any] = {}
    for key in sorted(tally.steps):
        text, steps = _range(tally.steps[key])
        dtype = tally.step_types.get(key)
        report.add(row("" if facts else "feature lists", f"{key!r}: {dtype}, steps: {text}"))
        facts[key] = {"dtype": dtype, "steps": steps}
    report.add(feature_lists=facts)


def _report_choices(found: Examples, report: Report) -> None:
    if found.image_keys:
        marks = {found.image_key: " (chosen)"} if found.image_keys[1:] else {}
        named = (f"{key!r}{marks.get(key, '')}" for key in found.image_keys)
        report.add(row("images in", ", ".join(named)))
    if found.label_key is not None:
        report.add(row("label in", repr(found.label_key)))


def _report_images(tally: _Tally, report: Report) -> None:
    if not tally.kinds:
        report.add(images=None, slow_formats=[])
        return
    widths, width_facts = _range(tally.widths)
    heights, height_facts = _range(tally.heights)
    report.add(
        row("images", ", ".join(f"{count:,} {kind}" for kind, count in tally.kinds.most_common())),
        row("  width", widths),
        row("  height", heights),
        images={"kinds": dict(tally.kinds), "width": width_facts, "height": height_facts},
    )
    slow = sorted({kind.split()[0] for kind in tally.kinds}.intersection(SLOW_FORMATS))
    report.add(slow_formats=slow)
    if slow:
        advice = "Pillow decodes these, one at a time. JPEG and PNG load much faster."
        report.add(row("  slow", f"{', '.join(slow)}: {advice}"))


def _report_labels(
    counts: Counter[float], found: Contents, classes: list[str] | None, report: Report
) -> None:
    report.add(classes=classes, labels=None)
    if not counts:
        return
    width = max(found.label_kind.widths, default=1)
    subject = "of boxes, " if found.label_kind.boxes else f"first of {width}, " if width > 1 else ""
    values = np.array(list(counts), np.float64)
    if not labels.is_whole(values):
        finite = [value for value in counts.elements() if np.isfinite(value)]
        text, facts = _range(finite, "{:g}".format)
        report.add(row("labels", f"{subject}fractional, {text}"), labels={"range": facts})
        return
    by_label = {int(label): counts[label] for label in sorted(counts)}
    low, high = min(by_label), max(by_label)
    each, _ = _range(list(by_label.values()))
    report.add(
        row("labels", f"{subject}{counted(len(by_label), 'value')}, {low} to {high}"),
        labels={"counts": by_label},
    )
    if len(by_label) > _LABELS_SHOWN:
        report.add(row("  count of each", each))
        return
    for label, count in by_label.items():
        report.add(row("", f"{count:>7,} x {labels.title(label, classes)}"))


def _range(
    values: ArrayLike, show: Callable[[float], str] = "{:,.0f}".format
) -> tuple[str, dict[str, float] | None]:
    array = np.asarray(values)
    if not array.size:
        return "none", None
    low, middle, high = array.min().item(), np.median(array).item(), array.max().item()
    text = show(low) if low == high else f"{show(low)} to {show(high)} (median {show(middle)})"
    return text, {"min": low, "median": middle, "max": high}
