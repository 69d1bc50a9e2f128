"""What is made of each record."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from recfeed import _native
from recfeed._fields.field import Described, Field, Outputs
from recfeed._fields.rows import RawBatch, Rows


class Recipe:
    """A list of fields to take from one kind of payload. Every size in a job derives from it.

    Args:
        payload: "example", "tar sample", "image record" or "image file".
        fields: Of a record's several errors, the earliest field's is reported, except that
            images are decoded last. Boxes come after the image that they follow.
        max_nesting: The deepest protobuf nesting to accept.
        max_record_bytes: The most that an encoded feature may decode to, if its shape does not say.
    """

    def __init__(
        self,
        payload: str,
        fields: Sequence[Field],
        max_nesting: int,
        max_record_bytes: int = 512 << 20,
    ) -> None:
        self.payload = payload
        self.fields = tuple(fields)
        descriptions = tuple(field.description for field in fields if field.description)
        self.native = _native.Recipe(payload, descriptions, max_nesting, max_record_bytes)
        self.row_bytes = self.native.row_bytes  # of each output
        self.image_count = self.native.image_count  # A record needs seek points for each.
        self._python_only = [i for i, field in enumerate(fields) if not field.description]
        self._row_readers = [field.of_row for field in fields]
        self._idle_makers: list[_native.RowMaker] = []

    def varying_row_bytes(self, described: Described) -> int:
        """What the row of a record like the one `described` takes beside the batch's buffers."""
        return sum(field.varying_bytes(described) for field in self.fields)

    def assemble(self, raw: RawBatch, rows: Rows) -> list[Any]:
        """Each field's value for a batch."""
        outputs = self._for_every_field([*raw.outputs])
        return [field.of_batch(its, rows) for field, its in zip(self.fields, outputs, strict=True)]

    def completed(self, raw: RawBatch, rows: Rows) -> list[int]:
        """A position for each image of a batch that `strict=False` let the decoder complete."""
        if not self.image_count:
            return []
        pairs = zip(self.fields, self._for_every_field([*raw.outputs]), strict=True)
        return [position for field, its in pairs for position in field.completed(its, rows)]

    def make_row(self, payload: bytes, position: int = 0, key: int = 0) -> list[Any]:
        """Each field's value for one record, or a loader's error. Safe from any thread.

        `key`, from 0 to 2**64 - 1, fixes every random draw.
        """
        try:
            maker = self._idle_makers.pop()
        except IndexError:
            maker = _native.RowMaker(self.native)
        try:
            outputs = self._for_every_field(maker.outputs(payload, key))
        finally:
            self._idle_makers.append(maker)
        # A Python loop here would slow `parse_example` on small records.
        return [*map(operator.call, self._row_readers, outputs, itertools.repeat(position))]

    def _for_every_field(self, outputs: list[Outputs]) -> list[Outputs]:
        """Gives the fields that C knows nothing of an empty entry in `outputs`."""
        for index in self._python_only:
            outputs.insert(index, [])
        return outputs
