"""Datasets for torch's DataLoader. This is the only part that needs torch."""

from recfeed.compat.tfrecord.torch import dataset
from recfeed.compat.tfrecord.torch.dataset import MultiTFRecordDataset, TFRecordDataset

__all__ = ["MultiTFRecordDataset", "TFRecordDataset", "dataset"]
