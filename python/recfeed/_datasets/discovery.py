"""Turns what a user calls a dataset into a list of record files."""

import errno
import glob
import io
import os
import re
from collections.abc import Callable, Iterable, Sequence, Set
from typing import TypeVar

from recfeed._base.errors import FormatError
from recfeed._base.log import logger
from recfeed._datasets import braces, listing, shard_names, split_parts
from recfeed._datasets.splits import Part
from recfeed._storage.folder_names import look_up_together
from recfeed._storage.storage import Storage
from recfeed._storage.urls import (
    checked_url,
    concealed,
    display_name,
    has_query,
    is_url,
    without_causes,
)

_T = TypeVar("_T")
PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths = PathLike | Sequence[PathLike]

# What pathlib, abspath, or a stray space or quote makes of a URL.
_MANGLED_URL = re.compile(r".*?[a-zA-Z][a-zA-Z\d]+:/(?=.*[@?])", re.DOTALL)


def resolve_split(
    source: Paths, split: str, storage: Storage, count: split_parts.Counter
) -> list[Part]:
    if not isinstance(source, str | bytes | os.PathLike) or os.path.isfile(source):
        raise ValueError(
            f"split chooses among the files of one folder, and {_describe(source)} is none"
        )
    folder = checked(os.fsdecode(source))
    return _concealing(folder, lambda: split_parts.find(folder, split, storage, count))


def resolve(source: Paths, storage: Storage) -> list[str]:
    if isinstance(source, str | bytes | os.PathLike):
        return _expand(os.fsdecode(source), storage)
    if not isinstance(source, Iterable) or isinstance(source, Set | io.IOBase):
        raise TypeError(f"source must be a path or a list of paths, not {_describe(source)}")
    look_up_together(members := list(map(os.fsdecode, source)))
    paths = [path for member in members for path in _expand(member, storage)]
    if not paths:
        raise ValueError("the list of files is empty")
    return paths


def local(path: PathLike, argument: str) -> str:
    """Refuses a URL where a local path is needed. The system's error would show its secrets."""
    name = checked(os.fsdecode(path))
    if is_url(name):
        raise ValueError(f"{argument} must be a local path, not the URL {display_name(name)}")
    return name


def checked(name: str) -> str:
    """A path or URL that is safe to pass on. No refusal shows a secret."""
    if name.startswith("pipe:") and " " in name and not os.path.lexists(name):
        raise ValueError(  # The command is not shown, since it often holds a token.
            "a 'pipe:' command is never run; give the URL that it fetches as the source, and any "
            "headers or credentials in storage_options"
        )
    mangled = not is_url(name) and _MANGLED_URL.match(name)
    if mangled and not os.path.lexists(mangled[0]):
        reason = "No such folder. A URL must be a str that starts with scheme://, and no Path"
        raise FileNotFoundError(errno.ENOENT, reason, mangled[0] + "...")
    if "\0" in name:
        raise ValueError(f"{display_name(name)[:60]!r} is not a path: it holds a zero byte")
    return checked_url(name) if is_url(name) else name


def _describe(source: object) -> str:
    """A collection's members, or an open file's name, may be URLs with secrets."""
    if isinstance(source, str | bytes | os.PathLike):
        return repr(source)
    return repr(source) if isinstance(source, int | float | None) else f"a {type(source).__name__}"


def _in_folder(folder: str, storage: Storage) -> list[str]:
    return _concealing(folder, lambda: listing.record_files(folder, storage))


def _concealing(folder: str, find: Callable[[], _T]) -> _T:
    """Errors name files, and a URL may hold secrets."""
    try:
        return find()
    except (FormatError, OSError) as error:
        if not is_url(folder):
            raise
        shown = without_causes(concealed(error, folder))
    raise shown from None


def _expand(name: str, storage: Storage) -> list[str]:
    if is_url(name := checked(name)):
        return _expand_url(name, storage)
    if os.path.isfile(name):
        return [name]
    if os.path.isdir(name):
        return _in_folder(name, storage)
    if os.path.lexists(name):
        return [name]
    if shards := _numbered_set(name):
        look_up_together(shards)
        shard_names.require_complete(list(filter(os.path.exists, shards)), shards)
        return shards
    is_glob = re.search(r"[*?[]", name)
    matches = glob.glob(name, recursive=True) if is_glob else []
    if not matches and (names := braces.expand(name)):
        look_up_together(names)
        return [path for each in names for path in _expand(each, storage)]
    return _among_matches(name, matches) if is_glob else [name]


def _expand_url(url: str, storage: Storage) -> list[str]:
    """Goes by the name as far as it can, since each question costs a request."""
    if urls := _expand_url_braces(url, storage):
        return [path for each in urls for path in _expand_url(each, storage)]
    if has_query(url):
        return [url]
    path = url.partition("://")[2].partition("/")[2]
    if path and (shards := _numbered_set(url)):
        return shards
    if re.search(r"[*?[]", path):
        return _among_matches(display_name(url), storage.glob(url))
    if not listing.is_named_as_records(url) and storage.is_folder(url):
        return _in_folder(url, storage)
    return [url]


def _expand_url_braces(url: str, storage: Storage) -> list[str]:
    """Empty unless the URL's path is a brace pattern, and no file has that very name."""
    address, mark, query = url.partition("?") if has_query(url) else (url, "", "")
    path = address.partition("://")[2].partition("/")[2]
    if not (paths := braces.expand(path)) or storage.is_file(url):
        return []
    return [address.removesuffix(path) + each + mark + query for each in paths]


def _numbered_set(name: str) -> list[str]:
    """The shards that "name@100" stands for, or none."""
    if not (shorthand := re.fullmatch(r"(.*)@(0*[1-9]\d{0,5})(\.[^/]*)?", name)):
        return []
    stem, count, suffix = shorthand.groups("")
    return shard_names.whole_set(stem, int(count), suffix)


def _among_matches(pattern: str, matches: list[str]) -> list[str]:
    matches = sorted(matches, key=os.fsencode)
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "No file matches this pattern", pattern)
    # "train*" is meant for the shards, not for the indexes beside them.
    paths = [path for path in matches if not (listing.is_side_file(path) or os.path.isdir(path))]
    if not paths:
        raise FormatError(f"matches no record file, only {listing.describe(matches)}", pattern)
    paths = listing.without_rivals_of_tars(paths)
    families = shard_names.families(map(display_name, paths))
    if (
        len({path.rpartition("-of-")[2] for path in paths if shard_names.is_numbered_shard(path)})
        > 1
    ):
        logger.warning("%s matches shards of %d different sets", pattern, len(families))
    for family in families:
        if gap := shard_names.describe_gap(family):
            logger.warning("%s: %s", pattern, gap)
    return paths
