"""Damaged, unsupported and oversized images."""

import contextlib
import random
import struct
import zlib

import numpy as np
import pytest

from pictures import encode, noise, plan, scene
from recfeed import transforms as T
from recfeed._base.errors import ImageDecodeError, LimitError
from recfeed._images.decode import decode_image

FILES = {
    "baseline": encode(scene(64, 48), "JPEG"),
    "progressive": encode(scene(64, 48), "JPEG", progressive=True),
    "png": encode(noise(24, 16)),
    "lossy": encode(scene(64, 48), "WEBP"),
    "lossless": encode(noise(24, 16), "WEBP", lossless=True),
}
JPEG = FILES["baseline"]
FRAME = JPEG.index(b"\xff\xc0")
SCAN = JPEG.index(b"\xff\xda")


def patched(data, at, patch):
    return data[:at] + patch + data[at + len(patch) :]


@pytest.fixture(autouse=True)
def _nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"", "empty"),
        (b"\0\0\0\x1cftypavif\0\0\0\0", "AVIF"),
        (b"\0\0\0\x18ftypheic\0\0\0\0", "HEIC"),
        (b"\xff\x0a\0\0", "JPEG XL"),
        (b"\0\0\0\x0cjP  \r\n\x87\n", "JPEG 2000"),
        (b"\n <!DOCTYPE html><title>404</title>", "HTML"),
        (patched(JPEG, FRAME + 1, b"\xc3"), "lossless JPEG"),
        (patched(JPEG, FRAME + 4, b"\x0c"), "12-bit JPEG"),
        (b"\x01\x02\x03", "3 bytes start with 01 02 03"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_was_found_is_named(data, named):
    with pytest.raises(ImageDecodeError, match=named):
        decode_image(data)


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_anywhere_is_an_error_whatever_the_crop(kind):
    data, middle = FILES[kind], plan(T.CenterCrop(2))
    end_marker = 2 * data.endswith(b"\xff\xd9")  # A JPEG can do without it.
    for length in range(12, len(data) - end_marker):
        with pytest.raises(ImageDecodeError, match="cut short"):
            middle.render(data[:length], 0)


def test_a_thumbnails_end_does_not_pass_for_the_images():
    thumbnail = b"\xff\xe1" + struct.pack(">H", len(JPEG) + 2) + JPEG
    with pytest.raises(ImageDecodeError, match="cut short"):
        plan(T.CenterCrop(2)).render(JPEG[:2] + thumbnail + JPEG[2:-20], 0)


def test_missing_rows_are_not_made_up():
    with pytest.raises(ImageDecodeError, match="premature end"):
        decode_image(JPEG[: SCAN + 100] + b"\xff\xd9")


def test_a_wrong_restart_marker_is_an_error():
    data = encode(scene(64, 48), "JPEG", restart_marker_rows=1)
    with pytest.raises(ImageDecodeError, match="instead of RST1"):
        decode_image(data.replace(b"\xff\xd1", b"\xff\xd2"))


@pytest.mark.parametrize("at", [29, len(FILES["png"]) - 16], ids=["header", "pixels"])
def test_a_png_checksum_is_checked_whatever_the_crop(at):
    data = FILES["png"]
    with pytest.raises(ImageDecodeError, match="PNG"):
        plan(T.CenterCrop(2)).render(patched(data, at, b"\0\0\0\0"), 0)


@pytest.mark.parametrize("at", [2, FRAME, SCAN, len(JPEG) - 2])
def test_stray_bytes_in_a_jpeg_are_harmless(at):
    assert np.array_equal(decode_image(JPEG[:at] + b"stray" + JPEG[at:]), decode_image(JPEG))


@pytest.mark.parametrize("kind", FILES)
def test_bytes_after_an_image_are_harmless(kind):
    assert np.array_equal(decode_image(FILES[kind] + b"\0trailer\xff"), decode_image(FILES[kind]))


@pytest.mark.parametrize("kind", FILES)
def test_max_pixels(kind):
    height, width, _ = decode_image(FILES[kind]).shape
    decode_image(FILES[kind], max_pixels=height * width)
    with pytest.raises(LimitError, match=f"{width} x {height} .*max_pixels"):
        decode_image(FILES[kind], max_pixels=height * width - 1)


def test_headers_that_claim_billions_of_pixels():
    png = patched(FILES["png"], 16, struct.pack(">II", 2**31 - 1, 2**31 - 1))
    png = patched(png, 29, struct.pack(">I", zlib.crc32(png[12:29])))
    for data in png, patched(JPEG, FRAME + 5, struct.pack(">HH", 65000, 65000)):
        with pytest.raises(LimitError, match="max_pixels"):
            decode_image(data)


def test_max_scans():
    data = FILES["progressive"]
    scans = data.count(b"\xff\xda")
    decode_image(data, max_scans=scans)
    with pytest.raises(LimitError, match="max_scans"):
        decode_image(data, max_scans=scans - 1)


@pytest.mark.parametrize("kind", FILES)
def test_changed_bytes_give_pixels_or_an_error(kind):
    rng = random.Random(kind)
    training = plan(T.RandomResizedCrop(16), exif_orientation=True)
    for key in range(300):
        data = patched(FILES[kind], rng.randrange(len(FILES[kind])), rng.randbytes(1))
        with contextlib.suppress(ImageDecodeError, LimitError):
            assert training.render(data, key).shape == (16, 16, 3)
