import errno
import gc
import gzip
import os
import pickle
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from itertools import islice
from unittest.mock import Mock

import pytest

import recfeed
import recfeed.compat.mxnet as mx
from framing import tile, write, write_images
from publishing import payloads, publish
from recfeed._datasets.dataset import files_of
from recfeed._loading.loader import job_of
from recfeed._storage import block_cache, storage

pytest.importorskip("fsspec")
http_store = pytest.importorskip("recfeed._storage.http_store")


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("compressed", [True, False])
def test_records_equal_the_local_ones(server, format, ranges, compressed):
    server.ranges, records = ranges, payloads(100, 3000)
    path = write(server.folder, format, records)
    if compressed:
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    with recfeed.open(f"{server.url}/{path.name}") as data:
        assert list(data) == records
        assert (len(data), data[90], data[3]) == (100, records[90], records[3])


@pytest.mark.parametrize(("ranges", "most"), [(True, 40), (False, 2)])
def test_a_pass_makes_few_requests(server, ranges, most):
    server.ranges, records = ranges, payloads(1000, 10_000)
    assert list(iter(recfeed.open(publish(server, records)))) == records
    assert len(server.sent) <= most


def test_an_index_is_trusted_and_random_reads_stay_small(server):
    records = payloads(2000, 2000)
    data = recfeed.open(publish(server, records, index=True))
    assert (len(data), data[1500], data.by_key(300)) == (2000, records[1500], records[300])
    assert sum(server.sent) < 1 << 20


def test_index_dir_saves_the_scan(server):
    url = publish(server, payloads(2000, 2000))
    assert len(recfeed.open(f"{url}?signature=1", index_dir=server.folder / "kept")) == 2000
    server.sent.clear()
    assert len(recfeed.open(f"{url}?signature=2", index_dir=server.folder / "kept")) == 2000
    assert sum(server.sent) < 1 << 20


def test_the_cache_is_bounded(server, monkeypatch):
    monkeypatch.setattr(block_cache, "_MOST_HELD", 6 << 20)
    monkeypatch.setattr(block_cache, "_MOST_AHEAD", 1 << 20)
    records = payloads(300, 10_000)
    data = recfeed.open([publish(server, records)] * 10)
    for i in range(300):
        assert all(data[300 * shard + i] == records[i] for shard in range(10))
        assert sum(stream.held for stream in files_of(data).cache._state().streams) <= 6 << 20


@pytest.mark.parametrize("fault", ["busy", "drop", "cut", "short"])
def test_passing_faults_are_retried(server, fault):
    records = payloads(300, 3000)
    url = publish(server, records)
    server.faults = [fault, "", fault, "", "", fault, fault]
    assert list(recfeed.open(url)) == records


@pytest.mark.parametrize("fault", ["busy", "drop", "cut", "short"])
def test_lasting_faults_are_neither_damage_nor_the_end(server, fault):
    records, found = payloads(300, 3000), []
    data = recfeed.open(publish(server, records), on_error="skip")
    server.faults, stream = [fault] * 1000, iter(data)
    with pytest.raises(OSError, match="Gave up after 5 tries"):
        found.extend(stream)
    server.faults = []
    assert (found + list(stream), data.errors) == (records, [])


def test_a_replaced_file_is_noticed(server):
    data = recfeed.open(publish(server, payloads(300, 3000)))
    publish(server, payloads(301, 3000))
    with pytest.raises(OSError, match="replaced") as caught:
        list(data)
    assert caught.value.errno == errno.ESTALE


