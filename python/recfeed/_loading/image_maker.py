"""Turns an image loader's arguments into a recipe, and the recipe's values into a batch."""

import copy
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfeed._datasets.layout import Layout
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.survey import Sizes
from recfeed._fields.boxes import BoxesField, FlawWatch
from recfeed._fields.field import Field, integer_range
from recfeed._fields.images import Form, ImageField
from recfeed._fields.labels import (
    IdField,
    Labelling,
    LabelsField,
    PositionLabelsField,
    check_label_dtype,
)
from recfeed._fields.mixing import MixField
from recfeed._fields.recipe import Recipe
from recfeed._fields.rows import Rows
from recfeed._fields.schema_fields import AnyFeature, fields_of, followed
from recfeed._images.decode import StoredImage
from recfeed._loading.image_batch import ImageBatch
from recfeed._native import Plan


@dataclass(frozen=True)
class ImageMaker:
    """The `Maker` of an `ImageLoader`."""

    transform: object
    compile: Callable[..., Plan]
    layout: Layout
    labelling: Labelling
    boxes: bool
    features: dict[str, AnyFeature]
    labels_are_ids: bool = False  # For a caller that looks labels up by a record's id.
    flaw_watch: FlawWatch = field(default_factory=FlawWatch)
    first_images: dict[str, StoredImage] | None = None  # of the `ImageFeature`s

    @property
    def sizes(self) -> Sizes:
        return self.layout.sizes

    @cached_property
    def plan(self) -> Plan:
        plan = self.compile(self.transform, boxes=self.boxes)
        # A pickle compiles again, and must not see what the user later does to a list.
        vars(self)["_as_compiled"] = copy.deepcopy(self.transform)
        return plan

    def recipe(self, records: RecordSet) -> Recipe:
        plan = self.plan
        if self.boxes and (plan.views or plan.mixing):
            raise ValueError("Views, MixUp and CutMix cannot be used with boxes=True")
        if (plan.views or plan.mixing) and self.layout.image_key in followed(self.features):
            raise ValueError(
                "Views, MixUp and CutMix cannot be used on an image that an ImageFeature follows"
            )
        first, *others = plan.views or [plan]
        image = self._image_field(records, first)
        fields: list[Field] = [image]
        fields += (self._image_field(records, view, view_of=image) for view in others)
        if plan.mixing:
            fields.append(MixField(image, plan.mixing, self._mixed_classes))
            fields.append(labels_field(records, self.layout, self._labelling_to_mix))
        elif self.labels_are_ids:
            fields.append(IdField(self.labelling))
        elif self.layout.label_width:
            fields.append(labels_field(records, self.layout, self.labelling))
        if self.boxes:
            fields.append(
                BoxesField(image, self.labelling.fill, self.flaw_watch, self.layout.box_keys)
            )
        fields += fields_of(
            self.features,
            locate=records.locate,
            first_images=self.first_images,
            compile=self.compile,
            main=image,
        )
        return Recipe(records.payload, fields, *records.options.parsing_limits)

    def batch(self, values: list[Any], rows: Rows) -> ImageBatch:
        plan = self.plan
        images = tuple(values.pop(0) for _ in plan.views) if plan.views else values.pop(0)
        partners = values.pop(0) if plan.mixing else None
        labels = values.pop(0) if self.layout.label_width else None
        if partners:
            labels = partners.mix(labels, rows.valid, self._mixed_classes)
        boxes = values.pop(0) if self.boxes else None
        features = dict(zip(self.features, values, strict=True))
        return ImageBatch(images, labels, rows.indices, rows.valid, features, boxes)

    def kinds_of_rows(self, batch: ImageBatch) -> NDArray[Any] | None:
        labels = batch.labels
        if labels is None or labels.ndim == 1:
            return labels
        if labels.dtype.kind == "f":  # Shares of classes, as mixing gives, hardly ever repeat.
            return np.asarray(labels.argmax(1))
        return np.array([zlib.crc32(row.tobytes()) for row in labels])

    def check_padding(self) -> None:
        check_label_dtype(self.labelling.dtype, self.labelling.fill, filled=True)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "plan"}
        return state | {"transform": state.pop("_as_compiled", self.transform)}

    @property
    def _mixed_classes(self) -> int:
        assert self.plan.mixing
        given, width = self.plan.mixing.num_classes, self.layout.label_width
        if width == 1 and given:
            return given
        if width > 1 and given in (None, width):
            return width
        raise ValueError(
            f"MixUp and CutMix have num_classes={given}, and the records have {width} label "
            "values; they need one class and num_classes, or a value for each class"
        )

    @property
    def _labelling_to_mix(self) -> Labelling:
        if self.layout.label_width > 1:
            return Labelling(np.dtype(np.float32), self.layout.label_width, fill=0)
        return Labelling(np.dtype(np.int64), 1, fill=0, class_count=self._mixed_classes)

    def _image_field(
        self, records: RecordSet, plan: Plan, view_of: Field | None = None
    ) -> ImageField:
        layout, form = self.layout, Form.expected(plan, self.layout.first_image)
        return ImageField(
            layout.image_key,
            plan,
            (form.height, form.width),
            records.locate,
            view_of,
            pixel_type=(form.channels, form.bits),
            raw=layout.raw,
        )


def labels_field(records: RecordSet, layout: Layout, labelling: Labelling) -> Field:
    if records.labels_of is None:
        return LabelsField(layout.label_key, labelling, any_width=layout.any_width)
    if labelling.width != 1:
        raise ValueError("label_width does not apply: a class folder gives one label")
    if (count := len(records.classes() or ())) - 1 > integer_range(labelling.dtype)[1]:
        raise ValueError(f"label_dtype={labelling.dtype.name!r} cannot hold {count} classes")
    if 0 < labelling.class_count < count:
        raise ValueError(
            f"num_classes={labelling.class_count}, but there are {count} class folders"
        )
    return PositionLabelsField(records.labels_of, labelling)
