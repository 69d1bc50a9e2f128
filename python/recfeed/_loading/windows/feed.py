"""The thread that fills a pass's windows, and gives them to one pipeline after another."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple

from recfeed._base.cancellation import waits
from recfeed._loading.order import Segment
from recfeed._native import MOST_SEGMENTS, Budget, Pipeline, Stopped, Window


class Room(NamedTuple):
    """The memory that a transport has for its windows and their readers."""

    windows: int  # in use at once
    size: int  # as one of its `memory_options` asked
    budget: Budget
    next_window: Callable[[], Window]  # Waits until another may be filled.


class _Filled(NamedTuple):
    """A window, and which of the pass's rows it has."""

    rows: range
    segment: Segment
    window: Window


class WindowFeed:
    """Fills windows as the pipeline finishes with them.

    A pipeline works ahead of the batches that are delivered, and a new transform starts a new one
    at the first row that was not. So a finished window is kept until its rows have been delivered,
    as far as that holds nothing up and fits in `kept_bytes`.

    Attributes:
        failure: What kept the windows from being filled.
    """

    def __init__(self, windows: int, size: int, kept_bytes: int, first_row: int) -> None:
        self.windows, self.size, self.kept_bytes = windows, size, kept_bytes
        self.budget = Budget(size + kept_bytes)
        self.failure: Exception | None = None
        self._lock = threading.Lock()
        self._pipeline: Pipeline | None = None
        self._filled: deque[_Filled] = deque()
        self._idle: list[Window] = []
        self._delivered = self._rows_filled = first_row
        self._lead: int | None = None
        self._news: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, it is safe in `__del__`.
        self._awaits_delivery = self._ended = self._closed = False
        self._thread: threading.Thread | None = None

    @property
    def is_started(self) -> bool:
        return self._thread is not None

    def start(self, segments_in: Callable[[Room], Iterator[Segment]]) -> None:
        room = Room(self.windows, self.size, self.budget, self._next_window)
        work = (segments_in(room),)
        thread = threading.Thread(target=self._run, args=work, name="recfeed-windows", daemon=True)
        thread.start()
        self._thread = thread

    def attach(self, pipeline: Pipeline, row: int, lead: int | None) -> None:
        """Gives `pipeline` the rows from `row` on.

        While more than `lead` rows are ready, the feed waits for a delivery instead of letting go
        of an undelivered window. With None it never waits.
        """
        with self._lock:
            self._delivered, self._lead = row, lead
            for filled in self._filled:
                self._push(pipeline, filled)
            self._pipeline = pipeline  # Only now can the feed learn from it what is finished.
            if self._closed:  # Its rows are not all there, so this is no end of the epoch.
                pipeline.close()
            elif self._ended:
                pipeline.end()
        self._news.put(None)

    def detach(self, row: int) -> bool:
        """Returns whether another pipeline could be attached at `row`."""
        with self._lock:
            self._pipeline = None
            first = self._filled[0].rows.start if self._filled else self._rows_filled
            return first <= row and not self._closed

    def deliver_up_to(self, row: int) -> None:
        self._delivered = row
        if self._awaits_delivery:
            self._news.put(None)

    def close(self) -> None:
        """Does not wait. The pipeline must be closed first, since the feed may wait for it."""
        self._closed = True
        self._news.put(None)

    def join(self) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()
        self._filled, self._idle = deque(), []

    def _run(self, segments: Iterator[Segment]) -> None:
        waits.still_wanted = lambda: not self._closed  # A silent server must not hold up `close`.
        try:
            for segment in segments:
                assert segment.window is not None
                rows = range(self._rows_filled, self._rows_filled + segment.rows)
                with self._lock:
                    self._filled.append(filled := _Filled(rows, segment, segment.window))
                    self._rows_filled = rows.stop
                    self._push(self._pipeline, filled)
        except Stopped:
            pass
        except Exception as error:
            self.failure = error
        with self._lock:
            self._ended, self._idle = True, []
            if self._pipeline and not self._closed:
                self._pipeline.end()

    def _push(self, pipeline: Pipeline | None, filled: _Filled) -> None:
        segment, passed = filled.segment, max(self._delivered - filled.rows.start, 0)
        if pipeline and passed < segment.rows:
            first_slot, rows = segment.first_slot + passed, segment.rows - passed
            with suppress(Stopped):
                pipeline.push(segment._replace(first_slot=first_slot, rows=rows))

    def _next_window(self) -> Window:
        while not self._closed:
            with suppress(Stopped):
                if pipeline := self._pipeline:
                    pipeline.drain(self.windows - 1)
                    self._awaits_delivery = True
                    with self._lock:
                        if pipeline is self._pipeline and not self._can_wait():
                            self._awaits_delivery = False
                            return self._recycle()
            self._news.get()
        raise Stopped

    def _can_wait(self) -> bool:
        """Whether a delivery will free a window before the pipeline runs short of rows."""
        if self._lead is None or len(self._filled) < self.windows:
            return False
        is_free = self._filled[-self.windows].rows.stop <= self._delivered
        return not is_free and self._rows_filled - self._delivered > self._lead

    def _recycle(self) -> Window:
        """The pipeline has finished with all but the newest `windows - 1`."""
        filled, idle = self._filled, self._idle
        finished = list(filled)[: max(len(filled) - self.windows + 1, 0)]
        kept = sum(each.window.memory_bytes for each in finished)
        for rows, _, window in finished:
            fits = kept <= self.kept_bytes and len(filled) < MOST_SEGMENTS
            if fits and rows.stop > self._delivered:
                break
            kept -= window.memory_bytes
            idle.append(filled.popleft().window)
        window = idle.pop() if idle else Window(self.budget)
        while idle and kept + sum(each.memory_bytes for each in idle) > self.kept_bytes:
            idle.pop().release()
        return window
