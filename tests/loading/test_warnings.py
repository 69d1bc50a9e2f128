"""What is passed over is said once, by the loader, `info` and `verify` alike."""

import numpy as np
import pytest

import recfeed
from command import command, facts
from detection import CLASSES, SIDES, WHOLE, payload
from framing import SUFFIXES, example, tile, write, write_images
from recfeed import Feature, ImageLoader
from recfeed import transforms as T
from recfeed._cli import decoding, report

NAMES = "image/object/class/text"
FLAWED = {
    "reversed": (1, 0.8, 0.1, 0.2, 0.9),
    "in pixels": (1, 2, 3, 6, 7),
    "empty": (1, 0.5, 0.1, 0.5001, 0.9),
    "outside the image": (1, 1.0, 0.1, 1.5, 0.9),
}


def examples(folder, *features):
    return write(folder, "tfrecord", map(example, features))


def warnings_of(caplog, path, **options):
    """Those of two epochs, and then those of `info` and `verify`."""
    loader = ImageLoader(path, 100, **options)
    assert len([*loader, *loader]) == 2 * len(loader)
    loaded = caplog.messages
    return loaded, facts("info", path)["warnings"], facts("verify", path)["warnings"]


def batch_of_snippet(path, *flags):
    names = {"print": lambda *_: None}
    exec(facts("info", path, *flags)["snippet"], names)
    return names["batch"]


@pytest.mark.parametrize("flaw", FLAWED)
def test_unusable_boxes_are_counted_wherever_they_lie(tmp_path, format, flaw, caplog):
    payloads = [payload(format, tile(0), [WHOLE])] * 1300
    payloads[1201] = payloads[1203] = payload(format, tile(0), [WHOLE, *[FLAWED[flaw]] * 3])
    path = write(tmp_path, format, payloads)
    for [warning] in warnings_of(caplog, path, boxes=True):
        assert "record 1201" in warning
        assert f"(6 {flaw})" in warning
    assert facts("verify", path)["unusable_boxes"] == facts("info", path)["unusable_boxes"] == 6
    assert "See the 1 warning" in command("verify", path).out


def test_verify_finds_boxes_that_the_survey_did_not(tmp_path, format):
    payloads = [payload(format, tile(0), [])] * 1300
    payloads[1201] = payload(format, tile(0), list(FLAWED.values()))
    assert facts("verify", write(tmp_path, format, payloads))["unusable_boxes"] == 4


def test_boxes_in_pixels_are_reported_though_clipping_keeps_them(tmp_path, caplog):
    path = write(tmp_path, "recordio", [payload("recordio", tile(0), [(1, 0, 0, 5, 6)])])
    [batch] = ImageLoader(path, 1, boxes=True)
    assert batch.boxes.xyxy.tolist() == [[0, 0, 8, 8]]
    assert "1 in pixels" in caplog.text


def test_a_box_that_is_cropped_away_or_overshoots_is_not_reported(tmp_path, format, caplog):
    objects = [(1, 0, 0, 0.1, 0.1), (2, -0.1, -0.1, 1.1, 1.1)]
    path = write(tmp_path, format, [payload(format, tile(0), objects)])
    assert warnings_of(caplog, path, transform=T.CenterCrop(2), boxes=True) == ([], [], [])


@pytest.mark.parametrize("policy", ["skip", "mask"])
def test_only_the_boxes_of_valid_rows_count(tmp_path, policy, caplog):
    images = [tile(0)[:-25], tile(1), tile(2)]
    objects = [[FLAWED["empty"]], [WHOLE], [FLAWED["reversed"]]]
    path = write(tmp_path, "recordio", map(payload, ["recordio"] * 3, images, objects))
    list(ImageLoader(path, 3, boxes=True, on_error=policy))
    assert "record 2" in caplog.messages[-1]
    assert "(1 reversed)" in caplog.messages[-1]


def test_verify_warns_of_boxes_that_the_loader_refuses(tmp_path, format):
    payloads = [payload(format, tile(0), [box]) for box in (WHOLE, (1, 0, np.nan, 1, 1))]
    path = write(tmp_path, format, payloads)
    [warning] = facts("verify", path)["warnings"]
    assert "record 1" in warning
    assert "not finite" in warning
    assert batch_of_snippet(path).indices.tolist() == [0]


