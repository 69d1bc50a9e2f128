"""Lets processes that share a folder agree on which of them makes each file in it.

A claim is a hidden file beside the one that is being made. It needs no locks, which many network
file systems lack, and no common clock: its owner adds a byte to it each second while its work goes
on, and one that stops growing is passed over. So a process that dies, hangs or is suspended costs
the others a few seconds. Claims only save work. If two make one file, both make the same.
"""

import os
import threading
import time
from contextlib import suppress
from typing import Self

_RENEWAL, _PATIENCE = 1.0, 5.0  # in seconds
_LONG_DEAD = (
    600.0  # The age at which a claim is surely an earlier job's, whatever the clocks' skew.
)
_FIRST_POLL, _LAST_POLL = 0.005, 0.25


def _claim_of(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.claim")


def _look_at(claim: str) -> tuple[int, int, float] | None:
    """Its inode, size and time. Opening it makes NFS ask the server, which `stat` may not."""
    with suppress(OSError), open(claim, "rb", buffering=0) as file:
        info = os.fstat(file.fileno())
        return info.st_ino, info.st_size, info.st_mtime
    return None


class Claims:
    """The claims of one piece of work, for all its threads. Leaving the block gives them up."""

    def __init__(self) -> None:
        self._own: set[str] = set()
        self._seen: dict[str, tuple[object, float]] = {}  # Others' claims: how they were, and when.
        self._renewed = time.monotonic()

    def take(self, path: str) -> bool:
        """False if another is making `path`. Where no claim can be written, the work is free."""
        claim = _claim_of(path)
        try:
            with suppress(FileExistsError):
                os.makedirs(os.path.dirname(path))
            os.close(os.open(claim, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
        except FileExistsError:
            self._seen[claim] = _look_at(claim), time.monotonic()
            return False
        except OSError:
            return True
        self._own.add(claim)
        return True

    def wait_for(self, path: str, stop: threading.Event) -> None:
        """After a refusal, waits until the other has finished or given no sign of life."""
        claim, pause = _claim_of(path), _FIRST_POLL
        seen, since = self._seen.pop(claim, (None, 0.0))
        while state := _look_at(claim):
            if state != seen:
                seen, since = state, time.monotonic()
            if time.monotonic() - since > _PATIENCE or time.time() - state[2] > _LONG_DEAD:
                with suppress(OSError):
                    os.unlink(claim)
                return
            if stop.wait(pause):
                return
            pause = min(2 * pause, _LAST_POLL)

    def renew(self) -> None:
        """Call it whenever the work has moved on."""
        if (now := time.monotonic()) - self._renewed < _RENEWAL:
            return
        self._renewed = now
        for claim in self._own.copy():
            with suppress(OSError), open(claim, "r+b") as file:
                file.seek(0, os.SEEK_END)
                file.write(b".")

    def release(self, path: str) -> None:
        self._remove(_claim_of(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for claim in self._own.copy():
            self._remove(claim)

    def _remove(self, claim: str) -> None:
        with suppress(KeyError, OSError):
            self._own.remove(claim)
            os.unlink(claim)
