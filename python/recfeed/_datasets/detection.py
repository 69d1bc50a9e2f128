"""Opens record files, and says what a file is if it is not one."""

import os
import re
from functools import partial

from recfeed._base.errors import FormatError
from recfeed._base.overlap import MOST_THREADS, overlapped
from recfeed._datasets import tar_shards
from recfeed._datasets.containers import CONTAINERS, WEBDATASET
from recfeed._native import Source
from recfeed._storage.block_cache import BlockCache
from recfeed._storage.urls import is_url

# How other files start, and what to say about them. Archives may hold records as they are.
_ARCHIVES = {
    rb"PK\x03\x04": "a zip archive; unpack it first",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive; unpack it first",
    rb"BZh[1-9]1AY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18": (
        "compressed with bzip2, xz, Zstandard or LZ4; decompress it first (gzip and zlib are read)"
    ),
    rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f": (
        "an ArrayRecord (Riegeli) file, which recfeed does not read; have TFDS prepare the dataset "
        'with file_format="tfrecord"'
    ),
    rb"(\xef\xbb\xbf)?version https://git-lfs": "a Git LFS pointer, not the data; run git lfs pull",
}
_OTHER_FILES = {
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)": (
        "an HTML or XML page, not the data; the download probably failed or needed a login"
    ),
    rb"(\xef\xbb\xbf)?\s*(\d+[ \t]+\d+[ \t]*(\r?\n\s*|$))+\d*[ \t]*$": (
        "an index, not the data; pass the record file, and its index is found beside it"
    ),
    rb"(\xef\xbb\xbf)?\s*\d+ *(\t *-?[\d.]+ *)+\t[^\t\n]+": (
        "an im2rec list, not the data; pass the .rec file"
    ),
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP": "an image, not a record file; see decode_image",
    rb"PAR1": "a Parquet file, not a record file",
    rb"\x89HDF": "an HDF5 file, not a record file",
    rb"\x93NUMPY": "a NumPy array, not a record file",
    rb"(\xef\xbb\xbf)?[\t\n\r -~]+$": "text, not a record file",
    rb"\x1f\x8b": "a gzip file that is damaged or cut short from its start; fetch it again",
}


def open_shards(source: Source, locations: list[str], cache: BlockCache) -> Source:
    """Raises unless each file is empty or holds records, all of one format."""
    first_of_format: dict[str, str] = {}
    try:
        heads = _open_each(source, locations, cache)
        for number, head in enumerate(heads):
            path = source.paths[number]
            if head:
                _search_or_refuse(source, number, head)
            if format := source.format(number):
                if format == WEBDATASET.name and not first_of_format:
                    tar_shards.require_samples(source, number)
                first_of_format.setdefault(format, path)
            if len(first_of_format) > 1:
                mix = " and ".join(f"{path} is {kind}" for kind, path in first_of_format.items())
                raise FormatError(f"a dataset has one format, but {mix}", path)
    except BaseException:
        source.close()
        raise
    return source


def _open_each(source: Source, paths: list[str], cache: BlockCache) -> list[bytes]:
    """Returns the first bytes of each file whose format they do not show."""

    def open_one(number: int) -> bytes:
        if is_url(paths[number]):
            file = cache.open(paths[number])
            head = source.open_remote_shard(
                number, file.size, file.stamp, partial(cache.read, file)
            )
        else:
            head = source.open_shard(number, paths[number])
        return b"" if source.format(number) else head

    at_once = MOST_THREADS if any(map(is_url, paths)) else 1
    return overlapped(open_one, range(len(paths)), at_once=at_once)


def format_of(path: str) -> str | None:
    """The container that a local file begins as, if any."""
    return _glance_at(path).format(0) if os.path.isfile(path) else None


def is_compressed(path: str) -> bool:
    return _glance_at(path).compression(0) is not None


def _glance_at(path: str) -> Source:
    source = Source.of_shards([path], 0)
    source.open_shard(0, path)
    return source


def _search_or_refuse(source: Source, number: int, head: bytes) -> None:
    if tar_shards.is_empty_archive(source, number):
        return
    kind = _recognise(head, _ARCHIVES)
    if not kind:
        source.search_format(number)
        if source.format(number):
            return
        kind = _recognise(head, _OTHER_FILES)
    if not kind and not head.strip(b"\0"):
        kind = "zeros where records should be; its download or copy probably never finished"
    titles = " nor ".join(container.title for container in CONTAINERS.values())
    kind = kind or f"neither {titles}: it starts with {head[:12].hex(' ')}"
    inflated = "inflated, " if source.compression(number) else ""
    raise FormatError(f"{inflated}this is {kind}", source.paths[number], offset=0)


def _recognise(head: bytes, kinds: dict[bytes, str]) -> str | None:
    return next((kind for start, kind in kinds.items() if re.match(start, head, re.DOTALL)), None)
