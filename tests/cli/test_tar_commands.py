"""Every command on WebDataset shards, and `pack` from and to them."""

import io
import json
import os
import tarfile

import numpy as np
import pytest
from PIL import Image

import recfeed
from command import command, facts, refusal
from pictures import encode, scene

JPEG, PNG = encode(scene(40, 60), "JPEG"), encode(scene(30, 50), "PNG")


def write_tar(path, samples):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for key, members in samples:
            for extension, data in members.items():
                header = tarfile.TarInfo(f"{key}.{extension}")
                header.size = len(data)
                archive.addfile(header, io.BytesIO(data))
    return path


def read_tar(path):
    samples = []
    with tarfile.open(path) as archive:
        for member in archive:
            folder, slash, name = member.name.rpartition("/")
            stem, extension = name.split(".", 1)
            if not samples or samples[-1][0] != folder + slash + stem:
                samples.append((folder + slash + stem, {}))
            samples[-1][1][extension] = archive.extractfile(member).read()
    return samples


def write_records(path, payloads):
    with recfeed.Writer(path) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def captioned(number):
    image = {"png": PNG} if number % 3 == 2 else {"jpg": JPEG}
    return f"s/{number}", image | {"cls": b"%d" % (number % 2), "txt": b"caption %d" % number}


SAMPLES = list(map(captioned, range(6)))


@pytest.fixture
def shard(tmp_path):
    (tmp_path / "a.tar.classes.json").write_text('["cat", "dog"]')
    return write_tar(tmp_path / "a.tar", SAMPLES)


def run_snippet(report):
    names = {}
    exec(report["snippet"], names)
    return names["batch"]


def test_info_and_its_snippet(shard):
    report = facts("info", shard)
    assert (report["format"], report["contents"], report["records"]) == ("webdataset", "samples", 6)
    assert report["labels"] == {"counts": {"0": 3, "1": 3}}
    assert report["classes"] == ["cat", "dog"]
    assert sorted(report["images"]["kinds"].values()) == [2, 4]
    assert report["warnings"] == []
    batch = run_snippet(report)
    assert batch.images.shape == (6, 3, 224, 224)
    assert batch.labels.tolist() == [number % 2 for number in batch.indices]
    assert list(batch.features["txt"]) == [b"caption %d" % number for number in batch.indices]


def test_info_on_samples_without_images(tmp_path):
    path = write_tar(tmp_path / "a.tar.gz", [(n, {"txt": b"%d" % n}) for n in range(3)])
    assert list(run_snippet(facts("info", path))["txt"]) == [b"0", b"1", b"2"]
    assert facts("bench", path)["first_epoch"]["records"] == 3


def test_a_mask_follows_its_image_and_a_rare_member_is_left_out(tmp_path):
    mask = encode(np.zeros((40, 60), np.uint8))
    samples = [(n, {"jpg": JPEG, "seg.png": mask, "cls": b"0"}) for n in range(4)]
    samples[0][1]["note"] = b"rare"
    path = write_tar(tmp_path / "a.tar", samples)
    report = facts("info", path)
    assert report["image_features"]["seg.png"]["follows"] == "jpg"
    assert report["warnings"] == []
    assert "Left out: 'note'" in report["snippet"]
    assert run_snippet(report).features["seg.png"].shape[-2:] == (224, 224)
    assert facts("verify", path)["images"] == 8
    assert facts("preview", path, "-o", tmp_path / "a.png")["positions"] == [0, 1, 2, 3]


def test_show(shard):
    [record] = facts("show", shard, "--records", "1")["records"]
    assert record["features"].keys() == {"__key__", "cls", "jpg", "txt"}
    assert record["features"]["txt"]["values"] == ["caption 1"]
    text = command("show", shard, "--records", "1").out
    assert "<JPEG colour, 60 x 40" in text
    assert "'s/1'" in text
    assert "('dog')" in text


def test_preview_bench_and_index(shard, tmp_path):
    for recipe in ([], ["--train"]):
        report = facts("preview", shard, "-o", tmp_path / "a.png", "--force", *recipe)
        assert (report["positions"], report["warnings"]) == (list(range(6)), [])
    assert facts("bench", shard)["first_epoch"]["records"] == 6
    assert facts("index", shard)["files"] == [f"{shard}.idx"]
    head, *lines = (tmp_path / "a.tar.idx").read_text().splitlines()
    assert head == "v1.2 6"
    for line, (key, members) in zip(lines, SAMPLES, strict=True):
        words = iter(line.split())
        assert {
            name: shard.read_bytes()[int(offset) :][: int(size)]
            for _, offset, size, name in zip(words, words, words, words, strict=True)
        } == {f"{key}.{extension}": data for extension, data in members.items()}
    assert facts("verify", shard)["sound"]


