"""What a loader, its iterators and the adapters share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from recfeed._base.fork import ForkSafeLock
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.selection import Selection
from recfeed._datasets.survey import Sizes
from recfeed._fields.recipe import Recipe
from recfeed._fields.rows import Rows
from recfeed._loading.memory_plan import Demand, MemoryPlan, plan_memory
from recfeed._loading.order import RankSlice
from recfeed._loading.prefetcher import Prefetcher
from recfeed._loading.progress import Progress
from recfeed._loading.sampling import Sampling
from recfeed._loading.seek_points import SeekPointCache
from recfeed._loading.settings import Settings, check_ranks
from recfeed._loading.stats import Totals
from recfeed._loading.transport import Transport, choose_transport
from recfeed._loading.windows.extents import Access, access_to
from recfeed._loading.windows.feed import WindowFeed
from recfeed._loading.windows.mixing_watch import MixingWatch
from recfeed._native import derive_key

BatchT = TypeVar("BatchT")
BatchT_co = TypeVar("BatchT_co", covariant=True)


class Maker(Protocol[BatchT_co]):
    """Says what a batch holds. It is immutable, and unlike a recipe it can be pickled."""

    @property
    def sizes(self) -> Sizes: ...

    def recipe(self, records: RecordSet) -> Recipe: ...

    def batch(self, values: list[Any], rows: Rows) -> BatchT_co:
        """`values` has one for each field of the recipe."""

    def kinds_of_rows(self, batch: Any) -> NDArray[Any] | None:
        """A value for each row, such as its label, in which a shuffled batch should vary."""

    def check_padding(self) -> None:
        """Raises if a row that only pads a rank could not be made."""


class Choice(NamedTuple):
    """The records of a pass, and how its rows are drawn from them."""

    selection: Selection
    sampling: Sampling

    @property
    def memory_bytes(self) -> int:
        selection, each = self.selection, self.sampling.bytes_per_record
        # A window's order holds chosen positions again, sorted, with their sizes.
        copies = 1 if selection.records.random_access else 3
        chosen: int = getattr(selection.chosen, "nbytes", 0)
        return copies * chosen + (each * len(selection.positions) if each else 0)


class Job(Generic[BatchT]):
    """The records to load, what to make of them, and how far that has come.

    Attributes:
        lock: Held while a batch is taken, and by whatever changes which batch comes next.
        current: The choice of the pass that `progress` stands in.
        upcoming: The choice for the next pass. It is `current` unless another was assigned.
        targets: The labels of the upcoming selection, once they have been read.
        find_ranks: An adapter's source of the rank and world size, asked before each pass.
        finish: An adapter's last step. A batch counts as delivered only once this has returned.
        adapter_bytes: What an adapter holds for the job, which counts against the memory limit.
        warned_of_mixing: Whether a pass has found its batches badly mixed.
    """

    warned_of_mixing = False  # Older pickles have none of their own.

    def __init__(
        self,
        selection: Selection,
        settings: Settings,
        maker: Maker[BatchT],
        sampling: Sampling | None = None,
    ) -> None:
        self.settings, self.maker = settings, maker
        self.lock = ForkSafeLock()
        self.progress = Progress(settings.seed)
        self.totals = Totals()
        self.seek_points = SeekPointCache()
        self.find_ranks: Callable[[], tuple[int, int]] | None = None
        self.finish: Callable[[Any], Any] | None = None
        self.adapter_bytes = 0
        self.closed = False
        self.select(selection, sampling)
        self.make(maker)

    @property
    def selection(self) -> Selection:
        return self.current.selection

    @property
    def transport(self) -> Transport:
        """Of the current choice, in the order of the epoch that `progress` stands in."""
        if self._has_old_order != self.progress.has_old_order:
            self._use(self.current)
        return self._transport

    @cached_property
    def window_access(self) -> Access | None:
        """How the files can be read, if they are shuffled in windows. The order depends on it."""
        in_windows = self.settings.shuffle and not self.records.random_access
        return access_to(self.records) if in_windows else None

    def select(self, selection: Selection, sampling: Sampling | None = None) -> None:
        """Changes the records to load, and their transport. No pass may be under way."""
        choice = Choice(selection, sampling or Sampling())
        choice.sampling.require_fit(selection)
        self._use(choice)
        self.upcoming = choice
        self.records = selection.records
        self.targets: NDArray[Any] | None = None

    def assign(self, choice: Choice) -> None:
        """Keeps `choice` for the next pass. Raises LimitError if no batch would then fit."""
        targets = self.targets if choice.selection is self.upcoming.selection else None
        self.require_room(choice, getattr(targets, "nbytes", 0))
        self.upcoming, self.targets = choice, targets

    def adopt_upcoming(self) -> None:
        """No pass may be under way."""
        if self.upcoming is not self.current:
            self._use(self.upcoming)

    def make(self, maker: Maker[BatchT]) -> None:
        """Uses `maker`'s recipe from the next batch on. Raises LimitError if no batch would fit."""
        recipe = maker.recipe(self.records)
        self.plan_memory(recipe, read_ahead=True)
        self.maker, self.recipe = maker, recipe

    def ranks(self) -> tuple[int, int]:
        """The rank and the world size for a pass that starts now."""
        if self.find_ranks is None:
            return self.settings.rank, self.settings.world_size
        rank, world_size = check_ranks(*self.find_ranks(), self.settings.policy)
        if world_size > 1:
            self.maker.check_padding()
        return rank, world_size

    def start_pass(self, rank: int, world_size: int) -> None:
        self.progress.start_pass(self._is_last, shuffled=self.settings.shuffle)
        if (rank, world_size) != (self.settings.rank, self.settings.world_size):
            self.settings = replace(self.settings, rank=rank, world_size=world_size)
            self._use(self.current)
        # A loaded state's position counts the rows of the choice that it was checked against.
        if not self.progress.position:
            self.adopt_upcoming()

    def is_mid_epoch(self, position: int, world_size: int, choice: Choice) -> bool:
        """Whether batches come both before and after `position`. This may count the records."""
        least = self._least_rows(world_size)
        return position > 0 and position + least <= len(choice.selection.positions)

    def rank_slice(self, origin: int = 0, start: int = 0) -> RankSlice:
        settings, key = self.settings, derive_key(self.progress.seed, self.progress.epoch)
        trimmed_to = settings.batch_size if settings.drop_last else None
        return RankSlice(key, origin, settings.rank, settings.world_size, trimmed_to, start)

    def prefetch(
        self, part: RankSlice, feed: WindowFeed | None, *, read_ahead: bool, seek_points: bool
    ) -> Prefetcher:
        """Goes on with `feed`, which an earlier recipe of the pass had, if there is room for it."""
        recipe = self.recipe
        plan = self.plan_memory(recipe, read_ahead)
        if feed and feed.budget.limit - plan.window_bytes > plan.budget // 2:
            feed.close()
            feed.join()
            feed = None
        if plan.windows and not feed:
            may_change = read_ahead and recipe.image_count  # Only images have a transform.
            kept_bytes = plan.budget // 4 if may_change else 0
            feed = WindowFeed(plan.windows, plan.window_bytes, kept_bytes, part.start)
        if feed:
            plan = plan._replace(budget=plan.budget + plan.window_bytes - feed.budget.limit)
        room = plan.seek_point_bytes if seek_points else 0
        kept = self.seek_points.within(room, self.records, recipe.image_count)
        return Prefetcher(
            self.records.source, recipe, kept, self.transport, part, plan, self.settings, feed
        )

    def watch_mixing(self) -> MixingWatch | None:
        """For a pass that starts now, if it might have something to warn of."""
        if self.warned_of_mixing or not self.window_access:
            return None
        rows = len(self.selection.positions) // self.settings.world_size
        what = "episodes" if self.records.noun == "steps" else "labels"
        return MixingWatch(rows, self.window_access, self.records.paths[0], what)

    @property
    def index_bytes(self) -> int:
        """All that is held for each record: the index, the choices and the targets."""
        held = self.current.memory_bytes + getattr(self.targets, "nbytes", 0)
        if self.upcoming is not self.current:
            held += self.upcoming.memory_bytes
        return self.records.index_bytes + held + self.adapter_bytes

    def varying_row_bytes(self, recipe: Recipe) -> int:
        """What a typical row holds of the fields whose size varies."""
        examples = self.maker.sizes.examples or [{}]
        return sum(map(recipe.varying_row_bytes, examples)) // len(examples)

    def plan_memory(self, recipe: Recipe, read_ahead: bool) -> MemoryPlan:
        """Without `read_ahead`, neither batches nor windows are made ahead of need."""
        demand = self._demand(recipe, self.index_bytes)
        frugal, read_ahead = not read_ahead, read_ahead and self.settings.read_ahead
        return plan_memory(self.settings.memory_limit, demand, self.transport, read_ahead, frugal)

    def require_room(self, choice: Choice, target_bytes: int) -> None:
        """Raises LimitError if no batch of a pass over `choice` would fit."""
        transport = self._transport_of(choice)  # This may build the index, so it comes first.
        held = self.records.index_bytes + self.adapter_bytes + choice.memory_bytes + target_bytes
        plan_memory(self.settings.memory_limit, self._demand(self.recipe, held), transport, False)

    def require_open(self) -> None:
        if self.closed:
            raise ValueError("the loader is closed")
        self.records.require_open()

    def __getstate__(self) -> dict[str, Any]:
        self.require_open()
        state = vars(self) | dict.fromkeys(("_transport", "recipe", "seek_points", "lock"))
        state.pop("window_access", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, seek_points=SeekPointCache(), lock=ForkSafeLock())
        self._use(self.current)
        self.make(self.maker)

    def _use(self, choice: Choice) -> None:
        old = self.progress.has_old_order
        self._transport = self._transport_of(choice, old)
        self.current, self._has_old_order = choice, old

    def _transport_of(self, choice: Choice, old_order: bool = False) -> Transport:
        return choose_transport(*choice, self.settings, self.maker.sizes.record_bytes, old_order)

    def _demand(self, recipe: Recipe, index_bytes: int) -> Demand:
        return Demand(
            index_bytes=index_bytes,
            remote_bytes=self.records.cache_bytes,
            row_bytes=recipe.row_bytes,
            varying_row_bytes=self.varying_row_bytes(recipe),
            record_bytes=self.maker.sizes.record_bytes,
            batch_size=self.settings.batch_size,
            threads=self.settings.threads,
        )

    def _is_last(self, position: int) -> bool:
        """Whether the batch that ends at `position` is the last of the epoch."""
        return not self.transport.has_rows(position + self._least_rows(self.progress.world_size))

    def _least_rows(self, world_size: int) -> int:
        """The rows, over all ranks, that make one more batch."""
        return self.settings.batch_size * world_size if self.settings.drop_last else 1
