"""The commands on raw pixels, exact PNGs, Pillow's formats and JPEGs that can be completed."""

import numpy as np
import pytest
from PIL import Image

import recfeed
from command import command, facts, refusal
from framing import example, write, write_images
from pictures import encode, noise, scene

PIXELS = [scene(20 + n, 30)[:20] for n in range(4)]
SIZE = {"height": 20, "width": 30, "depth": 3}


def examples(folder, rows, name="a"):
    return write(folder, "tfrecord", list(map(example, rows)), name=name)


@pytest.fixture(params=["stated", "flag", "recordio"])
def raw(request, tmp_path):
    """The source and flags of a dataset of raw pixels."""
    if request.param == "recordio":
        path = write_images(tmp_path, "recordio", [pixels.tobytes() for pixels in PIXELS])
        return [path, "--image-shape", "20x30x3"]
    size = SIZE if request.param == "stated" else {}
    rows = [{"pixels": p.tobytes(), "label": n, **size} for n, p in enumerate(PIXELS)]
    return [examples(tmp_path, rows), *([] if size else ["--image-shape", "20,30,3"])]


def test_raw_pixels_are_images_to_every_command(raw, tmp_path, capsys):
    info = facts("info", *raw)
    assert info["images"]["kinds"] == {"raw colour": 4}
    exec(info["snippet"], {})
    assert capsys.readouterr().out.startswith("(4, 3, 224, 224)")
    assert facts("verify", *raw)["images"] == 4
    assert "crop" in facts("bench", *raw, "--size", 8)["job"]
    facts("preview", *raw, "-o", tmp_path / "a.png", "--size", 30, "--records", 0)
    sheet = np.asarray(Image.open(tmp_path / "a.png"))
    assert PIXELS[0][7].tobytes() in sheet.tobytes()


def test_raw_pixels_reach_the_other_format_unchanged(raw, tmp_path):
    out = tmp_path / ("b.tfrecord" if raw[0].suffix == ".rec" else "b.rec")
    assert facts("pack", *raw, "-o", out)["warnings"] == []
    [batch] = recfeed.ImageLoader(out, 4, layout="NHWC")
    assert np.array_equal(batch.images, PIXELS)
    assert batch.labels.tolist() == [0, 1, 2, 3]


def test_resizing_raw_pixels_updates_their_size(tmp_path):
    path = examples(tmp_path, [{"image_raw": noise(20, 30, 4).tobytes(), **SIZE, "depth": 4}])
    facts("pack", path, "-o", tmp_path / "same.tfrecord")
    assert list(recfeed.open(tmp_path / "same.tfrecord")) == list(recfeed.open(path))
    facts("pack", path, "-o", tmp_path / "b.tfrecord", "--resize", 10)
    [found] = recfeed.open(tmp_path / "b.tfrecord").examples()
    assert recfeed.decode_image(found["image_raw"][0]).shape == (10, 15, 3)
    assert [found[key][0] for key in SIZE] == [10, 15, 3]


@pytest.mark.parametrize("prefix", ["", "image/"])
@pytest.mark.parametrize("mask_type", ["uint8", "float32"])
def test_resizing_raw_pixels_keeps_the_size_that_a_raw_mask_needs(tmp_path, prefix, mask_type):
    size = {prefix + key: value for key, value in SIZE.items()}
    mask = PIXELS[1][..., 0].astype(mask_type).tobytes()
    path = examples(tmp_path, [{"image_raw": PIXELS[0].tobytes(), "mask_raw": mask, **size}])
    facts("pack", path, "-o", tmp_path / "b.tfrecord", "--resize", 10)
    [found] = recfeed.open(tmp_path / "b.tfrecord").examples()
    assert found["mask_raw"] == [mask]
    assert {key: found[key][0] for key in size} == size
    [batch] = recfeed.ImageLoader(tmp_path / "b.tfrecord", 1)
    assert batch.images.shape == (1, 3, 10, 15)


def test_pixels_that_do_not_fit_are_a_fault(tmp_path):
    path = examples(tmp_path, [{"image": bytes(size), **SIZE} for size in (1800, 1799, 1800)])
    [fault] = facts("verify", path, status=1)["faults"]
    assert fault["record"] == 1


