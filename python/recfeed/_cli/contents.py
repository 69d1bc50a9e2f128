"""Learns from some of its records what a dataset holds, and then finds it in each record."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from recfeed import _insightface
from recfeed._class_folders import ClassFolders
from recfeed._cli import labels, source
from recfeed._cli.labels import NO_LABELS, BoxRows, LabelKind, Values
from recfeed._cli.source import Record
from recfeed._data import Data
from recfeed._dataset import MAX_NESTING, Dataset
from recfeed._errors import Error, SchemaError
from recfeed._image import starts_like_image
from recfeed._image_content import IMAGE_KEYS, LABEL_KEYS
from recfeed._native import parse_example, parse_feature_lists, parse_image_record, permutation
from recfeed._pack import pack_example

_T = TypeVar("_T")

_SPREAD_RECORDS = 200
_LEAST_RECORDS = 4
_MOST_BYTES = 16 << 20  # of the first records, and again of those from all over
_STRING_START = 32  # Enough to tell what a string is.
_FAILED_DOWNLOAD = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)", re.IGNORECASE)


class Sample(NamedTuple):
    image: bytes
    labels: Values
    boxes: BoxRows | None = None
    other_features: Sequence[str] = ()


class Contents:
    """Payloads of no kind that we know. The subclasses are the kinds that we do."""

    name = "other"
    has_samples = False  # Whether each record is one image, as ImageLoader needs.
    label_kind = LabelKind()
    left_out: frozenset[int] = frozenset()  # The positions of records that are no samples.

    def images(self, record: Record) -> Sequence[bytes]:
        """All that are in it. Raises SchemaError if it cannot be parsed as the others can."""
        return ()

    def sample(self, record: Record) -> Sample:
        """Its image is empty unless the record has just one."""
        return Sample(b"", NO_LABELS)

    def examine(self, record: Record) -> tuple[Sequence[bytes], bool]:
        """Its images, and whether it has none or several where the others have one."""
        return self.images(record), False

    def with_image(self, record: Record, image: bytes, size: tuple[int, int]) -> bytes:
        """The payload, with a JPEG of this height and width for its sample's image."""
        return image

    def loader_arguments(self) -> dict[str, Any]:
        return self.label_kind.loader_arguments()


class ImageFiles(Contents):
    name = "image files"
    has_samples = True

    def __init__(self, folders: ClassFolders) -> None:
        self._folders = folders

    def images(self, record: Record) -> Sequence[bytes]:
        return [record.payload]

    def sample(self, record: Record) -> Sample:
        return Sample(record.payload, self._folders.labels([record.position]))


class ImageRecords(Contents):
    name = "image records"
    has_samples = True

    def __init__(self, dataset: Dataset, first_labels: list[Values]) -> None:
        self.left_out = frozenset(_insightface.bookkeeping_positions(dataset).tolist())
        self.are_faces = bool(self.left_out) or _insightface.has_property_file(dataset)
        if not self.are_faces:
            self.label_kind = labels.kind_of(first_labels, may_be_boxes=True)

    def images(self, record: Record) -> Sequence[bytes]:
        return () if record.position in self.left_out else [_image_record(record.payload).image]

    def sample(self, record: Record) -> Sample:
        image, values, *_ = _image_record(record.payload)
        if self.label_kind.boxes:
            return Sample(image, values, labels.boxes_of_label(values))
        return Sample(image, values[:1] if self.are_faces else values)

    def with_image(self, record: Record, image: bytes, size: tuple[int, int]) -> bytes:
        return record.payload.removesuffix(_image_record(record.payload).image) + image


