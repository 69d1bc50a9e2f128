"""Stands for the compression header that was taken for a length."""

import contextlib
import gzip
import os
import random
import re
import zlib

import pytest

import framing
import recfeed
from framing import tile, write, write_images
from recfeed import ImageLoader
from recfeed import transforms as T

PAYLOADS = [random.Random(i).randbytes(i * 997 % 5000) * 3 for i in range(90)] + [b"\7" * 700_000]
PACKERS = {"gzip": gzip.compress, "zlib": zlib.compress}


def compress(path, pack=gzip.compress):
    path.write_bytes(pack(path.read_bytes()))
    return path


@pytest.mark.parametrize("compression", PACKERS)
def test_compression_is_told_by_content(tmp_path, format, compression):
    dataset = recfeed.open(compress(write(tmp_path, format, PAYLOADS), PACKERS[compression]))
    assert (dataset.format, dataset.compression) == (format, compression)
    assert list(dataset) == PAYLOADS
    assert [dataset[i] for i in (50, 3, 3, 90, 0)] == [PAYLOADS[i] for i in (50, 3, 3, 90, 0)]


@pytest.mark.parametrize("compression", PACKERS)
def test_members_are_joined_even_inside_a_record(tmp_path, compression):
    def pack(data):
        pieces = [data[:5], b"", data[5:30_000], data[30_000:]]
        return b"".join(map(PACKERS[compression], pieces)) + bytes(1000)

    assert list(recfeed.open(compress(write(tmp_path, "tfrecord", PAYLOADS), pack))) == PAYLOADS


@pytest.mark.parametrize("size", [0x8B1F, 0x9C78, 0x088B1F])
def test_a_plain_file_that_looks_compressed(tmp_path, size):
    dataset = recfeed.open(write(tmp_path, "tfrecord", [b"x" * size, b"y"]))
    assert (dataset.compression, list(dataset)) == (None, [b"x" * size, b"y"])


def test_nothing_compressed_is_no_records(tmp_path):
    dataset = recfeed.open(compress(write(tmp_path, "tfrecord", [])))
    assert (dataset.compression, len(dataset), list(dataset)) == ("gzip", 0, [])


@pytest.mark.parametrize("cut", [3, 8, 20, 30_000])
def test_a_cut_stream_is_never_a_silent_end(tmp_path, format, cut):
    path = compress(write(tmp_path, format, PAYLOADS), lambda data: gzip.compress(data)[:-cut])
    dataset = recfeed.open(path, on_error="skip")
    payloads = list(dataset)
    assert len(payloads) > 50
    assert payloads == PAYLOADS[: len(payloads)]
    (error,) = dataset.errors
    assert "cut short" in str(error)
    assert len(dataset) == len(payloads) + 1
    with pytest.raises(recfeed.CorruptRecordError, match="cut short"):
        dataset[-1]


@pytest.fixture
def shards(tmp_path):
    """Four shards, of which one is plain and one is empty."""
    paths, first = [], 0
    for number, count in enumerate([70, 0, 25, 105]):
        labels = range(first, first := first + count)
        images = [tile(label) for label in labels]
        paths.append(write_images(tmp_path, "tfrecord", images, labels, name=f"part{number}"))
    return [path if number == 2 else compress(path) for number, path in enumerate(paths)]


def labels_of(loader):
    found = []
    for batch in loader:
        assert (batch.indices == batch.labels).all()
        assert (batch.images[:, 0, 0, 0] == batch.labels).all()
        found += batch.labels.tolist()
    return found


@pytest.mark.parametrize("window", [1, 3000, 20_000, "64MiB"])
def test_a_window_shuffles_each_record_once(shards, window):
    def loader(**options):
        return ImageLoader(shards, shuffle=True, shuffle_window=window, **options)

    first = labels_of(same := loader(batch_size=16))
    assert sorted(first) == list(range(200)) != first
    assert any(labels_of(same) != first for _ in range(4))
    assert labels_of(loader(batch_size=7, threads=5, memory_limit="4MiB")) == first
    assert labels_of(loader(batch_size=16, drop_last=True)) == first[:192]


@pytest.mark.parametrize("window", [1, 3000, "64MiB"])
@pytest.mark.parametrize("indices", [[150, 3, 3, 80, 199, 0], [3, 3, 80, 150], range(60, 120)])
def test_indices_over_compressed_shards(shards, indices, window):
    options = {"batch_size": 4, "indices": indices, "shuffle_window": window}
    assert labels_of(ImageLoader(shards, **options)) == list(indices)
    assert sorted(labels_of(ImageLoader(shards, shuffle=True, **options))) == sorted(indices)


def test_file_order_needs_no_counting_pass(shards):
    dataset = recfeed.open(shards)
    assert labels_of(ImageLoader(dataset, 16)) == list(range(200))
    assert labels_of(ImageLoader(dataset, 16, drop_last=True)) == list(range(192))
    assert not dataset._files.is_indexed


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_new_transform_takes_up_where_the_last_left_off(shards, shuffle):
    options = {"shuffle": shuffle, "shuffle_window": 9000}
    loader = ImageLoader(shards, 48, **options)
    batches = iter(loader)
    next(batches), next(batches)
    loader.transform = T.Resize(20)
    assert labels_of(batches) == labels_of(ImageLoader(shards, 48, **options))[96:]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("policy", "rows"), [("skip", 9), ("mask", 11), ("replace", 11)])
