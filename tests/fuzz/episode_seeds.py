"""Writes a starting corpus for episode.c: python tests/fuzz/episode_seeds.py FOLDER"""

import sys
from pathlib import Path

import numpy as np

from episodes import FORMS, episode, strings

TWO_A_STEP, ONE_A_STEP, PER_EPISODE, OFFSETS = 8, 4, 16, 32
# By the two lowest bits of a track: raw bytes, strings, floats and integers.
VALUES = [
    strings([b"a", b"b", b"", b"cd", b"efg", b"h"]).reshape(3, 2)[[0, 1, 1]],
    strings([b"a", b"", b"bc", b"d", b"e", b"fgh"]).reshape(3, 2),
    np.arange(6.0).reshape(3, 2),
    np.array([[1, 300], [-1, 0], [2**40, 5]]),
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for form in FORMS:
        for kind, values in enumerate(VALUES):
            first = kind | TWO_A_STEP | OFFSETS
            both = episode({"a": values, "b": np.arange(3)}, form=form)
            one = episode({"a": values}, {"b": values.ravel()}, form)
            (folder / f"{form} {kind} both").write_bytes(bytes([first, 3 | ONE_A_STEP]) + both)
            (folder / f"{form} {kind} one").write_bytes(bytes([first, kind | PER_EPISODE]) + one)
