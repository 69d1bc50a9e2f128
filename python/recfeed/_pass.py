"""One pass of a loader over an epoch, and what it does with bad samples."""

import time
from typing import TYPE_CHECKING, Generic, Self, TypeVar

import numpy as np

from recfeed._errors import Error, LimitError
from recfeed._locks import ForkSafeLock
from recfeed._native import Stopped
from recfeed._recipe import POSITIONS
from recfeed._rows import Rows
from recfeed._run import RawBatch, Run

if TYPE_CHECKING:
    from recfeed._loader import Loader

BatchT = TypeVar("BatchT")


class Pass(Generic[BatchT]):
    """One pass over an epoch. It outlives its runs: a new one takes up where the last left off."""

    def __init__(self, loader: "Loader[BatchT]") -> None:
        self._loader = loader
        self._product = loader._product
        self._run: Run | None = None
        self._lock = ForkSafeLock()
        self._origin = loader._position
        self._delivered = 0
        self._last_return: float | None = None
        self._faults = 0
        self._read_ahead = self._keeps_checkpoints = True
        self._interrupted = False
        self._ended = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> BatchT:
        with self._lock:
            called = time.perf_counter()
            try:
                return self._next_batch()
            finally:
                now = time.perf_counter()
                self._loader._wait_seconds += now - called
                self._loader._seconds += now - (self._last_return or called)
                self._last_return = None if self._ended else now

    @property
    def memory_bytes(self) -> int:
        run = self._run
        return run.memory_bytes if run else 0

    def _next_batch(self) -> BatchT:
        # After Ctrl-C, the pipeline may have let go of a batch that was never delivered.
        if self._interrupted:
            self._end_run()
        self._interrupted = True
        while raw := self._take():
            try:
                batch = self._assemble(raw)
            except (Error, OSError, MemoryError):
                self._count(raw, returning=True)
                raise
            self._count(raw, returning=batch is not None)
            if batch is not None:
                return batch
        raise StopIteration

    def _count(self, raw: RawBatch, returning: bool) -> None:
        loader = self._loader
        self._delivered += raw.rows
        self._interrupted = not returning
        if not self._ended:
            loader._position = self._origin + self._delivered * loader._settings.world_size
            loader._resuming = False

    def _assemble(self, raw: RawBatch) -> BatchT | None:
        if raw.fatal:
            raise raw.fatal
        rows = self._apply_policy(raw)
        self._loader._samples += len(rows.indices)
        return self._product.assemble(raw, rows) if len(rows.indices) else None

    def end(self) -> None:
        """May be called from any thread."""
        self._ended = True
        self._end_run()

    def _end_run(self) -> None:
        run, self._run = self._run, None
        if run:
            run.close()

    def _take(self) -> RawBatch | None:
        loader, settings = self._loader, self._loader._settings
        while True:
            if self._ended or loader._feed.source.closed:
                self.end()
                loader._require_open()
                return None
            try:
                run = self._current_run()
                raw = run.take()
            except Stopped:
                continue
            except LimitError:
                self.end()  # No later run would fit either.
                raise
            if raw is None and run.failure:
                self.end()
                raise run.failure
            if raw is None or (settings.drop_last and raw.rows < settings.batch_size):
                self.end()
                loader._epoch, loader._position, loader._resuming = loader._epoch + 1, 0, False
                return None
            if not (isinstance(raw.fatal, LimitError) and self._give_up_some_speed(run)):
                return raw
            self._end_run()

    def _give_up_some_speed(self, run: Run) -> bool:
        """The memory that it takes may be just what a batch lacks. False if there is none."""
        if run.allotment.depth > 1:
            self._read_ahead = False
        elif self._loader._checkpoints.used:
            self._keeps_checkpoints = False
        else:
            return False
        return True

    def _current_run(self) -> Run:
        loader, settings, run = self._loader, self._loader._settings, self._run
        if run and run.pipeline.running and self._product is loader._product:
            return run
        self._end_run()
        self._product = loader._product
        allotment = loader._allot(self._product, self._read_ahead)
        self._run = run = Run(
            loader._feed.source,
            self._product.recipe,
            loader._checkpoints_within(allotment.checkpoint_bytes * self._keeps_checkpoints),
            loader._schedule,
            loader._stretch(self._origin, self._delivered),
            allotment,
            batch_size=settings.batch_size,
            replace=settings.policy == "replace",
        )
        if self._ended:  # By another thread, too early to see this run.
            self._end_run()
        return run

    def _apply_policy(self, raw: RawBatch) -> Rows:
        indices = np.frombuffer(raw.outputs[POSITIONS], np.int64)
        valid = np.ones(raw.rows, np.bool_)
        loader, settings, faults = self._loader, self._loader._settings, raw.faults
        if settings.world_size > 1:
            last = loader._stretch(self._origin, 0).place(self._delivered + raw.rows - 1)
            if last >= len(loader._feed.members):
                # It only pads a short rank. If it is bad, that is reported at its own turn.
                valid[-1] = False
                faults = [fault for fault in faults if fault[0] != raw.rows - 1]
        if not faults:
            return Rows(indices, valid, None)
        if settings.policy == "raise":
            (_, _, first), *others = faults
            for _, _, other in others[:8]:
                first.add_note(f"In the same batch: {other}")
            raise first
        for row, replaced, error in faults:
            if settings.policy == "replace" and not replaced:
                error.add_note(
                    "No good record could replace it (if compressed, from its shuffle_window)."
                )
                raise error
            self._faults += 1
            settings.faults.pass_over(error, self._faults - 1)
            valid[row] = replaced
        if settings.policy == "skip":
            return Rows(indices[valid], valid[valid], valid)
        return Rows(indices, valid, None)
