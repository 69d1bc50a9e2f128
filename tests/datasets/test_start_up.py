"""What opening and indexing cost, and how ranks share the counting."""

import gzip
import os
import pickle
import subprocess
import threading
import time
from pathlib import Path

import pytest

import recfeed
from framing import write
from processes import run_python
from recfeed._base import overlap
from recfeed._datasets import indexing, step_indexing
from recfeed._storage import claims
from recfeed._storage.folder_names import FolderNames

STEPS = {"steps/number": recfeed.Feature("int64")}


def write_shards(folder, format, count, index=True, size=100):
    folder.mkdir(exist_ok=True)
    payloads = [[b"%4d" % (5 * n + i) + bytes(size) for i in range(5)] for n in range(count)]
    for n, each in enumerate(payloads):
        write(folder, format, each, name=f"part-{n:03}", index=index)
    return [payload for each in payloads for payload in each]


def by_position(dataset):
    return [dataset[i] for i in range(len(dataset))]


def counted(field):
    return int(Path("/proc/self/io").read_text().partition(f"{field}:")[2].split()[0])


@pytest.fixture
def always_waiting(monkeypatch):
    monkeypatch.setattr(overlap._Clock, "seconds_waited", lambda self: 100.0)


@pytest.fixture
def scanned(monkeypatch):
    shards, original = [], indexing.Indexer._scan

    def scan(self, shard):
        shards.append(shard)
        return original(self, shard)

    monkeypatch.setattr(indexing.Indexer, "_scan", scan)
    return shards


def test_calls_that_do_not_wait_start_no_thread():
    threads = overlap.overlapped(lambda _: threading.current_thread(), range(100))
    assert set(threads) == {threading.current_thread()}


def test_calls_that_sleep_are_overlapped():
    barrier = threading.Barrier(8, timeout=30)

    def call(number):
        time.sleep(0.02) if number < 8 else barrier.wait()
        return number

    assert overlap.overlapped(call, range(16)) == list(range(16))


def test_the_first_error_in_order_is_raised_and_ends_the_work():
    failed, begun = threading.Event(), []

    def call(number):
        begun.append(number)
        if number < 2:
            assert failed.wait(30)
        raise overlap.Abandoned if number == 0 else KeyError(number)

    with pytest.raises(KeyError, match="1"):
        overlap.overlapped(call, range(100), at_once=3, most=3, failed=failed)
    assert sorted(begun) == [0, 1, 2]
    assert "recfeed-open" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.usefixtures("always_waiting")
def test_a_stale_index_among_many_shards(tmp_path, format, caplog, monkeypatch, scanned, sampled):
    if sampled:
        monkeypatch.setattr(indexing, "_CHECKED_IN_FULL", 0)
    payloads = write_shards(tmp_path, format, 40)
    stale = tmp_path / "part-017.idx"
    stale.write_text("".join(stale.read_text().splitlines(keepends=True)[:-1]))
    assert by_position(recfeed.open(tmp_path)) == payloads
    assert (scanned, len(caplog.records)) == ([17], 1)
    assert "part-017.idx does not match" in caplog.text


STALE = {
    "no first line": lambda lines: lines[1:],
    "no middle line": lambda lines: lines[:2] + lines[3:],
    "no last line": lambda lines: lines[:-1],
    "a line past the end": lambda lines: [*lines, "9999996 9999996\n"],
    "empty": lambda _: [],
    "no index": lambda _: ["hello\n"],
}


@pytest.mark.parametrize("fault", STALE)
@pytest.mark.parametrize("size", [100, 300_000], ids=["read through", "probed"])
def test_each_kind_of_stale_index_costs_one_warning(tmp_path, format, caplog, fault, size):
    payloads = write_shards(tmp_path, format, 1, size=size)
    index = tmp_path / "part-000.idx"
    index.write_text("".join(STALE[fault](index.read_text().splitlines(keepends=True))))
    assert by_position(recfeed.open(tmp_path)) == payloads
    assert ["It is ignored" in record.getMessage() for record in caplog.records] == [True]


@pytest.mark.parametrize("left_out", [1, 3])
def test_each_line_of_an_index_of_large_records_is_checked(tmp_path, format, caplog, left_out):
    payloads = write_shards(tmp_path, format, 1, size=400_000)
    lines = (index := tmp_path / "part-000.idx").read_text().splitlines(keepends=True)
    index.write_text("".join(lines[:left_out] + lines[left_out + 1 :]))
    assert by_position(recfeed.open(tmp_path)) == payloads
    assert "does not match" in caplog.text


def test_a_small_shard_costs_a_few_reads(tmp_path, format):
    write_shards(tmp_path, format, 100, size=3000)
    len(recfeed.open(tmp_path))  # Whatever is imported at first use is read now.
    before = counted("syscr")
    assert len(recfeed.open(tmp_path)) == 500
    assert counted("syscr") - before < 6 * 100


