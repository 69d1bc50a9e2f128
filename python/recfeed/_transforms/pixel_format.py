"""What the values of pixels mean at one place in a list of transforms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Mix(NamedTuple):
    """One way to mix the rows of a batch."""

    cuts: bool  # CutMix, and not MixUp
    alpha: float
    probability: float


class Mixing(NamedTuple):
    """What is drawn for each batch: at most one of `mixes`."""

    mixes: tuple[Mix, ...]
    num_classes: int | None


class StoredFill(NamedTuple):
    """An `rf_stored_fill`."""

    values: tuple[float, ...]
    is_share: bool  # The values are from 0 to 1, which stands for the type's maximum.


@dataclass
class StoredRules:
    """What a transform asks of each image in mode="stored", whose type and channels are its own.

    The core checks these, and turns the number of a fill into bytes. See csrc/image/plan.h.
    """

    fills: list[StoredFill] = field(default_factory=lambda: [StoredFill((0, 0, 0, 0), False)])
    channels: int = 0  # 0 for any
    needs_eight_bits: bool = False

    def per_channel(self, name: str, values: Sequence[float]) -> list[float]:
        """Four values, of which an image takes the first."""
        if len(values) > 1:
            if self.channels not in (0, len(values)):
                raise ValueError(
                    f"{name} has {len(values)} values, but an earlier argument has {self.channels}"
                )
            self.channels = len(values)
        return [*values, *[values[0]] * 3][:4]

    def number_of(self, fill: StoredFill) -> int:
        if fill not in self.fills:
            self.fills.append(fill)
        if len(self.fills) > 256:
            raise ValueError('mode="stored" takes at most 255 different fills')
        return self.fills.index(fill)


@dataclass
class PixelFormat:
    """The channels, and the scale that values are on. Compiling a transform may update it.

    The core works on 8-bit levels and makes floats last. `ToTensor` and `Normalize` commute with
    geometry, so they move to the end from wherever they stand, and add no step.
    """

    mode: str
    channel_order: Sequence[int]  # The byte of the core's RGBA pixel that each channel takes.
    translate: Callable[[object], object]  # Gives our equal of another library's transform.
    normalization: list[tuple[float, float]] | None = None  # Each channel's mean and std.
    after_normalize: bool = False
    float_type: str = "float32"
    unscaled: bool = False  # The floats are levels, from 0 to 255.
    mixing: Mixing | None = None
    views: tuple[tuple[Any, "PixelFormat"], ...] = ()  # Each one's own step, and its format.
    float_step: str | None = None  # The name of the last step that works on the stored floats.
    stored_rules: StoredRules | None = None  # Only in mode="stored". Copies share them.
    needs_boxes: bool = False  # A step that may be drawn looks at the boxes.

    @property
    def output(self) -> tuple[object, ...]:
        """All that must be the same for every row of a batch."""
        return self.mode, self.normalization, self.after_normalize, self.float_type

    @property
    def final_transform(self) -> str | None:
        """The name of a transform that has been compiled, and that nothing may follow."""
        return "Views" if self.views else "MixUp or CutMix" if self.mixing else None

    def per_channel(self, name: str, values: Sequence[float]) -> list[float]:
        """One value for each channel, from that many or from one."""
        if self.stored_rules:
            return self.stored_rules.per_channel(name, values)
        channels = len(self.channel_order)
        if len(values) not in (1, channels):
            raise ValueError(
                f"{name} has {len(values)} values, but the image has {channels} channels here, "
                "as mode= or a Grayscale has left it"
            )
        return list(values) * (channels // len(values))

    def fill(self, name: str, fill: Sequence[float]) -> tuple[int, ...]:
        """The RGBA pixel that comes out nearest to `fill`, which is on the present scale.

        In mode="stored", the pixel holds the number of a fill instead.
        """
        levels = self.per_channel(name, fill)
        for channel, (mean, std) in enumerate(self.normalization or ()):
            levels[channel] = 255 * (levels[channel] * std + mean)
        is_share = self.normalization is not None and not self.unscaled
        most = 65535 if self.stored_rules and not is_share else 255
        if not all(-0.5 < level < most + 0.5 for level in levels):
            scale = "what ToTensor or Normalize gives" if is_share else f"0..{most}"
            raise ValueError(f"{name}, {fill}, lies outside {scale}")
        if self.stored_rules:
            values = (min(max(level / 255, 0), 1) if is_share else round(level) for level in levels)
            return self.stored_rules.number_of(StoredFill(tuple(values), is_share)), 0, 0, 0
        pixel = [round(levels[0])] * 4
        for byte, level in zip(self.channel_order, levels, strict=True):
            pixel[byte] = round(level)
        return tuple(pixel)
