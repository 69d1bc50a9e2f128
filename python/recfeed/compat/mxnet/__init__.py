"""MXNet's readers on recfeed: `import recfeed.compat.mxnet as mx`."""

from recfeed.compat.mxnet import base, gluon, image, io, nd, recordio
from recfeed.compat.mxnet.base import MXNetError

img = image
ndarray = nd

__all__ = ["MXNetError", "base", "gluon", "image", "img", "io", "nd", "ndarray", "recordio"]
