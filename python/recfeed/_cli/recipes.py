"""The named lists of transforms that `preview` draws and `bench` times."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed import transforms as T
from recfeed._cli import arguments, source
from recfeed._cli.contents.parts import Contents
from recfeed._datasets.record_set import RecordSet

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
_NORMALIZE = T.Normalize(_MEAN, _STD)
_USUAL_CLASSES = 1000
_SMALL_VIEWS = 8
_CROPPING_STEPS = 2  # Each recipe of one view starts with two steps that only move pixels.


class NamedRecipe(NamedTuple):
    """A way to prepare images that is common enough to have a name."""

    summary: str  # A template, which takes the side of the output.
    transform: Callable[[int], list[object]]  # Makes the list for an output of that side.
    random: bool = True
    mixes: bool = False
    views: int = 1

    @property
    def takes_features(self) -> bool:
        """Whether masks can follow it, and frames go through it."""
        return not self.mixes and self.views == 1


def _train(side: int) -> list[object]:
    return [T.RandomResizedCrop(side), T.RandomHorizontalFlip()]


def _evaluate(side: int) -> list[object]:
    return [T.Resize(round(side * 256 / 224)), T.CenterCrop(side), _NORMALIZE]


def _modern(side: int) -> list[object]:
    return [*_train(side), T.RandAugment(2, 9), _NORMALIZE, T.RandomErasing(0.25)]


def _views(side: int) -> list[object]:
    def view(side: int, scale: tuple[float, float], blur: float, *last: object) -> list[object]:
        return [
            T.RandomResizedCrop(side, scale),
            T.RandomHorizontalFlip(),
            T.RandomApply([T.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            T.RandomGrayscale(0.2),
            T.RandomApply([T.GaussianBlur(9)], blur),
            *last,
            _NORMALIZE,
        ]

    large = [view(side, (0.4, 1), 1), view(side, (0.4, 1), 0.1, T.RandomSolarize(128, 0.2))]
    small = view(max(round(side * 96 / 224), 1), (0.05, 0.4), 0.5)
    return [T.Views(large + [small] * _SMALL_VIEWS)]


RECIPES = {
    "train": NamedRecipe("crop to {} and flip", _train),
    "eval": NamedRecipe("resize, crop the centre to {} and normalize", _evaluate, random=False),
    "modern": NamedRecipe("crop to {}, flip, RandAugment, normalize and erase", _modern),
    "mix": NamedRecipe(
        "crop to {}, flip, RandAugment, normalize, erase and mix", _modern, mixes=True
    ),
    "views": NamedRecipe("make DINO's ten views, of up to {}", _views, views=2 + _SMALL_VIEWS),
}


def add_arguments(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--recipe", choices=list(RECIPES), help=help)
    parser.add_argument(
        "--num-classes",
        type=arguments.integer(1, 1 << 24),
        metavar="N",
        help=f"for --recipe mix (default: as many as have names, or {_USUAL_CLASSES})",
    )


def check(options: Namespace) -> None:
    if options.num_classes and not (options.recipe and RECIPES[options.recipe].mixes):
        raise ValueError("--num-classes needs --recipe mix")


def transform_for(
    name: str, data: RecordSet, contents: Contents, options: Namespace
) -> list[object]:
    recipe, kind = RECIPES[name], contents.label_kind
    if kind.boxes and not recipe.takes_features:
        raise ValueError(f"--recipe {name} cannot be used on data with boxes")
    transform = recipe.transform(options.size)
    if not recipe.mixes:
        return transform
    if not kind.whole or kind.widths - {1}:
        raise ValueError(f"--recipe {name} needs one class for each image")
    classes = (
        options.num_classes
        or len(source.classes_to_show(data, contents.classes) or ())
        or _USUAL_CLASSES
    )
    mixes = [T.MixUp(alpha=0.8, num_classes=classes), T.CutMix(num_classes=classes)]
    return [*transform, T.RandomChoice(mixes)]


def for_features(name: str, side: int) -> tuple[list[object], list[object]]:
    """The transforms of an ImageFeature: for photographs, and for values that keep their levels."""
    recipe = RECIPES[name]
    if not recipe.takes_features:
        raise ValueError(f"--recipe {name} needs records that are one image each")
    transform = recipe.transform(side)
    return transform, transform[:_CROPPING_STEPS]


def as_bytes(image: NDArray[Any]) -> NDArray[np.uint8]:
    """Undoes a recipe's normalizing, on height x width x RGB."""
    if image.dtype != np.uint8:
        image = np.rint((image * _STD + _MEAN) * 255).clip(0, 255)
    return image.astype(np.uint8)