def test_a_warm_scan_of_large_records_reads_only_headers(tmp_path, format):
    dataset = recfeed.open(write(tmp_path, format, [bytes(100_000)] * 30))
    before = counted("rchar")
    assert len(dataset) == 30
    assert counted("rchar") - before < 30 * 5000


@pytest.mark.process
def test_reads_that_wait_are_large_or_overlap(tmp_path, monkeypatch):
    """Every read is made to sleep, as on a mount that has no page cache."""
    library, source = tmp_path / "slow.so", Path(__file__).parents[1] / "support" / "slow_reads.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    paths = [str(tmp_path / name) for name in ("scanned.rec", "checked.tfrecord", "probed.rec")]
    for path, index in zip(paths, (False, True, True), strict=True):
        with recfeed.Writer(path, index=index) as writer:
            for _ in range(1000):
                writer.write(bytes(10_000))
    write_shards(tmp_path / "many", "recordio", 64)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    output = run_python(f"""
        import ctypes
        from recfeed._datasets import indexing
        overlapped = ctypes.c_int.in_dll(ctypes.CDLL(None), "reads_that_overlapped")
        reads = lambda: int(open("/proc/self/io").read().partition("syscr:")[2].split()[0])
        for path in {paths[:2]!r}:
            dataset, before = recfeed.open(path), reads()
            assert len(dataset) == 1000
            print(reads() - before)
        assert len(recfeed.open({str(tmp_path / "many")!r})) == 320
        print(overlapped.value)
        indexing._CHECKED_IN_FULL = overlapped.value = 0
        assert len(recfeed.open({paths[2]!r})) == 1000
        print(overlapped.value)
    """)
    scanning, checking, shards, probes = map(int, output.split())
    assert max(scanning, checking) < 100
    assert min(shards, probes) > 20


@pytest.mark.parametrize("index", [False, True])
def test_names_that_are_absent_are_not_asked_for(tmp_path, format, monkeypatch, index):
    write_shards(tmp_path, format, 20, index)
    asked, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **more: asked.append(path) or stat(path, **more))
    assert len(recfeed.open(tmp_path)) == 100
    monkeypatch.undo()
    assert [path for path in asked if str(tmp_path) in str(path) and not os.path.exists(path)] == []


def test_a_listing_rules_out_only_what_it_is_sure_of(tmp_path):
    paths = [f"{tmp_path}/{n}.rec" for n in range(4)]
    (tmp_path / "A.IDX").touch()
    names = FolderNames(paths)
    assert not names.may_hold(f"{tmp_path}/b.idx")
    assert all(names.may_hold(f"{tmp_path}/{name}") for name in ("a.idx", "é.idx", "sub/b.idx"))
    assert FolderNames([f"{tmp_path}/absent/a"] * 4).may_hold(f"{tmp_path}/absent/b")
    for n in range(300):
        (tmp_path / f"other-{n}").touch()
    assert FolderNames(paths).may_hold(f"{tmp_path}/b.idx")


@pytest.mark.process
def test_shards_that_are_not_kept_open_are_indexed_in_parallel(tmp_path, format):
    write_shards(tmp_path, format, 100)
    output = run_python(f"""
        import resource
        from recfeed._base import overlap
        overlap._Clock.seconds_waited = lambda self: 100.0
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        before = len(os.listdir("/dev/fd"))
        dataset = recfeed.open({str(tmp_path)!r})
        print(len(dataset), int(dataset[-1][:4]), len(os.listdir("/dev/fd")) - before)
    """)
    assert output.split() == ["500", "499", "8"]


def test_many_shards_count_against_the_memory_limit(tmp_path):
    path = write(tmp_path, "tfrecord", [recfeed.pack_example({"label": 1})])
    schema = {"label": recfeed.Feature("int64")}
    assert recfeed.ExampleLoader([path] * 2000, 8, schema).stats.memory_bytes > 700_000
    with pytest.raises(recfeed.LimitError, match="for the index"):
        recfeed.ExampleLoader([path] * 2000, 8, schema, memory_limit="1MiB")


def test_keys_of_many_shards_survive_a_pickle(tmp_path):
    write_shards(tmp_path, "recordio", 5)
    index = (tmp_path / "part-003.idx").rename(tmp_path / "part-003.rec.idx")
    index.write_text(index.read_text().replace("0", "first", 1))
    dataset = recfeed.open(tmp_path)
    len(dataset)
    assert pickle.loads(pickle.dumps(dataset)).by_key("first") == dataset[15]


@pytest.mark.parametrize(
    "names",
    [
        ["00-192x192-7.tfrec", "01-192x192-5.tfrec"],
        ["train0-512x512-798.tfrec", "train1-512x512-20.tfrec"],
    ],
)
def test_kaggle_names_with_an_image_size(tmp_path, names):
    for name in names:
        write(tmp_path, "tfrecord", [name.encode()]).rename(tmp_path / name)
    assert list(recfeed.open(tmp_path)) == [name.encode() for name in names]
    write(tmp_path, "tfrecord", [b"x"]).rename(tmp_path / "00-331x331-7.tfrec")
    with pytest.raises(recfeed.FormatError, match="more than one dataset"):
        recfeed.open(tmp_path)


