"""mode="stored": a file's own values and channels, through the transforms and the loaders."""

import gzip
import pickle

import numpy as np
import pytest
from PIL import Image

from framing import write_images
from pictures import encode, noise, plain_png, plan
from recfeed import ImageLoader, SchemaError, decode_image
from recfeed import transforms as T

DEPTH = np.arange(20 * 30, dtype=np.uint16).reshape(20, 30, 1) * 100
each_type = pytest.mark.parametrize("dtype", ["uint8", "uint16"])
each_count = pytest.mark.parametrize("channels", [1, 2, 3, 4])


def values(dtype, channels, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(0, np.iinfo(dtype).max, (37, 45, channels), dtype, endpoint=True)


def stored(pixels, transform=None, seed=0):
    return decode_image(plain_png(pixels), "stored", transform=transform, seed=seed)


def same(found, expected):
    return found.dtype == expected.dtype and np.array_equal(found, expected)


def geometry(fill, **how):
    return [
        T.Resize((50, 13), **how),
        T.Resize(11, **how),
        T.Letterbox(40, fill, **how),
        T.Pad((1, 2, 3, 4), fill),
        T.Pad(5, padding_mode="reflect"),
        T.RandomCrop(40, 6, fill=fill),
        T.RandomResizedCrop(33, **how),
        T.RandomRotation(50, expand=True, fill=fill, **how),
        T.RandomAffine(20, (0.2, 0.2), (0.5, 2), 10, fill=fill, **how),
        T.RandomAffine(0, (0.3, 0.3), fill=fill, **how),
        [T.RandomZoomOut(fill, p=1), T.RandomHorizontalFlip(1), T.Resize((30, 30), **how)],
        T.RandomChoice([T.ScaleJitter((20, 20), **how), T.RandomVerticalFlip(1)]),
        T.RandomErasing(1, value=fill),
    ]


@each_type
@each_count
def test_values_and_channels_are_the_files(dtype, channels):
    pixels = values(dtype, channels)
    assert same(stored(pixels), pixels)
    planar = plan(None, "stored", "NCHW").render(plain_png(pixels), 0)
    assert same(planar, pixels.transpose(2, 0, 1))


def test_a_palette_gives_its_numbers():
    classes = noise(9, 11, 1) % 16
    mask = Image.fromarray(classes[..., 0])
    mask.putpalette(noise(16, 1).tobytes())
    assert same(decode_image(encode(mask, transparency=3), "stored"), classes)


@pytest.mark.parametrize(
    ("kind", "channels", "mode"),
    [("JPEG", 1, "gray"), ("JPEG", 3, "rgb"), ("WebP", 3, "rgb"), ("WebP", 4, "rgba")],
)
def test_jpeg_and_webp_are_as_decoded(kind, channels, mode):
    data = encode(noise(160, 200, channels).squeeze(), kind)
    whole = decode_image(data, mode)
    assert same(decode_image(data, "stored"), whole)
    assert same(decode_image(data, "stored", transform=T.Resize(20)), whole[4::8, 4::8])


@each_type
@each_count
def test_geometry_is_that_of_each_byte_by_nearest_neighbour(dtype, channels):
    pixels, fill = values(dtype, channels), 0x1234 & np.iinfo(dtype).max
    for number, transform in enumerate(geometry(fill, interpolation="bicubic")):
        found = stored(pixels, transform, seed=number)
        assert found.dtype == dtype
        for shift in range(0, 8 * pixels.itemsize, 8):
            on_bytes = geometry(fill >> shift & 255, interpolation="nearest")[number]
            for channel in range(channels):
                plane = encode((pixels[..., channel] >> shift).astype("u1"))
                expected = decode_image(plane, "gray", transform=on_bytes, seed=number)
                assert same((found[..., [channel]] >> shift).astype("u1"), expected), transform


def test_each_step_and_channel_has_its_own_fill():
    found = stored(values("uint16", 3), [T.Pad(1, (1, 300, 65535)), T.Pad(1, 7), T.CenterCrop(51)])
    assert found[25, :3].tolist() == [[0, 0, 0], [7, 7, 7], [1, 300, 65535]]


@each_type
@each_count
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_floats_are_on_the_scale_of_the_type(dtype, channels, layout):
    pixels, most = values(dtype, channels), np.iinfo(dtype).max

    def floats(*transform):
        found = plan(transform, "stored", layout).render(plain_png(pixels), 0)
        return found.transpose(1, 2, 0) if layout == "NCHW" else found

    def padded(fill):
        return np.pad(pixels, [(1, 1), (1, 1), (0, 0)], constant_values=fill)

    assert np.allclose(floats(T.ToTensor(), T.Pad(1, 1.0)), padded(most) / most, rtol=1e-6)
    normal = floats(T.Normalize(0.2, 0.5), T.Pad(1))
    assert np.allclose(normal, (padded(most // 5) / most - 0.2) / 0.5, atol=1e-6)
    assert same(floats(T.ToDtype("float32"), T.Pad(1, 200)), padded(200).astype("f4"))
    assert same(floats(T.ToTensor(), T.ToDtype("float16")), floats(T.ToTensor()).astype("f2"))
    erased = floats(T.ToTensor(), T.RandomErasing(1, value=-3), T.Normalize(0, 2))
    gone = erased == -1.5
    assert gone.any()
    assert np.array_equal(gone.any(axis=2), gone.all(axis=2))
    assert np.allclose(erased[~gone], pixels[~gone] / most / 2)


def test_normalize_takes_a_value_for_each_channel():
    pixels, mean, std = values("uint16", 3), (0.1, 0.2, 0.3), (1, 2, 4)
    assert np.allclose(
        stored(pixels, T.Normalize(mean, std)), (pixels / 65535 - mean) / std, 0, 1e-6
    )


@each_type
@each_count
def test_views_share_one_decoding(tmp_path, dtype, channels):
    pixels = values(dtype, channels)
    views = T.Views([[T.CenterCrop(21), T.RandomHorizontalFlip(1)], T.Pad((-20, -9, 2, -5), 9)])
    path = write_images(tmp_path, "recordio", [plain_png(pixels)])
    [batch] = ImageLoader(path, 1, views, mode="stored", layout="NHWC")
    for found, expected in zip(batch.images, stored(pixels, views), strict=True):
        assert same(found[0], expected)


@pytest.mark.parametrize(
    "colour",
    [
        T.ColorJitter(0.4),
        T.Grayscale(),
        T.RandomGrayscale(),
        T.GaussianBlur(3),
        T.RandomInvert(),
        T.RandomSolarize(9),
        T.RandomEqualize(),
        T.RandAugment(),
        T.TrivialAugmentWide(),
        T.AutoAugment(),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_colour_steps_are_refused_by_name(colour):
    for transform in colour, T.RandomApply([colour]), T.Views([[], colour]):
        with pytest.raises(ValueError, match=f"^{type(colour).__name__} changes colours"):
            ImageLoader("absent.rec", 1, transform, mode="stored")


@pytest.mark.parametrize(
    ("dtype", "transform", "kind", "cause"),
    [
        ("uint8", T.Pad(1, 256), SchemaError, "the fill 256, but this image stores uint8"),
        ("uint8", T.Pad(1, (1, 2, 3)), SchemaError, "3 channels, but this image stores 1"),
        ("uint16", T.Normalize((0, 0, 0), 1), SchemaError, "3 channels, but this image stores 1"),
        ("uint16", T.ToDtype("uint8"), SchemaError, "stores uint16"),
        ("uint16", T.Pad(1, 65536), ValueError, "outside 0..65535"),
        ("uint16", T.Pad(1, -1), ValueError, "outside 0..65535"),
        ("uint16", [T.ToTensor(), T.Pad(1, 2)], ValueError, "outside what ToTensor"),
        ("uint8", [T.Pad(1, (1, 2, 3)), T.Pad(1, (1, 2, 3, 4))], ValueError, "earlier argument"),
    ],
)
def test_arguments_must_suit_the_image(dtype, transform, kind, cause):
    with pytest.raises(kind, match=cause):
        stored(values(dtype, 1), transform)


@pytest.mark.parametrize("transform", [None, T.ToTensor()])
@pytest.mark.parametrize("other", [values("uint16", 1), values("uint8", 2)], ids=["type", "count"])
def test_a_batch_has_one_type_and_count_of_channels(tmp_path, other, transform):
    pictures = [values("uint8", 1)] * 2 + [other] * 2
    path = write_images(tmp_path, "tfrecord", list(map(plain_png, pictures)))
    batches = ImageLoader(path, 2, transform, mode="stored", layout="NHWC")
    for batch, pixels in zip(batches, pictures[::2], strict=True):
        assert same(batch.images[1], stored(pixels, transform))
    with pytest.raises(SchemaError, match="another in its batch 1 x uint8") as caught:
        list(ImageLoader(path, 3, transform, mode="stored"))
    assert caught.value.record == 2


@pytest.mark.parametrize("first", [DEPTH, values("uint8", 3)], ids=["alike", "another first"])
@pytest.mark.parametrize("compressed", [False, True])
def test_depths_load_over_ranks_with_bad_samples_and_resume(tmp_path, first, compressed):
    files = [plain_png(first), *(plain_png(DEPTH + i) for i in range(1, 11))]
    files[4] = files[4][:-30]
    path = write_images(tmp_path, "tfrecord", files)
    if compressed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    options = {"mode": "stored", "layout": "NHWC", "on_error": "mask", "world_size": 3}
    seen = []
    for rank in range(3):
        ahead = ImageLoader(path, 1, rank=rank, **options)
        seen += next(iter(ahead)).indices.tolist()
        loader = ImageLoader(path, 3, rank=rank, **options)
        loader.load_state_dict(ahead.state_dict())
        [batch] = pickle.loads(pickle.dumps(loader))
        seen += batch.indices[batch.valid].tolist()
        for image, position in zip(
            batch.images[batch.valid], batch.indices[batch.valid], strict=True
        ):
            assert same(image, DEPTH + int(position))
        assert not batch.images[batch.indices == 4].any()
    assert sorted({*seen} - {4}) == [0, 1, 2, 3, *range(5, 11)]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("mixer", [T.MixUp, T.CutMix])
def test_mixing_needs_images_alike(tmp_path, layout, mixer):
    files = [plain_png(np.full((16, 16, 2), level, "u2")) for level in (0, 65535)]
    path = write_images(tmp_path, "recordio", [*files, plain_png(noise(16, 16))], [0, 1, 1])
    steps = [T.ToTensor(), mixer(num_classes=2)]
    batches = iter(ImageLoader(path, 2, steps, mode="stored", layout=layout))
    batch = next(batches)
    assert 0 < batch.labels[0, 1] < 1
    assert np.allclose(batch.images.mean(axis=(1, 2, 3)), batch.labels[:, 1], atol=1e-5)
    with pytest.raises(SchemaError, match="stores 3 x uint8 a pixel, and the dataset's first 2 x"):
        next(batches)
