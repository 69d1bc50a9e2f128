"""The flags that several commands share."""

import argparse
import json
import math
import re
from collections.abc import Callable
from typing import Any

from recfeed._base import checks, machine
from recfeed._datasets.options import MAX_RECORD_BYTES
from recfeed._fields.raw_pixels import check_image_shape
from recfeed._images.decode import RawShape
from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS

DATA_HELP = 'files, a folder, a glob, "name@100" or a URL'


def integer(low: int, high: float = math.inf) -> Callable[[str], int]:
    def integer(text: str) -> int:  # argparse puts this name in its message.
        if not low <= (value := int(text)) <= high:
            raise argparse.ArgumentTypeError(
                f"must be at least {low}" if high == math.inf else f"must be from {low} to {high}"
            )
        return value

    return integer


def size(text: str) -> int:
    try:
        return checks.byte_count("it", text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _image_shape(text: str) -> RawShape | None:
    try:
        return check_image_shape([int(number) for number in re.split("[,x]", text)])
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError(
            "must be a height, a width and 1 to 4 channels, such as 28,28,1"
        ) from None


def _json_object(text: str) -> dict[str, Any]:
    try:
        return dict(**json.loads(text))
    except (TypeError, ValueError):  # argparse's own message would quote the secrets.
        raise argparse.ArgumentTypeError("must be a JSON object") from None


def add_source(
    parser: argparse.ArgumentParser, *, images: bool = True, help: str = DATA_HELP
) -> None:
    parser.add_argument("source", nargs="+", metavar="SOURCE", help=help)
    option = parser.add_argument_group("reading").add_argument
    option("--split", metavar="NAME", help="a folder's split, as in train or train[:90%%]+test")
    option("--storage-options", type=_json_object, metavar="JSON", help="for fsspec, with a URL")
    option(
        "--max-record-bytes",
        type=size,
        default=MAX_RECORD_BYTES,
        metavar="SIZE",
        help="the largest record to accept (default: 512MiB)",
    )
    if not images:
        return
    option("--image-key", metavar="NAME", help="the feature that holds the image")
    option("--label-key", metavar="NAME", help="the feature that holds the label")
    help = "of raw pixels, where the records do not state it"
    option("--image-shape", type=_image_shape, metavar="H,W,C", help=help)
    for flag, default, what in [
        ("--max-pixels", MAX_PIXELS, "the largest image to accept"),
        ("--max-scans", MAX_SCANS, "the most scans to accept in a progressive JPEG"),
    ]:
        help = f"{what} (default: %(default)s)"
        option(flag, type=integer(1), default=default, metavar="N", help=help)


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        type=integer(1, 4096),
        default=machine.default_threads(),
        metavar="N",
        help="default: the usable CPUs",
    )


def add_output(parser: argparse.ArgumentParser, help: str, *, required: bool = True) -> None:
    parser.add_argument("-o", "--output", required=required, metavar="OUT", help=help)
    parser.add_argument("--force", action="store_true", help="replace files that exist")


def add_shards(parser: argparse.ArgumentParser) -> None:
    help = "deal the records out in turn to this many files"
    parser.add_argument("--shards", type=integer(1, 99_999), metavar="N", help=help)


def add_seed(parser: argparse.ArgumentParser, purpose: str) -> None:
    help = f"chooses {purpose} (default: 0)"
    parser.add_argument("--seed", type=integer(0, 2**64 - 1), default=0, metavar="N", help=help)
