"""MXNet's readers on recfeed: `import recfeed.compat.mxnet as mx`."""

from recfeed.compat.mxnet import base, io, nd
from recfeed.compat.mxnet.base import MXNetError

__all__ = ["MXNetError", "base", "io", "nd"]
