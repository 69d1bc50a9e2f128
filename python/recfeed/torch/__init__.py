"""Loaders that yield tensors, and a Dataset for torch's DataLoader."""

from recfeed.torch._dataset import ImageDataset
from recfeed.torch._loaders import ExampleLoader, ImageLoader, StepLoader

__all__ = ["ExampleLoader", "ImageDataset", "ImageLoader", "StepLoader"]
