"""The checks that cross sources, loaders, policies, ranks and resuming.

Record i shows the grey level i and has the label i, or in class folders i // 10. For
`StepLoader` it is step i of all the episodes, and a bad one is a damaged episode.
"""

import gzip
import json
import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pytest

import recfeed
import tars
import tfds_folders
from bench.file_server import FileServer
from framing import FRAMERS, SUFFIXES, example, image_payload, index_text, tile
from recfeed import transforms as T
from recfeed._datasets.selection import Selection
from recfeed._loading import job as loading
from recfeed._loading.epoch import EpochIterator
from recfeed._loading.loader import job_of
from recfeed._storage import storage

SHARDS = [range(13), range(13, 13), range(13, 15), range(15, 29)]
COUNT, BAD = 29, {4, 14, 28}
GOOD = sorted(set(range(COUNT)) - BAD)
CHOSEN = [20, 3, 3, 4, 27, 13, 8, 9, 10, 16, 0]
WEIGHTS = [i % 3 for i in range(COUNT)]
SAMPLINGS = {
    "weights": {"weights": WEIGHTS},
    "repeats": {"repeats": 3},
    "both": {"indices": CHOSEN, "weights": WEIGHTS[: len(CHOSEN)], "repeats": 2},
}

SPLIT = "train[2:9]+train[27%:45%]+test+train[-16:-2]"
SOURCES = {
    "recordio": {"format": "recordio", "index": True},
    "tfrecord": {},
    "gzip": {"compressed": True},
    "gzip recordio": {"format": "recordio", "compressed": True},
    "http": {"remote": True, "index": True},
    "http recordio": {"format": "recordio", "remote": True},
    "http gzip": {"remote": True, "compressed": True},
    "tar": {"format": "webdataset"},
    "http gzip tar": {"format": "webdataset", "remote": True, "compressed": True},
    "raw pixels": {"raw": True},
    "sliced split": {"split": SPLIT},
    "http gzip sliced split": {"split": SPLIT, "remote": True, "compressed": True},
    "folders": None,
}
STEP_SOURCES = {
    "episodes": {},
    "gzip episodes": {"compressed": True},
    "http episodes": {"remote": True},
}
EPISODES = [range(*ends) for ends in pairwise([0, 4, 5, 5, 13, 14, 15, 21, 28, 29])]
EPISODE_OF = [number for number, steps in enumerate(EPISODES) for _ in steps]


class Source(NamedTuple):
    paths: object
    format: str
    windowed: bool = False
    server: FileServer | None = None
    raw: bool = False
    split: str | None = None
    record_of: Sequence[int] = range(COUNT)  # The record that an error names, by position.

    @property
    def window(self):
        """The bytes of a few records."""
        return 20_000 if self.format == "webdataset" else 2500


def raw_tile(level):
    return bytes([level]) * 8 * 8 * 3


def raw_payload(level):
    size = {"image/height": 8, "image/width": 8, "image/channels": 3}
    return example({"image/encoded": raw_tile(level), "image/class/label": level} | size)


def raw_shape_of(paths):
    """An `ImageFeature` must be told of raw pixels."""
    return (8, 8, 3) if ".raw.tfrecord" in str(paths) else None


def write_shards(folder, format="tfrecord", index=False, compressed=False, raw=False, payload=None):
    """A bad record has a wrong checksum, or where the format has none, a cut image."""
    for number, records in enumerate(SHARDS):
        frames = []
        for i in records:
            image = tile(i)[:-20] if i in BAD and format == "recordio" else tile(i)
            usual = raw_payload(i) if raw else image_payload(format, i, image)
            frame = FRAMERS[format](payload(i) if payload else usual)
            frames.append(frame[:-4] + bytes(4) if i in BAD and format == "tfrecord" else frame)
        path = folder / f"part{number}{'.raw' * raw}{SUFFIXES[format]}"
        path.write_bytes(gzip.compress(b"".join(frames)) if compressed else b"".join(frames))
        if index:
            path.with_suffix(".idx").write_text(index_text(format, frames))
        yield path


