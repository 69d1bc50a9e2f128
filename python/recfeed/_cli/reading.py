"""Chooses the loader for some Examples, and the schema that gives it all that they hold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from recfeed._cli.census import Census, Stepwise
from recfeed._cli.contents.parts import STEPS, Contents
from recfeed._cli.report import counted
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.schema import Feature
from recfeed._fields.schema_fields import AnyFeature

_CLIP_FRAMES = 16
_LEAST_ARRAY_BYTES = 128  # YouTube-8M's audio


class Reading:
    """What `info` writes as Python, and `bench` runs.

    Args:
        contents: What the records hold.
        census: How that varies.
        inferred: The schema of the records' context, in case none is declared.

    Attributes:
        schema: For ImageLoader, what it reads beside its own image. No image has a transform yet.
        remarks: What a reader of that schema should know, by key.
        left_out: Why, for each feature that the loader cannot read.
        skips: Whether some records lack a feature of the schema, or have one that cannot follow.
    """

    def __init__(self, contents: Contents, census: Census, inferred: Mapping[str, Feature]) -> None:
        self._contents, self._census = contents, census
        self.loader = loader_for(contents)
        self.schema: dict[str, AnyFeature] = {}
        self.remarks: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        self.skips = False
        declared = contents.declared
        if self.loader != "ImageLoader":
            self.schema.update(declared.schema if declared else inferred)
            self.remarks.update(declared.remarks if declared else {})
        else:
            for key in contents.extra_keys:
                self._add_extra(key)
        for key in sorted(census.lists.keys() - contents.pictures.keys()):
            if key in inferred:
                self.left_out[key] = "a feature list, hidden by the feature of its name"
            else:
                self._add_list(key, census.lists[key])
        if self.loader == "StepLoader":
            for key in [key for key in self.schema if key.startswith(STEPS)]:
                self._take_one_step(key, is_declared=declared is not None)
        # Photographs come first, so that a mask knows whether its leader is there.
        for key in sorted(contents.pictures, key=lambda k: contents.pictures[k].role != "image"):
            if not self._is_loaders_own(key):
                self._add_picture(key)

    @property
    def has_images(self) -> bool:
        return any(isinstance(feature, ImageFeature) for feature in self.schema.values())

    @property
    def has_clips(self) -> bool:
        images = (each for each in self.schema.values() if isinstance(each, ImageFeature))
        return any(image.frames for image in images)

    @property
    def needs_single_records(self) -> bool:
        """Whether batches would lose a feature list or a record, and have no images to gain."""
        if self.loader != "ExampleLoader" or self.has_images:
            return False
        return self.skips or bool(self.left_out.keys() & self._census.lists.keys())

    def transformed(self, photographs: object, others: object) -> dict[str, AnyFeature]:
        """The schema, with a transform for each image that follows none."""
        return {
            key: replace(feature, transform=others if feature.mode == "stored" else photographs)
            if isinstance(feature, ImageFeature) and feature.follows is None
            else feature
            for key, feature in self.schema.items()
        }

    def _is_loaders_own(self, key: str) -> bool:
        return self.loader == "ImageLoader" and key == self._contents.image_key

    def _add_extra(self, key: str) -> None:
        """A caption that a few samples lack is no reason to skip them."""
        present, records = self._census.extras[key], self._census.records
        if records <= present * 2 < records * 2:
            self.schema[key] = Feature("bytes", default=b"")
            self._remark(key, f"missing in {records - present:,} of {counted(records, 'record')}")
        else:
            self._add(key, Feature("bytes"), present)

    def _add_list(self, key: str, seen: Stepwise) -> None:
        if len(seen.dtypes) != 1:
            self._leave_out(key, "its steps have several types" if seen.dtypes else "it is empty")
        elif not (width := _whole_width(seen)):
            self._leave_out(key, "its steps differ in length")
        elif self._add(key, Feature(min(seen.dtypes), (None, *_sides(width))), len(seen.lengths)):
            size, *other_sizes = seen.string_bytes or [0]
            if size >= _LEAST_ARRAY_BYTES and not other_sizes:
                self._remark(key, f"always {size} bytes; if that is an array, raw=True reads it")

    def _take_one_step(self, key: str, *, is_declared: bool) -> None:
        feature, seen = self.schema[key], self._census.steps[key]
        if isinstance(feature, ImageFeature) or key in self._contents.pictures:
            return
        if not (width := _whole_width(seen)) and (seen.widths or not is_declared):
            self._leave_out(key, "its steps differ in length")
        elif is_declared and key not in self.remarks:
            self.schema[key] = replace(feature, shape=feature.shape[1:], default=None)
        elif is_declared and (feature.raw or feature.encoding or "ragged_" in key):
            self._leave_out(key, self.remarks[key])
        else:
            dtype = feature.dtype if is_declared else next(iter(seen.dtypes))
            self._add(key, Feature(dtype, _sides(width)), len(seen.lengths))

    def _add_picture(self, key: str) -> None:
        picture, counts = self._contents.pictures[key], self._census.frames[key]
        if picture.mode == "stored" and len(self._census.forms[key]) > 1:
            self._leave_out(key, "its images differ in their channels or bits")
            return
        leader = self._census.leader_of(key)
        if leader in self.left_out:
            leader = None
        frames: Any = None
        if self.loader == "StepLoader" and key.startswith(STEPS):
            if counts and self._census.steps[key].widths - {1}:
                self._leave_out(key, "it does not have one image for each step")
                return
        elif picture.has_frames:
            frames = self._frames(key, leader)
        feature = ImageFeature(
            mode=picture.mode, follows=leader, frames=frames, shape=picture.shape
        )
        is_cut = frames not in (None, "all") and set(counts) != {frames}
        if not self._add(key, feature, len(counts)):
            return
        if is_cut:
            self._remark(key, f'the first {counted(frames, "frame")}; "all" gives a Ragged')
        if leader and (misfits := self._census.misfits[key, leader]):
            self._remark(key, f"other proportions in {counted(misfits, 'record')}, skipped")
            self.skips = True

    def _frames(self, key: str, leader: str | None) -> int | Literal["all"]:
        counts = self._census.frames[key]
        if leader is not None:
            # The masks of one image are its objects', and none may be dropped or repeated.
            of_leader = getattr(self.schema.get(leader), "frames", None)
            return of_leader if of_leader and all(counts) else "all"
        return min(max(counts), _CLIP_FRAMES) if counts and all(counts) else "all"

    def _add(self, key: str, feature: AnyFeature, present: int) -> bool:
        """A feature that most records lack would cost more than it gives."""
        records = self._census.records
        absence = f"missing in {records - present:,} of {counted(records, 'record')}"
        if present * 2 < records:
            self._leave_out(key, absence)
            return False
        self.schema[key] = feature
        if present < records:
            self._remark(key, f"{absence}, which are skipped")
            self.skips = True
        return True

    def _remark(self, key: str, remark: str) -> None:
        self.remarks[key] = "; ".join(filter(None, [self.remarks.get(key), remark]))

    def _leave_out(self, key: str, why: str) -> None:
        self.schema.pop(key, None)
        self.left_out[key] = why


def loader_for(contents: Contents) -> Literal["ImageLoader", "ExampleLoader", "StepLoader"]:
    if contents.has_episodes:
        return "StepLoader"
    return "ImageLoader" if contents.has_samples and contents.has_main_image else "ExampleLoader"


def _whole_width(seen: Stepwise) -> int:
    """The number of values that every step has, or 0 if there is no such number."""
    [width, *others] = seen.widths or [0]
    return 0 if others or width % 1 else int(width)


def _sides(width: int) -> tuple[int, ...]:
    return (width,) if width > 1 else ()
