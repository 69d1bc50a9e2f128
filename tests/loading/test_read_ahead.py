"""Records that are read ahead give what a worker's own reads give."""

import os
import subprocess
from pathlib import Path

import pytest

import contract
import recfeed
from framing import example, tile, write, write_images
from processes import run_python
from recfeed import transforms as T
from recfeed._loading import prefetcher

COUNT = 300


@pytest.fixture
def slow(monkeypatch):
    """Calling it makes later passes take their storage for slow."""
    return lambda: monkeypatch.setattr(prefetcher, "ASSUME_SLOW_READS", True)


def write_folders(folder, images):
    for number, image in enumerate(images):
        path = folder / f"class-{number % 3}" / f"{number:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image)
    return folder


def outcomes(loader):
    """Each batch's arrays, or its error."""
    found, batches = [], iter(loader)
    while True:
        try:
            batch = next(batches)
        except StopIteration:
            return found, list(map(str, loader.errors))
        except (recfeed.Error, OSError) as error:
            found.append(repr(error))
        else:
            arrays = batch.values() if hasattr(batch, "values") else (*batch, batch.valid)
            found.append([array.tobytes() for array in arrays])


@pytest.mark.parametrize("on_error", ["raise", "mask", "replace"])
@pytest.mark.parametrize("source", ["file", "folders"])
@pytest.mark.parametrize(
    "order",
    [{}, {"shuffle": True}, {"indices": [*range(40, 90), 7, 7, 299, *range(140, 160)]}],
    ids=["in order", "shuffled", "chosen"],
)
def test_batches_and_errors_are_the_same(tmp_path, slow, source, order, on_error):
    images = [b"junk" if i == 50 else tile(i % 256) for i in range(COUNT)]
    if source == "folders":
        data = write_folders(tmp_path, images)
    else:
        data = write_images(tmp_path, "tfrecord", images)
        stored = bytearray(data.read_bytes())
        stored[stored.index(images[150]) + 20] ^= 1
        data.write_bytes(stored)
    options = {"threads": 3, "on_error": on_error, **order}
    loaders = [recfeed.ImageLoader(data, 16, T.RandomResizedCrop(8), **options) for _ in "ab"]
    if source == "folders":
        (data / "class-1" / "100.png").unlink()
    expected = outcomes(loaders[0])
    slow()
    assert outcomes(loaders[1]) == expected


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_steps_of_a_rank_are_the_same(tmp_path, slow, shuffle):
    episodes = [example({"steps/n": list(range(i, 2 * i + 1))}) for i in range(30)]
    path, schema = write(tmp_path, "tfrecord", episodes), {"steps/n": recfeed.Feature("int64")}
    options = {"offsets": {"steps/n": [-1, 0]}, "shuffle": shuffle, "rank": 1, "world_size": 2}
    expected = outcomes(recfeed.StepLoader(path, 8, schema, **options))
    slow()
    assert outcomes(recfeed.StepLoader(path, 8, schema, **options)) == expected


class TestContract:
    """Every policy, rank and resumed state, on each kind of source that is read ahead."""

    @pytest.fixture(params=["recordio", "webdataset", "folders", "episodes"])
    def job(self, request, tmp_path, slow):
        slow()
        kind, name = contract.LOADERS["images"], request.param
        if name == "episodes":
            paths = list(contract.write_episodes(tmp_path))
            source = contract.Source(paths, "tfrecord", record_of=contract.EPISODE_OF)
            return contract.Job(contract.step_kind(recfeed.StepLoader), source)
        if name == "folders":
            contract.write_folders(paths := tmp_path)
        elif name == "webdataset":
            paths = list(contract.write_tars(tmp_path))
        else:
            paths = list(contract.write_shards(tmp_path, name))
        return contract.Job(kind, contract.Source(paths, name))

    test_once = contract.Contract.test_each_record_comes_once
    test_raising = contract.Contract.test_raising_loses_only_the_batches_of_bad_records
    test_resuming = contract.Contract.test_a_resumed_run_is_the_uninterrupted_one
    test_rows = contract.Contract.test_rows_depend_on_nothing_but_seed_and_epoch


def test_a_change_to_the_file_is_seen(tmp_path, slow):
    slow()
    path = write_images(tmp_path, "recordio", [tile(i % 256) for i in range(1000)])
    batches = iter(recfeed.ImageLoader(path, 4, shuffle=True, threads=1))
    next(batches)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    with pytest.raises(OSError, match="changed"):
        list(batches)


