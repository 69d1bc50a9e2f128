"""What a user asks of a feature that holds images."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Literal

from recfeed import transforms
from recfeed._base import checks
from recfeed._images.decode import RawShape
from recfeed._native import Plan
from recfeed._transforms import arguments
from recfeed._transforms.compose import frozen
from recfeed._transforms.following import Follow
from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS, compile_plan

_MOST_FRAMES = 1 << 16
_TRANSFORM_NAME = re.compile(rf"\b(?=(?:{'|'.join(transforms.__all__)})[(.])")

# `compile_plan` for a caller that has no arguments about decoding.
compile_with_defaults = partial(
    compile_plan, exif_orientation=False, max_pixels=MAX_PIXELS, max_scans=MAX_SCANS
)


@dataclass(frozen=True, init=False, repr=False)
class ImageFeature:
    """How a feature's strings become images, channels first. It stands wherever a `Feature` can.

    Args:
        transform: One of `recfeed.transforms`, or a list of them. With `follows`, it comes after
            the geometry that is repeated.
        mode: As in `ImageLoader`. "stored" keeps a mask's classes and 16-bit depths.
        follows: The name of another `ImageFeature`, or the key of `ImageLoader`'s own image. This
            one is then cropped, resized, flipped and turned with it, and keeps its own colours.
        frames: Take this many strings, with one draw for all, and repeat the last if there are
            fewer. "all" gives a `Ragged` of frames. By default there must be one string.
        shape: The height, width and channels of strings that are raw uint8 pixels.
        fill: What a follower has wherever the image that it follows is padded with a constant.
    """

    __module__ = "recfeed"

    transform: object = field(hash=False)  # Another library's may have no hash.
    mode: str
    follows: str | None
    frames: int | Literal["all"] | None
    shape: RawShape | None
    fill: float | tuple[float, ...]

    def __init__(
        self,
        transform: object = None,
        *,
        mode: str = "rgb",
        follows: str | None = None,
        frames: int | Literal["all"] | None = None,
        shape: Sequence[int] | None = None,
        fill: float | Sequence[float] = 0,
    ) -> None:
        if not (follows is None or isinstance(follows, str)):
            raise TypeError(f"follows must be the name of a feature, not {follows!r:.80}")
        vars(self).update(
            transform=frozen(transform) if isinstance(transform, list | tuple) else transform,
            mode=mode,
            follows=follows,
            frames=_frames(frames),
            shape=_shape(shape),
            fill=_fill(fill),
        )
        if self.fill != 0 and follows is None:
            raise ValueError(
                "fill is for an ImageFeature that follows another; give it to the transform that "
                "pads instead"
            )
        plan = plan_of(self, partial(compile_with_defaults, bfloat16=True))
        if plan.views or plan.mixing:
            raise ValueError("Views, MixUp and CutMix cannot be used in an ImageFeature")

    def __repr__(self) -> str:
        plain, given = ImageFeature(), []
        for name in (each.name for each in fields(self)):
            if (value := getattr(self, name)) != getattr(plain, name):
                given.append(_spelled(value) if name == "transform" else f"{name}={_quoted(value)}")
        return f"recfeed.ImageFeature({', '.join(given)})"


def plan_of(feature: ImageFeature, compile: Callable[..., Plan]) -> Plan:
    """`compile` is `compile_plan` with the arguments about decoding."""
    if feature.follows is None:
        return compile(feature.transform, mode=feature.mode, layout="NCHW")
    steps = [Follow(feature.fill), *([] if feature.transform is None else [feature.transform])]
    # The leader's geometry includes its orientation.
    return compile(steps, mode=feature.mode, layout="NCHW", exif_orientation=False)


def _frames(frames: object) -> int | str | None:
    if isinstance(frames, str) and frames != "all":
        raise ValueError(f'frames must be a number or "all", not {frames!r:.80}')
    if frames is None or isinstance(frames, str):
        return frames
    return checks.integer("frames", frames, 1, _MOST_FRAMES)


def _shape(shape: object) -> RawShape | None:
    if shape is None:
        return None
    height, width, channels = (*arguments.items("shape", shape, (2, 3)), 1)[:3]
    return (
        checks.integer("shape's height", height, 1, arguments.MAX_SIDE),
        checks.integer("shape's width", width, 1, arguments.MAX_SIDE),
        checks.integer("shape's channels, which come last,", channels, 1, 4),
    )


def _fill(fill: float | Sequence[float]) -> float | tuple[float, ...]:
    values = tuple(int(v) if v == int(v) else v for v in arguments.per_channel("fill", fill))
    return values if len(values) > 1 else values[0]


def _spelled(transform: object) -> str:
    if isinstance(transform, tuple):
        return f"[{', '.join(map(_spelled, transform))}]"
    return _TRANSFORM_NAME.sub("recfeed.transforms.", repr(transform))


def _quoted(value: object) -> str:
    """In the double quotes that a schema's other names are printed in, where those will do."""
    literal = repr(value)
    return f'"{literal[1:-1]}"' if isinstance(value, str) and '"' not in literal else literal
