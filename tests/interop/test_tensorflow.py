"""Against the real TensorFlow."""

import json

import numpy as np
import pytest
import tensorflow as tf

import recfeed
import recfeed.compat.tfrecord as tfrecord
from command import facts as report_of


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return None if kind is None else list(getattr(feature, kind).value)


def assert_same(ours, theirs):
    if theirs and isinstance(theirs[0], bytes):
        assert ours == theirs
    else:
        np.testing.assert_array_equal(ours, theirs)


def test_every_public_example_parses_alike(shared):
    checked = 0
    for name, facts in json.loads((shared / "records/expected.json").read_text()).items():
        if facts.get("kind") not in ("Example", "SequenceExample"):
            continue
        dataset = recfeed.open(shared / "records" / name)
        for payload, (context, lists) in zip(dataset, dataset.sequence_examples(), strict=True):
            theirs = tf.train.SequenceExample.FromString(payload)
            features = {key: values_of(value) for key, value in theirs.context.feature.items()}
            assert set(context) == {key for key, values in features.items() if values is not None}
            for key, values in context.items():
                assert_same(values, features[key])
            assert set(lists) == set(theirs.feature_lists.feature_list)
            for key, steps in lists.items():
                their_steps = theirs.feature_lists.feature_list[key].feature
                for ours, step in zip(steps, their_steps, strict=True):
                    assert_same(ours, values_of(step))
            checked += 1
    assert checked > 1000


def test_a_batch_equals_parse_example(shared):
    dataset = recfeed.open(shared / "records/tfx_taxi-00000-of-00012.gz")
    types = {"bytes": tf.string, "float32": tf.float32, "int64": tf.int64}
    schema = dataset.schema()
    theirs = tf.io.parse_example(
        list(dataset), {key: tf.io.RaggedFeature(types[f.dtype]) for key, f in schema.items()}
    )
    (ours,) = recfeed.ExampleLoader(dataset, len(dataset))
    for key, column in ours.items():
        if isinstance(column, recfeed.Ragged):
            assert column.offsets.tolist() == theirs[key].row_splits.numpy().tolist()
            column = column.values
        np.testing.assert_array_equal(column.ravel(), theirs[key].values.numpy())


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_it_reads_what_we_write_and_we_read_what_it_writes(tmp_path, compression):
    kind = (compression or "").upper()
    payloads = [
        recfeed.pack_example({"n": [-i, i], "x": i / 2, "s": b"\0" * i}, {"steps": [[1], [2, i]]})
        for i in range(200)
    ]
    with recfeed.Writer(tmp_path / "ours.tfrecord", compression=compression, shards=1) as writer:
        for payload in payloads:
            writer.write(payload)
    read = list(tf.data.TFRecordDataset(list(writer.paths), kind).as_numpy_iterator())
    assert read == payloads
    context, lists = tf.io.parse_single_sequence_example(
        read[3],
        {
            "n": tf.io.FixedLenFeature([2], tf.int64),
            "x": tf.io.FixedLenFeature([], tf.float32),
            "s": tf.io.FixedLenFeature([], tf.string),
        },
        {"steps": tf.io.RaggedFeature(tf.int64)},
    )
    assert [context["n"].numpy().tolist(), context["x"], context["s"]] == [[-3, 3], 1.5, b"\0\0\0"]
    assert lists["steps"].to_list() == [[1], [2, 3]]

    with tf.io.TFRecordWriter(str(tmp_path / "theirs"), kind) as writer:
        for payload in payloads:
            writer.write(payload)
    assert list(recfeed.open(tmp_path / "theirs")) == payloads


def test_the_tfrecord_drop_in_shares_a_process_with_it(tmp_path):
    path = str(tmp_path / "a.tfrecord")
    writer = tfrecord.TFRecordWriter(path)
    writer.write({"n": ([-3, 3], "int"), "s": (b"a\0", "byte")})
    writer.close()
    (payload,) = tf.data.TFRecordDataset(path).as_numpy_iterator()
    theirs = tf.train.Example.FromString(payload).features.feature
    (ours,) = tfrecord.example_loader(path, None)
    assert values_of(theirs["n"]) == ours["n"].tolist() == [-3, 3]
    assert values_of(theirs["s"]) == [ours["s"]] == [b"a\0"]


@pytest.mark.parametrize(("name", "compression"), [("a.tfrecord", ""), ("a.tfrecord.gz", "GZIP")])
def test_tensorflow_reads_what_pack_wrote(pets, tmp_path, name, compression):
    paths = report_of("pack", pets, "-o", tmp_path / name, "--shards", 3, "--shuffle")["files"]
    features = {
        "image/encoded": tf.io.FixedLenFeature((), tf.string),
        "image/class/label": tf.io.FixedLenFeature((), tf.int64),
    }
    found = {}
    for payload in tf.data.TFRecordDataset(paths, compression):
        example = tf.io.parse_single_example(payload, features)
        assert tf.io.decode_jpeg(example["image/encoded"]).shape[1:] == (60, 3)
        found[example["image/encoded"].numpy()] = int(example["image/class/label"])
    assert found == {path.read_bytes(): i // 4 for i, path in enumerate(sorted(pets.glob("*/my*")))}
