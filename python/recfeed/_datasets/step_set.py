"""The steps of a set of episodes, as records of their own."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import Place
from recfeed._datasets.indexing import Starts
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.step_indexing import StepIndexer
from recfeed._fields.track import Track
from recfeed._native import Budget, Source, StepIndex, Tracks

_MOST_SURVEYED = 1000  # steps, sound or not


class StepSet(RecordSet):
    """Record p is an Example with just what the tracks take for step p of all the episodes.

    A bad episode counts as one step, which raises its error. Closing the set closes the episodes.
    """

    payload = "example"
    noun = "steps"

    def __init__(
        self, episodes: RecordFiles, tracks: Sequence[Track], threads: int, memory_limit: int
    ) -> None:
        """Reads every episode, unless `index_dir` has its map."""
        super().__init__(episodes.options)
        self.episodes, self.paths = episodes, episodes.paths
        self._tracks = tracks
        self._maps = StepIndexer(episodes, tracks, threads, memory_limit).run()
        self._first_episode = episodes.positions.start
        self._ends: Starts | None = None

    def places_of(self, positions: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """Each position's episode, its step in that, and that episode's length."""
        firsts = self._maps.first_steps
        numbers = np.searchsorted(firsts, positions, "right") - 1
        first, end = firsts[numbers], firsts[numbers + 1]
        return numbers + self._first_episode, positions - first, end - first

    @property
    def random_access(self) -> bool:
        return self.episodes.random_access

    @property
    def has_whole_files(self) -> bool:
        return False

    def shard_layout(self) -> list[tuple[int, Starts]]:
        if self._ends is None:
            ends = np.empty(self._count() + 1, np.uint64)
            self._native_index().sum_sizes(ends)
            self._ends = ends
        first_episodes = np.subtract(self.episodes.first_positions(), self._first_episode)
        firsts = self._maps.first_steps[first_episodes].tolist()
        return [(first, self._ends[first : end + 1]) for first, end in pairwise(firsts)]

    def sound_records(
        self, positions: Iterable[int] | None = None, budget: Budget | None = None
    ) -> Iterator[Record]:
        """An episode that is too large for `budget` would be tried again for each of its steps."""
        wanted = self.positions if positions is None else positions
        return super().sound_records(islice(wanted, _MOST_SURVEYED), budget)

    def locate(self, position: int) -> Place:
        return self.episodes.locate(int(self.places_of(np.array([position]))[0][0]))

    def classes(self) -> list[str] | None:
        return None

    def fingerprint(self) -> Iterator[bytes]:
        yield from self.episodes.fingerprint()
        yield self._maps.first_steps.astype("<i8").tobytes()
        if not self.random_access:  # Where windows end depends on what a row holds.
            yield from (np.array(ends[-1], "<u8").tobytes() for _, ends in self.shard_layout())

    @property
    def index_bytes(self) -> int:
        own = sum(array.nbytes for array in self._maps) + getattr(self._ends, "nbytes", 0)
        return own + self.episodes.index_bytes

    @property
    def cache_bytes(self) -> int:
        return self.episodes.cache_bytes

    @property
    def record_bytes(self) -> int:
        return self.episodes.record_bytes

    def require_open(self) -> None:
        super().require_open()
        self.episodes.require_open()

    def close(self) -> None:
        super().close()
        self.episodes.close()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_ends": None}

    def _count(self) -> int:
        return int(self._maps.first_steps[-1])

    def _open(self) -> Source:
        return Source.of_steps(self._native_index())

    def _native_index(self) -> StepIndex:
        tracks = Tracks(self._tracks, self.options.max_nesting)
        # A copy that came through shared memory may be unaligned.
        aligned: list[Any] = [np.require(array, requirements="A") for array in self._maps]
        firsts, starts, maps = aligned
        source = self.episodes.source
        return StepIndex(source, tracks, firsts, starts, maps, in_place=self.random_access)
