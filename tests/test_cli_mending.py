"""verify, repair and index. The 36 damaged sets are in test_damaged_sets.py."""

import gzip
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import framing
import recfeed
from command import command, facts, refusal
from framing import example, image_record, index_text, tile, write, write_images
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


def test_one_wrong_line_of_a_large_index_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(recfeed._index, "_CHECKED_IN_FULL", 0)
    path = write(tmp_path, "recordio", [b"abcd"] * 5000, index=True)
    index = path.with_suffix(".idx")
    index.write_text(index.read_text().replace("\n2\t24\n", "\n2\t28\n"))
    assert "does not match" in command("verify", path).out


def test_a_wrong_size_in_a_tfrecord_index_is_found(tmp_path):
    path = write(tmp_path, "tfrecord", [b"abcd"] * 3, index=True)
    path.with_suffix(".idx").write_text("0 20\n20 21\n40 20\n")
    [fault] = facts("verify", path, status=1)["faults"]
    assert (fault["path"], fault["offset"]) == (str(path.with_suffix(".idx")), 20)


@pytest.mark.parametrize("key", [7, "cat"])
def test_a_repeated_key_is_found_and_mended(tmp_path, key):
    path = write(tmp_path, "recordio", [b"aaaa", b"bbbb", b"cccc"])
    path.with_suffix(".idx").write_text(f"{key}\t0\n3\t12\n{key}\t24\n")
    [fault] = facts("verify", path, status=1)["faults"]
    assert "only 2 of the 3 records" in fault["reason"]
    assert facts("repair", path, "-o", tmp_path / "copy.rec")["lost"] == 0
    command("index", path, "--force")
    for mended in path, tmp_path / "copy.rec":
        assert facts("verify", mended)["sound"]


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


def test_the_index_of_a_recordio_namesake_is_no_fault(tmp_path):
    write(tmp_path, "recordio", [b"abcd"], index=True)
    assert facts("verify", write(tmp_path, "tfrecord", [b"abcd"]))["sound"]


def test_a_shard_that_is_all_lost_costs_no_other(tmp_path):
    paths = [write(tmp_path, "tfrecord", [b"%d" % i], name=f"part-{i}") for i in range(3)]
    paths[1].write_bytes(bytes(100))
    [fault] = facts("verify", tmp_path, status=1)["faults"]
    assert fault["path"] == str(paths[1])
    assert "never changed" in refusal("repair", tmp_path, "-o", paths[1], "--force")
    assert "1 whole file" in command("repair", tmp_path, "-o", tmp_path / "all.tfrecord").out
    assert list(recfeed.open(tmp_path / "all.tfrecord")) == [b"0", b"2"]


@pytest.mark.parametrize("cut", [0, 30])
def test_repair_keeps_keys_and_class_names(tmp_path, cut):
    keys = [70, "cat", 3, 12, 5]
    frames = [framing.recordio(image_record(0, b"" if i == 1 else tile(i))) for i in range(5)]
    (tmp_path / "a.rec").write_bytes(b"".join(frames)[: -cut or None])
    (tmp_path / "a.idx").write_text(index_text("recordio", frames, keys[1::-1] + keys[2:]))
    (tmp_path / "a.rec.classes.json").write_text('["only"]')
    assert facts("repair", tmp_path / "a.rec", "-o", tmp_path / "b.rec")["lost"] == 1 + bool(cut)
    mended = recfeed.open(tmp_path / "b.rec")
    assert [mended.by_key(key)[24:] for key in ("cat", 3, 12)] == [tile(0), tile(2), tile(3)]
    assert recfeed.ImageLoader(mended, 1).classes == ["only"]


def test_shards_whose_keys_clash_are_numbered_anew(tmp_path):
    for shard in range(2):
        write(tmp_path, "recordio", [b"a%d" % shard, b"b%d" % shard], name=f"p{shard}", index=True)
    command("repair", tmp_path, "-o", tmp_path / "all.rec")
    assert list(map(recfeed.open(tmp_path / "all.rec").by_key, range(4))) == b"a0 b0 a1 b1".split()


def test_repair_does_not_convert(tmp_path):
    path = write(tmp_path, "recordio", [b"a"])
    assert "recfeed pack" in refusal("repair", path, "-o", tmp_path / "out.tfrecord")


def test_insightface_bookkeeping_is_no_damage_and_keeps_its_keys(tmp_path):
    framing.write_insightface(tmp_path)
    data, index = tmp_path / "train.rec", tmp_path / "train.idx"
    assert facts("verify", data)["images"] == 12
    original = index.read_text()
    index.unlink()
    command("index", data)
    assert index.read_text() == original
    command("repair", data, "-o", tmp_path / "copy.rec")
    assert (tmp_path / "copy.idx").read_text() == original


