"""MXNet's readers on recfeed: `import recfeed.compat.mxnet as mx`."""

from recfeed.compat.mxnet import base, gluon, image, io, nd, ndarray, recordio
from recfeed.compat.mxnet.base import MXNetError

img = image


def cpu(device_id: int = 0) -> None:
    """For `ctx=`, which is ignored: arrays are always on the host."""


__all__ = ["MXNetError", "base", "cpu", "gluon", "image", "img", "io", "nd", "ndarray", "recordio"]
