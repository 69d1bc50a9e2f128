"""Counts how the frames, feature lists and steps of some Examples vary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import permutations
from os.path import commonprefix
from typing import Any

from recfeed._base.errors import Error
from recfeed._cli.contents.parts import STEPS, Contents, Parts
from recfeed._datasets.record_set import Record
from recfeed._datasets.survey import strings_of
from recfeed._images.decode import RawShape, StoredImage, describe_image
from recfeed._native import can_follow


@dataclass
class Stepwise:
    """What was seen of a feature that has values for each step."""

    lengths: list[int] = field(default_factory=list)  # One for each record that has it.
    dtypes: dict[str, None] = field(default_factory=dict)
    widths: set[float] = field(default_factory=set)  # The numbers of values in a step.
    string_bytes: set[int] = field(default_factory=set)

    def add_values(self, values: Any, steps: int = 1) -> None:
        self.widths.add(0 if values is None else len(values) / steps)
        if isinstance(values, list):
            self.dtypes["bytes"] = None
            self.string_bytes.update(map(len, values) if len(self.string_bytes) < 2 else ())
        elif values is not None:
            self.dtypes[values.dtype.name] = None


class Census:
    """What a schema must allow for, from the records that were added.

    Attributes:
        lists: The feature lists.
        steps: The features of episodes that are under "steps/".
        episodes: The length of each episode.
        frames: For each picture, its count in each record that has it, with no string empty.
        extras: How many records have each of the `extra_keys`.
        forms: For each picture, the channels and bits that it is stored with.
        misfits: For each pair of pictures, the number of records in which their proportions differ.
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.records = 0
        self.lists: defaultdict[str, Stepwise] = defaultdict(Stepwise)
        self.steps: defaultdict[str, Stepwise] = defaultdict(Stepwise)
        self.extras: Counter[str] = Counter()
        self.episodes: list[int] = []
        self.frames: dict[str, list[int]] = {key: [] for key in contents.pictures}
        self.forms: dict[str, set[tuple[int, int]]] = {key: set() for key in contents.pictures}
        self.misfits: Counter[tuple[str, str]] = Counter()

    @classmethod
    def of(cls, contents: Contents, records: Iterable[Record | Error]) -> "Census":
        """Damage is left for a loader to report."""
        census = cls(contents)
        for record in records:
            with suppress(Error):
                if isinstance(record, Record):
                    census.add(contents.parts(record))
        return census

    def add(self, parts: Parts) -> None:
        self.records += 1
        self.extras.update(key for key in self._contents.extra_keys if key in parts.features)
        for key, steps in parts.lists.items():
            self.lists[key].lengths.append(len(steps))
            for step in steps:
                self.lists[key].add_values(step)
        if self._contents.has_episodes:
            self._add_episode(parts.features)
        if self._contents.has_further_pictures:
            self._add_pictures(parts)

    def leader_of(self, key: str) -> str | None:
        """The photograph of a mask or a depth: mostly of its shape, and closest in name."""
        pictures = self._contents.pictures
        if pictures[key].role == "image":
            return None
        candidates = [
            other
            for other, picture in pictures.items()
            if picture.role == "image"
            and any(self.frames[other])
            and self.misfits[key, other] * 2 <= len(self.frames[key])
            and pictures[key].has_frames >= picture.has_frames
        ]

        def closeness(other: str) -> tuple[int, bool, int]:
            alike = pictures[other].has_frames == pictures[key].has_frames
            return -self.misfits[key, other], alike, len(commonprefix([key, other]))  # noqa: RUF071

        return max(candidates, key=closeness, default=None)

    def _add_episode(self, features: Mapping[str, Any]) -> None:
        own = {key: values for key, values in features.items() if key.startswith(STEPS)}
        length = self._contents.episode_length(own)
        self.episodes.append(length)
        for key, values in own.items():
            self.steps[key].lengths.append(length)
            if length:
                self.steps[key].add_values(values, length)

    def _add_pictures(self, parts: Parts) -> None:
        headers = {}
        for key, picture in self._contents.pictures.items():
            strings = strings_in(parts, key)
            is_there = key in parts.features or key in parts.lists
            if is_there and all(strings) and (picture.has_frames or len(strings) == 1):
                self.frames[key].append(len(strings))
            shape = parts.shape if key == self._contents.image_key else picture.shape
            if header := first_header(strings, shape):
                headers[key] = header
                self.forms[key].add((header.stored_channels, header.bits))
        pairs = permutations(headers, 2)
        self.misfits.update((a, b) for a, b in pairs if not can_follow(headers[a], headers[b]))


def strings_in(parts: Parts, key: str) -> list[bytes]:
    """As in a schema, a name is looked up in the context, and then among the feature lists."""
    if key in parts.features:
        return strings_of(parts.features, key)
    return [s for step in parts.lists.get(key, ()) if isinstance(step, list) for s in step]


def first_header(strings: Sequence[bytes], shape: RawShape | None) -> StoredImage | None:
    with suppress(Error):
        return describe_image(strings[0], shape) if strings else None
    return None
