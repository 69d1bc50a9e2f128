"""Counts the classes in a shuffled batch of data that is sorted by class, by kind of source."""

import argparse
import logging
import os
import tempfile
import threading
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import recfeed
from bench.file_server import FileServer

CLASSES = BATCH_SIZE = 256
RECORDS_IN_A_CLASS, RECORD_BYTES, LARGE_RECORD_BYTES = 400, 4000, 20 << 20
LABELS = np.arange(CLASSES).repeat(RECORDS_IN_A_CLASS)

# A name, the files, and the fewest classes that a batch should have with the default window.
Case = tuple[str, list[str], int]


def write(stem: Path, suffix: str, shards: int, labels: NDArray[np.int64], large: int) -> list[str]:
    """The record numbered `large`, if there is one, is far larger than the rest."""
    paths = [f"{stem}{shard:04}{suffix}" for shard in range(shards)]
    for path, numbers in zip(paths, np.array_split(range(len(labels)), shards), strict=True):
        with recfeed.Writer(path) as writer:
            for n in numbers.tolist():
                bulk = bytes(LARGE_RECORD_BYTES if n == large else RECORD_BYTES)
                writer.write(recfeed.pack_example({"label": int(labels[n]), "bulk": bulk}))
    return paths


def cases(server: FileServer) -> Iterator[Case]:
    def gzip(name: str, shards: int, labels: NDArray[np.int64], large: int = -1) -> list[str]:
        return write(server.folder / name, ".tfrecord.gz", shards, labels, large)

    [plain] = write(server.folder / "plain", ".tfrecord", 1, LABELS, -1)
    url = f"{server.url}/{Path(plain).name}"
    yield "Plain and local", [plain], 160
    yield "Plain and remote, in one file", [url], 80
    server.ranges = False
    yield "The same, from a server without ranges", [url], 0
    yield "Gzip, in 2,048 shards", gzip("small", 2048, LABELS), 100
    yield "Gzip, in 256 shards", gzip("even", 256, LABELS), 65
    yield "The same, with one record of 20 MiB", gzip("uneven", 256, LABELS, 77), 65
    yield "Gzip, in 16 shards", gzip("few", 16, LABELS), 0
    yield "Gzip, in one file", gzip("one", 1, LABELS), 0
    shuffled = np.random.default_rng(0).permutation(LABELS)
    yield "Gzip, in one file that was written shuffled", gzip("shuffled", 1, shuffled), 160


def measure(source: list[str], window: str) -> tuple[float, bool]:
    """The mean number of classes in a batch of one epoch, and whether the loader warned."""
    log, schema = BufferingHandler(100), {"label": recfeed.Feature("int64")}
    logging.getLogger("recfeed").handlers = [log]
    loader = recfeed.ExampleLoader(source, BATCH_SIZE, schema, shuffle=True, shuffle_window=window)
    with loader:
        mean = np.mean([len(np.unique(batch["label"])) for batch in loader])
    return float(mean), any("badly mixed" in record.getMessage() for record in log.buffer)


def main() -> None:
    argparse.ArgumentParser(prog="python -m bench.mixing", description=__doc__).parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    print(f"{'Classes in a batch, with a window of':45}{'64 MiB':>12}{'256 MiB':>12}  target")
    with tempfile.TemporaryDirectory() as folder, FileServer(Path(folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, source, least in cases(server):
            results = [measure(source, window) for window in ("64MiB", "256MiB")]
            cells = "".join(f"{'warns ' * warned + f'{mean:.0f}':>12}" for mean, warned in results)
            verdict = f"{least:8}" * bool(least) + "  MISSED" * (results[0][0] < least)
            print(f"{name:45}{cells}{verdict}", flush=True)
        server.shutdown()


if __name__ == "__main__":
    main()
