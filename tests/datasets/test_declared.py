import json
import pickle
import threading

import numpy as np
import pytest

import recfeed
from bench.file_server import FileServer
from framing import example, tfrecord, tile
from recfeed import Feature, ImageFeature
from recfeed import transforms as T
from tfds_folders import (
    box,
    group,
    image,
    label,
    node,
    sequence,
    tensor,
    write_features,
    write_splits,
)


def write(folder, features, examples=({"x": 1},), **names):
    write_splits(folder, {"train": [[tfrecord(example(each)) for each in examples]]})
    write_features(folder, features)
    for name, text in names.items():
        (folder / f"{name}.labels.txt").write_text(text, newline="")
    return folder


def schema_of(folder):
    return recfeed.open(folder).declared_schema()


def remarked(schema):
    return {line.split("'")[1] for line in repr(schema).split("\n") if "  # " in line}


FLAT, LENGTHS = "x/ragged_flat_values", "x/ragged_row_lengths_0"
COUNTS = Feature("int64", (None,))
EXACT = [
    (tensor("int32"), Feature("int32")),
    (tensor("string", 2), Feature("bytes", (2,))),
    (tensor("float64", 2, 3, encoding="bytes"), Feature("float64", (2, 3), raw=True)),
    (tensor("int8", optional=True), Feature("int8", default=-128)),
    (sequence(tensor("bool", 3, encoding="ZLIB")), Feature("bool", (None, 3), encoding="zlib")),
    (sequence(box(), 5), Feature("float32", (5, 4))),
    (image(), ImageFeature()),
    (image(1), ImageFeature(mode="gray")),
    (image(1, "uint16"), ImageFeature(mode="stored")),
    (node("LabeledImage", "image", shape={"dimensions": [8, 8, 1]}), ImageFeature(mode="stored")),
    (sequence(image(4)), ImageFeature(mode="rgba", frames="all")),
    (node("Video", "video", shape={"dimensions": [9, 8, 8, 3]}), ImageFeature(frames=9)),
    (node("MyOwnTensor", "tensor", dtype="uint8"), Feature("uint8")),
]
REMARKED = [
    (tensor("int32", 2, None), {"x": Feature("int32", (None,))}),
    (tensor("bfloat16", 2), {"x": Feature("float32", (2,))}),
    (image(1, "float32"), {"x": ImageFeature(mode="stored")}),
    (box("XYWH"), {"x": Feature("float32", (4,))}),
    (node("Audio", "audio", lazyDecode=True), {"x": Feature("bytes")}),
    (node("OpticalFlow", "jsonFeature", json="{}"), {"x": Feature("int64")}),
    (sequence(tensor("complex64")), {"x": COUNTS}),
    (sequence(sequence(box())), {FLAT: Feature("float32", (None, 4)), LENGTHS: COUNTS}),
    (sequence(node("Video", "video")), {FLAT: ImageFeature(frames="all"), LENGTHS: COUNTS}),
    (
        sequence(tensor("int16", None, None, encoding="bytes")),
        {"x/value": Feature("int16", (None,), raw=True), "x/shape": Feature("int64", (None, 2))},
    ),
]


@pytest.mark.parametrize(("declared", "feature"), EXACT)
def test_a_kind_has_its_true_type_and_shape(tmp_path, declared, feature):
    schema = schema_of(write(tmp_path, {"x": declared}))
    assert (schema, remarked(schema)) == ({"x": feature}, set())
    assert eval(repr(schema)) == pickle.loads(pickle.dumps(schema)) == schema


@pytest.mark.parametrize(("declared", "wanted"), REMARKED)
def test_other_kinds_stay_as_stored_with_a_remark(tmp_path, declared, wanted):
    schema = schema_of(write(tmp_path, {"x": declared}, [{"x": 1, "xy": 2}]))
    assert (schema, remarked(schema)) == (wanted, {next(iter(wanted))})


