"""Times the train workload on local files, and over HTTP with a delay before each reply."""

import argparse
import multiprocessing
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import recfeed
from bench import datasets
from bench.file_server import FileServer
from bench.workloads import BATCH_SIZE, CROP_SIDE
from recfeed import transforms as T


def write_data(photos: Path, path: Path, records: int) -> None:
    images = islice(cycle(map(Path.read_bytes, datasets.find_jpegs(photos))), records)
    datasets.write(path, datasets.pack_images(images, path.suffix))


def time_epoch(loader: recfeed.ImageLoader) -> tuple[float, float]:
    """Images a second, and images a CPU-second."""
    wall, cpu = time.perf_counter(), time.process_time()
    images = sum(len(batch.images) for batch in loader)
    return images / (time.perf_counter() - wall), images / (time.process_time() - cpu)


def compare(sources: dict[str, list[str]], threads: int, rounds: int) -> None:
    transform = [T.RandomResizedCrop(CROP_SIDE), T.RandomHorizontalFlip()]
    loaders = {
        name: recfeed.ImageLoader(
            source, batch_size=BATCH_SIZE, transform=transform, shuffle=True, threads=threads
        )
        for name, source in sources.items()
    }
    best = dict.fromkeys(loaders, (0.0, 0.0))
    for _ in range(rounds):
        for name, loader in loaders.items():
            best[name] = max(best[name], time_epoch(loader))
    for name, (rate, cpu_rate) in best.items():
        share = rate / best["local"][0]
        print(f"{name:6}{rate:7.0f} images/s {share:5.0%}{cpu_rate:7.0f} images/CPU-s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.remote", description=__doc__)
    option = parser.add_argument
    option("--photos", type=Path, default="../shared/photos", help="default: %(default)s")
    option("--records", type=int, default=8192, help="default: %(default)s")
    option("--shards", type=int, default=1, help="default: %(default)s")
    option("--delay", type=float, default=30, help="in milliseconds; default: %(default)s")
    option("--threads", type=int, default=1, help="default: %(default)s")
    option("--rounds", type=int, default=3, help="the best counts; default: %(default)s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        names = [f"train-{shard}.rec" for shard in range(arguments.shards)]
        for name in names:
            write_data(arguments.photos, Path(folder, name), arguments.records // len(names))
        with FileServer(Path(folder), arguments.delay / 1000) as server:
            process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
            process.start()
            try:
                sources = {
                    "local": [f"{folder}/{name}" for name in names],
                    "http": [f"{server.url}/{name}" for name in names],
                }
                compare(sources, arguments.threads, arguments.rounds)
            finally:
                process.terminate()
                process.join()


if __name__ == "__main__":
    main()
