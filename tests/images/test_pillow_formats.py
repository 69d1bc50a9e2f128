"""BMP, GIF, TIFF and PPM, which Pillow decodes."""

import io
import struct
import warnings

import numpy as np
import pytest
from PIL import BmpImagePlugin, GifImagePlugin, Image, ImageFile, ImageOps, TiffImagePlugin

from pictures import encode, noise, scene
from processes import run_python
from recfeed import ImageDecodeError, LimitError, decode_image
from recfeed import transforms as T
from recfeed._images.decode import describe_image, starts_like_image

RGBA = noise(21, 37, channels=4)
RGB = RGBA[..., :3]
DEEP = noise(21, 37, channels=2).view(np.uint16)[..., 0]
KINDS = {
    "BMP": ["1", "L", "P", "RGB", "RGBA"],
    "GIF": ["L", "P"],
    "PPM": ["1", "L", "RGB"],
    "TIFF": ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"],
}
FILES = {
    f"{kind} {mode}": encode(
        Image.fromarray(RGBA).convert("RGB" if "A" not in mode else mode).convert(mode), kind
    )
    for kind, modes in KINDS.items()
    for mode in modes
} | {
    **{
        f"TIFF {c}": encode(RGB, "TIFF", compression=c)
        for c in ("tiff_lzw", "tiff_adobe_deflate", "jpeg")
    },
    "GIF transparent": encode(
        Image.fromarray(RGB).convert("P"), "GIF", transparency=3, optimize=False
    ),
    "PPM plain": b"P3\n# A comment, which is as long as GIMP writes.\n2 1\n15\n0 1 2 13 14 15\n",
}


@pytest.fixture(autouse=True)
def _nothing_is_printed(capfd, caplog):
    yield
    assert capfd.readouterr() == ("", "")
    assert not caplog.records


def with_tag(tiff, tag, value=None, count=None):
    """Changes the entry of a little-endian TIFF."""
    data = bytearray(tiff)
    [first] = struct.unpack_from("<I", data, 4)
    at = next(
        at for at in range(first + 2, len(data), 12) if data[at : at + 2] == struct.pack("<H", tag)
    )
    for offset, number in (4, count), (8, value):
        if number is not None:
            struct.pack_into("<I", data, at + offset, number)
    return bytes(data)


@pytest.mark.parametrize("name", FILES)
def test_pixels_equal_pillows(name):
    data = FILES[name]
    expected = Image.open(io.BytesIO(data)).convert("RGBA")
    assert np.array_equal(decode_image(data, "rgba"), expected)
    assert np.array_equal(decode_image(data, "gray")[..., 0], expected.convert("L"))
    assert starts_like_image(data[:128])


@pytest.mark.parametrize("kind", ["BMP", "TIFF", "PPM"])
def test_transforms_give_what_they_give_for_png(kind):
    picture = scene(300, 400)  # Several bands.
    transform = [T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.ColorJitter(0.4)]
    for seed in range(4):
        got, expected = (
            decode_image(encode(picture, k), transform=transform, seed=seed) for k in (kind, "PNG")
        )
        assert np.array_equal(got, expected)


def test_channels_are_described():
    names = ["BMP L", "GIF P", "GIF transparent", "PPM 1", "TIFF LA", "TIFF CMYK"]
    assert [describe_image(FILES[name]).channels for name in names] == [1, 3, 4, 1, 4, 3]


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_only_on_request(orientation, compression):
    data = encode(RGB, "TIFF", tiffinfo={274: orientation}, compression=compression)
    upright = Image.fromarray(RGB)
    upright.getexif()[274] = orientation
    assert np.array_equal(decode_image(data), RGB)
    assert np.array_equal(
        decode_image(data, exif_orientation=True), ImageOps.exif_transpose(upright)
    )


def test_sixteen_bits_keep_their_high_byte():
    pgm = b"P5 37 21 65535\n" + DEEP.astype(">u2").tobytes()
    for data in pgm, encode(DEEP, "TIFF"), encode(DEEP.astype(">u2"), "TIFF"):
        assert np.array_equal(decode_image(data, "gray")[..., 0], DEEP >> 8)


NUMBERS = RGB[..., 0]
MASK = Image.fromarray(NUMBERS)
MASK.putpalette(noise(1, 256).tobytes())
STORED = {
    **{f"{k} palette": (encode(MASK, k, optimize=False), NUMBERS) for k in ("BMP", "GIF", "TIFF")},
    **{f"{k} colour": (encode(RGB, k), RGB) for k in ("BMP", "PPM", "TIFF")},
    **{f"{k} one bit": (encode(NUMBERS > 99, k), NUMBERS > 99) for k in ("BMP", "TIFF")},
    "grey and alpha": (encode(RGBA[..., :2], "TIFF"), RGBA[..., :2]),
    "16 bits": (encode(DEEP, "TIFF", compression="tiff_lzw"), DEEP),
    "16 bits, big-endian": (encode(DEEP.astype(">u2"), "TIFF"), DEEP),
    "white is zero": (with_tag(encode(NUMBERS, "TIFF"), 262, 0), NUMBERS),
    "PBM": (b"P1\n3 1\n1 0 1", [[1, 0, 1]]),
    "PGM up to 20": (b"P5 21 1 20\n" + bytes(range(21)), [range(21)]),
    "PGM up to 4095": (b"P5 37 21 4095\n" + (DEEP >> 4).astype(">u2").tobytes(), DEEP >> 4),
    "PGM up to 65535": (b"P5 37 21 65535\n" + DEEP.astype(">u2").tobytes(), DEEP),
}


