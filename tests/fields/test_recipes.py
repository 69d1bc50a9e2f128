"""Recipes that no loader builds yet, and rows made outside a pipeline."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import recfeed
from decoders import decoder
from detection import CLASSES, SIDES, payload
from framing import write
from pictures import encode, noise
from recfeed import transforms as T
from recfeed._fields.boxes import BoxesField, FlawWatch
from recfeed._fields.columns import ColumnField
from recfeed._fields.images import ImageField, StoredImageField
from recfeed._fields.labels import Labelling, LabelsField
from recfeed._fields.recipe import Recipe
from recfeed._fields.stored_boxes import StoredBoxesField
from recfeed._loading.loader import job_of
from recfeed._transforms.plan import compile_plan

PAYLOADS = {"recordio": "image record", "tfrecord": "example"}
IMAGE = encode(noise(8, 8), "PNG")
CROP, OTHER_CROP = T.RandomResizedCrop(24), [T.RandomResizedCrop((16, 20)), T.RandomVerticalFlip()]
SQUARE = [T.Resize((16, 20))]


def image_field(key, transform, size):
    options = {"exif_orientation": False, "max_pixels": 1 << 20, "max_scans": 1}
    return ImageField(
        key, compile_plan(transform, mode="rgb", layout="NCHW", **options), size, None
    )


def loader_of(path, fields):
    """Each batch is the list of the fields' values."""
    loader = recfeed.ImageLoader(path, 4, CROP, image_key="left")
    recipe = Recipe("example", fields, 10)
    job = job_of(loader)
    maker = {"recipe": lambda records: recipe, "batch": lambda values, rows: values}
    job.make(SimpleNamespace(sizes=job.maker.sizes, **maker))
    return loader


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Two JPEGs of one size in each record, so with as many seek points as each other."""
    box = dict(zip(SIDES, [0.25, 0.5, 0.75, 1.0], strict=True)) | {CLASSES: 3}
    pictures = [encode(np.roll(noise(150, 330), i, 1), "JPEG", quality=95) for i in range(8)]
    payloads = [
        recfeed.pack_example({"left": left, "right": right, "label": 0} | box)
        for left, right in zip(pictures[:4], pictures[4:], strict=True)
    ]
    return write(tmp_path_factory.mktemp("pairs"), "tfrecord", payloads)


def test_each_of_two_images_has_its_own_plan_and_boxes_follow_the_one_they_name(pairs):
    left, right = image_field("left", CROP, (24, 24)), image_field("right", SQUARE, (16, 20))
    watch = FlawWatch()
    fields = [left, right, BoxesField(left, 0, watch), BoxesField(right, 0, watch)]
    [(lefts, rights, left_boxes, right_boxes)] = loader_of(pairs, fields)
    [left_alone] = recfeed.ImageLoader(pairs, 4, CROP, image_key="left", boxes=True)
    [right_alone] = recfeed.ImageLoader(pairs, 4, SQUARE, image_key="right")
    assert np.array_equal(lefts, left_alone.images)
    assert np.array_equal(rights, right_alone.images)
    assert np.array_equal(left_boxes.xyxy, left_alone.boxes.xyxy)
    assert right_boxes.xyxy.tolist() == [[5, 8, 15, 16]] * 4


def test_a_second_image_has_draws_of_its_own_and_may_be_of_another_size(pairs):
    fields = [image_field("left", CROP, (24, 24)), image_field("left", CROP, (1, 1))]
    [(first, second)] = loader_of(pairs, fields)
    assert first.shape == second.shape
    assert not any(map(np.array_equal, first, second))


@decoder("own")
def test_each_image_of_a_record_has_its_own_seek_points(pairs):
    fields = [image_field("left", CROP, (24, 24)), image_field("right", OTHER_CROP, (16, 20))]
    one, two = loader_of(pairs, fields[:1]), loader_of(pairs, fields)
    for epoch in range(6):
        fresh = loader_of(pairs, fields)
        fresh.set_epoch(epoch)
        [_], [found], [expected] = one, two, fresh
        assert all(map(np.array_equal, found, expected))
    assert job_of(two).seek_points.store.used == 2 * job_of(one).seek_points.store.used > 4 * 10 * 8


@pytest.mark.parametrize("format", PAYLOADS)
def test_a_row_has_the_image_and_the_boxes_as_stored(format):
    objects = [[3, 0.25, 0.5, 0.75, 1.5], [0, 0.5, 0.5, 0.5, 0.5]]
    recipe = Recipe(PAYLOADS[format], [StoredImageField("image/encoded"), StoredBoxesField()], 10)
    (image, _), boxes = recipe.make_row(payload(format, IMAGE, objects))
    assert (image, boxes.tolist()) == (IMAGE, objects)


@pytest.mark.parametrize("format", PAYLOADS)
def test_a_row_is_refused_in_the_words_of_a_loader(tmp_path, format):
    good, bad = (payload(format, IMAGE, [[3, 0, 0, 1, bottom]]) for bottom in (1, np.inf))
    with pytest.raises(recfeed.SchemaError) as loaded:
        list(recfeed.ImageLoader(write(tmp_path, format, [good, bad]), 2, boxes=True))
    with pytest.raises(recfeed.SchemaError) as made:
        Recipe(PAYLOADS[format], [StoredBoxesField()], 10).make_row(bad)
    assert made.value.reason == loaded.value.reason


@pytest.mark.parametrize(
    ("stored", "padded"), [([2**40, 1, 5], [2**40, 1]), ([0.5], [0.5, -1]), ([], [-1, -1])]
)
def test_a_row_has_labels_as_a_loader_gives_them(stored, padded):
    labels = LabelsField("y", Labelling(np.dtype("f8"), 2, -1), any_width=True)
    recipe = Recipe("example", [labels], 10)
    row = recipe.make_row(recfeed.pack_example({"y": stored} if stored else {"x": 1}))
    assert [values.tolist() for values in row] == [padded]


def test_threads_make_rows_from_one_recipe():
    recipe = Recipe("image file", [StoredImageField()], 0)
    payloads = [bytes([size % 256]) * size for size in range(1000)]
    with ThreadPoolExecutor(4) as pool:
        assert [image for [(image, _)] in pool.map(recipe.make_row, payloads)] == payloads


def test_a_field_that_the_payload_cannot_give_is_refused():
    with pytest.raises(recfeed.SchemaError, match='"image record" cannot give the field "column"'):
        Recipe("image record", [ColumnField("x", recfeed.Feature("int64"))], 0)
