"""tf.Examples and SequenceExamples."""

import math
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from recfeed._base.log import logger
from recfeed._cli import labels, source
from recfeed._cli.contents.parts import (
    STEPS,
    Contents,
    FeatureLists,
    Origin,
    Parts,
    attempt_boxes,
    is_plainly_image,
)
from recfeed._cli.contents.pictures import find_pictures
from recfeed._cli.labels import NO_LABELS, Values
from recfeed._datasets import tfds_features
from recfeed._datasets.layout import declared_box_keys
from recfeed._datasets.options import MAX_NESTING
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.roles import Roles, describe_late_label, holds_images
from recfeed._datasets.survey import (
    Features,
    Outline,
    lists_of,
    raw_keys_of,
    strings_of,
)
from recfeed._fields import stored_boxes
from recfeed._fields.raw_pixels import RawPixels
from recfeed._fields.schema import Feature
from recfeed._images.decode import RawShape, StoredImage, starts_like_image
from recfeed._native import parse_example, parse_feature_lists
from recfeed._writing.payloads import pack_example

_FIRST_STEP = f"{STEPS}is_first"
_UNSTATED = (0, 0, 0)  # Unlike None, this has the decoder's error say how to state a shape.


class Examples(Contents):
    """tf.Examples or SequenceExamples, with or without images."""

    name = "examples"
    has_features = True

    def __init__(self, data: RecordSet, outlines: list[Outline], options: Namespace) -> None:
        self._path = path = data.paths[0]
        self._first = [outline.features for outline in outlines]
        steps = [outline.first_steps for outline in outlines]
        self.list_keys = {key for step in steps for key in step}
        self.plural_keys = {k for each in self._first for k in each if strings_of(each, k)[1:]}
        self._frame_keys = sorted(key for key in self.list_keys if holds_images(key, steps))
        named = None if options.image_key in self._frame_keys else options.image_key
        find_roles = partial(Roles, self._first, named, options.label_key, (path,))
        found = find_roles()
        encoded_keys = found.image_keys
        if options.image_shape or not found.single_image_keys:  # An encoded image comes first.
            found = find_roles(_mostly_raw(outlines))
        self._roles = found
        self.keys, self.image_keys = found.keys, found.image_keys
        self.declared = tfds_features.declared_or_warn(data)
        self.has_episodes = _FIRST_STEP in self.keys or any(
            len(example.get(key, ())) > 1
            for key in self.keys
            if key.startswith(STEPS)
            for example in self._first
        )

        singles = [
            k for k in found.single_image_keys if not (self.has_episodes and k.startswith(STEPS))
        ]
        self.pictures = find_pictures(
            [*self.image_keys, *self._frame_keys],
            singles,
            outlines,
            self.declared,
            options.image_key,
        )
        # A declared image is one even if none of the surveyed records has it intact.
        declared_keys = [k for k in self.pictures if k not in (*self.image_keys, *self._frame_keys)]
        self._encoded_keys = dict.fromkeys([*encoded_keys, *declared_keys])
        self._use_image([key for key in singles if not self._has_frames(key)], options)

        if self.has_samples and self.has_main_image:
            self.box_keys = declared_box_keys(data, self._first)
        self.has_box_numbers = found.has_box_numbers or bool(
            self.box_keys and self.box_keys.classes
        )
        self._use_label(found.label_key, named=options.label_key is not None)

    def _has_frames(self, key: str) -> bool:
        return key in self.pictures and self.pictures[key].has_frames

    def _use_image(self, singles: list[str], options: Namespace) -> None:
        """Takes a mask or a depth only if there is no photograph."""
        others = {key for key, picture in self.pictures.items() if picture.role != "image"}
        self.image_key = key = min(singles, key=others.__contains__, default=None)
        self.has_samples = key is not None
        if options.image_shape:
            self.raw = RawPixels(shape=options.image_shape)
        elif key is not None:
            self.raw = self._roles.raw_pixels(key)
        photographs = self.pictures.keys() - others
        self.has_main_image = not self.has_episodes and (
            key in (options.image_key, self._roles.usual_image_key)
            or photographs <= {key}
            or not (key in others or self.declared)
        )

    def guess_label(self) -> None:
        if self.has_samples and self.label_key is None and not self.label_kind.boxes:
            self._use_label(self._roles.likely_label_key(), named=True)

    def _use_label(self, key: str | None, *, named: bool) -> None:
        self.label_key, self._named_label = key, named
        found = labels.kind_of(map(self._labels, self._first), may_be_boxes=False)
        self.label_kind = found._replace(boxes=self._roles.has_boxes or self.box_keys is not None)

    def warn_of_choices(self) -> None:
        if self.image_key is None or not self.has_main_image:
            return
        roles, boxes = self._roles, self.label_kind.boxes
        remarks = list(roles.remarks(self.image_key, boxes=boxes, read=self.pictures))
        remarks += describe_late_label(self._first)
        if roles.box_lookalikes and not boxes:
            remarks.append(stored_boxes.describe_absence(len(self._first), roles.box_lookalikes))
        for remark in remarks:
            logger.warning("%s: %s", self._path, remark)

    def parts(self, record: Record) -> Parts:
        example, lists = self.values(record)
        own = strings_of(example, self.image_key)
        images = self._numbered(self.image_key or "", own, lambda string: True)
        # Tables have many short strings, and one search of the payload is quicker than one of each.
        for key in example if _may_hold_image(record.payload) else self._encoded_keys:
            if key != self.image_key and (strings := strings_of(example, key)):
                is_image = _image_test(key in self._encoded_keys, key in self.keys)
                images += self._numbered(key, strings, is_image)
        for key, steps in lists.items():
            strings = [string for step in steps if isinstance(step, list) for string in step]
            is_image = _image_test(key in self._frame_keys, key in self.list_keys)
            images += self._numbered(key, strings, is_image)
        boxes = None
        if self.label_kind.boxes or stored_boxes.are_in(example):
            boxes = attempt_boxes(
                stored_boxes.of_features, record.payload, MAX_NESTING, self.box_keys
            )
        return Parts(
            [image for _, image in images],
            self.has_samples and len(own) != 1,
            self._labels(example),
            boxes,
            lists,
            example,
            (self.raw.shape_in(example) or _UNSTATED) if own else None,
            () if len(images) == len(own) == 1 else [origin for origin, _ in images],
        )

    def values(self, record: Record) -> tuple[Features, FeatureLists]:
        parse_lists = parse_feature_lists if self.list_keys else lists_of
        return parse_example(record.payload, MAX_NESTING), parse_lists(record.payload, MAX_NESTING)

    def episode_length(self, steps: Mapping[str, Any]) -> int:
        """No length is stored. RLDS's flags have one value for each step, and so have images."""
        for key in (_FIRST_STEP, *self.pictures):
            if len(steps.get(key, ())):
                return len(steps[key])
        return min(filter(None, map(self._count_steps, steps, steps.values())), default=0)

    def _count_steps(self, key: str, values: Any) -> int:
        feature = self.declared.schema.get(key) if self.declared else None
        if isinstance(feature, Feature) and not (feature.raw or feature.encoding):
            return len(values) // max(math.prod(filter(None, feature.shape[1:])), 1)
        return len(values)

    def classes(self, data: RecordSet) -> list[str] | None:
        return tfds_features.classes(data, self.label_key, self.box_keys)

    def class_names(self, data: RecordSet) -> dict[str, list[str]]:
        names = source.classes_to_show(data, lambda data: data.classes())
        key = stored_boxes.CLASS_KEY if self.label_kind.boxes else self.label_key
        own = {key: names} if key and names else {}
        return (self.declared.class_names if self.declared else {}) | own

    def _numbered(
        self, key: str, strings: list[bytes], is_image: Callable[[bytes], bool]
    ) -> list[tuple[Origin, bytes]]:
        return [
            (Origin(key, number if len(strings) > 1 or self._has_frames(key) else None), string)
            for number, string in enumerate(strings)
            if is_image(string)
        ]

    def with_image(self, record: Record, image: bytes, size: RawShape, was: StoredImage) -> bytes:
        assert self.image_key is not None
        example = parse_example(record.payload, MAX_NESTING) | {self.image_key: image}
        facts = {"image/height": size[0], "image/width": size[1], "image/format": b"jpeg"}
        if was.format == "raw":
            facts |= zip(self.raw.keys, size, strict=False)
            if self._has_other_pixels(example, was):  # Nothing else states their size.
                facts = {"image/format": b"jpeg"}
        example |= {key: value for key, value in facts.items() if key in example}
        lists: dict[str, list[Any]] = {
            key: [[] if step is None else step for step in steps]
            for key, steps in parse_feature_lists(record.payload, MAX_NESTING).items()
        }
        return pack_example(example, lists or None)

    def loader_arguments(self) -> dict[str, Any]:
        keys = {
            "image_key": self.image_key if self.image_key != self._roles.usual_image_key else None,
            "label_key": self.label_key if self._named_label else None,
        }
        return {name: key for name, key in keys.items() if key} | super().loader_arguments()

    def _has_other_pixels(self, example: Mapping[str, Any], image: StoredImage) -> bool:
        """Whether another feature may be a raw array of the image's size, such as its mask."""
        others = (s for key in example if key != self.image_key for s in strings_of(example, key))
        return any(other and len(other) % (image.height * image.width) == 0 for other in others)

    def _labels(self, example: dict[str, Any]) -> Values:
        values = example.get(self.label_key) if self.label_key else None
        return values if isinstance(values, np.ndarray) else NO_LABELS


def _mostly_raw(outlines: list[Outline]) -> list[str]:
    """Any other string may have an image's length now and then."""
    counts = Counter(key for outline in outlines for key in raw_keys_of([outline]))
    return [key for key, count in counts.items() if count * 2 >= len(outlines)]


def _may_hold_image(payload: bytes) -> bool:
    return b"\xff\xd8\xff" in payload or b"\x89PNG" in payload or b"WEBP" in payload


def _image_test(are_images: bool, were_surveyed: bool) -> Callable[[bytes], bool]:
    """Further images, such as masks, may be empty."""
    if are_images:
        return bool
    return is_plainly_image if were_surveyed else starts_like_image
