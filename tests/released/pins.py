"""Finds the releases' folders, and makes a test case of each thing that they pinned."""

import json
import pickle
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

from released import surface


class Release:
    def __init__(self, folder):
        self.folder = folder

    @cached_property
    def expected(self):
        return json.loads((self.folder / "expected.json").read_text())

    def resized_names(self):
        with np.load(self.folder / "resized.npz") as arrays:
            return list(arrays)

    def unpickled(self, name):
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())


RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/expected.json"))]


def each_release(section=None):
    """Runs a test for each `release`, or for each that has `section` in its expected.json."""
    having = [each for each in RELEASES if section is None or section in each.expected]
    assert having, f"no release pinned {section}"
    return pytest.mark.parametrize("release", having, ids=lambda each: each.folder.name)


def each_pin(section, wanted=lambda name: True):
    """Runs a test for each `release`, and each `name` in that section of its expected.json."""
    return each_name(lambda release: filter(wanted, release.expected.get(section, ())))


def each_file(*patterns):
    """Runs a test for each `release`, and the `name` of each file of its that matches."""
    return each_name(
        lambda release: sorted(path.name for each in patterns for path in release.folder.glob(each))
    )


def each_name(names_of):
    """Runs a test for each `release`, and each `name` that `names_of` gives for it."""
    cases = [
        pytest.param(release, name, id=f"{release.folder.name}-{name}")
        for release in RELEASES
        for name in names_of(release)
    ]
    assert cases, "no release pinned any of these"
    return pytest.mark.parametrize(("release", "name"), cases)


def broken_names(release, file_name):
    """What the module that `names/MODULE.json` lists has lost since."""
    pinned = json.loads((release.folder / "names" / file_name).read_text())
    return surface.breaks(pinned, surface.of_module(file_name.removesuffix(".json")))