def test_an_interrupt_passes_through_the_core(server, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    data = recfeed.open(publish(server, payloads(3, 10)), on_error="skip")
    monkeypatch.setattr(files_of(data).cache, "_state", interrupt)
    with pytest.raises(KeyboardInterrupt):
        list(data)


def test_names_for_many_files(server):
    records = payloads(6, 10)
    for i in range(3):
        publish(server, records[2 * i :][:2], name=f"train-{i:05}-of-00003", index=True)
    for name in ("train@3.rec", "train*", ""):
        assert list(recfeed.open(f"{server.url}/{name}")) == records


def test_empty_missing_and_forbidden_files(server):
    assert list(recfeed.open(publish(server, [], name="empty"))) == []
    with pytest.raises(FileNotFoundError):
        recfeed.open(f"{server.url}/absent.rec")
    server.token, url = "secret", publish(server, [b"one"])
    with pytest.raises(PermissionError):
        recfeed.open(url)
    data = recfeed.open(url, storage_options={"headers": {"Authorization": "secret"}})
    assert list(pickle.loads(pickle.dumps(data))) == [b"one"]


@pytest.mark.process
def test_both_sides_of_a_fork_read_on(server):
    records = payloads(300, 3000)
    data = recfeed.open(publish(server, records))
    if not (child := os.fork()):
        try:
            os._exit(list(data) != records)
        finally:
            os._exit(2)
    assert list(data) == records
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("ending", ["closed", "collected"])
def test_a_few_threads_fetch_all_blocks_and_end_with_the_dataset(server, monkeypatch, ending):
    fetch, threads = storage.Storage.fetch, set()

    def noting_the_thread(*arguments):
        threads.add(threading.current_thread())
        return fetch(*arguments)

    monkeypatch.setattr(storage.Storage, "fetch", noting_the_thread)
    records = payloads(300, 3000)
    data = recfeed.open([publish(server, records)] * 10)
    assert list(iter(data)) == records * 10
    assert 1 <= len(threads) <= min(32, len(server.sent) // 2)
    if ending == "closed":
        data.close()
    else:
        del data
        gc.collect()
    for thread in threads:
        thread.join(10)  # Less than aiohttp keeps an idle connection, which must not hold them.
        assert not thread.is_alive()


def test_a_closed_cache_makes_no_more_requests(server):
    cache = block_cache.BlockCache(storage.Storage())
    file = cache.open(publish(server, [b"one"]))
    cache.close()
    with pytest.raises(ValueError, match="closed"):
        cache.read(file, 0, 1)


@pytest.mark.process
def test_exit_does_not_wait_for_a_silent_server(server):
    script = """if True:
        import sys, threading, recfeed
        from recfeed._storage.storage import Storage
        data, asked = recfeed.open(sys.argv[1]), threading.Event()
        Storage.fetch = lambda *arguments: (asked.set(), threading.Event().wait())
        threading.Thread(target=list, args=[data], daemon=True).start()
        assert asked.wait(20)"""
    command = [sys.executable, "-c", script, publish(server, payloads(300, 10_000))]
    assert subprocess.run(command, capture_output=True, check=True, timeout=60).stderr == b""


def test_a_missing_extra_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec.asyn", None)
    monkeypatch.delitem(sys.modules, http_store.__name__)
    with pytest.raises(ImportError, match="pip install fsspec"):
        recfeed.open(f"{server.url}/data.rec")


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("ranges", [True, False])
def test_a_loader_sees_each_image_once(server, format, shuffle, ranges):
    server.ranges = ranges
    url = f"{server.url}/{write_images(server.folder, format, list(map(tile, range(50)))).name}"
    with recfeed.ImageLoader(url, batch_size=8, shuffle=shuffle, shuffle_window=2000) as loader:
        rows = [
            (label, image.max()) for batch in loader for image, label in zip(*batch, strict=True)
        ]
    assert sorted(rows) == [(i, i) for i in range(50)]


def test_shuffled_shards_are_fetched_once_an_epoch(server):
    records = [recfeed.pack_example({"n": n, "padding": bytes(100_000)}) for n in range(300)]
    url = publish(server, records, "tfrecord", index=True)
    path = server.folder / url.rpartition("/")[2]
    schema = {"n": recfeed.Feature("int64")}
    with recfeed.ExampleLoader([url] * 8, 100, schema, shuffle=True) as loader:
        for _ in range(2):
            server.sent.clear()
            batches = list(loader)
            assert sum(server.sent) <= 1.02 * 8 * path.stat().st_size
            assert all((batch["n"] == batch.indices % 300).all() for batch in batches)


def test_a_loader_counts_the_read_ahead_and_raises_faults(server):
    images = [tile(0) + bytes(100_000)] * 100
    url = f"{server.url}/{write_images(server.folder, 'recordio', images).name}"
    with pytest.raises(recfeed.LimitError, match="remote"):
        recfeed.ImageLoader(url, batch_size=8, memory_limit="8MiB")
    with recfeed.ImageLoader(url, batch_size=8, on_error="skip") as loader:
        job_of(loader).records.cache.clear()
        server.faults = ["busy"] * 1000
        with pytest.raises(OSError, match="503"):
            list(loader)


def test_a_reply_must_show_where_it_ends(server):
    server.framing, url = "chunks", publish(server, [b"one"])
    assert list(recfeed.open(url)) == [b"one"]
    server.framing = "none"
    with pytest.raises(OSError, match="neither a length nor chunks"):
        recfeed.open(url)


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("policy", ["raise", "skip"])
def test_examples_go_on_where_an_outage_stopped_them(server, compressed, policy):
    records = [recfeed.pack_example({"n": n, "x": x}) for n, x in enumerate(payloads(100, 9000))]
    with recfeed.Writer(
        server.folder / "a.tfrecord", compression="gzip" if compressed else None
    ) as writer:
        for record in records:
            writer.write(record)
    data = recfeed.open([f"{server.url}/a.tfrecord"] * 5, on_error=policy)
    stream, found = data.examples(), []
    for _ in range(4):
        files_of(data).cache.clear()
        server.faults = ["busy"] * 1000
        for _ in range(2):
            with pytest.raises(OSError, match="503"):
                found.extend(stream)
        server.faults = []
        found.extend(islice(stream, 20))
    assert [example["n"].item() for example in (*found, *stream)] == [*range(100)] * 5


@pytest.mark.parametrize("failure", [MemoryError, KeyboardInterrupt])
def test_a_record_whose_parsing_was_interrupted_is_tried_again(server, failure):
    parse = Mock(side_effect=["a", failure, "b", "c"])
    stream = recfeed.open(publish(server, [b"a", b"b", b"c"]))._parsed(parse)
    assert next(stream) == "a"
    with pytest.raises(failure):
        next(stream)
    assert list(stream) == ["b", "c"]
    assert [call.args[0] for call in parse.call_args_list] == [b"a", b"b", b"b", b"c"]


def test_the_mxnet_drop_in_reads_urls_and_loses_no_batch_to_an_outage(server):
    url = f"{server.url}/{write_images(server.folder, 'recordio', list(map(tile, range(6)))).name}"
    assert [label for _, label in mx.gluon.data.vision.ImageRecordDataset(url)] == [*range(6)]
    iterator = mx.io.ImageRecordIter(path_imgrec=url, data_shape=(3, 8, 8), batch_size=4)
    iterator._batches._files.cache.clear()
    server.faults = ["busy"] * 1000
    for _ in range(3):
        with pytest.raises(mx.MXNetError, match="503"):
            iterator.next()
    server.faults = []
    batches = [(batch.label[0].tolist(), batch.pad) for batch in iterator]
    assert batches == [([0, 1, 2, 3], 0), ([4, 5, 0, 1], 2)]


def test_a_random_read_fetches_one_small_block(server):
    records = payloads(2000, 2000)
    data = recfeed.open(publish(server, records, index=True))
    len(data)
    files_of(data).cache.clear()
    server.sent.clear()
    assert (data[1000], server.sent) == (records[1000], [64 << 10])


def test_a_signed_url_has_no_index_beside_it(server):
    url = publish(server, [b"one"], index=True)
    assert recfeed.open(url).by_key(0) == b"one"
    with pytest.raises(KeyError, match="has none"):
        recfeed.open(f"{url}?signature=1").by_key(0)


def test_an_index_that_leaves_out_a_record_is_an_error_there(server):
    records = payloads(100, 3000)  # A smaller file would be checked whole.
    url, index = publish(server, records, index=True), server.folder / "data.idx"
    lines = index.read_text().splitlines(keepends=True)
    index.write_text("".join(lines[:10] + lines[11:]))
    data = recfeed.open(url)
    assert data[8] == records[8]
    with pytest.raises(recfeed.FormatError, match="index"):
        data[9]


@pytest.mark.parametrize(("status", "tries"), [(408, 5), (429, 5), (500, 5), (400, 1), (401, 1)])
def test_which_statuses_are_retried(server, monkeypatch, status, tries):
    send = BaseHTTPRequestHandler.send_error
    monkeypatch.setattr(BaseHTTPRequestHandler, "send_error", lambda self, _: send(self, status))
    server.faults = ["busy"] * 10
    with pytest.raises(OSError, match=f"HTTP {status}"):
        recfeed.open(f"{server.url}/data.rec")
    assert len(server.faults) == 10 - tries


def test_silence_is_retried_and_then_an_error(server, monkeypatch):
    monkeypatch.setattr(http_store, "_SILENCE_SECONDS", 0.01)
    released = threading.Event()
    monkeypatch.setattr(server.RequestHandlerClass, "do_GET", lambda self: released.wait(20))
    with pytest.raises(OSError, match="Gave up after 5 tries"):
        recfeed.open(f"{server.url}/data.rec")
    released.set()


def test_close_does_not_wait_for_a_silent_server(server, monkeypatch):
    asked, released, answered = threading.Event(), threading.Event(), threading.Event()

    def silence(*arguments):
        asked.set()
        released.wait(20)
        answered.set()
        raise PermissionError

    url = f"{server.url}/{write_images(server.folder, 'recordio', [tile(0)] * 9).name}"
    loader = recfeed.ImageLoader(url, batch_size=8)
    batches = iter(loader)
    job_of(loader).records.cache.clear()
    monkeypatch.setattr(storage.Storage, "fetch", silence)

    def consume():
        with pytest.raises(ValueError, match="closed"):
            next(batches)

    (consumer := threading.Thread(target=consume)).start()
    assert asked.wait(20)
    loader.close()
    consumer.join()
    assert not answered.is_set()
    released.set()


@pytest.mark.parametrize("name", ["", "*.rec"])
def test_a_forbidden_listing_is_not_retried(server, name):
    server.token, server.faults = "secret", [""] * 5
    with pytest.raises(PermissionError):
        recfeed.open(f"{server.url}/{name}")
    assert len(server.faults) == 4


def test_a_fault_on_the_index_is_not_blamed_on_the_data(server, monkeypatch):
    def reset(*arguments):
        raise ConnectionResetError

    data = recfeed.open(publish(server, [b"one"], index=True))
    monkeypatch.setattr(http_store.HttpStore, "fetch", reset)
    with pytest.raises(OSError, match=r"Gave up.*\.idx"):
        len(data)


@pytest.mark.process
def test_open_replies_leave_an_exit_quiet(server):
    server.ranges = False
    script = "import recfeed, sys; data = recfeed.open(sys.argv[1])"
    command = [sys.executable, "-c", script, publish(server, payloads(300, 10_000))]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
