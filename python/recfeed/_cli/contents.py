"""Learns from the first records what a dataset holds, and then finds it in each record."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from recfeed import _inference, _insightface
from recfeed._class_folders import ClassFolders
from recfeed._cli import labels
from recfeed._cli.labels import NO_LABELS, BoxRows, LabelKind, Values
from recfeed._cli.source import Record
from recfeed._data import Data
from recfeed._dataset import MAX_NESTING, Dataset
from recfeed._errors import Error, SchemaError
from recfeed._image import starts_like_image
from recfeed._image_content import IMAGE_KEYS, LABEL_KEYS
from recfeed._native import parse_example, parse_feature_lists, parse_image_record
from recfeed._pack import pack_example

_T = TypeVar("_T")

_MOST_SURVEYED_BYTES = 8 << 20  # Parsed, an Example can take many times its size.


class Sample(NamedTuple):
    image: bytes
    labels: Values
    boxes: BoxRows | None = None


class Contents:
    """Payloads of no kind that we know. The subclasses are the kinds that we do."""

    name = "other"
    has_samples = False  # Whether each record is one image, as ImageLoader needs.
    label_kind = LabelKind()
    left_out: frozenset[int] = frozenset()  # The positions of records that are no samples.

    def images(self, record: Record) -> Sequence[bytes]:
        """All that are in it. Raises SchemaError if it is unlike the others."""
        return ()

    def sample(self, record: Record) -> Sample:
        return Sample(b"", NO_LABELS)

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
            self.label_kind = labels.survey(first_labels, may_be_boxes=True)

    def images(self, record: Record) -> Sequence[bytes]:
        return () if record.position in self.left_out else [_image_record(record.payload).image]

    def sample(self, record: Record) -> Sample:
        image, values, _ = _image_record(record.payload)
        if self.label_kind.boxes:
            return Sample(image, NO_LABELS, labels.boxes_of_label(values))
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
        single = (key for key in self.image_keys if _mostly(first, key, lambda v: len(v) == 1))
        self.image_key: str | None = next(single, None)
        self.has_samples = self.image_key is not None
        self._usual_image_key = next((key for key in IMAGE_KEYS if key in strings), None)
        self._named_label = options.label_key is not None
        usual_labels = (key for key in LABEL_KEYS if key in numbers)
        self.label_key: str | None = options.label_key or next(usual_labels, None)
        found = labels.survey(map(self._labels, first), may_be_boxes=False)
        self.label_kind = found._replace(boxes=set(labels.BOX_KEYS) <= set(numbers))

    def images(self, record: Record) -> Sequence[bytes]:
        example = parse_example(record.payload, MAX_NESTING)
        own = [self._image(example)] if self.has_samples else []
        # Further images, such as masks, may be absent or empty.
        others = (_strings(example, key) for key in self.image_keys if key != self.image_key)
        return own + [image for strings in others for image in strings if image]

    def sample(self, record: Record) -> Sample:
        example = parse_example(record.payload, MAX_NESTING)
        return Sample(
            self._image(example) if self.has_samples else b"",
            self._labels(example),
            labels.boxes_of_features(example) if self.label_kind.boxes else None,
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

    def _image(self, example: dict[str, Any]) -> bytes:
        strings = _strings(example, self.image_key)
        if len(strings) != 1:
            raise SchemaError(f"{self.image_key!r} holds {len(strings)} images, and not one")
        return strings[0]

    def _labels(self, example: dict[str, Any]) -> Values:
        values = example.get(self.label_key) if self.label_key else None
        return values if isinstance(values, np.ndarray) else NO_LABELS


def survey(data: Data, options: Namespace) -> Contents:
    keyed = isinstance(data, Dataset) and data.format == "tfrecord"
    if not keyed and (options.image_key or options.label_key):
        raise ValueError("--image-key and --label-key name features, which only TFRecord data has")
    if isinstance(data, ClassFolders):
        return ImageFiles(data)
    first = _inference.default_sample(data._sound_records(), _MOST_SURVEYED_BYTES)
    payloads = [payload for payload, _ in first]
    if not keyed:
        parsed = _parse_each(_image_record, payloads)
        found = [values for image, values, _ in parsed if starts_like_image(image)]
        return ImageRecords(data, found) if found else Contents()
    examples = _parse_each(lambda payload: parse_example(payload, MAX_NESTING), payloads)
    if any(examples) and len(examples) * 2 >= len(payloads):
        return Examples(examples, options, data.paths[0])
    return Contents()


def _parse_each(parse: Callable[[bytes], _T], payloads: list[bytes]) -> list[_T]:
    parsed = []
    for payload in payloads:
        with suppress(Error):
            parsed.append(parse(payload))
    return parsed


def _image_record(payload: bytes) -> Sample:
    values, _, image = parse_image_record(payload)
    return Sample(image, np.frombuffer(values, "<f4"))


def _strings(example: dict[str, Any], key: str | None) -> list[bytes]:
    values = example.get(key) if key is not None else None
    return values if isinstance(values, list) else []


def _mostly(examples: list[dict[str, Any]], key: str, test: Callable[[list[bytes]], bool]) -> bool:
    verdicts = Counter(test(_strings(example, key)) for example in examples)
    return verdicts[True] >= verdicts[False]


def _holds_images(key: str, examples: list[dict[str, Any]]) -> bool:
    """By content, since the usual names often hold raw pixels. One image confirms such a name."""
    firsts = [strings[0] for e in examples if (strings := _strings(e, key)) and strings[0]]
    count = sum(map(starts_like_image, firsts))
    return count > 0 and (key in IMAGE_KEYS or count * 2 >= len(firsts))
