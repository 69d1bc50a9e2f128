"""Infers from a survey what a dataset holds, and splits each record into those parts."""

import math
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from recfeed._base.errors import SchemaError
from recfeed._base.log import logger
from recfeed._cli import labels, source
from recfeed._cli.labels import NO_LABELS, LabelKind, Values
from recfeed._datasets import insightface
from recfeed._datasets.options import MAX_NESTING
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.roles import Roles, describe_late_label, holds_images, is_meant_as_image
from recfeed._datasets.survey import (
    IMAGE,
    LABEL,
    Outline,
    Survey,
    lists_of,
    raw_keys_of,
    strings_of,
)
from recfeed._fields import stored_boxes
from recfeed._fields.raw_pixels import RawPixels
from recfeed._fields.stored_boxes import BoxRows
from recfeed._images.decode import RawShape, StoredImage, starts_like_image
from recfeed._native import parse_example, parse_feature_lists, parse_image_record, permutation
from recfeed._writing.payloads import pack_example

_FIRST_RECORDS, _SPREAD_RECORDS = 1000, 200
_LEAST_RECORDS = 4
_MOST_BYTES = 16 << 20  # The cap for the first records, and again for the spread ones.
# Raw pixels can start like a JPEG by chance, but will not go on like one.
_USUAL_START = re.compile(
    rb"\x89PNG|RIFF|\xff\xd8\xff(\xe0..JFIF|\xe1..Exif|\xee..Adobe|\xdb\x00[\x43\x84])", re.DOTALL
)

_UNSTATED = (0, 0, 0)  # Unlike None, this has the decoder's error say how to state a shape.

FeatureLists = Mapping[str, list[Any]]


class Sample(NamedTuple):
    """One image with its labels and boxes, independent of the payload format."""

    image: bytes
    labels: Values
    boxes: BoxRows | None = None
    other_features: Sequence[str] = ()


class Parts(NamedTuple):
    """The images, labels, boxes and features of one record."""

    images: Sequence[bytes] = ()  # The sample's image comes first.
    odd: bool = False  # Whether the record has no image or several, where other records have one.
    labels: Values = NO_LABELS
    boxes: BoxRows | SchemaError | None = None  # An error if the boxes cannot be read.
    lists: FeatureLists = MappingProxyType({})
    feature_names: Iterable[str] = ()
    shape: RawShape | None = None  # What is stated for the first image, in case it is raw pixels.


class Contents:
    """Splits records into parts. This base is for unknown payloads; subclasses know one kind."""

    name = "other"
    has_samples = False  # Whether each record is one image, as ImageLoader needs.
    label_kind = LabelKind()
    image_key: str | None = None
    label_key: str | None = None
    raw = RawPixels()
    left_out: frozenset[int] = frozenset()  # The positions of records that are no samples.

    def parts(self, record: Record) -> Parts:
        """Raises SchemaError if the record cannot be parsed as the others can."""
        return Parts([record.payload] if _is_plainly_image(record.payload) else ())

    def sample(self, parts: Parts) -> Sample:
        """The parts that a loader reads. The image is empty unless the record has just one."""
        boxes = parts.boxes if self.label_kind.boxes else None
        if isinstance(boxes, SchemaError):
            raise boxes
        taken = [self.label_key] if boxes is None else stored_boxes.ROW_KEYS
        others = [key for key in parts.feature_names if key != self.image_key and key not in taken]
        image = parts.images[0] if self.has_samples and parts.images and not parts.odd else b""
        return Sample(image, parts.labels, boxes, [*others, *parts.lists])

    def warn_of_choices(self) -> None:
        """Gives the warnings that ImageLoader would give about features that it ignores."""

    def with_image(self, record: Record, image: bytes, size: RawShape, was: StoredImage) -> bytes:
        """The payload, with the sample's image replaced by a JPEG of this shape."""
        return image

    def loader_arguments(self) -> dict[str, Any]:
        shape = {"image_shape": self.raw.shape} if self.raw.shape else {}
        return shape | self.label_kind.loader_arguments()


