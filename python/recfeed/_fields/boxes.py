"""The field that gives bounding boxes, in pixels of their transformed images."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import Error, Place
from recfeed._base.log import logger
from recfeed._fields.field import Described, Description, Field, Outputs
from recfeed._fields.images import ImageField
from recfeed._fields.rows import Rows, keep
from recfeed._fields.stored_boxes import BOX, BoxKeys, describe_flaws, encoded_keys, fill_class

# What a row is expected to hold. More is drawn from the same budget as it is needed.
_TYPICAL_ROW_BYTES = 64 * BOX.itemsize


class Boxes(NamedTuple):
    """All the boxes of a batch. Row i has `xyxy[offsets[i]:offsets[i + 1]]`.

    Attributes:
        xyxy: (M, 4): left, top, right and bottom, in pixels of the batch's images.
        classes: (M,), as the records number them.
        offsets: (N + 1,).
    """

    xyxy: NDArray[np.float32]
    classes: NDArray[np.int64]
    offsets: NDArray[np.int64]


Boxes.__module__ = "recfeed"


class FlawWatch:
    """Warns, once in a loader's life, at the first batch that had unusable boxes."""

    def __init__(self) -> None:
        self._warned = False

    def look_at(self, output: bytearray, rows: Rows, locate: Callable[[int], Place]) -> None:
        counts = np.frombuffer(output, np.uint32)
        if self._warned or not counts.any():
            return
        counts = keep(counts.reshape(rows.raw_count, -1), rows)
        flawed = rows.valid & counts.any(axis=1)
        if flawed.any():
            self._warned = True
            reason = describe_flaws(counts[flawed].sum(axis=0).tolist(), "in this record's batch")
            place = locate(int(rows.indices[flawed][0]))
            logger.warning("%s; recfeed verify counts them all", Error(reason, *place))


class BoxesField(Field):
    """Boxes that follow the ops of `image`. A class that has only a name becomes `fill_label`."""

    def __init__(
        self, image: ImageField, fill_label: float, watch: FlawWatch, keys: BoxKeys | None = None
    ) -> None:
        self._watch, self._locate = watch, image.locate
        self.description = Description(
            "boxes",
            encoded_keys(keys),
            follows=image.description,
            fill_class=fill_class(fill_label),
        )

    def of_batch(self, outputs: Outputs, rows: Rows) -> Boxes:
        """A row that is not valid gets no boxes, even if it holds a real image."""
        (items, raw_offsets), flaw_counts = outputs
        self._watch.look_at(flaw_counts, rows, self._locate)
        boxes = np.frombuffer(items, BOX)
        ends = np.frombuffer(raw_offsets, np.int64)
        counts = ends[1:] - ends[:-1]
        kept = np.ones(len(counts), bool) if rows.kept is None else rows.kept
        wanted = kept.copy()
        wanted[kept] = rows.valid
        boxes = boxes[np.repeat(wanted, counts)]
        offsets = np.append(0, np.cumsum(counts[kept] * rows.valid))
        return Boxes(boxes["xyxy"].copy(), boxes["class"].copy(), offsets)

    def of_row(self, outputs: Outputs, position: int) -> Boxes:
        (items, offsets), _ = outputs
        boxes = np.frombuffer(items, BOX)
        return Boxes(boxes["xyxy"], boxes["class"], np.frombuffer(offsets, np.int64))

    def varying_bytes(self, described: Described) -> int:
        return _TYPICAL_ROW_BYTES
