"""Draws the pictures of a record side by side: its single images, and some frames of each clip."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from recfeed import transforms as T
from recfeed._base.errors import Error, Place, placed
from recfeed._cli import labels, recipes, sheet, source
from recfeed._cli.census import Census, strings_in
from recfeed._cli.checking import for_each_image
from recfeed._cli.contents.parts import STEPS, Contents, Origin, Parts
from recfeed._cli.decoding import Decoder
from recfeed._cli.drawing import painting
from recfeed._cli.report import Report
from recfeed._datasets.options import MAX_NESTING
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._fields.image_feature import ImageFeature, compile_with_defaults
from recfeed._fields.recipe import Recipe
from recfeed._fields.schema_fields import fields_of
from recfeed._native import derive_key
from recfeed._writing.payloads import pack_example

_USUAL_COLUMNS, _MOST_SINGLES = 6, 8


class _Cell(NamedTuple):
    """One picture, and the strings that it takes: its own, its leader's and its masks'."""

    place: Place
    shown: Origin | None  # None for a damaged record.
    caption: str = ""
    strings: tuple[tuple[Origin, bytes], ...] = ()
    leader: str | None = None  # The feature whose geometry the others repeat.


class Strips:
    """Cuts the frames to show out of the records, so that no others are decoded or kept."""

    def __init__(
        self, data: RecordSet, contents: Contents, options: Namespace, report: Report
    ) -> None:
        self._data, self._contents, self._options, self._report = data, contents, options, report
        self._pictures, self._decoder = contents.pictures, Decoder(options)
        self._classes = source.classes_to_show(data, contents.classes)
        shared = commonprefix(list(self._pictures))  # noqa: RUF071
        self._folder = shared.rpartition("/")[0] + "/"  # Captions have no room for it.
        self._transforms: tuple[object, object] = (  # For photographs, and for stored values.
            recipes.for_features(options.recipe, options.size)
            if options.recipe
            else (T.Letterbox(options.size, sheet.GROUND), T.Letterbox(options.size, 0))
        )
        self._compile = partial(
            compile_with_defaults, max_pixels=options.max_pixels, max_scans=options.max_scans
        )

    def draw(self, positions: list[int]) -> sheet.Sheet:
        strips: list[list[_Cell]] = []
        for position, record in zip(positions, source.records(self._data, positions), strict=True):
            strips += self._strips_of(position, record)
            sheet.require_room(sum(map(len, strips)), self._options.size)
        width = max(map(len, strips))
        across = min(max(_USUAL_COLUMNS // width, 1), len(strips))
        sheet.require_room(width * len(strips), self._options.size)
        page = sheet.Sheet(width * len(strips), self._options.size, width * across)
        for strip in strips:
            for cell in strip:
                self._add(cell, page)
            page.skip(width - len(strip))
        return page

    def _strips_of(self, position: int, record: Record | Error) -> list[list[_Cell]]:
        damaged = [[_Cell((None, position, None), None, "damaged")]]
        if isinstance(record, Error):
            self._report.fault(record)
            return damaged
        try:
            parts = self._contents.parts(record)
        except Error as error:
            self._report.fault(placed(error, *record.place))
            return damaged
        census = Census(self._contents)
        census.add(parts)
        leaders = {key: census.leader_of(key) for key in self._pictures if any(census.frames[key])}
        singles: list[_Cell] = []
        clips = []
        for key, picture in self._pictures.items():
            is_overlay = picture.role == "mask" and leaders.get(key) is not None
            named = self._options.image_key
            if key == named or not (is_overlay or named):
                cells = list(self._cells(record.place, parts, key, leaders))
                if picture.has_frames:
                    clips.append(cells)
                else:
                    singles += cells
        rows = [singles[at : at + _MOST_SINGLES] for at in range(0, len(singles), _MOST_SINGLES)]
        return [*rows, *filter(None, clips)] or [[_Cell(record.place, None, "no image")]]

    def _cells(
        self, place: Place, parts: Parts, key: str, leaders: dict[str, str | None]
    ) -> Iterator[_Cell]:
        leader = leaders.get(key)
        masks = [k for k in leaders if leaders[k] == key and self._pictures[k].role == "mask"]
        strings = {k: strings_in(parts, k) for k in (key, leader or key, *masks)}
        present = [number for number, string in enumerate(strings[key]) if string]
        caption = key.removeprefix(self._folder)
        if len(parts.labels) == 1:
            title = labels.title(parts.labels[0], self._classes)
            caption = title if len(self._pictures) - len(masks) == 1 else f"{caption}: {title}"
        count = min(len(present), self._options.frames)
        for frame in (present[round(at)] for at in np.linspace(0, len(present) - 1, count)):
            own = self._at_frame(strings, key, frame)
            yield _Cell(place, own[0][0], caption, own, leader or key)

    def _at_frame(
        self, strings: dict[str, list[bytes]], shown: str, frame: int
    ) -> tuple[tuple[Origin, bytes], ...]:
        """A single image goes with every frame, and all its masks go with a single image."""
        found = []
        for key, its in strings.items():
            if not self._pictures[key].has_frames:
                found.append((Origin(key, None), its[frame if key == shown else 0]))
            elif self._pictures[shown].has_frames:
                number = min(frame, len(its) - 1)  # As `frames=` repeats the last.
                found.append((Origin(key, number), its[number]))
            else:
                found += [(Origin(key, number), string) for number, string in enumerate(its)]
        return tuple(found)

    def _add(self, cell: _Cell, page: sheet.Sheet) -> None:
        caption, footnote = cell.caption, f"#{cell.place[1]}"
        pixels = np.zeros((self._options.size, self._options.size, 3), np.uint8)
        if cell.shown:
            if cell.shown.frame is not None:
                word = "step" if cell.shown.key.startswith(STEPS) else "frame"
                footnote += f", {word} {cell.shown.frame}"
            try:
                pixels = self._paint(cell.shown.key, self._decode(cell))
            except Error as error:
                self._report.fault(placed(error, *cell.place))
                caption = "damaged"
        page.add(pixels, caption, footnote, [])

    def _decode(self, cell: _Cell) -> dict[str, Any]:
        strings: dict[str, list[bytes]] = {}
        for origin, string in cell.strings:
            # The engine would number the frames of the cell, and not those of the record.
            for_each_image(
                self._decoder.check, [string], self._pictures[origin.key].shape, [origin]
            )
            strings.setdefault(origin.key, []).append(string)
        schema = {}
        for key, its in strings.items():
            picture, leads = self._pictures[key], key == cell.leader
            schema[key] = ImageFeature(
                self._transforms[picture.role != "image"] if leads else None,
                mode="rgb" if picture.role == "image" else "stored",
                follows=None if leads else cell.leader,
                frames="all" if len(its) > 1 else None,
                shape=picture.shape,
            )
        recipe = Recipe("example", fields_of(schema, compile=self._compile), MAX_NESTING)
        draw = derive_key(self._options.seed, cell.place[1])  # One for all the record's frames.
        return dict(zip(schema, recipe.make_row(pack_example(strings), key=draw), strict=True))

    def _paint(self, key: str, decoded: dict[str, Any]) -> sheet.Pixels:
        own, role = decoded.pop(key), self._pictures[key].role
        if role == "mask":
            return painting.alone(own)
        if role == "values":  # TFDS keeps a float32 in the four channels of a PNG.
            are_floats = bool(self._contents.declared) and len(own) == 4 and own.dtype == np.uint8
            return painting.stretched(own, are_float_bytes=are_floats)
        pixels = recipes.as_bytes(own.transpose(1, 2, 0))
        for masks in decoded.values():
            pixels = painting.overlay(pixels, masks)
        return pixels
