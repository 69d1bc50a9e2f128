"""One pass over an epoch, and what it does with bad samples."""

import time
from typing import Any, Generic, Self

import numpy as np

from recfeed._base.errors import Error, ImageDecodeError, LimitError
from recfeed._base.log import logger
from recfeed._fields.rows import RawBatch, Rows
from recfeed._loading.job import BatchT, Job
from recfeed._loading.prefetcher import Prefetcher
from recfeed._loading.windows.mixing_watch import MixingWatch
from recfeed._native import Stopped

_MOST_NOTED = 8  # further bad samples of a batch


class EpochIterator(Generic[BatchT]):
    """Gives a job's batches from where its progress stands.

    Order and draws are pure functions, so a new prefetcher can start at any row. That serves a new
    transform, a fork, a failed read, Ctrl-C, and giving up read-ahead when memory is short. Only a
    new transform keeps the windows that were read.

    Attributes:
        delivered: The rows of the epoch that this rank has been through in this pass.
    """

    def __init__(self, job: Job[BatchT]) -> None:
        self._job = job
        self._origin, self.delivered = job.progress.position, 0
        self._prefetcher: Prefetcher | None = None
        self._out_of_step = False  # The prefetcher may have let go of an undelivered batch.
        self._read_ahead = self._seek_points = True
        self._lock = job.lock
        self._last_return: float | None = None
        self._faults = 0
        self._ended = False
        self._watch = job.watch_mixing()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> BatchT:
        called, rows = time.perf_counter(), 0
        try:
            with self._lock:
                try:
                    batch, rows, samples = self._next_batch()
                    delivered = self.delivered + rows
                    self._deliver_up_to(delivered)
                    self._job.totals.samples += samples
                finally:
                    self._account_time(called)
            return batch
        except BaseException:
            # A signal's handler can raise after any call, such as the one that frees the lock.
            if rows:
                self._take_back(delivered, rows)
            raise

    @property
    def memory_bytes(self) -> int:
        prefetcher = self._prefetcher
        return prefetcher.memory_bytes if prefetcher else 0

    def follow_progress(self) -> None:
        """Starts from where the job now stands, or ends if a batch has been given already."""
        if self.delivered:
            self.end()
        else:
            self._stop_prefetcher()
            self._origin = self._job.progress.position

    def end(self) -> None:
        """May be called from any thread."""
        self._ended = True
        self._stop_prefetcher()

    def _next_batch(self) -> tuple[BatchT, int, int]:
        """The batch, the rows of the epoch that it stands for, and the rows that it has."""
        job = self._job
        while taken := self._take():
            raw, prefetcher = taken
            try:
                if raw.fatal:
                    raise raw.fatal
                rows = self._apply_policy(raw)
                if len(rows.indices):
                    batch: Any = job.maker.batch(prefetcher.recipe.assemble(raw, rows), rows)
                    if self._watch and self.delivered >= self._watch.next_row:
                        self._watch_mixing(self._watch, batch, rows)
                    batch = job.finish(batch) if job.finish else batch
                    self._count_completed(prefetcher.recipe.completed(raw, rows))
                    return batch, raw.rows, len(rows.indices)
            except (Error, OSError) as error:
                if job.records.is_fault_of_a_record(error):
                    self._deliver_up_to(self.delivered + raw.rows)
                raise
            self._deliver_up_to(self.delivered + raw.rows)
        raise StopIteration

    def _watch_mixing(self, watch: MixingWatch, batch: Any, rows: Rows) -> None:
        kinds = self._job.maker.kinds_of_rows(batch)
        if kinds is None:
            self._watch = None
        elif watch.warns_of(kinds[rows.valid], self.delivered + len(kinds)):
            self._watch, self._job.warned_of_mixing = None, True

    def _count_completed(self, positions: list[int]) -> None:
        totals = self._job.totals
        if positions and not totals.completed_images:
            reason = "the JPEG is cut short or has bad codes"
            logger.warning(
                "%s (completed, as strict=False asks; .stats.completed_images counts this one and "
                "any more)",
                ImageDecodeError(reason, *self._job.records.locate(positions[0])),
            )
        totals.completed_images += len(positions)

    def _deliver_up_to(self, rows: int) -> None:
        self.delivered, self._out_of_step = rows, False
        if not self._ended:
            world_size = self._job.settings.world_size
            self._job.progress.deliver(self._origin + rows * world_size, world_size)

    def _take_back(self, delivered: int, rows: int) -> None:
        with self._lock:
            if self.delivered == delivered:  # Otherwise another thread has gone on from there.
                self._deliver_up_to(delivered - rows)
                self._out_of_step = True

    def _account_time(self, called: float) -> None:
        now, totals = time.perf_counter(), self._job.totals
        totals.wait_seconds += now - max(called, self._last_return or called)
        totals.seconds += now - (self._last_return or called)
        self._last_return = None if self._ended else now

    def _take(self) -> tuple[RawBatch, Prefetcher] | None:
        """After a failure, the next call starts a new prefetcher at the same row."""
        job = self._job
        while not (self._ended or job.records.closed):
            if self._out_of_step:
                self._stop_prefetcher()
            self._out_of_step = True
            try:
                prefetcher = self._current_prefetcher()
                raw = prefetcher.take()
            except Stopped:
                continue
            if raw is None and prefetcher.failure:
                self._stop_prefetcher()
                raise prefetcher.failure
            if raw is None or (job.settings.drop_last and raw.rows < job.settings.batch_size):
                job.progress.finish_epoch()
                break
            if not (isinstance(raw.fatal, LimitError) and self._free_some_memory(prefetcher)):
                return raw, prefetcher
        self.end()
        job.require_open()
        return None

    def _free_some_memory(self, prefetcher: Prefetcher) -> bool:
        """Gives up read-ahead, and then the seek points. Returns False if both are gone."""
        if self._read_ahead and (prefetcher.plan.depth > 1 or prefetcher.plan.windows):
            self._read_ahead = False
        elif self._job.seek_points.store.used:
            self._seek_points = False
        else:
            return False
        return True

    def _current_prefetcher(self) -> Prefetcher:
        job, prefetcher = self._job, self._prefetcher
        if prefetcher and prefetcher.is_running and prefetcher.recipe is job.recipe:
            return prefetcher
        feed = prefetcher.hand_on_feed() if prefetcher and prefetcher.is_running else None
        try:
            self._stop_prefetcher()
            self._prefetcher = prefetcher = job.prefetch(
                job.rank_slice(self._origin, self.delivered),
                feed,
                read_ahead=self._read_ahead,
                seek_points=self._seek_points,
            )
        except BaseException:
            if feed:
                feed.close()
            raise
        if self._ended:  # Another thread ended the pass too early to see this prefetcher.
            self._prefetcher = None
            prefetcher.close()
        return prefetcher

    def _stop_prefetcher(self) -> None:
        prefetcher, self._prefetcher = self._prefetcher, None
        if prefetcher:
            prefetcher.close()

    def _apply_policy(self, raw: RawBatch) -> Rows:
        settings, faults = self._job.settings, raw.faults
        indices, valid = raw.positions, np.ones(raw.rows, np.bool_)
        if settings.world_size > 1 and self._is_padding(raw.rows - 1):
            # If the repeated record is bad, that is reported at the record's own turn.
            valid[-1] = False
            faults = [fault for fault in faults if fault[0] != raw.rows - 1]
        if not faults:
            return Rows(indices, valid, None)
        if settings.policy == "raise":
            (_, _, first), *others = faults
            for _, _, other in others[:_MOST_NOTED]:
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

    def _is_padding(self, row: int) -> bool:
        epoch_row = self._job.rank_slice(self._origin).epoch_row(self.delivered + row)
        return not self._job.transport.has_rows(epoch_row + 1)
