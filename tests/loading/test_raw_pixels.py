"""Raw uint8 pixels as images, and telling them from encoded ones."""

import pickle

import numpy as np
import pytest
from PIL import Image

from detection import payload
from framing import example, write, write_images
from pictures import encode, noise
from recfeed import ImageDecodeError, ImageLoader, LimitError, decode_image
from recfeed import transforms as T
from recfeed._loading.loader import job_of
from recfeed._native import parse_example

PICTURE = noise(20, 30)
SIZE = {"height": 20, "width": 30, "depth": 3}


def records(folder, *features):
    return write(folder, "tfrecord", [example({"label": 1} | each) for each in features])


def raw(pixels, key="image_raw", names=tuple(SIZE)):
    return {key: pixels.tobytes(), **dict(zip(names, pixels.shape, strict=False))}


def images(path, transform=None, **options):
    return [b.images[0] for b in ImageLoader(path, 1, transform, layout="NHWC", **options)]


@pytest.mark.parametrize("key", ["image_raw", "image/encoded"])
@pytest.mark.parametrize("prefix", ["", "image/"])
@pytest.mark.parametrize("last", [["depth"], ["channels"], []])
def test_each_record_states_its_own_shape(tmp_path, caplog, key, prefix, last):
    pictures = [PICTURE, noise(7, 1), noise(3, 40, 1)]
    names = [prefix + name for name in ("height", "width", *last)]
    found = images(records(tmp_path, *(raw(each, key, names) for each in pictures)), mode="stored")
    assert [each.tolist() for each in found] == [each.tolist() for each in pictures]
    assert caplog.messages == []


