"""A large JPEG of little detail is decoded at a half or a quarter of its size before a resize."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import recfeed
from decoders import decoder, with_bad_code
from pictures import encode, noise, scene
from recfeed import transforms as T

WIDTH, HEIGHT = 1303, 901


def soft(**options):
    picture = Image.fromarray(scene(45, 65)).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
    return encode(np.asarray(picture), "JPEG", **options)


def red_text(line_spacing):
    page = Image.new("RGB", (WIDTH, HEIGHT), "white")
    for y in range(0, HEIGHT, line_spacing):
        ImageDraw.Draw(page).text((0, y), "Pack my box with five dozen jugs. " * 9, fill="red")
    return encode(np.asarray(page), "JPEG", quality=50)


def at_full_size(data, transform, **options):
    """A PNG is never reduced."""
    upright = recfeed.decode_image(data, exif_orientation=options.pop("exif_orientation", False))
    return recfeed.decode_image(encode(upright, compress_level=0), transform=transform, **options)


def distance(a, b):
    return np.abs(np.asarray(a, int) - np.asarray(b, int)).mean()


@pytest.mark.parametrize("shrink", [4.01, 6, 8.02])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_a_soft_picture_is_reduced_and_stays_near_pillow(subsampling, progressive, shrink):
    data = soft(subsampling=subsampling, progressive=progressive)
    width, height = int(WIDTH / shrink), int(HEIGHT / shrink)
    resize = T.Resize((height, width))
    pixels = recfeed.decode_image(data, transform=resize)
    expected = Image.open(io.BytesIO(data)).resize((width, height), Image.Resampling.BILINEAR)
    assert distance(pixels, expected) < 1
    assert not np.array_equal(pixels, at_full_size(data, resize))
    with decoder("fastest", simd=False):
        assert np.array_equal(pixels, recfeed.decode_image(data, transform=resize))
    with decoder("libjpeg"):
        assert np.array_equal(
            at_full_size(data, resize), recfeed.decode_image(data, transform=resize)
        )


@pytest.mark.parametrize("line_spacing", [12, 50, 100, 150, 200, 300])
def test_text_stays_near_pillow_however_dense(line_spacing):
    data = red_text(line_spacing)
    pixels = recfeed.decode_image(data, transform=T.Resize((112, 162)))
    expected = Image.open(io.BytesIO(data)).resize((162, 112), Image.Resampling.BILINEAR)
    assert distance(pixels, expected) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_crops_flips_and_turns_before_the_resize_keep_their_place(orientation):
    exif = Image.Exif()
    exif[ImageOps.ExifTags.Base.Orientation] = orientation
    data = soft(exif=exif)
    transform = [T.RandomHorizontalFlip(), T.RandomResizedCrop(71, scale=(0.4, 0.9))]
    for seed in range(3):
        options = {"exif_orientation": True, "seed": seed}
        pixels = recfeed.decode_image(data, transform=transform, **options)
        assert 0 < distance(pixels, at_full_size(data, transform, **options)) < 1


@pytest.mark.parametrize(
    ("make", "transform"),
    [
        (lambda: encode(noise(HEIGHT, WIDTH), "JPEG"), T.Resize(100)),
        (lambda: encode(np.asarray(Image.open(io.BytesIO(soft())))[:800], "JPEG"), T.Resize(100)),
        (soft, T.Resize(226)),
        (soft, T.Resize(100, interpolation="nearest")),
        (soft, [T.Pad(3), T.Resize(100)]),
    ],
    ids=["detailed", "under a megapixel", "shrunk too little", "nearest", "padded first"],
)
def test_other_pictures_are_decoded_in_full(make, transform):
    data = make()
    pixels = recfeed.decode_image(data, transform=transform)
    assert np.array_equal(pixels, at_full_size(data, transform))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_crop_of_the_one_detailed_part_is_decoded_in_full(progressive):
    page = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    page[350:550, 550:750] = noise(200, 200)
    data = encode(page, "JPEG", progressive=progressive)
    whole, patch = T.Resize(50), [T.CenterCrop(200), T.Resize(50)]
    assert not np.array_equal(
        recfeed.decode_image(data, transform=whole), at_full_size(data, whole)
    )
    assert np.array_equal(recfeed.decode_image(data, transform=patch), at_full_size(data, patch))


def test_damage_is_reported_as_at_full_size():
    data = with_bad_code(soft())
    with pytest.raises(recfeed.ImageDecodeError, match="cannot decode the JPEG"):
        recfeed.decode_image(data, transform=T.Resize(50))
