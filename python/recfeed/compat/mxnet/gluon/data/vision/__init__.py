"""`mxnet.gluon.data.vision`."""

from recfeed.compat.mxnet.gluon.data.vision import datasets
from recfeed.compat.mxnet.gluon.data.vision.datasets import ImageFolderDataset, ImageRecordDataset

__all__ = ["ImageFolderDataset", "ImageRecordDataset", "datasets"]
