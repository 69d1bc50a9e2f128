"""What the loaders share: epochs, ranks, saved state and the memory limit."""

import copy
import os
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Generic, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._base import checks
from recfeed._base.errors import Error
from recfeed._base.log import logger
from recfeed._datasets.selection import Selection
from recfeed._loading import saved_state, torch_workers
from recfeed._loading.epoch import EpochIterator
from recfeed._loading.job import BatchT, Choice, Job
from recfeed._loading.progress import Progress
from recfeed._loading.sampling import Sampling
from recfeed._loading.stats import Stats


class Loader(Generic[BatchT]):
    """The public face of a job. Each iteration is one epoch."""

    def __init__(self, job: Job[BatchT], *, owns_records: bool) -> None:
        self._job, self._owns_records = job, owns_records
        self._maker_pid = os.getpid()
        self._iterator: weakref.ref[EpochIterator[BatchT]] | None = None
        count = len(job.selection.positions) if job.records.random_access else 0
        if count and not len(self):
            logger.warning("drop_last leaves no batch of only %d %s", count, job.records.noun)

    @property
    def batch_size(self) -> int:
        return self._job.settings.batch_size

    @property
    def epoch(self) -> int:
        """Counted from 0. It advances when a pass is exhausted, or at the `iter` after one that
        has given its last batch."""
        return self._job.progress.epoch

    @property
    def errors(self) -> list[Error]:
        """The first 1,000 bad samples that were passed over."""
        return self._job.settings.faults.errors

    @property
    def indices(self) -> NDArray[np.int64]:
        """The positions to load. New ones, or None for all, hold from the next pass."""
        self._job.require_open()
        return read_only(self._job.upcoming.selection.as_array())

    @indices.setter
    def indices(self, indices: ArrayLike | None) -> None:
        job = self._job
        job.require_open()
        # The weights may be assigned next, so their length is checked only when a pass starts.
        selection = self._select(indices)
        with job.lock:
            job.assign(job.upcoming._replace(selection=selection))

    @property
    def weights(self) -> NDArray[np.float64] | None:
        """One for each of `indices`, or None. New ones hold from the next pass."""
        weights = self._job.upcoming.sampling.weights
        return None if weights is None else read_only(weights)

    @weights.setter
    def weights(self, weights: ArrayLike | None) -> None:
        job = self._job
        job.require_open()
        with job.lock:
            selection, before = job.upcoming
            sampling = Sampling.checked(weights, before.repeats, shuffle=job.settings.shuffle)
            sampling.require_fit(selection)
            job.assign(Choice(selection, sampling))

    def __len__(self) -> int:
        """The batches in an epoch of `indices`."""
        self._job.require_open()
        rank, world_size = self._job.ranks()
        whole = replace(self._job.rank_slice(), rank=rank, world_size=world_size)
        return -(-whole.stop(len(self._job.upcoming.selection.positions)) // self.batch_size)

    def __iter__(self) -> Iterator[BatchT]:
        """Starts a pass, and ends any earlier one.

        The pass goes on from a state that was just loaded. Otherwise it is the next epoch if the
        last pass gave its last batch, or the same epoch again if that pass stopped sooner.
        """
        job = self._job
        job.require_open()
        rank, world_size = job.ranks()
        torch_workers.check(self._maker_pid, rank)
        job.upcoming.sampling.require_fit(job.upcoming.selection)
        if job.progress.resuming:
            self._require_resumable(world_size)
        self._end_pass()  # A thread that waits for a batch of it holds the lock.
        with job.lock:
            self._end_pass()  # Another thread may have started one meanwhile.
            job.start_pass(rank, world_size)
            iterator = EpochIterator(job)
            self._iterator = weakref.ref(iterator)
        if job.closed:  # Another thread closed the loader too early to see this pass.
            iterator.end()
        return iterator

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the random draws of the next pass.

        A change ends the current iterator, unless that has given no batch yet and so follows it.
        """
        self._job.require_open()
        with self._job.lock:
            epoch, before = checks.integer("epoch", epoch, 0, 2**63), self.epoch
            self._job.progress.choose(epoch)
            if epoch != before and (current := self._current_iterator()):
                current.follow_progress()

    def state_dict(self) -> dict[str, Any]:
        """How far the epoch has been delivered, as JSON can hold it. All ranks give the same."""
        job = self._job
        job.require_open()
        if (progress := job.progress.snapshot()).position:
            return self._state(progress, job.current).as_dict()
        return self._state(progress, job.upcoming, job.ranks()[1]).as_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass goes on from `state`, with its seed.

        Raises:
            ValueError: It is of other data, or of an order that this loader cannot follow.
        """
        job = self._job
        job.require_open()
        _, world_size = job.ranks()
        with job.lock:
            job.upcoming.sampling.require_fit(job.upcoming.selection)
            loaded = self._checked(state, world_size)
            job.progress.resume(
                loaded.seed, loaded.epoch, loaded.position, world_size, loaded.has_old_order
            )
            if current := self._current_iterator():
                current.follow_progress()
            job.adopt_upcoming()

    @property
    def stats(self) -> Stats:
        """The rate, the time spent waiting, the memory in use and the bad samples."""
        job, totals, current = self._job, self._job.totals, self._current_iterator()
        held = current.memory_bytes if current else 0
        stats = Stats(
            totals.samples,
            totals.samples / totals.seconds if totals.seconds else 0.0,
            totals.seconds,
            totals.wait_seconds,
            held or job.index_bytes + job.seek_points.store.used,
            job.settings.memory_limit,
            job.settings.faults.count,
        )
        stats.completed_images = totals.completed_images
        return stats

    def close(self) -> None:
        """Ends the threads and frees the memory. Batches that were handed over stay valid."""
        self._job.closed = True
        self._end_pass()
        self._job.seek_points.clear()
        if self._owns_records:
            self._job.records.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, index: object) -> NoReturn:
        """DataLoader takes whatever is not an IterableDataset for a map-style one."""
        raise TypeError(f"{type(self).__name__} cannot be indexed. {torch_workers.ADVICE}")

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the same settings and progress, and no pass under way."""
        return vars(self) | {"_iterator": None}

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # A shallow copy would share the original's progress.

    def _select(self, indices: ArrayLike | None) -> Selection:
        return Selection.checked(self._job.records, indices)

    def _checked(self, state: object, world_size: int) -> saved_state.State:
        """What `state` holds, if the next pass can go on from it."""
        job, own = self._job, self._state(self._job.progress, self._job.upcoming, world_size)
        own = own._replace(access=job.window_access)  # Also while an epoch has the old order.
        loaded = saved_state.check(state, own, job.upcoming.selection)
        differs = (loaded.weights, loaded.repeats) != (own.weights, own.repeats)
        if differs and job.is_mid_epoch(loaded.position, world_size, job.upcoming):
            raise saved_state.other_draws(loaded, own)
        return loaded

    def _require_resumable(self, world_size: int) -> None:
        """The ranks, the indices and the weights may all have changed since a state was loaded."""
        job, progress = self._job, self._job.progress
        loaded = self._state(progress, job.current)
        own = self._state(progress, job.current, world_size)
        saved_state.require_same_order(loaded, own, job.selection)
        assigned = job.upcoming is not job.current
        if assigned and job.is_mid_epoch(progress.position, world_size, job.current):
            self._checked(loaded.as_dict(), world_size)

    def _state(
        self, progress: Progress, choice: Choice, world_size: int | None = None
    ) -> saved_state.State:
        settings = self._job.settings
        windowed = not self._job.records.random_access
        return saved_state.State(
            progress.seed,
            progress.epoch,
            progress.position,
            choice.selection.fingerprint,
            settings.shuffle,
            (world_size or progress.world_size) if windowed else None,
            settings.shuffle_window if windowed and settings.shuffle else None,
            choice.sampling.weights_digest,
            choice.sampling.repeats,
            None if progress.has_old_order else self._job.window_access,
        )

    def _current_iterator(self) -> EpochIterator[BatchT] | None:
        return self._iterator() if self._iterator else None

    def _end_pass(self) -> None:
        if current := self._current_iterator():
            current.end()


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that refuses changes, which would otherwise go unchecked into a pass under way."""
    view = array.view()
    view.flags.writeable = False
    return view


def job_of(loader: Loader[BatchT]) -> Job[BatchT]:
    """The loader's job. This is no member, since users see every member of the class."""
    return loader._job
