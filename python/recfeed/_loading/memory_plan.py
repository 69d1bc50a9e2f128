"""Shares out a loader's memory limit."""

from typing import NamedTuple

from recfeed._base.errors import LimitError
from recfeed._loading.transport import Transport

_LEAST_SCRATCH = 512 << 10  # The buffers of one worker, whatever it reads.
_THREAD_BYTES = 128 << 10  # The touched part of a worker's stack, and its decoder.
_CLAIM_BYTES = 128 << 10  # Enough work to make a claim's lock and read negligible.
_MOST_CLAIMED = 256
_PAGE = 4096
_AMPLE_SCRATCH = 16 << 20  # for each thread, before any memory goes to seek points
_FETCHER_BYTES = 160 << 10  # The stack of a thread that reads ahead, and its buffer's rounding.
# Enough to hide 30 ms from a thread that decodes 1,000 images a second.
_FETCHERS_FOR_A_THREAD, _MOST_FETCHERS = 32, 256


class Demand(NamedTuple):
    """What a pass will need, as far as can be known before it."""

    index_bytes: int
    remote_bytes: int  # fetched ahead of need
    row_bytes: list[int]  # of each output
    varying_row_bytes: int  # typical
    record_bytes: int  # typical
    batch_size: int
    threads: int


class MemoryPlan(NamedTuple):
    """How one prefetcher spends the memory limit."""

    threads: int
    claim_size: int
    depth: int  # batches in the making
    windows: int  # held at once
    window_bytes: int
    planned_bytes: int  # for the index, remote blocks, the threads and the batches' buffers
    budget: int  # for all that workers take as they go
    fetchers: int  # the most threads that read ahead of the workers, out of the budget

    @property
    def seek_point_bytes(self) -> int:
        """How much of the budget seek points may come to take."""
        return max(self.budget - self.threads * _AMPLE_SCRATCH, 0) // 2


def plan_memory(
    limit: int, demand: Demand, transport: Transport, read_ahead: bool, frugal: bool = False
) -> MemoryPlan:
    """Raises LimitError if `limit` cannot hold one batch.

    A `frugal` plan has at most one window, and one thread to read it.
    """
    buffers = sum(demand.batch_size * row + _PAGE for row in demand.row_bytes)
    # Storage that grows as it fills is up to a quarter larger than what it holds.
    batch = buffers + demand.batch_size * demand.varying_row_bytes * 5 // 4
    scratch = _LEAST_SCRATCH + 2 * demand.record_bytes
    least = demand.index_bytes + demand.remote_bytes + batch + scratch + _THREAD_BYTES
    options = transport.memory_options(max(limit - least, 0), frugal)
    fitting = [(alive, size) for alive, size in options if least + size <= limit]
    if not fitting:
        raise _too_small(limit, demand, batch, least, transport.memory_options(0, frugal)[-1][1])
    windows, window_bytes = fitting[0]
    spare = limit - least - window_bytes

    threads = min(demand.threads, 1 + spare // (2 * (scratch + _THREAD_BYTES)))
    work = demand.record_bytes + sum(demand.row_bytes)
    claim_size = min(max(_CLAIM_BYTES // work, 1), _MOST_CLAIMED)
    # A claim ends with its batch, but small batches need a backlog to keep threads from dozing off.
    rows_at_work = min(threads * claim_size, max(threads * demand.batch_size, 2 * claim_size))
    wanted = 2 + -(-rows_at_work // demand.batch_size) if read_ahead else 1
    # At least half of what is spare is left for decoding, so that one large image need not wait.
    depth = min(wanted, 1 + spare // 2 // batch)
    planned = demand.index_bytes + demand.remote_bytes + threads * _THREAD_BYTES + depth * buffers
    budget = limit - planned - window_bytes
    unneeded = budget - threads * scratch - depth * (batch - buffers)
    fetchers = _fetchers(unneeded // 2, threads, demand.record_bytes)
    return MemoryPlan(threads, claim_size, depth, windows, window_bytes, planned, budget, fetchers)


def _fetchers(room: int, threads: int, record_bytes: int) -> int:
    fitting = max(room, 0) // (_FETCHER_BYTES + 2 * record_bytes)
    return min(fitting, _FETCHERS_FOR_A_THREAD * (threads + 1), _MOST_FETCHERS)


def _too_small(limit: int, demand: Demand, batch: int, least: int, window_bytes: int) -> LimitError:
    needed = least + window_bytes
    parts = [f"{batch} for one batch of {demand.batch_size}", f"{demand.index_bytes} for the index"]
    remedies = "batch_size"
    if demand.remote_bytes:
        parts.append(f"{demand.remote_bytes} for blocks of remote files")
    if window_bytes:
        parts.append(f"{window_bytes} for a window of records")
        remedies += " or shuffle_window"
    return LimitError(
        f"this loader needs {needed} bytes ({needed / 2**20:.1f} MiB), and memory_limit is "
        f"{limit}: {', '.join(parts)}, and the rest to work in; raise memory_limit or lower "
        f"{remedies}"
    )
