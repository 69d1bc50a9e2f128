"""Translates what `timm.data.create_transform` returns, by exact class and attributes."""

import dataclasses
import math
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple

from recfeed._base import checks
from recfeed._transforms import arguments
from recfeed._transforms.base import Step, Transform
from recfeed._transforms.compose import Compose, RandomApply, RandomChoice
from recfeed._transforms.conversion import ToTensor
from recfeed._transforms.erasing import RandomErasing
from recfeed._transforms.foreign.tensors import AsTensor, PillowOnly
from recfeed._transforms.geometry import Pad, RandomResizedCrop
from recfeed._transforms.pixel_format import PixelFormat
from recfeed._transforms.policies import MAX_OPS, Operation, warp_filter

_POLICY_MODULE = "timm.data.auto_augment"
_MAX_WEIGHTS = 64  # MAX_CHOICES in steps/timm.c.
_MAX_ERASURES = 32


def translate(transform: object) -> Transform:
    """Our equal of a transform of timm's. Raises TypeError or ValueError if there is none."""
    name = _full_name(type(transform))
    if name not in _TRANSLATORS:
        known = ", ".join(path.rpartition(".")[2] for path in _TRANSLATORS)
        raise TypeError(f"cannot compile the transform {name}: of timm's, only {known} can be")
    try:
        return _TRANSLATORS[name](transform)
    except (TypeError, AttributeError) as error:
        raise TypeError(f"cannot compile the transform {name}: {error}") from None
    except ValueError as error:
        raise ValueError(f"cannot compile the transform {name}: {error}") from None


def _full_name(named: object) -> str:
    if not hasattr(named, "__qualname__"):
        named = type(named)
    return f"{named.__module__}.{named.__qualname__}"


@dataclasses.dataclass(frozen=True)
class _Deferred(Transform):
    """A step that can be made only once the pixels' format is known, as one with a fill is."""

    make: Callable[[PixelFormat], Step]

    def _steps(self, pixels: PixelFormat) -> list[Step]:
        return [self.make(pixels)]


class TimmPolicy(_Deferred):
    """timm's RandAugment or AutoAugment, or one of their operations."""


class TimmCropOrPad(_Deferred):
    """timm's CenterCropOrPad or RandomCropOrPad."""

    _may_follow_normalize = True


def _alternatives(setting: object) -> list[Any]:
    """timm gives a filter as one, or as a list to draw from."""
    alternatives = list(setting) if isinstance(setting, list | tuple) else [setting]
    if not alternatives:
        raise ValueError("the list of interpolations is empty")
    return alternatives


def _any_of(steps: list[Step]) -> Step:
    return steps[0] if len(steps) == 1 else Step("random_choice", *steps)


def _resized_crop(crop: Any) -> Transform:
    crops = [
        RandomResizedCrop(crop.size, crop.scale, crop.ratio, interpolation)
        for interpolation in _alternatives(crop.interpolation)
    ]
    return crops[0] if len(crops) == 1 else RandomChoice(crops)


def _resize_keep_ratio(resize: Any) -> Transform:
    least = 1 / arguments.MAX_SIDE
    steps = [
        Step(
            "resize_keep_ratio",
            size=arguments.height_and_width(resize.size),
            longest=checks.number("longest", resize.longest, 0, 1),
            filter=arguments.filter_name(arguments.interpolation(interpolation, antialias=None)),
            scale_probability=checks.number("random_scale_prob", resize.random_scale_prob),
            scale=arguments.interval("random_scale_range", resize.random_scale_range, least),
            scale_is_area=bool(resize.random_scale_area),
            aspect_probability=checks.number("random_aspect_prob", resize.random_aspect_prob),
            aspect=arguments.interval("random_aspect_range", resize.random_aspect_range, least),
        )
        for interpolation in _alternatives(resize.interpolation)
    ]
    return _any_of(steps)


def _crop_or_pad(crop: Any, *, centered: bool) -> Transform:
    size, mode = arguments.height_and_width(crop.size), arguments.padding_mode(crop.padding_mode)
    fill, name = arguments.per_channel("fill", crop.fill), f"{type(crop).__name__}'s fill"
    return TimmCropOrPad(
        lambda pixels: Step(
            "crop_or_pad",
            size=size,
            centered=centered,
            padding_mode=mode,
            fill=pixels.fill(name, fill),
        )
    )


