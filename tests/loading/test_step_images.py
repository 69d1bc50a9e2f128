"""A StepLoader's images, encoded features and declared schemas."""

import gzip
import io
import zlib

import numpy as np
import pytest
from PIL import Image

import recfeed
import tfds_folders as tfds
from episodes import episode, rows_of, stacked_rows, strings
from framing import example, tfrecord, tile, write
from pictures import encode, noise
from recfeed import Feature, ImageFeature, StepLoader
from recfeed import transforms as T


def tiles(levels):
    return strings(map(tile, levels))


@pytest.mark.parametrize("form", ["packed", "split lists", "list"])
def test_clips(tmp_path, form):
    levels = [{"video": np.arange(10, 19)}, {"video": np.arange(50, 52)}]
    payloads = [episode({"video": tiles(each["video"])}, form=form) for each in levels]
    path, offsets = write(tmp_path, "tfrecord", payloads), range(0, 8, 2)
    [batch] = StepLoader(path, 11, {"video": ImageFeature()}, offsets={"video": offsets})
    assert batch["video"].shape == (11, 4, 3, 8, 8)
    assert batch["video"][:, :, 0, 0, 0].tolist() == rows_of(levels, "video", offsets)


def test_steps_of_several_frames_and_the_frames_of_an_episode(tmp_path):
    payload = example({"steps/eyes": [*tiles(range(6))], "goals": [*tiles([70, 71, 72])]})
    schema = {"steps/eyes": ImageFeature(frames=2), "goals": ImageFeature(frames=2)}
    path = write(tmp_path, "tfrecord", [payload])
    [batch] = StepLoader(path, 3, schema, offsets={"steps/eyes": [-1, 0]})
    eyes = [[[0, 1], [0, 1]], [[0, 1], [2, 3]], [[2, 3], [4, 5]]]
    assert batch["steps/eyes"][..., 0, 0, 0].tolist() == eyes
    assert batch["goals"][..., 0, 0, 0].tolist() == [[70, 71]] * 3


def test_history_and_masks_share_one_draw(tmp_path):
    pattern = noise(20, 24)[..., 0] // 2
    frames = [encode(pattern + step) for step in range(6)]
    path = write(tmp_path, "tfrecord", [example({"steps/image": frames, "steps/mask": frames})])
    schema = {
        "steps/mask": ImageFeature(mode="stored", follows="steps/image"),
        "steps/image": ImageFeature([T.RandomCrop(8), T.RandomHorizontalFlip()], mode="gray"),
    }
    [batch] = StepLoader(path, 6, schema, offsets={"steps/image": [-1, 0]}, shuffle=True)
    before, now = batch["steps/image"].swapaxes(0, 1)
    assert np.array_equal(batch["steps/mask"], now)
    assert np.array_equal(now, before + (batch.steps > 0).reshape(-1, 1, 1, 1))
    assert len({(crop - step).tobytes() for crop, step in zip(now, batch.steps, strict=True)}) > 3


def test_a_bad_frame_costs_only_the_rows_that_show_it(tmp_path):
    frames = [tile(0), tile(1), tile(2)[:-20], tile(3), tile(4)]
    path = write(
        tmp_path, "tfrecord", [example({"steps/image": tile(9)}), example({"steps/image": frames})]
    )
    options = {"offsets": {"steps/image": [-1, 0]}, "on_error": "skip"}
    loader = StepLoader(path, 6, {"steps/image": ImageFeature()}, **options)
    [batch] = loader
    assert batch["steps/image"][..., 0, 0, 0].tolist() == [[9, 9], [0, 0], [0, 1], [3, 4]]
    assert batch.is_pad["steps/image"][:, 0].tolist() == [True, True, False, False]
    assert [(type(e), e.record, e.reason.split(": ")[:2]) for e in loader.errors] == [
        (recfeed.ImageDecodeError, 1, [f"step {step}", f"the feature 'steps/image', frame {frame}"])
        for step, frame in [(2, 1), (3, 0)]
    ]


