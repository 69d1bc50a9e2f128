"""The commands on records that hold more than one image."""

import json

import numpy as np
import pytest
from PIL import Image

import recfeed
from command import command, facts, refusal
from framing import tile
from pictures import encode, scene
from recfeed._cli import sheet

IMAGE, MASK = "image/encoded", "image/segmentation/class/encoded"
SIDE = 64
CELL_WIDTH, CELL_HEIGHT = SIDE + 8, SIDE + 40


def save(folder, records, name="data.tfrecord"):
    """Each record is its features, or those and its feature lists."""
    with recfeed.Writer(folder / name) as writer:
        for each in records:
            writer.write(recfeed.pack_example(*each if isinstance(each, tuple) else [each]))
    return folder / name


def pair(class_number=2):
    """A dark image with a bright patch, and a mask of that patch."""
    mask = np.zeros((SIDE, SIDE), np.uint8)
    mask[16:48, 8:32] = 1
    return encode(np.dstack([mask * 160 + 40] * 3)), encode(mask * class_number)


def deeplab(count=4):
    image, mask = pair()
    rest = {"image/height": SIDE, "image/width": SIDE, "image/segmentation/class/format": "png"}
    return [{IMAGE: image, MASK: mask, **rest} for _ in range(count)]


def clip(length):
    return [tile(10 * frame, (16, 16)) for frame in range(length)]


def videos(kind, lengths=(3, 20, 5)):
    if kind == "feature list":
        return [({"label": n}, {"video": [[frame] for frame in clip(n)]}) for n in lengths]
    return [{"label": n, "video": clip(n)} for n in lengths]


def episodes(lengths=(3, 1, 6)):
    return [
        {
            "episode_id": number,
            "steps/is_first": np.arange(n) == 0,
            "steps/action": np.full((n, 7), 0.5),
            "steps/observation/image": clip(n),
            "steps/tokens": np.arange(n * n + 1),
        }
        for number, n in enumerate(lengths)
    ]


def run_snippet(*arguments):
    """The loader that the snippet makes, and its batches."""
    names, batches = {"print": lambda *_: batches.append(names["batch"])}, []
    exec(facts("info", *arguments)["snippet"], names)
    return names.get("loader"), batches


