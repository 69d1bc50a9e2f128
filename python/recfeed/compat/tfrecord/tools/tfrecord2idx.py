"""Writes index files, with a line of "offset size" for each record."""

import argparse
import os
from pathlib import Path

from recfeed._base.errors import Error
from recfeed._datasets.containers import TFRECORD, TFRECORD_FRAMING_BYTES
from recfeed._datasets.discovery import PathLike, local
from recfeed._storage.atomic_file import staged
from recfeed.compat.tfrecord._records import FileReader

__all__ = ["create_index", "create_indices", "main"]


def create_index(tfrecord_file: PathLike, index_file: PathLike) -> None:
    """Indexes one file, by its inflated offsets if it is compressed. Damage leaves no index."""
    tfrecord_file = local(tfrecord_file, "tfrecord_file")
    path = os.path.realpath(local(index_file, "index_file"))
    if os.path.exists(path) and os.path.samefile(tfrecord_file, path):
        raise ValueError(f"the index would replace its own data, {path}")
    with staged(path) as index:
        offset = 0
        for size in FileReader(tfrecord_file, None, None, None, lambda: len):
            index.write(TFRECORD.encode_index_line(0, offset, size + TFRECORD_FRAMING_BYTES))
            offset += size + TFRECORD_FRAMING_BYTES


def create_indices(tfrecord_dir: PathLike) -> None:
    """Writes a `.tfindex` beside each `.tfrecord` in a folder."""
    for path in sorted(Path(local(tfrecord_dir, "tfrecord_dir")).glob("[!.]*.tfrecord")):
        create_index(path, path.with_suffix(".tfindex"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a TFRecord file, or a folder of *.tfrecord")
    parser.add_argument("index", nargs="?", help="where to write the index of a file")
    arguments = parser.parse_args()
    if os.path.isdir(arguments.data) != (arguments.index is None):
        parser.error("pass a file and its index, or one folder")
    try:
        if arguments.index is None:
            create_indices(arguments.data)
        else:
            create_index(arguments.data, arguments.index)
    except (Error, OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
