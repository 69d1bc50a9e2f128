"""`mxnet.recordio`: reading and writing RecordIO files."""

import os
from collections.abc import Callable
from typing import Any, BinaryIO, Self, TextIO

from recfeed._base.fork import ForkSafeLock
from recfeed._datasets.containers import RECORDIO
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_files import RecordFiles
from recfeed._native import Records
from recfeed.compat.mxnet._errors import as_mxnet_error, local_path
from recfeed.compat.mxnet._image_records import IRHeader, pack, pack_img, unpack, unpack_img
from recfeed.compat.mxnet._missing import refuser
from recfeed.compat.mxnet.base import MXNetError

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]
__getattr__ = refuser(__name__)


class MXRecordIO:
    """Reads a file in order if `flag` is "r", or writes one if it is "w"."""

    def __init__(self, uri: str | os.PathLike[str], flag: str) -> None:
        self._reset_handles()
        if flag not in ("r", "w"):
            raise ValueError(f'flag must be "r" or "w", not {flag!r}')
        self.uri = os.fspath(uri)
        self.flag = flag
        self.writable = flag == "w"
        self._path = os.path.abspath(local_path(uri, "uri"))
        self.open()

    def _reset_handles(self) -> None:
        self._records: Records | None = None
        self._file: BinaryIO | None = None
        self._lock = ForkSafeLock()
        self.is_open = False

    def open(self) -> None:
        """Starts again. A writer's file is emptied."""
        self.close()
        with as_mxnet_error():
            if self.writable:
                self._file = open(self._path, "wb")  # noqa: SIM115
            else:
                self._records = Records(RecordFiles.find(self._path, OpenOptions()).source)
        self.is_open = True

    def close(self) -> None:
        file = self._file
        self._reset_handles()
        if file:
            with as_mxnet_error():
                file.close()

    def reset(self) -> None:
        self.open()

    def read(self) -> bytes | None:
        """The next payload, or None at the end. After an error, it goes on past the damage."""
        records = self._reader()
        try:
            return next(records, None)
        except Exception:
            with as_mxnet_error():  # Entered only now, as that costs more than a small record.
                raise

    def write(self, buf: bytes) -> None:
        file = self._writer()
        if not isinstance(buf, bytes):
            raise TypeError(f"buf must be bytes, not {type(buf).__name__}")
        with as_mxnet_error():
            file.write(RECORDIO.encode(buf))
            file.flush()  # A child of fork would write what is buffered a second time.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A reader's copy starts at the beginning. A writer's is closed, so as to empty nothing."""
        handles = ("_records", "_file", "_lock", "fidx")
        return {name: value for name, value in vars(self).items() if name not in handles}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_handles()
        if state["is_open"] and not self.writable:
            MXRecordIO.open(self)

    def _reader(self) -> Records:
        if self.writable:
            raise AssertionError(f"{self.uri} is open for writing")
        if self._records is None:
            raise MXNetError("the file is closed", self.uri)
        return self._records

    def _writer(self) -> BinaryIO:
        if not self.writable:
            raise AssertionError(f"{self.uri} is open for reading")
        if self._file is None:
            raise MXNetError("the file is closed", self.uri)
        return self._file


class MXIndexedRecordIO(MXRecordIO):
    """Reads or writes by key.

    Attributes:
        keys: In the order of the index.
        idx: Maps each key to its record's offset.
    """

    fidx: TextIO | None = None

    def __init__(
        self,
        idx_path: str | os.PathLike[str],
        uri: str | os.PathLike[str],
        flag: str,
        key_type: Callable[[Any], Any] = int,
    ) -> None:
        self._reset_handles()
        local_path(idx_path, "idx_path")
        self.idx_path = idx_path
        self.key_type = key_type
        self.keys: list[Any] = []
        self.idx: dict[Any, int] = {}
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        self.keys, self.idx = [], {}
        if self.writable:
            self.fidx = open(self.idx_path, "w", buffering=1, encoding="utf-8")  # noqa: SIM115
            return
        with open(self.idx_path, encoding="utf-8-sig") as lines:
            for number, line in enumerate(map(str.strip, lines), 1):
                try:
                    if line:
                        key, offset, *_ = line.split("\t" if "\t" in line else None)
                        self._add(self.key_type(key), int(offset))
                except ValueError:
                    where = f"{self.idx_path}, line {number}"
                    raise ValueError(f"{where}: not a key and an offset: {line[:60]!r}") from None

    def close(self) -> None:
        super().close()
        if self.fidx:
            self.fidx.close()

    def seek(self, idx: Any) -> None:
        """Moves to a key, from which `read` goes on."""
        self._reader().seek(self.idx[idx])

    def tell(self) -> int:
        return self._writer().tell()

    def read_idx(self, idx: Any) -> bytes:
        with self._lock:
            self.seek(idx)
            payload = self.read()
        if payload is None:
            reason = f"the index puts key {idx!r} at the end of the file, which may be cut short"
            raise MXNetError(reason, self.uri, offset=self.idx[idx])
        return payload

    def write_idx(self, idx: Any, buf: bytes) -> None:
        with self._lock:
            key, offset = self.key_type(idx), self.tell()
            self.write(buf)
            assert self.fidx
            self.fidx.write(f"{key}\t{offset}\n")
            self._add(key, offset)

    def _add(self, key: Any, offset: int) -> None:
        if not 0 <= offset < 2**62:
            raise ValueError(offset)
        self.keys.append(key)
        self.idx[key] = offset
