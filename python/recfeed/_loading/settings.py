"""The arguments that every loader takes."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from recfeed._base import checks, machine
from recfeed._base.bad_samples import FaultLog

SHUFFLE_WINDOW = 64 << 20

Policy = Literal["raise", "skip", "mask", "replace"]
POLICIES = get_args(Policy)


@dataclass(frozen=True)
class Settings:
    """How a loader cuts its records into batches, and what it may spend on that."""

    batch_size: int
    shuffle: bool
    seed: int
    drop_last: bool
    threads: int
    memory_limit: int
    shuffle_window: int
    faults: FaultLog
    rank: int
    world_size: int
    read_ahead: bool = True  # If False, only one batch is in the making.

    @classmethod
    def checked(
        cls,
        batch_size: int,
        shuffle: bool,
        seed: int,
        drop_last: bool,
        threads: int | None,
        memory_limit: int | str | None,
        shuffle_window: int | str,
        on_error: Policy,
        max_errors: int | None,
        rank: int,
        world_size: int,
    ) -> Self:
        threads = machine.default_threads() if threads is None else threads
        memory_limit = machine.default_memory_limit() if memory_limit is None else memory_limit
        policy = checks.choice("on_error", on_error, POLICIES)
        return cls(
            checks.integer("batch_size", batch_size, 1),
            checks.flag("shuffle", shuffle),
            checks.seed(seed),
            checks.flag("drop_last", drop_last),
            checks.integer("threads", threads, 1, 4096),
            checks.byte_count("memory_limit", memory_limit),
            checks.byte_count("shuffle_window", shuffle_window),
            FaultLog(policy, max_errors),
            *check_ranks(rank, world_size, policy),
        )

    @property
    def policy(self) -> str:
        return self.faults.policy


def check_ranks(rank: int, world_size: int, policy: str) -> tuple[int, int]:
    world_size = checks.integer("world_size", world_size, 1, 1 << 24)
    if policy == "skip" and world_size > 1:
        raise ValueError(
            'on_error="skip" would put the ranks out of step; train with "replace", and '
            'evaluate with "mask"'
        )
    return checks.integer("rank", rank, 0, world_size - 1), world_size
