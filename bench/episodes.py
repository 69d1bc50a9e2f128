"""Robot episodes as RLDS stores them, made of photographs.

A step's action starts with the step's number in the whole dataset, so a row says where it is from.
"""

from collections.abc import Iterator, Sequence

import numpy as np

import recfeed
from bench.workloads import ACTION_KEY, ACTION_WIDTH, CAMERA_KEYS, EPISODE_STEPS


def pack(frames: Sequence[bytes], episodes: int) -> Iterator[bytes]:
    """The first camera shows `frames[i]` at step i, and the frames repeat if they are too few."""
    for first in range(0, episodes * EPISODE_STEPS, EPISODE_STEPS):
        steps = np.arange(first, first + EPISODE_STEPS)
        cameras = {
            key: [frames[(step + lead) % len(frames)] for step in steps.tolist()]
            for lead, key in enumerate(CAMERA_KEYS)
        }
        actions = (steps[:, None] + np.arange(ACTION_WIDTH)).astype(np.float32)
        yield recfeed.pack_example(
            cameras | {ACTION_KEY: actions.ravel(), "steps/is_first": (steps == first).astype(int)}
        )