@pytest.mark.parametrize("name", STORED)
def test_stored_gives_the_files_own_values(name):
    data, expected = STORED[name]
    flipped = decode_image(data, "stored", transform=T.RandomHorizontalFlip(1))
    assert np.array_equal(flipped[:, ::-1], np.atleast_3d(expected))


def test_deep_colours_are_not_passed_off_as_stored():
    data = b"P6 1 1 65535\n\xff\xff\x80\x80\0\0"
    assert decode_image(data).tolist() == [[[255, 128, 0]]]
    with pytest.raises(ImageDecodeError, match="only 8 bits"):
        decode_image(data, "stored")


@pytest.mark.parametrize("kind", ["GIF", "TIFF"])
def test_only_the_first_frame_is_read(kind):
    first, second = (Image.fromarray(RGB[..., channel]) for channel in range(2))
    data = encode(first, kind, save_all=True, append_images=[second])
    assert np.array_equal(decode_image(data, "gray")[..., 0], first)


@pytest.mark.parametrize(
    ("image", "named"),
    [
        (Image.new("F", (4, 4)), "floating-point TIFF"),
        (Image.new("I", (4, 4)), "signed or 32-bit TIFF"),
        (Image.new("LAB", (4, 4)), r"L\*a\*b\* TIFF"),
    ],
)
def test_values_that_are_no_levels_are_refused_by_name(image, named):
    with pytest.raises(ImageDecodeError, match=named):
        decode_image(encode(image, "TIFF"))


@pytest.mark.parametrize("kind", ["ICO", "PCX", "TGA", "EPS", "SGI", "DIB"])
def test_pillows_other_formats_stay_refused(kind):
    with pytest.raises(ImageDecodeError, match="not a JPEG"):
        decode_image(encode(RGB, kind))


LZW = FILES["TIFF tiff_lzw"]
GIF = FILES["GIF P"]
DAMAGED = {
    **{name: FILES[name][: len(FILES[name]) * 3 // 4] for name in FILES},
    "bad codes for libtiff": LZW[:20] + b"\xff" * 200 + LZW[220:],
    "bad codes in a GIF": GIF[:-300] + b"\xff" * 100 + GIF[-200:],
    "a warning": with_tag(FILES["TIFF RGB"], 259, count=2),
    "a logged error": with_tag(FILES["TIFF RGB"], 277, 999),
    "missing strips": with_tag(FILES["TIFF RGB"], 278, 5),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_an_error_whatever_the_crop_and_pillows_settings(name, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        with pytest.raises(ImageDecodeError, match="cannot decode the"):
            decode_image(DAMAGED[name], transform=T.CenterCrop(1))
    assert not shown


def test_pillows_settings_change_no_pixel(monkeypatch):
    before = [decode_image(data, "rgba") for data in FILES.values()]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    monkeypatch.setattr(BmpImagePlugin, "USE_RAW_ALPHA", True, raising=False)
    monkeypatch.setattr(
        GifImagePlugin, "LOADING_STRATEGY", GifImagePlugin.LoadingStrategy.RGB_ALWAYS
    )
    monkeypatch.setattr(TiffImagePlugin, "READ_LIBTIFF", True)
    for data, expected in zip(FILES.values(), before, strict=True):
        assert np.array_equal(decode_image(data, "rgba"), expected)


def test_the_programs_own_pillow_is_left_as_it_was(capfd):
    with pytest.raises(ImageDecodeError):
        decode_image(DAMAGED["bad codes for libtiff"])
    assert Image.MAX_IMAGE_PIXELS == 89_478_485
    assert Image.open(io.BytesIO(encode(RGB, "TIFF", tiffinfo={274: 3}))).getpixel((0, 0)) == tuple(
        RGB[-1, -1]
    )
    with pytest.warns(UserWarning, match="too many entries"):
        Image.open(io.BytesIO(DAMAGED["a warning"]))
    with pytest.raises(OSError, match="-2"):
        Image.open(io.BytesIO(DAMAGED["bad codes for libtiff"])).load()
    assert capfd.readouterr().err


@pytest.mark.parametrize("kind", KINDS)
def test_max_pixels_applies(kind):
    data = encode(RGB, kind)
    assert decode_image(data, max_pixels=21 * 37).shape == RGB.shape
    with pytest.raises(LimitError, match="max_pixels"):
        decode_image(data, max_pixels=21 * 37 - 1)


@pytest.mark.process
def test_pillow_is_imported_late_and_a_header_allocates_nothing():
    side = struct.pack("<HH", 60_000, 60_000)
    gif = b"GIF89a" + side + b"\0\0\0!\xf9\x04\x08\0\0\0\0,\0\0\0\0" + side + b"\0\x02\0;"
    growth = run_python(f"""
        assert not any(name.startswith("PIL") for name in sys.modules)
        before = resident()
        for data in {gif!r}, b"P6 60000 60000 255 ", b"P6 9999999999 1 255 ":
            try:
                recfeed.decode_image(data)
            except recfeed.LimitError:
                continue
            raise AssertionError(data)
        print(peak() - before)
    """)
    assert int(growth) < 32 << 20


@pytest.mark.parametrize(
    "text",
    [
        b"BMW sells more cars than it did in the year before",
        b"BM25\t0.7\t0.2\t0.1\t0.5\n",
        b"GIF89a is the second version of the format",
        b"P6 is a bus line",
        b"P6\n# of items\n",
        b"P1 10 20 30 40\n",
        b"P5 120 80 72 ",
    ],
)
def test_text_is_not_taken_for_an_image(text):
    assert not starts_like_image(text)
