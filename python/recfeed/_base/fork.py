"""A lock that is never held in a newly forked child."""

import os
import threading


class ForkSafeLock:
    """A reentrant lock. Each process gets a separate one."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def _own(self) -> "threading.RLock":
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())

    def __enter__(self) -> None:
        self._own().acquire()

    def __exit__(self, *exception: object) -> None:
        self._own().release()
