"""A reader that says which ranges it will read gets just those, fetched once and together."""

import random
import threading

import pytest

from recfeed._storage import block_cache, storage

pytest.importorskip("fsspec")
pytest.importorskip("aiohttp")

CONTENT = random.Random(0).randbytes(6 << 20)


@pytest.fixture
def cache():
    cache = block_cache.BlockCache(storage.Storage())
    yield cache
    cache.close()


@pytest.fixture
def file(server, cache):
    (server.folder / "a").write_bytes(CONTENT)
    file = cache.open(f"{server.url}/a")
    server.sent.clear()
    return file


def check(cache, file, start, end):
    while start < end:
        part = cache.read(file, start, min(end - start, 30_000))
        assert part == CONTENT[start : start + len(part)]
        start += len(part)


def scattered(file, count=30):
    return [(file.url, n * 200_000, n * 200_000 + 100_000) for n in range(count)][::-1]


@pytest.mark.parametrize("in_order", [True, False])
def test_just_the_ranges_are_fetched_within_the_limit(server, cache, file, monkeypatch, in_order):
    monkeypatch.setattr(block_cache, "_MOST_EXPECTED", 1_000_000)
    ranges = scattered(file)
    with cache.expect([("/a/local/file", 0, 9), *ranges]):
        for _, start, end in ranges if in_order else ranges[::-1]:
            check(cache, file, start, end)
            assert cache._state().expected.held <= 1_000_000
    assert not in_order or server.sent == [100_000] * 30
    assert cache._state().expected.held == 0


def test_the_requests_overlap(cache, file, monkeypatch):
    fetch, all_asked = storage.Storage.fetch, threading.Barrier(30, timeout=20)
    monkeypatch.setattr(storage.Storage, "fetch", lambda *a: (all_asked.wait(), fetch(*a))[1])
    with cache.expect(scattered(file)):
        for _, start, end in scattered(file):
            check(cache, file, start, end)


def test_neighbours_share_a_request_and_long_ranges_are_cut(server, cache, file):
    ranges = [(0, 10), (5, 20), (30, 40), (9, 9), (3 << 20, 9 << 20)]
    with cache.expect((file.url, *pair) for pair in ranges):
        for start, end in [*ranges, (0, 40)]:
            check(cache, file, start, min(end, file.size))
    assert sorted(server.sent) == [40, 3 << 19, 3 << 19]


def test_other_bytes_can_be_read_meanwhile(cache, file):
    with cache.expect([(file.url, 1000, 2000)]):
        check(cache, file, 0, 300_000)


def test_a_range_that_failed_is_asked_for_again(server, cache, file):
    server.faults = ["busy"] * 5
    with cache.expect([(file.url, 0, 100)]):
        with pytest.raises(OSError, match="503"):
            check(cache, file, 0, 100)
        check(cache, file, 0, 100)