def write_tars(folder, compressed=False):
    """A bad sample has a header with a wrong checksum."""
    for number, records in enumerate(SHARDS):
        data = tars.archive(
            tars.entry(f"{i}.png", tile(i))
            + tars.entry(f"{i}.cls", b"%d" % i).replace(b"cls", b"clz" if i in BAD else b"cls")
            for i in records
        )
        path = folder / f"part{number}.tar"
        path.write_bytes(gzip.compress(data) if compressed else data)
        yield path


def keys_of(paths):
    """The features that hold the image and the label."""
    return ("png", "cls") if "part0.tar" in str(paths) else ("image/encoded", "image/class/label")


def write_splits(folder, compressed=False):
    """`SPLIT` takes the usual records from these, among others that must never be read."""

    def frame(i):
        sound = FRAMERS["tfrecord"](image_payload("tfrecord", i, tile(i)))
        return sound[:-4] + bytes(4) if i in BAD else sound

    train = [[98, 99, *range(13), 4], [], [97, *range(15, COUNT), 4, 96]]
    splits = {"train": train, "test": [[13, 14]]}
    frames = {name: [[*map(frame, shard)] for shard in shards] for name, shards in splits.items()}
    tfds_folders.write_splits(folder, frames, compressed)


def write_episodes(folder, compressed=False):
    for number, positions in enumerate(SHARDS):
        frames = []
        for episode, steps in enumerate(EPISODES):
            if steps.start in positions:
                values = {"steps/image": [*map(tile, steps)] or None, "id": episode}
                frame = FRAMERS["tfrecord"](example(values | {"steps/label": np.array(steps, int)}))
                frames.append(frame[:-4] + bytes(4) if steps.start in BAD else frame)
        path = folder / f"part{number}.tfrecord"
        path.write_bytes(gzip.compress(b"".join(frames)) if compressed else b"".join(frames))
        yield path


