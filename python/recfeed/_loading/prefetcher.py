"""A C pipeline at work, and the thread that fills its windows."""

import threading
from collections.abc import Iterator

from recfeed._base.cancellation import still_wanted
from recfeed._fields.recipe import Recipe
from recfeed._fields.rows import RawBatch
from recfeed._loading.memory_plan import MemoryPlan
from recfeed._loading.order import RankSlice, Segment
from recfeed._loading.settings import Settings
from recfeed._loading.transport import Transport
from recfeed._native import Budget, Pipeline, SeekPoints, Source, Stopped

ASSUME_SLOW_READS = False  # Lets tests have records read ahead on any storage.


class _WindowFiller(threading.Thread):
    """Fills windows as the pipeline finishes with them. It takes the GIL once a window."""

    def __init__(self, pipeline: Pipeline, segments: Iterator[Segment], windows: int) -> None:
        super().__init__(name="recfeed-windows", daemon=True)
        self._work = pipeline, segments, windows
        self.failure: Exception | None = None

    def run(self) -> None:
        pipeline, segments, windows = self._work
        del self._work  # So that the windows are freed when this thread ends.
        still_wanted.set(lambda: pipeline.running)  # A silent server must not hold up `close`.
        try:
            for segment in segments:
                pipeline.push(segment)
                pipeline.drain(windows - 1)
        except Stopped:
            pass
        except Exception as error:
            self.failure = error
        pipeline.end()


class Prefetcher:
    """Makes the batches of one recipe ahead of need, from one row to the end of the epoch."""

    def __init__(
        self,
        source: Source,
        recipe: Recipe,
        seek_points: SeekPoints,
        transport: Transport,
        part: RankSlice,
        plan: MemoryPlan,
        settings: Settings,
    ) -> None:
        self.recipe, self.plan, self._batch_size = recipe, plan, settings.batch_size
        self._filler = None
        self._pipeline = Pipeline(
            source,
            recipe.native,
            seek_points,
            epoch_key=part.epoch_key,
            replace=settings.policy == "replace",
            batch_size=settings.batch_size,
            depth=plan.depth,
            threads=plan.threads,
            claim_size=plan.claim_size,
            budget=plan.budget,
            most_fetchers=plan.fetchers,
            assume_slow_reads=ASSUME_SLOW_READS,
        )
        self._window_memory = Budget(plan.window_bytes)
        segments = transport.segments(part, plan.windows, self._window_memory)
        if plan.windows:
            filler = _WindowFiller(self._pipeline, segments, plan.windows)
            filler.start()
            self._filler = filler
        else:
            for segment in segments:
                self._pipeline.push(segment)
            self._pipeline.end()

    @property
    def is_running(self) -> bool:
        return self._pipeline.running

    @property
    def failure(self) -> Exception | None:
        """What kept the windows from being filled."""
        return self._filler.failure if self._filler else None

    @property
    def memory_bytes(self) -> int:
        return self.plan.planned_bytes + self._pipeline.budget_used + self._window_memory.used

    def take(self) -> RawBatch | None:
        """None at the end, or at a `failure`. Raises Stopped once closed."""
        fields = self._pipeline.take()
        if self.failure and fields and fields[0] < self._batch_size:
            return None
        return RawBatch(*fields) if fields else None

    def close(self) -> None:
        self._pipeline.close()
        for thread in self._filler, self._pipeline.server:
            if thread and thread is not threading.current_thread():
                thread.join()

    def __del__(self) -> None:
        # Batches that the user keeps, and the filler, would keep the threads alive.
        if hasattr(self, "_pipeline"):
            self._pipeline.close()
