"""ImageRecordIter against the real one."""

import mxnet
import numpy as np
import pytest

import recfeed.compat.mxnet as ours
from framing import image_record, tile, write, write_images
from pictures import encode, noise, scene


def both(path, **options):
    options = {"data_shape": (3, 8, 8), "batch_size": 4, "preprocess_threads": 1, **options}
    return [
        mx.io.ImageRecordIter(path_imgrec=str(path), verbose=False, **options)
        for mx in (ours, mxnet)
    ]


def epochs(iterator, count=4):
    seen = []
    for _ in range(count):
        seen.append([(batch.label[0].asnumpy().tolist(), batch.pad) for batch in iterator])
        iterator.reset()
    return seen


def assert_same_epochs(mine, theirs):
    """MXNet never clears `pad` in a batch that it reuses, so later zeros cannot be compared."""
    found, expected = epochs(mine), epochs(theirs)
    assert found[0] == expected[0]
    for our_epoch, their_epoch in zip(found, expected, strict=True):
        for (labels, pad), (their_labels, their_pad) in zip(our_epoch, their_epoch, strict=True):
            assert labels == their_labels
            assert pad in (0, their_pad)


def pixels(folder, images, **options):
    path = write_images(folder, "recordio", images)
    iterators = both(path, batch_size=len(images), **options)
    return [iterator.next().data[0].asnumpy().astype(float) for iterator in iterators]


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(("parts", "part"), [(1, 0), (3, 0), (3, 1), (3, 2)])
def test_records_and_pad_across_epochs(tmp_path, indexed, parts, part):
    images = [encode(noise(8, 8 + i)) for i in range(31)]
    path = write_images(tmp_path, "recordio", images, index=indexed)
    index = str(path.with_suffix(".idx")) if indexed else ""
    mine, theirs = both(path, path_imgidx=index, num_parts=parts, part_index=part)
    assert_same_epochs(mine, theirs)


@pytest.mark.parametrize("listed", [False, True])
def test_label_vectors_and_descriptions(tmp_path, listed):
    path = write(tmp_path, "recordio", [image_record([i, 0.5], tile(i), 3 * i) for i in range(9)])
    listing = tmp_path / "data.lst"
    listing.write_text("".join(f"{3 * i}\t{-i}\t2.5\t{i}.png\n" for i in reversed(range(9))))
    mine, theirs = both(path, label_width=2, path_imglist=str(listing) if listed else "")
    assert_same_epochs(mine, theirs)
    assert repr(mine.provide_data + mine.provide_label) == repr(
        theirs.provide_data + theirs.provide_label
    )


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mirror": True, "dtype": "uint8", "mean_r": 9},
        {"pad": 20, "data_shape": (3, 70, 80)},
        {"pad": 20, "fill_value": 7, "data_shape": (3, 70, 80)},
    ],
    ids=str,
)
def test_exact_pixels(tmp_path, kind, options):
    images = [encode(scene(40 + i, 53 - i), kind) for i in range(4)]
    assert np.array_equal(*pixels(tmp_path, images, **{"data_shape": (3, 31, 32), **options}))


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"mean_r": 123.68, "mean_b": 103.9, "std_g": 57.1, "scale": 0.5}, 1e-4),
        ({"data_shape": (1, 32, 32)}, 1),
        ({"resize": 33}, 1),
        ({"resize": 150}, 1),
        ({"data_shape": (3, 100, 130)}, 2),
        ({"min_crop_size": 55, "max_crop_size": 55}, 1),
        ({"rotate": 30, "data_shape": (3, 60, 70)}, 5),
        ({"min_random_scale": 0.7, "max_random_scale": 0.7, "min_img_size": 64}, 5),
        ({"min_aspect_ratio": 1.5, "max_aspect_ratio": 1.5, "rotate": 100}, 5),
        ({"random_h": 1}, 9),  # Draws no offset, which leaves the round trip through HLS.
    ],
    ids=str,
)
def test_close_pixels(tmp_path, options, tolerance):
    images = [encode(scene(*size)) for size in [(60, 81), (97, 70), (64, 71)]]
    mine, theirs = pixels(tmp_path, images, **{"data_shape": (3, 32, 32), **options})
    assert np.abs(mine - theirs).max() <= tolerance
    assert np.abs(mine - theirs).mean() < 0.6


@pytest.mark.parametrize(
    "options",
    [
        {"rand_crop": True, "pad": 4, "rand_mirror": True},
        {"random_resized_crop": 1, "min_random_area": 0.08, "max_aspect_ratio": 0.4},
        {"random_resized_crop": 1, "min_random_area": 0.8, "max_aspect_ratio": 0.1},
        {"min_crop_size": 10, "max_crop_size": 30, "rand_crop": True},
        {"max_rotate_angle": 40},
        {"max_shear_ratio": 0.5, "rotate": 20},
        {"min_random_scale": 0.6, "max_random_scale": 1.5},
        {"max_aspect_ratio": 0.5},
        {"brightness": 0.4},
        {"contrast": 0.4},
        {"saturation": 0.4},
        {"random_h": 36},
        {"random_s": 50},
        {"random_l": 50},
        {"pca_noise": 0.3},
    ],
    ids=str,
)
def test_distributions(tmp_path, options):
    """Each pixel has the same mean and deviation over many draws."""
    picture = scene(32, 44).copy()
    if {"contrast", "saturation"} & set(options):
        picture[..., 2] = picture[..., 0]  # MXNet's grey swaps the weights of these two.
    mine, theirs = pixels(tmp_path, [encode(picture)] * 2000, data_shape=(3, 24, 24), **options)
    spread = theirs.std(0).mean()
    assert spread > 3
    assert np.abs(mine.mean(0) - theirs.mean(0)).mean() < 0.6 + 0.05 * spread
    assert np.abs(mine.std(0) - theirs.std(0)).mean() < 0.05 * spread


def test_a_module_trains_on_real_ndarrays(tmp_path):
    path = write_images(tmp_path, "recordio", [tile(0), tile(255)] * 8, [0, 1] * 8)
    iterator = ours.io.ImageRecordIter(
        path_imgrec=path, data_shape=(3, 8, 8), batch_size=4, mean_r=128, scale=0.01, ndarray=True
    )
    layer = mxnet.sym.FullyConnected(mxnet.sym.var("data"), num_hidden=2)
    module = mxnet.mod.Module(mxnet.sym.SoftmaxOutput(layer, name="softmax"))
    module.fit(iterator, num_epoch=3)
    assert module.score(iterator, "acc") == [("accuracy", 1)]
