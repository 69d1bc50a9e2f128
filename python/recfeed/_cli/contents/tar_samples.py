"""WebDataset samples."""

from argparse import Namespace
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from recfeed._base.errors import SchemaError
from recfeed._base.log import logger
from recfeed._cli import labels, source
from recfeed._cli.contents.parts import Contents, FeatureLists, Origin, Parts, is_plainly_image
from recfeed._cli.contents.pictures import find_pictures
from recfeed._cli.labels import NO_LABELS, Values
from recfeed._datasets.member_roles import (
    IMAGE_EXTENSIONS,
    KEY,
    LABEL_MEMBER,
    MemberRoles,
    alternatives,
)
from recfeed._datasets.options import MAX_NESTING, MAX_RECORD_BYTES
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.roles import holds_images
from recfeed._datasets.survey import Features, Outline
from recfeed._fields.parsers import example_parser
from recfeed._fields.payloads import TAR_SAMPLE
from recfeed._fields.raw_pixels import RawPixels
from recfeed._fields.schema import Feature
from recfeed._images.decode import RawShape, StoredImage
from recfeed._writing import tar_samples

OTHER_LABEL_MEMBER = "label"  # Where `pack` puts labels that are not one whole number.
_LIMITS = MAX_NESTING, MAX_RECORD_BYTES


class TarSamples(Contents):
    """Samples with or without images.

    Their extensions may vary, as with "jpg" and "png", so `parts` has every sample's image under
    `image_key`.
    """

    name = "samples"
    has_features = True

    def __init__(self, data: RecordSet, outlines: list[Outline], options: Namespace) -> None:
        self._path, self._named_label = data.paths[0], options.label_key
        self.raw = RawPixels(shape=options.image_shape)
        self._samples = samples = [outline.features for outline in outlines]
        self._names = names = sorted({name for sample in samples for name in sample} - {KEY})
        images = [name for name in names if _is_image_name(name) or holds_images(name, samples)]
        self._image_argument = options.image_key
        if options.image_key is None and images and not any(map(_is_image_name, images)):
            self._image_argument = images[0]
        self._roles, self._image_names = None, list[str]()
        if images or options.image_key or options.label_key:
            self._roles = roles = MemberRoles(
                samples, self._image_argument, options.label_key, (self._path,)
            )
            self._image_names = alternatives(roles.image_key)
            self.image_key = options.image_key or self._image_names[0]
            self.image_keys = [self.image_key, *(n for n in images if n not in self._image_names)]
            self.has_samples = True
            keys = self.image_keys
            self.pictures = find_pictures(keys, keys, outlines, None, self.image_key)
        self._surveyed = partial(source.surveyed_records, data)
        self._text_label: str | None = None
        self._use_label(self._roles.label_key if self._roles else None)

    @property
    def image_key_argument(self) -> str | None:
        return self._roles.image_key if self._roles else None

    @property
    def is_structured(self) -> bool:
        return super().is_structured or not self.has_main_image

    def guess_label(self) -> None:
        if self.has_samples and self.label_key is None and OTHER_LABEL_MEMBER in self._names:
            self._use_label(OTHER_LABEL_MEMBER)

    def _use_label(self, key: str | None) -> None:
        """A member that mostly holds other text than numbers is no label."""
        self.label_key, found, records = key, [], 0
        if key is not None:
            self._label_parsers = [
                example_parser({key: Feature(dtype, (None,), default=[])}, *_LIMITS, TAR_SAMPLE)
                for dtype in ("int64", "float32")
            ]
            for record in self._surveyed():
                records += 1
                with suppress(SchemaError):
                    found.append(self._labels(record))
        if len(found) * 2 < records:
            self.label_key, found = None, []
            if key in (LABEL_MEMBER, self._named_label):  # ImageLoader would refuse every sample.
                self.has_main_image, self._text_label = False, key
        self.label_kind = labels.kind_of(found, may_be_boxes=False)
        taken = {*self.pictures, *self._image_names, *alternatives(self.label_key or KEY)}
        self.extra_keys = [name for name in self._names if name not in taken]

    def warn_of_choices(self) -> None:
        if self._text_label is not None:
            reason = f"{self._text_label!r} does not hold numbers, which ImageLoader needs there"
            logger.warning("%s: %s", self._path, reason)
        elif self._roles:
            keys, read = (self._image_argument, self._named_label), self.image_keys[1:]
            for remark in MemberRoles(self._samples, *keys, (self._path,), read).remarks():
                logger.warning("%s: %s", self._path, remark)

    def parts(self, record: Record) -> Parts:
        features = TAR_SAMPLE.parse(record.payload, MAX_NESTING)
        images = []
        if own := _first_of(self._image_names, features):
            images.append((Origin(own, None), features[own][0]))
        images += [
            (Origin(name, None), data)
            for name, [data] in features.items()
            if name != own and data
            if name in self.pictures or _is_image_name(name) or is_plainly_image(data)
        ]
        for key in filter(None, (self.image_key, self.label_key)):
            names = self._image_names if key == self.image_key else alternatives(key)
            if name := _first_of(names, features):
                features[key] = features.pop(name)
        return Parts(
            [image for _, image in images],
            self.has_samples and not own,
            self._labels(record),
            features=features,
            shape=self.raw.shape if own else None,
            origins=() if own and len(images) == 1 else [origin for origin, _ in images],
        )

    def values(self, record: Record) -> tuple[Features, FeatureLists]:
        features = TAR_SAMPLE.parse(record.payload, MAX_NESTING)
        if self.label_key in features:
            with suppress(SchemaError):
                features[self.label_key] = self._labels(record)
        return features, {}

    def class_names(self, data: RecordSet) -> dict[str, list[str]]:
        names = source.classes_to_show(data, self.classes)
        return {self.label_key: names} if self.label_key and names else {}

    def with_image(self, record: Record, image: bytes, size: RawShape, was: StoredImage) -> bytes:
        key, members = tar_samples.unpack(record.payload)
        old = _first_of(self._image_names, members)
        assert old is not None
        new = old.removesuffix(old.rpartition(".")[2]) + "jpg" if _is_image_name(old) else old
        del members[old]
        return tar_samples.pack(key, members | {old if new in members else new: image})

    def loader_arguments(self) -> dict[str, Any]:
        keys = {
            "image_key": self._image_argument,
            "label_key": None if self.label_key == LABEL_MEMBER else self.label_key,
        }
        return {name: key for name, key in keys.items() if key} | super().loader_arguments()

    def _labels(self, record: Record) -> Values:
        if self.label_key is None:
            return NO_LABELS
        as_integers, as_floats = self._label_parsers
        try:
            return np.asarray(as_integers(record.payload)[self.label_key])
        except SchemaError:
            return np.asarray(as_floats(record.payload)[self.label_key])


def _is_image_name(extension: str) -> bool:
    return extension.rpartition(".")[2] in IMAGE_EXTENSIONS


def _first_of(names: list[str], members: Features) -> str | None:
    return next((name for name in names if name in members), None)
