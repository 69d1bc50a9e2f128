"""Against the real TensorFlow."""

import json
import zlib

import numpy as np
import pytest
import tensorflow as tf

import recfeed
import recfeed.compat.tfrecord as tfrecord
from command import facts as report_of
from guide_files import class_colors, record_files
from manual import programs_around_a_move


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


DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "O"]


def their_file(tmp_path, messages):
    path = str(tmp_path / "theirs.tfrecord")
    with tf.io.TFRecordWriter(path) as writer:
        for message in messages:
            writer.write(message.SerializeToString())
    return path


def read_encoded(tmp_path, strings, dtype, shape, encoding):
    """A row for each string."""
    examples = [tf.train.Example() for _ in strings]
    for example, string in zip(examples, strings, strict=True):
        example.features.feature["x"].bytes_list.value.append(string)
    wanted = recfeed.Feature("bytes" if dtype == "O" else dtype, shape, encoding=encoding)
    [batch] = recfeed.ExampleLoader(their_file(tmp_path, examples), len(strings), {"x": wanted})
    return batch["x"]


def varied(dtype, shape):
    draw, count = np.random.default_rng(0), int(np.prod(shape))
    if dtype == "O":
        return np.array([b"\0s" * i for i in range(count)], object).reshape(shape)
    if dtype[0] in "iu":
        return draw.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return np.asarray(
        draw.normal(size=shape) > 0 if dtype == "?" else draw.normal(size=shape), dtype
    )


@pytest.mark.parametrize("name", ["torchdata_sequence_example.tfrecord", "tfx_sequence_eval.gz"])
def test_a_batch_equals_parse_sequence_example(shared, name):
    dataset = recfeed.open(shared / "records" / name)
    _, lists = next(dataset.sequence_examples())
    schema, specs = {}, {}
    for key, (step, *_) in lists.items():
        schema[key] = recfeed.Feature(getattr(step, "dtype", "bytes"), (None, len(step)))
        specs[key] = tf.io.FixedLenSequenceFeature([len(step)], getattr(step, "dtype", tf.string))
    _, theirs, lengths = tf.io.parse_sequence_example(list(dataset), sequence_features=specs)
    [ours] = recfeed.ExampleLoader(dataset, len(dataset), schema)
    assert ours
    for key, column in ours.items():
        padded, mask = column.to_padded()
        np.testing.assert_array_equal(padded, theirs[key].numpy(), strict=True)
        np.testing.assert_array_equal(mask, tf.sequence_mask(lengths[key]))


def test_quantized_frames_as_youtube_8m_stores_them(tmp_path):
    videos = [tf.train.SequenceExample() for _ in range(4)]
    for frames, video in zip((3, 0, 310, 1), videos, strict=True):
        steps = video.feature_lists.feature_list["rgb"].feature
        for frame in varied("u1", (frames, 1024)):
            steps.add().bytes_list.value.append(frame.tobytes())
    schema = {"rgb": recfeed.Feature("uint8", (None, 1024), raw=True)}
    [batch] = recfeed.ExampleLoader(their_file(tmp_path, videos), 4, schema)
    spec = {"rgb": tf.io.FixedLenSequenceFeature([], tf.string)}
    for video, ours, mask in zip(videos, *batch["rgb"].to_padded(300), strict=True):
        _, lists = tf.io.parse_single_sequence_example(video.SerializeToString(), None, spec)
        theirs = tf.reshape(tf.io.decode_raw(lists["rgb"], tf.uint8), [-1, 1024])
        np.testing.assert_array_equal(ours[mask], theirs[:300])


@pytest.mark.parametrize("steps", [[[1, 2], [3, 4, 5, 6]], [[1, 2, 3], []], [[1, 2, 3], None]])
def test_both_refuse_steps_of_another_size(tmp_path, steps):
    record = tf.train.SequenceExample()
    for step in steps:
        feature = record.feature_lists.feature_list["x"].feature.add()
        if step is not None:
            feature.int64_list.value.extend(step)
    spec = {"x": tf.io.FixedLenSequenceFeature([3], tf.int64)}
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.parse_single_sequence_example(record.SerializeToString(), None, spec)
    schema = {"x": recfeed.Feature("int64", (None, 3))}
    with pytest.raises(recfeed.SchemaError, match="in step"):
        list(recfeed.ExampleLoader(their_file(tmp_path, [record]), 1, schema))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (2, 3, 4)], ids=str)
def test_tensors_equal_parse_tensor(tmp_path, dtype, shape):
    array = varied(dtype, shape)
    # Given fewer values than the shape has, make_tensor_proto uses the typed fields.
    few = [array.ravel()[:count] for count in (0, 1, 5) if count < array.size]
    protos = [tf.make_tensor_proto(array), *(tf.make_tensor_proto(a, shape=shape) for a in few)]
    strings = [tf.io.serialize_tensor(array).numpy(), *(p.SerializeToString() for p in protos)]
    theirs = [tf.io.parse_tensor(s, tf.as_dtype(array.dtype)).numpy() for s in strings]
    ours = read_encoded(tmp_path, strings, dtype, shape, "tensor")
    np.testing.assert_array_equal(ours, np.array(theirs, dtype), strict=True)
    np.testing.assert_array_equal(ours[0], array)
    if shape:
        ragged = read_encoded(tmp_path, strings, dtype, (None, *shape[1:]), "tensor")
        np.testing.assert_array_equal(ragged.to_padded()[0], ours, strict=True)


def test_strings_in_a_tensors_content(tmp_path):
    proto = tf.make_tensor_proto([b""] * 3)
    proto.ClearField("string_val")
    proto.tensor_content = b"\1\0\x80\1a" + b"b" * 128
    theirs = tf.io.parse_tensor(proto.SerializeToString(), tf.string).numpy()
    [ours] = read_encoded(tmp_path, [proto.SerializeToString()], "O", (3,), "tensor")
    assert ours.tolist() == theirs.tolist() == [b"a", b"", b"b" * 128]


@pytest.mark.parametrize("dtype", DTYPES[:-1])
def test_zlib_equals_decode_compressed(tmp_path, dtype):
    string = zlib.compress(varied(dtype, (50, 3)).tobytes())
    theirs = tf.io.decode_raw(tf.io.decode_compressed(string, "ZLIB"), tf.uint8)
    [ours] = read_encoded(tmp_path, [string], dtype, (50, 3), "zlib")
    assert (ours.dtype, ours.tobytes()) == (dtype, theirs.numpy().tobytes())


def test_the_guides_programs_before_and_after_give_alike_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record_files()
    before, after = programs_around_a_move("tensorflow")
    exec(before, theirs := {})
    exec(after, ours := {})
    assert ours["images"].shape == theirs["images"].shape
    expected = class_colors(theirs["train"].as_numpy_iterator(), channel_axis=3)
    np.testing.assert_allclose(class_colors(ours["train"], channel_axis=3), expected, atol=0.02)
