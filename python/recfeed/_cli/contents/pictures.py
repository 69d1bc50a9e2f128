"""Which features of some Examples hold photographs, masks or depths, and which hold frames."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from recfeed._datasets.survey import Outline
from recfeed._datasets.tfds_features import Declared
from recfeed._fields.image_feature import ImageFeature
from recfeed._images.decode import RawShape, StoredImage

Role = Literal["image", "mask", "values"]

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_MASK = re.compile(r"(mask|seg|segmentation|label|annotation|trimap)s?|gt|semantic|panoptic")
_VALUES = re.compile(r"depths?|disparity")


class Picture(NamedTuple):
    """A feature that holds images. Those of a mask or of other values must not be blended."""

    role: Role
    has_frames: bool
    mode: str
    shape: RawShape | None = None  # Only for raw pixels.


def find_pictures(
    keys: Iterable[str],
    single_keys: Collection[str],
    outlines: Sequence[Outline],
    declared: Declared | None,
    named: str | None,
) -> dict[str, Picture]:
    """`keys` hold images by their content. The `named` one is taken as a photograph."""
    schema = declared.schema if declared else {}
    images = {key: its for key, its in schema.items() if isinstance(its, ImageFeature)}
    found = {}
    for key in dict.fromkeys([*keys, *images]):
        headers = [each.images[key] for each in outlines if key in each.images]
        shapes = {(h.height, h.width, h.stored_channels) for h in headers if h.format == "raw"}
        if len(shapes) > 1 and key != named:
            continue  # An ImageFeature has one shape for its raw pixels.
        role = "image" if key == named else _role(key, headers, images.get(key), declared)
        mode = "stored" if role != "image" else images[key].mode if key in images else "rgb"
        has_frames = images[key].frames is not None if key in images else key not in single_keys
        found[key] = Picture(role, has_frames, mode, next(iter(shapes), None))
    return found


def _role(
    key: str, headers: list[StoredImage], feature: ImageFeature | None, declared: Declared | None
) -> Role:
    words = [word.lower() for word in _WORD.findall(key)]
    if (declared and key in declared.masks) or any(map(_MASK.fullmatch, words)):
        return "mask"
    is_deep = bool(headers) and all(header.bits == 16 for header in headers)
    if is_deep or (feature and feature.mode == "stored") or any(map(_VALUES.fullmatch, words)):
        return "values"
    return "image"