def test_an_image_that_needs_the_whole_limit_gets_it(tmp_path, slow):
    large = tile(0) + bytes(5 << 20)
    path = write_images(
        tmp_path, "recordio", [large if i % 40 == 39 else tile(i) for i in range(120)]
    )

    def load(kib):
        options = {"threads": 2, "memory_limit": kib << 10, "indices": range(119, -1, -1)[1:]}
        return outcomes(recfeed.ImageLoader(path, 4, T.CenterCrop(8), **options))

    expected, refused, enough = load(64 << 10), 2 << 10, 64 << 10
    assert load(refused) != expected
    while enough - refused > 64:
        middle = (refused + enough) // 2
        refused, enough = (refused, middle) if load(middle) == expected else (middle, enough)
    slow()
    assert load(enough) == expected


def test_closing_ends_the_threads_that_read_ahead(tmp_path, slow):
    path = write_images(tmp_path, "recordio", [tile(i % 256) for i in range(COUNT)])
    slow()
    loader = recfeed.ImageLoader(path, 4, shuffle=True, threads=1)
    batches = iter(loader)
    next(batches)
    at_work = set(os.listdir("/proc/self/task"))
    loader.close()
    for _ in range(100_000):  # The kernel lists a thread for a moment after it is joined.
        if len(at_work - set(os.listdir("/proc/self/task"))) >= 2:
            return
    pytest.fail("the worker or its fetchers are still there")


@pytest.fixture(scope="module")
def slow_reads_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("slow") / "slow_reads.so"
    source = Path(__file__).parents[1] / "support" / "slow_reads.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


LOAD = "list(recfeed.ImageLoader(source, 16, shuffle=True, threads=1))"
COMMAND = "assert not run([{}, source, '--threads', '1'])"


@pytest.mark.process
@pytest.mark.parametrize(
    ("source", "work"),
    [
        ("file", LOAD),
        ("folders", LOAD),
        ("file", "recfeed.ImageLoader(source, 16, threads=1, indices=range(0, 300, 2)).targets"),
        ("episodes", "list(recfeed.StepLoader(source, 16, STEPS, threads=1))"),
        ("file", COMMAND.format("'verify'")),
        ("folders", COMMAND.format("'verify'")),
        ("file", COMMAND.format("'pack', '--shuffle', '-o', out")),
    ],
)
def test_reads_that_wait_overlap(tmp_path, monkeypatch, slow_reads_library, source, work):
    """No clock is read here: every read is made to sleep, and those under way are counted."""
    images = [tile(i % 256) for i in range(COUNT)]
    if source == "folders":
        data = write_folders(tmp_path / "folders", images)
    elif source == "episodes":
        data = write(tmp_path, "tfrecord", [example({"steps/n": list(range(100))})] * 3)
    else:
        data = tmp_path / "a.rec"
        with recfeed.Writer(data) as writer:
            for image in images:
                writer.write(recfeed.pack_image_record(image + bytes(8000), 0))
    monkeypatch.setenv("LD_PRELOAD", str(slow_reads_library))
    output = run_python(f"""
        import ctypes
        from recfeed._cli import run
        source, out = {str(data)!r}, {str(tmp_path / "out.rec")!r}
        STEPS = {{"steps/n": recfeed.Feature("int64")}}
        {work}
        print(ctypes.c_int.in_dll(ctypes.CDLL(None), "reads_that_overlapped").value)
    """)
    assert int(output.split()[-1]) > 50


@pytest.mark.process
def test_fork_and_ctrl_c_lose_nothing_while_reads_wait(tmp_path, monkeypatch, slow_reads_library):
    path = write_images(tmp_path, "recordio", [tile(i % 256) for i in range(COUNT)])
    loader = recfeed.ImageLoader(path, 100, shuffle=True)
    expected = [int(position) for batch in loader for position in batch.indices]
    monkeypatch.setenv("LD_PRELOAD", str(slow_reads_library))
    output = run_python(f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        batches = iter(recfeed.ImageLoader({str(path)!r}, 10, shuffle=True, threads=1))
        first = [next(batches) for _ in range(3)]
        child = os.fork()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.001)
            first.extend(batches)
            signal.pause()
        except KeyboardInterrupt:
            found = [int(position) for batch in (*first, *batches) for position in batch.indices]
        if child:
            assert os.waitpid(child, 0)[1] == 0
        print(found)
    """)
    assert output.splitlines() == [str(expected)] * 2


@pytest.mark.process
def test_a_program_with_few_descriptors_left_loses_no_batch(
    tmp_path, monkeypatch, slow_reads_library
):
    folders = write_folders(tmp_path, [tile(i) for i in range(200)])
    monkeypatch.setenv("LD_PRELOAD", str(slow_reads_library))
    output = run_python(f"""
        import contextlib, resource
        loader = recfeed.ImageLoader({str(folders)!r}, 8, shuffle=True, threads=4)
        next(iter(loader))
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))
        taken = []
        with contextlib.suppress(OSError):
            while True:
                taken.append(os.dup(1))
        os.closerange(taken[-3], 512)
        loader.set_epoch(1)
        print(sum(len(batch.indices) for batch in loader))
    """)
    assert output == "200"
