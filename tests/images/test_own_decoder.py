"""Our JPEG decoder gives libjpeg-turbo's pixels, and leaves every verdict to it."""

import ctypes
import io
import mmap
import random

import numpy as np
import pytest
import simplejpeg
from PIL import Image

import recfeed
from decoders import decoder, mutate
from pictures import encode, noise, plan, scene
from processes import run_python
from recfeed import transforms as T

SAMPLINGS = ["gray", "444", "422", "420", "440"]
SAMPLINGS += [f"progressive {sampling}" for sampling in SAMPLINGS[:4]]  # tests/c has more.
PROGRESSIVE = encode(scene(20, 20), "JPEG", progressive=True)


def outcome(name, compiled, data, key=0, simd=True):
    """The pixels, or the error's message."""
    with decoder(name, simd):
        try:
            return compiled.render(data, key).tobytes()
        except recfeed.Error as error:
            return str(error)


def random_jpeg(rng, sampling, height, width):
    picture = rng.choice([noise, scene])(height, width).copy()
    picture[rng.randrange(height) :, rng.randrange(width) :] = rng.choice([0, 90, 255])
    quality = rng.choice([1, 20, 50, 75, 90, 97, 100])
    if sampling == "440":  # Pillow cannot write it.
        return simplejpeg.encode_jpeg(picture, quality, colorsubsampling=sampling)
    progressive, _, sampling = sampling.rpartition(" ")
    options = {
        "quality": min(quality, 75) if progressive and height * width > 10_000 else quality,
        "progressive": bool(progressive),
        "optimize": height * width < 10_000 and rng.random() < 0.5,
        "restart_marker_blocks": rng.choice([0, 0, 1, 3, 20]),
    }
    if sampling == "gray":
        return encode(picture[..., 0], "JPEG", **options)
    return encode(picture, "JPEG", subsampling=":".join(sampling), **options)


def random_plan(rng, height, width):
    crop = T.RandomCrop((rng.randint(1, height), rng.randint(1, width)))
    transform = rng.choice([None, crop, crop, T.RandomResizedCrop(9)])
    return plan(transform, rng.choice(["rgba", "rgb", "gray"]))


@pytest.mark.parametrize("simd", [True, False], ids=["vector", "plain"])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_equals_libjpeg(sampling, simd):
    rng = random.Random(sampling)
    sizes = [(rng.randint(1, 50), width) for width in range(5, 70)] + [(150, 300)] * 8
    for height, width in sizes:
        data = random_jpeg(rng, sampling, height, width)
        for key in range(5):
            compiled = random_plan(rng, height, width)
            expected = outcome("libjpeg", compiled, data, key)
            assert isinstance(expected, bytes)
            assert outcome("own", compiled, data, key, simd) == expected, (height, width)


@pytest.mark.parametrize("simd", [True, False], ids=["vector", "plain"])
def test_every_pair_of_chroma_levels(simd):
    cb, cr = np.mgrid[:256, :256].repeat(2, 1).repeat(2, 2)
    picture = np.dstack([np.full_like(cb, 128), cb, cr]).astype(np.uint8)
    data = encode(Image.frombytes("YCbCr", (512, 512), picture), "JPEG", quality=100, subsampling=0)
    assert outcome("own", plan(None), data, simd=simd) == outcome("libjpeg", plan(None), data)


@pytest.mark.parametrize(
    "data",
    [
        PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")] + PROGRESSIVE[-2:],
        b"\xff\xff\xda".join(PROGRESSIVE.rsplit(b"\xff\xda", 1)),
        encode(scene(20, 4), "JPEG", subsampling="4:2:0"),
        simplejpeg.encode_jpeg(noise(20, 40), colorsubsampling="411"),
    ],
    ids=["smoothed", "filled", "narrow", "411"],
)
def test_other_kinds_go_to_libjpeg(data):
    assert "needs libjpeg-turbo" in outcome("own", plan(None), data)
    assert outcome("fastest", plan(None), data) == outcome("libjpeg", plan(None), data)


def test_progressive_files_of_other_encoders(shared):
    rng, taken = random.Random(0), 0
    for path in sorted((shared / "images").glob("*progressive*")):
        data = path.read_bytes()
        name = "fastest" if "needs" in str(outcome("own", plan(None), data))[:30] else "own"
        taken += name == "own"
        for key in range(20):
            case = random_plan(rng, *recfeed.decode_image(data).shape[:2]), data, key
            assert outcome(name, *case) == outcome("libjpeg", *case), path.name
    assert taken >= 6


