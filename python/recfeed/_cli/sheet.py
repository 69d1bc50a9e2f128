"""A contact sheet: square pictures in a grid, with boxes on them and captions below."""

import math

import numpy as np
from numpy.typing import NDArray

from recfeed._cli import font

Pixels = NDArray[np.uint8]
Colour = tuple[int, int, int]

GROUND = 32
_WHITE, _GREY, _BLACK = (255, 255, 255), (160, 160, 160), (0, 0, 0)
_BOX_COLOURS = (
    *((255, 80, 80), (70, 220, 70), (90, 170, 255), (255, 220, 40)),
    *((255, 110, 255), (40, 230, 230), (255, 160, 40), (200, 170, 255)),
)
_GAP = 8
_LEAST_SIDE_FOR_LARGE_TEXT = 160


class Sheet:
    def __init__(self, count: int, side: int) -> None:
        self._side = side
        self._scale = 2 if side >= _LEAST_SIDE_FOR_LARGE_TEXT else 1
        self._line = (font.HEIGHT + 2) * self._scale
        self._cell = side + 2 * self._line + 2 * _GAP, side + _GAP
        self._columns = min(count, math.ceil(math.sqrt(1.5 * count)))
        height = -(-count // self._columns) * self._cell[0] + _GAP
        self.pixels = np.full((height, self._columns * self._cell[1] + _GAP, 3), GROUND, np.uint8)
        self._filled = 0

    def add(
        self, image: Pixels, caption: str, footnote: str, boxes: list[tuple[int, list[float]]]
    ) -> None:
        """Each box is its class, and its left, top, right and bottom in pixels."""
        row, column = divmod(self._filled, self._columns)
        self._filled += 1
        cell = self.pixels[_GAP + row * self._cell[0] :, _GAP + column * self._cell[1] :]
        picture, below = cell[: self._side, : self._side], cell[self._side :, : self._side]
        picture[:] = image
        for label, sides in boxes:
            self._draw_box(picture, label, *sides)
        self._write(below[_GAP // 2 :], caption, _WHITE)
        self._write(below[_GAP // 2 + self._line :], footnote, _GREY)

    def _draw_box(
        self, picture: Pixels, label: int, left: float, top: float, right: float, bottom: float
    ) -> None:
        colour, edge = _BOX_COLOURS[label % len(_BOX_COLOURS)], self._scale
        inside = picture[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
        inside[:edge] = inside[-edge:] = inside[:, :edge] = inside[:, -edge:] = colour
        tag = picture[int(top) :, int(left) :]
        tag[: self._line, : (len(str(label)) * font.PITCH + 1) * edge] = colour
        self._write(tag[edge:, edge:], str(label), _BLACK)

    def _write(self, area: Pixels, text: str, colour: Colour) -> None:
        """At the top left. What does not fit is cut off."""
        ink = font.render(text[: self._side], self._scale)[: area.shape[0], : area.shape[1]]
        area[: ink.shape[0], : ink.shape[1]][ink] = colour
