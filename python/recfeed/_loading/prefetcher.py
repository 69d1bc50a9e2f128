"""A C pipeline at work, and the feed of its windows."""

import threading
from functools import partial

from recfeed._fields.recipe import Recipe
from recfeed._fields.rows import RawBatch
from recfeed._loading.memory_plan import MemoryPlan
from recfeed._loading.order import RankSlice
from recfeed._loading.settings import Settings
from recfeed._loading.transport import Transport
from recfeed._loading.windows.feed import WindowFeed
from recfeed._native import Pipeline, SeekPoints, Source

ASSUME_SLOW_READS = False  # Lets tests have records read ahead on any storage.
# The feed waits for a delivery while this many times a pipeline's read-ahead is ready in windows.
_LEAD = 4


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
        feed: WindowFeed | None,
    ) -> None:
        """There is a `feed` if the plan has windows. It may have served another prefetcher."""
        self.recipe, self.plan, self._batch_size = recipe, plan, settings.batch_size
        self._feed, self._row = feed, part.start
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
        if feed:
            lead = _LEAD * (plan.depth + 1) * settings.batch_size
            feed.attach(self._pipeline, part.start, lead if feed.kept_bytes else None)
            if not feed.is_started:
                feed.start(partial(transport.segments, part))
        else:
            for segment in transport.segments(part, None):
                self._pipeline.push(segment)
            self._pipeline.end()

    @property
    def is_running(self) -> bool:
        return self._pipeline.running

    @property
    def failure(self) -> Exception | None:
        """What kept the windows from being filled."""
        feed = self._feed
        return feed.failure if feed else None

    @property
    def memory_bytes(self) -> int:
        feed = self._feed
        windows = feed.budget.used if feed else 0
        return self.plan.planned_bytes + self._pipeline.budget_used + windows

    def take(self) -> RawBatch | None:
        """None at the end, or at a `failure`. Raises Stopped once closed."""
        if feed := self._feed:
            feed.deliver_up_to(self._row)
        fields = self._pipeline.take()
        if not fields or (self.failure and fields[0] < self._batch_size):
            return None
        self._row += fields[0]
        return RawBatch(*fields)

    def hand_on_feed(self) -> WindowFeed | None:
        """Stops the pipeline. Gives up the feed, if that can go on from the next batch."""
        self._pipeline.close()
        feed = self._feed
        if not (feed and feed.detach(self._row)):
            return None
        self._feed = None
        return feed

    def close(self) -> None:
        self._pipeline.close()
        if feed := self._feed:
            feed.close()
            feed.join()
        if (server := self._pipeline.server) and server is not threading.current_thread():
            server.join()

    def __del__(self) -> None:
        # Batches that the user keeps, and the feed, would keep the threads alive.
        if hasattr(self, "_pipeline"):
            self._pipeline.close()
        if feed := getattr(self, "_feed", None):
            feed.close()
