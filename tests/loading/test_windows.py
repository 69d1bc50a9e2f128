"""How well windows mix, what they read, and the memory that they need."""

import gzip
import random
import re
import threading
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import recfeed
from contract import serving
from framing import FRAMERS, example, image_payload, tile
from pictures import encode
from recfeed import ExampleLoader, Feature, ImageLoader, StepLoader
from recfeed import transforms as T
from recfeed._loading.windows import filling

LABEL = {"label": Feature("int64")}


def write(path, labels, bulk=lambda n: bytes(1000)):
    with recfeed.Writer(path) as writer:
        for n, label in enumerate(labels):
            writer.write(recfeed.pack_example({"label": int(label), "bulk": bulk(n)}))
    return path


def noise(size):
    return lambda n: random.Random(n).randbytes(size)


def shuffled(source, window, batch_size=128, **options):
    return ExampleLoader(source, batch_size, LABEL, shuffle=True, shuffle_window=window, **options)


def classes_in_a_batch(loader):
    return np.mean([len(set(batch["label"].tolist())) for batch in loader])


def order(loader):
    return np.concatenate([batch.indices for batch in loader]).tolist()


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def least_memory(make):
    with pytest.raises(recfeed.LimitError, match="this loader needs") as refusal:
        make(memory_limit="1MiB")
    return int(re.search(r"needs (\d+)", str(refusal.value))[1])


@pytest.fixture(scope="module")
def long_shards(tmp_path_factory):
    """Twenty of 1 MB, with one class in each."""
    folder = tmp_path_factory.mktemp("long")
    return [write(folder / f"{c:02}.tfrecord.gz", [c] * 100, noise(10_000)) for c in range(20)]


def test_a_window_holds_many_small_shards(tmp_path):
    paths = [write(tmp_path / f"{c:03}.tfrecord.gz", [c] * 20) for c in range(128)]
    assert classes_in_a_batch(shuffled(paths, "2MiB")) > 50  # of the window's 64


@pytest.mark.parametrize(("window", "shards"), [("1MiB", 9), ("8MiB", 16), ("12MiB", 20)])
def test_a_window_draws_on_as_many_long_shards_as_it_has_room_for(long_shards, window, shards):
    first = next(iter(shuffled(long_shards, window, 40 if window == "1MiB" else 300)))
    assert len(set(first["label"].tolist())) == shards


def test_the_order_depends_on_no_memory_threads_or_index_dir(long_shards, tmp_path):
    def make(**options):
        return shuffled(long_shards, "12MiB", 16, **options)

    expected = order(make(threads=8))
    assert sorted(expected) == list(range(2000))
    assert order(make(threads=1, memory_limit=least_memory(make))) == expected
    for _ in range(2):
        assert order(make(index_dir=tmp_path)) == expected


