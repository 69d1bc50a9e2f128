"""JPEGs without an end marker, and those that `strict=False` has libjpeg-turbo complete."""

import random

import numpy as np
import pytest
import simplejpeg
from PIL import Image

from decoders import decoder, three_scans
from pictures import encode, noise, plan, scene
from recfeed import ImageDecodeError
from recfeed import transforms as T

PICTURE = scene(96, 80) // 2 + noise(96, 80) // 4
END_MARKER = b"\xff\xd9"
JPEGS = {
    "baseline": encode(PICTURE, "JPEG"),
    "optimized": encode(PICTURE, "JPEG", optimize=True),
    "restarts": encode(PICTURE, "JPEG", restart_marker_rows=1),
    "411": simplejpeg.encode_jpeg(PICTURE, colorsubsampling="411"),
    "three scans": three_scans(PICTURE[..., 0]),
    "progressive": encode(PICTURE, "JPEG", progressive=True),
    "progressive restarts": encode(PICTURE, "JPEG", progressive=True, restart_marker_rows=1),
    "progressive cmyk": encode(Image.fromarray(PICTURE).convert("CMYK"), "JPEG", progressive=True),
}
MIDDLE = T.CenterCrop(8)
each_jpeg = pytest.mark.parametrize("whole", JPEGS.values(), ids=JPEGS)


@pytest.fixture(autouse=True, params=["fastest", "libjpeg"])
def _each_decoder(request):
    with decoder(request.param):
        yield


def header_size(data):
    scan = data.index(b"\xff\xda")
    return scan + 2 + data[scan + 3]


def later_scans(data):
    return [i for i in range(header_size(data), len(data)) if data.startswith(b"\xff\xda", i)]


@each_jpeg
@pytest.mark.parametrize(
    "end",
    [
        b"",
        b"\xff",
        bytes(2),
        bytes(999),
        b"\xff" * 99,
        b"\xff\0\0",
        b"\xff\xd8",
        b"\xff\xc4ab",
        b"ab",
    ],
    ids=lambda end: end[:4].hex(),
)
def test_every_block_is_enough(whole, end):
    data = whole[:-2] + end
    for compiled in plan(None), plan(MIDDLE):
        assert np.array_equal(compiled.render(data, 0), compiled.render(whole, 0))
    assert "end marker is missing" in plan(None).check(data)


@each_jpeg
def test_filler_does_not_stand_for_missing_blocks(whole):
    rng = random.Random(whole)
    last = len(whole) - 20  # One zero may count as data, and that can end a block or two.
    cuts = [last, *rng.sample(range(header_size(whole), last), 15)]
    for length in cuts + later_scans(whole):
        for filler in b"", bytes(len(whole) * 9), b"\xff" * 99, bytes(len(whole)) + b"\xff":
            for compiled in plan(None), plan(MIDDLE):
                with pytest.raises(ImageDecodeError, match="cut short"):
                    compiled.render(whole[:length] + filler, 0)


def test_arithmetic_coding_needs_its_end_marker(shared):
    """Its decoder takes missing data for zeros, so nothing else shows that the file is whole."""
    with pytest.raises(ImageDecodeError, match="cut short"):
        plan(None).render((shared / "images" / "turbo_testimgari.jpg").read_bytes()[:-2], 0)
