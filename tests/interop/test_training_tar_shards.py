"""Tar shards through recfeed.torch."""

import pickle

import torch

import recfeed.torch
import tars
from pictures import encode, noise


def test_a_mask_follows_the_image_in_the_dataset_and_the_loader(tmp_path):
    picture = encode(noise(16, 16))
    samples = [{kind: picture, "seg.png": picture, "cls": b"3"} for kind in ("jpg", "png")]
    path = tars.write(tmp_path / "a.tar", samples)
    features = {"seg.png": recfeed.ImageFeature(mode="stored", follows="jpg")}
    dataset = pickle.loads(pickle.dumps(recfeed.torch.ImageDataset(path, features=features)))
    image, target = dataset[1]
    assert (torch.equal(image, target["seg.png"]), target["label"]) == (True, 3)
    crop = recfeed.transforms.RandomCrop(8)
    [batch] = recfeed.torch.ImageLoader(path, 2, crop, features=features)
    assert torch.equal(batch.images, batch["seg.png"])
