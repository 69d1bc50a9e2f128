"""The dict that `ImageDataset` gives beside an image, if it has features or boxes."""

import sys
from contextlib import suppress
from typing import Any

import torch
from numpy.typing import NDArray

from recfeed._base.errors import Error
from recfeed._base.log import logger
from recfeed._fields.image_feature import plan_of
from recfeed._fields.schema_fields import image_features
from recfeed._images.decode import StoredImage
from recfeed._loading.image_maker import ImageMaker
from recfeed._native import Plan
from recfeed.torch._tensors import as_tensors, image_tensor

_PROBE = StoredImage("", 997, 751, 1, False, 1, 8)  # No transform asks for this size.


class Targets:
    """Makes targets from the rows of `maker`'s recipe.

    Attributes:
        follow_image: Whether a target would be wrong if only its image were moved.
    """

    def __init__(self, maker: ImageMaker) -> None:
        self.maker = maker
        self._images = image_features(maker.features)
        leaders = {maker.layout.image_key}
        for _ in self._images:  # A follower's follower moves with the image too.
            leaders |= {key for key, each in self._images.items() if each.follows in leaders}
        self._masks = leaders - {maker.layout.image_key}
        self.follow_image = maker.boxes or bool(self._masks)
        if clash := sorted({"boxes", "labels"} & set(maker.features)) if maker.boxes else []:
            raise ValueError(f"{clash[0]!r} is a key that boxes=True fills; leave that feature out")

    def warn_of_followers(self, has_transform: bool) -> None:
        """Here a transform in Python moves the image, last and unaware of a follower's options."""
        for key in sorted(self._masks) if has_transform else ():
            feature = self._images[key]
            if feature.fill != 0 and feature.follows == self.maker.layout.image_key:
                logger.warning(
                    "%r has fill=%s, which ImageDataset's transform does not see; give it to the "
                    "steps that pad, as in fill={tv_tensors.Mask: %s, 'others': 0}",
                    key,
                    feature.fill,
                    feature.fill,
                )
            if _changes_size(plan_of(feature, self.maker.compile)):
                logger.warning(
                    "%r is resized or cropped before ImageDataset's transform, and may then no "
                    "longer line up with the image; do that in target_transform",
                    key,
                )

    def draw_key(self) -> int:
        """From torch's generator, which DataLoader seeds for each worker and epoch."""
        return int(torch.randint(2**63 - 1, ())) if self._images else 0

    def of_row(self, values: list[Any]) -> dict[str, Any]:
        """`values` are those that come after the image."""
        target = {"label": as_label(values.pop(0))} if self.maker.layout.label_width else {}
        if self.maker.boxes:
            xyxy, classes, _ = values.pop(0)
            target |= as_tensors({"boxes": xyxy.copy(), "labels": classes.copy()})
        for key, value in zip(self.maker.features, values, strict=True):
            target[key] = image_tensor(value) if key in self._images else as_tensors(value)
        return target

    def marked(self, target: dict[str, Any], size: tuple[int, ...]) -> dict[str, Any]:
        """torchvision's transforms pass over plain tensors, which would leave these behind."""
        # A program that has not imported torchvision has none of its transforms.
        if tv_tensors := sys.modules.get("torchvision.tv_tensors"):
            target |= {key: tv_tensors.Mask(target[key]) for key in self._masks}
            if self.maker.boxes:
                target["boxes"] = tv_tensors.BoundingBoxes(
                    target["boxes"], format="XYXY", canvas_size=size
                )
        return target


def _changes_size(plan: Plan) -> bool:
    with suppress(Error):  # The plan is for other channels, or larger images.
        return plan.output_size(_PROBE) != (_PROBE.height, _PROBE.width)
    return bool(plan.fixed_size)


def as_label(values: NDArray[Any]) -> Any:
    return torch.from_numpy(values) if values.ndim else values.item()
