"""`mxnet.nd`: as much as datasets call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

__all__ = ["NDArray", "array", "zeros"]


class NDArray(np.ndarray[Any, np.dtype[Any]]):
    """A NumPy array that also answers MXNet's conversions."""

    def __getitem__(self, key: Any) -> Any:
        """One element is an NDArray too, so that `labels[i].asscalar()` works."""
        item = super().__getitem__(key)
        return np.asarray(item).view(NDArray) if isinstance(item, np.generic) else item

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))

    def asnumpy(self) -> np.ndarray[Any, np.dtype[Any]]:
        """A copy, as in MXNet. `np.asarray` gives a view."""
        return np.array(self, ndmin=1)

    def asscalar(self) -> Any:
        return self.dtype.type(self.item())

    def wait_to_read(self) -> None:
        """Does nothing: the values are always there."""


def zeros(
    shape: int | Sequence[int], ctx: object = None, dtype: DTypeLike | None = None
) -> NDArray:
    return np.zeros(shape, dtype or np.float32).view(NDArray)


def array(source_array: ArrayLike, ctx: object = None, dtype: DTypeLike | None = None) -> NDArray:
    """As in MXNet, the type is float32 unless the source is an NDArray already."""
    default = source_array.dtype if isinstance(source_array, NDArray) else np.float32
    return np.array(source_array, dtype or default).view(NDArray)
