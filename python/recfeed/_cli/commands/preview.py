"""recfeed preview"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial

import numpy as np

from recfeed import transforms as T
from recfeed._base.errors import FormatError
from recfeed._cli import (
    arguments,
    checking,
    contents,
    labels,
    loading,
    output,
    recipes,
    sheet,
    source,
)
from recfeed._cli.report import Report, counted
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._images.encode import encode_jpeg, encode_png
from recfeed._loading.image_batch import ImageBatch
from recfeed._storage.atomic_file import staged

_JPEG = partial(encode_jpeg, quality=90)
_ENCODERS: dict[str, Callable[[sheet.Pixels], bytes]] = {
    ".png": encode_png,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
}
_MOST_IMAGES = 1000
_MOST_PIXELS = 1 << 27
_BATCH_SIZE = 8
_USUAL_IMAGES, _USUAL_IMAGES_WITH_VIEWS = 24, 6


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser)
    arguments.add_output(parser, "the picture, named .png or .jpg")
    chosen = parser.add_mutually_exclusive_group().add_argument
    chosen(
        "--count",
        type=arguments.integer(1, _MOST_IMAGES),
        metavar="N",
        help="show this many, from all over the data (default: 24, or 6 with views)",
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
    recipes.add_arguments(parser, "show the pictures after these transforms (default: as stored)")
    option("--train", action="store_const", dest="recipe", const="train", help="--recipe train")
    arguments.add_seed(parser, "the recipe's draws")


def run(options: Namespace, report: Report) -> None:
    """Draw a contact sheet with labels and boxes, as stored or as training would see it."""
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
    if not found.has_samples:
        reason = (
            "its records are not one encoded image each; recfeed info says what they hold. "
            "Raw pixels whose size is not beside them need --image-shape"
        )
        raise FormatError(reason, data.paths[0])

    views, side = recipe.views if recipe else 1, options.size
    positions = _positions(data, found, options, views)
    pictures = len(positions) * views
    if pictures * side**2 > _MOST_PIXELS or pictures > _MOST_IMAGES:
        raise ValueError("the sheet would be too large; ask for fewer or smaller pictures")
    page = sheet.Sheet(pictures, side, columns=views if views > 1 else None)
    classes = source.classes_to_show(data)
    describe = _shares if recipe and recipe.mixes else _labels
    transform = (
        recipes.transform_for(options.recipe, data, found, options)
        if recipe
        else T.Letterbox(side, sheet.GROUND)
    )
    with loading.image_loader(
        data,
        found,
        options,
        batch_size=_BATCH_SIZE,
        layout="NHWC",
        indices=positions,
        seed=options.seed,
        on_error="mask",
        transform=transform,
    ) as loader:
        for batch in loader:
            for row, position in enumerate(batch.indices):
                caption = describe(batch, row, classes) if batch.valid[row] else "damaged"
                for view in batch.images if views > 1 else [batch.images]:
                    page.add(
                        recipes.as_bytes(view[row]), caption, f"#{position}", _boxes(batch, row)
                    )
        for error in checking.explained(loader.errors, data, found, options):
            report.fault(error)
    with staged(options.output) as file:
        file.write(encode(page.pixels))
    report.add(
        f"Wrote {options.output}: {counted(pictures, 'picture')}.",
        files=[options.output],
        positions=positions,
    )


def _positions(
    data: RecordSet, found: contents.Contents, options: Namespace, views: int
) -> list[int]:
    if not options.records:
        members = np.delete(np.arange(len(data)), sorted(found.left_out))
        count = options.count or (_USUAL_IMAGES if views == 1 else _USUAL_IMAGES_WITH_VIEWS)
        return [int(members[number]) for number in source.spread(len(members), count)]
    for position in options.records:
        if position >= len(data) or position in found.left_out:
            raise ValueError(f"record {position} is no image: there are {len(data):,} records")
    return list(options.records)


def _shares(batch: ImageBatch, row: int, classes: list[str] | None) -> str:
    """The classes of a mixed picture, the greater share first."""
    assert batch.labels is not None
    shares = batch.labels[row]
    present = sorted(np.flatnonzero(shares).tolist(), key=lambda label: -shares[label])
    return ", ".join(f"{labels.title(label, classes)} ({shares[label]:.0%})" for label in present)


def _labels(batch: ImageBatch, row: int, classes: list[str] | None) -> str:
    values = [] if batch.labels is None else np.ravel(batch.labels[row]).tolist()
    values = [value for value in values if not np.isnan(value)]
    return ", ".join(labels.title(value, classes if len(values) == 1 else None) for value in values)


def _boxes(batch: ImageBatch, row: int) -> list[tuple[int, list[float]]]:
    if batch.boxes is None:
        return []
    xyxy, classes, offsets = batch.boxes
    own = slice(offsets[row], offsets[row + 1])
    return list(zip(classes[own].tolist(), xyxy[own].tolist(), strict=True))
