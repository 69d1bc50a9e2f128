"""The guides, up to where they need torch. tests/interop runs the rest."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import recfeed
from command import facts
from guide_files import EPISODE_LENGTHS, FRAME_STEP, WRITERS, class_colors, coco, record_files
from manual import GUIDES, assert_explained, programs_around_a_move, run_guide


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", sorted(page.name for page in GUIDES.iterdir()))
def test_a_guide_prints_what_it_says(name):
    run_guide(name)


@pytest.fixture
def photographs_from_a_camera(monkeypatch):
    def write():
        coco()
        for number, orientation, degrees in (1, 6, 90), (2, 3, 180), (3, 8, 270):
            exif = Image.Exif()
            exif[ExifTags.Base.Orientation] = orientation
            with Image.open(f"images/{number}.jpg") as photo:
                photo.rotate(degrees, expand=True).save(photo.filename, exif=exif)

    monkeypatch.setitem(WRITERS, "detection-and-masks.md", write)


@pytest.mark.usefixtures("photographs_from_a_camera")
def test_coco_boxes_land_on_their_objects():
    names = run_guide("detection-and-masks.md")
    found = 0
    for batch in recfeed.ImageLoader("train.tfrecord", 1, **names["options"]):
        drawn = np.zeros_like(batch["mask"][0, 0])
        boxes = batch.boxes.xyxy.round().astype(int)
        for (left, top, right, bottom), label in zip(boxes, batch.boxes.classes, strict=True):
            drawn[top:bottom, left:right] = label
        np.testing.assert_array_equal(drawn, batch["mask"][0, 0])
        np.testing.assert_array_equal(drawn > 0, batch.images[0, 0] > 127)
        found += len(boxes)
    assert found == 28


@pytest.mark.usefixtures("photographs_from_a_camera")
def test_verify_finds_photographs_that_were_left_on_their_side():
    mistake = "upright(Path(", "Path.read_bytes(Path("
    assert_explained("detection-and-masks.md", mistake, "other proportions")


def test_a_flat_folder_is_packed_through_a_link():
    WRITERS["self-supervised-views.md"]()
    Path("photos/all").rename("pictures")
    Path("photos/all").symlink_to(Path("pictures").resolve())
    facts("pack", "photos", "-o", "photos.rec")
    assert len(recfeed.open("photos.rec")) == 66


@pytest.mark.parametrize("source", ["bridge_dataset", "my_robot"])
def test_rows_have_the_frames_and_actions_of_their_steps(source):
    change = 'source = "bridge_dataset"', f"source = {source!r}"
    names = run_guide("robot-episodes.md", change=change)
    batch, camera, action = (names[name] for name in ("batch", "camera", "action"))
    last = np.take(EPISODE_LENGTHS, batch.episodes % len(EPISODE_LENGTHS))[:, None] - 1
    ahead = batch.steps[:, None] + np.arange(8)
    np.testing.assert_array_equal(batch[action][..., 0], np.minimum(ahead, last))
    np.testing.assert_array_equal(batch.is_pad[action], ahead > last)
    shown = batch[camera].mean(axis=(2, 3, 4)) * 255 / FRAME_STEP
    np.testing.assert_array_equal(shown.round(), np.maximum(batch.steps[:, None] + [-1, 0], 0))


@pytest.mark.parametrize(
    ("name", "mistake", "message"),
    [
        ("train-a-classifier.md", ("pack photos", "pack photos/cat"), "holds loose images"),
        (
            "train-a-classifier.md",
            ("preview photos.rec -o sheet.png --recipe train", "pack photos -o photos.rec"),
            "--force replaces it",
        ),
        ("self-supervised-views.md", ("pack photos", "pack photos/all"), "holds loose images"),
        (
            "self-supervised-views.md",
            ("32, views)", "32, [views, normalize])"),
            "cannot follow Views",
        ),
        (
            "self-supervised-views.md",
            ("32, views)", "32, views, memory_limit='16MiB')"),
            "raise memory_limit or lower batch_size",
        ),
        ("detection-and-masks.md", ('/ image["', '/ 1,  # ["'), "in pixels"),
        ("detection-and-masks.md", ("(x + width)", "width"), "reversed"),
        ("detection-and-masks.md", (' / image["width"]', ""), "is stored as int64"),
        (
            "robot-episodes.md",
            ('"steps/action"\n', '"steps/actions"\n'),
            "is missing, and has no default",
        ),
        ("robot-episodes.md", ('"float32", (7,))}', '"float32")}'), "the shape of one step"),
    ],
)
def test_a_mistake_gives_the_message_that_the_guide_explains(name, mistake, message):
    assert_explained(name, mistake, message)


def test_the_mxnet_program_runs_with_only_its_import_changed():
    record_files()
    before, after = programs_around_a_move("mxnet")
    exec(before.replace("import mxnet", "import recfeed.compat.mxnet"), old := {})
    exec(after, new := {})
    batches = [(batch.data[0], batch.label[0]) for batch in old["train"]]
    np.testing.assert_allclose(class_colors(new["train"]), class_colors(batches), atol=0.25)
