"""What a dataset's labels are like, and boxes as the two formats store them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed import _boxes
from recfeed._errors import SchemaError

Values = NDArray[Any]
BoxRows = NDArray[np.float64]  # class, left, top, right and bottom, as fractions of the image

NO_LABELS: Values = np.zeros(0, np.int64)
*_SIDE_KEYS, _CLASS_KEY = map(bytes.decode, _boxes.KEYS)
BOX_KEYS = (_CLASS_KEY, *_SIDE_KEYS)
_HEADER = (2, len(BOX_KEYS))  # The widths of a detection label's header and of its objects.


class LabelKind(NamedTuple):
    whole: bool = True
    widths: frozenset[int] = frozenset()
    boxes: bool = False

    def including(self, values: Values) -> "LabelKind":
        return LabelKind(self.whole and is_whole(values), self.widths | {len(values)}, self.boxes)

    def loader_arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {"boxes": True} if self.boxes else {}
        if not self.whole:
            arguments["label_dtype"] = "float32"
        if len(self.widths) > 1:
            arguments["label_width"] = max(self.widths)
        return arguments


def kind_of(labels: Iterable[Values], *, may_be_boxes: bool) -> LabelKind:
    whole, widths, boxes, objects = True, set(), may_be_boxes, 0
    for values in labels:
        whole = whole and is_whole(values)
        widths.add(len(values))
        if boxes := boxes and _is_detection_label(values):
            objects += len(boxes_of_label(values))
    return LabelKind(boxes=True) if boxes and objects else LabelKind(whole, frozenset(widths))


def has_more_than_boxes(detection_label: Values) -> bool:
    return bool(detection_label[1] > len(BOX_KEYS))


def is_whole(values: Values) -> bool:
    return values.dtype.kind != "f" or all(
        v.is_integer() and abs(v) < 2**63 for v in values.tolist()
    )


def _is_detection_label(values: Values) -> bool:
    if len(values) < _HEADER[0] or not is_whole(values[:2]):
        return False
    header, width = map(int, values[:2])
    rest = len(values) - header
    return header >= _HEADER[0] and width >= _HEADER[1] and rest >= 0 and rest % width == 0


def boxes_of_label(values: Values) -> BoxRows:
    if not _is_detection_label(values):
        raise SchemaError("its label is not a detection label, as the first records' are")
    rows = values[int(values[0]) :].reshape(-1, int(values[1]))[:, : len(BOX_KEYS)]
    return rows[rows[:, 0] >= 0].astype(np.float64)  # A negative class is padding.


def label_of_boxes(boxes: BoxRows) -> Values:
    return np.append(_HEADER, boxes)


def boxes_of_features(features: Mapping[str, Any]) -> BoxRows:
    parts = [features.get(key, NO_LABELS) for key in BOX_KEYS]
    if any(isinstance(part, list) or len(part) != len(parts[0]) for part in parts):
        raise SchemaError(f"the features {', '.join(BOX_KEYS)} do not each have a number per box")
    return np.stack(parts, axis=1).astype(np.float64)


def features_of_boxes(boxes: BoxRows) -> dict[str, Values]:
    return dict(zip(BOX_KEYS, [boxes[:, 0].astype(np.int64), *boxes[:, 1:].T], strict=True))


def title(label: float, classes: list[str] | None) -> str:
    """The number, and its name if it has one."""
    if not float(label).is_integer():
        return f"{label:.4g}"
    if classes and 0 <= label < len(classes):
        return f"{int(label)} {classes[int(label)]}"
    return str(int(label))
