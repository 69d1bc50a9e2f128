"""Against the real TensorFlow Datasets."""

import json
import random

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import recfeed

tfds.core.utils.gcs_utils._is_gcs_disabled = True  # It would ask Google Cloud Storage otherwise.

F = tfds.features
IN_ORDER = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)


@pytest.fixture(autouse=True)
def accurate_dct(monkeypatch):
    """TensorFlow's default for JPEG is libjpeg's fast DCT."""
    usual = tf.image.decode_image

    def decode_image(data, channels, dtype, **more):
        if tf.as_dtype(dtype) != tf.uint8:
            return usual(data, channels, dtype, **more)
        return tf.cond(
            tf.io.is_jpeg(data),
            lambda: tf.io.decode_jpeg(data, channels, dct_method="INTEGER_ACCURATE"),
            lambda: usual(data, channels, dtype, **more),
        )

    monkeypatch.setattr(tf.image, "decode_image", decode_image)


def flattened(value, key=""):
    """One of TFDS's examples as tensors by their keys, with the steps of an episode stacked."""
    if isinstance(value, tf.data.Dataset):
        value = value.batch(1 << 20).get_single_element()
    if not isinstance(value, dict):
        return {key: value}
    parts = (flattened(member, f"{key}/{name}" if key else name) for name, member in value.items())
    return {key: tensor for part in parts for key, tensor in part.items()}


def as_stored(example, schema):
    """The values that each key of `schema` should have."""
    for key, value in flattened(example).items():
        if isinstance(value, tf.RaggedTensor) and f"{key}/ragged_flat_values" in schema:
            yield f"{key}/ragged_flat_values", value.flat_values.numpy()
            for level, lengths in enumerate(value.nested_row_lengths()):
                yield f"{key}/ragged_row_lengths_{level}", lengths.numpy()
        elif key not in schema:
            yield f"{key}/shape", np.array(value.shape)
            yield f"{key}/value", value.numpy().ravel()
        else:
            yield key, np.array(value.numpy(), object if value.dtype == tf.string else None)


def assert_same(ours, theirs, schema):
    """Returns how many keys were compared."""
    theirs = dict(as_stored(theirs, schema))
    assert set(ours) == set(theirs) == set(schema)
    for key, wanted in theirs.items():
        value, remark = ours[key], schema.remarks.get(key, "")
        if isinstance(schema[key], recfeed.ImageFeature):
            value = np.ascontiguousarray(np.moveaxis(value, -3, -1))
            value = value.view("<f4") if "float32" in remark else value
        elif schema[key].dtype == "bytes":
            value = np.array(value, object)
        if "only a first side may vary" in remark:
            wanted = wanted.ravel()
        np.testing.assert_array_equal(value, wanted, key, strict=True)
    return len(theirs)


def row_of(batch):
    """The only row of a batch."""
    return {k: v.values if isinstance(v, recfeed.Ragged) else v[0] for k, v in batch.items()}


def test_every_value_of_every_folder(shared):
    folders = [path.parent for path in (shared / "tfds").rglob("dataset_info.json")]
    assert len(folders) >= 5
    for folder in folders:
        theirs = tfds.builder_from_directory(folder).as_dataset("all", read_config=IN_ORDER)
        dataset = recfeed.open(folder, split="all")
        schema, compared = dataset.declared_schema(), 0
        loader = recfeed.ExampleLoader(folder, 1, schema, split="all")
        for example, batch, wanted in zip(dataset.examples(schema), loader, theirs, strict=True):
            compared += assert_same(example, wanted, schema)
            assert_same(row_of(batch), wanted, schema)
        assert compared == len(dataset) * len(schema) > 0


