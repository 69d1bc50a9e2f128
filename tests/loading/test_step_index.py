"""The pass that indexes steps: what it reads, holds and keeps, and what damage does to it."""

import errno
import gzip
import os
import pickle
import threading

import numpy as np
import pytest

import recfeed
from episodes import FORMS, column, episode, strings
from framing import example, write
from processes import run_python
from recfeed import Feature, StepLoader
from recfeed._datasets import step_indexing

SCHEMA = {"steps/number": Feature("int64"), "steps/data": Feature("bytes")}


def write_episodes(path, count, steps=10, size=100, first=0, **options):
    """Step i of them all has the number i, and about `size` bytes of that level."""
    with recfeed.Writer(path, index=False, **options) as writer:
        for start in range(first, first + count * steps, steps):
            numbers = range(start, start + steps)
            data = [bytes([i % 256]) * (size + i % 3) for i in numbers]
            values = {"steps/number": list(numbers), "steps/data": data, "steps/unused": data}
            writer.write(recfeed.pack_example(values | {"steps/action": np.zeros(7 * steps)}))
    return path


@pytest.fixture
def path(tmp_path):
    return write_episodes(tmp_path / "e.tfrecord", 6)


@pytest.fixture
def mapped(monkeypatch):
    """The thread that mapped each episode, so far."""
    threads, original = [], step_indexing.StepIndexer._map_runs

    def counted(self, runs):
        threads.extend([threading.current_thread()] * sum(map(len, runs)))
        return original(self, runs)

    monkeypatch.setattr(step_indexing.StepIndexer, "_map_runs", counted)
    return threads


def numbers(loader):
    return column(loader, "steps/number")


def flip(path, offset):
    with open(path, "r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)
        os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), offset)


def test_index_dir_spares_the_pass_whatever_the_offsets(path, tmp_path, mapped):
    options = {"index_dir": tmp_path / "index"}
    assert numbers(StepLoader(path, 7, SCHEMA, **options)) == list(range(60))
    assert len(mapped) == 6
    again = StepLoader(path, 7, SCHEMA, offsets={"steps/number": [1]}, **options)
    assert numbers(again) == [[i + (i % 10 < 9)] for i in range(60)]
    assert len(mapped) == 6
    for _ in range(2):
        for schema in (SCHEMA, {"steps/number": Feature("int64", (2,))}):
            assert np.ravel(numbers(StepLoader(path, 7, schema, **options))).tolist() == [
                *range(60)
            ]
    assert len(mapped) == 12


@pytest.mark.parametrize("fault", ["flipped", "cut", "empty", "version", "stale"])
def test_a_bad_entry_is_made_anew(path, tmp_path, mapped, fault):
    options, first = {"index_dir": tmp_path / "index"}, 0
    StepLoader(path, 7, SCHEMA, **options).close()
    [entry] = (tmp_path / "index").glob("*.steps-*.rfindex")
    if fault == "stale":
        write_episodes(path, 6, first=(first := 3))
    elif fault in ("cut", "empty"):
        os.truncate(entry, 101 if fault == "cut" else 0)
    else:
        flip(entry, 8 if fault == "version" else entry.stat().st_size - 4)
    for _ in range(2):
        assert numbers(StepLoader(path, 7, SCHEMA, **options)) == list(range(first, first + 60))
        assert len(mapped) == 12


def test_no_word_of_an_entry_leads_out_of_bounds(tmp_path):
    """The entry's CRC is made to match, so only its maps can show that it is wrong."""
    steps = {"steps/number": np.array([1, 200, 3]), "steps/data": strings([b"a", b"bc", b""])}
    payloads = [episode(steps, {"id": np.array([7])}, form) for form in FORMS[::3]]
    path = write(tmp_path, "tfrecord", [*payloads, b"no episode"])
    path.write_bytes(gzip.compress(path.read_bytes()))  # Steps are then cut with memcpy.
    program = f"""
import logging, pathlib, zlib
import recfeed
from recfeed import Feature, StepLoader

logging.disable()
index = pathlib.Path({str(tmp_path / "index")!r})
schema = {SCHEMA!r} | {{"id": Feature("int64")}}
options = dict(offsets={{"steps/data": [-1, 0, 1]}}, on_error="skip", index_dir=index, threads=1)

def load():
    with StepLoader({str(path)!r}, 16, schema, **options) as loader:
        return sum(len(batch.steps) for batch in loader)

rows, [entry] = load(), index.glob("*.steps-*")
sound, remade = entry.read_bytes(), 0
for at in range(48, len(sound), 4):
    changed = bytearray(sound)
    changed[at + 3] ^= 0x7F
    changed[12:16] = zlib.crc32(changed[48:]).to_bytes(4, "little")
    entry.write_bytes(changed)
    assert load() == rows, at
    remade += entry.read_bytes() == sound
assert remade > 50
"""
    run_python(program)