def test_libjpeg_takes_over_part_way():
    data = encode(noise(96, 50), "JPEG", restart_marker_rows=1)
    stray = data.replace(b"\xff\xd4", b"stray\xff\xd4")
    for key in range(10):
        compiled = plan(T.RandomCrop((90, 21)))
        assert "needs libjpeg-turbo" in outcome("own", compiled, stray, key)
        assert outcome("fastest", compiled, stray, key) == outcome("libjpeg", compiled, data, key)


@pytest.mark.parametrize("simd", [True, False], ids=["vector", "plain"])
def test_coefficients_that_overflow_go_to_libjpeg(simd):
    data = bytearray(encode(noise(16, 16), "JPEG", quality=100))
    table = data.index(b"\xff\xdb") + 5
    data[table : table + 64] = b"\xff" * 64
    assert "needs libjpeg-turbo" in outcome("own", plan(None), data, simd=simd)
    assert outcome("fastest", plan(None), data) == outcome("libjpeg", plan(None), data)


@pytest.fixture(scope="module")
def against_unmapped_page():
    """Copies data to where the byte after it cannot be read."""
    room = 16 * mmap.PAGESIZE
    pages = mmap.mmap(-1, room + mmap.PAGESIZE)
    guard = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(pages, room)))
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0

    def place(data):
        pages[room - len(data) : room] = data
        return memoryview(pages)[room - len(data) : room]

    return place


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_mutants_get_the_same_pixels_or_verdict(sampling, against_unmapped_page):
    rng = random.Random(sampling)
    for _ in range(40):
        height, width = rng.randint(1, 70), rng.randint(1, 70)
        intact = random_jpeg(rng, sampling, height, width)
        cut = intact[: -rng.randint(3, 40)] + intact[-2:]
        mutants = [mutate(rng, intact) for _ in range(20)]
        for key, data in enumerate([intact, intact[:-2], cut, cut[:-2], *mutants]):
            case = random_plan(rng, height, width), against_unmapped_page(data), key
            assert outcome("fastest", *case) == outcome("libjpeg", *case)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_mutants_raise_the_same_suspicions(sampling):
    def verdict(name, data):
        with decoder(name):
            try:
                return plan(None).check(data)
            except recfeed.Error as error:
                return str(error)

    rng = random.Random(sampling)
    for _ in range(20):
        intact = random_jpeg(rng, sampling, rng.randint(1, 70), rng.randint(1, 70))
        for data in intact, *(mutate(rng, intact) for _ in range(20)):
            assert verdict("fastest", data) == verdict("libjpeg", data)


def test_tables_are_not_lent_to_the_next_image():
    good = encode(noise(16, 16), "JPEG")
    counts = good.index(b"\xff\xc4") + 5
    bad = good[:counts] + b"\x03\x00\x03" + good[counts + 3 :]  # Three codes of one bit.
    for data in good, bad, bad, good, encode(noise(16, 16), "JPEG", optimize=True), good:
        assert outcome("fastest", plan(None), data) == outcome("libjpeg", plan(None), data)


def test_the_environment_turns_it_off(monkeypatch):
    monkeypatch.setenv("RECFEED_JPEG", "libjpeg")
    assert run_python("print(recfeed._native.choose_jpeg_decoder('own'))").strip() == "libjpeg"


@pytest.mark.parametrize("quality", [1, 100])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_large_files_of_noise(quality, subsampling):
    for options in ({"optimize": False}, {"restart_marker_rows": 50}):
        data = encode(
            noise(1100, 1700), "JPEG", quality=quality, subsampling=subsampling, **options
        )
        assert (recfeed.decode_image(data) == np.asarray(Image.open(io.BytesIO(data)))).all()


@pytest.mark.parametrize("length", [0, 1, 2])
@pytest.mark.parametrize("marker", [0xC4, 0xDB, 0xDD, 0xE0, 0xEE, 0xFE])
def test_an_empty_segment_between_scans_gets_the_same_verdict(marker, length):
    at = PROGRESSIVE.rindex(b"\xff\xda")
    data = PROGRESSIVE[:at] + bytes([0xFF, marker, 0, length]) + PROGRESSIVE[at:]
    assert outcome("fastest", plan(None), data) == outcome("libjpeg", plan(None), data)
