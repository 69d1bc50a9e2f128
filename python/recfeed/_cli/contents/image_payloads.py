"""Payloads that are one image: the files of class folders, and MXNet's image records."""

import numpy as np

from recfeed._cli import labels, source
from recfeed._cli.contents.parts import Contents, FeatureLists, Parts, attempt_boxes
from recfeed._cli.labels import Values
from recfeed._datasets import insightface
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.survey import IMAGE, LABEL, Features
from recfeed._fields import stored_boxes
from recfeed._fields.raw_pixels import RawPixels
from recfeed._images.decode import RawShape, StoredImage
from recfeed._native import parse_image_record


class _LabelledImages(Contents):
    """Each record is an image and its label."""

    has_samples = True

    def class_names(self, data: RecordSet) -> dict[str, list[str]]:
        is_one_class = not self.label_kind.boxes and self.label_kind.widths <= {1}
        names = source.classes_to_show(data, self.classes) if is_one_class else None
        return {LABEL: names} if names else {}


class ImageFiles(_LabelledImages):
    """Each record is an image file of a class folder."""

    name = "image files"

    def __init__(self, folders: RecordSet) -> None:
        assert folders.labels_of
        self._labels_of = folders.labels_of

    def parts(self, record: Record) -> Parts:
        return Parts([record.payload], labels=self._labels_of([record.position]))

    def values(self, record: Record) -> tuple[Features, FeatureLists]:
        return {IMAGE: record.payload, LABEL: self._labels_of([record.position])[0]}, {}


class ImageRecords(_LabelledImages):
    """MXNet's image records."""

    name = "image records"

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
        boxes = attempt_boxes(stored_boxes.of_label, values) if self._may_have_boxes else None
        return Parts(
            [image],
            labels=values[:1] if self.are_faces else values,
            boxes=boxes,
            shape=self.raw.shape,
        )

    def values(self, record: Record) -> tuple[Features, FeatureLists]:
        stored, id, image = parse_image_record(record.payload)
        return {"id": np.uint64(id), IMAGE: image, LABEL: np.frombuffer(stored, "<f4")}, {}

    def with_image(self, record: Record, image: bytes, size: RawShape, was: StoredImage) -> bytes:
        return record.payload.removesuffix(parse_image_record(record.payload)[2]) + image
