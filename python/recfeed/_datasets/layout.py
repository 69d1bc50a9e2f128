"""Settles where a dataset keeps its images and labels, and says what will be passed over."""

import statistics
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from recfeed._base.errors import Error
from recfeed._base.log import logger
from recfeed._datasets import insightface, tfds_features
from recfeed._datasets.member_roles import IMAGE_EXTENSIONS, LABEL_MEMBER, MemberRoles, alternatives
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.roles import (
    DECIDING_RECORDS,
    IMAGE_KEYS,
    LABEL_KEYS,
    Roles,
    describe_late_label,
    some_of,
)
from recfeed._datasets.selection import Selection
from recfeed._datasets.survey import IMAGE, LABEL, Features, Outline, Sizes, Survey, raw_keys_of
from recfeed._fields import stored_boxes
from recfeed._fields.payloads import FEATURED, TAR_SAMPLE
from recfeed._fields.raw_pixels import RawPixels
from recfeed._fields.schema_fields import AnyFeature, Schema, image_features
from recfeed._fields.stored_boxes import BoxKeys
from recfeed._images.decode import RawShape, StoredImage

_SEARCHED_FOR_LABELS = 128  # records
_MOST_SEARCHED_BYTES = 64 << 20


class Layout(NamedTuple):
    """All that a loader of images takes from its survey. Ray sends it to every task."""

    sizes: Sizes
    first_image: StoredImage | None
    image_key: str = ""
    label_key: str = ""
    label_width: int = 0  # 0 if the records have no labels
    any_width: bool = False  # Only the first values of a label count.
    raw: RawPixels = RawPixels()
    box_keys: BoxKeys | None = None  # Only for TFDS's boxes.

    def classes(self, records: RecordSet) -> list[str] | None:
        """The names of the boxes' classes if TFDS has them, or else of the labels."""
        return tfds_features.classes(records, self.label_key, self.box_keys)

    def leading(self, features: Schema) -> dict[str, AnyFeature]:
        """`features`, in which one that follows "jpg" follows an image key such as "jpg;png"."""
        names = alternatives(self.image_key) if ";" in self.image_key else []
        return dict(features) | {
            key: replace(feature, follows=self.image_key)
            for key, feature in image_features(features).items()
            if feature.follows in names
        }


def find_layout(
    selection: Selection,
    memory_limit: int,
    image_key: str | None,
    label_key: str | None,
    *,
    boxes: bool = False,
    read: Collection[str] = (),
    image_shape: RawShape | None = None,
) -> tuple[Selection, Layout]:
    """Also gives the selection without any records that are no samples.

    There is no warning about the features in `read`, since the user gets those anyway.
    """
    records, are_faces = selection.records, False
    if records.payload not in FEATURED and (image_key is not None or label_key is not None):
        raise ValueError(
            "image_key and label_key name features, which only TFRecord data and tars have"
        )
    if records.payload not in FEATURED and read:
        raise ValueError("features names parts of records, which only TFRecord data and tars have")
    if records.payload == "image file" and boxes:
        raise ValueError("boxes=True needs record files: class folders have no boxes")
    if records.payload == TAR_SAMPLE.name and boxes:
        raise ValueError("boxes=True needs record files; features= gives a tar sample's members")
    if not boxes:
        are_faces, bookkeeping = insightface.recognise(records)
        selection = selection.without(bookkeeping)

    survey = Survey(
        selection.first_records(memory_limit), records.payload, records.options, image_shape
    )
    given = RawPixels(shape=image_shape)
    if records.payload == "example":
        layout = _of_examples(records, survey, image_key, label_key, boxes, read)
        return selection, layout._replace(raw=given) if image_shape else layout
    if records.payload == TAR_SAMPLE.name:
        return selection, _of_tar_samples(survey, image_key, label_key, read)._replace(raw=given)
    layout = Layout(survey.sizes, _first_image(survey, IMAGE), raw=given)
    if boxes:  # An image record's boxes are its labels.
        _look_for_boxes(survey, lambda features: len(stored_boxes.of_label(features[LABEL])))
    elif are_faces:
        layout = layout._replace(label_width=1, any_width=True)
    elif records.labels_of:
        layout = layout._replace(label_width=1)
    else:
        widths = (len(each.features[LABEL]) for each in survey if each.features[IMAGE][0])
        layout = layout._replace(label_width=_commonest(islice(widths, DECIDING_RECORDS)) or 1)
    return selection, layout


