import re

import numpy as np
import pytest

import recfeed
from framing import tile, write_images
from pictures import encode, scene
from processes import run_python
from recfeed import ImageLoader
from recfeed import transforms as T


@pytest.mark.process
@pytest.mark.parametrize("records", [400, 4000])
def test_two_loaders_stay_within_their_limits(tmp_path, records):
    """Stands for the training and validation iterators that died on a 4 GB Jetson."""
    path = write_images(tmp_path, "recordio", [encode(scene(32, 32), "JPEG")] * records)
    growth = run_python(
        f"""
        before = resident()
        transform = [T.Resize((224, 224)), T.ToTensor()]
        train, validation = (
            recfeed.ImageLoader({str(path)!r}, 128, transform, memory_limit="160MiB", threads=4)
            for _ in range(2)
        )
        other = iter(validation)
        next(other)
        for batch in train:
            pass
        for batch in other:
            pass
        print(peak() - before)
        """
    )
    assert int(growth) <= 2 * (160 << 20) + 128 * 3 * 224 * 224 * 4


def test_a_limit_too_small_for_one_batch_says_what_is_needed(tmp_path):
    path = write_images(tmp_path, "recordio", [tile(1)] * 70)
    with pytest.raises(recfeed.LimitError) as caught:
        ImageLoader(path, 64, T.Resize((224, 224)), memory_limit="8MiB")
    needed = int(re.search(r"needs (\d+) bytes", str(caught.value))[1])
    assert 0 < needed - 64 * 3 * 224 * 224 < 1 << 20
    assert len(list(ImageLoader(path, 64, T.Resize((224, 224)), memory_limit=needed))) == 2


@pytest.fixture(scope="module")
def with_huge(tmp_path_factory):
    """Every tenth image is progressive, and needs 24 MB to decode."""
    huge = encode(np.zeros((2000, 2000, 3), np.uint8), "JPEG", progressive=True, subsampling=0)
    images = [huge if i % 10 == 5 else tile(i) for i in range(40)]
    return write_images(tmp_path_factory.mktemp("huge"), "recordio", images)


@pytest.mark.parametrize(("side", "batch_size"), [(8, 20), (512, 8)])
def test_large_images_take_turns(with_huge, side, batch_size):
    loader = ImageLoader(
        with_huge, batch_size, T.Resize((side, side)), threads=7, memory_limit="36MiB"
    )
    assert [label for _, labels in loader for label in labels] == list(range(40))


def test_an_image_that_cannot_fit_is_never_passed_over(with_huge):
    loader = ImageLoader(with_huge, 5, T.Resize((8, 8)), memory_limit="8MiB", on_error="skip")
    batches = iter(loader)
    next(batches)
    with pytest.raises(recfeed.LimitError, match="memory_limit") as caught:
        next(batches)
    assert caught.value.record == 5
    assert next(batches).labels.tolist() == [10, 11, 12, 13, 14]
