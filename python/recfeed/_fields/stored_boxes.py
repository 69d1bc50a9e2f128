"""Boxes as the two formats store them, and what can be wrong with them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed import _native
from recfeed._base.errors import SchemaError
from recfeed._fields.field import Description, Field, Outputs, encode_key
from recfeed._fields.recipe import Recipe

BoxRows = NDArray[np.float64]  # class, left, top, right and bottom, as fractions of the image

# The Object Detection API's features. `KEYS` is in the order of `rf_box_part`.
SIDE_KEYS = tuple(f"image/object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax"))
CLASS_KEY = "image/object/class/label"
NAME_KEY = "image/object/class/text"
KEYS = (*SIDE_KEYS, CLASS_KEY, NAME_KEY)
ROW_KEYS = (CLASS_KEY, *SIDE_KEYS)

BOX = np.dtype([("xyxy", "f4", 4), ("class", "i8")])  # `rf_box`
FILL_CLASS = -100

# Each `rf_box_flaw`, and its remedy.
FLAWS = {
    "in pixels": "divide pixels by the image's width and height",
    "reversed": "store xmin, ymin, xmax and ymax with each minimum below its maximum",
    "empty": "remove boxes that have no area",
    "outside the image": "store fractions of the image, from 0 to 1",
}

_HEADER = (2, len(ROW_KEYS))  # The widths of a detection label's header and of its objects.


class BoxKeys(NamedTuple):
    """The features of boxes as TFDS stores them: ymin, xmin, ymax and xmax, all in one list."""

    corners: str
    classes: str | None


def encoded_keys(keys: BoxKeys | None) -> tuple[bytes, ...]:
    """In the order of `rf_box_part`. None stands for the Object Detection API's features."""
    if keys is None:
        return tuple(map(encode_key, KEYS))
    classes = keys.classes or keys.corners
    return tuple(map(encode_key, [keys.corners] * len(SIDE_KEYS) + [classes, classes]))


class StoredBoxesField(Field):
    """A record's boxes as `BoxRows`, untransformed. Only for `make_row`."""

    def __init__(self, keys: BoxKeys | None = None) -> None:
        self.description = Description("stored boxes", encoded_keys(keys), fill_class=FILL_CLASS)

    def of_row(self, outputs: Outputs, position: int) -> BoxRows:
        [(items, _)] = outputs
        return _as_rows(items)


def _as_rows(items: bytes) -> BoxRows:
    boxes = np.frombuffer(items, BOX)
    rows = np.empty((len(boxes), len(ROW_KEYS)))
    rows[:, 0], rows[:, 1:] = boxes["class"], boxes["xyxy"]
    return rows


def _as_stored(values: NDArray[Any]) -> bytes:
    with np.errstate(over="ignore"):
        return values.astype("<f4", copy=False).tobytes()


def fill_class(fill_label: float) -> int:
    return int(fill_label) if abs(fill_label) < 2**63 and fill_label % 1 == 0 else FILL_CLASS


def is_detection_label(values: NDArray[Any]) -> bool:
    return _native.is_detection_label(_as_stored(values))


def has_more_than_boxes(detection_label: NDArray[Any]) -> bool:
    return bool(detection_label[1] > len(ROW_KEYS))


def of_label(values: NDArray[Any]) -> BoxRows:
    return _as_rows(_native.boxes_of_label(_as_stored(values)))


def to_label(boxes: BoxRows) -> NDArray[Any]:
    return np.append(_HEADER, boxes)


def are_in(features: Mapping[str, Any], keys: BoxKeys | None = None) -> bool:
    wanted = (keys.corners,) if keys else SIDE_KEYS
    return any(map(len, map(features.__getitem__, features.keys() & wanted)))


def are_only_named(features: Mapping[str, Any]) -> bool:
    """Whether there are boxes whose classes have names and no numbers."""
    named = isinstance(features.get(NAME_KEY), list)
    return named and are_in(features) and not len(features.get(CLASS_KEY, ()))


def of_features(example: bytes, max_nesting: int, keys: BoxKeys | None = None) -> BoxRows:
    boxes: BoxRows = _boxes_recipe(max_nesting, keys).make_row(example)[0]
    return boxes


@cache
def _boxes_recipe(max_nesting: int, keys: BoxKeys | None) -> Recipe:
    return Recipe("example", [StoredBoxesField(keys)], max_nesting)


def to_features(boxes: BoxRows) -> dict[str, NDArray[Any]]:
    return dict(zip(ROW_KEYS, [boxes[:, 0].astype(np.int64), *boxes[:, 1:].T], strict=True))


def is_bad_number(error: SchemaError) -> bool:
    """Whether `error` is about a number in one box, and not about how the boxes are laid out."""
    return error.reason.endswith(("is not finite", "is not an integer"))


def count_flaws(boxes: BoxRows, height: int, width: int) -> list[int]:
    """The number of boxes with each of `FLAWS`, by the loader's own rule."""
    stored = np.zeros(len(boxes), BOX)
    stored["xyxy"] = boxes[:, 1:]
    return _native.count_box_flaws(stored.tobytes(), height, width)


def describe_flaws(counts: Sequence[int], where: str) -> str:
    found = {flaw: count for flaw, count in zip(FLAWS, counts, strict=True) if count}
    each = ", ".join(f"{count:,} {flaw}" for flaw, count in found.items())
    fate = "left out, or clipped to the image" if "in pixels" in found else "left out"
    subject = "1 box" if sum(counts) == 1 else f"{sum(counts):,} boxes"
    remedies = "; ".join(FLAWS[flaw] for flaw in found)
    return f"{subject} {where} cannot be used ({each}), and will be {fate}; {remedies}"


def describe_absence(records: int, lookalikes: Iterable[str]) -> str:
    """`lookalikes` are features that seem to hold boxes in another layout."""
    reason = f"boxes=True finds no box in the records sampled ({records:,})"
    if names := ", ".join(map(repr, lookalikes)):
        return (
            f"{reason}: it reads image/object/bbox/xmin and its like, or the boxes that TFDS's "
            f"features.json declares, and not {names}; features= gives those as they are stored"
        )
    return f"{reason}; recfeed info shows what they hold"