def test_index_writes_what_other_readers_expect(tmp_path, format):
    payloads = [b"", b"abc", framing.MAGIC * 2, b"z" * 70_000]
    paths = [write(tmp_path, format, payloads, name=f"part-{i}") for i in range(2)]
    assert facts("index", tmp_path)["records"] == 8
    expected = index_text(format, list(map(framing.FRAMERS[format], payloads)))
    for path in paths:
        assert (
            path.with_suffix({"recordio": ".idx"}.get(format, ".tfindex")).read_text() == expected
        )
    assert "2 files" in refusal("index", tmp_path, "-o", tmp_path / "one.idx")


def test_index_mends_a_stale_one(tmp_path):
    path = write(tmp_path, "recordio", [b"abcd"] * 3)
    path.with_suffix(".idx").write_text("7\t0\n8\t16\n")
    assert "recfeed index" in command("verify", path).out
    assert command("index", path, "--force").err == ""
    assert path.with_suffix(".idx").read_text() == "0\t0\n1\t12\n2\t24\n"


def test_index_refuses_compressed_data(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(gzip.compress(framing.tfrecord(b"a")))
    assert "plain files" in refusal("index", tmp_path / "a.tfrecord")


def test_urls(tmp_path, format):
    path = write_images(tmp_path, format, [tile(0), b"", tile(2)])
    url = f"file://{path}"
    assert [fault["record"] for fault in facts("verify", url, status=1)["faults"]] == [1]
    assert facts("repair", url, "-o", tmp_path / "copy")["records"] == 2
    assert facts("info", url, status=1)["records"] == 3
    assert "-o" in refusal("index", url)
    assert facts("index", url, "-o", tmp_path / "list")["records"] == 3


@pytest.mark.parametrize("kept", [0, 2])
def test_an_index_shows_a_cut_between_records(tmp_path, format, kept):
    paths = [write(tmp_path, format, [b"abcd"] * 5, name=f"part-{i}", index=True) for i in range(2)]
    size = paths[1].stat().st_size // 5 * kept
    os.truncate(paths[1], size)
    for name in "verify", "info":
        [fault] = facts(name, tmp_path, status=1)["faults"]
        assert (fault["path"], fault["record"], fault["offset"]) == (str(paths[1]), 5 + kept, size)
    (out := tmp_path / "out").mkdir()
    assert facts("repair", *paths, "-o", out / "copy")["lost"] == 5 - kept
    assert facts("pack", *paths, "-o", out / "a.tfrecord", status=1)["records"] == 5 + kept


def test_a_reader_warns_of_an_empty_shard_that_has_an_index(tmp_path, caplog):
    paths = [write(tmp_path, "recordio", [b"a"] * n, name=f"p{n}", index=True) for n in range(3)]
    os.truncate(paths[2], 0)
    assert len(recfeed.open(paths)) == 1
    [warning] = caplog.messages
    assert "p2.idx does not match" in warning


def test_empty_shards(tmp_path):
    paths = [write(tmp_path, "tfrecord", [b"a"] * n, name=f"p{n}") for n in range(2)]
    assert command("verify", *paths)[::2] == (0, f"recfeed: warning: {paths[0]} is empty\n")
    assert command("verify", paths[0].rename(tmp_path / "p0.gz"), paths[1]).status == 1


def test_a_wrong_index_beside_a_right_one(tmp_path):
    path = write(tmp_path, "recordio", [b"abcd"] * 3, index=True)
    path.with_suffix(".idx").rename(f"{path}.idx")
    path.with_suffix(".idx").write_text("0\t0\n1\t16\n")
    assert "data.idx does not match" in command("verify", path).out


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


def test_an_example_with_no_image_is_kept(tmp_path):
    path = write(
        tmp_path, "tfrecord", [example({"image": tile(0)})] * 2 + [example({"text": b"a"})]
    )
    assert "no image in 1 intact record" in command("verify", path).err
    assert facts("repair", path, "-o", tmp_path / "copy")["records"] == 3


def test_repair_says_what_compression_hides_and_loses(tmp_path):
    path = write(tmp_path, "recordio", [b"abcd"] * 2)
    path.with_suffix(".idx").write_text("10\t0\n20\t12\n")
    assert "keys are left out" in command("repair", path, "-o", tmp_path / "a.rec.gz").err
    packed = (tmp_path / "a.rec.gz").read_bytes()
    (tmp_path / "a.rec.gz").write_bytes(packed[:-8] + b"sum!" + packed[-4:])
    assert (
        "may be changed" in command("repair", tmp_path / "a.rec.gz", "-o", tmp_path / "b.rec").err
    )


def test_a_shell_pattern_may_bring_in_the_side_files(pets, tmp_path):
    command("pack", pets, "-o", tmp_path / "s.tfrecord", "--shards", 2)
    assert facts("verify", *sorted(tmp_path.glob("s.*")))["records"] == 12


def test_faults_of_a_folder_are_named(pets):
    (pets / "cat/gone.jpg").symlink_to("nowhere")
    assert facts("verify", pets, status=1)["intact"] == 12
    (pets / "loose.png").write_bytes(tile(0))
    assert "'loose.png'" in refusal("verify", pets)
