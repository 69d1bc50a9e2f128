"""recfeed preview"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial

import numpy as np

from recfeed._base.errors import FormatError
from recfeed._cli import arguments, contents, output, recipes, sheet, source
from recfeed._cli.contents.parts import Contents
from recfeed._cli.drawing import samples
from recfeed._cli.drawing.strips import Strips
from recfeed._cli.report import Report, counted
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._images.encode import encode_jpeg, encode_png
from recfeed._storage.atomic_file import staged

_JPEG = partial(encode_jpeg, quality=90)
_ENCODERS: dict[str, Callable[[sheet.Pixels], bytes]] = {
    ".png": encode_png,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
}
_USUAL_CLIPS = 8
_USUAL_IMAGES, _USUAL_IMAGES_WITH_VIEWS = 24, 6


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser)
    arguments.add_output(parser, "the picture, named .png or .jpg")
    chosen = parser.add_mutually_exclusive_group().add_argument
    chosen(
        "--count",
        type=arguments.integer(1, sheet.MOST_PICTURES),
        metavar="N",
        help="show this many records, from all over the data (default: what fills a sheet)",
    )
    chosen("--records", type=arguments.integer(0), nargs="+", metavar="N", help="or show these")
    option = parser.add_argument
    option(
        "--size",
        type=arguments.integer(16, 4096),
        default=224,
        metavar="SIDE",
        help="of each picture (default: 224)",
    )
    option(
        "--frames",
        type=arguments.integer(1, 64),
        default=8,
        metavar="N",
        help="of each clip or episode, from its first to its last (default: 8)",
    )
    recipes.add_arguments(parser, "show the pictures after these transforms (default: as stored)")
    option("--train", action="store_const", dest="recipe", const="train", help="--recipe train")
    arguments.add_seed(parser, "the recipe's draws")


def run(options: Namespace, report: Report) -> None:
    """Draw a contact sheet with labels, boxes, masks and frames, as stored or after a recipe."""
    recipes.check(options)
    recipe = recipes.RECIPES.get(options.recipe)
    if options.seed and not (recipe and recipe.random):
        raise ValueError("--seed needs --train or another random recipe; nothing else is random")
    if not (encode := _ENCODERS.get(os.path.splitext(options.output)[1].lower())):
        raise ValueError(f"{options.output} must be named .png or .jpg")
    data = source.open_source(options)
    inputs = output.files_of(data) if isinstance(data, RecordFiles) else iter(data.paths)
    output.claim([options.output], inputs, force=options.force)
    found = contents.survey(data, options)
    if not (found.has_samples or found.pictures):
        reason = (
            "its records are not one encoded image each; recfeed info says what they hold. "
            "Raw pixels whose size is not beside them need --image-shape"
        )
        raise FormatError(reason, data.paths[0])

    in_strips = _needs_strips(found, options)
    positions = _positions(data, found, options, _usual_count(found, options, in_strips))
    if in_strips:
        page = Strips(data, found, options, report).draw(positions)
    else:
        page = samples.draw(data, found, positions, options, report)
    with staged(options.output) as file:
        file.write(encode(page.pixels))
    report.add(
        f"Wrote {options.output}: {counted(page.pictures, 'picture')}.",
        files=[options.output],
        positions=positions,
    )


def _needs_strips(found: Contents, options: Namespace) -> bool:
    """Only ImageLoader has boxes, views and mixing, and it has just one image with its masks."""
    if not (found.has_samples and found.has_main_image):
        return True
    recipe = recipes.RECIPES.get(options.recipe)
    if found.label_kind.boxes or (recipe and not recipe.takes_features):
        return False
    if options.image_key is not None:
        return bool(options.image_key != found.image_key)
    return found.has_further_pictures and any(
        picture.role != ("image" if key == found.image_key else "mask")
        for key, picture in found.pictures.items()
    )


def _usual_count(found: Contents, options: Namespace, in_strips: bool) -> int:
    if not in_strips:
        has_views = options.recipe and recipes.RECIPES[options.recipe].views > 1
        return _USUAL_IMAGES_WITH_VIEWS if has_views else _USUAL_IMAGES
    shown = [
        picture
        for key, picture in found.pictures.items()
        if (key == options.image_key if options.image_key else picture.role != "mask")
    ] or list(found.pictures.values())
    clips = sum(picture.has_frames for picture in shown)
    return max(_USUAL_CLIPS // clips if clips else _USUAL_IMAGES // len(shown), 1)


def _positions(data: RecordSet, found: Contents, options: Namespace, usual: int) -> list[int]:
    if not options.records:
        members = np.delete(np.arange(len(data)), sorted(found.left_out))
        return [int(members[n]) for n in source.spread(len(members), options.count or usual)]
    for position in options.records:
        if position >= len(data) or position in found.left_out:
            raise ValueError(f"record {position} is no image: there are {len(data):,} records")
    return list(options.records)