def test_further_kinds_in_two_layouts(tmp_path):
    def pixels(*shape, dtype=np.uint8):
        return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)

    def tensor(shape, dtype, **more):
        return F.Tensor(shape=shape, dtype=dtype, **more)

    kinds = {
        "image": (F.Image(), pixels(9, 7, 3)),
        "grey": (F.Image(shape=(None, None, 1), encoding_format="jpeg"), pixels(9, 7, 1)),
        "alpha": (F.Image(shape=(4, 5, 4)), pixels(4, 5, 4)),
        "deep": (F.Image(dtype=np.uint16), pixels(4, 5, 3, dtype=np.uint16)),
        "clip": (F.Video((2, 4, 5, 3)), list(pixels(2, 4, 5, 3))),
        "pair": (F.Sequence(tensor((3,), np.int8), length=2), [[1, 2, 3], [4, 5, -6]]),
        "none": (F.Sequence(F.Text()), []),
        "words": (tensor((2,), np.str_), ["a", "é"]),
        "rows": (tensor((None, 2), np.int16, encoding="zlib"), np.int16([[1, 2], [3, -4]])),
        "flags": (F.Sequence(tensor((2,), np.bool_, encoding="zlib")), [[True, False]] * 3),
        "largest": (tensor((), np.uint64), np.uint64(2**64 - 1)),
        "no float": (tensor((2,), np.float32, optional=True), None),
        "no text": (tensor((), np.str_, optional=True), None),
        "boxes": (F.Sequence(F.Sequence(F.BBoxFeature())), [[F.BBox(0.0, 0.25, 0.5, 1.0)], []]),
        "a/b": ({"c/d": F.ClassLabel(names=["x", "y z"])}, {"c/d": 1}),
    }
    features = F.FeaturesDict({key: feature for key, (feature, _) in kinds.items()})
    payload = features.serialize_example({key: value for key, (_, value) in kinds.items()})
    features.save_config(tmp_path)
    with recfeed.Writer(tmp_path / "train.tfrecord") as writer:
        writer.write(payload)
    dataset = recfeed.open(tmp_path)
    schema = dataset.declared_schema()
    assert_same(next(dataset.examples(schema)), features.deserialize_example(payload), schema)
    assert recfeed.ImageLoader(tmp_path, 1, label_key="a/b/c/d").classes == ["x", "y z"]
    (tmp_path / "features.json").write_text(json.dumps(features.to_json()))
    assert dataset.declared_schema() == schema


def test_kinds_within_sequences_have_the_keys_that_tfds_writes(tmp_path):
    frame, grid = np.full((4, 5, 3), 7, np.uint8), np.int16([[1, 2, 3], [4, 5, 6]])
    varying = F.Tensor(shape=(None, None), dtype=np.int16, encoding="zlib")
    kinds = {
        "clips": (F.Sequence(F.Video((None, 4, 5, 3))), [[frame] * 2, [frame]]),
        "grids": (F.Sequence(varying), [grid, grid.T]),
        "deep": (F.Sequence(F.Sequence(varying)), [[grid], [grid, grid.T]]),
        "rows": (F.Sequence(F.Tensor(shape=(None,), dtype=np.int16)), list(grid)),
        "said": (F.Sequence(F.TranslationVariableLanguages(["de"])), [{"de": ["a", "b"]}]),
    }
    features = F.FeaturesDict({key: feature for key, (feature, _) in kinds.items()})
    features.save_config(tmp_path)
    with recfeed.Writer(tmp_path / "train.tfrecord") as writer:
        writer.write(features.serialize_example({key: value for key, (_, value) in kinds.items()}))
    dataset = recfeed.open(tmp_path)
    [example] = dataset.examples(dataset.declared_schema())
    assert set(example) == set(dataset.schema())
    assert example["clips/ragged_flat_values"].shape == (3, 3, 4, 5)
    assert example["clips/ragged_row_lengths_0"].tolist() == [2, 1]
    assert example["grids/shape"].tolist() == [[2, 3], [3, 2]]
    assert example["grids/value"].tolist() == [*grid.flat, *grid.T.flat]


