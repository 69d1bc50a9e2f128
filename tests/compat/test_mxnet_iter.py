"""The drop-in for ImageRecordIter, and the .lst reader."""

import numpy as np
import pytest

import recfeed
import recfeed.compat.mxnet as mx
from command import command
from decoders import assert_twins_agree
from framing import image_record, tile, write, write_images, write_insightface
from pictures import apply, distance, encode, noise, plan, scene
from processes import run_python
from recfeed import transforms as T
from recfeed._datasets import lst


@pytest.fixture
def ten(tmp_path):
    return write_images(tmp_path, "recordio", [tile(i) for i in range(10)], index=True)


def iterate(path, **options):
    return mx.io.ImageRecordIter(
        path_imgrec=path, **{"data_shape": (3, 8, 8), "batch_size": 4, **options}
    )


def epoch(iterator):
    """Each batch as its labels, then a dot for each row of padding."""
    batches = list(iterator)
    iterator.reset()
    return " ".join("".join(f"{x:.0f}" for x in b.label[0]) + "." * b.pad for b in batches)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["0123 4567 8901..", "2345 6789", "0123 4567 8901.."]),
        ({"round_batch": "false"}, ["0123 4567 8901.."] * 2),
        ({"batch_size": "13"}, ["0123456789012...", "3456789012345......"]),
        ({"batch_size": 21}, ["012345678901234567890" + "." * 11]),
        ({"num_parts": 3, "part_index": 2, "path_imgidx": "data.idx"}, ["8989.."]),
    ],
)
def test_epochs(ten, options, expected):
    iterator = iterate(ten, **options)
    assert [epoch(iterator) for _ in expected] == expected


def test_the_protocol(ten):
    iterator = iterate(ten, data_name="x", data_shape="(3, 8, 8)", min_aspect_ratio=None)
    assert iterator.provide_data == [("x", (4, 3, 8, 8))]
    assert iterator.provide_label == [("softmax_label", (4,))]
    batches = list(iterator)
    assert not iterator.iter_next()
    for batch in batches:
        assert batch.data[0].dtype == batch.label[0].dtype == np.float32
        assert batch.data[0].asnumpy()[:, 2, 7, 7].tolist() == batch.label[0].tolist()
    iterator.reset()
    iterator.reset()
    assert iterator.iter_next()
    assert (iterator.getlabel().tolist(), iterator.getpad()) == ([2, 3, 4, 5], 0)
    iterator.reset()
    assert iterator.next().index.tolist() == [0, 1, 2, 3]


def test_shuffled_epochs_add_up_to_whole_laps(ten):
    first, again = iterate(ten, shuffle=True), iterate(ten, shuffle=True)
    text = epoch(first) + epoch(first)
    assert text == epoch(again) + epoch(again)
    labels = [digit for digit in text if digit.isdigit()]
    assert labels[:10] != labels[10:]
    assert sorted(labels[:10]) == sorted(labels[10:]) == list("0123456789")


def test_parts_by_bytes_cover_several_files(ten):
    parts = [iterate(f"{ten};{ten}", batch_size=1, num_parts=3, part_index=i) for i in range(3)]
    assert " ".join(map(epoch, parts)) == " ".join("0123456789" * 2)


def test_draws_differ_between_epochs(tmp_path):
    path = write_images(tmp_path, "recordio", [encode(noise(30, 30))] * 4)
    iterator = iterate(path, rand_crop=True)
    first = iterator.next().data[0]
    iterator.reset()
    assert not np.array_equal(first, iterator.next().data[0])


@pytest.mark.parametrize(("name", "title"), [("a.tfrecord", "TFRecord"), ("a.tar", "WebDataset")])
def test_another_format_is_refused_by_name(ten, tmp_path, name, title):
    assert command("pack", ten, "-o", tmp_path / name).status == 0
    with pytest.raises(mx.MXNetError, match=f"path_imgrec is {title}, not RecordIO"):
        iterate(tmp_path / name)


def test_insightface(tmp_path):
    write_insightface(tmp_path, header_first=True)
    assert epoch(iterate(tmp_path / "train.rec")) == "0001 1122 2333"