class Examples(Contents):
    name = "examples"

    def __init__(self, first: list[dict[str, Any]], options: Namespace, path: str) -> None:
        self.keys = sorted({key for example in first for key in example})
        strings = [key for key in self.keys if any(isinstance(e.get(key), list) for e in first)]
        numbers = [key for key in self.keys if key not in strings]
        for wanted, among, what in [
            (options.image_key, strings, "encoded image"),
            (options.label_key, numbers, "numbers"),
        ]:
            if wanted is not None and wanted not in among:
                has = ", ".join(map(repr, self.keys))
                raise SchemaError(f"no {what} under {wanted!r}; the records have {has}", path)

        ranked = dict.fromkeys([options.image_key, *IMAGE_KEYS, *strings])
        self.image_keys = [
            key
            for key in ranked
            if key in strings and (key == options.image_key or _holds_images(key, first))
        ]
        single = (key for key in self.image_keys if _is_mostly_single(key, first))
        self.image_key: str | None = next(single, None)
        self.has_samples = self.image_key is not None
        self._usual_image_key = next((key for key in IMAGE_KEYS if key in strings), None)
        self._named_label = options.label_key is not None
        usual_labels = (key for key in LABEL_KEYS if key in numbers)
        self.label_key: str | None = options.label_key or next(usual_labels, None)
        found = labels.kind_of(map(self._labels, first), may_be_boxes=False)
        self.label_kind = found._replace(boxes=set(labels.BOX_KEYS) <= set(numbers))

    def images(self, record: Record) -> Sequence[bytes]:
        return self.examine(record)[0]

    def examine(self, record: Record) -> tuple[Sequence[bytes], bool]:
        example = parse_example(record.payload, MAX_NESTING)
        own = _strings(example, self.image_key)
        # Further images, such as masks, may be absent or empty.
        others = (_strings(example, key) for key in self.image_keys if key != self.image_key)
        further = [image for strings in others for image in strings if image]
        return own + further, self.has_samples and len(own) != 1

    def sample(self, record: Record) -> Sample:
        example = parse_example(record.payload, MAX_NESTING)
        taken = {self.image_key, *(labels.BOX_KEYS if self.label_kind.boxes else [self.label_key])}
        images = _strings(example, self.image_key)
        return Sample(
            images[0] if len(images) == 1 else b"",
            self._labels(example),
            labels.boxes_of_features(example) if self.label_kind.boxes else None,
            [key for key in example if key not in taken],
        )

    def with_image(self, record: Record, image: bytes, size: tuple[int, int]) -> bytes:
        assert self.image_key is not None
        example = parse_example(record.payload, MAX_NESTING) | {self.image_key: image}
        facts = {"image/height": size[0], "image/width": size[1], "image/format": b"jpeg"}
        example |= {key: value for key, value in facts.items() if key in example}
        lists: dict[str, list[Any]] = {
            key: [[] if step is None else step for step in steps]
            for key, steps in parse_feature_lists(record.payload, MAX_NESTING).items()
        }
        return pack_example(example, lists or None)

    def loader_arguments(self) -> dict[str, Any]:
        keys = {
            "image_key": self.image_key if self.image_key != self._usual_image_key else None,
            "label_key": self.label_key if self._named_label else None,
        }
        return {name: key for name, key in keys.items() if key} | super().loader_arguments()

    def _labels(self, example: dict[str, Any]) -> Values:
        values = example.get(self.label_key) if self.label_key else None
        return values if isinstance(values, np.ndarray) else NO_LABELS


def survey(data: Data, options: Namespace) -> Contents:
    keyed = isinstance(data, Dataset) and data.format == "tfrecord"
    if not keyed and (options.image_key or options.label_key):
        raise ValueError("--image-key and --label-key name features, which only TFRecord data has")
    if isinstance(data, ClassFolders):
        return ImageFiles(data)
    if not keyed:
        parsed = _parse_each(_image_record, _surveyed_payloads(data))
        found = [each.labels for each in parsed if each and _is_meant_as_image(each.image)]
        return ImageRecords(data, found) if found else Contents()
    outlines = list(_parse_each(_outline, _surveyed_payloads(data)))
    examples = [outline for outline in outlines if outline is not None]
    if any(examples) and len(examples) * 2 >= len(outlines):
        return Examples(examples, options, data.paths[0])
    return Contents()


def _surveyed_payloads(dataset: Dataset) -> Iterator[bytes]:
    """From all over too, since damage and sorting can make the first unlike the rest."""
    yield from _some(payload for payload, _ in islice(dataset._sound_records(), 1000))
    if not dataset._forward_only:
        positions = source.spread(len(dataset), _SPREAD_RECORDS)
        mixed = (positions[number] for number in permutation(len(positions), 0))
        yield from _some(r.payload for r in source.records(dataset, mixed) if isinstance(r, Record))


def _some(payloads: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for count, payload in enumerate(payloads, start=1):
        yield payload
        if (size := size + len(payload)) > _MOST_BYTES and count >= _LEAST_RECORDS:
            return


def _parse_each(parse: Callable[[bytes], _T], payloads: Iterable[bytes]) -> Iterator[_T | None]:
    for payload in payloads:
        try:
            yield parse(payload)
        except Error:
            yield None


def _outline(payload: bytes) -> dict[str, Any]:
    """An Example, with only the starts of the first two strings of each feature."""
    return {
        key: [string[:_STRING_START] for string in values[:2]]
        if isinstance(values, list)
        else values
        for key, values in parse_example(payload, MAX_NESTING).items()
    }


def _image_record(payload: bytes) -> Sample:
    values, _, image = parse_image_record(payload)
    return Sample(image, np.frombuffer(values, "<f4"))


def _strings(example: dict[str, Any], key: str | None) -> list[bytes]:
    values = example.get(key) if key is not None else None
    return values if isinstance(values, list) else []


def _is_mostly_single(key: str, examples: list[dict[str, Any]]) -> bool:
    return sum(len(_strings(example, key)) == 1 for example in examples) * 2 >= len(examples)


def _holds_images(key: str, examples: list[dict[str, Any]]) -> bool:
    """By content, since the usual names often hold raw pixels. One image confirms such a name."""
    firsts = [strings[0] for e in examples if (strings := _strings(e, key)) and strings[0]]
    if key in IMAGE_KEYS:
        return any(map(_is_meant_as_image, firsts))
    return sum(map(starts_like_image, firsts)) * 2 >= len(firsts) > 0


def _is_meant_as_image(data: bytes) -> bool:
    return starts_like_image(data) or _FAILED_DOWNLOAD.match(data) is not None
