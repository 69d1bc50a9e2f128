"""The bounding boxes of a batch."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._rows import Rows

# The Object Detection API's features, in the order of `rf_box_part`.
KEYS = (
    b"image/object/bbox/xmin",
    b"image/object/bbox/ymin",
    b"image/object/bbox/xmax",
    b"image/object/bbox/ymax",
    b"image/object/class/label",
)

_BOX = np.dtype([("xyxy", "f4", 4), ("class", "i8")])  # `rf_box`

# What a row is expected to hold. More is drawn from the same budget as it is needed.
TYPICAL_ROW_BYTES = 64 * _BOX.itemsize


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


def of_batch(output: tuple[bytearray, bytearray], rows: Rows) -> Boxes:
    """A row that is not valid gets no boxes, even if it holds a real image."""
    boxes = np.frombuffer(output[0], _BOX)
    ends = np.frombuffer(output[1], np.int64)
    counts = ends[1:] - ends[:-1]
    kept = np.ones(len(counts), bool) if rows.kept is None else rows.kept
    wanted = kept.copy()
    wanted[kept] = rows.valid
    boxes = boxes[np.repeat(wanted, counts)]
    offsets = np.append(0, np.cumsum(counts[kept] * rows.valid))
    return Boxes(boxes["xyxy"].copy(), boxes["class"].copy(), offsets)
