"""What every field has: a description for C, and a way to turn its outputs into its value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from recfeed._fields.rows import Rows
from recfeed._native import Plan

# A field's outputs, in the order of its kind's `lay_out`. Each is a buffer, or if it is ragged,
# the items and the rows' offsets.
Outputs = list[Any]

# What `describe_example` gives: each feature's kind, its count and the bytes in its strings.
Described = Mapping[str, tuple[str, int, int]]


@dataclass(frozen=True, eq=False)
class Description:
    """An `rf_field`, whose members csrc/pipeline/recipe.h explains."""

    kind: str
    keys: tuple[bytes, ...] = ()
    plan: Plan | None = None
    size: tuple[int, int] = (0, 0)
    pixel_type: tuple[int, int] = (0, 0)
    has_shape_keys: bool = False
    raw_shape: tuple[int, int, int] = (0, 0, 0)
    frames: int = 0
    name_hash: int = 0
    turn: int = 0
    follows: "Description | None" = None
    mixes: bytes = b""
    fill_class: int = 0
    class_count: int = 0
    type: str = "integers"
    item_size: int = 0
    count: int = 0
    step_items: int = 0
    steps_as_strings: bool = False
    any_count: bool = False
    integer_range: tuple[int, int] = (0, 0)
    fill: float = 0
    default: bytes | None = None
    default_count: int = 0
    encoding: str | None = None
    dtype: bytes = b""
    sides: bytes = b""


class Field:
    """One thing that a recipe takes from each record."""

    description: Description | None = None  # None for a field that needs nothing of the payload.

    def of_batch(self, outputs: Outputs, rows: Rows) -> Any:
        """The value for the rows that are kept. A field that is only for `make_row` has none."""
        raise NotImplementedError

    def of_row(self, outputs: Outputs, position: int) -> Any:
        """The value for one record outside any batch."""
        return self.of_batch(outputs, Rows(np.array([position]), np.ones(1, np.bool_), None))[0]

    def completed(self, outputs: Outputs, rows: Rows) -> list[int]:
        """The positions of the valid rows in which `strict=False` let pixels be made up."""
        return []

    def varying_bytes(self, described: Described) -> int:
        """What a row takes beside the batch's buffers."""
        return 0


def encode_key(key: str) -> bytes:
    return key.encode("utf-8", "surrogateescape")


def integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The int64 values that `dtype` can hold."""
    if dtype.kind == "b":
        return 0, 1
    limits = np.iinfo(dtype if dtype.kind in "iu" else np.int64)
    return int(limits.min), min(int(limits.max), 2**63 - 1)