def test_a_schema_that_fits_no_episode_is_told_of_during_the_pass(tmp_path, caplog, monkeypatch):
    path, told_after = write_episodes(tmp_path / "e.tfrecord", 40, steps=1), []
    monkeypatch.setattr(step_indexing, "_RUN_EPISODES", 4)
    original = step_indexing.StepIndexer._append

    def append(self, mapped):
        original(self, mapped)
        told_after.append(len(caplog.records))

    monkeypatch.setattr(step_indexing.StepIndexer, "_append", append)
    StepLoader(path, 7, SCHEMA).close()
    assert not caplog.records
    StepLoader(path, 7, {"steps/nubmer": Feature("int64")}).close()
    assert told_after[10:] == [0] * 3 + [1] * 7
    assert "none of the first 16 of 40 episodes" in caplog.text
    assert "'steps/nubmer' is missing" in caplog.text


def test_an_index_dir_that_cannot_be_written_costs_a_warning(tmp_path, caplog):
    write_episodes(tmp_path / "e.tfrecord", 6, shards=3)
    (tmp_path / "file").touch()
    loader = StepLoader(f"{tmp_path}/e.tfrecord@3", 7, SCHEMA, index_dir=tmp_path / "file/index")
    assert sorted(numbers(loader)) == list(range(60))
    assert "could not be kept" in caplog.text


def test_slices_of_one_shard_keep_their_own_entries(path, tmp_path, mapped):
    path.rename(tmp_path / "e-train.tfrecord")
    for split, wanted in [("train[:4]", range(40)), ("train[4:]", range(40, 60))] * 2:
        loader = StepLoader(tmp_path, 7, SCHEMA, split=split, index_dir=tmp_path / ".index")
        assert numbers(loader) == list(wanted)
    assert len(mapped) == 6


@pytest.mark.parametrize("kept", [False, True])
def test_a_changed_bit_in_an_unused_feature_costs_its_episode(path, tmp_path, kept):
    with recfeed.open(path) as dataset:
        offset = sum(len(dataset[i]) + 16 for i in range(2))
    flip(path, path.read_bytes().rindex(bytes([25]) * 100))
    for _ in range(1 + kept):
        loader = StepLoader(path, 7, SCHEMA, on_error="skip", index_dir=tmp_path / "index")
    assert numbers(loader) == [*range(20), *range(30, 60)]
    [error] = loader.errors
    assert isinstance(error, recfeed.CorruptRecordError)
    assert (
        str(error) == f"{path}, record 2, offset {offset}: the payload does not match its checksum"
    )


def test_an_episode_over_the_cap_is_a_bad_sample(tmp_path):
    payloads = [example({"steps/number": [*range(n)]}) for n in (2, 100, 1)]
    path, schema = write(tmp_path, "tfrecord", payloads), {"steps/number": Feature("int64")}
    loader = StepLoader(path, 7, schema, max_record_bytes=99, on_error="skip")
    assert numbers(loader) == [0, 1, 0]
    assert [(type(error), error.record) for error in loader.errors] == [(recfeed.LimitError, 1)]


@pytest.mark.parametrize("change", ["flip", "shrink"])
def test_a_file_that_changes_after_the_pass_is_not_read_on(path, change):
    loader = StepLoader(path, 7, SCHEMA, on_error="skip")
    copy = pickle.dumps(loader)
    flip(path, 500) if change == "flip" else os.truncate(path, 500)
    for read in (lambda: list(loader), lambda: list(pickle.loads(copy))):
        with pytest.raises(OSError, match="changed") as caught:
            read()
        assert (caught.value.errno, caught.value.filename) == (errno.ESTALE, str(path))


def test_a_pickle_carries_the_index(path, mapped):
    assert numbers(pickle.loads(pickle.dumps(StepLoader(path, 7, SCHEMA)))) == list(range(60))
    assert len(mapped) == 6


def test_a_dataset_stays_its_owners(path):
    with recfeed.open(path) as dataset:
        with StepLoader(dataset, 7, SCHEMA) as loader:
            assert numbers(loader) == list(range(60))
        assert len(list(dataset)) == 6
        loader = StepLoader(dataset, 7, SCHEMA)
    with pytest.raises(ValueError, match="closed"):
        iter(loader)


