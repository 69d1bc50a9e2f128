"""JPEGs without an end marker, and those that `strict=False` has libjpeg-turbo complete."""

import io
import random

import numpy as np
import pytest
import simplejpeg
from PIL import Image

from decoders import decoder, three_scans, with_bad_code
from framing import write_images
from pictures import encode, noise, plan, scene
from recfeed import ImageDecodeError, ImageLoader, LimitError, decode_image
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
    "progressive cmyk": encode(
        Image.frombytes("CMYK", (80, 96), noise(96, 80, 4) // 4), "JPEG", progressive=True
    ),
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


@each_jpeg
def test_a_cut_is_completed_as_libjpeg_does(whole):
    rng = random.Random(whole)
    for length in rng.sample(range(header_size(whole), len(whole) - 6), 20):
        cut = whole[:length]
        pixels = decode_image(cut, strict=False)
        assert np.array_equal(
            decode_image(cut, transform=MIDDLE, strict=False), pixels[44:52, 36:44]
        )
        if not later_scans(whole) and not cut.endswith(b"\0\0"):
            assert np.array_equal(pixels, Image.open(io.BytesIO(cut + END_MARKER)))
            assert np.array_equal(pixels, decode_image(cut + END_MARKER, strict=False))


def test_a_cut_between_scans_keeps_the_earlier_ones():
    whole = JPEGS["progressive"]
    scan = later_scans(whole)[-1]
    table = whole.rindex(b"\xff\xc4", 0, scan)
    expected = decode_image(whole[:table] + END_MARKER)
    for length in range(table, scan + 8):
        for filler in b"", bytes(99):
            assert np.array_equal(decode_image(whole[:length] + filler, strict=False), expected)


@each_jpeg
def test_a_cut_header_is_never_completed(whole):
    for length in range(2, header_size(whole)):
        with pytest.raises(ImageDecodeError, match="cut short"):
            decode_image(whole[:length], strict=False)


@pytest.mark.parametrize("end", [b"", END_MARKER])
@pytest.mark.parametrize("strict", [True, False])
def test_max_scans_holds(end, strict):
    data = JPEGS["progressive"][:-2] + end
    scans = 1 + len(later_scans(data))
    decode_image(data, max_scans=scans, strict=strict)
    with pytest.raises(LimitError, match="max_scans"):
        decode_image(data, max_scans=scans - 1, strict=strict)


@each_jpeg
@pytest.mark.parametrize("transform", [None, MIDDLE], ids=["whole", "crop"])
def test_only_what_strict_refuses_counts_as_completed(tmp_path, whole, transform):
    files = [whole, whole[:-2], whole[:-9], with_bad_code(whole), whole[:-9] + END_MARKER]
    path = write_images(tmp_path, "recordio", files)
    (batch,) = ImageLoader(path, 5, transform, on_error="mask")
    assert batch.valid[:4].tolist() == [True, True, False, False]
    lenient = ImageLoader(path, 5, transform, strict=False)
    assert [len(batch.labels) for batch in lenient] == [5]
    assert lenient.stats.completed_images == 5 - batch.valid.sum()


def test_arithmetic_coding_needs_its_end_marker(shared):
    """Its decoder takes missing data for zeros, so nothing else shows that the file is whole."""
    with pytest.raises(ImageDecodeError, match="cut short"):
        plan(None).render((shared / "images" / "turbo_testimgari.jpg").read_bytes()[:-2], 0)
