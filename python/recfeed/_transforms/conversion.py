"""Transforms that make the output float. They change the `PixelFormat`."""

import dataclasses

import numpy as np

from recfeed._base import checks
from recfeed._transforms import arguments
from recfeed._transforms.arguments import Numbers
from recfeed._transforms.base import Step, Transform
from recfeed._transforms.pixel_format import PixelFormat


@dataclasses.dataclass(frozen=True)
class ToTensor(Transform):
    """Makes the output float32 on the 0..1 scale. The loader's `layout` sets the order of axes.

    In mode="stored" it divides by the type's maximum, which is 65535 for uint16.
    """

    _may_follow_normalize = True  # `_steps` refuses that, with a fuller message.

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        if pixels.normalization is not None:
            raise ValueError("ToTensor cannot follow Normalize or another ToTensor")
        pixels.normalization = [(0, 1)] * len(pixels.channel_order)
        return []


@dataclasses.dataclass(frozen=True, init=False)
class Normalize(Transform):
    """Makes the output float32, as (level / 255 - mean) / std, with or without `ToTensor`.

    Args:
        mean: On the 0..1 scale: one value for all channels, or one each in the order of `mode`.
        std: Likewise.
        inplace: Has no effect.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]

    _may_follow_float_steps = True

    def __init__(self, mean: Numbers, std: Numbers, inplace: bool = False) -> None:
        self._set(mean=arguments.per_channel("mean", mean), std=arguments.per_channel("std", std))
        if 0 in self.std:
            raise ValueError(f"std must not contain zero, but is {std!r}")

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        means = pixels.per_channel("Normalize's mean", self.mean)
        stds = pixels.per_channel("Normalize's std", self.std)
        pixels.after_normalize = True
        if pixels.float_step:  # The floats are stored by then, so this takes a pass of its own.
            gain, bias = np.resize(np.divide(1, stds), 4), np.resize(-np.divide(means, stds), 4)
            return [Step("rescale", gain=tuple(gain.tolist()), bias=tuple(bias.tolist()))]
        pixels.normalization = list(zip(means, stds, strict=True))
        return []


@dataclasses.dataclass(frozen=True, init=False)
class ToDtype(Transform):
    """Sets the output's type. Other steps still work in float32, and the result is rounded once.

    Args:
        dtype: "float32", "float16", "uint8", or in `recfeed.torch` "bfloat16". NumPy's and torch's
            types work too.
        scale: Take 8-bit levels to 0..1, as `ToTensor` does. Otherwise they keep their values.
    """

    dtype: str
    scale: bool

    _may_follow_normalize = _may_follow_float_steps = True

    def __init__(self, dtype: object, scale: bool = False) -> None:
        name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
        self._set(
            dtype=checks.choice("dtype", name, ("float32", "float16", "bfloat16", "uint8")),
            scale=checks.flag("scale", scale),
        )

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        if self.dtype == "uint8":
            if pixels.normalization is not None:
                raise ValueError("ToDtype cannot turn floats back into uint8")
            if pixels.stored_rules:
                pixels.stored_rules.needs_eight_bits = True
            return []
        if pixels.normalization is None:
            pixels.unscaled = not self.scale
            pixels.normalization = [(0, 1 if self.scale else 1 / 255)] * len(pixels.channel_order)
        pixels.float_type = self.dtype
        return []