@pytest.mark.parametrize("form", ["packed", "list"])
def test_a_step_that_is_encoded_is_one_string(tmp_path, form):
    fixed, varied = np.arange(12.0).reshape(4, 3), [np.arange(n, dtype="<i2") for n in (2, 0, 3, 1)]
    steps = {
        "steps/fixed": strings(zlib.compress(row.tobytes()) for row in fixed),
        "steps/varied": strings(zlib.compress(row.tobytes()) for row in varied),
        "steps/raw": strings(row.tobytes() for row in varied),
    }
    schema = {
        "steps/fixed": Feature("float64", (3,), encoding="zlib"),
        "steps/varied": Feature("int16", (None,), encoding="zlib"),
        "steps/raw": Feature("int16", (None,), raw=True),
    }
    path = write(tmp_path, "tfrecord", [episode(steps, form=form)])
    [batch] = StepLoader(path, 4, schema, offsets={"steps/fixed": [0, 1]})
    assert batch["steps/fixed"].tolist() == rows_of([{"x": fixed}], "x", [0, 1])
    for values, offsets in (batch["steps/varied"], batch["steps/raw"]):
        assert (values.tolist(), offsets.tolist()) == ([0, 1, 0, 1, 2, 0], [0, 2, 2, 5, 6])


def test_encoded_steps_of_the_wrong_sizes_do_not_make_up_for_each_other(tmp_path):
    payload = example({"steps/x": [zlib.compress(bytes(size)) for size in (3, 5)]})
    path, schema = (
        write(tmp_path, "tfrecord", [payload]),
        {"steps/x": Feature("u1", 4, encoding="zlib")},
    )
    with pytest.raises(recfeed.SchemaError, match=r"step 0: .* decodes to 3 bytes in string 0"):
        list(StepLoader(path, 1, schema, offsets={"steps/x": [0, 1]}))


def test_the_declared_schema_loses_the_side_that_counts_steps(tmp_path, caplog):
    steps = {
        "action": tfds.tensor("float32", 2),
        "points": tfds.tensor("int64", None),
        "words": tfds.sequence(tfds.tensor("int64")),
    }
    features = {"steps": tfds.sequence(tfds.group(steps)), "id": tfds.tensor("int64")}
    features |= {"video": tfds.sequence(tfds.image()), "speed": tfds.tensor("float32", 2, 1)}
    values = {
        "steps/action": [0.0, 1, 2, 3],
        "id": 7,
        "video": [tile(4), tile(5)],
        "speed": [8.0, 9],
    }
    tfds.write_splits(tmp_path, {"train": [[tfrecord(example(values))]]})
    tfds.write_features(tmp_path, features)
    loader = StepLoader(tmp_path, 2, offsets={"video": [1], "speed": [0]})
    assert loader.schema == {
        "id": Feature("int64"),
        "speed": Feature("float32", (1,)),
        "steps/action": Feature("float32", (2,)),
        "video": ImageFeature(),
    }
    assert "leaves out 'steps/points', 'steps/words/ragged_flat_values'" in caplog.text
    [batch] = loader
    assert (batch["speed"].tolist(), batch["video"].max()) == ([[[8]], [[9]]], 5)


def plain_steps(stored, feature):
    """One episode's feature, with a row for each step, from the lists of its Example."""
    if isinstance(feature, ImageFeature):
        images = (np.atleast_3d(Image.open(io.BytesIO(string))) for string in stored)
        return np.stack([image.transpose(2, 0, 1) for image in images])
    values = strings(stored) if feature.dtype == "bytes" else np.asarray(stored, feature.dtype)
    return values.reshape(-1, *feature.shape)


@pytest.mark.parametrize("name", ["bridge_dataset", "libero_like"])
@pytest.mark.parametrize("compressed", [False, True])
def test_real_episodes_are_what_plain_python_makes_of_them(shared, tmp_path, name, compressed):
    [folder] = (shared / "tfds" / name).iterdir()
    with recfeed.open(folder, split="train[1:-1]") as dataset:
        examples = list(dataset.examples())
    if compressed:
        for path in folder.iterdir():
            data = path.read_bytes()
            (tmp_path / path.name).write_bytes(
                data if "json" in path.name else gzip.compress(data, 1)
            )
    camera = "steps/observation/image" + ("_0" if name == "bridge_dataset" else "")
    offsets = {camera: [-1, 0], "steps/action": range(16)}
    options = {"offsets": offsets, "shuffle": True, "shuffle_window": "1MB", "split": "train[1:-1]"}
    loader = StepLoader(tmp_path if compressed else folder, 64, **options)
    batches = list(loader)
    order = np.argsort(np.concatenate([batch.indices for batch in batches]))
    assert order.tolist() != sorted(order)
    lengths = [len(each["steps/is_first"]) for each in examples]
    for key, feature in loader.schema.items():
        episodes = [{key: plain_steps(each[key], feature)} for each in examples]
        if not key.startswith("steps/"):
            episodes = [{key: e[key].repeat(n)} for e, n in zip(episodes, lengths, strict=True)]
        found = np.concatenate([batch[key] for batch in batches])[order]
        assert np.array_equal(found, stacked_rows(episodes, key, offsets.get(key))), key