@contextmanager
def serving(folder):
    with FileServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def write_folders(folder):
    for i in range(COUNT):
        (folder / str(i // 10)).mkdir(exist_ok=True)
        (folder / f"{i // 10}/{i:02}.png").write_bytes(tile(i)[:-20] if i in BAD else tile(i))


class Row(NamedTuple):
    position: int
    valid: bool
    content: bytes


class Kind(NamedTuple):
    """A loader: how to make one, and the rows of its batch, with their content checked."""

    make: Callable
    rows: Callable
    formats: tuple = ("recordio", "tfrecord", "webdataset", "folders")
    remote: bool = True  # False for one that differs only in its fields, since servers are slow.


def image_kind(loader_type, **decoding):
    def make(paths, batch_size, **options):
        options |= decoding
        return loader_type(paths, batch_size, T.RandomCrop(8, padding=2, fill=255), **options)

    def rows(batch, source):
        parts = batch.indices, batch.valid, batch.labels, batch.images
        for position, valid, label, image in zip(*map(np.asarray, parts), strict=True):
            own_label = position // 10 if source.format == "folders" else position
            assert label == (own_label if valid else -100)
            assert image[0, 4, 4] == position or not valid
            assert not image.any() or position not in BAD
            yield Row(int(position), bool(valid), image.tobytes())

    return Kind(make, rows)


def example_kind(loader_type):
    def make(paths, batch_size, **options):
        image_key, label_key = keys_of(paths)
        stated = {image_key: recfeed.Feature("bytes"), label_key: recfeed.Feature("int64")}
        return loader_type(paths, batch_size, stated if label_key == "cls" else None, **options)

    def rows(batch, source):
        image_key, label_key = keys_of(source.paths)
        parts = batch.indices, batch.valid, batch[label_key], batch[image_key]
        for position, valid, label, image in zip(*map(np.asarray, parts), strict=True):
            own = raw_tile(position) if source.raw else tile(position)
            assert (label, image) == ((0, b"") if position in BAD else (position, own))
            yield Row(int(position), bool(valid), image)

    return Kind(make, rows, ("tfrecord", "webdataset"))


def step_kind(loader_type):
    schema = {
        "steps/image": recfeed.Feature("bytes"),
        "steps/label": recfeed.Feature("int64"),
        "id": recfeed.Feature("int64"),
    }
    offsets = np.array([-1, 0, 2])

    def make(paths, batch_size, **options):
        return loader_type(paths, batch_size, schema, offsets={"steps/label": offsets}, **options)

    def rows(batch, source):
        parts = batch.indices, batch.valid, batch.episodes, batch.steps, batch.is_pad["steps/label"]
        columns = map(np.asarray, (*parts, *map(batch.get, schema)))
        for position, valid, episode, step, is_pad, image, labels, id in zip(*columns, strict=True):
            own, wanted = EPISODES[EPISODE_OF[position]], position + offsets
            assert (episode, step) == (EPISODE_OF[position], position - own.start)
            assert is_pad.tolist() == [each not in own for each in wanted.tolist()]
            if position in BAD:
                assert (id, labels.tolist()) == (0, [0, 0, 0])
            else:
                assert (id, labels.tolist()) == (episode, wanted.clip(own[0], own[-1]).tolist())
                assert image == tile(position)
            yield Row(int(position), bool(valid), image)

    return Kind(make, rows, ("tfrecord",))


def follower_kind(loader_type):
    """The image is read again as a mask, which follows it."""
    plain = image_kind(loader_type)

    def make(paths, batch_size, **options):
        key, _ = keys_of(paths)
        mask = recfeed.ImageFeature(mode="stored", follows=key, fill=255, shape=raw_shape_of(paths))
        return plain.make(paths, batch_size, features={key: mask}, **options)

    def rows(batch, source):
        assert np.array_equal(batch[keys_of(source.paths)[0]], batch.images)
        return plain.rows(batch, source)

    return Kind(make, rows, ("tfrecord", "webdataset"), remote=False)


def frames_kind(loader_type, frames):
    def make(paths, batch_size, **options):
        crop = T.RandomCrop(8, padding=2, fill=255)
        video = recfeed.ImageFeature(crop, frames=frames, shape=raw_shape_of(paths))
        return loader_type(paths, batch_size, {"image/encoded": video}, **options)

    def rows(batch, source):
        clips = batch["image/encoded"]
        if frames == "all":
            clips = np.split(np.asarray(clips.values), np.asarray(clips.offsets)[1:-1])
        for position, valid, clip in zip(batch.indices, batch.valid, clips, strict=True):
            position, clip = int(position), np.asarray(clip)
            lost = position in BAD
            assert len(clip) == (frames if frames != "all" else 0 if lost else 1)
            assert (clip == clip[:1]).all()
            assert not clip.any() if lost else (clip[:, :, 4, 4] == position).all()
            yield Row(position, bool(valid), clip.tobytes())

    return Kind(make, rows, ("tfrecord",), remote=False)


LOADERS = {
    "images": image_kind(recfeed.ImageLoader),
    "stored": image_kind(recfeed.ImageLoader, mode="stored", strict=False)._replace(
        formats=("tfrecord",)
    ),
    "examples": example_kind(recfeed.ExampleLoader),
    "follower": follower_kind(recfeed.ImageLoader),
    "frames": frames_kind(recfeed.ExampleLoader, 2),
    "all frames": frames_kind(recfeed.ExampleLoader, "all"),
}


class Job(NamedTuple):
    kind: Kind
    source: Source

    def loader(self, batch_size=4, **options):
        options = {"on_error": "mask", "shuffle_window": self.source.window, "threads": 2} | options
        options["split"] = self.source.split
        return self.kind.make(self.source.paths, batch_size, **options)

    def rows(self, batches):
        return [row for batch in batches for row in self.kind.rows(batch, self.source)]


def valid_positions(rows):
    return sorted(row.position for row in rows if row.valid)


class Contract:
    """A subclass runs these on the loaders that its `kind` fixture gives."""

    @pytest.fixture(scope="class", params=SOURCES)
    @classmethod
    def source(cls, request, tmp_path_factory):
        folder = tmp_path_factory.mktemp("contract")
        if SOURCES[request.param] is None:
            write_folders(folder)
            yield Source(folder, "folders")
            return
        options = dict(SOURCES[request.param])
        remote, format = options.pop("remote", False), options.get("format", "tfrecord")
        if split := options.pop("split", None):
            write_splits(folder, **options)
        if format == "webdataset":
            paths = list(write_tars(folder, "compressed" in options))
        else:
            paths = folder if split else list(write_shards(folder, **options))
        if not remote:
            yield Source(paths, format, "compressed" in options, raw="raw" in options, split=split)
            return
        with serving(folder) as server:
            urls = f"{server.url}/" if split else [f"{server.url}/{path.name}" for path in paths]
            yield Source(urls, format, True, server, split=split)

    @pytest.fixture
    def job(self, kind, source):
        if source.format not in kind.formats:
            pytest.skip("this loader does not read this format")
        if source.server and not kind.remote:
            pytest.skip("other loaders try the servers")
        return Job(kind, source)

    @pytest.mark.parametrize("shuffle", [False, True])
    @pytest.mark.parametrize("indices", [None, CHOSEN], ids=["all", "chosen"])
    @pytest.mark.parametrize(
        ("policy", "world_size"),
        [("skip", 1), ("mask", 1), ("mask", 3), ("replace", 1), ("replace", 4)],
    )
    def test_each_record_comes_once(self, job, shuffle, indices, policy, world_size):
        options = {"shuffle": shuffle, "indices": indices, "on_error": policy}
        loaders = [job.loader(rank=r, world_size=world_size, **options) for r in range(world_size)]
        wanted = list(indices or range(COUNT))
        good, bad = ([i for i in wanted if (i in BAD) == is_bad] for is_bad in (False, True))
        passes = list(map(list, loaders))
        rows = [row for batches in passes for row in job.rows(batches)]
        if policy == "replace":
            seen = valid_positions(rows)
            assert (set(seen), len(seen)) == (set(good), len(wanted))
        else:
            assert valid_positions(rows) == sorted(good)
        if policy != "skip":
            assert {len(batches) for batches in passes} == set(map(len, loaders))
            assert len(rows) == -(-len(wanted) // world_size) * world_size
        if not shuffle and world_size == 1 and policy != "replace":
            assert [row.position for row in rows if row.valid] == good
        assert sorted(e.record for loader in loaders for e in loader.errors) == sorted(
            job.source.record_of[i] for i in bad
        )

    @pytest.mark.parametrize("shuffle", [False, True])
    def test_raising_loses_only_the_batches_of_bad_records(self, job, shuffle):
        batches = iter(job.loader(on_error="raise", shuffle=shuffle))
        for masked in job.loader(shuffle=shuffle):
            if masked.valid.all():
                assert job.rows([next(batches)]) == job.rows([masked])
                continue
            with pytest.raises(recfeed.Error) as caught:
                next(batches)
            assert caught.value.record == job.source.record_of[masked.indices[~masked.valid][0]]
        assert list(batches) == []

    @pytest.mark.parametrize("shuffle", [False, True])
    @pytest.mark.parametrize(("policy", "world_size"), [("skip", 1), ("mask", 2), ("replace", 2)])
    @pytest.mark.parametrize("drop_last", [False, True])
    def test_a_resumed_run_is_the_uninterrupted_one(
        self, job, shuffle, policy, world_size, drop_last
    ):
        options = {"shuffle": shuffle, "on_error": policy, "drop_last": drop_last}
        options |= {"rank": world_size - 1, "world_size": world_size}
        whole, states, steps = job.loader(seed=5, **options), [], []
        for _ in range(2):
            for batch in whole:
                steps.append(job.rows([batch]))
                states.append(json.dumps(whole.state_dict()))
        resumed = job.loader(threads=1, **options)
        for done, state in enumerate(states[: len(whole)], start=1):
            resumed.load_state_dict(json.loads(state))
            rest = [job.rows([b]) for _ in range(resumed.epoch, 2) for b in resumed]
            assert rest == steps[done:]

    def test_another_world_size_gives_the_remaining_records_or_refuses(self, job):
        before = [job.loader(shuffle=True, rank=r, world_size=2) for r in range(2)]
        rows = [row for loader in before for row in job.rows(islice(loader, 2))]
        after = [job.loader(3, shuffle=True, rank=r, world_size=3) for r in range(3)]
        if job.source.windowed:
            with pytest.raises(ValueError, match="world_size"):
                after[0].load_state_dict(before[0].state_dict())
            return
        for loader in after:
            loader.load_state_dict(before[1].state_dict())
            rows += job.rows(loader)
        assert valid_positions(rows) == GOOD

    @pytest.fixture(params=SAMPLINGS)
    def sampling(self, request, job):
        if job.source.windowed:
            pytest.skip("this data refuses weights and repeats")
        return SAMPLINGS[request.param] | {"shuffle": True}

    def test_sampling_is_refused_by_name_where_data_is_read_forwards(self, job):
        if not job.source.windowed:
            pytest.skip("any record of this data can be read next")
        for name in ("weights", "repeats"):
            with pytest.raises(ValueError, match=f"{name} needs plain local files"):
                job.loader(shuffle=True, **SAMPLINGS[name])
        with pytest.raises(ValueError, match="weights needs plain local files"):
            job.loader(shuffle=True).weights = WEIGHTS

    @pytest.mark.parametrize("policy", ["mask", "replace"])
    @pytest.mark.parametrize("drop_last", [False, True])
    def test_sampling_gives_one_order_to_any_ranks(self, job, sampling, policy, drop_last):
        options = sampling | {"on_error": policy}
        whole = job.rows(job.loader(**options))
        assert len(whole) == len(sampling.get("indices", WEIGHTS))
        first = job.loader(1, rank=0, world_size=2, **options)
        next(iter(first))
        shares = []
        for rank in range(4):
            loader = job.loader(2, rank=rank, world_size=4, drop_last=drop_last, **options)
            loader.load_state_dict(json.loads(json.dumps(first.state_dict())))
            shares.append(job.rows(pickle.loads(pickle.dumps(loader))))
        rows, rest = [row for turn in zip(*shares, strict=True) for row in turn], whole[2:]
        if drop_last:
            assert rows == rest[: len(rest) // 8 * 8]
        else:
            assert rows[: len(rest)] == rest
            assert {row.valid for row in rows[len(rest) :]} == {False}

    def test_sampling_follows_each_policy(self, job, sampling):
        masked = job.rows(job.loader(**sampling))
        assert [row.valid for row in masked] == [row.position not in BAD for row in masked]
        good = [row for row in masked if row.valid]
        assert job.rows(job.loader(on_error="skip", **sampling)) == good
        replaced = job.rows(job.loader(on_error="replace", **sampling))
        assert {row.position for row in replaced} == {row.position for row in good}
        batches = iter(job.loader(1, on_error="raise", **sampling))
        for row in masked:
            if row.valid:
                assert job.rows([next(batches)]) == [row]
            else:
                with pytest.raises(recfeed.Error):
                    next(batches)

    @pytest.mark.parametrize("shuffle", [False, True])
    @pytest.mark.parametrize("world_size", [1, 2])
    def test_assigned_indices_hold_from_the_next_pass(self, job, shuffle, world_size):
        options = {"shuffle": shuffle, "rank": 0, "world_size": world_size}
        loader, everything = job.loader(**options), job.loader(**options)
        chosen = job.loader(indices=CHOSEN, **options)
        assert loader.indices.tolist() == list(range(COUNT))
        batches = iter(loader)
        rows, state = job.rows([next(batches)]), loader.state_dict()
        loader.indices = CHOSEN
        assert (loader.indices.tolist(), len(loader)) == (CHOSEN, len(chosen))
        assert loader.state_dict() == state
        assert rows + job.rows(batches) == job.rows(everything)
        chosen.set_epoch(1)
        assert loader.state_dict() == chosen.state_dict()
        assert job.rows(pickle.loads(pickle.dumps(loader))) == job.rows(loader) == job.rows(chosen)
        loader.indices = None
        everything.set_epoch(2)
        assert job.rows(loader) == job.rows(everything)

    def test_targets_are_the_labels_of_the_indices(self, job):
        loader = job.loader(shuffle=True, rank=1, world_size=2, drop_last=True)
        if not isinstance(loader, recfeed.ImageLoader):
            pytest.skip("only images have targets")
        lost = () if job.source.format in ("recordio", "folders") else BAD  # Only images are cut.
        step = 10 if job.source.format == "folders" else 1
        for indices in (range(COUNT), CHOSEN, range(3, 15), []):
            loader.indices = None if len(indices) == COUNT else indices
            assert loader.targets.tolist() == [-100 if i in lost else i // step for i in indices]
        assert loader.errors == []

    def test_rows_depend_on_nothing_but_seed_and_epoch(self, job):
        options = {"shuffle": True, "on_error": "replace"}
        loader = job.loader(**options)
        first, second = (job.rows(islice(loader, len(loader))) for _ in range(2))
        assert first != second
        assert job.rows(job.loader(seed=1, **options)) != first
        other = job.loader(7, threads=5, memory_limit="12MiB", **options)
        assert job.rows(other) == first
        assert job.rows(pickle.loads(pickle.dumps(other))) == second

    @pytest.mark.parametrize("shuffle", [False, True])
    def test_an_outage_loses_and_repeats_nothing(self, job, shuffle, monkeypatch):
        if not job.source.server:
            pytest.skip("only a server can be down")
        monkeypatch.setattr(storage, "_RETRY_DELAYS", ())
        expected = job.rows(job.loader(shuffle=shuffle))

        loader = job.loader(shuffle=shuffle)
        batches = iter(loader)
        records = job_of(loader).records
        getattr(records, "episodes", records).cache.clear()
        job.source.server.faults[:] = ["busy"] * 1000
        try:
            for _ in range(2):
                with pytest.raises(OSError, match="503"):
                    next(batches)
        finally:
            job.source.server.faults.clear()
        assert job.rows(batches) == expected

    @pytest.mark.parametrize(("start", "stop"), [(0, 29), (3, 14), (13, 15), (16, 20)])
    @pytest.mark.parametrize("shuffle", [False, True])
    def test_a_slice_has_its_own_records_at_their_positions(self, job, start, stop, shuffle):
        whole = job_of(job.loader(shuffle=shuffle))
        len(whole.records)
        part = pickle.loads(pickle.dumps(whole.records.slice(start, stop)))
        sliced = loading.Job(Selection(part), whole.settings, whole.maker)
        wanted = range(start, stop)
        assert valid_positions(job.rows(EpochIterator(sliced))) == sorted(set(wanted) - BAD)
        assert sorted(e.record for e in whole.settings.faults.errors) == sorted(
            job.source.record_of[i] for i in BAD & set(wanted)
        )
        for position in set(wanted) - BAD:
            assert part.read(position) == whole.records.read(position)
            assert part.locate(position) == whole.records.locate(position)


class StepContract(Contract):
    """The same checks for the loaders that `step_kind` gives."""

    @pytest.fixture(scope="class", params=STEP_SOURCES)
    @classmethod
    def source(cls, request, tmp_path_factory):
        folder, options = tmp_path_factory.mktemp("contract"), STEP_SOURCES[request.param]
        paths = list(write_episodes(folder, "compressed" in options))
        if "remote" not in options:
            yield Source(paths, "tfrecord", "compressed" in options, record_of=EPISODE_OF)
            return
        with serving(folder) as server:
            urls = [f"{server.url}/{path.name}" for path in paths]
            yield Source(urls, "tfrecord", True, server, record_of=EPISODE_OF)