def test_the_three_layouts_agree(tmp_path):
    steps = group({"a": tensor("float32", 7), "seen": image()})
    features = {"features": label(2), "a/b": node("Text", "text"), "steps": sequence(steps)}
    wanted = {
        "features": Feature("int64"),
        "a/b": Feature("bytes"),
        "steps/a": Feature("float32", (None, 7)),
        "steps/seen": ImageFeature(frames="all"),
    }
    assert schema_of(write(tmp_path, features)) == wanted

    def old(class_name, content):
        return {"type": f"tensorflow_datasets.core.features.x.{class_name}", "content": content}

    old_steps = {
        "a": old("Tensor", {"shape": [7], "dtype": "float32"}),
        "seen": old("Image", {"shape": [None, None, 3], "encoding_format": "png"}),
    }
    oldest = {
        "features": old("ClassLabel", {"num_classes": 2}),
        "a/b": old("Text", {}),
        "steps": old("Dataset", {"feature": old("FeaturesDict", old_steps), "length": None}),
    }
    for content in (oldest, {"features": features}, json.dumps({"features": features})):
        text = json.dumps(old("FeaturesDict", content), indent=1).replace("\n", "\r\n")
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (tmp_path / "features.json").write_bytes(text.encode(encoding))
            assert schema_of(tmp_path) == wanted


def nested(depth):
    return group({"x": nested(depth - 1)}) if depth else tensor("int8")


BAD_FEATURES = {
    "not JSON": b"{",
    "not text": b"\xff{}",
    "nested too deeply": b"[" * 500_000,
    "larger than 16 MiB": b" " * (17 << 20),
    "is not JSON": b"9" * 100_000,
    "described by a list": b"[]",
    "neither a pythonClassName": b"{}",
    "no dictionary": json.dumps(tensor("int8")).encode(),
    "nested more than 32": {"x": nested(40)},
    "described by a NoneType": {"x": sequence(None)},
    "as its shape": {"x": tensor("int8", 10**30)},
    "cannot have -7|cannot have '-7'": {"x": tensor("int8", -7)},
    "cannot be read": {"x": tensor("int8", 10**9, 10**9)},
    "optional feature": {"x": tensor("int8", 10**9, optional=True)},
    "as its dtype": {"x": tensor(["int8"])},
    "as its length": {"x": node("Sequence", "sequence", feature=box(), length=1e999)},
    "is not text": {"\ud800": box()},
    "longer than": {"x" * 2000: box()},
    "two features have the key": {"a/b": box(), "a": group({"b": box()})},
    "more than 65,536": {"x": node("T", "translation", languages=list(map(str, range(70_000))))},
}


@pytest.mark.parametrize("message", BAD_FEATURES)
def test_a_bad_features_file_is_named_and_stops_nothing_else(tmp_path, message, caplog):
    content = BAD_FEATURES[message]
    write(tmp_path, content if isinstance(content, dict) else {}, [{"image": tile(0), "label": 0}])
    if isinstance(content, bytes):
        (tmp_path / "features.json").write_bytes(content)
    with pytest.raises(recfeed.FormatError, match=message) as caught:
        schema_of(tmp_path)
    assert caught.value.path == str(tmp_path / "features.json")
    if "65,536" not in message:
        assert recfeed.ImageLoader(tmp_path, 1).classes is None
        assert "it is ignored" in caplog.text


def test_files_of_several_folders_must_agree(tmp_path):
    folders = [write(tmp_path / name, {"x": tensor("int8")}) for name in "ab"]
    assert schema_of(folders) == {"x": Feature("int8")}
    write_features(folders[1], {"x": tensor("int16")})
    with pytest.raises(recfeed.FormatError, match="declares other features"):
        schema_of(folders)
    (folders[1] / "features.json").unlink()
    with pytest.raises(recfeed.FormatError, match=r"schema\(\) infers"):
        schema_of(folders)


PICTURE = {"image": tile(0), "label": 1, "up/../x": 0}
LABELS = {"image": image(), "label": label(2), "up/../x": label(1)}


