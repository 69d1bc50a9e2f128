"""Warps, negative padding, Lanczos and the detection transforms, against Pillow and NumPy."""

import numpy as np
import pytest
from PIL import Image

import recfeed
from detection import payload
from framing import write
from pictures import apply, distance, encode, noise, plan, scene
from recfeed import transforms as T
from recfeed._transforms.affine import RandomAffine, RandomRotation
from recfeed._transforms.detection import RandomIoUCrop, RandomZoomOut, ScaleJitter

FILL = (9, 130, 250)
FILTERS = [Image.NEAREST, Image.BILINEAR, Image.BICUBIC]


def load(tmp_path, transform, objects, picture=None, count=64, **options):
    """One batch, made of `count` copies of a record."""
    record = payload("tfrecord", encode(noise(60, 80) if picture is None else picture), objects)
    path = write(tmp_path, "tfrecord", [record] * count)
    options = {"boxes": True, "layout": "NHWC"} | options
    with recfeed.ImageLoader(path, count, transform, **options) as loader:
        (batch,) = loader
    return batch


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("options", [{}, {"expand": True}, {"center": (7, 30.5), "expand": True}])
@pytest.mark.parametrize("size", [(1, 1), (3, 50), (61, 94)])
def test_rotation_is_pillows(size, options, filter):
    picture = noise(*size)
    for angle in (0, 13.7, -101, 90, 180, 630):
        expected = Image.fromarray(picture).rotate(angle, filter, fillcolor=FILL, **options)
        rotation = RandomRotation((angle, angle), filter, fill=FILL, **options)
        errors = distance(apply(rotation, picture), expected)
        assert errors.max() <= {Image.NEAREST: 0, Image.BILINEAR: 2, Image.BICUBIC: 4}[filter]


@pytest.mark.parametrize("filter", FILTERS)
def test_a_crop_or_a_flip_does_not_change_a_warp(filter):
    picture = noise(90, 120)
    warp = RandomAffine((20, 20), None, (1.3, 1.3), (5, 5, 8, 8), filter)
    whole = apply(warp, picture[::-1])
    part = apply([T.RandomVerticalFlip(1), warp, T.CenterCrop(20)], picture)
    assert np.array_equal(part, whole[35:55, 50:70])


def test_a_shear_of_a_right_angle_leaves_one_row_at_most():
    pixels = apply(RandomAffine(0, shear=(90, 90), fill=FILL), noise(31, 40))
    assert (np.delete(pixels, 15, axis=0) == FILL).all()


def test_shifts_are_whole_pixels_within_their_bounds():
    picture = np.zeros((21, 41, 3), np.uint8)
    picture[10, 20] = 255
    shift, file = plan(RandomAffine(0, (0.05, 0.05), interpolation="bicubic")), encode(picture)
    places = {tuple(*np.argwhere(shift.render(file, key)[..., 0])) for key in range(300)}
    assert places == {(y, x) for y in range(9, 12) for x in range(18, 23)}


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_negative_padding_crops_before_it_pads(mode):
    picture = noise(9, 12)
    expected = np.pad(picture[:-6, 8:], ((5, 0), (0, 7), (0, 0)), mode)
    assert np.array_equal(apply(T.Pad((-8, 5, 7, -6), 0, mode), picture), expected)
    crop = T.RandomCrop((8, 11), (-8, 5, 7, -6), padding_mode=mode)
    assert np.array_equal(apply(crop, picture), expected)


def test_negative_padding_must_leave_something():
    with pytest.raises(recfeed.SchemaError, match="leaves nothing"):
        apply(T.Pad(-5), noise(10, 30))


@pytest.mark.parametrize("size", [(7, 150), (63, 32), (200, 131)])
def test_lanczos_is_pillows(size):
    picture = noise(63, 95) // 2 + 64
    expected = Image.fromarray(picture).resize(size[::-1], Image.LANCZOS)
    assert distance(apply(T.Resize(size, "lanczos"), picture), expected).max() <= 2


@pytest.mark.parametrize("filter", [*FILTERS, Image.LANCZOS])
@pytest.mark.parametrize("size", [(23, 31), (400, 300)])
def test_skipping_the_canvas_changes_no_pixel(size, filter):
    first = [RandomZoomOut(FILL, (3, 6), 1), T.RandomCrop(80), T.RandomHorizontalFlip()]
    picture, resize = noise(30, 40), T.Resize(size, filter)
    for key in range(8):
        expected = apply(resize, apply(first, picture, key))
        assert np.array_equal(apply([*first, resize], picture, key), expected)


def test_the_canvas_is_not_made_at_full_size(tmp_path):
    transform = [RandomZoomOut(FILL, (100, 100), 1), T.RandomHorizontalFlip(), T.Resize((600, 600))]
    batch = load(tmp_path, transform, [(1, 0, 0, 1, 1)], scene(300, 300), 2, memory_limit="100MiB")
    assert np.allclose(batch.boxes.xyxy[:, 2:] - batch.boxes.xyxy[:, :2], 6, atol=1e-3)