class Counting:
    """Six shards, and the work on them that `index_dir` saves: counting records, or steps."""

    def __init__(self, folder, kind, monkeypatch):
        self.data, self.index, self.kind = folder / "data", folder / "index", kind
        self.done, self.before_each = [], lambda: None
        self.data.mkdir()
        for n in range(6):
            episodes = [{"steps/number": [4 * n + i, 4 * n + i + 1]} for i in (0, 2)]
            path = write(self.data, "tfrecord", [*map(recfeed.pack_example, episodes)], f"s{n}")
            if kind == "gzip":
                path.write_bytes(gzip.compress(path.read_bytes()))
        if kind == "steps":
            len(recfeed.open(self.data, index_dir=self.index))
        owner, name = indexing.Indexer, "_scan"
        if kind == "steps":
            owner, name = step_indexing.StepIndexer, "_map_runs"
        original = getattr(owner, name)

        def work(indexer, what):
            self.done.append(what[0].start // 2 if kind == "steps" else what)
            self.before_each()
            return original(indexer, what)

        monkeypatch.setattr(owner, name, work)

    def run(self):
        if self.kind == "steps":
            loader = recfeed.StepLoader(self.data, 24, STEPS, index_dir=self.index, threads=1)
            assert next(iter(loader))["steps/number"].tolist() == list(range(24))
        else:
            assert len(recfeed.open(self.data, index_dir=self.index)) == 12

    def claim(self, shard):
        """As another rank would, before any entry is there. Returns the entry and its content."""
        self.run()
        entries = sorted(self.index.glob("*.steps-*" if self.kind == "steps" else "*.rfindex"))
        content = entries[shard].read_bytes()
        for entry in entries:
            entry.unlink()
        assert claims.Claims().take(str(entries[shard]))
        self.done.clear()
        return entries[shard], content

    @property
    def claims(self):
        return list(self.index.glob(".*.claim"))


@pytest.fixture(params=["plain", "gzip", "steps"])
def counting(request, tmp_path, monkeypatch):
    return Counting(tmp_path, request.param, monkeypatch)


def test_a_shard_that_another_rank_is_counting_is_left_to_it(counting, monkeypatch):
    entry, content = counting.claim(1)
    [claim], wait_for = counting.claims, claims.Claims.wait_for

    def finish_meanwhile(*arguments):
        assert sorted(counting.done) == [0, 2, 3, 4, 5]  # Waiting comes last.
        entry.write_bytes(content)
        claim.unlink()
        wait_for(*arguments)

    monkeypatch.setattr(claims.Claims, "wait_for", finish_meanwhile)
    counting.run()
    counting.run()
    assert (sorted(counting.done), counting.claims) == ([0, 2, 3, 4, 5], [])


def test_ranks_count_each_shard_once(counting, monkeypatch):
    monkeypatch.setattr(claims, "_PATIENCE", 60)
    counting.before_each = lambda: time.sleep(0.01)
    overlap.overlapped(lambda _: counting.run(), range(4), at_once=4)
    assert (sorted(counting.done), counting.claims) == (list(range(6)), [])


@pytest.mark.parametrize("died", ["just now", "long ago"])
def test_a_rank_that_dies_blocks_nobody(counting, monkeypatch, died):
    counting.claim(1)
    monkeypatch.setattr(claims, "_PATIENCE", 0.01 if died == "just now" else float("inf"))
    if died == "long ago":
        os.utime(counting.claims[0], (1, 1))
    counting.run()
    assert (sorted(counting.done), counting.claims) == (list(range(6)), [])


def test_a_dead_claim_in_a_read_only_folder(counting, monkeypatch, caplog):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Read-only")

    def create(path, flags, mode):
        raise FileExistsError if os.path.exists(path) else PermissionError

    counting.claim(1)
    with monkeypatch.context() as patch:
        patch.setattr(claims, "_PATIENCE", 0.01)
        patch.setattr(os, "open", create)
        patch.setattr(os, "unlink", refuse)
        patch.setattr("recfeed._datasets.index_cache.staged", refuse)
        counting.run()
    assert sorted(counting.done) == list(range(6))
    assert "could not be kept" in caplog.text


def test_an_interrupted_rank_gives_up_its_claims(counting):
    def interrupt():
        raise KeyboardInterrupt

    counting.before_each = interrupt
    with pytest.raises(KeyboardInterrupt):
        counting.run()
    assert counting.claims == []


def test_work_that_goes_on_renews_its_claims(counting, monkeypatch):
    sizes, release = [], claims.Claims.release

    def measure(self, path):
        sizes.append(os.path.getsize(claims._claim_of(path)))
        release(self, path)

    monkeypatch.setattr(claims, "_RENEWAL", 0)
    monkeypatch.setattr(claims.Claims, "release", measure)
    counting.run()
    assert len(sizes) == 6
    assert all(sizes)