def test_class_names_are_those_of_the_label(tmp_path, caplog):
    write(tmp_path, LABELS, [PICTURE], label="\ufeffcat \r\n\r\nbig dog\r\n", **{"up....x": "a"})
    assert recfeed.ImageLoader(tmp_path, 1).classes == ["cat", "big dog"]
    assert recfeed.ImageLoader(tmp_path, 1, label_key="up/../x").classes == ["a"]
    with FileServer(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            names = recfeed.ImageLoader(server.url + "/", 1, split="train[:1]").classes
        finally:
            server.shutdown()
    assert names == ["cat", "big dog"]
    (tmp_path / "features.json").unlink()
    assert recfeed.ImageLoader(tmp_path, 1).classes == names
    (tmp_path / "label.labels.txt").unlink()
    assert recfeed.ImageLoader(tmp_path, 1).classes is None
    assert not caplog.records


@pytest.mark.parametrize(("content", "why"), [(b"cat\n", "has 1 names"), (b"\xe9\nb", "UTF-8")])
def test_names_that_cannot_be_right_are_ignored(tmp_path, content, why, caplog):
    (write(tmp_path, LABELS, [PICTURE]) / "label.labels.txt").write_bytes(content)
    assert recfeed.ImageLoader(tmp_path, 1).classes is None
    assert why in caplog.text


def test_folders_must_agree_on_their_names(tmp_path, caplog):
    folders = [write(tmp_path / name, LABELS, [PICTURE], label=f"cat\n{name}") for name in "ab"]
    assert recfeed.ImageLoader(folders, 1).classes is None
    assert "its classes are not those of" in caplog.text


CORNERS = [0.125, 0.25, 0.5, 1.0, 0.0, 0.5, 0.75, 0.625]  # of tiles of 8 by 8
IN_PIXELS = [[2, 1, 8, 4], [4, 0, 5, 6]]


def test_boxes_follow_the_image_with_their_classes(tmp_path, caplog):
    objects = sequence(group({"bbox": box(), "occluded": label(9), "type": label(3)}))
    records = [
        {"image": tile(0), "objects/bbox": CORNERS, "objects/type": [2, 0]},
        {"image": tile(1)},
        {"image": tile(2), "objects/bbox": CORNERS[:7], "objects/type": [2, 0]},
        {"image": tile(3), "objects/bbox": CORNERS, "objects/type": [2]},
        {"image": tile(4), "objects/bbox": [1, 2, 3, 4], "objects/type": [2]},
    ]
    write(tmp_path, {"image": image(), "objects": objects}, records, **{"objects-type": "a\nb\nc"})
    loader = recfeed.ImageLoader(tmp_path, 5, boxes=True, on_error="mask")
    [batch] = loader
    assert (batch.boxes.xyxy.tolist(), batch.boxes.classes.tolist()) == (IN_PIXELS, [2, 0])
    assert batch.boxes.offsets.tolist() == [0, 2, 2, 2, 2, 2]
    assert loader.classes == ["a", "b", "c"]
    reasons = ["needs four for every box", "each of the 2 boxes", "boxes need float"]
    assert all(why in e.reason for why, e in zip(reasons, loader.errors, strict=True))
    assert "finds no box" not in caplog.text
    flipped = recfeed.ImageLoader(tmp_path, 1, T.RandomHorizontalFlip(1), boxes=True, indices=[0])
    [batch] = pickle.loads(pickle.dumps(flipped))
    assert batch.boxes.xyxy.tolist() == [[0, 1, 6, 4], [3, 0, 4, 6]]


@pytest.mark.parametrize(
    ("features", "record", "classes"),
    [
        ({"bbox": box(), "label": label(9)}, {"bbox": CORNERS[:4], "label": 7}, [7]),
        ({"faces": sequence(box()), "label": label(9)}, {"faces": CORNERS, "label": 7}, [-100] * 2),
    ],
)
def test_a_class_comes_only_from_beside_the_box(tmp_path, features, record, classes):
    write(tmp_path, features | {"image": image()}, [record | {"image": tile(0)}])
    [batch] = recfeed.ImageLoader(tmp_path, 1, boxes=True)
    assert batch.boxes.xyxy.tolist() == IN_PIXELS[: len(classes)]
    assert (batch.boxes.classes.tolist(), batch.labels.tolist()) == (classes, [7])


def test_boxes_that_are_passed_over_get_a_warning(tmp_path, caplog):
    record = {"image": tile(0), "bbox": CORNERS[4:], "objects/bbox": CORNERS}
    write(tmp_path, {"bbox": box(), "objects": sequence(group({"bbox": box()}))}, [record])
    [batch] = recfeed.ImageLoader(tmp_path, 1, boxes=True)
    assert np.array_equal(batch.boxes.xyxy, IN_PIXELS)
    assert "reads 'objects/bbox', and features= can give 'bbox'" in caplog.text
    write_features(tmp_path, {"bbox": box("XYWH")})
    [batch] = recfeed.ImageLoader(tmp_path, 1, boxes=True)
    assert not len(batch.boxes.xyxy)
    assert "finds no box" in caplog.text