def cells(path, *flags, status=0):
    """The pictures of a sheet, by row and column."""
    out = path.with_name("sheet.png")
    facts("preview", path, "-o", out, "--size", SIDE, "--force", *flags, status=status)
    page = np.asarray(Image.open(out))[8:, 8:]
    grid = page.reshape(-1, CELL_HEIGHT, page.shape[1] // CELL_WIDTH, CELL_WIDTH, 3)
    return grid.swapaxes(1, 2)[:, :, :SIDE, :SIDE]


def is_tinted(pixels):
    return np.ptp(pixels, axis=-1) > 0


KINDS_OF_VIDEO = pytest.mark.parametrize("kind", ["strings", "feature list"])


def test_the_snippet_keeps_masks_on_their_objects(tmp_path):
    path = save(tmp_path, deeplab())
    report = facts("info", path)
    assert report["warnings"] == []
    assert report["image_features"][MASK] == {"role": "mask", "follows": IMAGE, "frames": None}
    _, [batch] = run_snippet(path)
    masks = batch.features[MASK]
    assert (masks.shape, set(np.unique(masks))) == ((4, 1, 224, 224), {0, 2})
    assert np.mean((batch.images[:, :1] > 120 / 255) == (masks == 2)) > 0.98


def test_a_few_masks_of_other_proportions_are_reported_and_the_rest_still_follow(tmp_path):
    records = deeplab(5)
    records[3][MASK] = encode(np.zeros((8, 30), np.uint8))
    path = save(tmp_path, records)
    for name in ("verify", "info"):
        [warning] = facts(name, path)["warnings"]
        assert "record 3" in warning
        assert f"{MASK!r} is 30x8, its image 64x64" in warning
    _, [batch] = run_snippet(path)
    assert sorted(batch.indices) == [0, 1, 2, 4]
    assert np.mean((batch.images[:, :1] > 120 / 255) == (batch[MASK] == 2)) > 0.98


def test_a_mask_is_not_taken_for_the_image(tmp_path):
    image, mask = pair()
    path = save(tmp_path, [{"annotation": mask, "photo": image}] * 2)
    assert "image_key='photo'" in facts("info", path)["snippet"]
    assert list(run_snippet(path)[1][0].features) == ["annotation"]
    assert "image_key='annotation'" in facts("info", path, "--image-key", "annotation")["snippet"]


@pytest.mark.parametrize(("lacking", "rows", "remark"), [(1, 3, "skipped"), (3, 4, "Left out")])
@pytest.mark.parametrize("absent", [{}, {MASK: b""}], ids=["no key", "empty"])
def test_masks_that_some_records_lack(tmp_path, lacking, rows, remark, absent):
    path = save(tmp_path, deeplab(4 - lacking) + [{IMAGE: pair()[0], **absent}] * lacking)
    assert remark in facts("info", path)["snippet"]
    assert len(run_snippet(path)[1][0].images) == rows
    drawn = cells(path).reshape(-1, SIDE, SIDE, 3)[:4]
    assert [is_tinted(cell).any() for cell in drawn] == [n < 4 - lacking for n in range(4)]


def test_the_masks_of_an_images_objects(tmp_path):
    image, mask = pair(1)
    corner = encode(np.pad(np.ones((8, 8), np.uint8), (56, 0)))
    path = save(tmp_path, [{IMAGE: image, "image/object/mask": [mask, corner]}] * 2)
    masks = run_snippet(path)[1][0].features["image/object/mask"]
    assert (masks.values.shape, masks.offsets.tolist()) == ((4, 1, 224, 224), [0, 2, 4])
    cell = cells(path)[0, 0]
    assert len({tuple(cell[16, 8]), tuple(cell[56, 56])} & set(sheet.COLOURS)) == 2


@KINDS_OF_VIDEO
def test_the_snippet_loads_clips(tmp_path, kind):
    path = save(tmp_path, videos(kind))
    frames = facts("info", path)["image_features"]["video"]["frames"]
    assert frames == {"min": 3, "median": 5, "max": 20}
    _, [batch] = run_snippet(path)
    assert batch["video"].shape == (3, 16, 3, 224, 224)
    for length, video in zip(batch["label"], batch["video"], strict=True):
        assert video[:, 0, 0, 0].tolist() == [10 * min(n, length - 1) for n in range(16)]


def test_the_snippet_loads_feature_lists(tmp_path):
    records = [({"id": n}, {"x": [[0.5, 1.5]] * n, "word": [["a"]] * n}) for n in (1, 2, 3)]
    path = save(tmp_path, records)
    assert "'x': float32, steps: 1 to 3 (median 2), each of 2 values" in command("info", path).out
    _, [batch] = run_snippet(path)
    assert (batch["x"].values.shape, batch["x"].offsets.tolist()) == ((6, 2), [0, 1, 3, 6])
    assert (batch["word"].values.tolist(), batch["id"].tolist()) == ([b"a"] * 6, [1, 2, 3])


@pytest.mark.parametrize(
    "last", [{"x": [[1], [2, 3]]}, {"x": [[0.5]]}, {}, {"x": [[1]], "id": [[1]]}], ids=repr
)
def test_feature_lists_that_no_batch_holds_are_read_one_by_one(tmp_path, last):
    path = save(tmp_path, [({"id": 1}, lists) for lists in ({"x": [[1]]}, {"x": [[2]]}, last)])
    printed = []
    exec(facts("info", path)["snippet"], {"print": lambda _, lists: printed.append(lists)})
    assert [set(lists) for lists in printed] == [{"x"}, {"x"}, set(last)]
    assert facts("bench", path)["first_epoch"]["records"] == 3


def test_a_name_alone_makes_no_episode(tmp_path):
    path = save(tmp_path, [{"image": tile(0), "label": 1, "steps/count": 7}] * 2)
    assert facts("info", path)["episodes"] is None
    assert isinstance(run_snippet(path)[0], recfeed.ImageLoader)


def test_episodes_that_nothing_declares(tmp_path):
    path = save(tmp_path, episodes())
    report = facts("info", path)
    steps = {"min": 1, "median": 3, "max": 6}
    assert report["episodes"] == {"count": 3, "steps": steps, "total_steps": 10, "exact": True}
    assert "Left out: 'steps/tokens'" in report["snippet"]
    loader, [batch] = run_snippet(path)
    assert isinstance(loader, recfeed.StepLoader)
    assert batch["steps/action"].shape == (10, 7)
    assert batch["steps/observation/image"][:, 0, 0, 0].tolist() == (10 * batch.steps).tolist()
    assert batch["episode_id"].tolist() == batch.episodes.tolist()


def test_names_stay_text_in_the_snippet(tmp_path):
    nasty = "a'\"\n\x1b[2J), print(1)#"
    image, mask = pair()
    lists = {nasty + "list": [[]]}
    path = save(tmp_path, [({nasty: image, nasty + " mask": mask}, lists)] * 2)
    assert list(run_snippet(path)[1][0].features) == [nasty + " mask"]
    assert command("info", path).out.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("name", "loader", "rows"),
    [
        ("bridge_dataset", "StepLoader", None),
        ("libero_like", "StepLoader", None),
        ("cls", "ImageLoader", 105),
        ("coco_like", "ImageLoader", None),
        ("zoo", "ExampleLoader", None),
    ],
)
def test_every_command_on_tfds_folders(shared, tmp_path, name, loader, rows):
    source = [shared / "tfds" / name, "--split", "train"]
    report = facts("info", *source)
    assert report["warnings"] == []
    made, batches = run_snippet(*source)
    assert type(made).__name__ == loader
    count = report["episodes"]["total_steps"] if report["episodes"] else report["records"]
    assert sum(len(batch.indices) for batch in batches) == count == (rows or count)
    if loader != "ImageLoader":
        assert list(batches[0]) == list(report["declared_schema"])
    assert facts("verify", *source)["warnings"] == []
    assert facts("preview", *source, "-o", tmp_path / "a.png", "--size", 32)["warnings"] == []
    assert facts("bench", *source, "--size", 8)["first_epoch"]["records"] == count
    for copier in "repair", "pack":
        copied = facts(copier, *source, "-o", tmp_path / f"{copier}.tfrecord")
        assert list(recfeed.open(copied["files"])) == list(recfeed.open(source[0], split="train"))
        assert ["features.json" in warning for warning in copied["warnings"]] == [True]


