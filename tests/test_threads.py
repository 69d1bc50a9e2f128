"""Several threads on one object. These run on every Python, and bite hardest with no GIL."""

import gzip
import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import chain

import numpy as np
import pytest

import recfeed
import tars
from contract import serving
from framing import example, tfrecord, tile, write, write_images
from pictures import encode, scene
from recfeed import transforms as T
from recfeed._base.fork import ForkSafeLock
from recfeed._datasets.dataset import files_of
from recfeed._loading.windows import filling
from recfeed._native import parse_example
from recfeed.compat.mxnet.recordio import MXIndexedRecordIO
from recfeed.compat.tfrecord.reader import tfrecord_loader

THREADS, COUNT = 4, 2000
SOURCES = ["plain", "gzip", "tar", "remote"]


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def together(*calls):
    """The results of the calls, which start at once on a thread each."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def on_each_thread(call):
    return together(*(lambda number=number: call(number) for number in range(THREADS)))


def numbered(number):
    return example({"n": [number] * 8})


def number_of(item):
    [first] = {int(value) for value in item["n"]}
    return first


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Where each of SOURCES is, and its payloads."""
    folder = tmp_path_factory.mktemp("threads")
    payloads = list(map(numbered, range(COUNT)))
    plain = write(folder, "tfrecord", payloads)
    (folder / "data.gz").write_bytes(gzip.compress(plain.read_bytes()))
    samples = [tars.sample(f"s{number}", {"n": b"%d" % number}) for number in range(COUNT)]
    (folder / "data.tar").write_bytes(tars.archive(samples))
    with serving(folder) as server:
        yield {
            "plain": (plain, payloads),
            "gzip": (folder / "data.gz", payloads),
            "tar": (folder / "data.tar", samples),
            "remote": (f"{server.url}/{plain.name}", payloads),
        }


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_importing_recfeed_leaves_the_gil_off():
    code = "import sys, recfeed, recfeed._cli; sys.exit(sys._is_gil_enabled())"
    unforced = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    assert subprocess.run([sys.executable, "-c", code], env=unforced).returncode == 0


@pytest.mark.parametrize("source", SOURCES)
def test_threads_index_and_iterate_one_dataset(stored, source):
    path, payloads = stored[source]

    def read(number):
        positions = range(number, COUNT, 7)
        assert [dataset[position] for position in positions] == payloads[number::7]
        items = list(dataset.examples())
        return list(dataset), list(map(number_of, items))

    with recfeed.open(path) as dataset:
        assert on_each_thread(read) == [(payloads, list(range(COUNT)))] * THREADS


@pytest.mark.parametrize("source", SOURCES)
def test_threads_that_read_a_closing_dataset_get_the_right_record_or_an_error(stored, source):
    path, payloads = stored[source]

    def index():
        for position in range(0, COUNT, 3):
            assert dataset[position] == payloads[position]

    def iterate():
        assert list(dataset) == payloads

    def until_closed(read):
        with pytest.raises(ValueError, match="closed"):  # noqa: PT012
            while True:
                read()

    def close():
        time.sleep(delay / 2000)
        dataset.close()

    for delay in range(10):  # noqa: B007
        dataset = recfeed.open(path)
        together(lambda: until_closed(index), lambda: until_closed(iterate), close, close)


def test_threads_open_an_unpickled_copy_once(stored):
    path, payloads = stored["plain"]
    with recfeed.open(path) as dataset:
        pickled = pickle.dumps(files_of(dataset))
    for _ in range(20):
        records = pickle.loads(pickled)
        seen = on_each_thread(lambda number, it=records: (it.source, it.read(number)))
        assert seen == [(records.source, payload) for payload in payloads[:THREADS]]


def test_threads_count_every_fault_of_one_dataset(tmp_path, caplog):
    dataset = recfeed.open(write(tmp_path, "tfrecord", [b"\xff"] * 600), on_error="skip")
    assert on_each_thread(lambda _: list(dataset.examples())) == [[]] * THREADS
    assert (len(dataset.errors), dataset._faults.count) == (1000, 600 * THREADS)
    assert len(caplog.records) == 1


