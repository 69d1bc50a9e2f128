"""Reads the lanes of a window into it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from contextvars import copy_context
from functools import partial
from typing import NamedTuple

from recfeed._base.cancellation import waits
from recfeed._datasets.record_set import Positions, RecordSet
from recfeed._loading.order import RankSlice, Segment
from recfeed._loading.windows.extents import as_array, files_of
from recfeed._loading.windows.fetching import Fetching
from recfeed._loading.windows.window_order import Lane, WindowContents, WindowOrder
from recfeed._native import Budget, Reader, Stopped, Window

_STEP_BYTES = 2 << 20  # Between steps, a thread can see that it is no longer wanted.
_LEAST_BYTES_FOR_A_THREAD = 256 << 10


class _Step(NamedTuple):
    """One call of `Window.gather`."""

    first_cell: int
    positions: Positions
    payload_bytes: int  # without outliers, which may turn out to be damage
    has_outliers: bool


class Filling:
    """The readers of one pass. Each keeps its place in its lane from one window to the next."""

    def __init__(
        self, records: RecordSet, order: WindowOrder, memory: Budget, *, threads: int, fetch: bool
    ) -> None:
        """With `fetch`, the ranges that a window needs are asked for together."""
        self._order, self._threads, self._fetch = order, threads, fetch
        self._readers = [Reader(records.source, memory) for _ in range(order.most_lanes)]
        self._fetching = Fetching(files_of(records), order.extents, self._readers)

    def segments(self, part: RankSlice, next_window: Callable[[], Window]) -> Iterator[Segment]:
        with closing(self._fetching):
            for contents in self._order.windows(part):
                window = next_window()
                with self._fetching.of(contents.lanes) if self._fetch else nullcontext():
                    self._fill(window, contents)
                yield contents.segment._replace(window=window)

    def _fill(self, window: Window, contents: WindowContents) -> None:
        """Lays the lanes end to end, and then the spares."""
        lanes: list[Lane] = [*contents.lanes, [contents.spares]]
        cells, steps = 0, []
        for lane in lanes:
            steps.append(list(self._steps(lane, cells)))
            cells += sum(map(len, lane))
        payload_bytes = sum(step.payload_bytes for own in steps for step in own)
        if any(step.has_outliers for own in steps for step in own):
            window.release()  # They need the room that an earlier, fuller use would keep.
        window.start(cells, payload_bytes)
        work = zip(self._readers, contents.lanes, steps, strict=False)
        jobs = [partial(self._read, window, reader, lane, own) for reader, lane, own in work if own]
        _run_all(jobs, min(self._threads, payload_bytes // _LEAST_BYTES_FOR_A_THREAD))
        if steps[-1]:
            self._read(window, self._readers[0], lanes[-1], steps[-1])

    def _steps(self, lane: Lane, cell: int) -> Iterator[_Step]:
        usual = self._order.sizes.usual
        for spans in (each for run in lane for each in self._order.extents.spans(run)):
            sizes = spans.sizes
            length = -(-len(sizes) // (int(sizes.sum()) // _STEP_BYTES + 1))
            for at in range(0, len(sizes), length):
                own = sizes[at : at + length]
                is_usual, positions = own <= usual, spans.positions[at : at + length]
                yield _Step(cell, positions, int(own[is_usual].sum()), not is_usual.all())
                cell += len(own)

    def _read(self, window: Window, reader: Reader, lane: Lane, steps: list[_Step]) -> None:
        for first_cell, positions, payload_bytes, _ in steps:
            if not waits.still_wanted():
                raise Stopped
            window.gather(first_cell, reader, as_array(positions), payload_bytes)
        if len(self._readers) > 1:
            [last] = self._order.extents.stored_spans(lane[-1][-1:])
            reader.park(int((last.starts if self._order.rereads else last.ends)[0]))


def _run_all(jobs: Sequence[Callable[[], None]], threads: int) -> None:
    """Runs the jobs on this thread and on others, and raises the first failure.

    Python joins a ThreadPoolExecutor's threads at exit, so there one stuck read hangs the process.
    """
    # With no GIL, a shared iterator may give one job to two threads. Each thread stops at a None.
    waiting, failures = deque([*jobs, *[None] * max(threads, 1)]), list[Exception]()

    def work() -> None:
        try:
            while not failures and (job := waiting.popleft()):
                job()
        except Exception as error:
            failures.append(error)

    helpers = []
    with suppress(RuntimeError):  # If no more threads can be started, fewer do the same work.
        for _ in range(min(threads, len(jobs)) - 1):
            run = partial(copy_context().run, work)
            helper = threading.Thread(target=run, name="recfeed-inflate", daemon=True)
            helper.start()
            helpers.append(helper)
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures.pop(0)