def test_finding_no_box_is_a_warning(tmp_path, format, caplog):
    payloads = [payload(format, tile(0), [])] * 40
    ImageLoader(
        write(tmp_path, format, [*payloads, payload(format, tile(0), [WHOLE])]), 1, boxes=True
    )
    assert not caplog.messages
    ImageLoader(write(tmp_path, format, payloads), 1, boxes=True)
    [warning] = caplog.messages
    assert "no box in the records sampled (40)" in warning


def test_boxes_in_another_layout_are_named(tmp_path, caplog):
    path = examples(tmp_path, {"image": tile(0), "objects/bbox": [0.5] * 4, "objects/label": 1})
    loaded, *others = warnings_of(caplog, path, boxes=True)
    assert others == [loaded] * 2
    [warning] = loaded
    assert "'objects/bbox'" in warning


def test_boxes_whose_classes_have_only_names(tmp_path, caplog):
    sides = dict(zip(SIDES, [0.0, 0.0, 1.0, 0.5], strict=True))
    named = {"image": tile(0), NAMES: b"cat", **sides}
    path = examples(tmp_path, named)
    for [warning] in warnings_of(caplog, path, boxes=True):
        assert "fill_label" in warning
    for fill, expected in (7, 7), (np.nan, -100):
        [batch] = ImageLoader(path, 1, boxes=True, fill_label=fill)
        assert [part.tolist() for part in batch.boxes] == [[[0, 0, 8, 4]], [expected], [0, 1]]
    assert batch_of_snippet(path).boxes.classes.tolist() in ([-100], [])
    assert command("preview", path, "-o", tmp_path / "a.png").status == 0
    assert "all are 0" in command("pack", path, "-o", tmp_path / "a.rec").err
    [batch] = ImageLoader(tmp_path / "a.rec", 1, boxes=True)
    assert batch.boxes.classes.tolist() == [0]

    path = examples(tmp_path, named | {CLASSES: 3}, named)
    [fault] = facts("pack", path, "-o", tmp_path / "b.rec", status=1)["faults"]
    assert fault["record"] == 1
    for odd in named | {NAMES: [b"cat", b"dog"]}, {"image": tile(0), **sides}:
        with pytest.raises(recfeed.SchemaError, match="one for every box"):
            list(ImageLoader(examples(tmp_path, odd), 1, boxes=True))


def test_a_label_under_another_name(tmp_path, caplog):
    path = examples(tmp_path, {"image": tile(0), "age": 30, "target": 0.5})
    loaded, *others = warnings_of(caplog, path)
    assert others == [loaded] * 2
    [warning] = loaded
    assert "in 'target', name that with label_key=" in warning
    assert batch_of_snippet(path).labels.tolist() == [0.5]


@pytest.mark.parametrize(("more", "named"), [({"age": 3}, "'age'"), ({"label": b"cat"}, "bytes")])
def test_other_features_that_may_be_the_label(tmp_path, caplog, more, named):
    path = examples(tmp_path, {"image": tile(0), **more})
    for [warning] in warnings_of(caplog, path):
        assert named in warning
    assert batch_of_snippet(path).labels is None


def test_a_choice_among_images(tmp_path, caplog):
    path = examples(tmp_path, {"depth": tile(1), "image": tile(2), "frames": [tile(3)] * 2})
    loaded, *others = warnings_of(caplog, path)
    assert others == [[], []]  # The snippet of `info` loads them all.
    [warning] = loaded
    assert "2 features could be the image, and 'image' was chosen over 'depth';" in warning
    assert "'image' (chosen)" in command("info", path).out
    assert set(batch_of_snippet(path).features) == {"depth", "frames"}
    assert facts("info", path, "--image-key", "depth")["warnings"] == []


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ({"id": 1, "image/height": 8, "name": b"a"}, {}),
        ({"target": 1}, {"label_key": "target"}),
        ({"target": 1}, {"features": {"target": Feature("int64")}}),
        ({"mask": tile(1)}, {"image_key": "image"}),
        ({"mask": tile(1)}, {"features": {"mask": Feature("bytes")}}),
    ],
)
def test_no_warning_where_nothing_is_passed_over(tmp_path, caplog, more, options):
    assert list(ImageLoader(examples(tmp_path, {"image": tile(0), **more}), 1, **options))
    assert not caplog.messages


