"""Counts the images and labels of a sample of records."""

from argparse import Namespace
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from recfeed._base.errors import Error, SchemaError, placed
from recfeed._cli import findings, source, terminal
from recfeed._cli.census import Census
from recfeed._cli.checking import for_each_image
from recfeed._cli.contents.parts import Contents
from recfeed._cli.decoding import Decoder
from recfeed._cli.report import Report, image_kind
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.survey import strings_of
from recfeed._fields.stored_boxes import BoxRows, is_bad_number


@dataclass
class Tally:
    """What the sampled records hold."""

    census: Census
    records: int
    several: int = 0  # The records that have several images where the others have one.
    kinds: Counter[str] = field(default_factory=Counter)
    widths: "array[int]" = field(default_factory=lambda: array("i"))
    heights: "array[int]" = field(default_factory=lambda: array("i"))
    labels: Counter[float] = field(default_factory=Counter)
    found: findings.Findings = field(default_factory=findings.Findings)


def take(
    data: RecordSet, found: Contents, positions: Sequence[int], options: Namespace, report: Report
) -> Tally:
    tally, decoder = Tally(Census(found), len(positions)), Decoder(options)
    for record in terminal.progress(source.records(data, positions), "info", len(positions)):
        if isinstance(record, Error):
            report.fault(record)
        elif record.position not in found.left_out:
            try:
                parts = found.parts(record)
                stored = for_each_image(decoder.glance, parts.images, parts.shape, parts.origins)
                boxes: BoxRows | None
                if isinstance(parts.boxes, SchemaError) and is_bad_number(parts.boxes):
                    values, boxes = parts.labels, np.empty((0, 5))  # Reported as a finding.
                else:
                    _, values, boxes, _ = found.sample(parts)
            except Error as error:
                report.fault(placed(error, *record.place))
                continue
            tally.found.add(findings.of_parts(parts, found, decoder), record.place)
            tally.census.add(parts)
            tally.several += parts.odd and bool(strings_of(parts.features, found.image_key))
            tally.kinds.update(map(image_kind, stored))
            tally.widths.extend(image.width for image in stored)
            tally.heights.extend(image.height for image in stored)
            if boxes is None:
                found.label_kind = found.label_kind.including(values)
            tally.labels.update((values[:1] if boxes is None else boxes[:, 0]).tolist())
    return tally
