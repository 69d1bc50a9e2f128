"""A batch's columns as an Arrow table. Numbers are not copied."""

import math
from collections.abc import Container
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from ray.data.extensions import ArrowTensorArray, ArrowVariableShapedTensorArray

from recfeed._fields.columns import Values
from recfeed._fields.schema import Ragged


def table(columns: dict[str, Values], images: Container[str]) -> pa.Table:
    """`images` names the features that were decoded."""
    return pa.table(
        {name: (_images if name in images else _array)(values) for name, values in columns.items()}
    )


def _images(values: Values) -> pa.Array:
    """Frames stay tensors however many a row has. As lists, each pixel would become an object."""
    if not isinstance(values, Ragged):
        return _array(values)
    return ArrowVariableShapedTensorArray.from_numpy(np.split(values.values, values.offsets[1:-1]))


def _array(values: Values) -> pa.Array:
    if isinstance(values, Ragged):
        return pa.LargeListArray.from_arrays(values.offsets, _lists(values.values))
    if values.ndim > 1 and values.size and values.dtype != object:
        return ArrowTensorArray.from_numpy(values)
    return _lists(values)


def _lists(values: NDArray[Any]) -> pa.Array:
    """Nested Arrow lists, with one level for each axis after the first."""
    array = pa.array(values.ravel(), pa.large_binary() if values.dtype == object else None)
    for axis in reversed(range(1, values.ndim)):
        offsets = np.arange(math.prod(values.shape[:axis]) + 1) * values.shape[axis]
        array = pa.LargeListArray.from_arrays(offsets, array)
    return array
