"""What both loaders share: order, epochs, the memory limit and the policies for bad samples."""

import weakref
from collections.abc import Callable, Iterator
from typing import Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from recfeed import _checks, _machine, _memory
from recfeed._errors import Error, LimitError
from recfeed._faults import FaultLog
from recfeed._feed import Feed
from recfeed._locks import ForkSafeLock
from recfeed._native import Recipe, Stopped, derive_key
from recfeed._order import Stretch
from recfeed._recipe import POSITIONS
from recfeed._rows import Rows
from recfeed._run import RawBatch, Run

SHUFFLE_WINDOW = 64 << 20

Policy = Literal["raise", "skip", "mask", "replace"]
BatchT = TypeVar("BatchT")
BatchT_co = TypeVar("BatchT_co", covariant=True)


class Product(NamedTuple, Generic[BatchT_co]):
    """What a loader makes. Every size in a pass derives from one of these."""

    recipe: Recipe
    varying_row_bytes: int
    assemble: Callable[[RawBatch, Rows], BatchT_co]


class Settings:
    """The arguments that both loaders take, checked before any file is touched."""

    def __init__(
        self,
        *,
        batch_size: int,
        shuffle: bool,
        seed: int,
        drop_last: bool,
        threads: int | None,
        memory_limit: int | str | None,
        shuffle_window: int | str,
        on_error: Policy,
        max_errors: int | None,
    ) -> None:
        self.batch_size = _checks.integer("batch_size", batch_size, 1)
        self.shuffle = _checks.flag("shuffle", shuffle)
        self.seed = _checks.integer("seed", seed, -(2**63), 2**64 - 1) % 2**64
        self.drop_last = _checks.flag("drop_last", drop_last)
        self.threads = _checks.integer(
            "threads", _machine.default_threads() if threads is None else threads, 1, 4096
        )
        self.memory_limit = _checks.byte_count(
            "memory_limit",
            _machine.default_memory_limit() if memory_limit is None else memory_limit,
        )
        self.shuffle_window = _checks.byte_count("shuffle_window", shuffle_window)
        self.policy = _checks.choice("on_error", on_error, ("raise", "skip", "mask", "replace"))
        self.faults = FaultLog(self.policy, max_errors)


class Loader(Generic[BatchT]):
    def __init__(self, feed: Feed, settings: Settings, product: Product[BatchT]) -> None:
        self._feed = feed
        self._settings = settings
        self._schedule = feed.schedule(
            shuffle=settings.shuffle,
            multiple=settings.batch_size if settings.drop_last else 1,
            shuffle_window=settings.shuffle_window,
            replace=settings.policy == "replace",
        )
        self._epoch = 0
        self._closed = False
        self._current: weakref.ref[Pass[BatchT]] | None = None
        self._set_product(product)

    @property
    def batch_size(self) -> int:
        return self._settings.batch_size

    @property
    def epoch(self) -> int:
        """Counted from 0. It advances when a pass is exhausted."""
        return self._epoch

    @property
    def errors(self) -> list[Error]:
        """The first 1,000 bad samples that were passed over."""
        return self._settings.faults.errors

    def __len__(self) -> int:
        """The batches in an epoch."""
        self._require_open()
        whole, rest = divmod(len(self._feed.members), self.batch_size)
        return whole + bool(rest and not self._settings.drop_last)

    def __iter__(self) -> Iterator[BatchT]:
        """Starts the epoch anew, and ends any earlier iterator."""
        self._require_open()
        self._end_pass()
        started = Pass(self)
        self._current = weakref.ref(started)
        return started

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the random draws of the next pass. A change ends the current."""
        self._require_open()
        if _checks.integer("epoch", epoch, 0, 2**63) != self._epoch:
            self._end_pass()
            self._epoch = int(epoch)

    def close(self) -> None:
        """Ends the threads and frees the memory. Batches that were handed over stay valid."""
        self._closed = True
        self._end_pass()
        self._feed.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> object:
        raise TypeError(f"{type(self).__name__} cannot be pickled; make one in each process")

    def _require_open(self) -> None:
        if self._closed or self._feed.source.closed:
            raise ValueError(f"the {'loader' if self._closed else 'dataset'} is closed")

    def _end_pass(self) -> None:
        if current := self._current and self._current():
            current.end()

    def _set_product(self, product: Product[BatchT]) -> None:
        self._allot(product, read_ahead=True)
        self._product = product

    def _allot(self, product: Product[BatchT], read_ahead: bool) -> _memory.Allotment:
        demand = _memory.Demand(
            index_bytes=self._feed.index_bytes,
            row_bytes=product.recipe.row_bytes,
            varying_row_bytes=product.varying_row_bytes,
            record_bytes=self._feed.typical_record,
            batch_size=self.batch_size,
            threads=self._settings.threads,
        )
        limit = self._settings.memory_limit
        return _memory.allot(limit, demand, self._schedule, read_ahead=read_ahead)


class Pass(Generic[BatchT]):
    """One pass over an epoch. It outlives its runs: a new one takes up where the last left off."""

    def __init__(self, loader: Loader[BatchT]) -> None:
        self._loader = loader
        self._product = loader._product
        self._run: Run | None = None
        self._lock = ForkSafeLock()
        self._delivered = 0
        self._faults = 0
        self._read_ahead = True
        self._interrupted = False
        self._ended = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> BatchT:
        with self._lock:
            # After Ctrl-C, the pipeline may have let go of a batch that was never delivered.
            if self._interrupted:
                self._end_run()
            self._interrupted = True
            while raw := self._take():
                try:
                    batch = self._assemble(raw)
                except (Error, OSError, MemoryError):
                    self._count(raw)
                    raise
                if batch is not None:
                    self._count(raw)
                    return batch
                self._delivered += raw.rows
            raise StopIteration

    def _count(self, raw: RawBatch) -> None:
        self._delivered += raw.rows
        self._interrupted = False

    def _assemble(self, raw: RawBatch) -> BatchT | None:
        if raw.fatal:
            raise raw.fatal
        rows = self._apply_policy(raw)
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
                loader._epoch += 1
                return None
            if not (isinstance(raw.fatal, LimitError) and run.allotment.depth > 1):
                return raw
            # The memory that read-ahead holds may be just what this batch lacks.
            self._read_ahead = False
            self._end_run()

    def _current_run(self) -> Run:
        loader, settings, run = self._loader, self._loader._settings, self._run
        if run and run.pipeline.running and self._product is loader._product:
            return run
        self._end_run()
        self._product = loader._product
        self._run = run = Run(
            loader._feed.source,
            self._product.recipe,
            loader._schedule,
            Stretch(derive_key(settings.seed, loader._epoch), self._delivered),
            loader._allot(self._product, self._read_ahead),
            batch_size=settings.batch_size,
            replace=settings.policy == "replace",
        )
        if self._ended:  # By another thread, too early to see this run.
            self._end_run()
        return run

    def _apply_policy(self, raw: RawBatch) -> Rows:
        indices = np.frombuffer(raw.outputs[POSITIONS], np.int64)
        valid = np.ones(raw.rows, np.bool_)
        if not raw.faults:
            return Rows(indices, valid, None)
        settings = self._loader._settings
        if settings.policy == "raise":
            (_, _, first), *others = raw.faults
            for _, _, other in others[:8]:
                first.add_note(f"In the same batch: {other}")
            raise first
        for row, replaced, error in raw.faults:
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