def test_a_missing_or_wrong_shape_is_explained(tmp_path, pets):
    path = examples(tmp_path, [{"image": bytes(1800)}])
    assert "--image-shape" in refusal("preview", path, "-o", tmp_path / "a.png")
    assert "784 bytes" in refusal("verify", path, "--image-shape", "28,28,1")
    assert "28,28,1" in refusal("verify", path, "--image-shape", "3,20,30")
    assert "image files" in refusal("verify", pets, "--image-shape", "28,28,1")
    [fault] = facts("verify", path, "--image-key", "image", status=1)["faults"]
    assert "--image-shape" in fault["reason"]


def test_other_strings_of_an_images_length_are_not_chosen(tmp_path):
    path = examples(tmp_path, [{"a_mask": bytes(1800), "photo": encode(PIXELS[0]), **SIZE}])
    assert facts("info", path)["images"]["kinds"] == {"PNG colour": 1}
    rows = [{"text": b"x" * n, "height": 2, "width": 2} for n in range(1, 9)]
    assert facts("verify", examples(tmp_path, rows, "b"))["images"] == 0


@pytest.mark.parametrize("out", ["b.rec", "b.tfrecord"])
@pytest.mark.parametrize("flags", [[], ["--resize", 20]])
def test_pack_keeps_exact_pngs_that_it_need_not_resize(tmp_path, format, out, flags):
    deep = noise(20, 30, 2).view(np.uint16)[..., 0]
    images = [encode(deep), encode(Image.fromarray(PIXELS[0]).convert("P"))]
    path = write_images(tmp_path, format, images)
    assert facts("pack", path, "-o", tmp_path / out, *flags)["warnings"] == []
    payloads = recfeed.open(tmp_path / out)
    assert [image in payload for image, payload in zip(images, payloads, strict=True)] == [True] * 2
    [warning] = facts("pack", path, "-o", tmp_path / out, "--resize", 10, "--force")["warnings"]
    assert "loses their values" in warning


@pytest.mark.parametrize(
    ("kind", "mode"), [("TIFF", "I;16"), ("PPM", "I;16"), ("TIFF", "P"), ("GIF", "P"), ("BMP", "P")]
)
def test_exact_values_are_looked_after_in_any_format(tmp_path, kind, mode):
    deep = Image.fromarray(noise(20, 30, 2).view(np.uint16)[..., 0])
    image = encode(deep if mode == "I;16" else Image.fromarray(PIXELS[0]).convert("P"), kind)
    path, out = write_images(tmp_path, "recordio", [image]), tmp_path / "b.rec"
    assert facts("pack", path, "-o", out, "--resize", 20)["warnings"] == []
    assert image in recfeed.open(out)[0]
    [warning] = facts("pack", path, "-o", out, "--resize", 10, "--force")["warnings"]
    assert "loses their values" in warning


def test_pillows_formats_are_packed_and_called_slow(tmp_path, format):
    images = [encode(PIXELS[0], kind) for kind in ("BMP", "GIF", "TIFF", "PPM")]
    path = write_images(tmp_path, format, images)
    assert facts("info", path)["slow_formats"] == ["BMP", "GIF", "PPM", "TIFF"]
    assert "slow" in command("info", path).out
    assert facts("pack", path, "-o", tmp_path / "b.rec", "--resize", 10)["records"] == 4
    assert facts("info", tmp_path / "b.rec")["slow_formats"] == []


def test_a_list_can_name_a_pbm_and_frames_are_warned_of(tmp_path):
    Image.new("1", (4, 4)).save(tmp_path / "a.pbm")
    first, *others = map(Image.fromarray, PIXELS)
    first.save(tmp_path / "b.gif", save_all=True, append_images=others)
    (tmp_path / "a.lst").write_text("0\t0\ta.pbm\n1\t1\tb.gif\n")
    report = facts("pack", tmp_path / "a.lst", "-o", tmp_path / "a.rec")
    [warning] = report["warnings"]
    assert (report["records"], "only the first" in warning) == (2, True)


@pytest.mark.parametrize("job", ["info", "verify", "repair", "pack", "resize", "preview", "bench"])
def test_a_fault_says_whether_strict_false_would_help(tmp_path, job):
    whole = encode(scene(64, 64), "JPEG")
    path = write_images(tmp_path, "recordio", [whole, whole[:-200], whole[:100]])
    out = ["-o", tmp_path / ("a.png" if job == "preview" else "b.rec")]
    words = {"resize": ["pack", path, *out, "--resize", 8]}.get(job, [job, path])
    words += out if job in ("repair", "pack", "preview") else []
    faults = facts(*words, status=int(job != "repair"))["faults"]
    assert {f["record"]: "strict=False" in f["reason"] for f in faults} == {1: True, 2: False}
