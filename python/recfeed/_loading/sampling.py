"""Epochs that are drawn by weight, or that repeat their records. Nothing here reads a record.

Saved states depend on these draws. They come from `RandomState`, whose stream NumPy has frozen.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._base import checks
from recfeed._datasets.record_set import Positions, RecordSet
from recfeed._datasets.selection import Selection

_DRAWN_AT_ONCE = 1 << 12


@dataclass(frozen=True, eq=False)
class Sampling:
    """How an epoch's rows are drawn from the chosen records. By default each comes once."""

    weights: NDArray[np.float64] | None = None
    repeats: int = 1

    @classmethod
    def checked(cls, weights: ArrayLike | None, repeats: int, *, shuffle: bool) -> Self:
        checked = None if weights is None else _check_weights(weights)
        sampling = cls(checked, checks.integer("repeats", repeats, 1))
        if sampling.option and not shuffle:
            raise ValueError(f"{sampling.option} draws records at random, and needs shuffle=True")
        return sampling

    @property
    def option(self) -> str | None:
        """The name of an argument that is in use, or None if each record comes once."""
        if self.weights is not None:
            return "weights"
        return "repeats" if self.repeats > 1 else None

    @cached_property
    def weights_digest(self) -> str | None:
        if self.weights is None:
            return None
        return hashlib.sha256(np.asarray(self.weights, "<f8").data).hexdigest()[:32]

    def require_access(self, records: RecordSet) -> None:
        if self.option and not records.random_access:
            raise ValueError(
                f"{self.option} needs plain local files: compressed and remote data is read "
                "forwards, and a draw may name any record next; unpack or download the files, or "
                "list records more than once in indices"
            )

    def require_fit(self, selection: Selection) -> None:
        self.require_access(selection.records)
        if self.weights is not None and len(self.weights) != len(selection.positions):
            raise ValueError(
                f"weights has {len(self.weights)} values, and needs one for each of the loader's "
                f"{len(selection.positions)} indices"
            )

    @property
    def bytes_per_record(self) -> int:
        """For any weights, and for the two arrays that `draw` holds at once."""
        return 8 * (self.weights is not None) + (16 if self.option else 0)

    def draw(self, positions: Positions, epoch_key: int) -> NDArray[np.int64]:
        """The position in each row of the epoch, over all ranks."""
        random = np.random.RandomState(divmod(epoch_key, 1 << 32))
        count = -(-len(positions) // self.repeats)
        if self.weights is None:
            drawn = random.permutation(len(positions))[:count].astype(np.int64, copy=False)
        else:
            drawn = _weighted_draws(self.weights, count, random)
        if isinstance(positions, range):
            drawn += positions.start
        else:
            drawn = positions[drawn]
        return np.repeat(drawn, min(self.repeats, len(positions)))[: len(positions)]


def _weighted_draws(
    weights: NDArray[np.float64], count: int, random: np.random.RandomState
) -> NDArray[np.int64]:
    ends = weights / weights.max()  # So that the sum neither overflows nor loses precision.
    np.cumsum(ends, out=ends)
    drawn = np.empty(count, np.int64)
    for at in range(0, count, _DRAWN_AT_ONCE):
        piece = drawn[at : at + _DRAWN_AT_ONCE]
        piece[:] = np.searchsorted(ends, random.random_sample(len(piece)) * ends[-1], "right")
    return drawn


def _check_weights(weights: Any) -> NDArray[np.float64]:
    # NumPy takes no tensor that has a gradient, is on a device, or is of bfloat16.
    is_tensor = hasattr(weights, "detach")
    given = np.asarray(weights.detach().cpu().double() if is_tensor else weights)
    if given.ndim != 1 or given.dtype.kind not in "biuf":
        raise TypeError(
            "weights must be a flat sequence of numbers, not "
            f"{type(weights).__name__} of {given.dtype} with shape {given.shape}"
        )
    values = given.astype(np.float64)  # A copy, so that the caller cannot change it under a pass.
    if not (sound := np.isfinite(values) & (values >= 0)).all():
        at = int(sound.argmin())
        raise ValueError(f"weights must be finite and not negative; weights[{at}] is {values[at]}")
    if not values.any():
        raise ValueError("weights must have a value above zero")
    return values