@pytest.mark.parametrize("indices", [None, np.arange(4000) // 2], ids=["all", "each twice"])
@pytest.mark.parametrize("world_size", [1, 4])
def test_the_ranks_together_inflate_each_shard_once(long_shards, world_size, indices):
    data = recfeed.open(long_shards)
    options = {"world_size": world_size, "indices": indices}
    loaders = [shuffled(data, "2MiB", rank=rank, **options) for rank in range(world_size)]
    before = bytes_read()
    assert set().union(*map(order, loaders)) == set(range(2000))
    assert bytes_read() - before < 1.05 * sum(path.stat().st_size for path in long_shards)


def test_several_threads_inflate_several_shards(long_shards, monkeypatch):
    barrier, seen, read = threading.Barrier(3, timeout=30), set(), filling.Filling._read

    def together(*arguments):
        if len(seen) < 3 and threading.current_thread() not in seen:
            seen.add(threading.current_thread())
            barrier.wait()
        read(*arguments)

    monkeypatch.setattr(filling.Filling, "_read", together)
    assert sorted(order(shuffled(long_shards, "8MiB", threads=3))) == list(range(2000))
    assert len(seen) == 3


def test_records_that_are_larger_in_one_place_stay_within_the_window(tmp_path):
    path = write(tmp_path / "a.tfrecord.gz", range(3000), lambda n: bytes(50_000 * (n < 200)))

    def make(**options):
        return shuffled(path, "1MiB", **options)

    assert sorted(order(make(memory_limit=least_memory(make)))) == list(range(3000))


@pytest.mark.parametrize("suffix", ["tfrecord", "tfrecord.gz"])
def test_one_large_record_changes_neither_the_order_nor_the_memory_needed(tmp_path, suffix):
    def source(large):
        def shard(c):
            path = tmp_path / f"{large}-{c}.{suffix}"
            return write(path, [c] * 100, lambda n: bytes(large if (c, n) == (3, 50) else 1000))

        return [f"file://{shard(c)}" for c in range(16)]

    even, uneven = source(1000), source(6_000_000)
    assert order(shuffled(even, "256KiB")) == order(shuffled(uneven, "256KiB"))
    if suffix.endswith("gz"):  # The cache of remote blocks is planned by the size of the files.
        even, uneven = ([url.removeprefix("file://") for url in urls] for urls in (even, uneven))
        needs = [least_memory(lambda p=p, **o: shuffled(p, "256KiB", **o)) for p in (even, uneven)]
        assert needs[1] <= needs[0]


def test_a_record_that_is_too_large_for_the_limit_costs_only_its_batch(tmp_path):
    path = write(tmp_path / "a.tfrecord.gz", range(2000), lambda n: bytes(9 << 20) * (n == 1500))
    batches, seen, errors = iter(shuffled(path, "64KiB", 10, memory_limit="8MiB")), [], []
    for _ in range(200):
        try:
            seen += next(batches).indices.tolist()
        except recfeed.LimitError as error:
            errors.append(error.record)
    assert (errors, len(set(seen)), list(batches)) == ([1500], 1990, [])


@pytest.mark.parametrize("options", [{"shuffle": True}, {"indices": range(500)}], ids=str)
def test_damage_takes_no_memory(tmp_path, options):
    frames = [FRAMERS["tfrecord"](example({"label": n})) for n in range(500)]
    frames[250] = frames[400] = bytes(20 << 20)
    (path := tmp_path / "a.tfrecord.gz").write_bytes(gzip.compress(b"".join(frames), 1))
    loader = ExampleLoader(path, 50, LABEL, on_error="skip", memory_limit="8MiB", **options)
    assert sorted(order(loader)) == sorted(set(range(500)) - {250, 400})


def test_the_second_window_and_further_threads_give_way_to_a_large_image(tmp_path):
    images = [tile(0) + bytes(20_000)] * 400
    images[200] = encode(np.zeros((4000, 4000, 3), np.uint8), "JPEG", progressive=True)
    with recfeed.Writer(tmp_path / "a.rec.gz", shards=4) as writer:
        for label, image in enumerate(images):
            writer.write(recfeed.pack_image_record(image, label))

    def make(**options):
        options |= {"shuffle": True, "shuffle_window": "6MiB", "threads": 4}
        return ImageLoader(writer.paths, 8, T.Resize((8, 8)), **options)

    for more in (7 << 20, 9 << 20):
        assert sorted(order(make(memory_limit=least_memory(make) + more))) == list(range(400))


def test_a_remote_file_is_read_as_permuted_blocks(tmp_path):
    path = write(tmp_path / "a.tfrecord", np.arange(8000) // 80)
    with serving(tmp_path) as server:
        loaders = [
            shuffled(f"{server.url}/a.tfrecord", "2MiB", rank=r, world_size=2) for r in (0, 1)
        ]
        server.sent.clear()
        assert min(map(classes_in_a_batch, loaders)) > 25  # In one sweep it would be 20.
        assert sum(server.sent) <= 1.01 * path.stat().st_size
        assert len(server.sent) < 140


@pytest.mark.parametrize("window", ["2MiB", "12MiB"])
def test_remote_compressed_shards_are_fetched_once(long_shards, window):
    with serving(long_shards[0].parent) as server:
        loader = shuffled([f"{server.url}/{path.name}" for path in long_shards], window)
        server.sent.clear()
        assert order(loader) == order(shuffled(long_shards, window))
        assert sum(server.sent) <= 1.02 * sum(path.stat().st_size for path in long_shards)


def write_episodes(path, count, steps):
    with recfeed.Writer(path) as writer:
        for _ in range(count):
            writer.write(recfeed.pack_example({"steps/bulk": [bytes(1000)] * steps}))
    return path


STEP = {"steps/bulk": Feature("bytes")}


def test_remote_episodes_are_mixed_and_fetched_once(tmp_path):
    path = write_episodes(tmp_path / "a.tfrecord", 40, 200)
    with serving(tmp_path) as server:
        url = f"{server.url}/a.tfrecord"
        loader = StepLoader(url, 128, STEP, shuffle=True, shuffle_window="1MiB")
        server.sent.clear()
        episodes = [batch.episodes for batch in loader]
        assert sum(server.sent) <= 1.01 * path.stat().st_size
    assert np.bincount(np.concatenate(episodes)).tolist() == [200] * 40
    assert np.median(list(map(np.ptp, episodes))) > 15


@pytest.mark.parametrize(
    "options",
    [{}, {"shuffle": True}, {"shuffle": True, "shuffle_window": "200KB"}, {"world_size": 2}],
    ids=str,
)
def test_a_new_transform_keeps_the_windows(tmp_path, options):
    images = [tile(n % 256) + noise(8000)(n) for n in range(800)]
    frames = [FRAMERS["recordio"](image_payload("recordio", *each)) for each in enumerate(images)]
    (path := tmp_path / "a.rec.gz").write_bytes(gzip.compress(b"".join(frames), 1))
    loader, steady = (ImageLoader(path, 32, T.Resize(4), **options) for _ in range(2))
    expected, found, before = order(steady), [], bytes_read()
    for step, batch in enumerate(loader):
        assert batch.images.shape[-1] == 4 + step % 3
        assert batch.images[:, 0, 0, 0].tolist() == (batch.indices % 256).tolist()
        found += batch.indices.tolist()
        loader.transform = T.Resize(4 + (step + 1) % 3)
    assert found == expected
    assert bytes_read() - before < 1.1 * path.stat().st_size


class TestTheWarning:
    """It comes from the labels, since the sizes of files cannot tell."""

    @pytest.mark.parametrize("classes", [2, 100])
    def test_sorted_data_gets_one(self, tmp_path, caplog, classes):
        path = write(tmp_path / "a.tfrecord.gz", np.arange(6000) * classes // 6000)
        loader = shuffled(path, "1MiB", 32)
        order(loader), order(loader)
        [message] = caplog.messages
        assert re.search(
            "a.tfrecord.gz: the batches are badly mixed.*raise shuffle_window", message
        )

    def test_images_get_one(self, tmp_path, caplog):
        payloads = (image_payload("recordio", n // 200, tile(0)) for n in range(1000))
        frames = b"".join(map(FRAMERS["recordio"], payloads))
        (path := tmp_path / "a.rec.gz").write_bytes(gzip.compress(frames, 1))
        list(islice(ImageLoader(path, 64, shuffle=True, shuffle_window=20_000), 12))
        assert "badly mixed" in caplog.text

    @pytest.mark.parametrize("is_sorted", [True, False])
    def test_several_labels_in_a_row_count_as_one(self, tmp_path, caplog, is_sorted):
        classes = np.arange(1000) // 200
        with recfeed.Writer(path := tmp_path / "a.rec.gz") as writer:
            for c in classes if is_sorted else np.random.default_rng(0).permutation(classes):
                writer.write(recfeed.pack_image_record(tile(0), [int(c), 100]))
        order(ImageLoader(path, 64, shuffle=True, shuffle_window=20_000))
        assert ("badly mixed" in caplog.text) == is_sorted

    def test_steps_of_few_episodes_get_one(self, tmp_path, caplog):
        path = write_episodes(tmp_path / "a.tfrecord.gz", 20, 200)
        order(StepLoader(path, 64, STEP, shuffle=True, shuffle_window="500KB"))
        assert "episodes seen" in caplog.text

    @pytest.mark.parametrize("shares", [[1], [0.5, 0.5], [0.995, 0.005], [0.01] * 100], ids=len)
    def test_data_in_a_random_order_gets_none(self, tmp_path, caplog, shares):
        labels = np.random.default_rng(0).choice(len(shares), 4000, p=shares)
        loader = shuffled(write(tmp_path / "a.tfrecord.gz", labels), "100KB", 32)
        for _ in range(10):
            order(loader)
        assert not caplog.messages

    def test_sorted_data_that_is_mixed_well_or_not_shuffled_gets_none(self, tmp_path, caplog):
        labels = np.arange(6000) // 60
        path = write(tmp_path / "a.tfrecord.gz", labels)
        order(shuffled(path, "64MiB")), order(ExampleLoader(path, 32, LABEL, world_size=2))
        order(shuffled(f"file://{write(tmp_path / 'b.tfrecord', labels)}", "4MiB"))
        assert not caplog.messages