def test_bad_samples(tmp_path):
    path = write_images(tmp_path, "recordio", [b"junk" if i == 1 else tile(i) for i in range(6)])
    iterator = iterate(path, on_error="skip")
    assert epoch(iterator) == "023 450."
    assert [error.record for error in iterator.errors] == [1, 1]
    iterator = iterate(path, batch_size=3)
    with pytest.raises(mx.MXNetError, match="record 1"):
        iterator.next()
    assert epoch(iterator) == "345"


def test_a_last_batch_that_is_bad_ends_the_epoch(tmp_path):
    path = write_images(tmp_path, "recordio", [b"junk" if i == 5 else tile(i) for i in range(6)])
    iterator = iterate(path)
    iterator.next()
    with pytest.raises(mx.MXNetError, match="record 5"):
        iterator.next()
    assert not iterator.iter_next()


def test_a_failure_that_is_no_batchs_own_costs_no_batch(ten):
    iterator, content = iterate(ten), ten.read_bytes()
    for expected in ("0123 4567 8901..", "2345 6789"):
        iterator.reset()
        ten.write_bytes(b"")
        for _ in range(4):
            with pytest.raises(mx.MXNetError, match="changed"):
                iterator.next()
        ten.write_bytes(content)
        assert epoch(iterator) == expected


def test_an_index_of_another_length_selects_no_subset(ten, caplog):
    short = ten.with_name("short")
    short.write_text("0\t0\n")
    assert epoch(iterate(ten, path_imgidx=short, batch_size=5)) == "01234 56789"
    assert "lists 1 records, but all 10 are used" in caplog.text


def test_draws_follow_seed_aug_and_not_the_threads(tmp_path):
    path = write_images(tmp_path, "recordio", [encode(noise(30, 30))] * 4)

    def crops(**options):
        return iterate(path, rand_crop=True, **options).next().data[0].tobytes()

    assert crops(seed_aug=1, preprocess_threads=1) == crops(seed_aug=1, seed=7) == crops(seed=1)
    assert crops(seed_aug=1) != crops(seed_aug=2)


def test_replace_keeps_the_shape_and_a_fourth_channel_is_opaque(tmp_path):
    cut = encode(noise(30, 30), "JPEG")[:-200]
    path = write_images(tmp_path, "recordio", [tile(0), cut, tile(2), tile(3)])
    iterator = iterate(path, on_error="replace", data_shape=(4, 8, 8))
    images = iterator.next().data[0]
    assert (images.shape, [error.record for error in iterator.errors]) == ((4, 4, 8, 8), [1])
    assert (images[:, 3] == 255).all()


def test_listed_labels_go_by_id(tmp_path):
    path = write(tmp_path, "recordio", [image_record(0, tile(i), 2**63 + i) for i in range(4)])
    listing = tmp_path / "data.lst"
    listing.write_text("".join(f"{2**63 + i}\t{i + 5}\tx.png\n" for i in (3, 0, 2, 1)))
    assert epoch(iterate(path, path_imglist=listing)) == "5678"
    listing.write_text(f"{2**63}\t1\tx.png\n")
    with pytest.raises(mx.MXNetError, match=f"index {2**63 + 1}"):
        iterate(path, path_imglist=listing).next()


def test_lst_is_read_tolerantly(tmp_path):
    path = tmp_path / "data.lst"
    path.write_bytes(
        b"\xef\xbb\xbf0\t1.0\t2 a.jpg\r\n\r\n7 \t 1\t2 \tb\\c.jpg\n8 3  d e.jpg\n9 4 5"
    )
    assert list(lst.read(path)) == [
        (0, (1,), "2 a.jpg"),
        (7, (1, 2), "b\\c.jpg"),
        (8, (3,), "d e.jpg"),
        (9, (4,), "5"),
    ]
    for line in ("1\tcat\tb.jpg\tc", "1\ta.jpg", "x\t1\ta.jpg", "1"):
        path.write_text(f"0\t1\ta.jpg\n\n{line}\n")
        with pytest.raises(recfeed.FormatError, match="line 3"):
            list(lst.read(path))