def _erasing(erasing: Any) -> Transform:
    """`num_splits` acts only on batches, and so means nothing for a transform of one image."""
    value = "random" if erasing.per_pixel else "random-color" if erasing.rand_color else 0
    ratio = [math.exp(bound) for bound in erasing.log_aspect_ratio]
    fewest = checks.integer("min_count", erasing.min_count, 0, _MAX_ERASURES)
    most = checks.integer("max_count", erasing.max_count, fewest, _MAX_ERASURES)

    def erase(count: int, p: float) -> Transform:
        return RandomErasing(p, (erasing.min_area / count, erasing.max_area / count), ratio, value)

    if fewest == most == 1:
        return erase(1, erasing.probability)
    by_count = [Compose(erase(count, 1) for _ in range(count)) for count in range(fewest, most + 1)]
    return RandomApply([RandomChoice(by_count)], erasing.probability)


class _Line(NamedTuple):
    """How an operation's amount follows its magnitude."""

    start: float = 0  # The amount at magnitude 0.
    span: float = 0  # Its change from there to magnitude 10.
    low: float = -math.inf
    high: float = math.inf
    either_sign: bool = False
    whole_change: bool = False


# By the name of an AugmentOp's `aug_fn`.
_OPERATIONS = {
    "auto_contrast": Operation.AUTOCONTRAST,
    "equalize": Operation.EQUALIZE,
    "invert": Operation.INVERT,
    "rotate": Operation.ROTATE,
    "posterize": Operation.POSTERIZE,
    "solarize": Operation.SOLARIZE,
    "solarize_add": Operation.SOLARIZE_ADD,
    "color": Operation.COLOR,
    "contrast": Operation.CONTRAST,
    "brightness": Operation.BRIGHTNESS,
    "sharpness": Operation.SHARPNESS,
    "shear_x": Operation.SHEAR_X,
    "shear_y": Operation.SHEAR_Y,
    "translate_x_abs": Operation.TRANSLATE_X,
    "translate_y_abs": Operation.TRANSLATE_Y,
    "translate_x_rel": Operation.TRANSLATE_X_SHARE,
    "translate_y_rel": Operation.TRANSLATE_Y_SHARE,
}


def _lines(operation: Operation, hparams: dict[str, Any]) -> dict[str | None, _Line]:
    """The lines that `operation` may follow, by the name of an AugmentOp's `level_fn`."""
    match operation:
        case Operation.ROTATE:
            return {"_rotate_level_to_arg": _Line(0, 30, either_sign=True)}
        case Operation.SHEAR_X | Operation.SHEAR_Y:
            return {"_shear_level_to_arg": _Line(0, 0.3, either_sign=True)}
        case Operation.TRANSLATE_X | Operation.TRANSLATE_Y:
            span = checks.number("translate_const", hparams.get("translate_const"), 0, 1e6)
            return {"_translate_abs_level_to_arg": _Line(0, span, either_sign=True)}
        case Operation.TRANSLATE_X_SHARE | Operation.TRANSLATE_Y_SHARE:
            span = checks.number("translate_pct", hparams.get("translate_pct", 0.45), 0, 100)
            return {"_translate_rel_level_to_arg": _Line(0, span, either_sign=True)}
        case Operation.BRIGHTNESS | Operation.COLOR | Operation.CONTRAST | Operation.SHARPNESS:
            return {
                "_enhance_level_to_arg": _Line(0.1, 1.8),
                "_enhance_increasing_level_to_arg": _Line(1, 0.9, low=0.1, either_sign=True),
            }
        case Operation.POSTERIZE:
            return {
                "_posterize_level_to_arg": _Line(0, 4, 0, 8, whole_change=True),
                "_posterize_increasing_level_to_arg": _Line(4, -4, 0, 8, whole_change=True),
                "_posterize_original_level_to_arg": _Line(4, 4, 0, 8, whole_change=True),
            }
        case Operation.SOLARIZE:
            return {
                "_solarize_level_to_arg": _Line(0, 256, 0, 256, whole_change=True),
                "_solarize_increasing_level_to_arg": _Line(256, -256, 0, 256, whole_change=True),
            }
        case Operation.SOLARIZE_ADD:
            return {"_solarize_add_level_to_arg": _Line(0, 110, 0, 128, whole_change=True)}
        case _:
            return {None: _Line()}


def _function_name(function: object) -> str | None:
    """The bare name of a function of timm's. Any other keeps its module, and so matches none."""
    return None if function is None else _full_name(function).removeprefix(f"{_POLICY_MODULE}.")


