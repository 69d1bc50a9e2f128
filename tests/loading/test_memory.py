import os
import re

import numpy as np
import pytest

import recfeed
from bench import hostile
from decoders import decoder
from framing import tile, write_images
from pictures import encode, scene
from processes import run_python
from recfeed import ImageLoader
from recfeed import transforms as T
from recfeed._base import machine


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


@pytest.mark.process
def test_what_libwebp_frees_does_not_pile_up_in_each_threads_heap(tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_ARENA_MAX", "64")
    image = encode(scene(6, 1000).repeat(200, 0), "WEBP", lossless=True, method=0, quality=0)
    path = write_images(tmp_path, "recordio", [image] * 32)
    growth = run_python(f"""
        before = resident()
        loader = recfeed.ImageLoader(
            {str(path)!r}, 16, T.Resize((8, 8)), threads=16, memory_limit="56MiB"
        )
        assert [len(list(loader)) for _ in range(2)] == [2, 2]
        print(peak() - before)
    """)
    assert int(growth) <= 56 << 20


@pytest.mark.parametrize(
    ("kind", "options", "bytes_a_pixel"),
    [
        ("JPEG", {}, 0),
        ("PNG", {"compress_level": 1}, 0),
        ("JPEG", {"progressive": True}, 0),
        ("JPEG", {"progressive": True, "keep_rgb": True}, 6),  # Left to libjpeg-turbo.
        ("WEBP", {"method": 0}, 4),
    ],
)
def test_what_decoding_holds(tmp_path, kind, options, bytes_a_pixel):
    path = write_images(
        tmp_path, "recordio", [encode(np.zeros((2048, 1024, 3), np.uint8), kind, **options)]
    )

    def load(memory_limit):
        return list(ImageLoader(path, 1, T.Resize((128, 64)), threads=1, memory_limit=memory_limit))

    held = 2048 * 1024 * bytes_a_pixel
    if held:
        assert len(load(held + (2 << 20))) == 1
        with pytest.raises(recfeed.LimitError, match="working memory"):
            load(held)
    else:
        with decoder("own"):  # Even where there is no vector code.
            assert len(load(2 << 20)) == 1


def test_a_limit_too_small_for_one_batch_says_what_is_needed(tmp_path):
    path = write_images(tmp_path, "recordio", [tile(1)] * 70)
    with pytest.raises(recfeed.LimitError) as caught:
        ImageLoader(path, 64, T.Resize((224, 224)), memory_limit="8MiB")
    needed = int(re.search(r"needs (\d+) bytes", str(caught.value))[1])
    assert 0 < needed - 64 * 3 * 224 * 224 < 1 << 20
    assert len(list(ImageLoader(path, 64, T.Resize((224, 224)), memory_limit=needed))) == 2


@pytest.fixture(scope="module")
def with_huge(tmp_path_factory):
    """Every tenth image is progressive RGB, and needs 24 MB to decode."""
    huge = encode(np.zeros((2000, 2000, 3), np.uint8), "JPEG", progressive=True, keep_rgb=True)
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


@pytest.mark.process
def test_huge_claims_are_refused_in_a_capped_process(tmp_path):
    for name, content in hostile.files().items():
        (tmp_path / name).write_bytes(content)
    output = run_python(f"""
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        for entry in os.scandir({str(tmp_path)!r}):
            try:
                list(recfeed.ImageLoader(entry.path, 1, T.Resize((8, 8)), threads=2))
            except recfeed.Error:
                print("refused")
    """)
    assert output.split() == ["refused"] * len(os.listdir(tmp_path))


@pytest.mark.process
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_memory_is_flat_over_epochs_and_loaders(tmp_path, compression):
    images = [encode(scene(64, 64), kind) for kind in ("JPEG", "PNG", "WEBP")] + [b"bad"]
    with recfeed.Writer(tmp_path / "a.rec", compression=compression) as writer:
        for image in images * 3:
            writer.write(recfeed.pack_image_record(image, 0))
    output = run_python(f"""
        import logging
        logging.disable()
        def make():
            return recfeed.ImageLoader(
                {writer.paths[0]!r}, 8, T.Resize(128), shuffle=True, on_error="replace", threads=2
            )
        def growth(step, times):
            for _ in range(10):
                step()
            before = resident()
            for _ in range(times):
                step()
            return resident() - before
        def open_and_close():
            with make() as loader:
                next(iter(loader))
        loader = make()
        print(growth(lambda: list(loader), 50), growth(open_and_close, 500))
    """)
    assert max(map(int, output.split())) < 1 << 20


@pytest.mark.process
def test_freed_memory_goes_back_to_the_system(with_huge):
    output = run_python(f"""
        before = resident()
        loader = recfeed.ImageLoader({str(with_huge)!r}, 8, T.Resize((999, 999)), threads=2)
        assert all(len(labels) for _, labels in loader)
        print(peak() - before, resident() - before)
    """)
    during, after = map(int, output.split())
    assert after < 4 << 20 < 60 << 20 < during


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/task", {"job/task/memory.max": "max", "job/memory.max": "8000000"}),
        ("4:memory:/docker/f00\n0::/", {"memory/memory.limit_in_bytes": "8000000\n"}),
    ],
)
def test_the_default_follows_the_cgroup(tmp_path, monkeypatch, membership, files):
    for name, text in {"own": membership, "cpu.max": "150000 100000", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_cgroup_values", machine._cgroup_values.__wrapped__)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert (machine.default_memory_limit(), machine.default_threads()) == (500_000, 1)
