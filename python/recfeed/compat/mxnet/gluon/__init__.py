"""`mxnet.gluon`: only its datasets."""

from recfeed.compat.mxnet.gluon import data

__all__ = ["data"]
