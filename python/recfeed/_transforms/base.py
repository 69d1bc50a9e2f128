"""What every transform is, and how transforms become the steps that the C core draws."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from recfeed._transforms.pixel_format import PixelFormat

Argument = float | str | bytes | tuple[float, ...]

_PUBLIC_MODULE = "recfeed.transforms"
_public_names: list[str] = []

# The steps that mode="stored" allows: those that blend no values once their filter is the nearest.
_KEEP_STORED_VALUES = {
    *("random_apply", "random_choice", "weighted_choice", "branch"),
    *("resize", "resize_side", "resize_keep_ratio", "scale_jitter", "letterbox"),
    *("center_crop", "random_crop", "random_resized_crop", "iou_crop", "crop_or_pad"),
    *("pad", "zoom_out", "flip_x", "flip_y", "random_rotation", "random_affine"),
    *("erase", "rescale", "follow"),
}


class Transform:
    """An immutable description of something to do to an image.

    Subclasses are frozen dataclasses, whose `__init__` checks arguments and calls `_set`.
    """

    # Steps run on 8-bit levels, before any Normalize, so one that changes colours cannot follow it.
    _may_follow_normalize: ClassVar[bool] = False

    # Steps on floats run once the image is stored, so only more of them can follow one.
    _may_follow_float_steps: ClassVar[bool] = False

    _holds_others: ClassVar[bool] = False  # It does nothing but compile its members.

    def _set(self, **fields: object) -> None:
        vars(self).update(fields)

    def _steps(self, pixels: PixelFormat) -> list["Step"]:
        """What the core does for this transform. Each step takes one of the image's random keys."""
        raise NotImplementedError


@dataclass(frozen=True, init=False)
class Step(Transform):
    """One step for the core. A step can also stand among transforms, for what has no public class.

    Args:
        kind: The name of a row in one of the tables in csrc/image/steps/.
        children: The steps that a parent kind draws.
        args: One for each `RF_PARAM` of that row. A size is (height, width), and a filter or a
            padding mode is its name. The core checks names and lengths; the caller checks values.
    """

    kind: str
    children: tuple["Step", ...]
    args: tuple[tuple[str, Argument], ...]

    _may_follow_normalize = True

    def __init__(self, kind: str, /, *children: "Step", **args: Argument) -> None:
        self._set(kind=kind, children=children, args=tuple(sorted(args.items())))

    def _steps(self, pixels: PixelFormat) -> list["Step"]:
        return [self]


@dataclass(frozen=True, init=False)
class FloatStep(Step):
    """A step whose ops run on the stored floats. `name` stands for it in messages."""

    name: str

    _may_follow_float_steps = True

    def __init__(self, name: str, kind: str, /, **args: Argument) -> None:
        super().__init__(kind, **args)
        self._set(name=name)

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        pixels.float_step = self.name
        return [self]


def compile_steps(transform: object, pixels: PixelFormat) -> list[Step]:
    """The steps of a transform, or of a list or tuple of them."""
    if isinstance(transform, list | tuple):
        return [step for member in transform for step in compile_steps(member, pixels)]
    if not isinstance(transform, Transform):
        transform = pixels.translate(transform) or transform
    if not isinstance(transform, Transform):
        raise TypeError(_refusal(transform))
    name = type(transform).__name__
    if pixels.final_transform and not transform._holds_others:
        raise ValueError(f"{name} cannot follow {pixels.final_transform}, which must come last")
    if pixels.after_normalize and not transform._may_follow_normalize:
        raise ValueError(f"{name} cannot follow Normalize")
    if pixels.unscaled and not transform._may_follow_normalize:
        raise ValueError(
            f"{name} takes floats to be on the scale 0..1, and ToDtype has left them at 0..255; "
            "give ToDtype scale=True"
        )
    if pixels.float_step and not transform._may_follow_float_steps:
        raise ValueError(f"{name} cannot follow {pixels.float_step}")
    steps = transform._steps(pixels)
    return [_on_stored_values(step, name) for step in steps] if pixels.stored_rules else steps


def _on_stored_values(step: Step, name: str) -> Step:
    """The step by nearest neighbour. `name` is that of the transform that it came from."""
    if step.kind not in _KEEP_STORED_VALUES:
        raise ValueError(
            f'{name} changes colours, so it cannot be used with mode="stored", whose values may '
            "be classes or depths"
        )
    args = {key: "nearest" if key == "filter" else value for key, value in step.args}
    return Step(step.kind, *(_on_stored_values(child, name) for child in step.children), **args)


def publish(classes: Iterable[type]) -> None:
    """Makes pickles, reprs and error messages name these classes by their public module."""
    for public in classes:
        public.__module__ = _PUBLIC_MODULE
        if issubclass(public, Transform):
            _public_names.append(public.__name__)


def _refusal(transform: object) -> str:
    kind = transform if hasattr(transform, "__qualname__") else type(transform)
    name, module = getattr(kind, "__name__", ""), getattr(kind, "__module__", None)
    if name not in _public_names:
        advice = (
            f"transforms run in C, so only these can be used, as our objects or torchvision's, "
            f"besides timm's: {', '.join(_public_names)}. "
            "Another step can go on the batch if it draws nothing. A random one would draw once "
            "for the whole batch, so apply it to each image, in a loop or with "
            "recfeed.torch.ImageDataset"
        )
    elif module == _PUBLIC_MODULE and kind is transform:
        advice = f"pass an instance, {name}(...), not the class"
    else:
        advice = f"use recfeed.transforms.{name}, which takes the same arguments"
    return f"cannot compile the transform {module}.{name}: {advice}"
