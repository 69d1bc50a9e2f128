"""Tells WebDataset shards from tars that only wrap other files."""

import os
import zlib
from contextlib import suppress

from recfeed._base.errors import FormatError
from recfeed._datasets import containers, shard_names
from recfeed._native import Source, first_tar_names

_NAMES_READ = 8
_NEAR_THE_START = 256 << 10  # Looking further could cost requests, or inflating a whole file.
_END_MARKER, _USUAL_PADDING = 1024, 10240
_NOTES = (
    *containers.INDEX_SUFFIXES,
    *(".lst", ".json", ".txt", ".md", ".csv", ".pbtxt", ".yaml", ".yml", ".md5", ".sha256"),
)


def is_named_as_tar(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith(containers.WEBDATASET.suffixes)


def is_empty_archive(source: Source, shard: int) -> bool:
    """Only its name tells a tar with no entries from a few zeros."""
    if not is_named_as_tar(source.paths[shard]) or source.size(shard) > _USUAL_PADDING:
        return False
    content = source.read_stored(shard, 0, _USUAL_PADDING)
    if source.compression(shard):
        with suppress(zlib.error):
            content = zlib.decompress(content, zlib.MAX_WBITS | 32)
    return _END_MARKER <= len(content) <= _USUAL_PADDING and not any(content)


def require_samples(source: Source, shard: int) -> None:
    """Refuses a tar whose first files are record files or tars, with only notes beside them."""
    names = first_tar_names(source, shard, _NAMES_READ, _NEAR_THE_START)
    names = [name for name in names if os.path.basename(name).find(".") > 0]
    data = [name for name in names if not name.lower().endswith(_NOTES)]
    data = data or [name for name in names if name.lower().endswith((".idx", ".lst"))]
    annotated = {_key(name) for name in names if name.lower().endswith((".json", ".txt"))}
    are_samples = len(annotated & set(map(_key, data))) > 1  # Each has a note of its own.
    if data and all(map(_is_dataset_file, data)) and not are_samples:
        raise FormatError(
            f"this is a tar archive; unpack it first. It holds {data[0][:100]!r}, which is part of "
            "a dataset and no WebDataset sample",
            source.paths[shard],
            offset=0,
        )


def _key(name: str) -> str:
    folder, base = os.path.split(name)
    return os.path.join(folder, base.partition(".")[0])


def _is_dataset_file(name: str) -> bool:
    suffixes = (*containers.SUFFIXES, ".idx", ".lst")
    is_shard = shard_names.is_numbered_shard(name) and containers.named_by(name) is not None
    return is_shard or name.lower().removesuffix(".gz").endswith(suffixes)
