"""`mxnet.gluon.data`: datasets, for torch's DataLoader or the real Gluon's."""

from recfeed.compat.mxnet.gluon.data import dataset, vision
from recfeed.compat.mxnet.gluon.data.dataset import Dataset, RecordFileDataset, SimpleDataset

__all__ = ["Dataset", "RecordFileDataset", "SimpleDataset", "dataset", "vision"]
