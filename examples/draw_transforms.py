"""Draws the manual's pictures, by painting two scenes and running recfeed's transforms on them.

To redraw them:

    python examples/draw_transforms.py docs/pictures
"""

import argparse
import io
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import recfeed
from recfeed import transforms as T

WIDTH, HEIGHT = 192, 144
OVERSAMPLING = 4  # Pillow's shapes have jagged edges until they are shrunk.
SIDE = 128
GAP, LINE = 12, 16
FONT = ImageFont.load_default(13)
HOUSE, TREE, BALLOON, IGNORED = 1, 2, 3, 255
TINTS = {HOUSE: "#e6194b", TREE: "#ffe119", BALLOON: "#911eb4", IGNORED: "#dddddd"}


class Tile(NamedTuple):
    caption: str
    image: Image.Image

    @property
    def width(self) -> int:
        return max(self.image.width, round(FONT.getlength(self.caption)))


class Shape(NamedTuple):
    kind: str  # a method of ImageDraw
    points: Sequence[int]
    color: str
    label: int = 0


MEADOW = [
    Shape("rectangle", (0, 0, 192, 144), "#8ccbf0"),
    Shape("rectangle", (0, 34, 192, 144), "#a5d7f3"),
    Shape("rectangle", (0, 58, 192, 144), "#c2e4f4"),
    Shape("ellipse", (10, 8, 40, 38), "#ffd75e"),
    Shape("ellipse", (58, 20, 98, 32), "#fafafa"),
    Shape("ellipse", (68, 13, 88, 29), "#fafafa"),
    Shape("polygon", (60, 100, 112, 52, 134, 74, 152, 62, 200, 100), "#7d93b8"),
    Shape("polygon", (101, 62, 112, 52, 122, 62, 115, 60, 110, 65), "#fafafa"),
    Shape("ellipse", (70, 84, 270, 190), "#8cc46a"),
    Shape("ellipse", (-90, 92, 170, 220), "#62ab55"),
    Shape("polygon", (56, 118, 66, 118, 92, 144, 64, 144), "#e3c992"),
    Shape("rectangle", (74, 60, 81, 78), "#7a4a3a", HOUSE),
    Shape("rectangle", (36, 84, 88, 118), "#f7ecd4", HOUSE),
    Shape("polygon", (30, 85, 62, 58, 94, 85), "#cf4f3c", HOUSE),
    Shape("rectangle", (56, 98, 66, 118), "#2f6690", HOUSE),
    Shape("rectangle", (41, 93, 51, 103), "#f5b942", HOUSE),
    Shape("rectangle", (72, 93, 82, 103), "#f5b942", HOUSE),
    Shape("rectangle", (141, 104, 147, 130), "#7a4a3a", TREE),
    Shape("ellipse", (124, 90, 164, 114), "#2e7d4f", TREE),
    Shape("ellipse", (131, 76, 157, 102), "#2e7d4f", TREE),
    *(Shape("ellipse", (x, y, x + 5, y + 5), "#f0643c", TREE) for x, y in [(133, 99), (145, 86)]),
    Shape("polygon", (135, 32, 157, 32, 148, 46, 144, 46), "#ef7d3c", BALLOON),
    Shape("ellipse", (132, 9, 160, 38), "#ef7d3c", BALLOON),
    Shape("ellipse", (141, 9, 151, 42), "#fde9b8", BALLOON),
    Shape("rectangle", (143, 46, 149, 52), "#7a4a3a", BALLOON),
]
SEA = [
    Shape("rectangle", (0, 0, 192, 144), "#f29e6d"),
    Shape("rectangle", (0, 44, 192, 144), "#f8c184"),
    Shape("ellipse", (124, 66, 168, 110), "#fff1b8"),
    Shape("rectangle", (0, 92, 192, 144), "#27648f"),
    Shape("rectangle", (0, 122, 192, 144), "#1d4f78"),
    Shape("polygon", (84, 22, 84, 96, 46, 96), "#fafafa"),
    Shape("polygon", (88, 38, 88, 96, 116, 96), "#cf4f3c"),
    Shape("polygon", (44, 100, 122, 100, 108, 114, 56, 114), "#4a2f2a"),
]