def generated_splits(count):
    draw = random.Random(0)

    def term():
        unit = draw.choice(["", "%", "%", "shard"])
        name, size = draw.choice([("train", 105), ("train", 105), ("test", 10)])
        if unit == "shard":
            start, stop = (draw.choice(["", *range(-4, 0), *range(1, 6)]) for _ in "ab")
            lone = f"{name}[{draw.randint(-4, 4)}shard]"
            if draw.random() < 0.3:
                return lone
        elif unit:
            start, stop = (draw.choice(["", *[draw.randint(-204, 204) / 2] * 3]) for _ in "ab")
        else:
            start, stop = (
                draw.choice(["", *[draw.randint(-size - 2, size + 2)] * 3]) for _ in "ab"
            )
        if start == stop == "":
            return name
        return f"{name}[{start}{unit * (start != '')}:{stop}{unit * (stop != '')}]"

    return ["+".join(term() for _ in range(draw.choice([1, 1, 2, 3]))) for _ in range(count)]


LISTED_SPLITS = [
    *(f"train[{part}]" for part in (":90%", ":50%", ":10%", ":30%", ":12.5%", "-10%:", "-5:")),
    *(f"train[{part}]" for part in ("10:20", ":2shard", "1shard", "10:50%")),
    *("train+test", "all", "test + train[:3]+train[1:4]"),
]


def ids_of(folder, split):
    dataset = recfeed.open(folder, split=split)
    ids = [int(each["id"][0]) for each in dataset.examples()]
    assert len(ids) == len(dataset)
    return ids


@pytest.mark.parametrize("split", LISTED_SPLITS)
def test_a_slice_has_the_records_that_tfds_reads(shared, split):
    builder = tfds.builder_from_directory(shared / "tfds/cls/1.0.0")
    theirs = [int(each["id"]) for each in builder.as_dataset(split, read_config=IN_ORDER)]
    assert ids_of(shared / "tfds/cls", split) == theirs


def runs_backwards(split, splits):
    """TFDS refuses such a slice by itself, and in a sum may read the rest of a shard for it."""
    parts = tfds.core.splits.AbstractSplit.from_spec(split).to_absolute(splits)
    return any(part.to is not None and (part.from_ or 0) > part.to for part in parts)


def test_generated_slices_have_the_records_that_tfds_plans_to_read(shared):
    folder, refused = shared / "tfds/cls/1.0.0", 0
    splits = tfds.builder_from_directory(folder).info.splits
    shards = {str(path): ids_of(path, None) for path in folder.glob("*.tfrecord-*")}
    for split in ["train[:200]", "train[:0]", "train[20:10]", *generated_splits(1500)]:
        try:
            plan = [] if runs_backwards(split, splits) else splits[split].file_instructions
        except (ValueError, AssertionError):
            plan = []
        ends = (None if each.take == -1 else each.skip + each.take for each in plan)
        parts = (
            shards[each.filename][each.skip : end] for each, end in zip(plan, ends, strict=True)
        )
        if theirs := [number for part in parts for number in part]:
            assert ids_of(folder, split) == theirs, split
        else:
            refused += 1
            with pytest.raises(ValueError, match="split"):
                recfeed.open(folder, split=split)
    assert 3 < refused < 900


def test_class_names_and_boxes(shared):
    builder = tfds.builder_from_directory(shared / "tfds/cls/1.0.0")
    classes = recfeed.ImageLoader(shared / "tfds/cls", 1, split="all").classes
    assert classes == builder.info.features["label"].names

    builder = tfds.builder_from_directory(shared / "tfds/coco_like/2017/1.0.0")
    loader, count = recfeed.ImageLoader(shared / "tfds/coco_like", 1, boxes=True), 0
    assert loader.classes == builder.info.features["objects"]["label"].names
    for batch, theirs in zip(loader, builder.as_dataset("train"), strict=True):
        height, width, _ = theirs["image"].shape
        xyxy = theirs["objects"]["bbox"].numpy()[:, [1, 0, 3, 2]] * [width, height, width, height]
        np.testing.assert_allclose(batch.boxes.xyxy, xyxy, atol=1e-3)
        np.testing.assert_array_equal(batch.boxes.classes, theirs["objects"]["label"])
        count += len(xyxy)
    assert count
