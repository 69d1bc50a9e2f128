"""A tar sample's members as images, labels and features."""

import logging
import zlib

import numpy as np
import pytest

import recfeed
import tars
from framing import tile
from pictures import encode, noise
from recfeed import Feature, ImageFeature
from recfeed import transforms as T


def grey(level, format):
    return encode(np.full((8, 8, 3), level, np.uint8), format)


@pytest.fixture
def shard(tmp_path):
    return lambda *samples: tars.write(tmp_path / "a.tar", samples)


def test_each_sample_has_an_image_of_its_own_kind(shard):
    kinds = {"jpg": "JPEG", "png": "PNG", "JPEG": "JPEG", "webp": "WEBP"}
    order = ["jpg"] * 20 + list(kinds)  # The first samples do not show the other kinds.
    path = shard(*({k: grey(8 * i, kinds[k]), "cls": b"%d" % i} for i, k in enumerate(order)))
    loader = recfeed.ImageLoader(path, 24)
    [batch] = loader
    assert batch.labels.tolist() == loader.targets.tolist() == list(range(24))
    assert np.abs(batch.images[:, 0, 4, 4] - 8 * np.arange(24)).max() <= 1
    [batch] = recfeed.ImageLoader(path, 24, image_key="jpg;webp", on_error="skip")
    assert batch.indices.tolist() == [*range(21), 23]


def test_labels_as_people_write_them(shard):
    texts = [b"7", b"7\n", b" 7\r\n", b"\xef\xbb\xbf7", b"+007", b"7.0", b"\t-7 \n\n"]
    [batch] = recfeed.ImageLoader(shard(*({"png": tile(0), "cls": t} for t in texts)), 8)
    assert batch.labels.tolist() == [7] * 6 + [-7]


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"cls": b"cat\x1b"}, "'cls' holds 'cat.', not a label in decimal text; the sample '0002'"),
        ({"cls": b"0.5"}, "the label 0.5 is not an integer"),
        ({"cls": b"99999999999999999999"}, "is not an integer"),
        ({"cls": b""}, "has 0 label values"),
        ({"cls": b"1 2"}, "has 2 label values"),
        ({}, "'cls' is missing.* has 'png'. A sample's files must be adjacent"),
    ],
)
def test_a_bad_label_is_a_bad_sample(shard, label, message):
    good = {"png": tile(0), "cls": b"1"}
    with pytest.raises(recfeed.SchemaError, match=message):
        list(recfeed.ImageLoader(shard(good, good, {"png": tile(0)} | label), 4))


def test_several_labels_in_a_member_that_is_named(shard):
    path = shard(*[{"png": tile(0), "score": b"0.25, -1e2 " * 50}] * 2)
    [batch] = recfeed.ImageLoader(path, 2, label_key="score", label_dtype="float32")
    assert batch.labels.tolist() == [[0.25, -100] * 50] * 2
    with pytest.raises(
        recfeed.SchemaError, match="no member 'cls'; the samples have 'png', 'score'"
    ):
        recfeed.ImageLoader(path, 2, label_key="cls")


def test_numbers_are_read_from_text_unless_they_are_raw(shard):
    floats = ["0.1", "-3.4e38", "1e-45", ".5", "5.", "0" * 40 + "1" * 30, "0." + "3" * 400, "-inf"]
    path = shard(
        {
            "cls": b"12\n",
            "ids": b"-9223372036854775808,9223372036854775807 " * 20,
            "xs": " ".join(floats).encode(),
            "bin": np.arange(3, dtype="<u2").tobytes(),
            "z": zlib.compress(b"\1\2"),
        }
    )
    schema = {
        "cls": Feature("uint8"),
        "ids": Feature("int64", (None, 2)),
        "xs": Feature("float32", (8,)),
        "bin": Feature("uint16", (3,), raw=True),
        "z": Feature("uint8", (2,), encoding="zlib"),
        "absent": Feature("int64", default=4),
        "__key__": Feature("bytes"),
    }
    [row], [batch] = recfeed.open(path).examples(schema), recfeed.ExampleLoader(path, 1, schema)
    for values in (row, {key: column[0] for key, column in batch.items()}):
        assert {key: np.asarray(value).tolist() for key, value in values.items()} == {
            "cls": 12,
            "ids": [[-(2**63), 2**63 - 1]] * 20,
            "xs": np.array(floats, "f4").tolist(),
            "bin": [0, 1, 2],
            "z": [1, 2],
            "absent": 4,
            "__key__": b"0000",
        }


