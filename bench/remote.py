"""Times the train workload on local files, and over HTTP with a delay before each reply."""

import argparse
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import recfeed
from bench import datasets
from bench.contestants.recfeed import transform_for
from bench.file_server import FileServer
from bench.workloads import BATCH_SIZE

LEAST_SHARE, MOST_FETCHED = 0.85, 1.1


def write_data(photos: Path, path: Path, records: int) -> None:
    images = datasets.repeat_jpegs(photos, records)
    datasets.write(path, datasets.pack_images(images, path.suffix))


def time_epoch(loader: recfeed.ImageLoader) -> tuple[float, float]:
    """Images a second, and images a CPU-second."""
    wall, cpu = time.perf_counter(), time.process_time()
    images = sum(len(batch.images) for batch in loader)
    return images / (time.perf_counter() - wall), images / (time.process_time() - cpu)


@contextmanager
def serving(folder: Path, delay: float) -> Iterator[tuple[str, Callable[[], list[int]]]]:
    """A server in another process: its URL, and a call for the sizes of its replies so far."""
    ours, theirs = multiprocessing.Pipe()
    with FileServer(folder, delay) as server:

        def serve() -> None:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            while theirs.recv():
                theirs.send(server.sent)

        def sent() -> list[int]:
            ours.send(True)
            return list(ours.recv())

        process = multiprocessing.get_context("fork").Process(target=serve)
        process.start()
        try:
            yield server.url, sent
        finally:
            process.terminate()
            process.join()


def compare(paths: list[Path], delay: float, threads: int, rounds: int) -> None:
    transform = transform_for("train")
    with serving(paths[0].parent, delay) as (url, sent):
        sources = {"local": list(map(str, paths)), "http": [f"{url}/{p.name}" for p in paths]}
        loaders = {
            name: recfeed.ImageLoader(source, BATCH_SIZE, transform, shuffle=True, threads=threads)
            for name, source in sources.items()
        }
        best = dict.fromkeys(loaders, (0.0, 0.0))
        replies: list[int] = []
        for _ in range(rounds):
            for name, loader in loaders.items():
                best[name] = max(best[name], time_epoch(loader))
            replies = replies or sent()
    for name, (rate, cpu_rate) in best.items():
        print(f"{name:6}{rate:7.0f} images/s{cpu_rate:7.0f} images/CPU-s")
    share = best["http"][0] / best["local"][0]
    fetched = sum(replies) / sum(path.stat().st_size for path in paths)
    print(
        f"HTTP keeps {share:.0%} of the local rate (target: {LEAST_SHARE:.0%})"
        + "  MISSED" * (share < LEAST_SHARE)
    )
    print(
        f"Opening and one epoch fetch {fetched:.3f} times the data, in {len(replies)} replies "
        f"(target: {MOST_FETCHED} times)" + "  MISSED" * (fetched > MOST_FETCHED)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.remote", description=__doc__)
    option = parser.add_argument
    option("--photos", type=Path, default="../shared/photos", help="default: %(default)s")
    option("--records", type=int, default=8192, help="default: %(default)s")
    option("--shards", type=int, default=32, help="default: %(default)s")
    option("--delay", type=float, default=30, help="in milliseconds; default: %(default)s")
    option("--threads", type=int, default=1, help="default: %(default)s")
    option("--rounds", type=int, default=3, help="the best counts; default: %(default)s")
    arguments = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"train-{shard}.rec") for shard in range(arguments.shards)]
        for path in paths:
            write_data(arguments.photos, path, arguments.records // len(paths))
        compare(paths, arguments.delay / 1000, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