@pytest.fixture(params=["records", "examples", "shards", "sliced split", "tfrecord package"])
def numbers(request, stored, tmp_path):
    """An iterator over the numbers up to COUNT, and how to get the number of an item."""
    path, payloads = stored["plain"]
    if request.param == "examples":
        return recfeed.open(path).examples(), number_of
    if request.param == "tfrecord package":
        return tfrecord_loader(str(path), None, {"n": "int"}), number_of
    number_of_payload = {payload: number for number, payload in enumerate(payloads)}.get
    if request.param == "records":
        return iter(recfeed.open(path)), number_of_payload
    is_sliced = request.param == "sliced split"
    held = [*payloads, *payloads[:50]] if is_sliced else payloads
    shards = np.array_split(range(len(held)), 99)
    for shard, positions in enumerate(shards):
        name = f"set-train.tfrecord-{shard:05}-of-{len(shards):05}"
        (tmp_path / name).write_bytes(b"".join(tfrecord(held[at]) for at in positions))
    split = f"train[:{COUNT}]" if is_sliced else None
    return iter(recfeed.open(tmp_path, split=split)), number_of_payload


def test_threads_that_share_an_iterator_are_refused_and_lose_nothing(numbers):
    items, number_of = numbers

    def drain(_):
        taken = []
        while True:
            try:
                taken.extend(items)
            except ValueError as refusal:
                if "in use by another thread" not in str(refusal):
                    raise
                time.sleep(0)
            else:
                return taken

    assert sorted(map(number_of, chain(*on_each_thread(drain)))) == list(range(COUNT))


@pytest.mark.parametrize("split", [None, "train[:3]"])
@pytest.mark.parametrize("fault", ["damage", "no Example"])
def test_a_second_thread_is_refused_while_the_first_reports_a_fault(
    tmp_path, monkeypatch, split, fault
):
    bad = tfrecord(b"\xff") if fault == "no Example" else tfrecord(numbered(0))[:-4] + bytes(4)
    sound = b"".join(tfrecord(numbered(number)) for number in (1, 2))
    (tmp_path / "set-train.tfrecord-00000-of-00001").write_bytes(bad + sound)
    dataset = recfeed.open(tmp_path, split=split, on_error="skip")
    items = dataset.examples() if fault == "no Example" else iter(dataset)

    def intrude(*_):
        with pytest.raises(ValueError, match="in use by another thread"):
            together(lambda: next(items))
        refusals.append(1)

    refusals = []
    monkeypatch.setattr(dataset._faults, "pass_over", intrude)
    assert (len(list(items)), len(refusals)) == (2, 1)


def test_threads_parse_their_own_numbers():
    def parse(number):
        payload = example({"integers": [number] * 100, "floats": [number + 0.5] * 100})
        parsed = [parse_example(payload, 100) for _ in range(2000)]
        return [{*np.unique([each[key] for each in parsed])} for key in ("integers", "floats")]

    assert on_each_thread(parse) == [[{number}, {number + 0.5}] for number in range(THREADS)]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_threads_decode_their_own_images(kind):
    files = [encode(scene(8 + number, 9), kind) for number in range(THREADS)]
    expected = [{recfeed.decode_image(file).tobytes()} for file in files]
    rounds = range(20 if kind == "TIFF" else 500)
    assert on_each_thread(lambda n: {recfeed.decode_image(files[n]).tobytes() for _ in rounds}) == (
        expected
    )


@pytest.fixture
def tiles(tmp_path):
    return write_images(tmp_path, "tfrecord", list(map(tile, range(48))))


def test_threads_drop_batches_while_their_loader_closes(tiles):
    """Batches of this size are lent, and go back to the pipeline from whoever drops them."""

    def drop(batches):
        while batches:
            batch = batches.pop()
            assert (batch.images[:, 0, -1, -1] == batch.labels).all()

    for _ in range(30):
        loader = recfeed.ImageLoader(tiles, 2, T.Resize(220), threads=2)
        batches = iter(loader)
        shares = [[next(batches) for _ in range(4)] for _ in range(2)]
        together(*(lambda s=s: drop(s) for s in shares), loader.close, loader.close)


