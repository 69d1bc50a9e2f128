"""The fields that give an `ImageFeature`: one image, some frames, or all of a record's frames."""

import math
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from recfeed._fields.field import Described, Description, Outputs, encode_key
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.images import DecodedField, Form, Locate, forms_in
from recfeed._fields.rows import Rows, keep_offsets
from recfeed._fields.schema import Ragged
from recfeed._native import Plan


class FramesField(DecodedField):
    """One image, or `feature.frames` of them. `leader` is the field that the feature follows."""

    def __init__(
        self,
        key: str,
        feature: ImageFeature,
        plan: Plan,
        form: Form,
        locate: Locate,
        leader: DecodedField | None,
    ) -> None:
        frames = feature.frames if isinstance(feature.frames, int) else 0
        description = Description(
            "frames",
            (encode_key(key),),
            raw_shape=feature.shape or (0, 0, 0),
            frames=frames,
            any_count=feature.frames == "all",
            name_hash=zlib.crc32(encode_key(key)),
        )
        if leader:
            turn = leader.description.turn + 1
            description = replace(description, follows=leader.description, turn=turn)
        super().__init__(description, plan, form, locate)
        self._key, self._frames = key, (frames,) if frames else ()

    def _shape_and_dtype(self, form: Form) -> tuple[tuple[int, ...], str]:
        shape, dtype = super()._shape_and_dtype(form)
        return (*self._frames, *shape), dtype

    def _difference(self, own: Form, other: Form) -> str:
        return f"the feature {self._key!r}: {super()._difference(own, other)}"


class AllFramesField(FramesField):
    """As many frames as each record has. They all come as odd pixels."""

    def of_batch(self, outputs: Outputs, rows: Rows) -> Ragged:
        _, (pixels, ends), facts = outputs
        forms = forms_in(facts)
        form = self._common_form(forms, rows) if pixels else self.form
        byte_offsets = np.frombuffer(ends, np.int64)
        if (forms[-1] != form).any():  # A row that only pads a rank may be of another form.
            byte_offsets[-1] = byte_offsets[-2]
            del pixels[byte_offsets[-1] :]
        offsets = keep_offsets(byte_offsets // self._frame_bytes(form), rows)
        return Ragged(self._as_images(pixels, form), offsets)

    def of_row(self, outputs: Outputs, position: int) -> Any:
        _, (pixels, _), facts = outputs
        return self._as_images(pixels, Form(*forms_in(facts)[0].tolist()) if pixels else self.form)

    def varying_bytes(self, described: Described) -> int:
        _, count, _ = described.get(self._key, ("", 0, 0))
        return count * self._frame_bytes(self.form)

    def _frame_bytes(self, form: Form) -> int:
        shape, dtype = self._shape_and_dtype(form)
        return math.prod(shape) * np.dtype(dtype).itemsize