def test_labels_that_are_no_numbers(tmp_path):
    samples = [(n, {"jpg": JPEG, "cls": b"cat" if n else b"1"}) for n in range(3)]
    report = facts("info", write_tar(tmp_path / "a.tar", samples))
    assert "does not hold numbers" in report["warnings"][0]
    assert sorted(run_snippet(report)["cls"]) == [b"1", b"cat", b"cat"]
    samples[1][1]["cls"] = b"0"
    [fault] = facts("verify", write_tar(tmp_path / "a.tar", samples), status=1)["faults"]
    assert (fault["record"], "'cat'" in fault["reason"]) == (2, True)


def test_a_late_fraction_makes_every_label_a_float(tmp_path):
    samples = [(n, {"png": PNG, "cls": b"0.5" if n == 1501 else b"1"}) for n in range(1503)]
    command("pack", write_tar(tmp_path / "a.tar.gz", samples), "-o", tmp_path / "a.tfrecord")
    assert recfeed.open(tmp_path / "a.tfrecord").schema()["image/class/label"].dtype == "float32"


def test_an_archive_with_no_samples(tmp_path):
    path = write_records(tmp_path / "a.tar", [])
    assert facts("info", path)["records"] == 0
    assert "holds no records" in facts("verify", path, status=1)["faults"][0]["reason"]
    assert "no record" in refusal("bench", path)


def test_other_members_can_be_named(tmp_path):
    members = {"jpg": JPEG, "right.png": PNG, "cls": b"1", "age": b"7"}
    path = write_tar(tmp_path / "a.tar", [("a", members)])
    named = ["--image-key", "right.png", "--label-key", "age"]
    assert run_snippet(facts("info", path, *named)).labels.tolist() == [7]
    command("pack", path, "-o", tmp_path / "a.rec", *named)
    assert list(recfeed.open(tmp_path / "a.rec")) == [recfeed.pack_image_record(PNG, 7)]


def test_verify_and_repair_lose_only_what_is_damaged(shard, tmp_path):
    assert facts("verify", shard)["sound"]
    samples = [*SAMPLES, ("cut", {"jpg": JPEG[:-60], "cls": b"0"})]
    stored = bytearray(write_tar(shard, samples).read_bytes())
    stored[stored.index(b"s/3.jpg") + 110] ^= 1
    shard.write_bytes(stored)
    assert len(facts("verify", shard, status=1)["faults"]) == 2
    assert facts("repair", shard, "-o", tmp_path / "b.tar")["records"] == 5
    assert read_tar(tmp_path / "b.tar") == SAMPLES[:3] + SAMPLES[4:]
    assert facts("info", tmp_path / "b.tar")["classes"] == ["cat", "dog"]
    assert "pack converts" in refusal("repair", shard, "-o", tmp_path / "b.rec")


@pytest.mark.parametrize("verb", ["pack", "repair"])
def test_samples_that_become_neighbours_do_not_merge(tmp_path, verb):
    paths = [write_tar(tmp_path / f"{n}.tar", [("0", {"txt": b"%d" % n})]) for n in range(3)]
    [warning] = facts(verb, *paths, "-o", tmp_path / "all.tar")["warnings"]
    assert "new key" in warning
    assert read_tar(tmp_path / "all.tar") == [
        ("0", {"txt": b"0"}),
        ("0_1", {"txt": b"1"}),
        ("0", {"txt": b"2"}),
    ]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz"])