def _of_examples(
    records: RecordSet,
    survey: Survey,
    image_key: str | None,
    label_key: str | None,
    boxes: bool,
    read: Collection[str],
) -> Layout:
    first = list(islice(survey, DECIDING_RECORDS))
    examples = [each.features for each in first]
    box_keys = declared_box_keys(records, examples) if boxes else None
    if not first:  # Each record will get its own error, if there are any.
        image_key = image_key or IMAGE_KEYS[0]
        raw = RawPixels.beside(image_key, ())
        label_key = label_key or LABEL_KEYS[0]
        return Layout(survey.sizes, None, image_key, label_key, 1, raw=raw, box_keys=box_keys)
    roles = Roles(
        examples, image_key, label_key, first[0].place, raw_keys_of(first), survey.sizes.list_keys
    )
    if image_key is None and (image_key := roles.usual_image_key) is None:
        raise roles.missing("image_key", "encoded image", IMAGE_KEYS)
    remarks = list(roles.remarks(image_key, boxes=boxes, read=read))
    if roles.label_key is None and not (boxes or set(read) & set(LABEL_KEYS)):
        remarks += describe_late_label(e.features for e in islice(survey, _SEARCHED_FOR_LABELS))
    for remark in remarks:
        logger.warning("%s: %s", first[0].place[0], remark)
    if boxes:
        lookalikes = () if box_keys else roles.box_lookalikes
        _look_for_boxes(survey, partial(stored_boxes.are_in, keys=box_keys), lookalikes)
    width = 0 if roles.label_key is None else _commonest(roles.widths(roles.label_key))
    image, raw = _first_image(survey, image_key), roles.raw_pixels(image_key)
    label_key = roles.label_key or ""
    return Layout(survey.sizes, image, image_key, label_key, width, raw=raw, box_keys=box_keys)


def _of_tar_samples(
    survey: Survey, image_key: str | None, label_key: str | None, read: Collection[str]
) -> Layout:
    if not (first := list(islice(survey, DECIDING_RECORDS))):  # Any record will get its own error.
        image_key = image_key or ";".join(IMAGE_EXTENSIONS)
        return Layout(survey.sizes, None, image_key, label_key or LABEL_MEMBER, 1)
    roles = MemberRoles([e.features for e in first], image_key, label_key, first[0].place, read)
    for remark in roles.remarks():
        logger.warning("%s: %s", first[0].place[0], remark)
    names = alternatives(roles.label_key) if roles.label_key else []
    widths = (each.word_counts.get(name) for each in first for name in names)
    width = (_commonest(filter(None, widths)) or 1) if names else 0
    image = _first_image(survey, *alternatives(roles.image_key))
    return Layout(survey.sizes, image, roles.image_key, roles.label_key or "", width)


def declared_box_keys(records: RecordSet, examples: Iterable[Features]) -> BoxKeys | None:
    """TFDS's boxes, unless the Examples have the Object Detection API's too."""
    if any(example.keys() & stored_boxes.SIDE_KEYS for example in examples):
        return None
    declared = tfds_features.declared_or_warn(records)
    if declared is None or (keys := declared.box_keys) is None:
        return None
    if others := [key for key in declared.boxes if key != keys.corners]:
        reason = f"boxes=True reads {keys.corners!r}, and features= can give {some_of(others)}"
        logger.warning("%s: %s", records.paths[0], reason)
    return keys


def _further(survey: Survey) -> Iterator[Outline]:
    """The survey's records, for as long as a search past the first ones may go on."""
    for outline in survey:
        yield outline
        if survey.bytes_read > _MOST_SEARCHED_BYTES:
            return


def _first_image(survey: Survey, *keys: str) -> StoredImage | None:
    found = (each.images.get(key) for each in _further(survey) for key in keys)
    return next(filter(None, found), None)


def _commonest(widths: Iterable[int]) -> int:
    """Not the first, since one damaged record would then make all the others look wrong."""
    return statistics.mode(list(widths) or [0])


def _look_for_boxes(
    survey: Survey, has_boxes: Callable[[Features], object], lookalikes: Iterable[str] = ()
) -> None:
    """Reads on past the first records, since many images may have no objects."""
    without = []
    for place, features, *_ in _further(survey):
        with suppress(Error):  # A record whose boxes cannot be read gets its own error.
            if has_boxes(features):
                return
            without.append(place)
    if without:
        absence = stored_boxes.describe_absence(len(without), lookalikes)
        logger.warning("%s: %s", without[0][0], absence)
