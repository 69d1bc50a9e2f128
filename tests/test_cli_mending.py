"""verify, repair and index. The 36 damaged sets are in test_damaged_sets.py."""

import gzip
import json

import pytest

import framing
import recfeed
from command import command, facts, refusal
from framing import example, image_record, index_text, tile, write, write_images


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
    assert [fault["record"] for fault in report["faults"]] == [2, 3, 4, 6]
    assert report["images"] == 4 + 2 + 3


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
