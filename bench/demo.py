"""Loads pictures as training batches, saves one batch and races a pure-Python reader."""

import argparse
import io
import re
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

import recfeed
from bench import datasets, landscapes, timing
from bench.contestants import pure_python
from bench.contestants import recfeed as recfeed_contestant
from bench.workloads import BATCH_SIZE, CROP_SIDE, Job
from recfeed import transforms as T

OUTPUT = Path("build/demo")
LANDSCAPES = 64
SAMPLE_RECORDS = 1024
RACE_RECORDS = 512
RACE_ROUNDS = 2
EPOCHS = 3
PATIENCE_SECONDS = 20  # no further epoch starts after this long
SHEET_COLUMNS = 8

IMAGE_SIGNATURE = re.compile(rb"\xff\xd8\xff[\xdb-\xfe]|\x89PNG\r\n|RIFF....WEBP", re.DOTALL)


def prepare_source(data: str | None) -> str:
    """Something that ImageLoader takes: `data` itself, or records packed for the occasion."""
    pictures: Iterator[bytes]
    if data is None:
        seeds = tqdm(range(LANDSCAPES), "painting", unit=" pictures", leave=False, disable=None)
        pictures = islice(cycle([landscapes.paint_jpeg(seed) for seed in seeds]), SAMPLE_RECORDS)
    elif files := datasets.find_pictures(Path(data).glob("*")):
        pictures = map(Path.read_bytes, files)
    else:
        return data
    path = OUTPUT / "pictures.rec"
    count = datasets.write(path, datasets.pack_images(pictures, path.suffix))
    print(f"Packed {count:,} records into {path} ({path.stat().st_size / 1e6:.1f} MB)")
    return str(path)


def load_epochs(source: str) -> NDArray[np.uint8]:
    """The loop of a training script. Returns the images of its first batch."""
    loader = recfeed.ImageLoader(
        source,
        batch_size=BATCH_SIZE,
        transform=[T.RandomResizedCrop(CROP_SIDE), T.RandomHorizontalFlip()],
        shuffle=True,
        on_error="skip",
    )
    first_images: NDArray[np.uint8] | None = None
    deadline = time.monotonic() + PATIENCE_SECONDS
    for epoch in range(1, EPOCHS + 1):
        start, count = time.perf_counter(), 0
        for batch in tqdm(loader, f"epoch {epoch}", unit=" batches", leave=False, disable=None):
            count += len(batch.images)
            if first_images is None:
                first_images = batch.images
        print(f"Epoch {epoch}: {count:,} images, {count / (time.perf_counter() - start):,.0f}/s")
        if time.monotonic() > deadline:
            break
    loader.close()
    if first_images is None:
        raise SystemExit(f"{source} holds no picture that can be decoded")
    return first_images


def save_sheet(images: NDArray[np.uint8], path: Path) -> None:
    columns = min(len(images), SHEET_COLUMNS)
    rows = -(-len(images) // columns)
    sheet = Image.new("RGB", (columns * CROP_SIDE, rows * CROP_SIDE), "white")
    for position, image in enumerate(images):
        row, column = divmod(position, columns)
        sheet.paste(
            Image.fromarray(image.transpose(1, 2, 0)), (column * CROP_SIDE, row * CROP_SIDE)
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path, quality=90)
    print(f"Saved one batch, {images.dtype} {images.shape}, as {path}")


def encoded_pictures(source: str) -> Iterator[bytes]:
    if files := datasets.find_pictures(Path(source).glob("*/*")):
        yield from map(Path.read_bytes, files)
        return
    # Decoders stop where a picture ends, so its signature is enough to find it in either format.
    with recfeed.open(source, on_error="skip") as dataset:
        for payload in dataset:
            if signature := IMAGE_SIGNATURE.search(payload):
                yield payload[signature.start() :]


def both_can_decode(picture: bytes) -> bool:
    try:
        recfeed.decode_image(picture)
        Image.open(io.BytesIO(picture)).load()
    except (recfeed.Error, OSError, Image.DecompressionBombError):
        return False
    return True


def race(source: str) -> None:
    """Both read a sample of the source, repacked as the one format that the Python reader knows."""
    path = OUTPUT / "race.rec"
    sample = filter(both_can_decode, islice(encoded_pictures(source), RACE_RECORDS))
    records = datasets.pack_images(islice(cycle(sample), RACE_RECORDS), path.suffix)
    job = Job("train", str(path), datasets.write(path, records))
    if not job.records:
        return
    readers = [pure_python.batches, recfeed_contestant.batches]
    turns = tqdm(readers * RACE_ROUNDS, "racing", leave=False, disable=None)
    rates = [timing.time_pass(reader, job).per_cpu_second for reader in turns]
    theirs, ours = max(rates[0::2]), max(rates[1::2])
    print("\nImages per CPU-second, on one thread:")
    print(f"  struct and Pillow {theirs:>8,.0f}")
    print(f"  recfeed           {ours:>8,.0f}   {ours / theirs:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.demo", description=__doc__)
    parser.add_argument(
        "data",
        nargs="?",
        help="whatever ImageLoader takes, or a folder of pictures; default: painted samples",
    )
    try:
        source = prepare_source(parser.parse_args().data)
        save_sheet(load_epochs(source), OUTPUT / "batch.jpg")
        race(source)
    except (recfeed.Error, OSError, ValueError) as error:
        raise SystemExit(f"{type(error).__name__}: {error}") from None


if __name__ == "__main__":
    main()
