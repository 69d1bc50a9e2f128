import gzip
import json
import shutil
import time
from itertools import islice

import pytest

import recfeed
from framing import tile, write_images
from pictures import encode, scene
from recfeed import ExampleLoader, ImageLoader
from recfeed import transforms as T

COUNT = 47


@pytest.fixture(params=["plain", "gzip"])
def shards(request, tmp_path):
    paths = []
    for number, labels in enumerate([range(20), range(20, 23), range(23, COUNT)]):
        images = [b"bad" if i == 30 else encode(scene(12, 12 + i)) for i in labels]
        paths.append(path := write_images(tmp_path, "tfrecord", images, labels, name=f"s{number}"))
        if request.param == "gzip":
            path.write_bytes(gzip.compress(path.read_bytes()))
    return paths


def make(shards, batch_size=4, **options):
    options = {"shuffle": True, "on_error": "mask", "shuffle_window": 9000} | options
    return ImageLoader(shards, batch_size, T.RandomResizedCrop(6), **options)


def rows(batches):
    return [
        (int(index), bool(valid), int(label), image.tobytes())
        for batch in batches
        for index, valid, label, image in zip(
            batch.indices, batch.valid, batch.labels, batch.images, strict=True
        )
    ]


def good(found):
    return sorted(index for index, valid, _, _ in found if valid)


@pytest.mark.parametrize("world_size", [2, 3, 5, 50])
@pytest.mark.parametrize("shuffle", [False, True])
def test_ranks_share_out_each_record_once_in_equal_steps(shards, world_size, shuffle):
    loaders = [
        make(shards, rank=r, world_size=world_size, shuffle=shuffle) for r in range(world_size)
    ]
    passes = list(map(list, loaders))
    assert {len(batches) for batches in passes} == {len(loaders[0])}
    assert len({len(rows(batches)) for batches in passes}) == 1
    found = [row for batches in passes for row in rows(batches)]
    assert good(found) == [i for i in range(COUNT) if i != 30]
    assert all(label == (index if valid else -100) for index, valid, label, _ in found)
    assert sum(len(loader.errors) for loader in loaders) == 1


def test_drop_last_trims_over_all_ranks(shards):
    loaders = [make(shards, rank=r, world_size=3, drop_last=True) for r in range(3)]
    found = [row[0] for loader in loaders for row in rows(loader)]
    assert len(found) == len(set(found)) == 36 == 12 * len(loaders[0])


def test_skip_is_refused_with_several_ranks(shards):
    with pytest.raises(ValueError, match="replace"):
        make(shards, world_size=2, on_error="skip")


@pytest.mark.parametrize("options", [{}, {"shuffle": False}, {"on_error": "replace"}])
@pytest.mark.parametrize(("rank", "world_size"), [(0, 1), (1, 2)])
@pytest.mark.parametrize("steps", [0, 3, 6])
def test_a_resumed_loader_gives_the_same_rows(shards, options, rank, world_size, steps):
    options = {"rank": rank, "world_size": world_size, **options}
    first = make(shards, seed=9, **options)
    first.set_epoch(2)
    batches = iter(first)
    for _ in range(steps):
        next(batches)
    state = json.loads(json.dumps(first.state_dict()))
    second = make(shards, 3, threads=3, **options)
    second.load_state_dict(state)
    second.set_epoch(2)
    assert second.state_dict() == state
    assert rows(second) == rows(batches)
    assert rows(second) == rows(first)
    assert second.epoch == 4


def test_resuming_at_another_world_size(shards):
    before = [make(shards, rank=r, world_size=2) for r in range(2)]
    seen = [row for loader in before for row in rows([next(iter(loader))])]
    state = before[0].state_dict()
    assert state == before[1].state_dict()
    after = [make(shards, rank=r, world_size=3) for r in range(3)]
    if recfeed.open(shards).compression:
        with pytest.raises(ValueError, match="world_size"):
            after[0].load_state_dict(state)
        return
    for loader in after:
        loader.load_state_dict(state)
        seen += rows(loader)
    assert good(seen) == [i for i in range(COUNT) if i != 30]
    assert {row for row in seen if row[1]} == {row for row in rows(make(shards)) if row[1]}


