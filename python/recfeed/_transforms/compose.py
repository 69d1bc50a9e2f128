"""Transforms that hold other transforms. Their steps are in csrc/image/steps/parents.c."""

import dataclasses
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from recfeed._base import checks
from recfeed._transforms.base import Step, Transform, compile_steps
from recfeed._transforms.pixel_format import Mixing, PixelFormat

_MOST_VIEWS = 256


class _Parent(Transform):
    """A transform that may stand anywhere, since each of its members answers for itself."""

    _may_follow_normalize = _may_follow_float_steps = _holds_others = True


@dataclasses.dataclass(frozen=True, init=False)
class Compose(_Parent):
    """Applies `transforms` in order. A plain list does the same."""

    transforms: tuple[object, ...]

    def __init__(self, transforms: Iterable[object]) -> None:
        self._set(transforms=tuple(transforms))

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        return compile_steps(self.transforms, pixels)


@dataclasses.dataclass(frozen=True, init=False)
class RandomApply(_Parent):
    """With probability `p`, applies all of `transforms` in order."""

    transforms: tuple[object, ...]
    p: float

    def __init__(self, transforms: Iterable[object], p: float = 0.5) -> None:
        self._set(transforms=frozen(transforms), p=checks.number("p", p, 0, 1))

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        [steps] = _compile_options("RandomApply", [self.transforms], [self.p], pixels)
        return [Step("random_apply", *steps, probability=self.p)] if steps else []


@dataclasses.dataclass(frozen=True, init=False)
class RandomChoice(_Parent):
    """Applies one of `transforms`. `p` has their weights, which by default are equal."""

    transforms: tuple[object, ...]
    p: tuple[float, ...]

    def __init__(self, transforms: Iterable[object], p: Iterable[float] | None = None) -> None:
        members = frozen(transforms)
        weights = tuple(
            checks.number("p", each, 0) for each in ([1] * len(members) if p is None else p)
        )
        if len(weights) != len(members) or not any(weights):
            raise ValueError(
                f"RandomChoice needs transforms, and p a weight for each that are not all 0; "
                f"there are {len(members)} transforms, and p is {p!r}"
            )
        self._set(transforms=members, p=weights)

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        totals = np.cumsum(self.p, dtype=np.float64)
        shares = np.divide(self.p, totals[-1]).tolist()
        options = _compile_options("RandomChoice", self.transforms, shares, pixels)
        branches = (Step("branch", *steps, number=0) for steps in options)
        bounds = (totals / totals[-1]).tobytes()
        return [Step("weighted_choice", *branches, bounds=bounds)] if any(options) else []


@dataclasses.dataclass(frozen=True, init=False)
class Views(_Parent):
    """Makes several images of each, from one decoding. `batch.images` is then a tuple.

    It comes last. The transforms before it draw once for all the views, and each of `views`, a
    transform or a list of them, draws for itself.
    """

    views: tuple[object, ...]

    _holds_others = False

    def __init__(self, views: Iterable[object]) -> None:
        self._set(views=frozen(views))
        checks.integer("the number of views", len(self.views), 1, _MOST_VIEWS)

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        compiled = []
        for number, view in enumerate(self.views):
            own = dataclasses.replace(pixels)
            compiled.append((Step("branch", *compile_steps(view, own), number=number), own))
            if own.final_transform:
                raise ValueError(f"{own.final_transform} cannot be used within Views")
        pixels.views = tuple(compiled)
        return []


def frozen(transforms: Iterable[object]) -> tuple[object, ...]:
    """The transforms with a tuple for each list, so that a later change to a list has no effect."""
    return tuple(frozen(each) if isinstance(each, list | tuple) else each for each in transforms)


def _compile_options(
    name: str, options: Sequence[object], probabilities: Sequence[float], pixels: PixelFormat
) -> list[list[Step]]:
    """The steps of each transform that may be drawn. Any mixing goes to `pixels` instead."""
    formats = [dataclasses.replace(pixels) for _ in options]
    steps = list(map(compile_steps, options, formats))
    if pixels.final_transform:  # All the options are empty, or they would have been refused.
        return steps
    if any(own.output != pixels.output or own.views for own in formats):
        raise ValueError(
            f"{name} cannot hold what changes the type, scale or channels of the output, nor Views"
        )
    pixels.float_step = next((own.float_step for own in formats if own.float_step), None)
    pixels.needs_boxes |= any(own.needs_boxes for own in compress(formats, probabilities))
    mixings = [(own.mixing, p) for own, p in zip(formats, probabilities, strict=True) if own.mixing]
    if mixings:
        if any(steps):
            raise ValueError(f"{name} cannot hold both MixUp or CutMix and transforms of one image")
        if len({mixing.num_classes for mixing, _ in mixings}) > 1:
            raise ValueError(f"the MixUp and CutMix in {name} differ in num_classes")
        mixes = (
            mix._replace(probability=mix.probability * p)
            for each, p in mixings
            for mix in each.mixes
        )
        pixels.mixing = Mixing(tuple(mixes), mixings[0][0].num_classes)
    return steps
