"""Repeating, mixing and shuffling. Draws come from NumPy's global generator, in the original's
order, so `np.random.seed` gives the same items as it does there."""

import warnings
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

__all__ = ["cycle", "sample_iterators", "shuffle_iterator"]

_T = TypeVar("_T")


def cycle(iterator_fn: Callable[[], Iterable[_T]]) -> Iterator[_T]:
    """Yields from `iterator_fn()` over and over. An empty pass ends it, where it would spin."""
    empty = False
    while not empty:
        empty = True
        for item in iterator_fn():
            empty = False
            yield item


def sample_iterators(
    iterators: Sequence[Callable[[], Iterable[_T]]], ratios: Sequence[float], infinite: bool = True
) -> Iterator[_T]:
    """Takes each item from a source drawn by `ratios`. A source is a function that iterates.

    A source that ends starts again if `infinite`, and otherwise leaves the draw.
    """
    weights = [float(ratio) for ratio in ratios]
    if len(weights) != len(iterators) or not all(0 <= weight < np.inf for weight in weights):
        raise ValueError(f"each source needs one finite ratio of 0 or more; got {ratios!r}")
    if weights and not any(weights):
        raise ValueError("the ratios cannot all be 0")
    sources = [cycle(make) if infinite else iter(make()) for make in iterators]
    while any(weights):
        totals = np.cumsum(weights)
        bounds = (totals / totals[-1]).tolist()
        try:
            while True:
                drawn = bisect(bounds, np.random.random())  # np.random.choice, less its overhead
                yield next(sources[drawn])
        except StopIteration:
            del sources[drawn], weights[drawn]


def shuffle_iterator(iterator: Iterable[_T], queue_size: int) -> Iterator[_T]:
    """Holds `queue_size` items, and yields a random one as each new one arrives."""
    if queue_size < 1:
        raise ValueError(f"queue_size must be at least 1, not {queue_size}")
    arriving = iter(iterator)
    held = list(islice(arriving, queue_size))
    if len(held) < queue_size:
        warnings.warn(f"only {len(held)} items for a shuffle queue of {queue_size}", stacklevel=2)
    while held:
        slot = np.random.randint(len(held))
        leaving = held[slot]
        held[slot : slot + 1] = islice(arriving, 1)  # With nothing left, this closes the gap.
        yield leaving
