"""Turns what a user calls a dataset into a list of record files."""

import errno
import glob
import io
import os
import re
from collections.abc import Iterable, Sequence, Set

from recfeed import _folders, _shard_names
from recfeed._errors import FormatError
from recfeed._faults import logger

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths = PathLike | Sequence[PathLike]


def resolve(source: Paths, split: str | None = None) -> list[str]:
    if split is not None:
        if not isinstance(source, str | bytes | os.PathLike) or os.path.isfile(source):
            raise ValueError(f"split chooses among the files of one folder, and {source!r} is none")
        return _folders.record_files(os.fsdecode(source), split)
    if isinstance(source, str | bytes | os.PathLike):
        return _expand(os.fsdecode(source))
    if not isinstance(source, Iterable) or isinstance(source, Set | io.IOBase):
        raise TypeError(f"source must be a path or a list of paths, not {source!r}")
    paths = [path for member in source for path in _expand(os.fsdecode(member))]
    if not paths:
        raise ValueError("the list of files is empty")
    return paths


def _expand(name: str) -> list[str]:
    if "\0" in name:
        raise ValueError(f"{name[:60]!r} is not a path: it holds a zero byte")
    if os.path.isfile(name):
        return [name]
    if os.path.isdir(name):
        return _folders.record_files(name)
    if os.path.lexists(name):
        return [name]
    if shorthand := re.fullmatch(r"(.*)@(0*[1-9]\d{0,5})(\.[^/]*)?", name):
        stem, count, suffix = shorthand.groups("")
        shards = _shard_names.whole_set(stem, int(count), suffix)
        _shard_names.require_complete(list(filter(os.path.exists, shards)), shards)
        return shards
    if re.search(r"[*?[]", name):
        return _match(name)
    return [name]


def _match(pattern: str) -> list[str]:
    matches = sorted(glob.glob(pattern, recursive=True), key=os.fsencode)
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "No file matches this pattern", pattern)
    # "train*" is meant for the shards, not for the indexes beside them.
    paths = [path for path in matches if not (_folders.is_side_file(path) or os.path.isdir(path))]
    if not paths:
        raise FormatError(f"matches no record file, only {_folders.listing(matches)}", pattern)
    families = _shard_names.families(paths)
    if (
        len({path.rpartition("-of-")[2] for path in paths if _shard_names.is_numbered_shard(path)})
        > 1
    ):
        logger.warning("%s matches shards of %d different sets", pattern, len(families))
    for family in families:
        if gap := _shard_names.describe_gap(family):
            logger.warning("%s: %s", pattern, gap)
    return paths