def test_a_finished_epoch_loads_at_any_world_size(shards):
    loader = make(shards, world_size=2)
    assert len(list(islice(loader, len(loader)))) == 6
    other = make(shards, world_size=3)
    other.load_state_dict(loader.state_dict())
    assert (list(other), other.epoch) == ([], 1)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_bad_record_alone_in_its_window_is_replaced(shards, shuffle):
    options = {"indices": [1, 30], "world_size": 2, "shuffle_window": "1MiB", "shuffle": shuffle}
    loaders = [make(shards, on_error="replace", rank=rank, **options) for rank in range(2)]
    assert [good(rows(loader)) for loader in loaders] == [[1], [1]]


def test_a_state_follows_the_data_and_not_its_path(shards, tmp_path):
    state = make(shards).state_dict()
    make([shutil.copy(path, f"{path}.copy") for path in shards]).load_state_dict(state)
    for other in (make(shards[::-1]), make(shards, indices=[1, 2])):
        with pytest.raises(ValueError, match="other data"):
            other.load_state_dict(state)
    for change in ({"version": 3}, {"position": -1}, {"position": 4, "shuffle": False}):
        with pytest.raises(ValueError, match=next(reversed(change))):
            make(shards).load_state_dict(state | change)


def test_a_rank_inflates_only_its_own_shards(tmp_path):
    with recfeed.Writer(tmp_path / "a.tfrecord.gz", shards=4) as writer:
        for i in range(40):
            writer.write(recfeed.pack_example({"i": i}))
    for rank in range(2):
        loader = ExampleLoader(writer.paths, 4, shuffle=True, rank=rank, world_size=2)
        assert len({index // 10 for batch in loader for index in batch.indices}) == 2


def test_version_1_stands_for_this_order_and_these_draws(tmp_path):
    """A change here breaks every saved state, and needs a new version beside this one."""
    path = write_images(tmp_path, "recordio", [tile(i) for i in range(10)])
    transform = T.RandomCrop(8, padding=4)
    loader = ImageLoader(path, 10, transform, shuffle=True)
    loader.load_state_dict(loader.state_dict() | {"seed": 7, "epoch": 3, "position": 2})
    (batch,) = loader
    assert batch.indices.tolist() == [9, 7, 1, 4, 6, 8, 2, 5]
    assert (batch.images[:, 0] > 0).sum((1, 2)).tolist() == [25, 42, 49, 30, 42, 24, 40, 40]


def test_version_1_stands_for_this_order_of_compressed_shards(tmp_path):
    with recfeed.Writer(tmp_path / "a.tfrecord.gz", shards=3) as writer:
        for number in range(18):
            writer.write(recfeed.pack_example({"n": number, "padding": bytes(1000)}))
    loader = recfeed.ExampleLoader(writer.paths, 18, shuffle=True, seed=7, shuffle_window=18_000)
    loader.load_state_dict(loader.state_dict() | {"version": 1})
    [batch] = loader
    assert batch["n"].tolist() == [8, 0, 17, 9, 6, 14, 12, 3, 2, 11, 5, 15, 1, 13, 4, 16, 7, 10]


def test_stats(shards):
    loader = make(shards, memory_limit="64MiB")
    for _ in loader:
        during = loader.stats
    stats = loader.stats
    assert (stats.samples, stats.bad_samples, stats.memory_limit) == (COUNT, 1, 64 << 20)
    assert 0 < stats.wait_seconds <= stats.seconds
    assert stats.memory_bytes < during.memory_bytes <= 64 << 20


def test_stats_leave_out_the_time_between_passes(shards, monkeypatch):
    now = [1.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    loader = make(shards)
    for _ in range(2):
        for _ in loader:
            now[0] += 1
        now[0] += 100
    assert (loader.stats.seconds, loader.stats.wait_seconds) == (24, 0)
    assert loader.stats.samples_per_second == 2 * COUNT / 24


def test_resuming_decodes_nothing_that_it_skips(shards):
    loader = make(shards, shuffle=False, on_error="raise")
    loader.load_state_dict(loader.state_dict() | {"position": 31})
    assert good(rows(loader)) == list(range(31, COUNT))


def test_a_state_of_class_folders_follows_the_names(pets):
    state = ImageLoader(pets, 1).state_dict()
    moved = pets.rename(pets.with_name("moved"))
    ImageLoader(moved, 1).load_state_dict(state)
    (moved / "cat/my pet 00.jpg").rename(moved / "cat/other.jpg")
    with pytest.raises(ValueError, match="other data"):
        ImageLoader(moved, 1).load_state_dict(state)
