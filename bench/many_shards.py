"""Opens folders of many indexed shards: on a mount that delays every request, and within a limit.

The mount needs FUSE 3 with its headers.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import recfeed
from bench.processes import in_new_process, resident_bytes
from bench.slow_storage import compile_slowfs, mounted

MIB = 1 << 20
LIMIT = 16 * MIB
BATCH_SIZE = 64
SCHEMA = {"label": recfeed.Feature("int64")}
SLOW_SHARDS, SLOW_RECORDS = 256, 20
# The bytes of a record, and the most seconds at 5 ms a request. Large shards are probed, not read.
SLOW_ROWS = {"20 KB": (1000, 0.6), "2 MB": (100_000, None)}
MANY_SHARDS = 20_000


def write_shards(folder: Path, shards: int, records: int, record_bytes: int) -> Path:
    """Copies of one shard and its index, since a writer would sync each."""
    folder.mkdir()
    with recfeed.Writer(model := folder / "model.tfrecord") as writer:
        for label in range(records):
            writer.write(recfeed.pack_example({"label": label, "bulk": bytes(record_bytes)}))
    for path in (model, model.with_suffix(".tfindex")):
        content = path.read_bytes()
        path.unlink()
        for shard in range(shards):
            (folder / f"train-{shard:05}-of-{shards:05}{path.suffix}").write_bytes(content)
    return folder


def loader_of(folder: Path) -> recfeed.ExampleLoader:
    return recfeed.ExampleLoader(folder, BATCH_SIZE, SCHEMA, shuffle=True, memory_limit=LIMIT)


def time_opening(folder: Path) -> float:
    began = time.perf_counter()
    with loader_of(folder):
        return time.perf_counter() - began


def read_calls() -> int:
    return int(Path("/proc/self/io").read_text().partition("syscr:")[2].split()[0])


def cost_of(folder: Path) -> tuple[int, float, int]:
    """The reads and CPU seconds of opening, and the growth of resident memory over an epoch."""
    resident, reads, cpu = resident_bytes("VmRSS"), read_calls(), time.process_time()
    loader = loader_of(folder)
    reads, cpu = read_calls() - reads, time.process_time() - cpu
    for _ in loader:
        pass
    return reads, cpu, resident_bytes("VmHWM") - resident


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.many_shards", description=__doc__)
    option = parser.add_argument
    option("--slowfs", type=Path, default="../shared/tools/slowfs.c", help="default: %(default)s")
    option("--delay", type=float, default=5, help="in milliseconds; default: %(default)s")
    option("--rounds", type=int, default=3, help="the best counts; default: %(default)s")
    arguments = parser.parse_args()
    missed = []
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        compile_slowfs(arguments.slowfs, slowfs := work / "slowfs")
        print(f"Opening {SLOW_SHARDS} shards at {arguments.delay} ms a request")
        for size, (record_bytes, target) in SLOW_ROWS.items():
            folder = write_shards(work / size, SLOW_SHARDS, SLOW_RECORDS, record_bytes)
            times = []
            for _ in range(arguments.rounds):
                with mounted(slowfs, folder, arguments.delay) as mount:
                    times.append(time_opening(mount))
            missed.append(target is not None and min(times) > target)
            verdict = f"  target {target} s{'  MISSED' * missed[-1]}" if target else ""
            print(f"  of {size:6}{min(times):6.2f} s{verdict}", flush=True)

        folder = write_shards(work / "many", MANY_SHARDS, 8, 100)
        reads, cpu, growth = in_new_process(cost_of, folder)
        missed.append(growth > LIMIT)
        print(f"{MANY_SHARDS} shards on a warm disk, with a limit of {LIMIT // MIB} MiB")
        print(f"  opening: {reads} reads and {cpu:.1f} CPU-s")
        print(f"  peak growth: {growth / MIB:.1f} MiB{'  MISSED' * missed[-1]}")
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(main())
