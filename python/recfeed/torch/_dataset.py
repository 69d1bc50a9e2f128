"""Images by position, for transforms written in Python."""

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, SupportsIndex

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike, NDArray

from recfeed._base import checks, machine
from recfeed._base.errors import Error, SchemaError
from recfeed._datasets import discovery
from recfeed._datasets.layout import find_layout
from recfeed._datasets.opening import AnySource, open_records
from recfeed._datasets.options import MAX_NESTING, MAX_RECORD_BYTES, OpenOptions
from recfeed._datasets.selection import Selection
from recfeed._fields.feature_lists import warn_of_unread_lists
from recfeed._fields.field import Field
from recfeed._fields.images import StoredImageField
from recfeed._fields.labels import Labelling, check_label_dtype
from recfeed._fields.raw_pixels import check_image_shape
from recfeed._fields.recipe import Recipe
from recfeed._fields.schema_fields import Schema, check_schema
from recfeed._fields.stored_boxes import FILL_CLASS
from recfeed._loading.image_maker import ImageMaker, labels_field
from recfeed._native import Plan
from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS, compile_plan
from recfeed.torch._targets import Targets, as_label


class ImageDataset(torch.utils.data.Dataset):
    """A map-style dataset of `(image, label)`, for DataLoader and transforms written in Python.

    A label is a number, a tensor if it has several values, or None if the data has no labels.
    With `features` or `boxes`, an item is `(image, target)`. The target is a dict of the features,
    with any "label", and with "boxes" and their "labels" as torchvision's detectors take them.
    A bad sample raises. The other arguments are those of `recfeed.ImageLoader`.

    Args:
        source: Whatever `recfeed.open` takes, a dataset, or a folder of class folders.
        transform: Called with each image: a tensor of channels x height x width, which is uint8
            unless mode="stored" finds 16 bits. If there are boxes, or a feature follows the image,
            it is called with the image and the target, and returns both.
        target_transform: Called with each label or target.
        pil: Give Pillow images instead, as torchvision's `ImageFolder` does.
    """

    __module__ = "recfeed.torch"

    _targets: Targets | None = None

    def __init__(
        self,
        source: AnySource,
        transform: Callable[..., Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        *,
        pil: bool = False,
        mode: str = "rgb",
        indices: ArrayLike | None = None,
        split: str | None = None,
        index_dir: discovery.PathLike | None = None,
        storage_options: Mapping[str, Any] | None = None,
        boxes: bool = False,
        features: Schema | None = None,
        image_key: str | None = None,
        image_shape: Sequence[int] | None = None,
        label_key: str | None = None,
        label_dtype: DTypeLike = "int64",
        exif_orientation: bool = False,
        strict: bool = True,
        max_pixels: int = MAX_PIXELS,
        max_scans: int = MAX_SCANS,
        max_record_bytes: int | str = MAX_RECORD_BYTES,
        max_nesting: int = MAX_NESTING,
    ) -> None:
        if not (transform is None or callable(transform)):
            raise TypeError(
                f"transform must be a function, not {transform!r}; "
                "recfeed.transforms are for recfeed.torch.ImageLoader"
            )
        self.transform, self.target_transform = transform, target_transform
        self._pil = checks.flag("pil", pil)
        self._label_dtype = check_label_dtype(label_dtype, 0, False)
        self._decoding: dict[str, Any] = {
            "mode": mode,
            "exif_orientation": exif_orientation,
            "strict": strict,
            "max_pixels": max_pixels,
            "max_scans": max_scans,
        }
        _ = self._plan  # Every argument is checked before any file is touched.
        boxes, shape = checks.flag("boxes", boxes), check_image_shape(image_shape)
        columns = {} if features is None else check_schema("features", features)
        options = OpenOptions.checked(
            split, index_dir, storage_options, max_record_bytes, max_nesting
        )
        self._records = open_records(source, options)
        selection, self._layout = find_layout(
            Selection.checked(self._records, indices),
            machine.default_memory_limit(),
            image_key,
            label_key,
            boxes=boxes,
            read=columns,
            image_shape=shape,
        )
        self._positions = selection.positions
        if boxes or features is not None:
            warn_of_unread_lists(columns, self._layout.sizes.list_keys)
            compile = partial(compile_plan, layout="NHWC", bfloat16=True, **self._decoding)
            columns = self._layout.leading(columns)
            maker = ImageMaker(None, compile, self._layout, self._labelling, boxes, columns)
            self._targets = Targets(maker)
            _ = self._recipe
            self._targets.warn_of_followers(has_transform=transform is not None)

    @cached_property
    def classes(self) -> list[str] | None:
        """As in `recfeed.ImageLoader`."""
        return self._layout.classes(self._records)

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: SupportsIndex) -> tuple[Any, Any]:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} images")
        position = int(self._positions[operator.index(index)])
        try:
            pixels, target = self._read(position)
            image = (
                _pillow_image(pixels) if self._pil else torch.from_numpy(pixels).permute(2, 0, 1)
            )
        except Error as error:
            if error.path is None:
                error.path, error.record, error.offset = self._records.locate(position)
            raise
        if self._targets and self._targets.follow_image:
            target = self._targets.marked(target, pixels.shape[:2])
            if self.transform is not None:
                image, target = self.transform(image, target)
        elif self.transform is not None:
            image = self.transform(image)
        return image, target if self.target_transform is None else self.target_transform(target)

    def _read(self, position: int) -> tuple[NDArray[Any], Any]:
        payload = self._records.read(position)
        if self._targets:
            pixels, *values = self._recipe.make_row(payload, position, self._targets.draw_key())
            return pixels, self._targets.of_row(values)
        (data, shape), *labels = self._recipe.make_row(payload, position)
        return self._plan.render(data, 0, shape), as_label(labels[0]) if labels else None

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_recipe", "_plan")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_data" in state:  # The names of release f9a0b35.
            self._records = open_records(self.__dict__.pop("_data"), OpenOptions())
            self._layout, self._positions = state["_content"], state["_members"]
        if "_decode" in state:  # Releases f9a0b35 and 524552a had a partial of decode_image.
            self._decoding = self.__dict__.pop("_decode").keywords
        self._records = copy.copy(self._records).reopened()

    @cached_property
    def _plan(self) -> Plan:
        return compile_plan(None, layout="NHWC", **self._decoding)

    @property
    def _labelling(self) -> Labelling:
        return Labelling(self._label_dtype, self._layout.label_width, fill=FILL_CLASS)

    @cached_property
    def _recipe(self) -> Recipe:
        records, layout = self._records, self._layout
        if self._targets:
            return self._targets.maker.recipe(records)
        fields: list[Field] = [StoredImageField(layout.image_key, layout.raw)]
        if layout.label_width:
            fields.append(labels_field(records, layout, self._labelling))
        return Recipe(records.payload, fields, *records.options.parsing_limits)


def _pillow_image(pixels: NDArray[Any]) -> Any:
    from PIL import Image  # Pillow is needed only for `pil=True`.

    if pixels.dtype == np.uint16 and pixels.shape[2] > 1:
        raise SchemaError("Pillow has no mode for several channels of uint16; leave out pil=True")
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