class ImageFiles(Contents):
    """Each record is an image file of a class folder."""

    name = "image files"
    has_samples = True

    def __init__(self, folders: RecordSet) -> None:
        assert folders.labels_of
        self._labels_of = folders.labels_of

    def parts(self, record: Record) -> Parts:
        return Parts([record.payload], labels=self._labels_of([record.position]))


class ImageRecords(Contents):
    """MXNet's image records."""

    name = "image records"
    has_samples = True

    def __init__(self, data: RecordSet, first_labels: list[Values], shape: RawShape | None) -> None:
        self.raw = RawPixels(shape=shape)
        self.are_faces, bookkeeping = insightface.recognise(data)
        self.left_out = frozenset(bookkeeping.tolist())
        if not self.are_faces:
            self.label_kind = labels.kind_of(first_labels, may_be_boxes=True)
        detection_labels = sum(map(stored_boxes.is_detection_label, first_labels))
        self._may_have_boxes = not self.are_faces and detection_labels * 2 > len(first_labels)

    def parts(self, record: Record) -> Parts:
        if record.position in self.left_out:
            return Parts()
        stored, _, image = parse_image_record(record.payload)
        values = np.frombuffer(stored, "<f4")
        boxes = _attempt(stored_boxes.of_label, values) if self._may_have_boxes else None
        return Parts(
            [image],
            labels=values[:1] if self.are_faces else values,
            boxes=boxes,
            shape=self.raw.shape,
        )

    def with_image(self, record: Record, image: bytes, size: RawShape, was: StoredImage) -> bytes:
        return record.payload.removesuffix(parse_image_record(record.payload)[2]) + image


class Examples(Contents):
    """tf.Examples or SequenceExamples, with or without images."""

    name = "examples"

    def __init__(self, outlines: list[Outline], options: Namespace, path: str) -> None:
        self._path = path
        self._first = [outline.features for outline in outlines]
        steps = [outline.first_steps for outline in outlines]
        find_roles = partial(Roles, self._first, options.image_key, options.label_key, (path,))
        found = find_roles()
        self._encoded_keys = found.image_keys
        if options.image_shape or not found.single_image_keys:  # An encoded image comes first.
            found = find_roles(_mostly_raw(outlines))
        self._roles = found
        self.keys, self.image_keys = found.keys, found.image_keys
        self.image_key = next(iter(found.single_image_keys), None)
        self.has_samples = self.image_key is not None
        if options.image_shape:
            self.raw = RawPixels(shape=options.image_shape)
        elif self.image_key is not None:
            self.raw = found.raw_pixels(self.image_key)
        self.has_box_numbers = found.has_box_numbers
        self.list_keys = {key for step in steps for key in step}
        self._frame_keys = {key for key in self.list_keys if holds_images(key, steps)}
        self._use_label(found.label_key, named=options.label_key is not None)

    def guess_label(self) -> None:
        """Takes a feature that is named like a label, if there is none under a usual name."""
        if self.has_samples and self.label_key is None and not self.label_kind.boxes:
            self._use_label(self._roles.likely_label_key(), named=True)

    def _use_label(self, key: str | None, *, named: bool) -> None:
        self.label_key, self._named_label = key, named
        found = labels.kind_of(map(self._labels, self._first), may_be_boxes=False)
        self.label_kind = found._replace(boxes=self._roles.has_boxes)

    def warn_of_choices(self) -> None:
        if self.image_key is None:
            return
        roles = self._roles
        remarks = list(roles.remarks(self.image_key, boxes=roles.has_boxes))
        remarks += describe_late_label(self._first)
        if roles.box_lookalikes and not roles.has_boxes:
            remarks.append(stored_boxes.describe_absence(len(self._first), roles.box_lookalikes))
        for remark in remarks:
            logger.warning("%s: %s", self._path, remark)

    def parts(self, record: Record) -> Parts:
        example = parse_example(record.payload, MAX_NESTING)
        parse_lists = parse_feature_lists if self.list_keys else lists_of
        lists = parse_lists(record.payload, MAX_NESTING)
        own = strings_of(example, self.image_key)
        images = list(own)
        # Tables have many short strings, and one search of the payload is quicker than one of each.
        for key in example if _may_hold_image(record.payload) else self._encoded_keys:
            if key != self.image_key and (strings := strings_of(example, key)):
                images += _images_among(strings, key in self._encoded_keys, key in self.keys)
        for key, steps in lists.items():
            strings = [string for step in steps if isinstance(step, list) for string in step]
            images += _images_among(strings, key in self._frame_keys, key in self.list_keys)
        boxes = None
        if self.label_kind.boxes or stored_boxes.are_in(example):
            boxes = _attempt(stored_boxes.of_features, record.payload, MAX_NESTING)
        odd = self.has_samples and len(own) != 1
        shape = (self.raw.shape_in(example) or _UNSTATED) if own else None
        return Parts(images, odd, self._labels(example), boxes, lists, example, shape)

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