@pytest.mark.parametrize(
    ("text", "dtype", "message"),
    [
        (b"1.5", "int64", "holds '1.5', not integers"),
        (b"9223372036854775808", "int64", "not integers"),
        (b"300", "uint8", "holds 300, which its dtype cannot"),
        (b"", "int64", "has 0 values"),
        (b"1e39", "float32", "not numbers"),
        (b"1.2.3", "float32", "not numbers"),
        (b"0.1", "float64", "read as float32"),
    ],
)
def test_text_that_is_not_the_number_asked_for(shard, text, dtype, message):
    with pytest.raises(recfeed.SchemaError, match=f"the member 'cls' .*{message}"):
        list(recfeed.open(shard({"cls": text})).examples({"cls": Feature(dtype)}))


def test_captions_with_no_labels(shard, caplog):
    path = shard(*({"jpg": grey(0, "JPEG"), "txt": text} for text in (b"a cat", b"")))
    with caplog.at_level(logging.WARNING, "recfeed"):
        [batch] = recfeed.ImageLoader(path, 2, features={"txt": Feature("bytes")})
    assert (batch.labels, batch["txt"].tolist(), caplog.text) == (None, [b"a cat", b""], "")
    [batch] = recfeed.ExampleLoader(path, 2)
    assert batch["__key__"].tolist() == [b"0000", b"0001"]


def test_a_mask_follows_the_image_whatever_its_extension(shard):
    picture = encode(noise(16, 16))
    path = shard(*({kind: picture, "seg.png": picture} for kind in ("jpg", "png", "jpg")))
    features = {"seg.png": ImageFeature(mode="stored", follows="jpg")}
    [batch] = recfeed.ImageLoader(path, 3, T.RandomCrop(8), features=features)
    assert np.array_equal(batch.images, batch["seg.png"])
    assert not np.array_equal(batch.images[0], batch.images[2])


def test_a_second_image_never_stands_in_for_a_missing_one(shard, caplog):
    both = {"png": tile(9), "jpg": grey(0, "JPEG")}
    with caplog.at_level(logging.WARNING, "recfeed"):
        [batch] = recfeed.ImageLoader(shard(both, {"png": tile(9)}, both), 3, on_error="skip")
    assert (batch.indices.tolist(), batch.images.any()) == ([0, 2], False)
    assert "'jpg' was chosen over 'png'" in caplog.text
    [batch] = recfeed.ImageLoader(shard(both), 1, features={"jpg": Feature("bytes")})
    assert (batch.images.any(), batch["jpg"][0]) == (False, both["jpg"])


def test_an_image_whose_extension_has_a_dot(shard):
    [batch] = recfeed.ImageLoader(shard({"rgb.png": tile(3)}, {"rgb.webp": tile(4)}), 2)
    assert batch.images[:, 0, 0, 0].tolist() == [3, 4]


def test_what_tar_samples_do_not_have(shard):
    path = shard({"txt": b"text"})
    with pytest.raises(recfeed.SchemaError, match="no member with an image's extension"):
        recfeed.ImageLoader(path, 1)
    with pytest.raises(ValueError, match="boxes=True needs record files"):
        recfeed.ImageLoader(path, 1, boxes=True)
    with pytest.raises(ValueError, match="WebDataset"):
        recfeed.StepLoader(path, 1, {"steps/a": Feature("int64")})
