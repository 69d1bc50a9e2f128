"""The image fields: decoded and transformed, or as stored."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import Place, SchemaError
from recfeed._fields.field import Description, Field, Outputs, encode_key
from recfeed._fields.raw_pixels import RawPixels
from recfeed._fields.rows import Rows, keep
from recfeed._native import Plan

_ENCODED = RawPixels()

# `image_facts` in csrc/pipeline/fields/image.c. A bad sample's are zeros.
_FACTS = np.dtype([("form", np.int32, 4), ("completed", np.int32)])


class _Form(NamedTuple):
    """What the images of a batch must have in common."""

    width: int
    height: int
    channels: int  # These two are 0 in any mode but "stored".
    bits: int


class ImageField(Field):
    """Images, decoded and transformed by `plan`.

    `size` is the height and width that a batch has room for, and in mode="stored" `pixel_type` is
    the channels and bits. A batch may have others, so long as its valid rows agree. `locate` gives
    the place of a position, for that error.
    A further view names the field that decodes its image, and comes straight after it.
    """

    def __init__(
        self,
        key: str,
        plan: Plan,
        size: tuple[int, int],
        locate: Callable[[int], Place],
        view_of: Field | None = None,
        *,
        pixel_type: tuple[int, int] = (1, 8),
        raw: RawPixels = _ENCODED,
    ) -> None:
        pixel_type = pixel_type if plan.stored else (0, 0)
        self.description = replace(
            _describe("view" if view_of else "image", key, raw),
            plan=plan,
            size=size,
            pixel_type=pixel_type,
            follows=view_of.description if view_of else None,
        )
        self._plan, self._form, self.locate = plan, _Form(size[1], size[0], *pixel_type), locate

    def of_batch(self, outputs: Outputs, rows: Rows) -> NDArray[Any]:
        pixels, (odd_pixels, _), facts = outputs
        if not odd_pixels:
            return keep(self._as_images(pixels, self._form), rows)
        forms = np.frombuffer(facts, _FACTS)["form"]
        form = self._common_form(forms, rows)
        fitting = (forms == form).all(axis=1)
        if form == self._form:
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

    def _shape_and_dtype(self, form: _Form) -> tuple[tuple[int, ...], str]:
        channels, dtype = self._plan.channels_and_dtype(form.channels, form.bits)
        size = form.height, form.width
        return (channels, *size) if self._plan.layout == "NCHW" else (*size, channels), dtype

    def _as_images(self, pixels: bytearray, form: _Form) -> NDArray[Any]:
        shape, dtype = self._shape_and_dtype(form)
        return np.frombuffer(pixels, dtype).reshape(-1, *shape)

    def _common_form(self, forms: NDArray[np.int32], rows: Rows) -> _Form:
        """That of the valid rows."""
        valid = (forms if rows.kept is None else forms[rows.kept])[rows.valid]
        form = _Form(*(valid if len(valid) else forms[forms.any(axis=1)])[0].tolist())
        for other, position in zip(valid.tolist(), rows.indices[rows.valid].tolist(), strict=True):
            if tuple(other) != form:
                raise SchemaError(_describe_difference(_Form(*other), form), *self.locate(position))
        return form

    def _spread(self, pixels: bytearray, form: _Form, fitting: NDArray[np.bool_]) -> NDArray[Any]:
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


class StoredImageField(Field):
    """A record's image as bytes, and any shape that is stated for it. Only for `make_row`."""

    def __init__(self, key: str = "", raw: RawPixels = _ENCODED) -> None:
        self.description = _describe("stored image", key, raw)
        self._may_be_raw = raw != _ENCODED

    def of_row(self, outputs: Outputs, position: int) -> Any:
        ([image], _), shape = outputs
        return image, tuple(memoryview(shape).cast("q")) if self._may_be_raw else None


def _describe(kind: str, key: str, raw: RawPixels) -> Description:
    keys = tuple(map(encode_key, (key, *raw.keys)))
    return Description(kind, keys, has_shape_keys=bool(raw.keys), raw_shape=raw.shape or (0, 0, 0))


def _describe_difference(own: _Form, other: _Form) -> str:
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
