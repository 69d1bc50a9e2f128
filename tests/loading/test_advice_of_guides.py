"""What the guides promise in their prose and tables, beyond the programs that they show."""

import os

import numpy as np
import pytest

import recfeed
from pictures import encode, noise
from recfeed import ImageLoader
from recfeed import transforms as T

PIXELS = noise(16, 16)
PNG = encode(PIXELS)


def write(path, payloads, **options):
    with recfeed.Writer(path, **options) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def test_mxnets_defaults_have_equals(tmp_path):
    path = write(tmp_path / "a.rec", [recfeed.pack_image_record(PNG, [1, 2, 3])] * 2)
    unscaled = T.Normalize((0, 0, 0), (1 / 255,) * 3)
    images, labels = next(iter(ImageLoader(path, 2, unscaled, layout="NHWC")))
    assert images.dtype == np.float32
    np.testing.assert_allclose(images[0], PIXELS, atol=1e-3)
    assert labels.tolist() == [[1, 2, 3]] * 2


def test_each_camera_gets_its_own_crop(tmp_path):
    cameras = ["steps/front", "steps/wrist"]
    episode = recfeed.pack_example({camera: [PNG] * 8 for camera in cameras})
    schema = dict.fromkeys(cameras, recfeed.ImageFeature(T.RandomCrop(4)))
    [batch] = recfeed.StepLoader(write(tmp_path / "e.tfrecord", [episode]), 8, schema)
    assert not np.array_equal(*(batch[camera] for camera in cameras))


@pytest.mark.parametrize("name", ["a.rec", "a.tfrecord"])
def test_the_lost_half_of_a_shard_is_one_fault(tmp_path, name):
    as_record, as_example = recfeed.pack_image_record(PNG, 0), recfeed.pack_example({"image": PNG})
    path = write(tmp_path / name, [as_record if name == "a.rec" else as_example] * 20)
    os.truncate(path, path.stat().st_size // 2 + 100)
    loader = ImageLoader(path, 4, on_error="mask", max_errors=1)
    assert sum(batch.valid.sum() for batch in loader) == 10
    assert len(loader.errors) == 1