def test_declared_shapes_remarks_classes_and_boxes(shared, tmp_path):
    zoo = facts("info", shared / "tfds/zoo")["declared_schema"]
    assert (zoo["z"]["shape"], zoo["z"]["encoding"]) == ([4, 3], "zlib")
    assert (zoo["video"]["shape"], zoo["video"]["frames"]) == ([None, 8, 8, 3], "all")
    out = command("info", shared / "tfds/zoo").out
    assert zoo["df"]["remark"] in out
    assert f"2 classes: {zoo['labs']['classes'][0]!r}" in out

    coco = shared / "tfds/coco_like"
    loader, [batch] = run_snippet(coco)
    assert facts("info", coco)["classes"] == loader.classes != None  # noqa: E711
    assert len(batch.boxes.xyxy)
    packed = facts("pack", coco, "-o", tmp_path / "coco.rec")
    assert "objects/bbox" not in packed["warnings"][0]
    ours, theirs = (
        next(iter(recfeed.ImageLoader(each, 1, boxes=True))).boxes
        for each in (tmp_path / "coco.rec", coco)
    )
    assert np.allclose(ours.xyxy, theirs.xyxy)


def test_a_features_json_that_cannot_be_read_is_only_a_warning(tmp_path):
    path = save(tmp_path, deeplab())
    (tmp_path / "features.json").write_text("{")
    report = facts("info", path)
    assert (report["declared_schema"], len(report["warnings"])) == (None, 1)


def test_info_counts_a_file_once_however_many_slices_take_it(tmp_path):
    path = save(tmp_path, deeplab(), "data-train.tfrecord")
    found = facts("info", tmp_path, "--split", "train[2:]+train[:1]")
    assert (found["files"], found["bytes"]) == ([str(path)], path.stat().st_size)
    assert found["records"] == 3


def test_every_command_takes_a_slice(shared, tmp_path):
    folder, split = tmp_path / "cls", "train[20:30]+train[:2]+test[-1:]"
    folder.mkdir()
    for file in (shared / "tfds/cls/1.0.0").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    source, expected = [folder, "--split", split], list(recfeed.open(folder, split=split))
    assert len(expected) == 13
    assert len(facts("index", *source)["files"]) == 3
    assert facts("info", *source)["records"] == facts("verify", *source)["records"] == 13
    assert len(run_snippet(*source)[1][0].images) == 13
    [last] = facts("show", *source, "--records", -1)["records"]
    assert (last["position"], last["bytes"]) == (12, len(expected[-1]))
    assert facts("preview", *source, "-o", tmp_path / "a.png")["positions"] == [*range(13)]
    assert facts("bench", *source, "--size", 8)["first_epoch"]["records"] == 13
    for copier in "repair", "pack":
        copied = facts(copier, *source, "-o", tmp_path / f"{copier}.tfrecord")
        assert list(recfeed.open(copied["files"])) == expected


