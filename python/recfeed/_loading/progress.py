"""How far a loader has come, and where its next pass starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from recfeed._base.fork import ForkSafeLock
from recfeed._base.log import logger

_RESTARTS_BEFORE_WARNING = 3
# Keeps an epoch with its position. Unlike a job's lock, it is never held while a batch is awaited.
_changing_epoch = ForkSafeLock()


@dataclass
class Progress:
    """The one owner of a loader's seed, epoch and position."""

    seed: int
    epoch: int = 0
    position: int = 0  # Rows of the epoch that have been delivered, over all ranks.
    world_size: int = 1  # The ranks that delivered those rows.
    resuming: bool = False  # The next pass goes on from `position`, and not from the start.
    has_old_order: bool = False  # Windows are shuffled as in state version 1 until the epoch ends.
    _chosen: bool = False  # The user has named the epoch since the last batch.
    _restarts: int = 0  # The passes over this epoch that stopped early.
    _warned: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A release that had only the old order pickled no word of it."""
        vars(self).update({"has_old_order": bool(state["position"] or state["resuming"])} | state)

    def snapshot(self) -> Self:
        """A consistent copy, even while another thread is taking batches."""
        with _changing_epoch:
            return replace(self)

    def choose(self, epoch: int) -> None:
        if epoch != self.epoch:
            self._enter(epoch)
        self._chosen = True

    def resume(
        self, seed: int, epoch: int, position: int, world_size: int, old_order: bool
    ) -> None:
        with _changing_epoch:
            self._enter(epoch)
            self.seed, self.position, self.world_size = seed, position, world_size
            self.resuming, self.has_old_order = True, old_order

    def start_pass(self, is_last: Callable[[int], bool], *, shuffled: bool) -> None:
        """`is_last` says whether no batch follows a position."""
        if self.resuming:
            return
        if self.position and not self._chosen:
            if is_last(self.position):
                self.finish_epoch()
            elif shuffled:
                self._count_restart()
        self.position = 0

    def deliver(self, position: int, world_size: int) -> None:
        # The position goes last, so that a snapshot which has it also has its world size.
        self.world_size, self.position = world_size, position
        self.resuming = self._chosen = False

    def finish_epoch(self) -> None:
        self._enter(self.epoch + 1)

    def _enter(self, epoch: int) -> None:
        with _changing_epoch:
            self.epoch, self.position, self.resuming, self._restarts = epoch, 0, False, 0
            self.has_old_order = False

    def _count_restart(self) -> None:
        self._restarts += 1
        if self._restarts == _RESTARTS_BEFORE_WARNING and not self._warned:
            self._warned = True
            logger.warning(
                "epoch %d has been started %d times, with the same order and random draws, since "
                "each loop stopped before its last batch; call loader.set_epoch(n) before a loop",
                self.epoch,
                self._restarts + 1,
            )
