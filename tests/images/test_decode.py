"""decode_image on sound files, against simplejpeg and Pillow."""

import inspect
import io
import struct

import numpy as np
import pytest
import simplejpeg
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from pictures import distance, encode, noise, scene
from recfeed import ImageLoader
from recfeed._base.errors import ImageDecodeError
from recfeed._images.decode import decode_image

REFUSED = {
    "pillow_iss634.webp": "animated WebP",
    "turbo_monkey12.jpg": "12-bit JPEG",
}


def supported_samples(shared):
    paths = sorted((shared / "images").iterdir())
    return [path for path in paths if path.suffix != ".tsv" and path.name not in REFUSED]


def as_rgb(image):
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey, where we keep the high byte.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGBA").convert("RGB")


def test_photographs_equal_simplejpeg(shared):
    for path in sorted((shared / "photos").glob("*.JPEG")):
        data = path.read_bytes()
        expected = simplejpeg.decode_jpeg(data, fastdct=False, fastupsample=False)
        assert np.array_equal(decode_image(data), expected), path.name


def test_samples_match_pillow(shared):
    for path in supported_samples(shared):
        with Image.open(path) as image:
            assert distance(decode_image(path.read_bytes()), as_rgb(image)).max() <= 1, path.name


def test_samples_turn_upright_as_in_pillow(shared):
    for path in supported_samples(shared):
        with Image.open(path) as image:
            upright = as_rgb(ImageOps.exif_transpose(image))
        pixels = decode_image(path.read_bytes(), exif_orientation=True)
        assert distance(pixels, upright).max() <= 1, path.name


@pytest.mark.parametrize(("name", "kind"), REFUSED.items())
def test_unsupported_samples_are_refused_by_name(shared, name, kind):
    with pytest.raises(ImageDecodeError, match=kind):
        decode_image((shared / "images" / name).read_bytes())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_is_applied_only_on_request(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(scene(21, 37), kind, exif=exif)
    stored = Image.open(io.BytesIO(data))
    assert np.array_equal(decode_image(data), stored)
    assert np.array_equal(
        decode_image(data, exif_orientation=True), ImageOps.exif_transpose(stored)
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_xmp_gamma_and_profiles_are_ignored(kind):
    xmp = '<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    data = encode(scene(21, 37), kind, xmp=xmp.encode(), pnginfo=chunks, icc_profile=profile)
    assert xmp.encode() in data
    expected = decode_image(encode(scene(21, 37), kind))
    assert np.array_equal(decode_image(data, exif_orientation=True), expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_an_image_without_alpha_is_opaque(kind):
    assert (decode_image(encode(scene(9, 11), kind), "rgba")[..., 3] == 255).all()


def test_sixteen_bits_keep_their_high_byte():
    levels = noise(9, 11, channels=2).view(np.uint16)[..., 0]
    assert np.array_equal(decode_image(encode(levels), "gray")[..., 0], levels >> 8)


@pytest.mark.parametrize("entry", [decode_image, ImageLoader])
def test_default_limits(entry):
    parameters = inspect.signature(entry).parameters
    assert parameters["max_pixels"].default == 2 * Image.MAX_IMAGE_PIXELS == 178_956_970
    assert parameters["max_scans"].default == 500


@pytest.mark.parametrize(
    ("kind", "options"), [("PNG", {}), ("WEBP", {"lossless": True, "exact": True})]
)
def test_modes_of_lossless_images(kind, options):
    rgba = noise(19, 45, channels=4)
    data = encode(rgba, kind, **options)
    assert np.array_equal(decode_image(data, "rgba"), rgba)
    assert np.array_equal(decode_image(data, "rgb"), rgba[..., :3])
    assert np.array_equal(decode_image(data, "bgr"), rgba[..., 2::-1])
    assert np.array_equal(decode_image(data, "gray")[..., 0], Image.fromarray(rgba).convert("L"))


@pytest.mark.parametrize("mode", ["rgb", "bgr", "gray", "rgba"])
@pytest.mark.parametrize("stored", ["RGB", "L"])
def test_modes_of_jpeg_equal_simplejpeg(mode, stored):
    data = encode(Image.fromarray(scene(33, 50)).convert(stored), "JPEG")
    pixels = decode_image(data, mode)
    assert pixels.dtype == np.uint8
    assert np.array_equal(pixels, simplejpeg.decode_jpeg(data, mode, False, False))


@pytest.mark.parametrize(("mode", "pillow_mode"), [("rgb", "RGB"), ("gray", "L")])
def test_cmyk_follows_pillow(mode, pillow_mode):
    data = encode(Image.frombytes("CMYK", (30, 20), noise(20, 30, channels=4).tobytes()), "JPEG")
    expected = Image.open(io.BytesIO(data)).convert(pillow_mode)
    assert distance(decode_image(data, mode).squeeze(), expected).max() <= 1


def test_any_bytes_like_object_is_accepted():
    data = encode(scene(8, 8))
    array = np.frombuffer(data, np.uint8)
    for form in bytearray(data), memoryview(data), array, array[None], np.repeat(array, 2)[::2]:
        assert np.array_equal(decode_image(form), scene(8, 8))


@pytest.mark.parametrize(
    ("arguments", "error", "named"),
    [
        ({"data": "cat.jpg"}, TypeError, "bytes-like"),
        ({"mode": "cmyk"}, ValueError, "mode"),
        ({"exif_orientation": "yes"}, TypeError, "exif_orientation"),
        ({"max_pixels": 0}, ValueError, "max_pixels"),
        ({"max_scans": 1.5}, TypeError, "max_scans"),
    ],
)
def test_bad_arguments_are_named(arguments, error, named):
    with pytest.raises(error, match=named):
        decode_image(**{"data": b"", **arguments})
