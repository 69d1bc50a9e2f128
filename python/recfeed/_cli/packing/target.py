"""What `pack` writes: a sample as the payload of each format."""

import json
import re
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import numpy as np

from recfeed._base.log import logger
from recfeed._cli.contents.parts import Sample
from recfeed._cli.contents.tar_samples import OTHER_LABEL_MEMBER
from recfeed._cli.labels import is_whole
from recfeed._cli.packing import sample_keys
from recfeed._cli.packing.pack_source import BOXES_MOVED, Packable, PackSource
from recfeed._cli.showing.values import header_of, text_of
from recfeed._datasets import listing
from recfeed._datasets.containers import RECORDIO, TFRECORD, WEBDATASET, Container
from recfeed._datasets.member_roles import KEY, LABEL_MEMBER
from recfeed._datasets.roles import IMAGE_KEYS, LABEL_KEYS
from recfeed._datasets.survey import strings_of
from recfeed._fields import stored_boxes
from recfeed._images.decode import describe_image
from recfeed._writing import tar_samples
from recfeed._writing.payloads import pack_example, pack_image_record

_Key = int | str | None

_NOT_IN_EXTENSIONS = re.compile(r"[^\w.+-]")
_LONGEST_EXTENSION = 100
_LABELS_MOVED = (
    f"labels that are not one whole number are in the member {OTHER_LABEL_MEMBER!r}; "
    "name it with label_key="
)


class Target:
    """Makes payloads of samples, and notes what they have no place for."""

    def __init__(self, container: Container, source: PackSource) -> None:
        self._container, self._label_kind = container, source.label_kind
        self._plural_keys = source.plural_keys
        self._omitted: set[str] = set()
        self._moves: dict[str, None] = {}
        makers: dict[Container, Callable[[Sample, Packable, int], tuple[bytes, _Key]]] = {
            RECORDIO: self._image_record,
            TFRECORD: self._example,
            WEBDATASET: self._tar_sample,
        }
        self._make = makers[container]

    def record(self, item: Packable, number: int) -> tuple[bytes, _Key]:
        """The payload of the record with this number, and any key that is not in the payload."""
        if not isinstance(item.content, Sample):
            return item.content, item.key
        self._omitted.update(set(item.content.other_features).difference(item.carried))
        return self._make(item.content, item, number)

    def warn_of_losses(self) -> None:
        if self._omitted:
            logger.warning(
                "left out, since %s has no place for them: %s",
                self._container.name,
                ", ".join(sorted(self._omitted)),
            )
        for move in self._moves:
            logger.warning("%s", move)

    def _image_record(self, sample: Sample, item: Packable, number: int) -> tuple[bytes, _Key]:
        if not sample.image:  # A tar sample without one, which is kept as an Example.
            return self._example(sample, item, number)
        values = sample.labels if sample.boxes is None else stored_boxes.to_label(sample.boxes)
        label = values if len(values) > 1 else values[0] if len(values) else 0
        id = item.key if isinstance(item.key, int) else number
        return pack_image_record(sample.image, label, id % 2**64), item.key

    def _example(self, sample: Sample, item: Packable, number: int) -> tuple[bytes, _Key]:
        features = {IMAGE_KEYS[0]: sample.image} if sample.image else {}
        return pack_example({**item.carried, **features, **self._label_features(sample)}), item.key

    def _label_features(self, sample: Sample) -> dict[str, Any]:
        if self._label_kind.boxes:
            if stored_boxes.has_more_than_boxes(sample.labels):
                self._omitted.add("each object's further values")
            return stored_boxes.to_features(stored_boxes.of_label(sample.labels))
        whole = self._label_kind.whole and is_whole(sample.labels)
        values = sample.labels.astype(np.int64 if whole else "f4")
        return {LABEL_KEYS[0]: values} if len(values) else {}

    def _tar_sample(self, sample: Sample, item: Packable, number: int) -> tuple[bytes, _Key]:
        members = {_extension(sample.image): sample.image} if sample.image else {}
        labels = self._label_features(sample)
        if (values := labels.pop(LABEL_KEYS[0], None)) is not None:
            # The webdataset package decodes "cls" as one integer, and fails on anything else.
            is_class = values.dtype == np.int64 and self._label_kind.widths | {len(values)} <= {
                0,
                1,
            }
            members[LABEL_MEMBER if is_class else OTHER_LABEL_MEMBER] = " ".join(
                map(str, values)
            ).encode()
            if not is_class:
                self._moves[_LABELS_MOVED] = None
        if labels:
            self._moves[BOXES_MOVED] = None
        features, name = {**item.carried, **labels}, item.name
        if len(strings_of(features, KEY)) == 1:
            name = sample_keys.safe(tar_samples.decode_key(features.pop(KEY)[0]))
        self._add_features(members, features)
        if name is not None:
            return tar_samples.pack(name, members), item.key
        key = number if item.key is None else item.key
        name = f"{key:08}" if isinstance(key, int) else sample_keys.safe(key)
        return tar_samples.pack(name, members), None

    def _add_features(self, members: dict[str, bytes], features: Mapping[str, Any]) -> None:
        """A string is a member of its own. Numbers and lists share one of JSON."""
        listed = {}
        for key, values in sorted(features.items()):
            if isinstance(values, np.ndarray):
                listed[key] = values.tolist()
            elif len(values) == 1 and key not in self._plural_keys:
                _add(members, _member_name(key, values[0]), values[0])
            elif None not in (texts := list(map(text_of, values))):
                listed[key] = texts
            else:
                for number, string in enumerate(values):
                    _add(members, _member_name(f"{key}.{number}", string), string)
        if listed or not members:
            _add(members, "json", json.dumps(listed).encode())


def _extension(image: bytes) -> str:
    format = describe_image(image).format.lower()
    return "jpg" if format == "jpeg" else format


def _member_name(key: str, string: bytes) -> str:
    """WebDataset lowers the case of extensions, and decodes a member by the last of them."""
    name = _NOT_IN_EXTENSIONS.sub("_", key[:_LONGEST_EXTENSION].lower()).strip("._") or "bin"
    if header_of(string) and not listing.is_image(f"sample.{name}"):
        return f"{name}.{_extension(string)}"
    return name


def _add(members: dict[str, bytes], name: str, data: bytes) -> None:
    names = (f"{number}.{name}" if number > 1 else name for number in count(1))
    members[next(each for each in names if each not in members)] = data
