"""Makes many calls at once if they wait for storage, and one after another if they do not."""

import resource
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from recfeed._base.cancellation import waits

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

MOST_THREADS = 64
_LEAST_WAIT = 500e-6  # in seconds. A thread that hides less than this costs more than it saves.
_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)


class Abandoned(Exception):
    """For a long call to raise once `failed` is set. The error that set it is the one reported."""


def overlapped(
    call: Callable[[_Item], _Result],
    items: Sequence[_Item],
    *,
    at_once: int = 1,
    most: int = MOST_THREADS,
    failed: threading.Event | None = None,
) -> list[_Result]:
    """As `list(map(call, items))`, and raises the error of the first item that has one.

    It starts with `at_once` threads, the caller's among them, and goes to `most` once the calls
    are seen to wait. `failed` is set at an error or Ctrl-C. No thread outlives the call.
    """
    if len(items) == 1 or (most == 1 and failed is None):
        return list(map(call, items))
    return _Calls(call, items, most, failed or threading.Event()).run(at_once)


class _Calls(Generic[_Item, _Result]):
    """Each thread takes the next item. A future for each would take more memory than a shard."""

    def __init__(
        self,
        call: Callable[[_Item], _Result],
        items: Sequence[_Item],
        most: int,
        failed: threading.Event,
    ) -> None:
        self._call, self._items, self._most, self._failed = call, items, most, failed
        self._results: list[Any] = [None] * len(items)
        self._errors: dict[int, BaseException] = {}
        self._taken = 0
        self._caller_wants, self._interrupted = waits.still_wanted, False
        self._helpers: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._began, self._waited, self._waits = time.perf_counter(), 0.0, 0

    def run(self, at_once: int) -> list[_Result]:
        try:
            self._grow(min(at_once, self._most))
            self._work()
            self._join()
        except BaseException:
            self._interrupted = True
            self._failed.set()
            self._join()
            raise
        if self._errors:
            raise self._errors.pop(min(self._errors))
        return self._results

    def _work(self) -> None:
        while (number := self._take()) is not None:
            watches = len(self._helpers) + 1 < self._most and number + 2 < len(self._items)
            before = _Clock() if watches else None
            try:
                self._results[number] = self._call(self._items[number])
            except Abandoned:
                return
            except Exception as error:
                self._errors[number] = error
                self._failed.set()
            if before and (seconds := before.seconds_waited()):
                self._note_wait(seconds)

    def _note_wait(self, seconds: float) -> None:
        """Even a warm disk makes a call wait now and then, and threads would slow all the rest."""
        self._waited += seconds
        self._waits += 1
        if self._waits > 1 and self._waited > (time.perf_counter() - self._began) / 2:
            self._grow(self._most)

    def _help(self) -> None:
        waits.still_wanted = lambda: not self._interrupted and self._caller_wants()
        try:
            self._work()
        except BaseException as error:  # Lost with its thread, it would leave a gap in the results.
            self._errors[-1] = error
            self._failed.set()

    def _take(self) -> int | None:
        with self._lock:
            if self._taken == len(self._items) or self._failed.is_set():
                return None
            self._taken += 1
            return self._taken - 1

    def _grow(self, threads: int) -> None:
        if threads == 1:
            return
        # Each call may open two files, and most of the descriptors are the program's.
        if (descriptors := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) >= 0:
            threads = min(threads, descriptors // 8)
        with self._lock, suppress(RuntimeError):  # If no thread can be had, fewer do the work.
            while len(self._helpers) + 1 < min(threads, len(self._items) - self._taken):
                helper = threading.Thread(target=self._help, name="recfeed-open", daemon=True)
                helper.start()
                self._helpers.append(helper)

    def _join(self) -> None:
        for helper in self._helpers:  # One that is added meanwhile is reached too.
            helper.join()


class _Clock:
    """The moment at which this thread began a call."""

    def __init__(self) -> None:
        self._began, self._usage = time.perf_counter(), resource.getrusage(_THIS_THREAD)

    def seconds_waited(self) -> float:
        """A thread that was only preempted has not slept, and more threads would not help it."""
        if (elapsed := time.perf_counter() - self._began) < _LEAST_WAIT:
            return 0
        then, now = self._usage, resource.getrusage(_THIS_THREAD)
        busy = now.ru_utime + now.ru_stime - then.ru_utime - then.ru_stime
        return elapsed - busy if now.ru_nvcsw > then.ru_nvcsw and elapsed > 2 * busy else 0
