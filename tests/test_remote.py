import errno
import gzip
import os
import pickle
import random
import subprocess
import sys
import threading
import traceback

import pytest

import recfeed
from bench.file_server import FileServer
from framing import tile, write, write_images
from recfeed import _remote, _remote_cache

pytest.importorskip("fsspec")
pytest.importorskip("aiohttp")


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(_remote, "_RETRY_DELAYS", (0, 0, 0, 0))
    with FileServer(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def payloads(count, size):
    return [random.Random(i).randbytes(size + i % 7) for i in range(count)]


def publish(server, records, format="recordio", **options):
    return f"{server.url}/{write(server.folder, format, records, **options).name}"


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
    monkeypatch.setattr(_remote_cache, "_MOST_HELD", 6 << 20)
    monkeypatch.setattr(_remote_cache, "_MOST_AHEAD", 1 << 20)
    records = payloads(300, 10_000)
    data = recfeed.open([publish(server, records)] * 10)
    for i in range(300):
        assert all(data[300 * shard + i] == records[i] for shard in range(10))
        assert sum(trail.held for trail in data._cache._state().trails) <= 6 << 20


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
    monkeypatch.setattr(data._cache, "_state", interrupt)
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


def test_a_missing_extra_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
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
        loader._feed.data._cache.clear()
        server.faults = ["busy"] * 1000
        with pytest.raises(OSError, match="503"):
            list(loader)


def test_a_reply_must_show_where_it_ends(server):
    server.framing, url = "chunks", publish(server, [b"one"])
    assert list(recfeed.open(url)) == [b"one"]
    server.framing = "none"
    with pytest.raises(OSError, match="neither a length nor chunks"):
        recfeed.open(url)


def test_secrets_in_urls_are_not_shown(server, caplog):
    path = write(server.folder, "tfrecord", payloads(9, 100))
    path.write_bytes(path.read_bytes()[:-9])
    (server.folder / "empty").mkdir()
    server.token, root = "Basic bWU6SFVTSA==", server.url.replace("//", "//me:HUSH@")
    data = recfeed.open(f"{root}/{path.name}?key=HUSH", on_error="skip")
    assert len(list(data)) == 8
    shown = [repr(data), str(data.errors[0]), caplog.text]
    urls = [f"{root}/{name}" for name in ("no.rec?key=HUSH", "no/", "no*", "empty/", "x@3")]
    urls.append("http://me:HUSH@127.0.0.1:port/a.rec?key=HUSH")
    for faults in ([], ["busy"]):
        for url in urls:
            server.faults = faults * 100
            with pytest.raises((OSError, ValueError, recfeed.FormatError)) as caught:
                recfeed.open(url)
            shown += traceback.format_exception(caught.value)
    assert "HUSH" not in "".join(shown)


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
    loader._feed.data._cache.clear()
    monkeypatch.setattr(_remote.Storage, "fetch", silence)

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
    monkeypatch.setattr(_remote.HttpStore, "fetch", reset)
    with pytest.raises(OSError, match=r"Gave up.*\.idx"):
        len(data)


@pytest.mark.process
def test_open_replies_leave_an_exit_quiet(server):
    server.ranges = False
    script = "import recfeed, sys; data = recfeed.open(sys.argv[1])"
    command = [sys.executable, "-c", script, publish(server, payloads(300, 10_000))]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
