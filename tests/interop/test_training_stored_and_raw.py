"""mode="stored", raw pixels and strict=False, through recfeed.torch."""

import pickle

import numpy as np
import pytest
import torch

import recfeed
from framing import write_images
from pictures import encode, noise, plain_png
from recfeed.torch import ImageDataset, ImageLoader

DEPTH = noise(6, 9, 1).astype(np.uint16) * 257
CUT = encode(noise(48, 32), "JPEG")[:-300]


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (plain_png(DEPTH), {"mode": "stored"}, DEPTH),
        (noise(6, 9).tobytes(), {"image_shape": (6, 9, 3), "mode": "bgr"}, noise(6, 9)[..., ::-1]),
        (CUT, {"strict": False}, recfeed.decode_image(CUT, strict=False)),
    ],
    ids=["stored", "raw", "cut"],
)
def test_the_loader_and_the_dataset_agree(tmp_path, image, options, expected):
    path = write_images(tmp_path, "recordio", [image])
    [batch] = ImageLoader(path, 1, channels_last=True, **options)
    dataset = ImageDataset(path, **options)
    for tensor in batch.images[0], dataset[0][0], pickle.loads(pickle.dumps(dataset))[0][0]:
        assert tensor.dtype == getattr(torch, expected.dtype.name)
        assert np.array_equal(tensor.permute(1, 2, 0).numpy(), expected)
    assert np.array_equal(ImageDataset(path, pil=True, **options)[0][0], expected.squeeze())


def test_pillow_cannot_hold_colour_of_sixteen_bits(tmp_path):
    path = write_images(tmp_path, "recordio", [plain_png(DEPTH.repeat(3, axis=2))])
    with pytest.raises(recfeed.SchemaError, match=r"record 0.*leave out pil=True"):
        ImageDataset(path, pil=True, mode="stored")[0]


def test_timms_geometry_keeps_stored_values_and_its_policies_are_refused():
    timm = pytest.importorskip("timm")
    data = plain_png(np.full((30, 40, 1), 65535, np.uint16))
    border = timm.data.create_transform(16, crop_mode="border", mean=(0.0,), std=(1.0,))
    assert np.unique(recfeed.decode_image(data, "stored", transform=border)).tolist() == [0, 1]
    policy = timm.data.create_transform(16, is_training=True, auto_augment="rand-m9")
    with pytest.raises(ValueError, match="TimmPolicy changes colours"):
        recfeed.decode_image(data, "stored", transform=policy)