GEOMETRY = [
    T.Resize((SIDE, SIDE)),
    T.Letterbox(SIDE),
    T.CenterCrop(96),
    T.RandomCrop(96),
    T.RandomResizedCrop(SIDE, scale=(0.2, 0.4)),
    T.RandomHorizontalFlip(1),
    T.RandomVerticalFlip(1),
    T.RandomRotation((20, 20), T.InterpolationMode.BILINEAR),
    T.RandomAffine(0, scale=(0.7, 0.8), shear=(20, 25), interpolation=T.InterpolationMode.BILINEAR),
    T.Pad(24, fill=114),
    T.Pad(24, padding_mode="reflect"),
]
COLOR = [
    T.ColorJitter(0.15, 0.2, 0.4, (0.05, 0.1)),
    T.RandomLighting(1.0),
    T.Grayscale(3),
    T.GaussianBlur(9, 2.0),
    T.RandomAdjustSharpness(6, 1),
    T.RandomInvert(1),
    T.RandomSolarize(192, 1),
    T.RandomPosterize(2, 1),
    T.RandomEqualize(1),
    T.RandomAutocontrast(1),
]
POLICIES = [T.RandAugment(2, 15), T.TrivialAugmentWide(), T.AutoAugment(), T.RandomErasing(1)]
MIXES = [T.MixUp(alpha=4, num_classes=2), T.CutMix(alpha=4, num_classes=2)]
VIEWS = T.Views(
    [
        [
            T.RandomResizedCrop(size, scale),
            T.RandomHorizontalFlip(),
            T.RandomApply([T.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            T.RandomGrayscale(0.2),
            T.RandomApply([T.GaussianBlur(5, (0.1, 1))], 0.5),
        ]
        for size, scale in [(SIDE, (0.4, 1))] * 2 + [(56, (0.05, 0.4))] * 4
    ]
)
DETECTION = [
    T.RandomZoomOut(114, (1.5, 1.5), 1),
    T.RandomIoUCrop(sampler_options=[0.3]),
    T.ScaleJitter((WIDTH, HEIGHT), (0.7, 0.7)),
    T.RandomRotation((20, 20), T.InterpolationMode.BILINEAR, fill=114),
]


def paint(shapes: Sequence[Shape]) -> Image.Image:
    canvas = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING))
    for shape in shapes:
        points = [point * OVERSAMPLING for point in shape.points]
        getattr(ImageDraw.Draw(canvas), shape.kind)(points, shape.color)
    return canvas.reduce(OVERSAMPLING)


def paint_mask(shapes: Sequence[Shape]) -> Image.Image:
    mask = Image.new("L", (WIDTH, HEIGHT))
    for shape in shapes:
        getattr(ImageDraw.Draw(mask), shape.kind)(shape.points, shape.label)
    return mask


