"""A loader with `strict=False` counts the JPEGs that it completes, and warns once."""

import pickle

import numpy as np
import pytest

from framing import write_images
from pictures import encode, noise
from recfeed import ImageLoader, decode_image
from recfeed import transforms as T

WHOLE = encode(noise(48, 32), "JPEG")
CUT = WHOLE[:-300]


@pytest.fixture
def path(tmp_path):
    return write_images(tmp_path, "recordio", [WHOLE, b"junk", CUT, WHOLE[:-2], CUT])


@pytest.mark.parametrize("policy", ["skip", "mask"])
@pytest.mark.parametrize("transform", [None, T.Views([[], T.Resize(8)])], ids=["one", "views"])
def test_they_are_counted_and_the_first_is_named(path, caplog, policy, transform):
    loader = ImageLoader(path, 3, transform, layout="NHWC", strict=False, on_error=policy)
    for epochs in 1, 2:
        *_, last = loader
        assert (loader.stats.completed_images, loader.stats.bad_samples) == (2 * epochs, epochs)
    images = last.images[0] if transform else last.images
    assert np.array_equal(images, [decode_image(WHOLE), decode_image(CUT, strict=False)])
    [warning] = [message for message in caplog.messages if "strict=False" in message]
    assert "record 2" in warning
    copy = pickle.loads(pickle.dumps(loader))
    list(copy)
    assert copy.stats.completed_images == 6
    assert len(copy.stats) == 7  # Released programs unpack it.


def test_they_are_bad_samples_by_default(path):
    loader = ImageLoader(path, 5, on_error="skip")
    assert next(iter(loader)).indices.tolist() == [0, 3]
    assert loader.stats.completed_images == 0


def test_a_row_that_pads_a_rank_is_not_counted(tmp_path):
    path = write_images(tmp_path, "tfrecord", [CUT] * 3)
    loaders = [ImageLoader(path, 2, strict=False, rank=rank, world_size=2) for rank in range(2)]
    assert [len(batch.valid) for loader in loaders for batch in loader] == [2, 2]
    assert [loader.stats.completed_images for loader in loaders] == [2, 1]


def test_strict_is_a_flag():
    with pytest.raises(TypeError, match="strict must be True or False"):
        decode_image(WHOLE, strict="no")
