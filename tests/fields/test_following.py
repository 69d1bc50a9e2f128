"""`ImageFeature(follows=)`: masks that stay on their objects."""

import pickle

import numpy as np
import pytest
from PIL import Image

import recfeed
from framing import entry, example, field, write
from pictures import encode, plain_png
from recfeed import ImageFeature
from recfeed import transforms as T
from recfeed._fields.stored_boxes import to_features
from recfeed._transforms.base import Transform

VOID, ROWS = 255, 24
COLOURS = np.zeros((256, 3), np.uint8)  # Padding is black, and its class is VOID.
COLOURS[:9] = [(60 + 80 * (i % 3), 60 + 80 * (i // 3), 200) for i in range(9)]
BOXES = to_features(np.array([[1, 0.2, 0.3, 0.7, 0.9]]))
BILINEAR = T.InterpolationMode.BILINEAR

GEOMETRIC = [
    T.CenterCrop((50, 120)),
    T.Letterbox(64, fill=0),
    T.Pad((3, -5, 8, 13)),
    T.Pad(20, padding_mode="reflect"),
    T.RandomAffine(40, (0.2, 0.2), (0.7, 1.3), 20, interpolation=BILINEAR),
    T.RandomCrop(80, padding=4, pad_if_needed=True),
    T.RandomHorizontalFlip(),
    T.RandomIoUCrop(),
    T.RandomResizedCrop(70, interpolation=T.InterpolationMode.BICUBIC),
    T.RandomRotation(180, expand=True),
    T.RandomVerticalFlip(),
    T.RandomZoomOut(side_range=(1, 2)),
    T.Resize(50),
    T.ScaleJitter((80, 80), (0.7, 1.5)),
    T.Compose([T.RandomZoomOut(side_range=(1, 2)), T.RandomIoUCrop(), T.Resize((80, 80))]),
    T.RandomApply([T.RandomRotation(30), T.RandomHorizontalFlip()]),
    T.RandomChoice([T.RandomVerticalFlip(1), T.RandomCrop(40), T.Pad(9)]),
]
POLICIES = [T.AutoAugment(), T.RandAugment(3, 15, interpolation=BILINEAR), T.TrivialAugmentWide()]
COLOUR = [
    T.ColorJitter(0.5, 0.5, 0.5, 0.2),
    T.GaussianBlur(5),
    T.Grayscale(3),
    T.Normalize(0.5, 0.2),
    T.RandomAdjustSharpness(2, p=1),
    T.RandomAutocontrast(1),
    T.RandomEqualize(1),
    T.RandomErasing(1),
    T.RandomGrayscale(1),
    T.RandomInvert(1),
    T.RandomLighting(0.5),
    T.RandomPosterize(2, p=1),
    T.RandomSolarize(100, p=1),
    T.ToDtype("float16"),
    T.ToTensor(),
]
REFUSED = [T.Views([[], []]), T.MixUp(num_classes=2), T.CutMix(num_classes=2)]
MASK = ImageFeature(mode="stored", follows="image", fill=VOID)


def name_of(transform):
    return type(transform).__name__


def painted(height=72, width=96):
    """Nine classes, in blocks that no flip or turn maps to themselves."""
    rows = np.digitize(np.arange(height) / height, [0.25, 0.625])
    columns = np.digitize(np.arange(width) / width, [0.375, 0.75])
    return (3 * rows[:, None] + columns).astype(np.uint8)


def paletted(classes):
    image = Image.fromarray(classes)
    image.putpalette(COLOURS.tobytes())
    return encode(image)


def pairs(folder, rows=ROWS, **features):
    usual = {"image": encode(COLOURS[painted()]), "mask": paletted(painted()), "label": 0}
    return write(folder, "tfrecord", [example(usual | BOXES | features)] * rows)


def samples(path, transform, mask=MASK, **options):
    loader = recfeed.ImageLoader(path, 1, transform, features={"mask": mask}, **options)
    return [(batch.images[0], batch["mask"][0]) for batch in loader]


def is_inner(mask, reach):
    """Where a pixel has only its own class around it, and so is not blended with another."""
    around = np.lib.stride_tricks.sliding_window_view(mask, [2 * reach + 1] * 2)
    alike = (around == around[..., :1, :1]).all(axis=(2, 3))
    return np.pad(alike, reach)


def assert_on_objects(image, mask, reach=2, tolerance=8):
    assert (mask.shape, mask.dtype) == ((1, *image.shape[1:]), np.uint8)
    assert set(np.unique(mask)) <= {*range(9), VOID}
    wrong = (abs(image.transpose(1, 2, 0).astype(int) - COLOURS[mask[0]]) > tolerance).any(axis=2)
    inner = is_inner(mask[0], reach)
    assert inner.any()
    assert not wrong[inner].any()


def test_every_transform_is_tried_here():
    public = (getattr(T, name) for name in T.__all__)
    tried = {type(each) for each in (*GEOMETRIC, *POLICIES, *COLOUR, *REFUSED)}
    assert tried == {each for each in public if issubclass(each, Transform)}


@pytest.mark.parametrize("transform", GEOMETRIC, ids=name_of)
def test_masks_stay_on_their_objects(tmp_path, transform):
    found = samples(pairs(tmp_path), transform, boxes=True)
    assert any(not np.array_equal(mask[0], painted()) for _, mask in found)
    for image, mask in found:
        assert_on_objects(
            image, mask, reach=4 if name_of(transform) in ("RandomResizedCrop", "Compose") else 2
        )


@pytest.mark.parametrize("transform", GEOMETRIC, ids=name_of)
def test_a_copy_that_follows_is_the_image_less_its_colour_steps(tmp_path, transform):
    path, copy = pairs(tmp_path, mask=encode(COLOURS[painted()])), ImageFeature(follows="image")
    # Each step has its own random numbers, so those that do nothing leave the geometry the same.
    idle = T.RandomInvert(0)
    plain = samples(path, [idle, transform, idle], copy, boxes=True)
    coloured = samples(
        path, [T.ColorJitter(0.5, hue=0.3), transform, T.RandomErasing(1)], copy, boxes=True
    )
    for (image, follower), (_, beside_colours) in zip(plain, coloured, strict=True):
        assert np.array_equal(follower, image)
        assert np.array_equal(beside_colours, image)


@pytest.mark.parametrize("policy", POLICIES, ids=name_of)
def test_masks_follow_the_geometry_within_a_policy(tmp_path, policy):
    """The policy changes colours, but leaves alpha alone. So alpha shows where the objects went."""
    alpha = 20 * painted() + 40
    path = pairs(tmp_path, rows=60, image=encode(np.dstack([COLOURS[painted()], alpha])))
    found = samples(path, policy, mode="rgba")
    assert 5 < sum(not np.array_equal(mask[0], painted()) for _, mask in found) < 60
    for image, [mask] in found:
        expected = np.where(mask == VOID, 0, 20 * mask.astype(int) + 40)
        assert (image[3] == expected)[is_inner(mask, 4)].all()


@pytest.mark.parametrize("transform", COLOUR, ids=name_of)
def test_no_colour_step_reaches_a_mask(tmp_path, transform):
    for _, mask in samples(pairs(tmp_path, rows=3), [T.RandomVerticalFlip(1), transform]):
        assert np.array_equal(mask[0], painted()[::-1])


@pytest.mark.parametrize("transform", REFUSED, ids=name_of)
def test_an_image_that_is_followed_has_no_views_and_is_not_mixed(tmp_path, transform):
    path, steps = pairs(tmp_path, rows=2), [T.ToTensor(), transform]
    with pytest.raises(ValueError, match="an ImageFeature follows"):
        samples(path, steps)
    assert len(list(recfeed.ImageLoader(path, 2, steps, features={"mask": ImageFeature()}))) == 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_masks_turn_upright_with_their_images(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    image = encode(COLOURS[painted()], "JPEG", exif=exif, quality=100, subsampling=0)
    path = pairs(tmp_path, rows=2, image=image, mask=encode(painted(), exif=exif))
    for image, mask in samples(path, T.RandomCrop(60), exif_orientation=True):
        assert_on_objects(image, mask)


def test_masks_follow_a_jpeg_that_is_decoded_at_a_reduced_size(tmp_path):
    classes = painted(1104, 1200)
    image = encode(COLOURS[classes], "JPEG", quality=95)
    path = pairs(tmp_path, rows=4, image=image, mask=paletted(classes))
    for image, mask in samples(path, [T.RandomResizedCrop(64, (0.5, 1)), T.RandomHorizontalFlip()]):
        assert_on_objects(image, mask)


class TestStoredSizes:
    @pytest.mark.parametrize("size", [(24, 32), (144, 192), (37, 48)])
    def test_the_same_proportions_are_scaled(self, tmp_path, size):
        path = pairs(tmp_path, rows=4, mask=paletted(painted(*size)))
        for image, mask in samples(path, [T.RandomCrop(60), T.RandomRotation(20)]):
            assert_on_objects(image, mask, reach=3)

    @pytest.mark.parametrize("size", [(96, 72), (72, 72), (72, 100)])
    def test_others_are_a_bad_sample(self, tmp_path, size):
        path = pairs(tmp_path, rows=1, mask=paletted(painted(*size)))
        with pytest.raises(recfeed.SchemaError, match=rf"'mask': .* {size[1]}x{size[0]}, .* 96x72"):
            samples(path, None)


def test_the_fill_is_the_followers_own(tmp_path):
    depth = painted().astype(np.uint16)[..., None] * 5000 + 7
    path = pairs(tmp_path, rows=1, mask=plain_png(depth))
    pad = T.Pad(2, fill=(1, 2, 3))
    [(_, found)] = samples(path, pad, ImageFeature(mode="stored", follows="image", fill=65000))
    assert np.array_equal(found[0], np.pad(depth[..., 0], 2, constant_values=65000))
    [(image, found)] = samples(path, pad, ImageFeature(mode="bgr", follows="image", fill=(9, 8, 7)))
    assert (image[:, 0, 0].tolist(), found[:, 0, 0].tolist()) == ([1, 2, 3], [9, 8, 7])


def test_a_followers_own_transform_comes_after(tmp_path):
    path, steps = pairs(tmp_path), [T.RandomRotation(90), T.RandomCrop(64)]
    own = [T.Resize(16), T.Pad(1, fill=9), T.ToDtype("float32")]
    small = ImageFeature(own, mode="stored", follows="image", fill=VOID)
    for (_, mask), (_, found) in zip(
        samples(path, steps), samples(path, steps, small), strict=True
    ):
        assert found.dtype == np.float32
        assert np.array_equal(found[0], np.pad(mask[0, 2::4, 2::4], 1, constant_values=9))


def test_a_chain_may_stand_in_any_order(tmp_path):
    schema = {
        "last": ImageFeature(mode="stored", follows="mask", fill=VOID),
        "mask": ImageFeature(T.RandomVerticalFlip(), mode="stored", follows="image", fill=VOID),
        "image": ImageFeature(T.RandomCrop(64, padding=9)),
    }
    path = pairs(tmp_path, last=paletted(painted()))
    [batch] = recfeed.ExampleLoader(path, ROWS, schema)
    assert list(batch) == list(schema)
    assert np.array_equal(batch["last"], batch["mask"])
    for row in recfeed.open(path).examples(schema):
        assert np.array_equal(row["last"], row["mask"])
        upright = np.array_equal(COLOURS[row["mask"][0]], row["image"].transpose(1, 2, 0))
        assert_on_objects(row["image"], row["mask"] if upright else row["mask"][:, ::-1])


@pytest.mark.parametrize(
    ("follows", "message"),
    [
        ({"mask": "mask"}, "'mask' follows 'mask', so"),
        ({"mask": "image", "image": "mask"}, "follows .* follows .*, so none"),
        ({"image": None, "mask": "img"}, "'mask' follows 'img', .*: 'image'"),
        ({"mask": "label"}, "not one of the images"),
    ],
)
def test_a_follower_needs_a_leader(tmp_path, follows, message):
    schema = {key: ImageFeature(follows=leader) for key, leader in follows.items()}
    with pytest.raises(ValueError, match=message):
        recfeed.ExampleLoader(pairs(tmp_path), 1, schema | {"label": recfeed.Feature("int64")})


class TestFrames:
    @staticmethod
    def schema(frames):
        return {
            "image": ImageFeature([T.RandomRotation(60), T.Resize((60, 60))], frames=frames),
            "mask": ImageFeature(mode="stored", follows="image", fill=VOID, frames=frames),
        }

    @pytest.mark.parametrize("frames", [3, "all"])
    def test_each_mask_is_on_its_frame(self, tmp_path, frames):
        clip = [painted(), painted()[::-1].copy(), 8 - painted()]
        images, masks = [encode(COLOURS[each]) for each in clip], list(map(paletted, clip))
        [batch] = recfeed.ExampleLoader(
            pairs(tmp_path, 4, image=images, mask=masks), 4, self.schema(frames)
        )
        found = (
            each.values if frames == "all" else np.concatenate(each) for each in batch.values()
        )
        for image, mask in zip(*found, strict=True):
            assert_on_objects(image, mask)

    def test_frames_of_several_sizes_cannot_be_followed(self, tmp_path):
        images = [encode(COLOURS[painted(*size)]) for size in [(72, 96), (36, 48)]]
        with pytest.raises(recfeed.SchemaError, match=r"'image', frame 1: .*no one geometry"):
            list(recfeed.ExampleLoader(pairs(tmp_path, 1, image=images), 1, self.schema(2)))

    def test_no_frames_cannot_be_followed(self, tmp_path):
        mask, no_steps = example({"mask": paletted(painted())}), field(2, entry("image", b""))
        rows = [mask + example({"image": encode(COLOURS[painted()])}), mask + no_steps]
        with pytest.raises(recfeed.SchemaError, match=r"'mask', .*follows has no frames"):
            list(recfeed.ExampleLoader(write(tmp_path, "tfrecord", rows), 2, self.schema("all")))


def test_masks_follow_a_new_transform_and_a_pickle(tmp_path):
    loader = recfeed.ImageLoader(pairs(tmp_path), 8, T.RandomCrop(40), features={"mask": MASK})
    batches = iter(loader)
    next(batches)
    loader.transform = [T.RandomRotation(90), T.RandomCrop(64)]
    with pytest.raises(ValueError, match="Views"):
        loader.transform = T.Views([[], []])
    for batch in next(batches), next(iter(pickle.loads(pickle.dumps(loader)))):
        assert batch["mask"].shape == (8, 1, 64, 64)
        for image, mask in zip(batch.images, batch["mask"], strict=True):
            assert_on_objects(image, mask)
