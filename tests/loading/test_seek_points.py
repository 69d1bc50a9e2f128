"""Later epochs jump to where earlier ones saw rows of a JPEG end. Only the speed may change."""

import random

import numpy as np
import pytest
import simplejpeg

import recfeed.compat.mxnet as mx
from decoders import decoder, mutate
from framing import tile, write_images
from pictures import encode, noise
from recfeed import ImageLoader
from recfeed import transforms as T
from recfeed._loading.loader import job_of

CROP = T.RandomResizedCrop(24)


def photographs():
    """Noise, so that rows are long. Restart markers fall inside rows and at their ends."""
    picture = noise(150, 330)
    files = [simplejpeg.encode_jpeg(picture, 95, colorsubsampling="440")]
    for interval in 0, 1, 5, 21, 42, 100:
        options = {"quality": 95, "restart_marker_blocks": interval}
        files.append(encode(picture[..., 0], "JPEG", **options))
        files += [encode(picture, "JPEG", subsampling=kind, **options) for kind in range(3)]
    return files


def epochs(loader, count):
    return [
        (batch.images.tobytes(), batch.valid.tolist()) for _ in range(count) for batch in loader
    ]


def limit_that_leaves(path, seek_point_bytes):
    loader = ImageLoader(path, 5, CROP, threads=1)
    planned = job_of(loader).plan_memory(job_of(loader).recipe, read_ahead=True).planned_bytes
    return planned + (16 << 20) + 2 * seek_point_bytes


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("seek_points"), "recordio", photographs())


@pytest.mark.parametrize("simd", [True, False], ids=["vector", "plain"])
@pytest.mark.parametrize("mode", ["rgb", "gray"])
def test_every_epoch_equals_libjpeg(path, mode, simd):
    with decoder("libjpeg"):
        expected = epochs(ImageLoader(path, 5, CROP, mode=mode), 8)
    with decoder("own", simd):
        loader = ImageLoader(path, 5, CROP, mode=mode)
        assert epochs(loader, 8) == expected
    assert job_of(loader).seek_points.store.used > 25 * 10 * 8


def test_threads_share_the_seek_points_of_a_repeated_record(path):
    options = {"indices": [3] * 200 + [4, 8] * 100, "threads": 4}
    with decoder("libjpeg"):
        expected = epochs(ImageLoader(path, 50, CROP, **options), 2)
    with decoder("own"):
        assert epochs(ImageLoader(path, 50, CROP, **options), 2) == expected


def test_damage_gets_the_same_verdict_in_every_epoch(tmp_path):
    rng = random.Random(0)
    path = write_images(tmp_path, "recordio", [mutate(rng, data) for data in photographs() * 4])
    with decoder("libjpeg"):
        expected = epochs(ImageLoader(path, 10, CROP, on_error="mask"), 6)
    assert epochs(ImageLoader(path, 10, CROP, on_error="mask"), 6) == expected


def test_an_image_rewritten_in_place_does_not_get_the_old_seek_points(tmp_path):
    pictures = noise(150, 330), noise(150, 330)[::-1]
    old, new = (encode(picture, "JPEG", quality=95).ljust(99_000, b"\0") for picture in pictures)
    (path := tmp_path / "class/picture.jpg").parent.mkdir()
    path.write_bytes(old)
    loader = ImageLoader(tmp_path, 1, T.CenterCrop(40))
    with decoder("own"):
        list(loader)
        path.write_bytes(new)
        (batch,) = loader
    expected = simplejpeg.decode_jpeg(new)[55:95, 145:185]
    assert np.array_equal(batch.images[0].transpose(1, 2, 0), expected)


def test_they_stay_within_the_memory_limit(path):
    with decoder("own"):
        ample = ImageLoader(path, 5, CROP, threads=1)
        expected = epochs(ample, 3)
        tight = ImageLoader(path, 5, CROP, threads=1, memory_limit="4MiB")
        assert epochs(tight, 3) == expected
        assert tight._job.seek_points.store.used == 0

        partial = ImageLoader(path, 5, CROP, threads=1, memory_limit=limit_that_leaves(path, 1000))
        assert epochs(partial, 3) == expected
    assert 800 < partial._job.seek_points.store.used <= 1000 < ample._job.seek_points.store.used
    assert ample.stats.memory_bytes == tight.stats.memory_bytes + ample._job.seek_points.store.used
    ample.close()
    assert ample.stats.memory_bytes == tight.stats.memory_bytes


def test_they_outlast_a_new_transform_and_need_no_large_first_records(tmp_path):
    path = write_images(tmp_path, "recordio", [tile(0)] * 4 + photographs() * 10)
    loader = ImageLoader(path, 5, CROP, threads=1, memory_limit=limit_that_leaves(path, 100_000))
    with decoder("fastest"):
        list(loader)
        kept = job_of(loader).seek_points.store
        loader.transform = T.RandomResizedCrop(25)
        list(loader)
    assert job_of(loader).seek_points.store is kept
    assert kept.capacity == 100_000


def test_the_mxnet_iterator_keeps_them_over_resets(path):
    iterator = mx.io.ImageRecordIter(
        path_imgrec=str(path), data_shape=(3, 600, 600), batch_size=8, shuffle=True, resize=700
    )
    stores = []
    with decoder("own"):
        for _ in range(4):
            assert list(iterator)
            stores.append(iterator._batches._job.seek_points.store)
            iterator.reset()
    assert all(store is stores[0] for store in stores)
    assert stores[0].used > 25 * 10 * 8


def test_room_that_they_have_not_used_is_there_for_a_large_image(tmp_path):
    needs_24_mb = encode(np.zeros((2000, 2000, 3), "u1"), "JPEG", progressive=True, keep_rgb=True)
    files = [needs_24_mb, *(data + bytes(1 << 18) for data in photographs() * 10)]
    loader = ImageLoader(
        write_images(tmp_path, "recordio", files), 2, CROP, threads=1, memory_limit=27_000_000
    )
    batches = iter(loader)
    next(batches)
    assert batches._prefetcher.plan.depth > 1
    assert job_of(loader).seek_points.store.capacity > 1_000_000


def test_whole_images_leave_none(path):
    loader = ImageLoader(path, 5, T.Resize((8, 8)))
    list(loader)
    assert job_of(loader).seek_points.store.used == 104  # The directory alone.
