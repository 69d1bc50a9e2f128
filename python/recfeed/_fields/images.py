"""The image fields: decoded and transformed, or as stored."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import Error, Place, SchemaError
from recfeed._fields.field import Description, Field, Outputs, encode_key
from recfeed._fields.raw_pixels import RawPixels
from recfeed._fields.rows import Rows, keep
from recfeed._images.decode import StoredImage
from recfeed._native import Plan

Locate = Callable[[int], Place]

_ENCODED = RawPixels()

# `rf_image_facts` in csrc/pipeline/fields/image.h. A bad sample's are zeros.
_FACTS = np.dtype([("form", np.int32, 4), ("completed", np.int32)])


class Form(NamedTuple):
    """What the images of a batch must have in common."""

    width: int
    height: int
    channels: int  # These two are 0 in any mode but "stored".
    bits: int

    @classmethod
    def expected(cls, plan: Plan, first: StoredImage | None) -> Self:
        """What `plan` makes of a dataset's first image, as far as can be known."""
        height, width = plan.fixed_size or (1, 1)
        if first and not plan.fixed_size:
            with suppress(Error):  # That record will get its own error.
                height, width = plan.output_size(first)
        return cls(width, height, *((first.stored_channels, first.bits) if first else (1, 8)))


class DecodedField(Field):
    """Images, decoded and transformed by `plan`.

    `form` is what a batch has room for. A batch may have another, so long as its valid rows agree.
    `locate` gives the place of a position, for that error.
    """

    description: Description

    def __init__(self, description: Description, plan: Plan, form: Form, locate: Locate) -> None:
        self.form = form if plan.stored else form._replace(channels=0, bits=0)
        self.description = replace(
            description, plan=plan, size=(form.height, form.width), pixel_type=self.form[2:]
        )
        self._plan, self.locate = plan, locate

    def of_batch(self, outputs: Outputs, rows: Rows) -> Any:
        pixels, (odd_pixels, _), facts = outputs
        if not odd_pixels:
            return keep(self._as_images(pixels, self.form), rows)
        forms = forms_in(facts)
        form = self._common_form(forms, rows)
        fitting = (forms == form).all(axis=1)
        if form == self.form:
            images = self._as_images(pixels, form)
        else:
            images = self._spread(odd_pixels, form, fitting)
        images[~fitting] = 0
        return keep(images, rows)

    def completed(self, outputs: Outputs, rows: Rows) -> list[int]:
        if self._plan.strict:
            return []
        flags = np.frombuffer(outputs[2], _FACTS)["completed"] != 0
        flags = flags if rows.kept is None else flags[rows.kept]
        positions: list[int] = rows.indices[flags & rows.valid].tolist()
        return positions

    def _shape_and_dtype(self, form: Form) -> tuple[tuple[int, ...], str]:
        channels, dtype = self._plan.channels_and_dtype(form.channels, form.bits)
        size = form.height, form.width
        return (channels, *size) if self._plan.layout == "NCHW" else (*size, channels), dtype

    def _as_images(self, pixels: bytearray, form: Form) -> NDArray[Any]:
        shape, dtype = self._shape_and_dtype(form)
        return np.frombuffer(pixels, dtype).reshape(-1, *shape)

    def _common_form(self, forms: NDArray[np.int32], rows: Rows) -> Form:
        """That of the valid rows that have any image."""
        kept = forms if rows.kept is None else forms[rows.kept]
        counted = rows.valid & kept.any(axis=1)
        form = Form(*(kept[counted] if counted.any() else forms[forms.any(axis=1)])[0].tolist())
        for row in np.flatnonzero(counted & (kept != form).any(axis=1))[:1]:
            reason = self._difference(Form(*kept[row].tolist()), form)
            raise SchemaError(reason, *self.locate(int(rows.indices[row])))
        return form

    def _difference(self, own: Form, other: Form) -> str:
        return _describe_difference(own, other)

    def _spread(self, pixels: bytearray, form: Form, fitting: NDArray[np.bool_]) -> NDArray[Any]:
        """Moves joined images to their rows in place, since a copy would not be within the limit.

        Only the last image, which may just pad a rank, can be of another form.
        """
        shape, dtype = self._shape_and_dtype(form)
        row_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        targets = np.flatnonzero(fitting).tolist()
        del pixels[len(targets) * row_bytes :]
        pixels += bytes((len(fitting) - len(targets)) * row_bytes)
        images = self._as_images(pixels, form)
        for source, target in reversed(list(enumerate(targets))):
            if source != target:
                images[target] = images[source]
        return images


class ImageField(DecodedField):
    """A record's own image, in any kind of payload.

    `size` is the height and width that a batch has room for, and in mode="stored" `pixel_type` is
    the channels and bits. A further view names the field that decodes its image, and comes
    straight after it.
    """

    def __init__(
        self,
        key: str,
        plan: Plan,
        size: tuple[int, int],
        locate: Locate,
        view_of: Field | None = None,
        *,
        pixel_type: tuple[int, int] = (1, 8),
        raw: RawPixels = _ENCODED,
    ) -> None:
        description = _describe("view" if view_of else "image", key, raw)
        description = replace(description, follows=view_of.description if view_of else None)
        super().__init__(description, plan, Form(size[1], size[0], *pixel_type), locate)
        self.key = key


class StoredImageField(Field):
    """A record's image as bytes, and any shape that is stated for it. Only for `make_row`."""

    def __init__(self, key: str = "", raw: RawPixels = _ENCODED) -> None:
        self.description = _describe("stored image", key, raw)
        self._may_be_raw = raw != _ENCODED

    def of_row(self, outputs: Outputs, position: int) -> Any:
        ([image], _), shape = outputs
        return image, tuple(memoryview(shape).cast("q")) if self._may_be_raw else None


def forms_in(facts: bytearray) -> NDArray[np.int32]:
    """The members of each row's `Form`."""
    return np.frombuffer(facts, _FACTS)["form"]


def _describe(kind: str, key: str, raw: RawPixels) -> Description:
    keys = tuple(map(encode_key, (key, *raw.keys)))
    return Description(kind, keys, has_shape_keys=bool(raw.keys), raw_shape=raw.shape or (0, 0, 0))


def _describe_difference(own: Form, other: Form) -> str:
    if (own.channels, own.bits) != (other.channels, other.bits):
        return (
            f"this image stores {own.channels} x uint{own.bits} a pixel, and another in its batch "
            f'{other.channels} x uint{other.bits}; mode="stored" needs the same channels and type '
            "throughout a batch"
        )
    return (
        f"this image is {own.width}x{own.height}, and another in its batch is "
        f"{other.width}x{other.height}; give them one size with a transform such as "
        "[T.Resize(256), T.CenterCrop(224)]"
    )