@pytest.mark.parametrize(
    "recipe",
    [
        [RandomZoomOut(), RandomIoUCrop(), T.RandomHorizontalFlip(), T.Resize((96, 96))],
        [ScaleJitter((96, 96), (0.5, 1.5)), T.RandomCrop(96, pad_if_needed=True)],
        [RandomAffine(15, (0.1, 0.1), (0.5, 0.9), 5), RandomRotation(0), T.Resize((96, 96))],
    ],
)
def test_boxes_stay_on_their_objects(tmp_path, recipe):
    picture = np.zeros((60, 80, 3), np.uint8)
    picture[15:45, 20:60] = 255
    batch = load(tmp_path, recipe, [(1, 0.25, 0.25, 0.75, 0.75)], picture)
    assert len(batch.boxes.xyxy) == 64
    for image, box in zip(batch.images, batch.boxes.xyxy, strict=True):
        rows, columns = np.nonzero(image[..., 0] > 127)
        seen = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert np.allclose(box, seen, atol=2.5)


def test_iou_crop_meets_its_threshold_on_the_boxes_as_they_stand(tmp_path):
    recipe = [T.RandomHorizontalFlip(1), RandomIoUCrop(sampler_options=[0.6]), T.Resize((10, 10))]
    xyxy = load(tmp_path, recipe, [(1, 0, 0, 0.5, 0.7)]).boxes.xyxy
    assert len(xyxy) == 64
    assert (np.prod(xyxy[:, 2:] - xyxy[:, :2], axis=1) >= 59.99).all()


def test_iou_crop_drops_a_box_whose_centre_is_outside(tmp_path):
    recipe = [RandomIoUCrop(0.3, 0.3, sampler_options=[0.5]), T.Resize((10, 10))]
    batch = load(tmp_path, recipe, [(1, 0, 0, 1, 1), (2, 0, 0, 0.3, 0.3)])
    assert batch.boxes.classes.tolist() == [2] * 64


@pytest.mark.filterwarnings("ignore:.*box")
@pytest.mark.parametrize("objects", [[], [(1, 0, 0, 0.01, 0.01)]])
def test_iou_crop_ends_when_no_crop_will_do(tmp_path, objects):
    batch = load(tmp_path, [RandomIoUCrop(sampler_options=[0.9]), T.Resize((60, 80))], objects)
    assert (batch.images == batch.images[0]).all()


@pytest.mark.parametrize(
    "crop",
    [RandomIoUCrop(), T.RandomApply([RandomIoUCrop()]), T.RandomChoice([[], RandomIoUCrop()])],
)
def test_iou_crop_without_boxes_is_refused_before_on_error_can_hide_it(tmp_path, crop):
    path = write(tmp_path, "tfrecord", [payload("tfrecord", encode(noise(60, 80)), [])])
    for make in (
        lambda: recfeed.ImageLoader(path, 1, crop, on_error="skip"),
        lambda: recfeed.ImageLoader(path, 1, T.Views([[], crop])),
        lambda: recfeed.ImageFeature(crop),
    ):
        with pytest.raises(recfeed.SchemaError, match=r"RandomIoUCrop .* boxes=True"):
            make()


def test_an_iou_crop_that_is_never_drawn_needs_no_boxes(tmp_path):
    never = [T.RandomApply([RandomIoUCrop()], 0), T.RandomChoice([[], RandomIoUCrop()], [1, 0])]
    assert (load(tmp_path, never, [], boxes=False).images == noise(60, 80)).all()


def test_scale_jitter_takes_width_then_height():
    assert apply(ScaleJitter((40, 90), (1.5, 1.5)), noise(10, 20)).shape == (30, 60, 3)


@pytest.mark.parametrize(
    "transform",
    [
        RandomRotation(10, "bilinear", True, (1, 2), FILL),
        RandomAffine(10, (0.1, 0.2), (1, 2), 5),
        RandomIoUCrop(),
        RandomZoomOut(),
        ScaleJitter((8, 9)),
    ],
)
def test_reprs_evaluate_back(transform):
    assert eval(repr(transform), globals() | vars(T)) == transform


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: RandomRotation(-1), ValueError, "degrees"),
        (lambda: RandomRotation(5, "lanczos"), ValueError, "lanczos"),
        (lambda: RandomRotation(5, fill={"others": 0}), TypeError, "fill .* dict"),
        (lambda: RandomAffine(5, translate=(0, 2)), ValueError, "translate"),
        (lambda: RandomAffine(5, scale=(0, 1)), ValueError, "scale"),
        (lambda: RandomAffine(5, shear=(1, 2, 3)), ValueError, "shear"),
        (lambda: RandomIoUCrop(0.8, 0.5), ValueError, "max_scale"),
        (lambda: RandomIoUCrop(sampler_options=[]), ValueError, "sampler_options"),
        (lambda: RandomZoomOut(side_range=(0.5, 2)), ValueError, "side_range"),
        (lambda: ScaleJitter(8), ValueError, "target_size"),
    ],
)
def test_bad_arguments_are_named(make, error, text):
    with pytest.raises(error, match=text):
        make()