def encode(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def write_scenes(path: Path) -> None:
    """The meadow is record 0, with a mask and boxes, and the sea is record 1."""
    mask, classes = paint_mask(MEADOW), [HOUSE, TREE, BALLOON]
    boxes = [Image.fromarray(np.asarray(mask) == label).getbbox() for label in classes]
    fractions = np.array(boxes) / (WIDTH, HEIGHT, WIDTH, HEIGHT)
    objects: dict[str, Any] = {"mask": encode(mask), "image/object/class/label": classes}
    for side, values in zip(("xmin", "ymin", "xmax", "ymax"), fractions.T, strict=True):
        objects[f"image/object/bbox/{side}"] = values
    with recfeed.Writer(path) as writer:
        writer.write(recfeed.pack_example({"image": encode(paint(MEADOW)), "label": 0, **objects}))
        writer.write(recfeed.pack_example({"image": encode(paint(SEA)), "label": 1}))


def load(path: Path, transform: Any, indices: Sequence[int] = (0,), **options: Any) -> Any:
    options |= {"image_key": "image", "indices": indices}
    with recfeed.ImageLoader(path, len(indices), transform, **options) as loader:
        return next(iter(loader))


def to_image(channels: NDArray[Any]) -> Image.Image:
    levels = channels if channels.dtype == np.uint8 else (channels * 255).round().astype(np.uint8)
    return Image.fromarray(levels.transpose(1, 2, 0))


def name(transform: object) -> str:
    mode = getattr(transform, "padding_mode", "constant")
    return type(transform).__name__ + ("" if mode == "constant" else f", {mode}")


def one_draw_each(path: Path, transforms: Sequence[Any]) -> list[list[Tile]]:
    tiles = [Tile("Original", paint(MEADOW))]
    tiles += [Tile(name(step), to_image(load(path, step, seed=1).images[0])) for step in transforms]
    return [tiles[start : start + 4] for start in range(0, len(tiles), 4)]


def recipes(path: Path) -> Iterator[list[Tile]]:
    """Each column is one step, and each row another draw of it."""
    for seed in (1, 3, 4):
        row = []
        for step in [*POLICIES, *MIXES]:
            batch = load(path, [T.CenterCrop(SIDE), T.ToTensor(), step], (0, 1), seed=seed)
            shares = " {:.0%} : {:.0%}".format(*batch.labels[0]) if step in MIXES else ""
            row.append(Tile(name(step) + shares, to_image(batch.images[0])))
        yield row


def views(path: Path) -> Iterator[list[Tile]]:
    batch = load(path, VIEWS, (0, 1), seed=2)
    for row, scene in enumerate([MEADOW, SEA]):
        tiles = (Tile(f"View {i}", to_image(view[row])) for i, view in enumerate(batch.images))
        yield [Tile("Original", paint(scene)), *tiles]


def boxes_and_masks(path: Path) -> list[list[Tile]]:
    features = {"mask": recfeed.ImageFeature(mode="stored", follows="image", fill=IGNORED)}
    pictures, masks = [], []
    for step in [None, *DETECTION]:
        batch = load(path, step, boxes=True, features=features)
        picture = to_image(batch.images[0])
        for box, label in zip(batch.boxes.xyxy, batch.boxes.classes, strict=True):
            ImageDraw.Draw(picture).rectangle(box.tolist(), outline=TINTS[label], width=2)
        pictures.append(Tile(name(step) if step else "Original", picture))
        mask = Image.new("RGB", picture.size, "#303030")
        for label, tint in TINTS.items():
            mask.paste(tint, mask=Image.fromarray(batch["mask"][0, 0] == label))
        masks.append(Tile("Its mask", mask))
    return [pictures, masks]


def lay_out(rows: Sequence[Sequence[Tile]]) -> Image.Image:
    """Tiles keep their size, unless they are larger than the original."""
    for row in rows:
        for tile in row:
            tile.image.thumbnail((WIDTH, HEIGHT), Image.Resampling.BOX)
    widths = [
        max(row[column].width for row in rows if column < len(row)) + GAP
        for column in range(len(rows[0]))
    ]
    heights = [max(tile.image.height for tile in row) + LINE + GAP for row in rows]
    sheet = Image.new("RGB", (sum(widths) + GAP, sum(heights) + GAP), "white")
    for number, row in enumerate(rows):
        for column, tile in enumerate(row):
            left, top = GAP + sum(widths[:column]), GAP + sum(heights[:number])
            ImageDraw.Draw(sheet).text((left, top - 2), tile.caption, "black", FONT)
            sheet.paste(tile.image, (left, top + LINE))
    return sheet


def draw_sheets() -> dict[str, Image.Image]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenes.tfrecord")
        write_scenes(path)
        return {
            "geometry.png": lay_out(one_draw_each(path, GEOMETRY)),
            "color.png": lay_out(one_draw_each(path, COLOR)),
            "recipes.png": lay_out(list(recipes(path))),
            "views.png": lay_out(list(views(path))),
            "boxes-and-masks.png": lay_out(boxes_and_masks(path)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="for the pictures")
    folder = parser.parse_args().folder
    for file_name, sheet in draw_sheets().items():
        sheet.save(folder / file_name, optimize=True)


if __name__ == "__main__":
    main()
