"""The aarch64 instructions that our JPEG decoder and libjpeg-turbo's NEON build run, under qemu.

`make bench-arm` builds decode.c and counter.c, and runs this. The counts say nothing of caches,
branches or the cost of each instruction, so they are not speeds.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

QEMU = ["qemu-aarch64", "-cpu", "cortex-a57", "-L", "/usr/aarch64-linux-gnu"]
COUNTED_DECODE = [*QEMU, "-plugin", "build/arm/counter.so", "build/arm/bench/arm/decode"]
PARTS = {"whole": 100, "middle quarter": 50}  # Percent of each side.
ENCODINGS: dict[str, dict[str, Any]] = {  # Pillow's options for saving
    "baseline, quality 75, 4:2:0": {"quality": 75},
    "progressive, quality kept": {"quality": "keep", "progressive": True},
}


def _count(decoder: str, percent: int, files: list[Path]) -> list[int]:
    """For each file. The first is decoded once more beforehand, to take the costs of starting."""
    command = [*COUNTED_DECODE, decoder, str(percent), *map(str, [files[0], *files])]
    lines = subprocess.check_output(command, text=True).split()
    return [int(line) for line in lines[3::2]]


def _is_baseline(path: Path) -> bool:
    with Image.open(path) as image:
        return image.format == "JPEG" and image.mode != "CMYK" and "progressive" not in image.info


def _make_kinds(photos: list[Path], folder: Path) -> dict[str, list[Path]]:
    """The photographs as they are, and encoded again in two other common ways."""
    kinds = {"baseline, as found": photos}
    for kind, options in ENCODINGS.items():
        kinds[kind] = [folder / f"{len(kinds)}-{number}.jpg" for number in range(len(photos))]
        for photo, path in zip(photos, kinds[kind], strict=True):
            with Image.open(photo) as image:
                image.save(path, "JPEG", **options)
    return kinds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--count", type=int, default=25, help="how many to take, evenly spaced")
    args = parser.parse_args()
    paths = sorted(p for p in args.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    photos = [path for path in paths if _is_baseline(path)]
    if not photos or args.count < 1:
        parser.error(f"no baseline JPEG files to count in {args.photos}")
    photos = photos[:: max(len(photos) // args.count, 1)][: args.count]

    print(f"Millions of instructions an image, over {len(photos)} photographs\n")
    print("| Files | Part | recfeed | libjpeg-turbo | Ratio | Worst file's ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for kind, files in _make_kinds(photos, Path(folder)).items():
            for part, percent in PARTS.items():
                ours = _count("recfeed", percent, files)
                theirs = _count("libjpeg-turbo", percent, files)
                worst = max(a / b for a, b in zip(ours, theirs, strict=True))
                a, b = (sum(counts) / len(files) / 1e6 for counts in (ours, theirs))
                print(f"| {kind} | {part} | {a:.2f} | {b:.2f} | {a / b:.2f} | {worst:.2f} |")


if __name__ == "__main__":
    main()
