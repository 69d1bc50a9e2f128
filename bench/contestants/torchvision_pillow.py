"""torchvision's transforms on Pillow's images, as most training scripts have them."""

import io
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torchvision import transforms

from bench.contestants import _by_hand, _recipes
from bench.workloads import VIEWS, Batches, Job


def augmented(job: Job) -> Batches:
    torch.set_num_threads(job.threads)
    torch.manual_seed(0)
    if job.task == "modern":
        recipes = [transforms.Compose(_recipes.modern(transforms))]
    else:
        recipes = [transforms.Compose(_recipes.one_view(transforms, view)) for view in VIEWS]

    def fill(rows: Sequence[NDArray[np.float32]], data: bytes) -> None:
        image = Image.open(io.BytesIO(data)).convert("RGB")
        for row, recipe in zip(rows, recipes, strict=True):
            row[...] = recipe(image).numpy()

    return _by_hand.collate_augmented(job, fill)