@pytest.mark.parametrize("flags", [[], ["--train"], ["--recipe", "eval"]])
def test_preview_draws_masks_over_their_images(tmp_path, flags):
    plain = cells(save(tmp_path, [{IMAGE: pair()[0]}] * 4, "plain.tfrecord"), *flags)
    drawn = cells(save(tmp_path, deeplab()), *flags)
    assert np.mean(is_tinted(drawn) == (plain[..., 0] > 120)) > 0.98
    assert np.array_equal(drawn[~is_tinted(drawn)], plain[~is_tinted(drawn)])
    assert (drawn == sheet.COLOURS[2]).all(axis=-1).any()


def test_preview_says_why_a_mask_is_not_drawn(tmp_path):
    path = save(tmp_path, [{IMAGE: pair()[0], MASK: tile(1, (8, 30))}])
    [warning] = facts("preview", path, "-o", tmp_path / "a.png")["warnings"]
    assert "proportions" in warning
    assert facts("info", path)["image_features"][MASK]["follows"] is None
    assert run_snippet(path)[1][0].features[MASK].shape == (1, 3, 224, 224)


@KINDS_OF_VIDEO
def test_preview_draws_frames_as_strips(tmp_path, kind):
    path, gap = save(tmp_path, videos(kind)), sheet.GROUND
    assert cells(path, "--frames", 4)[:, :, 0, 0, 0].tolist() == [
        [0, 10, 20, gap],
        [0, 60, 130, 190],
        [0, 10, 30, 40],
    ]
    assert "one image each" in refusal("preview", path, "-o", tmp_path / "a.png", "--recipe", "mix")


def test_a_strip_has_one_draw_and_its_masks(tmp_path):
    image, mask = pair()
    path = save(tmp_path, [{"video": [image] * 6, "segmentations": [mask] * 6}] * 2)
    first, second = cells(path, "--train")
    assert (first == first[0]).all()
    assert is_tinted(first).any()
    assert (first != second).any()
    assert (first != cells(path, "--train", "--seed", 1)[0]).any()
    _, [batch] = run_snippet(path)
    assert np.mean((batch["video"][:, :, :1] > 120) == (batch["segmentations"] == 2)) > 0.98


def test_preview_shows_a_depth_beside_its_image(tmp_path):
    depth = encode(np.repeat(np.linspace(3000, 9000, SIDE), SIDE).reshape(SIDE, -1).astype("u2"))
    path = save(tmp_path, [{"image": pair()[0], "range": depth}])
    [[image, levels]] = cells(path)
    assert (image.max(), levels[0, 0, 0], levels[-1, 0, 0]) == (200, 0, 255)
    assert cells(path, "--image-key", "image").shape[:2] == (1, 1)
    assert run_snippet(path)[1][0].features["range"].dtype == np.uint16


@KINDS_OF_VIDEO
def test_a_damaged_frame_is_named(tmp_path, kind):
    records = videos(kind, (3, 3))
    frames = records[1][1]["video"] if kind == "feature list" else records[1]["video"]
    frames[2] = [tile(0)[:-20]] if kind == "feature list" else tile(0)[:-20]
    path = save(tmp_path, records)
    for words, status in [
        (["verify"], 1),
        (["bench", "--size", 8], 1),
        (["preview", "-o", tmp_path / "a.png"], 1),
        (["pack", "-o", tmp_path / "a.tfrecord"], 1),
        (["repair", "-o", tmp_path / "b.tfrecord"], 0),
    ]:
        report = facts(words[0], path, *words[1:], status=status)
        [fault] = report["faults"]
        assert fault["record"] == 1
        assert fault["reason"].startswith("the feature 'video', frame 2: "), words
    assert report["records"] == 1


def test_verify_decodes_masks_and_frames_with_no_warning(tmp_path):
    records = [each | {"left": tile(1), "video": clip(3)} for each in deeplab(2)]
    report = facts("verify", save(tmp_path, records))
    assert (report["images"], report["warnings"]) == (12, [])
    records[1][MASK] = b"<html>"
    [fault] = facts("verify", save(tmp_path, records, "bad.tfrecord"), status=1)["faults"]
    assert fault["reason"].startswith(f"the feature {MASK!r}: ")


