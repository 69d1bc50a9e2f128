"""How a loader is doing."""

from dataclasses import dataclass
from typing import NamedTuple


class _StatsTuple(NamedTuple):
    """The fields that programs may unpack, so their number is fixed."""

    samples: int
    samples_per_second: float
    seconds: float
    wait_seconds: float
    memory_bytes: int
    memory_limit: int
    bad_samples: int


class Stats(_StatsTuple):
    """Totals since the loader was made.

    Attributes:
        samples: Rows handed over.
        samples_per_second: Those, over `seconds`.
        seconds: The time spent in passes, the consumer's own work included.
        wait_seconds: The part of it that the consumer spent waiting for a batch.
        memory_bytes: What the loader holds now, of `memory_limit`.
        memory_limit: In bytes.
        bad_samples: Those that were passed over.
        completed_images: The damaged JPEGs that `strict=False` let through. Only by name.
    """

    completed_images: int = 0


@dataclass
class Totals:
    """The running counts behind `Stats`."""

    samples: int = 0
    seconds: float = 0
    wait_seconds: float = 0
    completed_images: int = 0
