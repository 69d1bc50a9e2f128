"""Draws what ImageLoader gives: each image with its label, boxes and masks."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from recfeed import transforms as T
from recfeed._base.errors import Error
from recfeed._base.log import logger
from recfeed._cli import checking, labels, loading, recipes, sheet, source
from recfeed._cli.census import Census
from recfeed._cli.contents.parts import Contents
from recfeed._cli.drawing import painting
from recfeed._cli.report import Report
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._fields.image_feature import ImageFeature
from recfeed._fields.schema import Ragged
from recfeed._loading.image_batch import ImageBatch

_BATCH_SIZE = 8


def draw(
    data: RecordSet, found: Contents, positions: list[int], options: Namespace, report: Report
) -> sheet.Sheet:
    recipe = recipes.RECIPES.get(options.recipe)
    views, side = recipe.views if recipe else 1, options.size
    sheet.require_room(len(positions) * views, side)
    page = sheet.Sheet(len(positions) * views, side, columns=views if views > 1 else None)
    classes = source.classes_to_show(data, found.classes)
    describe = _shares if recipe and recipe.mixes else _labels
    transform = (
        recipes.transform_for(options.recipe, data, found, options)
        if recipe
        else T.Letterbox(side, sheet.GROUND)
    )
    runs: list[tuple[dict[str, ImageFeature], list[int]]] = [({}, positions)]
    if found.has_further_pictures and (recipe is None or recipe.takes_features):
        runs = list(_runs_with_the_same_masks(data, found, positions))
    errors = []
    for masks, run in runs:
        with loading.image_loader(
            data,
            found,
            options,
            batch_size=1 if masks else _BATCH_SIZE,  # The masks of a batch must be of one type.
            layout="NHWC",
            indices=run,
            seed=options.seed,
            on_error="mask",
            transform=transform,
            features=masks or None,
        ) as loader:
            for batch in loader:
                for row, position in enumerate(batch.indices):
                    caption = describe(batch, row, classes) if batch.valid[row] else "damaged"
                    for view in batch.images if views > 1 else [batch.images]:
                        pixels = _with_masks(recipes.as_bytes(view[row]), batch)
                        page.add(pixels, caption, f"#{position}", _boxes(batch, row))
            errors += loader.errors
    for error in checking.explained(errors, data, found, options):
        report.fault(error)
    return page


def _runs_with_the_same_masks(
    data: RecordSet, found: Contents, positions: list[int]
) -> Iterator[tuple[dict[str, ImageFeature], list[int]]]:
    """A loader wants its features in every record, but a mask may be missing from some."""
    masks = (_masks_of(record, found) for record in source.records(data, positions))
    for same, run in groupby(zip(masks, positions, strict=True), key=lambda pair: pair[0]):
        yield same, [position for _, position in run]


def _masks_of(record: Record | Error, found: Contents) -> dict[str, ImageFeature]:
    census, masks = Census.of(found, [record]), {}
    if not census.frames.get(found.image_key or ""):
        return {}
    for key, picture in found.pictures.items():
        if picture.role != "mask" or key == found.image_key or not any(census.frames[key]):
            continue
        if (leader := census.leader_of(key)) is None:
            logger.warning("%r is not drawn where it has other proportions than the image", key)
        elif leader == found.image_key:
            frames: Any = "all" if picture.has_frames else None
            masks[key] = ImageFeature(
                mode="stored", follows=leader, frames=frames, shape=picture.shape
            )
    return masks


def _with_masks(pixels: sheet.Pixels, batch: ImageBatch) -> sheet.Pixels:
    """A batch with masks has one row."""
    for masks in (batch.features or {}).values():
        pixels = painting.overlay(pixels, masks.values if isinstance(masks, Ragged) else masks[0])
    return pixels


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
