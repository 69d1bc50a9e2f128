"""Servers as they are: busy, several behind one name, capping ranges, and encoding content."""

import errno
import gzip
import pickle
import threading
import time
from email.utils import formatdate
from itertools import count

import pytest

import recfeed
from publishing import payloads, publish
from recfeed._storage import block_cache, storage

pytest.importorskip("fsspec")
pytest.importorskip("aiohttp")

LONG_AGO = formatdate(1e9, usegmt=True)


@pytest.fixture
def waits(monkeypatch):
    """The pauses between tries, which are noted and not made."""
    monkeypatch.setattr(storage, "pause", (noted := []).append)
    return noted


def refuse(server, *retry_afters):
    answers = iter(retry_afters)
    server.intercept = lambda _: (after := next(answers, None)) and (429, {"Retry-After": after})


def test_waits_that_the_server_asks_for_cost_no_try(server, waits, caplog):
    client = storage.Storage()
    file = client.stat(publish(server, [b"one"]) + "?HUSH")
    refuse(server, *["2"] * 6, "soon", "-1", LONG_AGO, formatdate(time.time() + 60, usegmt=True))
    assert len(client.fetch(file, 0, 4)) == 4
    assert waits == [2] * 6 + [0] * 3 + [pytest.approx(60, abs=20)]
    assert "as the server asks" in caplog.text
    assert "HUSH" not in caplog.text


@pytest.mark.parametrize(("after", "waited"), [("100", [100] * 3), ("9" * 400, [])])
def test_patience_has_an_end(server, waits, after, waited):
    client = storage.Storage()
    file = client.stat(publish(server, [b"one"]))
    refuse(server, *[after] * 9)
    with pytest.raises(OSError, match=r"wait over 300 s.*429"):
        client.fetch(file, 0, 4)
    assert waits == waited


def test_closing_ends_a_wait(server):
    cache, asked = block_cache.BlockCache(storage.Storage()), threading.Event()
    file = cache.open(publish(server, [b"one"]))
    server.intercept = lambda _: asked.set() or (503, {"Retry-After": "200"})
    threading.Thread(target=lambda: (asked.wait(20), cache.close())).start()
    with pytest.raises(ValueError, match="closed"):
        cache.read(file, 0, 4)


def test_ctrl_c_ends_the_waits_of_all_shards(server, monkeypatch):
    pause, all_wait = storage.pause, threading.Barrier(4, timeout=20)

    def interrupted(seconds):
        all_wait.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        pause(seconds)

    monkeypatch.setattr(storage, "pause", interrupted)
    asked = []
    server.intercept = lambda _: asked.append(1) or (503, {"Retry-After": "10"})
    with pytest.raises(KeyboardInterrupt):
        recfeed.open(f"{server.url}/train@4.rec")
    assert len(asked) == 4


@pytest.mark.parametrize("most", [1000, 100_000])
def test_a_server_may_cap_ranges(server, most):
    server.most_range, records = most, payloads(60, most // 10)
    assert list(recfeed.open(publish(server, records, index=True))) == records


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("modified", [{"Last-Modified": LONG_AGO}, {}])
def test_each_server_may_have_its_own_etag(server, caplog, modified, ranges):
    turns, records = count(), payloads(300, 3000)
    server.ranges = ranges
    server.more_headers = lambda: {"ETag": f'"{next(turns) % 7}"', **modified}
    data = recfeed.open(publish(server, records, index=True))
    assert (len(data), list(data)) == (300, records)
    assert list(pickle.loads(pickle.dumps(data))) == records
    assert ("new ETag" in caplog.text) == (not modified)
    assert "pickled" not in caplog.text


@pytest.mark.parametrize("sign", ["content", "time"])
def test_a_new_file_of_the_same_size_is_still_noticed(server, caplog, sign):
    records = payloads(300, 3000)
    server.more_headers = lambda: {"Last-Modified": LONG_AGO}
    data = recfeed.open(publish(server, records))
    pickled = pickle.dumps(data)
    if sign == "time":
        records[100:102] = records[101], records[100]
        server.more_headers = lambda: {"Last-Modified": formatdate(usegmt=True)}
    else:
        records.reverse()
    publish(server, records)
    with pytest.raises(OSError, match="replaced") as caught:
        list(data)
    assert caught.value.errno == errno.ESTALE
    assert list(pickle.loads(pickled)) == records
    assert "changed since it was pickled" in caplog.text


def test_data_and_side_files_stored_with_content_encoding(server):
    records = payloads(100, 3000)
    url = publish(server, records, index=True)
    for path in server.folder.iterdir():
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    server.more_headers = lambda: {"Content-Encoding": "gzip"}
    data = recfeed.open(url)
    assert (list(data), data.by_key(30)) == (records, records[30])
    (index := server.folder / "data.idx").write_bytes(index.read_bytes()[:-20])
    with pytest.raises(OSError, match=r"does not inflate.*data\.idx"):
        len(recfeed.open(url))


def test_an_index_that_cannot_be_seen_is_absent(server):
    url = publish(server, [b"one", b"two"], index=True)
    server.intercept = lambda request: None if request.path.endswith(".rec") else (403, {})
    assert len(recfeed.open(url)) == 2
