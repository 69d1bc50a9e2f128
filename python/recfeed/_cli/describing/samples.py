"""Reports the kinds and sizes of the images, and the spread of the labels."""

from collections import Counter

import numpy as np

from recfeed._cli import labels
from recfeed._cli.contents.parts import Contents
from recfeed._cli.describing.tally import Tally
from recfeed._cli.report import Report, counted, row, value_range
from recfeed._images.pillow.picture import FORMATS as SLOW_FORMATS

_LABELS_SHOWN = 10


def report_images(tally: Tally, report: Report) -> None:
    if not tally.kinds:
        report.add(images=None, slow_formats=[])
        return
    widths, width_facts = value_range(tally.widths)
    heights, height_facts = value_range(tally.heights)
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


def report_labels(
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
        text, facts = value_range(finite, "{:g}".format)
        report.add(row("labels", f"{subject}fractional, {text}"), labels={"range": facts})
        return
    by_label = {int(label): counts[label] for label in sorted(counts)}
    low, high = min(by_label), max(by_label)
    each, _ = value_range(list(by_label.values()))
    report.add(
        row("labels", f"{subject}{counted(len(by_label), 'value')}, {low} to {high}"),
        labels={"counts": by_label},
    )
    if len(by_label) > _LABELS_SHOWN:
        report.add(row("  count of each", each))
        return
    for label, count in by_label.items():
        report.add(row("", f"{count:>7,} x {labels.title(label, classes)}"))