def test_folders_become_the_same_bytes_each_time(pets, tmp_path, name):
    assert command("pack", pets, "-o", tmp_path / name)[::2] == (0, "")
    first = (tmp_path / name).read_bytes()
    files = sorted(pets.glob("*/my*"))
    assert read_tar(tmp_path / name) == [
        (f"{path.parent.name}/{path.stem}", {"jpg": path.read_bytes(), "cls": b"%d" % (n // 4)})
        for n, path in enumerate(files)
    ]
    assert recfeed.ImageLoader(tmp_path / name, 1).classes == ["cat", "dog", "émeu"]
    os.utime(files[0], (0, 0))
    command("pack", pets, "-o", tmp_path / name, "--force", "--threads", 1)
    assert (tmp_path / name).read_bytes() == first


def test_shards_and_their_classes(pets, tmp_path):
    assert "a@3.tar" in command("pack", pets, "-o", tmp_path / "a.tar", "--shards", 3).out
    assert recfeed.ImageLoader(tmp_path / "a@3.tar", 1).classes == ["cat", "dog", "émeu"]
    assert "--force" in refusal("pack", pets, "-o", tmp_path / "a.tar", "--shards", 3)
    for name in ("a.rec.tar", "a.tar.rec.tar", "a.tar.bz2", "a.tar.xz"):
        assert "live up to" in refusal("pack", pets, "-o", tmp_path / name)


def test_keys_of_listed_files_are_distinct_and_safe(tmp_path):
    root = tmp_path / "root"
    keys = {
        "a.jpg": "a",
        "a.png": "a_3",
        "a_2.jpg": "a_2",
        "v1.0/b.c.jpg": "v1.0/b_c",
        "../up.jpg": "up",
        ".git/.hidden.jpg": "_git/_hidden",
        "__meta__/c.jpg": "meta/c",
        "d:\x1b.jpg": "d__",
        str(tmp_path / "whole.jpg"): str(tmp_path / "whole")[1:],
    }
    root.mkdir()
    for name in keys:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(JPEG)
    lines = (f"{n}\t0\t{name}\n" for n, name in enumerate([*keys, "a.jpg"]))
    (root / "a.lst").write_text("".join(lines))
    assert command("pack", root / "a.lst", "-o", tmp_path / "a.tar")[::2] == (0, "")
    expected = [(key, {"jpg": JPEG, "cls": b"0"}) for key in [*keys.values(), "a_4"]]
    assert read_tar(tmp_path / "a.tar") == expected


def test_recordio_keeps_its_keys(tmp_path):
    with recfeed.Writer(tmp_path / "a.rec") as writer:
        writer.write(recfeed.pack_image_record(JPEG, 5), key=70)
        writer.write(recfeed.pack_image_record(PNG, 0), key="../b.png")
    assert command("pack", tmp_path / "a.rec", "-o", tmp_path / "a.tar")[::2] == (0, "")
    assert read_tar(tmp_path / "a.tar") == [
        ("00000070", {"jpg": JPEG, "cls": b"5"}),
        ("b_png", {"png": PNG, "cls": b"0"}),
    ]


@pytest.mark.parametrize("label", [0.1, [1, 2]])
def test_other_labels_are_kept_out_of_cls(tmp_path, label):
    payloads = [recfeed.pack_image_record(JPEG, label)]
    path = write_records(tmp_path / "a.rec", payloads)
    [warning] = facts("pack", path, "-o", tmp_path / "a.tar")["warnings"]
    assert "label_key=" in warning
    assert read_tar(tmp_path / "a.tar")[0][1].keys() == {"jpg", "label"}
    np.testing.assert_allclose(run_snippet(facts("info", tmp_path / "a.tar")).labels, [label])
    command("pack", tmp_path / "a.tar", "-o", tmp_path / "b.rec")
    assert list(recfeed.open(tmp_path / "b.rec")) == payloads


@pytest.mark.parametrize("source", ["a.rec", "a.tfrecord"])
def test_boxes_go_to_json(tmp_path, source):
    payload = recfeed.pack_image_record(JPEG, [2, 5, 3, 0.25, 0, 0.5, 1])
    command("pack", write_records(tmp_path / "a.rec", [payload]), "-o", tmp_path / "a.tfrecord")
    [warning] = facts("pack", tmp_path / source, "-o", tmp_path / "a.tar")["warnings"]
    assert "'json'" in warning
    [(_, members)] = read_tar(tmp_path / "a.tar")
    assert members.keys() == {"jpg", "json"}
    boxes = json.loads(members["json"])
    assert (boxes["image/object/class/label"], boxes["image/object/bbox/xmin"]) == ([3], [0.25])


def test_examples_keep_their_features(tmp_path):
    features = {"image": JPEG, "label": 2, "image/Caption": "é", "JPG": "clash", "size": [40, 60]}
    payloads = [
        recfeed.pack_example(features | {"tags": ["a", "b"], "mask": PNG}, {"steps": [1, 2]}),
        recfeed.pack_example({"tags": "c", "blobs": [b"\xff", b"\xfe"], "image": PNG}),
    ]
    path = write_records(tmp_path / "a.tfrecord", payloads)
    [warning] = facts("pack", path, "-o", tmp_path / "a.tar")["warnings"]
    assert warning.endswith("no place for them: steps")
    first = {"jpg": JPEG, "cls": b"2", "image_caption": "é".encode(), "2.jpg": b"clash"}
    first |= {"mask.png": PNG, "json": b'{"size": [40, 60], "tags": ["a", "b"]}'}
    second = {"png": PNG, "blobs.0": b"\xff", "blobs.1": b"\xfe", "json": b'{"tags": ["c"]}'}
    assert read_tar(tmp_path / "a.tar") == [("00000000", first), ("00000001", second)]


def test_raw_pixels_and_unknown_payloads(tmp_path):
    pixels = scene(20, 30)
    raw = {"image_raw": pixels.tobytes(), "height": 20, "width": 30, "depth": 3, "label": 1}
    path = write_records(tmp_path / "a.tfrecord", [recfeed.pack_example(raw)])
    assert command("pack", path, "-o", tmp_path / "a.tar").status == 0
    [(_, members)] = read_tar(tmp_path / "a.tar")
    np.testing.assert_array_equal(Image.open(io.BytesIO(members["png"])), pixels)
    assert command("pack", path, "-o", tmp_path / "c.tar", "--resize", 10).status == 0
    [(_, members)] = read_tar(tmp_path / "c.tar")
    assert json.loads(members["json"]) == {"depth": [3], "height": [10], "width": [15]}

    command("pack", write_records(tmp_path / "b.rec", [b"one"]), "-o", tmp_path / "b.tar")
    assert read_tar(tmp_path / "b.tar") == [("00000000", {"bin": b"one"})]


def test_through_tfrecord_and_back(shard, tmp_path):
    assert command("pack", shard, "-o", tmp_path / "b.tfrecord")[::2] == (0, "")
    example = list(recfeed.open(tmp_path / "b.tfrecord").examples())[5]
    assert {key: list(values) for key, values in example.items()} == {
        "__key__": [b"s/5"],
        "image/encoded": [PNG],
        "image/class/label": [1],
        "txt": [b"caption 5"],
    }
    report = facts("pack", tmp_path / "b.tfrecord", "-o", tmp_path / "c.tar")
    assert (report["classes"], report["warnings"]) == (["cat", "dog"], [])
    assert read_tar(tmp_path / "c.tar") == SAMPLES


def test_recordio_says_what_it_cannot_hold(shard, tmp_path):
    report = facts("pack", shard, "-o", tmp_path / "b.rec")
    assert report["warnings"] == ["left out, since recordio has no place for them: __key__, txt"]
    assert report["classes"] == ["cat", "dog"]
    assert list(recfeed.open(tmp_path / "b.rec")) == [
        recfeed.pack_image_record(PNG if n % 3 == 2 else JPEG, n % 2, n) for n in range(6)
    ]


def test_samples_without_images_become_examples(tmp_path, format):
    path = write_tar(tmp_path / "a.tar", [("k", {"txt": b"words"})])
    out = tmp_path / ("b.rec" if format == "recordio" else "b.tfrecord")
    assert command("pack", path, "-o", out)[::2] == (0, "")
    assert recfeed._native.parse_example(recfeed.open(out)[0], 9) == {
        "__key__": [b"k"],
        "txt": [b"words"],
    }


def test_tar_to_tar_shuffled_or_resized(shard, tmp_path):
    assert command("pack", shard, "-o", tmp_path / "b.tar", "--shuffle")[::2] == (0, "")
    assert read_tar(tmp_path / "b.tar") != SAMPLES
    assert sorted(recfeed.open(tmp_path / "b.tar")) == sorted(recfeed.open(shard))

    assert command("pack", shard, "-o", tmp_path / "c.tar", "--resize", 20)[::2] == (0, "")
    for (key, members), (old_key, old) in zip(read_tar(tmp_path / "c.tar"), SAMPLES, strict=True):
        assert Image.open(io.BytesIO(members.pop("jpg"))).height == 20
        assert (key, members) == (old_key, {"cls": old["cls"], "txt": old["txt"]})


def test_files_that_are_not_adjacent_are_named_as_the_cause(tmp_path, caplog):
    apart = [(n, {"jpg": JPEG}) for n in range(4)] + [(n, {"cls": b"1"}) for n in range(4)]
    path = write_tar(tmp_path / "apart.tar", apart)
    loader = recfeed.ImageLoader(path, 1, recfeed.transforms.CenterCrop(8), indices=[5, 0, 6])
    assert "make the tar again with tar --sort=name" in caplog.text
    with pytest.raises(recfeed.SchemaError, match=r"member 'jpg;\w+;\w+;\.\.\.' is missing"):
        list(loader)


def test_a_readme_among_bare_images_is_no_sign_of_a_wrong_order(tmp_path, caplog):
    samples = [("README", {"md": b"hi"}), *((n, {"jpg": JPEG}) for n in range(4))]
    recfeed.ImageLoader(write_tar(tmp_path / "a.tar", samples), 1, recfeed.transforms.CenterCrop(8))
    assert "--sort=name" not in caplog.text


def test_a_pipe_command_is_refused_without_being_shown():
    source = "pipe:curl -s http://127.0.0.1:1/{0..2}.tar -H 'Authorization:Bearer SECRET'"
    with pytest.raises(ValueError, match="is never run") as refused:
        recfeed.open(source)
    assert "SECRET" not in str(refused.value)
