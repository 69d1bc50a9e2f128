"""Counts problems that are not damage, but make a loader drop records or boxes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from recfeed._base.errors import Error, Place, SchemaError
from recfeed._base.log import logger
from recfeed._cli.census import first_header, strings_in
from recfeed._cli.contents.parts import Contents, Parts
from recfeed._cli.decoding import Decoder
from recfeed._cli.report import counted
from recfeed._datasets.survey import strings_of
from recfeed._fields import stored_boxes
from recfeed._native import can_follow


class Finding(NamedTuple):
    """The problems that a loader would have with one record."""

    odd: bool = False  # The record has no image, where the others have one.
    box_flaws: Sequence[int] = ()
    box_refusal: str | None = None  # Why a loader with boxes=True would reject the record.
    misfit: str | None = None  # How a mask's proportions differ from those of its image.


def of_parts(parts: Parts, contents: Contents, decoder: Decoder) -> Finding | None:
    finding = _of_sample(parts, contents, decoder)
    if misfit := _misfit(parts, contents):
        return (finding or Finding())._replace(misfit=misfit)
    return finding


def _misfit(parts: Parts, contents: Contents) -> str | None:
    """Only beside a single photograph is it certain which one a mask belongs to."""
    pictures = contents.pictures
    masks = [key for key in pictures if pictures[key].role == "mask"]
    if not masks or [k for k in pictures if pictures[k].role == "image"] != [contents.image_key]:
        return None
    image = first_header(strings_in(parts, contents.image_key or ""), parts.shape)
    for key in masks:
        mask = first_header(strings_in(parts, key), pictures[key].shape)
        if image and mask and not can_follow(mask, image):
            return f"{key!r} is {mask.width}x{mask.height}, its image {image.width}x{image.height}"
    return None


def _of_sample(parts: Parts, contents: Contents, decoder: Decoder) -> Finding | None:
    odd = (
        parts.odd and contents.has_main_image and not strings_of(parts.features, contents.image_key)
    )
    if parts.boxes is None and not odd:
        return None
    if isinstance(parts.boxes, SchemaError):
        return Finding(odd, box_refusal=parts.boxes.reason)
    if parts.boxes is None or parts.odd or not (len(parts.boxes) and parts.images):
        return Finding(odd)
    image = decoder.describe(parts.images[0], parts.shape)
    return Finding(box_flaws=stored_boxes.count_flaws(parts.boxes, image.height, image.width))


def warn_of_suspicions(suspicions: Sequence[Error]) -> None:
    for suspicion in suspicions:
        logger.warning("%s", suspicion, extra={"by_record": True})


class Findings:
    """Counts each kind of finding, so as to warn of it once, at the first record that had it."""

    def __init__(self) -> None:
        self._records: Counter[str] = Counter()
        self._first: dict[str, tuple[Finding, Place]] = {}
        self._flaws = [0] * len(stored_boxes.FLAWS)

    @property
    def unusable_boxes(self) -> int:
        return sum(self._flaws)

    @property
    def bad_samples(self) -> bool:
        """Whether ImageLoader would need `on_error`."""
        return bool(self._records["odd"] or self._records["refused"])

    def add(self, finding: Finding | None, place: Place) -> None:
        if finding is None:
            return
        odd, flaws, refusal, misfit = finding
        kinds = {"odd": odd, "flawed": any(flaws), "refused": refusal, "misfit": misfit}
        for kind, found in kinds.items():
            if found:
                self._records[kind] += 1
                self._first.setdefault(kind, (finding, place))
        for number, count in enumerate(flaws):
            self._flaws[number] += count

    def warn(self, noun: str) -> None:
        """`noun` says which records were looked at."""
        for kind, (finding, place) in self._first.items():
            where = f"in {counted(self._records[kind], noun)} from here on"
            advice = "ImageLoader needs on_error to pass over such records."
            if kind == "odd":
                reason = f"there is no image {where}. {advice}"
            elif kind == "refused":
                reason = f"the boxes cannot be read {where}: {finding.box_refusal}. {advice}"
            elif kind == "misfit":
                reason = (
                    f"a mask has other proportions than its image {where}, and cannot follow it: "
                    f"{finding.misfit}. Store both the same way up, whatever EXIF data says."
                )
            else:
                reason = stored_boxes.describe_flaws(self._flaws, where)
            logger.warning("%s", Error(reason, *place))
