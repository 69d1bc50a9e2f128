"""Damage that the image libraries let by unless they are asked the right way."""

import io
import struct
import zlib

import numpy as np
import pytest
import simplejpeg
from PIL import Image

from decoders import decoder, three_scans, with_bad_code
from framing import write_images
from pictures import encode, noise, plan
from recfeed import ImageDecodeError, ImageLoader, decode_image
from recfeed import transforms as T

PICTURE = noise(160, 240)
END_MARKER = b"\xff\xd9"


JPEGS = {
    "420": encode(PICTURE, "JPEG", quality=95),
    "gray": encode(PICTURE[..., 0], "JPEG", quality=95),
    "optimized": encode(PICTURE, "JPEG", optimize=True),
    "restarts": encode(PICTURE, "JPEG", quality=95, restart_marker_rows=2),
    "411": simplejpeg.encode_jpeg(PICTURE, 95, colorsubsampling="411"),
    "cmyk": encode(Image.fromarray(PICTURE).convert("CMYK"), "JPEG", quality=95),
    "three scans": three_scans(PICTURE[..., 0]),
    "progressive": encode(PICTURE, "JPEG", quality=95, progressive=True),
}


@pytest.fixture(params=[("fastest", True), ("fastest", False), ("libjpeg", True)], ids=str)
def _each_decoder(request):
    with decoder(*request.param):
        yield


@pytest.mark.usefixtures("_each_decoder")
@pytest.mark.parametrize("kind", JPEGS)
def test_a_code_that_does_not_exist_is_an_error(kind):
    damaged = with_bad_code(JPEGS[kind])
    with pytest.raises(ImageDecodeError, match="bad Huffman code"):
        plan(None).check(damaged)
    for transform in None, T.CenterCrop(8), T.RandomCrop((160, 8)):  # The last two skip over it.
        for mode in "rgb", "gray":
            with pytest.raises(ImageDecodeError, match="bad Huffman code"):
                plan(transform, mode).render(damaged, 0)


def test_seek_points_never_jump_over_a_bad_code(tmp_path):
    path = write_images(tmp_path, "recordio", [JPEGS["420"], with_bad_code(JPEGS["420"])])
    loader = ImageLoader(path, 2, T.CenterCrop(8), on_error="mask")
    assert [batch.valid.tolist() for _ in range(3) for batch in loader] == [[True, False]] * 3
    with_seek_points = loader.stats.memory_bytes
    loader.close()
    assert with_seek_points > loader.stats.memory_bytes


@pytest.mark.usefixtures("_each_decoder")
@pytest.mark.parametrize("kind", ["gray", "progressive"])
def test_damage_below_the_crop_is_left_to_verify(kind):
    sound = JPEGS[kind]
    damaged, middle = sound[:-300] + b"\xff\x00" * 149 + END_MARKER, plan(T.CenterCrop(8))
    assert np.array_equal(middle.render(damaged, 0), middle.render(sound, 0))
    with pytest.raises(ImageDecodeError):
        middle.check(damaged)


@pytest.mark.usefixtures("_each_decoder")
def test_a_progressive_jpeg_that_stops_before_its_last_scan_is_an_error_whatever_the_crop():
    sound = JPEGS["progressive"]
    with pytest.raises(ImageDecodeError, match="premature end"):
        plan(T.CenterCrop(8)).render(sound[: sound.rindex(b"\xff\xc4") - 9] + END_MARKER, 0)


@pytest.mark.usefixtures("_each_decoder")
@pytest.mark.parametrize("kind", JPEGS)
def test_suspicions(kind):
    sound, check = JPEGS[kind], plan(None).check
    for suspect, words in [
        (sound[:-2] + b"\x55" * 40 + END_MARKER, "coded data left over"),
        (sound[:2] + b"stray" + sound[2:], "stray bytes"),
    ]:
        assert words in check(suspect)
        assert np.array_equal(decode_image(suspect), decode_image(sound))
    for harmless in sound, sound + b"trailer", sound[:-2] + b"\xff\xff" + END_MARKER:
        assert check(harmless) is None


@pytest.mark.usefixtures("_each_decoder")
def test_suspicions_from_inside_and_after_the_scans():
    check = plan(None).check
    assert "left over" in check(JPEGS["restarts"].replace(b"\xff\xd1", b"\x55" * 40 + b"\xff\xd1"))
    assert "follows its last row" in check(JPEGS["420"][:-2] + b"\xff\xd8" + END_MARKER)
    progressive = JPEGS["progressive"]
    first_scan = progressive.index(b"\xff\xda")
    without_it = (
        progressive[:first_scan] + progressive[progressive.index(b"\xff\xc4", first_scan) :]
    )
    assert "scan of it is missing" in check(without_it)


def chunk(kind, content, crc_error=0):
    crc = zlib.crc32(kind + content) ^ crc_error
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", crc)


def png(pieces, interlaced, last_crc_error=0):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 16, 16, 8, 0, 0, 0, interlaced))
    pixels = [chunk(b"IDAT", piece) for piece in pieces[:-1]]
    pixels.append(chunk(b"IDAT", pieces[-1], last_crc_error))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(pixels) + chunk(b"IEND", b"")


def deflated_rows(interlaced, extra=b""):
    passes = [(2, 2), (2, 2), (4, 2), (4, 4), (8, 4), (8, 8), (16, 8)] if interlaced else [(16, 16)]
    rows = b"".join((b"\0" + bytes(range(width))) * height for width, height in passes)
    return zlib.compress(rows + extra)


SPLITS = {
    "one chunk": lambda stream: [stream],
    "checksum apart": lambda stream: [stream[:-4], stream[-4:]],
    "checksum in two": lambda stream: [stream[:-4], stream[-4:-2], stream[-2:]],
    "bytes apart": lambda stream: [bytes([byte]) for byte in stream],
    "empty chunk last": lambda stream: [stream, b""],
}
CROPS = [None, T.CenterCrop(2), T.Resize(1, "nearest"), [T.Pad((0, 40, 0, 0)), T.CenterCrop(2)]]


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("split", SPLITS.values(), ids=SPLITS)
def test_png_checksums_count_wherever_they_lie(split, interlaced):
    stream = deflated_rows(interlaced)
    sound = png(split(stream), interlaced)
    assert np.array_equal(decode_image(sound, "gray")[..., 0], Image.open(io.BytesIO(sound)))
    assert plan(None).check(sound) is None
    wrong_adler = png(split(stream[:-1] + bytes([stream[-1] ^ 1])), interlaced)
    for damaged in wrong_adler, png(split(stream), interlaced, last_crc_error=1):
        for crop in CROPS:
            with pytest.raises(ImageDecodeError, match="IDAT"):
                plan(crop).render(damaged, 0)


def test_surplus_pixel_data_in_a_png_is_harmless():
    stream = deflated_rows(False)
    expected = decode_image(png([stream], False))
    for pieces in [deflated_rows(False, bytes(99))], [stream + b"stray"], [stream, b"stray"]:
        assert np.array_equal(decode_image(png(pieces, False)), expected)