def test_threads_ask_for_stats_while_passes_start_and_end(tiles):
    loader, done = recfeed.ImageLoader(tiles, 24, threads=1), threading.Event()

    def train():
        with ExitStack() as stack:
            stack.callback(done.set)
            return sum(len(batch.labels) for _ in range(30) for batch in loader)

    def watch():
        places = []
        while not done.is_set():
            assert loader.stats.memory_bytes <= loader.stats.memory_limit
            state = loader.state_dict()
            places.append((state["epoch"], state["position"]))
        assert places == sorted(places)

    assert together(train, watch)[0] == loader.stats.samples == 30 * 48


def test_of_passes_that_threads_start_at_once_only_one_goes_on(tiles):
    loader = recfeed.ImageLoader(tiles, 8, threads=1)
    for _ in range(40):
        passes = on_each_thread(lambda _: iter(loader))
        assert sum(next(batches, None) is not None for batches in passes) == 1


def test_set_epoch_from_another_thread_never_mixes_two_epochs(tiles):
    loader = recfeed.ImageLoader(tiles, 8, shuffle=True, seed=1, threads=1)
    orders = [[label for batch in loader for label in batch.labels] for _ in range(2)]
    for _ in range(50):
        loader.set_epoch(0)
        batches = iter(loader)
        first, _ = together(lambda it=batches: next(it), lambda: loader.set_epoch(1))
        labels = [label for batch in [first, *batches] for label in batch.labels]
        assert labels in (orders[0][:8], orders[1])


@pytest.mark.process
@pytest.mark.skipif(sys.version_info >= (3, 14), reason="its `with` can leave any lock held")
def test_ctrl_c_never_leaves_a_lock_held():
    """The timer counts CPU time, since pytest-timeout has the other one."""

    def is_free(lock):
        return together(lambda: lock._own().acquire(blocking=False))[0]

    def take_until_interrupted(lock):
        signal.setitimer(signal.ITIMER_VIRTUAL, 1e-3)
        while True:
            with lock:
                pass

    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(100):
            with pytest.raises(KeyboardInterrupt):
                take_until_interrupted(lock := ForkSafeLock())
            assert is_free(lock)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_threads_that_fill_a_window_do_each_job_once():
    done = []
    filling._run_all([lambda job=job: done.append(job) for job in range(100_000)], THREADS)
    assert sorted(done) == list(range(100_000))


@pytest.mark.parametrize(
    "options",
    [{}, {"shards": 3}, {"max_shard_bytes": 9000}, {"compression": "gzip", "index": True}],
)
def test_threads_share_a_writer(tmp_path, options):
    def add(number):
        for key in range(number, COUNT, THREADS):
            writer.write(numbered(key), key)

    with recfeed.Writer(tmp_path / "data.rec", **options) as writer:
        on_each_thread(add)
    with recfeed.open(list(writer.paths)) as dataset:
        assert len(dataset) == COUNT
        assert all(dataset.by_key(key) == numbered(key) for key in range(0, COUNT, 7))


def test_a_writer_that_threads_close_keeps_every_record_that_it_took(tmp_path):
    writer, taken = recfeed.Writer(tmp_path / "data.tfrecord"), []

    def add():
        with suppress(ValueError):
            while True:
                writer.write(payload := os.urandom(8))
                taken.append(payload)

    def close():
        while len(taken) < 500:
            time.sleep(0)
        writer.close()

    together(add, add, close, close)
    assert sorted(recfeed.open(writer.paths[0])) == sorted(taken)


def test_the_lock_of_a_closed_writer_does_not_keep_it_from_being_pickled(tmp_path):
    with recfeed.Writer(tmp_path / "data.tfrecord") as writer:
        writer.write(b"record")
    copy = pickle.loads(pickle.dumps(writer))
    copy.close()
    assert copy.paths == (str(tmp_path / "data.tfrecord"),)


def test_threads_share_the_indexed_file_of_mxnet(tmp_path):
    paths, keys = (tmp_path / "data.idx", tmp_path / "data.rec"), range(100)
    with MXIndexedRecordIO(*paths, "w") as file:
        on_each_thread(lambda n: [file.write_idx(n * 100 + k, b"%d" % (n * 100 + k)) for k in keys])
    with MXIndexedRecordIO(*paths, "r") as file:
        read = on_each_thread(lambda n: [int(file.read_idx(n * 100 + k)) for k in keys])
    assert list(chain(*read)) == list(range(100 * THREADS))
