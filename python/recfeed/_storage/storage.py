"""Files behind URLs, reached through fsspec, with requests that are retried."""

import errno
import gzip
import io
import os
import zlib
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

from recfeed._base.fork import ForkSafeLock
from recfeed._base.log import logger
from recfeed._storage.failures import Busy, is_lasting, translated
from recfeed._storage.pieces import Pieces
from recfeed._storage.remote_file import RemoteFile
from recfeed._storage.stores import Store
from recfeed._storage.urls import (
    concealed,
    display_name,
    is_http,
    is_url,
    root_of,
    without_causes,
)
from recfeed._storage.waiting import pause

_T = TypeVar("_T")

_RETRY_DELAYS = (0.05, 0.2, 0.8, 3.2)  # in seconds
_PATIENCE, _NOTABLE_WAIT = 300.0, 10.0  # in seconds, of the waits that a server asks for
_SIDE_FILE_READ = 2 << 20
_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "hf": "huggingface_hub"}


class Storage:
    """Makes requests for a dataset's URLs. `is_file` and `open` take local paths too."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        if not isinstance(options, Mapping | None):
            raise TypeError(f"storage_options must be a dict, not {type(options).__name__}")
        self.options = None if options is None else dict(options)
        self._stores: dict[tuple[int, str], Store] = {}
        self._lock = ForkSafeLock()
        self._has_warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.options,)

    def stat(self, url: str, known: RemoteFile | None = None) -> RemoteFile:
        """The result equals `known`, an earlier one, if the file is still that one."""
        return self._request(url, lambda store: store.stat(url, known))

    def fetch(self, file: RemoteFile, start: int, end: int) -> Pieces:
        """The bytes from `start` to `end`, which must lie within the file."""

        def whole_range(store: Store) -> Pieces:
            data = store.fetch(file, start, end)
            if len(data) != end - start:
                raise OSError(f"{end - start} bytes were asked for, and {len(data)} came")
            return data

        return self._request(file.url, whole_range)

    def is_file(self, path: str) -> bool:
        if not is_url(path):
            return os.path.isfile(path)
        try:
            self.stat(path)
        # A bucket that may not be listed refuses to say that a key is absent.
        except (FileNotFoundError, IsADirectoryError, PermissionError):
            return False
        return True

    def open(self, path: str) -> IO[bytes]:
        if not is_url(path):
            return open(path, "rb")
        file = self.stat(path)
        stored = io.BufferedReader(_ForwardFile(self, file), _SIDE_FILE_READ)
        return io.BufferedReader(_Inflated(stored, path)) if file.is_encoded else stored

    def is_folder(self, url: str) -> bool:
        return self._request(url, lambda store: store.is_folder(url))

    def entries(self, url: str) -> tuple[list[str], list[str]]:
        """The files and the subfolders, in bytewise order."""
        found = self._request(url, lambda store: store.entries(url))
        names = sorted(found, key=os.fsencode)
        return [name for name in names if not found[name]], [name for name in names if found[name]]

    def glob(self, pattern: str) -> list[str]:
        """The files that match."""
        return self._request(pattern, lambda store: store.glob(pattern))

    def _request(self, url: str, request: Callable[[Store], _T]) -> _T:
        """A wait that the server asks for costs no try, and comes out of `_PATIENCE`."""
        delays, patience = iter(_RETRY_DELAYS), _PATIENCE
        while True:
            try:
                with (store := self._store(root_of(url))).turn:
                    return request(store)
            except ImportError as error:
                raise _missing_package(url, error) from error
            except Exception as raised:  # Each of fsspec's clients has its own exceptions.
                failure = translated(raised, url)
            asked = max(failure.seconds, 1) if isinstance(failure, Busy) else 0
            shown = without_causes(concealed(failure, url))
            if is_lasting(failure):
                raise shown from None
            if asked > patience:
                raise _gave_up(f"on being asked to wait over {_PATIENCE:g} s in all", shown, url)
            if (delay := asked or next(delays, None)) is None:
                raise _gave_up(f"after {len(_RETRY_DELAYS) + 1} tries", shown, url)
            patience -= asked
            if asked >= _NOTABLE_WAIT and not self._has_warned:
                self._has_warned = True
                logger.warning("%s; waiting %.0f s, as the server asks", str(shown), asked)
            pause(delay)

    def _store(self, root: str) -> Store:
        key = os.getpid(), root  # fsspec's clients do not survive a fork.
        with self._lock:
            if key not in self._stores:
                self._stores[key] = _store_class(root)(root, self.options or {})
            return self._stores[key]


def _store_class(root: str) -> type[Store]:
    if not is_http(root):
        return Store
    from recfeed._storage.http_store import HttpStore

    return HttpStore


def _missing_package(url: str, error: ImportError) -> ImportError:
    protocol = url.partition("://")[0]
    command = f"pip install fsspec aiohttp {_PACKAGES.get(protocol, '')}".rstrip()
    return ImportError(f"to read {protocol}:// URLs, run: {command} ({error})")


def _gave_up(when: str, last: Exception, url: str) -> OSError:
    reason = f"Gave up {when} ({str(last) or type(last).__name__})"
    return OSError(errno.EIO, reason, display_name(url))


class _ForwardFile(io.RawIOBase):
    """A file object that reads a remote side file, such as an index, from start to end."""

    def __init__(self, storage: Storage, file: RemoteFile) -> None:
        self._storage = storage
        self._file = file
        self._offset = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        start, end = self._offset, min(self._offset + len(buffer), self._file.size)
        if start < end:
            buffer[: end - start] = bytes(self._storage.fetch(self._file, start, end))
        self._offset = end
        return end - start


class _Inflated(io.RawIOBase):
    """The content of a side file that is stored with Content-Encoding: gzip."""

    def __init__(self, stored: IO[bytes], url: str) -> None:
        self._content = gzip.GzipFile(fileobj=stored)
        self._url = url

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._content.readinto(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            reason = f"its Content-Encoding is gzip, but it does not inflate ({error})"
            raise OSError(errno.EINVAL, reason, display_name(self._url)) from None
