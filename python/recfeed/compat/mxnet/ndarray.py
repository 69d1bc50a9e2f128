"""`mxnet.ndarray`, the long name of `nd`."""

from recfeed.compat.mxnet.nd import NDArray, array, zeros

__all__ = ["NDArray", "array", "zeros"]
