"""Single requests to an fsspec file system."""

import errno
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, cast
from urllib.parse import unquote

from recfeed._storage.pieces import Pieces
from recfeed._storage.remote_file import RemoteFile

_VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime")
_SINGLE_CONNECTION = {"ftp", "sftp", "ssh"}  # Their clients get mixed up by requests made at once.

# File systems stay alive: collecting one in a forked child would unhook the parent's sockets.
# fsspec shares them between stores, so each has its lock here.
_turns: dict[Any, AbstractContextManager[Any]] = {}


class Store:
    """The files under a `root` such as "s3://bucket/". Hold `turn` during each request."""

    def __init__(self, root: str, options: dict[str, Any]) -> None:
        import fsspec

        self._root, self._protocol = root, root.partition("://")[0]
        self._class = fsspec.get_filesystem_class(self._protocol)
        self._options = {**self._options_in_url(), **options}
        self._system = self._make_system()
        self._system.invalidate_cache()  # The listings of a shared instance may be out of date.
        self.turn = _turns[self._system]
        self._may_read_ahead = not self._system.async_impl

    def stat(self, url: str, known: RemoteFile | None = None) -> RemoteFile:
        """May return `known`, an earlier result, if the file is still that one."""
        info = self._system.info(url)
        if info["type"] == "directory":
            raise OSError(errno.EISDIR, "Is a folder", url)
        version = next(filter(None, map(info.get, _VERSION_FIELDS)), "")
        is_encoded = info.get("contentEncoding") == "gzip"
        return RemoteFile(url, info["size"], str(version), is_encoded=is_encoded)

    def fetch(self, file: RemoteFile, start: int, end: int) -> Pieces:
        from fsspec.spec import AbstractBufferedFile

        if self._may_read_ahead:
            # The default `cat_file` reads through a file object, which adds a block to each read.
            with self._system.open(file.url, "rb") as opened:
                if isinstance(opened, AbstractBufferedFile):
                    return Pieces([opened.cache.fetcher(start, end)])
            self._may_read_ahead = False
        system = self._undecoding_system if file.is_encoded else self._system
        return Pieces([system.cat_file(file.url, start=start, end=end)])

    def is_folder(self, url: str) -> bool:
        return bool(self._system.info(url)["type"] == "directory")

    def entries(self, url: str) -> dict[str, bool]:
        """Maps the URL of each entry to whether it is a folder."""
        listed = self._system.ls(url, detail=True)
        found = {self._url(info["name"]): info["type"] == "directory" for info in listed}
        found.pop(url.rstrip("/"), None)  # The marker that some tools leave for a folder.
        return found

    def glob(self, pattern: str) -> list[str]:
        found = self._system.glob(pattern, detail=True)
        return [self._url(name) for name, info in found.items() if info["type"] != "directory"]

    def _options_in_url(self) -> dict[str, Any]:
        """Such as FTP's host and user, or Azure's account."""
        options: dict[str, Any] = self._class._get_kwargs_from_urls(self._root)
        return options | {k: unquote(options[k]) for k in ("username", "password") if k in options}

    def _make_system(self, **changed: Any) -> Any:
        system = self._class(**self._options | changed)
        is_single = self._protocol in _SINGLE_CONNECTION
        _turns.setdefault(system, threading.Lock() if is_single else nullcontext())
        return system

    @cached_property
    def _undecoding_system(self) -> Any:
        """gcsfs tries to inflate each range of an object that has Content-Encoding: gzip."""
        session = {**self._system.session_kwargs, "auto_decompress": False}
        return self._make_system(session_kwargs=session)

    @cached_property
    def _listed_root(self) -> str:
        """How listings spell the root: "bucket/" for S3, and just "/" for a host such as FTP's."""
        return cast(str, self._class._strip_protocol(self._root + "name")).removesuffix("name")

    def _url(self, name: str) -> str:
        if "://" in name:
            return name.rstrip("/")
        if name.startswith(self._listed_root):
            return (self._root + name.removeprefix(self._listed_root)).rstrip("/")
        return f"{self._protocol}://{name}".rstrip("/")