def test_a_state_fits_only_the_same_steps_in_the_same_order(path):
    def loader(schema=SCHEMA, **options):
        return StepLoader(path, 7, schema, shuffle=True, shuffle_window=3000, **options)

    state, history = loader().state_dict(), {"steps/data": [-1, 0]}
    loader(offsets=history).load_state_dict(state)
    for other in (loader({"steps/number": Feature("int64", (2,))}), recfeed.ExampleLoader(path, 7)):
        with pytest.raises(ValueError, match="other data"):
            other.load_state_dict(state)
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(ValueError, match="other data"):
        loader(offsets=history).load_state_dict(loader().state_dict())


def test_a_window_mixes_the_episodes_of_several_shards(tmp_path):
    write_episodes(tmp_path / "e.tfrecord", 80, shards=4, compression="gzip")
    loader = StepLoader(tmp_path, 64, SCHEMA, shuffle=True, shuffle_window=30_000)
    batches = list(loader)
    assert sorted(numbers(batches)) == list(range(800))
    assert set(batches[0].episodes // 20) == {0, 1, 2, 3}


def test_the_episodes_of_one_shard_are_mapped_in_parallel(path, monkeypatch):
    monkeypatch.setattr(step_indexing, "_RUN_EPISODES", 1)
    barrier, original = threading.Barrier(3, timeout=30), step_indexing.StepIndexer._map_runs

    def together(self, runs):
        barrier.wait()
        return original(self, runs)

    monkeypatch.setattr(step_indexing.StepIndexer, "_map_runs", together)
    assert numbers(StepLoader(path, 7, SCHEMA, threads=3)) == list(range(60))


def test_the_pass_can_be_interrupted(tmp_path, monkeypatch, mapped):
    def interrupt(self, maps):
        raise KeyboardInterrupt

    monkeypatch.setattr(step_indexing, "_RUN_EPISODES", 1)
    monkeypatch.setattr(step_indexing.StepIndexer, "_append", interrupt)
    with pytest.raises(KeyboardInterrupt):
        StepLoader(write_episodes(tmp_path / "e.tfrecord", 50), 7, SCHEMA, threads=2)
    assert len(mapped) <= 5
    assert not any(thread.is_alive() for thread in mapped)


def test_the_index_has_the_size_that_the_manual_states(tmp_path):
    def index_bytes(episodes, steps):
        path = write_episodes(tmp_path / "e.tfrecord", episodes, steps, size=1)
        schema = {"steps/data": Feature("bytes"), "steps/action": Feature("float32", (7,))}
        return StepLoader(path, 7, schema).stats.memory_bytes

    assert index_bytes(2, 1000) - index_bytes(2, 100) == 2 * 900 * 4
    assert index_bytes(3, 100) - index_bytes(2, 100) == 36 + 2 * 16 + 101 * 4


@pytest.mark.parametrize("name", ["large.tfrecord", "large.tfrecord.gz"])
def test_only_a_larger_limit_is_advised_for_an_episode_that_does_not_fit(tmp_path, name):
    path = write_episodes(tmp_path / name, 2, size=200_000)
    with pytest.raises(recfeed.LimitError, match=rf"{name}, record 0.*; raise memory_limit$"):
        StepLoader(path, 1, SCHEMA, memory_limit="3MiB")


def test_a_limit_that_is_too_small_for_the_index(tmp_path):
    with recfeed.Writer(tmp_path / "long.tfrecord") as writer:
        for _ in range(100):
            writer.write(recfeed.pack_example({"steps/number": np.arange(10_000)}))
    with pytest.raises(recfeed.LimitError, match=r"indexing the steps|memory_limit leaves"):
        StepLoader(
            tmp_path / "long.tfrecord", 1, {"steps/number": Feature("int64")}, memory_limit="3MiB"
        )


@pytest.mark.process
def test_large_episodes_stay_within_the_limit_and_only_their_rows_are_read(tmp_path):
    path = write_episodes(tmp_path / "e.tfrecord", 3, steps=100, size=120_000)
    flip(path, path.stat().st_size // 2)
    output = run_python(f"""
        import logging
        logging.disable()

        def bytes_read():
            with open("/proc/self/io") as file:
                return int(file.readline().split()[1])

        before = resident()
        schema = {{"steps/data": recfeed.Feature("bytes")}}
        options = dict(shuffle=True, threads=8, memory_limit="32MiB", on_error="skip")
        loader = recfeed.StepLoader({str(path)!r}, 8, schema, **options)
        start = bytes_read()
        used = sum(len(data) for batch in loader for data in batch["steps/data"])
        print(peak() - before, used, bytes_read() - start)
    """)
    growth, used, read = map(int, output.split())
    assert growth <= 32 << 20
    assert 200 * 120_000 < used <= read < 1.01 * used
