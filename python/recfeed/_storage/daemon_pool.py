"""A thread pool that never holds up a close or an exit."""

import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")

_Job = tuple[Callable[[], Any], "weakref.ref[Future[Any]]", int]


class _Capacity:
    """A semaphore whose takers each want some amount, and are served in turn."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._turn = threading.Lock()
        self._freed = threading.Condition()

    @contextmanager
    def taken(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._total)
        with self._turn, self._freed:
            self._freed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._freed:
                self._free += amount
                self._freed.notify()


class DaemonPool:
    """Runs calls on at most `size` daemon threads, which start as they are needed.

    The weights of the calls that run at once add up to at most `capacity`.

    Python joins a ThreadPoolExecutor's threads at exit, so there one stuck call hangs the process.
    These threads end once the pool is collected. The caller must serialise calls of `submit`.
    """

    def __init__(self, size: int, capacity: int, name: str) -> None:
        self._capacity = _Capacity(capacity)
        self._unstarted = size
        self._name = name
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._finalizer = weakref.finalize(self, self._jobs.put, None)

    def submit(self, call: Callable[[], _T], weight: int) -> Future[_T]:
        """The call is skipped if the future has been dropped by the time that its turn comes."""
        if self._unstarted and not self._idle.acquire(blocking=False):
            arguments = self._jobs, self._idle, self._capacity
            threading.Thread(target=_work, args=arguments, name=self._name, daemon=True).start()
            self._unstarted -= 1
        future: Future[_T] = Future()
        self._jobs.put((call, weakref.ref(future), weight))
        return future

    def close(self) -> None:
        """Lets the threads end after the calls already submitted, and does not wait for them."""
        self._finalizer()


def _work(jobs: SimpleQueue[_Job | None], idle: threading.Semaphore, capacity: _Capacity) -> None:
    while job := jobs.get():
        call, reference, weight = job
        with capacity.taken(weight):
            _run(call, reference)
        idle.release()
    jobs.put(None)  # Passes the signal to stop on to the next thread.


def _run(call: Callable[[], _T], reference: "weakref.ref[Future[_T]]") -> None:
    if future := reference():
        try:
            future.set_result(call())
        except BaseException as error:  # A thread that died would leave its reader waiting.
            future.set_exception(error)