@pytest.mark.parametrize("mode", ["rgb", "bgr", "gray", "rgba", "stored"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_they_load_as_their_png_does(tmp_path, mode, channels):
    pixels = noise(37, 45, channels)
    path = records(tmp_path, raw(pixels), {"image_raw": encode(pixels.squeeze())})
    for transform in None, [T.CenterCrop((9, 21)), T.Resize(11), T.ToTensor()]:
        assert np.array_equal(*images(path, transform, mode=mode))


@pytest.mark.parametrize("format", ["recordio", "tfrecord"])
def test_image_shape_serves_every_record(tmp_path, format):
    path = write_images(
        tmp_path, format, [PICTURE.tobytes(), encode(PICTURE), PICTURE.tobytes()[1:]]
    )
    loader = ImageLoader(path, 3, layout="NHWC", image_shape=(20, 30, 3), on_error="skip")
    [batch] = copy = pickle.loads(pickle.dumps(loader))
    assert np.array_equal(batch.images, [PICTURE] * 2)
    assert "1799 bytes are not raw uint8 pixels of height 20, width 30" in str(copy.errors[0])


def test_image_shape_overrules_the_records(tmp_path):
    [found] = images(records(tmp_path, raw(PICTURE)), image_shape=[30, 20, 3])
    assert np.array_equal(found, PICTURE.reshape(30, 20, 3))


@pytest.mark.parametrize("shape", [(20, 30), (3, 20, 30), (0, 30, 3), (20.0, 30, 3), "abc"])
def test_a_bad_image_shape_is_refused_before_any_file_is_opened(shape):
    with pytest.raises((ValueError, TypeError), match="image_shape"):
        ImageLoader("absent.tfrecord", 1, image_shape=shape)


def test_channels_come_before_a_depth_that_means_something_else(tmp_path):
    path = records(tmp_path, raw(PICTURE) | {"depth": 8, "channels": 3})
    assert np.array_equal(images(path), [PICTURE])


def test_a_batch_has_room_for_them(tmp_path):
    loader = ImageLoader(records(tmp_path, raw(PICTURE)), 1)
    assert job_of(loader).recipe.row_bytes[0] == PICTURE.size


@pytest.mark.parametrize("strict", [True, False])
def test_pixels_may_start_like_any_format(tmp_path, strict):
    starts = [encode(PICTURE, "JPEG")[:30], b"\xff\xd8\xff" * 600, b"\x89PNG\r\n\x1a\n", b"GIF8"]
    starts += [b"RIFF\0\0\0\0WEBP", b"BM" + bytes(20), b"II*\0", b"MM\0*", b"P6\n", b"<html>"]
    bodies = [start + PICTURE.tobytes()[len(start) :] for start in starts]
    path = records(tmp_path, *(SIZE | {"image_raw": body} for body in bodies))
    assert [each.tobytes() for each in images(path, strict=strict)] == bodies


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WebP"])
def test_a_file_of_just_that_length_is_still_a_file(tmp_path, kind):
    whole = encode(Image.new("RGB", (30, 20), "teal"), kind)
    padded, cut = whole.ljust(PICTURE.size, b"\0"), whole[:-9]
    path = records(
        tmp_path,
        SIZE | {"image": padded},
        {"image": cut, "height": 1, "width": len(cut), "depth": 1},
    )
    loader = ImageLoader(path, 2, layout="NHWC", on_error="skip")
    assert np.array_equal(next(iter(loader)).images, [decode_image(whole)])
    with pytest.raises(ImageDecodeError) as alone:
        decode_image(cut)
    assert [error.reason for error in loader.errors] == [alone.value.reason]


@pytest.mark.parametrize("height", [0, -1, 21, 2**62, 20.0, b"20", [20, 20]])
def test_an_encoded_image_ignores_what_is_beside_it(tmp_path, height):
    path = records(tmp_path, SIZE | {"image": encode(PICTURE), "height": height})
    assert np.array_equal(images(path), [PICTURE])


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        ({"image_raw": PICTURE.tobytes()}, "need their height and width .* or image_shape="),
        (raw(PICTURE) | {"width": 31}, "1800 bytes are not .* height 20, width 31 and depth 3$"),
        (raw(PICTURE) | {"height": -20, "width": -30}, "height -20, width -30"),
        (raw(PICTURE) | {"height": 2**32 + 20}, "height 4294967316"),
        (raw(PICTURE) | {"height": 2**62, "width": 4}, "width 4"),
        (raw(PICTURE[..., 0]) | {"depth": 3}, r"depth 3. They fit image_shape=\(20, 30, 1\)$"),
        (raw(PICTURE.astype("f4")), "12 bytes a pixel; ExampleLoader"),
        (raw(PICTURE[..., 0].astype("f4")), "any other depth must be stated. They make 4 bytes"),
        (raw(noise(4, 4, 2)), '2 channels, .* 2 with mode="stored"'),
        (raw(noise(4, 4, 13)), "13 channels"),
    ],
)
def test_a_misfit_is_a_bad_sample_that_names_its_cause(tmp_path, features, cause):
    with pytest.raises(ImageDecodeError, match=cause) as caught:
        images(records(tmp_path, features))
    assert caught.value.record == 0


def test_max_pixels_holds(tmp_path):
    with pytest.raises(LimitError, match="max_pixels=599"):
        images(records(tmp_path, raw(PICTURE)), max_pixels=599)


def test_a_second_raw_image_is_remarked_on(tmp_path, caplog):
    path = records(tmp_path, raw(PICTURE) | {"right": PICTURE[::-1].tobytes()})
    assert np.array_equal(images(path, image_key="right"), [PICTURE[::-1]])
    assert caplog.messages == []
    images(path)
    assert "'image_raw' was chosen over 'right'" in caplog.text


@pytest.mark.parametrize("mode", ["rgb", "stored"])
def test_boxes_follow(tmp_path, mode):
    stored = parse_example(payload("tfrecord", b"-", [[3, 0.1, 0.25, 0.5, 1]]), 10)
    path = records(tmp_path, stored | raw(PICTURE, "image/encoded"))
    [batch] = ImageLoader(path, 1, T.RandomHorizontalFlip(1), boxes=True, mode=mode)
    assert np.allclose(batch.boxes.xyxy, [[15, 5, 27, 20]])