def test_policies_hold_for_compressed_records(tmp_path, shuffle, policy, rows):
    frames = [framing.tfrecord(framing.image_payload("tfrecord", i, tile(i))) for i in range(10)]
    frames[4] = frames[4][:-1] + bytes([frames[4][-1] ^ 1])
    path = tmp_path / "data"
    path.write_bytes(gzip.compress(b"".join(frames))[:-4])
    loader = ImageLoader(path, 4, shuffle=shuffle, on_error=policy)
    batches = list(loader)
    assert sum(len(batch.labels) for batch in batches) == rows
    valid = {label for batch in batches for label in batch.labels[batch.valid].tolist()}
    assert valid == set(range(10)) - {4}
    assert sorted(error.record for error in loader.errors) == [4, 10]


def test_index_dir_saves_the_counting_pass_until_the_data_changes(tmp_path, monkeypatch):
    path, cache = compress(write(tmp_path, "tfrecord", PAYLOADS)), tmp_path / "made/here"
    assert len(recfeed.open(path, index_dir=cache)) == len(PAYLOADS)
    with monkeypatch.context() as patch:
        patch.delattr(recfeed._datasets.indexing.Indexer, "_scan")
        assert recfeed.open(path, index_dir=cache)[17] == PAYLOADS[17]

    (kept,) = cache.iterdir()
    for damaged in (b"", kept.read_bytes()[:-8], kept.read_bytes()[:-1] + b"\1"):
        kept.write_bytes(damaged)
        assert recfeed.open(path, index_dir=cache)[-1] == PAYLOADS[-1]


def test_index_dir_notices_other_data_of_the_same_size_and_time(tmp_path):
    for payloads in ([b"x" * 20], [b"ab", b"cd"]):
        path = write(tmp_path, "tfrecord", payloads)
        os.utime(path, (1, 1))
        assert len(recfeed.open(path, index_dir=tmp_path / "cache")) == len(payloads)


def test_index_dir_has_a_file_for_each_shard_and_minds_its_time(shards, tmp_path):
    def entries():
        assert len(recfeed.open(shards, index_dir=tmp_path / "cache")) == 200
        return {path.read_bytes() for path in (tmp_path / "cache").iterdir()}

    before = entries()
    os.utime(shards[0], (1, 1))
    assert (len(before), len(entries() - before)) == (4, 1)


def bytes_read():
    with open("/proc/self/io") as file:
        return int(file.readline().split()[1])


def test_how_often_each_use_inflates(tmp_path):
    rows = [framing.example({"bulk": random.Random(i).randbytes(4000)}) for i in range(1000)]
    path = compress(write(tmp_path, "recordio", rows), lambda data: gzip.compress(data, 0))
    dataset = recfeed.open(path)
    schema = {"bulk": recfeed.Feature("bytes")}
    in_order = recfeed.ExampleLoader(dataset, 50, schema)

    def inflations(use):
        before = bytes_read()
        use()
        return round((bytes_read() - before) / path.stat().st_size)

    assert inflations(lambda: sum(1 for _ in dataset)) == 1
    assert inflations(lambda: sum(1 for _ in in_order)) == 1
    assert inflations(lambda: (len(dataset), len(dataset))) == 1
    assert inflations(lambda: [dataset[i] for i in (10, 500, 999)]) == 1
    assert inflations(lambda: [dataset[i] for i in (900, 800)]) == 2
    shuffled = recfeed.ExampleLoader(dataset, 50, schema, shuffle=True, shuffle_window="1MiB")
    assert inflations(lambda: sum(1 for _ in shuffled)) == 1


def inflatable(packed):
    """All that zlib makes of one member before it fails."""
    inflater, pieces = zlib.decompressobj(47), []
    with contextlib.suppress(zlib.error):
        for at in range(0, len(packed), 16):
            pieces.append(inflater.decompress(packed[at : at + 16]))
    return b"".join(pieces)


@pytest.mark.parametrize("compression", PACKERS)
def test_a_damaged_block_header_gives_no_more_than_zlib_does(tmp_path, compression):
    """RecordIO has no checksum to catch what an inflater makes of an incomplete Huffman code."""
    payloads = [bytes(random.Random(i).choices(range(65, 99), k=92)) for i in range(400)]
    path = write(tmp_path, "recordio", payloads)
    data, packer = path.read_bytes(), zlib.compressobj(wbits=31 if compression == "gzip" else 15)
    first = packer.compress(data[:20_000]) + packer.flush(zlib.Z_SYNC_FLUSH)
    packed = first + packer.compress(data[20_000:]) + packer.flush()
    refused = 0
    for bit in range(8 * len(first), 8 * len(first) + 300):
        damaged = bytearray(packed)
        damaged[bit // 8] ^= 1 << bit % 8
        if inflatable(damaged) != data[:20_000]:
            continue
        refused += 1
        (path := tmp_path / f"flipped{bit}").write_bytes(damaged)
        with recfeed.open(path, on_error="skip") as dataset:
            assert list(dataset) == payloads[:200]
            (error,) = dataset.errors
        assert "the compressed stream cannot be read" in str(error)
    assert refused > 150


def test_long_blocks_are_inflated_within_the_least_memory_that_the_plan_accepts(tmp_path):
    sizes = [100, 60_000, 131_000, 140_000, 131_000, 100] * 3
    values = [bytes(random.Random(size).choices(range(40), k=size)) for size in sizes]
    path = compress(write(tmp_path, "tfrecord", [framing.example({"v": v}) for v in values]))

    def read(limit, **options):
        schema = {"v": recfeed.Feature("bytes")}
        loader = recfeed.ExampleLoader(path, 1, schema, memory_limit=limit, **options)
        return sorted(batch["v"][0] for batch in loader)

    for options in {}, {"shuffle": True, "shuffle_window": 1}:
        with pytest.raises(recfeed.LimitError, match="this loader needs") as refusal:
            read("1MiB", **options)
        least = int(re.search(r"needs (\d+)", str(refusal.value))[1])
        assert read(least, **options) == sorted(values)
