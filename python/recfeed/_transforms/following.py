"""Repeating another image's geometry. Its step is in csrc/image/steps/follow.c."""

import dataclasses

from recfeed._transforms import arguments
from recfeed._transforms.base import Step, Transform
from recfeed._transforms.pixel_format import PixelFormat


@dataclasses.dataclass(frozen=True)
class Follow(Transform):
    """Comes first in the plan of an `ImageFeature` that follows another image."""

    fill: float | tuple[float, ...]

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        fill = pixels.fill("fill", arguments.fill(self.fill))
        return [Step("follow", fill=fill, nearest=pixels.stored_rules is not None)]
