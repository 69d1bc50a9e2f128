"""The requests that opening many remote shards costs."""

import pytest

import recfeed
from framing import write
from recfeed._storage.storage import Storage

SHARDS = 32


def write_shards(server, format, record_bytes):
    payloads = [bytes(record_bytes + n) for n in range(8)]
    model = write(server.folder, format, payloads, index=True)
    for n in range(SHARDS):
        for path in (model, model.with_suffix(".idx")):
            path.with_stem(f"s{n:02}").hardlink_to(path)
    return [f"{server.url}/s{n:02}{model.suffix}" for n in range(SHARDS)]


@pytest.fixture
def requests(monkeypatch):
    urls, original = [], Storage._request

    def request(self, url, *more):
        urls.append(url)
        return original(self, url, *more)

    monkeypatch.setattr(Storage, "_request", request)
    return urls


@pytest.mark.parametrize("record_bytes", [1000, 50_000])
def test_a_shard_costs_a_few_requests(server, format, requests, caplog, record_bytes):
    assert len(recfeed.open(write_shards(server, format, record_bytes))) == 8 * SHARDS
    # A TFRecord file's .idx might be that of a RecordIO file beside it, which takes one more.
    each = 6 + (format == "tfrecord")
    assert len(requests) <= each * SHARDS + 8
    assert not caplog.records


@pytest.mark.parametrize("record_bytes", [1000, 50_000])
def test_one_stale_index_and_one_of_another_name(server, format, caplog, record_bytes):
    urls = write_shards(server, format, record_bytes)
    stale = server.folder / "s05.idx"
    lines = stale.read_text().splitlines(keepends=True)
    stale.unlink()
    stale.write_text("".join(lines[:-1]))
    other = server.folder / (urls[9].rpartition("/")[2] + ".idx")
    (server.folder / "s09.idx").rename(other)
    dataset = recfeed.open(urls)
    assert (len(dataset), len(caplog.records)) == (8 * SHARDS, 1)
    assert "s05.idx does not match" in caplog.text
    assert dataset._files.index()[9].index_file == urls[9] + ".idx"