def test_only_info_warns_of_a_stray_second_image(tmp_path):
    path = save(tmp_path, [{"image": tile(0)}] * 2 + [{"image": clip(2)}])
    assert facts("verify", path)["warnings"] == []
    [warning] = facts("info", path)["warnings"]
    assert "several images in 1 record" in warning
    assert len(run_snippet(path)[1][0].images) == 2


@pytest.mark.parametrize(
    ("records", "rows", "job"),
    [
        (deeplab(), 4, "with 1 more feature"),
        (videos("strings"), 3, "2 features of records, shuffle, crop"),
        (episodes(), 10, "4 features of steps, shuffle, crop"),
    ],
    ids=["masks", "video", "episodes"],
)
@pytest.mark.parametrize("recipe", ["train", "modern"])
def test_bench_loads_what_the_snippet_does(tmp_path, records, rows, job, recipe):
    report = facts("bench", save(tmp_path, records), "--size", 8, "--recipe", recipe)
    assert report["first_epoch"]["records"] == rows
    assert job in report["job"]


def test_pack_says_what_becomes_of_masks_and_frames(tmp_path):
    path = save(tmp_path, deeplab())
    assert MASK in json.dumps(facts("pack", path, "-o", tmp_path / "a.rec")["warnings"])
    resized = facts("pack", path, "-o", tmp_path / "b.tfrecord", "--resize", 32)
    assert "not the other images" in resized["warnings"][0]
    assert run_snippet(tmp_path / "b.tfrecord")[1][0].features[MASK].shape == (4, 1, 224, 224)
    video = save(tmp_path, videos("strings"), "video.tfrecord")
    assert "one encoded image" in refusal("pack", video, "-o", tmp_path / "c.rec", "--resize", 8)


def test_an_episode_with_a_damaged_frame(tmp_path):
    records = episodes()
    jpeg = encode(scene(16, 16), "JPEG")
    records[2]["steps/observation/image"][4] = jpeg[:-10]
    path = save(tmp_path, records)
    [fault] = facts("verify", path, status=1)["faults"]
    assert fault["reason"].startswith("the feature 'steps/observation/image', frame 4: ")
    timed = facts("bench", path, "--size", 8, status=1)
    assert (timed["first_epoch"]["records"], timed["faults"][0]["record"]) == (9, 2)
    names = {"print": id}
    exec(facts("info", path, status=1)["snippet"], names)
    assert len(names["batch"].steps) == 9


def test_raw_pixels_with_a_raw_mask(tmp_path):
    mask = np.pad(np.full((32, 24), 2, np.uint8), ((16, 16), (8, 32)))
    pixels = {"image_raw": np.dstack([mask * 80] * 3).tobytes(), "mask_raw": mask.tobytes()}
    path = save(tmp_path, [pixels | {"height": SIDE, "width": SIDE}] * 2)
    _, [batch] = run_snippet(path)
    assert np.mean((batch.images[:, :1] > 80 / 255) == (batch.features["mask_raw"] == 2)) > 0.98
    assert np.array_equal(is_tinted(cells(path)[0, 0]), mask == 2)


@KINDS_OF_VIDEO
def test_preview_keeps_to_the_feature_that_is_named(tmp_path, kind):
    records = videos(kind, (2, 2))
    for each in records:
        (each[0] if kind == "feature list" else each)["image"] = tile(99)
    path = save(tmp_path, records)
    assert set(cells(path)[..., 0, 0, 0].flat) == {0, 10, 99, sheet.GROUND}
    assert set(cells(path, "--image-key", "video")[..., 0, 0, 0].flat) == {0, 10}
    assert set(cells(path, "--image-key", "image")[..., 0, 0, 0].flat) == {99}
    assert run_snippet(path)[1][0].features["video"].shape == (2, 2, 3, 224, 224)


def test_preview_of_a_damaged_mask(tmp_path):
    records = deeplab(3)
    records[1][MASK] = records[1][MASK][:-20]
    drawn = cells(save(tmp_path, records), status=1).reshape(-1, SIDE, SIDE, 3)
    assert [is_tinted(cell).any() for cell in drawn] == [True, False, True]
