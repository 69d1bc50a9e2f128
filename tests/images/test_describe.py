"""What a header says, and the output size that follows from it."""

import pytest
from PIL import Image

from pictures import encode, noise, plan
from recfeed import LimitError, SchemaError
from recfeed import transforms as T
from recfeed._images.decode import StoredImage, describe_image


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WebP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_output_size_follows_from_the_header(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(noise(10, 30), kind, exif=exif)
    stored = describe_image(data)
    assert stored == (kind, 30, 10, 3, orientation > 4, 3, 8)
    for upright in False, True:
        compiled = plan([T.Resize(5), T.Pad((1, 2))], exif_orientation=upright)
        assert compiled.output_size(stored) == compiled.render(data, 0).shape[:2]


def test_caps_belong_to_the_plan():
    data = encode(noise(8, 8), "JPEG")
    at = data.index(b"\xff\xc0") + 5
    stored = describe_image(data[:at] + (60_000).to_bytes(2, "big") * 2 + data[at + 4 :])
    assert (stored.width, stored.height) == (60_000, 60_000)
    with pytest.raises(LimitError, match="the image is 60000 x 60000 pixels"):
        plan(None).output_size(stored)


def test_a_transform_that_cannot_be_applied_has_no_output_size():
    stored = StoredImage("PNG", 8, 8, 3, False)
    with pytest.raises(SchemaError, match="RandomCrop needs"):
        plan(T.RandomCrop(9)).output_size(stored)
    with pytest.raises(LimitError, match="the transform would make"):
        plan(T.Resize(60_000)).output_size(stored)
