"""Draws a contact sheet with Pillow."""

import math
import unicodedata

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

GROUND = 32
_WHITE, _GREY, _BLACK = (255, 255, 255), (160, 160, 160), (0, 0, 0)
COLOURS = (
    *((255, 80, 80), (70, 220, 70), (90, 170, 255), (255, 220, 40)),
    *((255, 110, 255), (40, 230, 230), (255, 160, 40), (200, 170, 255)),
)
MOST_PICTURES = 1000
_MOST_PIXELS = 1 << 27
_GAP = 8
_LEAST_SIDE_FOR_LARGE_TEXT = 160


class Sheet:
    """A grid of square pictures, with boxes on them and two lines of text below each."""

    def __init__(self, count: int, side: int, columns: int | None = None) -> None:
        from PIL import ImageFont  # Imported late, so that the other commands start without it.

        font_size, self._edge = (16, 2) if side >= _LEAST_SIDE_FOR_LARGE_TEXT else (10, 1)
        self._font = ImageFont.load_default(font_size)
        self._line_height = font_size + 2 * self._edge
        self._side = side
        self._cell_height = side + 2 * self._line_height + _GAP
        self._columns = columns or min(count, math.ceil(math.sqrt(1.5 * count)))
        height = math.ceil(count / self._columns) * (self._cell_height + _GAP) + _GAP
        self.pixels = np.full((height, self._columns * (side + _GAP) + _GAP, 3), GROUND, np.uint8)
        self._filled = self.pictures = 0

    def add(
        self, image: Pixels, caption: str, footnote: str, boxes: list[tuple[int, list[float]]]
    ) -> None:
        """Each box is its class, and its left, top, right and bottom in pixels."""
        from PIL import Image, ImageDraw

        picture = Image.fromarray(image)
        draw = ImageDraw.Draw(picture)
        for label, (left, top, right, bottom) in boxes:
            colour, text = COLOURS[label % len(COLOURS)], str(label)
            x, y = int(left), int(top)
            last_pixel = max(math.ceil(right) - 1, x), max(math.ceil(bottom) - 1, y)
            draw.rectangle((x, y, *last_pixel), outline=colour, width=self._edge)
            tag_width = self._font.getlength(text) + 2 * self._edge
            draw.rectangle((x, y, x + tag_width, y + self._line_height - 1), fill=colour)
            draw.text((x + self._edge, y), text, _BLACK, self._font)

        # Drawing each cell apart cuts off text that would run into the next.
        cell = Image.new("RGB", (self._side, self._cell_height), (GROUND,) * 3)
        cell.paste(picture)
        draw, y = ImageDraw.Draw(cell), self._side + _GAP // 2
        draw.text((0, y), _drawable(caption[: self._side]), _WHITE, self._font)
        draw.text((0, y + self._line_height), footnote, _GREY, self._font)

        row, column = divmod(self._filled, self._columns)
        x, y = _GAP + column * (self._side + _GAP), _GAP + row * (self._cell_height + _GAP)
        self.pixels[y : y + cell.height, x : x + cell.width] = np.asarray(cell)
        self._filled += 1
        self.pictures += 1

    def skip(self, cells: int) -> None:
        self._filled += cells


def require_room(pictures: int, side: int) -> None:
    if pictures * side**2 > _MOST_PIXELS or pictures > MOST_PICTURES:
        raise ValueError("the sheet would be too large; ask for fewer or smaller pictures")


def _drawable(text: str) -> str:
    """Pillow's default font has little beyond ASCII, so accents go and the rest becomes "?"."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(c if " " <= c <= "~" else "?" for c in letters)
