"""Images by position, for transforms written in Python."""

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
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
from recfeed._fields.field import Field
from recfeed._fields.images import StoredImageField
from recfeed._fields.labels import Labelling, check_label_dtype
from recfeed._fields.raw_pixels import check_image_shape
from recfeed._fields.recipe import Recipe
from recfeed._loading.image_maker import labels_field
from recfeed._native import Plan
from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS, compile_plan


class ImageDataset(torch.utils.data.Dataset):
    """A map-style dataset of `(image, label)`, for DataLoader and transforms written in Python.

    A label is a number, a tensor if it has several values, or None if the data has no labels.
    A bad sample raises. The other arguments are those of `recfeed.ImageLoader`.

    Args:
        source: Whatever `recfeed.open` takes, a dataset, or a folder of class folders.
        transform: Called with each image: a tensor of channels x height x width, which is uint8
            unless mode="stored" finds 16 bits.
        target_transform: Called with each label.
        pil: Give Pillow images instead, as torchvision's `ImageFolder` does.
    """

    __module__ = "recfeed.torch"

    def __init__(
        self,
        source: AnySource,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        *,
        pil: bool = False,
        mode: str = "rgb",
        indices: ArrayLike | None = None,
        split: str | None = None,
        index_dir: discovery.PathLike | None = None,
        storage_options: Mapping[str, Any] | None = None,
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
        shape = check_image_shape(image_shape)
        options = OpenOptions.checked(
            split, index_dir, storage_options, max_record_bytes, max_nesting
        )
        self._records = open_records(source, options)
        selection, self._layout = find_layout(
            Selection.checked(self._records, indices),
            machine.default_memory_limit(),
            image_key,
            label_key,
            image_shape=shape,
        )
        self._positions = selection.positions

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
            (data, shape), *labels = self._recipe.make_row(self._records.read(position), position)
            pixels = self._plan.render(data, 0, shape)
            image = (
                _pillow_image(pixels) if self._pil else torch.from_numpy(pixels).permute(2, 0, 1)
            )
        except Error as error:
            if error.path is None:
                error.path, error.record, error.offset = self._records.locate(position)
            raise
        label = None
        if labels:
            label = torch.from_numpy(labels[0]) if labels[0].ndim else labels[0].item()
        return (
            image if self.transform is None else self.transform(image),
            label if self.target_transform is None else self.target_transform(label),
        )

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

    @cached_property
    def _recipe(self) -> Recipe:
        records, layout = self._records, self._layout
        fields: list[Field] = [StoredImageField(layout.image_key, layout.raw)]
        if layout.label_width:
            labelling = Labelling(self._label_dtype, layout.label_width, fill=0)
            fields.append(labels_field(records, layout, labelling))
        return Recipe(records.payload, fields, *records.options.parsing_limits)


def _pillow_image(pixels: NDArray[Any]) -> Any:
    from PIL import Image  # Pillow is needed only for `pil=True`.

    if pixels.dtype == np.uint16 and pixels.shape[2] > 1:
        raise SchemaError("Pillow has no mode for several channels of uint16; leave out pil=True")
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
