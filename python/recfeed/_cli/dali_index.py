"""The index of a tar shard that DALI's webdataset reader takes."""

import io
import re
import tarfile
from collections.abc import Iterator
from itertools import pairwise

from recfeed._datasets.record_files import RecordFiles
from recfeed._writing import tar_samples


def lines(shard: RecordFiles) -> Iterator[bytes]:
    """A line for each sample has the extension, data offset, size and name of each member."""
    yield b"v1.2 %d\n" % len(shard)
    [index] = shard.index()
    for position, (start, end) in enumerate(pairwise(map(int, index.starts))):
        key, _ = tar_samples.unpack(shard.read(position))
        frame = io.BytesIO(shard.source.read_stored(0, start, end - start))
        words: list[object] = []
        with tarfile.open(fileobj=frame, mode="r:", encoding="utf-8", ignore_zeros=True) as entries:
            for entry in entries:
                extension = entry.name.removeprefix(f"{key}.")
                if entry.isfile() and extension != entry.name and "/" not in extension:
                    words += [extension, start + entry.offset_data, entry.size, entry.name]
        line = " ".join(re.sub(r"\s", "_", str(word)) for word in words)
        yield line.encode("utf-8", "surrogateescape") + b"\n"
