"""The transforms of detection recipes. Their steps are in csrc/image/steps/detection.c."""

import array
import dataclasses
from collections.abc import Sequence

from recfeed._base import checks
from recfeed._transforms import arguments
from recfeed._transforms.arguments import Interpolation, InterpolationMode, Numbers
from recfeed._transforms.base import Step
from recfeed._transforms.geometry import Geometric
from recfeed._transforms.pixel_format import PixelFormat

_SSD_THRESHOLDS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_MAX_TRIALS = 10_000  # Bounds the time that one image can take.


@dataclasses.dataclass(frozen=True, init=False)
class RandomIoUCrop(Geometric):
    """SSD's crop: keeps a random part that overlaps some box well. It needs `boxes=True`.

    Boxes whose centres lie outside the part are dropped.

    Args:
        min_scale: The least share of the width, and of the height, that the part has.
        max_scale: The greatest such share.
        min_aspect_ratio: The part's least width over height.
        max_aspect_ratio: Its greatest.
        sampler_options: Thresholds of intersection over union, of which one is drawn. One of 1 or
            more leaves the image as it is. None is (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1).
        trials: How many parts are tried before another threshold is drawn.
    """

    min_scale: float
    max_scale: float
    min_aspect_ratio: float
    max_aspect_ratio: float
    sampler_options: tuple[float, ...]
    trials: int

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: Sequence[float] | None = None,
        trials: int = 40,
    ) -> None:
        options = _SSD_THRESHOLDS if sampler_options is None else tuple(sampler_options)
        if not options:
            raise ValueError("sampler_options must not be empty")
        self._set(
            min_scale=checks.number("min_scale", min_scale, 0, 1),
            max_scale=checks.number("max_scale", max_scale, min_scale, 1),
            min_aspect_ratio=checks.number("min_aspect_ratio", min_aspect_ratio, 0),
            max_aspect_ratio=checks.number("max_aspect_ratio", max_aspect_ratio, min_aspect_ratio),
            sampler_options=tuple(checks.number("sampler_options", one) for one in options),
            trials=checks.integer("trials", trials, 1, _MAX_TRIALS),
        )

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        pixels.needs_boxes = True
        step = Step(
            "iou_crop",
            scale=(self.min_scale, self.max_scale),
            ratio=(self.min_aspect_ratio, self.max_aspect_ratio),
            thresholds=array.array("d", self.sampler_options).tobytes(),
            trials=self.trials,
        )
        return [step]


@dataclasses.dataclass(frozen=True, init=False)
class RandomZoomOut(Geometric):
    """With probability `p`, puts the image at a random place on a larger canvas.

    Args:
        fill: The value of the canvas, for all channels or for each.
        side_range: Bounds on the canvas's sides over the image's, which is drawn uniformly.
        p: The probability.
    """

    fill: tuple[float, ...]
    side_range: tuple[float, float]
    p: float

    def __init__(
        self, fill: Numbers | None = 0, side_range: Sequence[float] = (1.0, 4.0), p: float = 0.5
    ) -> None:
        self._set(
            fill=arguments.fill(fill),
            side_range=arguments.interval("side_range", side_range, 1),
            p=checks.number("p", p, 0, 1),
        )

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        fill = pixels.fill("RandomZoomOut's fill", self.fill)
        zoom_out = Step("zoom_out", side_range=self.side_range, fill=fill)
        return [Step("random_apply", zoom_out, probability=self.p)]


@dataclasses.dataclass(frozen=True, init=False)
class ScaleJitter(Geometric):
    """Resizes the image to fit in `target_size` at the same aspect ratio, times a random factor.

    Args:
        target_size: (width, height), which is the order that torchvision's code takes.
        scale_range: Bounds on the factor, which is drawn uniformly.
        interpolation: As in `Resize`.
        antialias: As in `Resize`.
    """

    target_size: tuple[int, int]
    scale_range: tuple[float, float]
    interpolation: InterpolationMode

    def __init__(
        self,
        target_size: Sequence[int],
        scale_range: Sequence[float] = (0.1, 2.0),
        interpolation: Interpolation = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        sides = arguments.items("target_size", target_size, (2,))
        self._set(
            target_size=tuple(
                checks.integer("target_size", side, 1, arguments.MAX_SIDE) for side in sides
            ),
            scale_range=arguments.interval("scale_range", scale_range, 0),
            interpolation=arguments.interpolation(interpolation, antialias),
        )

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        name = arguments.filter_name(self.interpolation)
        target = self.target_size[::-1]
        return [Step("scale_jitter", target=target, scale_range=self.scale_range, filter=name)]
