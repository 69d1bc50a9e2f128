"""Fails each allocation in turn. `make test-allocations` makes the build that this needs."""

import ctypes
import gc
import gzip
from itertools import count

import pytest

import recfeed
from framing import MAGIC, example, tile, write, write_images
from pictures import encode, scene
from recfeed import transforms as T

LIBRARY = ctypes.CDLL(recfeed._native.__file__)
if not hasattr(LIBRARY, "allocations_alive"):
    pytest.skip("needs the build of `make test-allocations`", allow_module_level=True)
UNTIL_FAILURE = ctypes.c_long.in_dll(LIBRARY, "allocations_until_failure")
ALIVE = ctypes.c_long.in_dll(LIBRARY, "allocations_alive")

IMAGES = [
    encode(scene(300, 400), "JPEG") + MAGIC + b"x" + MAGIC + b"x" + MAGIC + b"x" + MAGIC,
    encode(scene(300, 400), "JPEG", progressive=True),
    b"not an image",
    encode(scene(90, 70), "WEBP"),
    tile(3),
]


def read(path):
    dataset = recfeed.open(path)
    return list(dataset), dataset[0], dataset[4], recfeed.decode_image(IMAGES[1]).tobytes()


def load(path):
    options = {"shuffle": True, "threads": 2, "on_error": "replace"}
    loader = recfeed.ImageLoader(path, 2, T.RandomResizedCrop(256), **options)
    return [batch.images.tobytes() for batch in loader]


def load_unsized(path):
    return [batch.images.tobytes() for batch in recfeed.ImageLoader(path, 1, on_error="mask")]


@pytest.mark.parametrize("job", [read, load, load_unsized])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_failed_allocation_raises_and_leaks_nothing(tmp_path, format, compressed, job):
    path = write_images(tmp_path, format, IMAGES)
    fail_each_allocation(job, path, compressed)


@pytest.mark.parametrize("compressed", [False, True])
def test_indexing_and_cutting_steps(tmp_path, compressed):
    def load_steps(path):
        schema = {"steps/image": recfeed.ImageFeature(T.Resize((8, 8)))}
        options = {"offsets": {"steps/image": [-1, 0]}, "shuffle": True, "on_error": "mask"}
        loader = recfeed.StepLoader(path, 2, schema, threads=2, **options)
        return [batch["steps/image"].tobytes() for batch in loader]

    episodes = [example({"steps/image": IMAGES[2:]}), b"junk", example({"steps/image": tile(1)})]
    fail_each_allocation(load_steps, write(tmp_path, "tfrecord", episodes), compressed)


def fail_each_allocation(job, path, compressed):
    if compressed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    expected = job(path)
    gc.collect()
    alive, failures = ALIVE.value, 0
    for nth in count():
        UNTIL_FAILURE.value = nth
        try:
            assert job(path) == expected
        except (MemoryError, BlockingIOError):
            failures += 1
        unspent, UNTIL_FAILURE.value = UNTIL_FAILURE.value, -1
        gc.collect()
        assert ALIVE.value <= alive, nth
        if unspent >= 0:
            break
    assert failures >= 3