@pytest.mark.parametrize(
    "options",
    [
        {"mean_img": __file__},
        {"mean_img": "s3://bucket/mean.bin"},
        {"inter_method": 5},
        {"rotate_list": "90;180"},
        {"max_random_contrast": -1},
        {"aug_seq": "other"},
        {"dtype": "int8"},
        {"data_shape": (8, 8)},
        {"batch_size": None},
        {"label_width": 2},
        {"part_index": 1},
        {"std_g": 0},
        {"pad": "wide"},
        {"max_random_scale": 0.5},
        {"rand_crop": True, "random_resized_crop": True},
        {"on_error": "ignore"},
        {"memory_limit": 1000},
    ],
    ids=str,
)
def test_refusals_name_the_option(ten, options):
    with pytest.raises(mx.MXNetError, match=next(iter(options))):
        iterate(ten, **options)


def test_only_unknown_options_warn(ten):
    with pytest.warns(UserWarning, match="did you mean rand_mirror") as caught:
        iterate(ten, rand_miror=1, inter_method="1", mean_img="", verbose=False)
    assert [warning.filename for warning in caught] == [__file__]


def augmented(picture, key=0, size=None, **options):
    shape = (3, *(size or picture.shape[:2]))
    return apply(mx.io.make_transform(data_shape=shape, dtype="uint8", **options), picture, key)


def test_a_quarter_turn_is_about_a_pixel_corner():
    picture = noise(10, 10)
    turned = augmented(picture, rotate=90, fill_value=7)
    assert np.array_equal(turned[1:], np.rot90(picture)[:-1])
    assert (turned[0] == 7).all()


def test_a_cropped_warp_is_part_of_the_whole():
    picture, options = noise(40, 50), {"max_rotate_angle": 180, "max_shear_ratio": 1}
    for key in range(50):
        whole = augmented(picture, key, **options)
        assert np.array_equal(augmented(picture, key, (8, 6), **options), whole[16:24, 22:28])


def test_hls_keeps_colours_that_it_does_not_shift():
    assert distance(augmented(noise(50, 50), random_h=1), noise(50, 50)).max() <= 6


def test_shifts_agree_with_their_plain_twins():
    options = {"random_h": 90, "random_s": 200, "random_l": 200, "pca_noise": 1, "dtype": "uint8"}
    for width in range(1, 60):
        transform = mx.io.make_transform(data_shape=(4, 5, width), **options)
        assert_twins_agree(plan(transform, "rgba"), noise(5, width, 4), key=width)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad(mode):
    padded = apply(T.Pad((1, 2, 3, 4), padding_mode=mode), noise(6, 7))
    assert np.array_equal(padded, np.pad(noise(6, 7), ((2, 4), (1, 3), (0, 0)), mode))
    assert plan([T.Resize((5, 6)), T.Pad((1, 2))]).fixed_size == (9, 8)


def test_lighting_is_mostly_along_grey():
    grey = np.full((1, 1, 3), 128, np.uint8)
    drawn = np.array([apply(T.RandomLighting(0.5), grey, key)[0, 0] for key in range(500)])
    assert drawn.mean(0) == pytest.approx([128] * 3, abs=2)
    assert drawn.std(0) == pytest.approx([16] * 3, rel=0.1)
    assert np.corrcoef(drawn.T).min() > 0.95


@pytest.mark.process
def test_two_iterators_of_large_batches_stay_small(tmp_path):
    path = write_images(tmp_path, "recordio", [encode(scene(256, 300), "JPEG")] * 600)
    peak = run_python(f"""
        import recfeed.compat.mxnet as mx
        train, validation = (
            mx.io.ImageRecordIter(
                path_imgrec={str(path)!r}, data_shape=(3, 224, 224), batch_size=128, pad=4,
                rand_crop=True, rand_mirror=True, random_h=36, random_s=50, random_l=50)
            for _ in range(2))
        for _ in range(2):
            for first, second in zip(train, validation):
                time.sleep(0.2)  # Lets the read-ahead fill.
            train.reset()
            validation.reset()
        print(peak())
    """)
    assert int(peak) < 500 << 20
