"""A lock that is never held in a newly forked child."""

import os
import threading
from collections.abc import Callable


class ForkSafeLock:
    """A reentrant lock, for `with`. Each process gets a separate one.

    `with` is handed the methods of the C lock. Ctrl-C can land inside a method that is written in
    Python, after the lock is taken or before it is freed, and would leave it held for ever.
    """

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def _own(self) -> "threading.RLock":
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())

    @property
    def __enter__(self) -> Callable[[], object]:
        return self._own().__enter__

    @property
    def __exit__(self) -> Callable[..., None]:
        return self._own().__exit__
