"""verify and repair. The 36 damaged sets are in test_damaged_sets.py."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import framing
import recfeed
from command import command, facts, refusal
from framing import example, tile, write, write_images
from recfeed._cli.parallel import Allowance


def test_public_files_are_sound_and_copied_whole(shared, tmp_path):
    for name in json.loads((shared / "records/expected.json").read_text()):
        path = shared / "records" / name
        payloads = list(recfeed.open(path))
        assert facts("verify", path)["records"] == len(payloads), name
        assert command("repair", path, "-o", tmp_path / "copy", "--force").status == 0
        assert list(recfeed.open(tmp_path / "copy")) == payloads, name


def test_every_image_of_an_example_is_decoded(tmp_path):
    good, cut = tile(1), tile(1)[:-20]
    examples = [
        {"photo": good, "frames": [good, good], "mask": good},
        {"photo": good, "frames": [good], "mask": b""},
        {"photo": good, "frames": [good, cut]},
        {"frames": [good]},
        {"photo": good, "frames": [good, good], "mask": cut},
        {"photo": good, "frames": [good, good], "image": b"raw pixels"},
    ]
    path = write(tmp_path, "tfrecord", [*map(example, examples), b"\xff"])
    report = facts("verify", path, "--image-key", "photo", status=1)
    assert [fault["record"] for fault in report["faults"]] == [2, 4, 6]
    assert report["images"] == 4 + 2 + 1 + 3


def test_class_folders_can_be_verified(pets):
    (pets / "dog/broken.png").write_bytes(tile(0)[:40])
    [fault] = facts("verify", pets, status=1)["faults"]
    assert fault["path"] == str(pets / "dog/broken.png")


def test_all_faults_are_listed_in_order(tmp_path, format):
    path = write_images(tmp_path, format, [tile(0), b""] * 1500)
    report = facts("verify", path, "--threads", 3, status=1)
    assert [fault["record"] for fault in report["faults"]] == list(range(1, 3000, 2))


def test_threads_take_turns_at_images_that_outgrow_the_memory():
    allowance, held, seen = Allowance(100), [], []

    def hold(size):
        with allowance.take(size):
            held.append(size)
            time.sleep(0.001)
            seen.append(tuple(held))
            held.remove(size)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(hold, [10, 60, 500, 40] * 20))
    assert len(seen) == 80
    assert all(sizes == (500,) or sum(sizes) <= 100 for sizes in seen)


def test_a_shard_that_is_all_lost_costs_no_other(tmp_path):
    paths = [write(tmp_path, "tfrecord", [b"%d" % i], name=f"part-{i}") for i in range(3)]
    paths[1].write_bytes(bytes(100))
    [fault] = facts("verify", tmp_path, status=1)["faults"]
    assert fault["path"] == str(paths[1])
    assert "never changed" in refusal("repair", tmp_path, "-o", paths[1], "--force")
    assert "1 whole file" in command("repair", tmp_path, "-o", tmp_path / "all.tfrecord").out
    assert list(recfeed.open(tmp_path / "all.tfrecord")) == [b"0", b"2"]


def test_repair_does_not_convert(tmp_path):
    path = write(tmp_path, "recordio", [b"a"])
    assert "recfeed pack" in refusal("repair", path, "-o", tmp_path / "out.tfrecord")


def test_urls(tmp_path, format):
    path = write_images(tmp_path, format, [tile(0), b"", tile(2)])
    url = f"file://{path}"
    assert [fault["record"] for fault in facts("verify", url, status=1)["faults"]] == [1]
    assert facts("repair", url, "-o", tmp_path / "copy")["records"] == 2
    assert facts("info", url, status=1)["records"] == 3
    assert "-o" in refusal("index", url)
    assert facts("index", url, "-o", tmp_path / "list")["records"] == 3


def test_empty_shards(tmp_path):
    paths = [write(tmp_path, "tfrecord", [b"a"] * n, name=f"p{n}") for n in range(2)]
    assert command("verify", *paths)[::2] == (0, f"recfeed: warning: {paths[0]} is empty\n")
    assert command("verify", paths[0].rename(tmp_path / "p0.gz"), paths[1]).status == 1


@pytest.mark.parametrize(
    ("images", "faults"),
    [
        ([b""] * 1100 + [tile(0)] * 20, 1100),
        ([b"<!DOCTYPE html>"] * 3, 3),
        ([bytes(17 << 20), tile(0)], 1),
    ],
    ids=["many", "all", "large"],
)
def test_bad_first_images_do_not_hide_that_there_are_images(tmp_path, format, images, faults):
    assert (
        len(facts("verify", write_images(tmp_path, format, images), status=1)["faults"]) == faults
    )


def test_an_example_with_no_image_or_several_is_kept(tmp_path):
    odd = [example({"text": b"a"}), example({"image": [tile(0)] * 2})]
    path = write(tmp_path, "tfrecord", [example({"image": tile(0)})] * 2 + odd)
    copied = facts("repair", path, "-o", tmp_path / "copy")
    assert copied["records"] == 4
    for report in facts("verify", path), copied:
        [warning] = report["warnings"]
        assert "record 2" in warning
        assert "in 1 intact record" in warning


def test_a_tfds_description_shows_lost_records(tmp_path):
    (tmp_path / "d-train.tfrecord-00000-of-00001").write_bytes(framing.tfrecord(b"a"))
    splits = [{"name": "train", "shardLengths": ["25"]}]
    (tmp_path / "dataset_info.json").write_text(json.dumps({"splits": splits}))
    [fault] = facts("verify", tmp_path, status=1)["faults"]
    assert "has 25 records, but its shards hold 1" in fault["reason"]


def test_repair_says_what_compression_hides_and_loses(tmp_path):
    path = write(tmp_path, "recordio", [b"abcd"] * 2)
    path.with_suffix(".idx").write_text("10\t0\n20\t12\n")
    assert "keys are left out" in command("repair", path, "-o", tmp_path / "a.rec.gz").err
    packed = (tmp_path / "a.rec.gz").read_bytes()
    (tmp_path / "a.rec.gz").write_bytes(packed[:-8] + b"sum!" + packed[-4:])
    assert (
        "may be changed" in command("repair", tmp_path / "a.rec.gz", "-o", tmp_path / "b.rec").err
    )


def test_a_shell_pattern_brings_in_side_files_and_misses_shards(pets, tmp_path):
    assert "s.tfrecord@3" in command("pack", pets, "-o", tmp_path / "s.tfrecord", "--shards", 3).out
    assert facts("verify", *sorted(tmp_path.glob("s.*")))["records"] == 12
    (tmp_path / "s.tfrecord-00001-of-00003").unlink()
    [warning] = facts("verify", *sorted(tmp_path.glob("s.*")))["warnings"]
    assert "1 of 3 shards missing" in warning


def test_faults_of_a_folder_are_named(pets):
    (pets / "cat/gone.jpg").symlink_to("nowhere")
    assert facts("verify", pets, status=1)["intact"] == 12
    (pets / "loose.png").write_bytes(tile(0))
    assert "'loose.png'" in refusal("verify", pets)


def test_repair_into_shards_and_with_nothing_intact(tmp_path):
    path = write_images(tmp_path, "recordio", [tile(i) for i in range(5)])
    payloads = list(recfeed.open(path))
    shards = facts("repair", path, "-o", tmp_path / "a.rec", "--shards", 2)["files"]
    assert [list(recfeed.open(shard)) for shard in shards] == [payloads[::2], payloads[1::2]]
    path = write_images(tmp_path, "recordio", [tile(0)[:-20]])
    assert "nothing was written" in refusal("repair", path, "-o", tmp_path / "b.rec")
    assert not list(tmp_path.glob("b.*"))