def _operation(op: Any) -> TimmPolicy:
    """An AugmentOp: one operation, with its probability and its distribution of magnitudes."""
    if _full_name(type(op)) != f"{_POLICY_MODULE}.AugmentOp":
        raise TypeError(f"its operation {_full_name(op)} is not timm's AugmentOp")
    operation = _OPERATIONS.get(_function_name(op.aug_fn) or "")
    if operation is None:
        raise ValueError(f"the operation {op.name} ({_full_name(op.aug_fn)}) is not supported")
    line = _lines(operation, op.hparams).get(_function_name(op.level_fn))
    if line is None:
        raise ValueError(f"{op.name}'s level_fn, {_full_name(op.level_fn)}, is not supported")
    if set(op.kwargs) != {"fillcolor", "resample"}:
        raise ValueError(f"{op.name}'s kwargs must be fillcolor and resample, not {op.kwargs}")

    probability, deviation = checks.number("prob", op.prob), op.magnitude_std
    magnitude = (
        checks.number("magnitude", op.magnitude),
        deviation if deviation == math.inf else max(checks.number("magnitude_std", deviation), 0),
        checks.number("magnitude_max", op.magnitude_max or 10, 0, 1000),
    )
    filters, fill = ["nearest"], None
    if Operation.SHEAR_X <= operation <= Operation.ROTATE:
        modes = map(warp_filter, _alternatives(op.kwargs["resample"]))
        filters = [arguments.filter_name(mode) for mode in modes]
        fill = arguments.per_channel("img_mean", op.kwargs["fillcolor"])

    def make(pixels: PixelFormat) -> Step:
        # Pillow reads a lone number as a packed colour, not as a level for every channel.
        if fill and not pixels.stored_rules and len(fill) != len(pixels.channel_order):
            raise ValueError(f"timm's img_mean, {fill}, does not suit mode={pixels.mode!r}")
        steps = [
            Step(
                "scaled_operation",
                operation=operation.value,
                filter=name,
                fill=pixels.fill("timm's img_mean", fill) if fill else (0, 0, 0, 0),
                magnitude=magnitude,
                line=(line.start, line.span, line.low, line.high),
                either_sign=line.either_sign,
                whole_change=line.whole_change,
            )
            for name in filters
        ]
        return Step("random_apply", _any_of(steps), probability=probability)

    return TimmPolicy(make)


def _in_turn(steps: list[Step]) -> Step:
    return Step("random_apply", *steps, probability=1)


def _rand_augment(policy: Any) -> Transform:
    ops = [_operation(op) for op in policy.ops]
    count = checks.integer("num_layers", policy.num_layers, 0, MAX_OPS)
    if not ops:
        raise ValueError("it has no operations")
    if policy.choice_weights is None:
        return TimmPolicy(
            lambda pixels: _in_turn([_any_of([op.make(pixels) for op in ops])] * count)
        )

    given = arguments.items("choice_weights", policy.choice_weights, (len(ops),))
    weights = array("d", [checks.number("choice_weights", weight, 0, 1) for weight in given])
    checks.integer("the number of choice_weights", len(weights), 1, _MAX_WEIGHTS)
    # With weights, timm draws no operation twice.
    checks.integer("num_layers", count, 0, sum(weight > 0 for weight in weights))
    return TimmPolicy(
        lambda pixels: Step(
            "distinct_choices",
            *(op.make(pixels) for op in ops),
            weights=weights.tobytes(),
            count=count,
        )
    )


def _auto_augment(policy: Any) -> Transform:
    choices = [[_operation(op) for op in sub_policy] for sub_policy in policy.policy]
    if not choices:
        raise ValueError("its policy is empty")
    return TimmPolicy(
        lambda pixels: _any_of([_in_turn([op.make(pixels) for op in ops]) for ops in choices])
    )


_TRANSLATORS: dict[str, Callable[[Any], Transform]] = {
    "timm.data.transforms.RandomResizedCropAndInterpolation": _resized_crop,
    "timm.data.transforms.ResizeKeepRatio": _resize_keep_ratio,
    "timm.data.transforms.CenterCropOrPad": lambda crop: _crop_or_pad(crop, centered=True),
    "timm.data.transforms.RandomCropOrPad": lambda crop: _crop_or_pad(crop, centered=False),
    "timm.data.transforms.TrimBorder": lambda trim: Pad(
        -checks.integer("border_size", trim.border_size, 0)
    ),
    "timm.data.transforms.MaybeToTensor": lambda _: PillowOnly(
        ToTensor(), "timm's MaybeToTensor would do nothing to the tensor before it: remove it"
    ),
    "timm.data.transforms.MaybePILToTensor": lambda _: AsTensor(),
    "timm.data.random_erasing.RandomErasing": _erasing,
    f"{_POLICY_MODULE}.RandAugment": _rand_augment,
    f"{_POLICY_MODULE}.AutoAugment": _auto_augment,
    f"{_POLICY_MODULE}.AugmentOp": _operation,
}
