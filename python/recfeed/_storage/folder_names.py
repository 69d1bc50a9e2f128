"""Answers many questions about the names in a folder from one listing.

On network storage it takes a request to learn that a name is absent, and a folder may answer one
at a time. A listing also brings the attributes of the names that are there.
"""

import os
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from recfeed._storage.urls import is_url

_LEAST_PATHS = 4  # in one folder, for a listing to be worth its requests
_NAMES_FOR_A_PATH = 64  # About as many as one request lists.


class FolderNames:
    """The names that are beside many of these paths, each kept as an 8-byte hash."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._hashes: dict[str, array[int] | None] = {}
        if len(paths) < _LEAST_PATHS:
            return
        counts = Counter(_split(path)[0] for path in paths if not is_url(path))
        many = {folder: count for folder, count in counts.items() if count >= _LEAST_PATHS}
        self._hashes = {f: _listed(f, count * _NAMES_FOR_A_PATH) for f, count in many.items()}

    def may_hold(self, path: str) -> bool:
        """False only if a listing has shown that there is no such file."""
        folder, name = _split(path)
        # Some file systems take another letter case, or another form of an accent, as one name.
        if (hashes := self._hashes.get(folder)) is None or not name.isascii():
            return True
        at = bisect_left(hashes, wanted := hash(name.lower()))
        return at < len(hashes) and hashes[at] == wanted


def look_up_together(paths: Sequence[str]) -> None:
    """Lists their folders, so that the system need not ask the server about each path."""
    FolderNames(paths)


def _split(path: str) -> tuple[str, str]:
    folder, slash, name = path.rpartition("/")
    return folder + slash, name


def _listed(folder: str, most: int) -> "array[int] | None":
    """None if the folder cannot be listed, or has so much else that asking by name is cheaper."""
    try:
        with os.scandir(folder or ".") as entries:
            hashes = array("q", (hash(entry.name.lower()) for entry in islice(entries, most)))
    except (OSError, ValueError):
        return None
    np.frombuffer(hashes, np.int64).sort()
    return hashes if len(hashes) < most else None