def refuse_image_shape(options: Namespace) -> None:
    if options.image_shape:
        raise ValueError("--image-shape is for raw pixels in records, and not for image files")


def survey(data: RecordSet, options: Namespace) -> Contents:
    found = _infer(data, options)
    if options.image_shape and not found.has_samples:
        size = math.prod(options.image_shape)
        raise SchemaError(
            f"no image has the {size:,} bytes that --image-shape makes", data.paths[0]
        )
    return found


def _infer(data: RecordSet, options: Namespace) -> Contents:
    if data.payload != "example" and (options.image_key or options.label_key):
        raise ValueError("--image-key and --label-key name features, which only TFRecord data has")
    if data.payload == "image file":
        refuse_image_shape(options)
        return ImageFiles(data)
    found = Survey(_surveyed_records(data), data.payload, data.options, options.image_shape)
    outlines = list(found)
    if data.payload == "image record":
        first_labels = [
            each.features[LABEL]
            for each in outlines
            if each.images or is_meant_as_image(each.features[IMAGE][0])
        ]
        return ImageRecords(data, first_labels, options.image_shape) if first_labels else Contents()
    has_features = any(outline.features or outline.first_steps for outline in outlines)
    if has_features and len(outlines) * 2 >= found.records_read:
        return Examples(outlines, options, data.paths[0])
    return Contents()


def _mostly_raw(outlines: list[Outline]) -> list[str]:
    """Any other string may have an image's length now and then."""
    counts = Counter(key for outline in outlines for key in raw_keys_of([outline]))
    return [key for key, count in counts.items() if count * 2 >= len(outlines)]


def _surveyed_records(data: RecordSet) -> Iterator[Record]:
    """The first records and an even spread, since damage or sorting can make the first unusual."""
    last = -1
    for record in _within_byte_cap(islice(data.sound_records(), _FIRST_RECORDS)):
        last = record.position
        yield record
    if data.random_access:
        positions = [p for p in source.spread(len(data), _SPREAD_RECORDS) if p > last]
        shuffled = (positions[n] for n in permutation(len(positions), 0))
        yield from _within_byte_cap(data.sound_records(shuffled))


def _within_byte_cap(records: Iterable[Record]) -> Iterator[Record]:
    size = 0
    for count, record in enumerate(records, start=1):
        yield record
        if (size := size + len(record.payload)) > _MOST_BYTES and count >= _LEAST_RECORDS:
            return


def _attempt(read: Callable[..., BoxRows], *arguments: object) -> BoxRows | SchemaError:
    try:
        return read(*arguments)
    except SchemaError as error:
        return error.with_traceback(None)


def _may_hold_image(payload: bytes) -> bool:
    return b"\xff\xd8\xff" in payload or b"\x89PNG" in payload or b"WEBP" in payload


def _images_among(strings: list[bytes], are_images: bool, were_surveyed: bool) -> Iterator[bytes]:
    """Further images, such as masks, may be empty."""
    if are_images:
        return filter(None, strings)
    return filter(_is_plainly_image if were_surveyed else starts_like_image, strings)


def _is_plainly_image(data: bytes) -> bool:
    """A stricter test than `starts_like_image`, for features that mostly hold other bytes."""
    return starts_like_image(data) and bool(_USUAL_START.match(data) or data.endswith(b"\xff\xd9"))