def test_verify_decodes_images_wherever_they_lie(tmp_path):
    good, cut = tile(1), tile(1)[:-20]
    usual = {"label": 1, "note": b"text"}
    payloads = [recfeed.pack_example(usual)] * 1300
    payloads[1201:1206] = [
        recfeed.pack_example(usual | {"late": cut}),
        recfeed.pack_example(usual | {"note": [b"a", b"b", good, cut]}),
        recfeed.pack_example(usual, {"frames": [[good], [good, cut]]}),
        recfeed.pack_example(usual | {"late": good}, {"frames": [[good]]}),
        recfeed.pack_example(usual | {"note": b"\xff\xd8\xff" * 9}),  # Pink pixels.
    ]
    found = facts("verify", write(tmp_path, "tfrecord", payloads), status=1)
    assert [fault["record"] for fault in found["faults"]] == [1201, 1202, 1203]
    assert found["images"] == 2


def test_verify_decodes_payloads_that_are_image_files(tmp_path):
    path = write(tmp_path, "tfrecord", [tile(0), tile(0)[:-20]])
    assert [fault["record"] for fault in facts("verify", path, status=1)["faults"]] == [1]


def test_sequences_with_no_context(tmp_path):
    steps = [[tile(0)], [tile(1)], [b"no image"]]
    payloads = [recfeed.pack_example({}, {"frames": steps[:count]}) for count in (1, 2, 3)]
    path = write(tmp_path, "tfrecord", payloads)
    assert [fault["record"] for fault in facts("verify", path, status=1)["faults"]] == [2]
    path = write(tmp_path, "tfrecord", payloads[:2])
    found = facts("info", path)
    assert found["feature_lists"] == {
        "frames": {"dtype": "bytes", "steps": {"min": 1, "median": 1.5, "max": 2}}
    }
    exec(found["snippet"], names := {"print": lambda *_: None})
    assert names["batch"]["frames"].shape == (2, 2, 3, 224, 224)
    assert facts("bench", path)["first_epoch"]["records"] == 2
    assert facts("preview", path, "-o", tmp_path / "a.png")["positions"] == [0, 1]


@pytest.mark.parametrize("name", ["verify", "repair", "pack"])
def test_each_suspicious_image_is_named(tmp_path, monkeypatch, name):
    monkeypatch.setattr(report, "_MOST_KEPT_BY_RECORD", 2)
    monkeypatch.setattr(
        decoding.Decoder, "check", lambda _, image, shape: "odd" * (image == tile(1))
    )
    path = write_images(tmp_path, "recordio", [tile(0), tile(1)] * 5)
    words = [name, path, *["-o", tmp_path / "out.rec", "--force"] * (name != "verify")]
    lines = command(*words).err.splitlines()
    assert [line.split(", ")[1] for line in lines] == [f"record {i}" for i in range(1, 10, 2)]
    found = facts(*words)
    assert (found["records"], found["warnings"][2:]) == (10, ["3 more warnings went to stderr"])


def test_info_reads_every_record_for_the_schema_if_asked(tmp_path):
    path = examples(tmp_path, *[{"n": 1}] * 1100, {"n": [1, 2], "late": 0.5})
    assert list(facts("info", path)["schema"]) == ["n"]
    assert list(facts("info", path, "--all")["schema"]) == ["late", "n"]
    assert batch_of_snippet(path, "--all")["late"].values.tolist() == [0.5]


def test_encoded_images_are_not_taken_for_arrays(tmp_path):
    image = tile(0) + bytes(300)
    out = command("info", examples(tmp_path, *[{"image": image, "array": bytes(300)}] * 2)).out
    assert [line.split()[0] for line in out.splitlines() if "raw=True" in line] == ["'array':"]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("source", ["list", "recordio", "tfrecord"])
def test_pack_leaves_out_a_label_that_is_not_finite(tmp_path, format, source, bad):
    if source == "list":
        (tmp_path / "a.png").write_bytes(tile(0))
        (path := tmp_path / "a.lst").write_text(f"0\t{bad}\ta.png\n1\t4\ta.png\n")
    else:
        path = write_images(tmp_path, source, [tile(0)] * 2, [bad, 4.0])
    out = tmp_path / f"out{SUFFIXES[format]}"
    [fault] = facts("pack", path, "-o", out, status=1)["faults"]
    assert "NaN or infinite" in fault["reason"]
    [batch] = ImageLoader(out, 2)
    assert batch.labels.tolist() == [4]


def test_labels_that_begin_after_the_first_records_are_pointed_out(tmp_path, caplog):
    examples = [{"image": tile(i)} | ({"label": i} if i >= 20 else {}) for i in range(30)]
    path = write(tmp_path, "tfrecord", list(map(example, examples)))
    assert next(iter(recfeed.ImageLoader(path, 4))).labels is None
    assert caplog.text.count("the first 20 records have no 'label'") == 1
    assert "the first 20 records" in str(facts("verify", path)["warnings"])
