import json
import pickle
import shutil
import threading

import pytest

import recfeed
from bench.file_server import FileServer
from command import command, facts
from framing import example, recordio, tfrecord
from tfds_folders import write_splits

TRAIN = [range(26), range(26, 52), range(52, 79), range(79, 105)]
TEST = [range(200, 204), range(204, 204), range(204, 210)]


def write(folder, compressed=False, **splits):
    frames = {
        name: [[tfrecord(example({"id": i})) for i in shard] for shard in shards]
        for name, shards in (splits or {"train": TRAIN, "test": TEST}).items()
    }
    write_splits(folder, frames, compressed)
    return folder


def shard(folder, number):
    return folder / f"d-train.tfrecord-{number:05}-of-00004"


def restate(folder, lengths, **more):
    split = {"name": "train", "shardLengths": list(map(str, lengths))} | more
    (folder / "dataset_info.json").write_text(json.dumps({"splits": [split]}))


def ids(source, split, **options):
    return [int(e["id"][0]) for e in recfeed.open(source, split=split, **options).examples()]


@pytest.fixture(scope="module", params=["plain", "gzip", "no counts", "http"])
def source(request, tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("splits"), compressed=request.param == "gzip")
    if request.param == "no counts":
        (folder / "dataset_info.json").write_text('{"splits": [{"name": "train"}]}')
    if request.param != "http":
        yield folder
        return
    with FileServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.url + "/"
        server.shutdown()


SLICES = {
    "train[:90%]": range(94),
    "train[:50%]": range(52),
    "train[:10%]": range(10),
    "train[:30%]": range(32),
    "train[:12.5%]": range(13),
    "train[-10%:]": range(95, 105),
    "train[-5:]": range(100, 105),
    "train[10:20]": range(10, 20),
    "train[10:50%]": range(10, 52),
    "train[:2shard]": range(52),
    "train[1shard]": range(26, 52),
    "train[-1shard]": range(79, 105),
    "test[3:1_0]": range(203, 210),
    "train+test": [*range(105), *range(200, 210)],
    "all": [*range(105), *range(200, 210)],
    " test[:2] + train[24:28]+train[25:27]": [200, 201, 24, 25, 26, 27, 25, 26],
}


@pytest.mark.parametrize("split", SLICES)
def test_a_slice_is_a_dataset_of_its_own(source, split, caplog):
    wanted = list(SLICES[split])
    payloads = [example({"id": i}) for i in wanted]
    assert ids(source, split) == wanted
    dataset = recfeed.open(source, split=split)
    unindexed = pickle.dumps(dataset)
    for each in (dataset, pickle.loads(unindexed)):
        assert [each[i] for i in range(len(each))] == list(each) == payloads
    assert pickle.loads(pickle.dumps(dataset))[-1] == payloads[-1]
    [batch] = recfeed.ExampleLoader(source, 200, split=split)
    assert (batch["id"].tolist(), batch.indices.tolist()) == (wanted, list(range(len(wanted))))
    [batch] = recfeed.ExampleLoader(source, 200, split=split, indices=[0])
    assert batch["id"].tolist() == wanted[:1]
    assert not caplog.records


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("train[:200]", "record 200 of 'train', which has 105"),
        ("train[:0]", "takes no records"),
        ("test+train[20:10]", "backwards, from 20 to 10"),
        ("test+train[-1shard:1shard]", "backwards"),
        ("train[9shard]", "takes no records"),
        ("train[:101%]", "between -100% and 100%"),
        ("train[5]", "needs a colon"),
        ("train[]", "needs a colon"),
        ("train[1.5:]", "not a whole number"),
        ("train[1%:2shard]", "different units"),
        ("all[:5]", "takes no slice"),
        *((text, "write it as") for text in ("train[::2]", "train[:5", "train+", "train[a:]")),
        ("train[:" + "9" * 5000 + "]", "write it as"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_slice_says_what_is_wrong(tmp_path, split, message):
    with pytest.raises(ValueError, match=message):
        recfeed.open(write(tmp_path), split=split)


def test_other_refusals(tmp_path):
    with pytest.raises(recfeed.FormatError, match="no split 'val'"):
        recfeed.open(write(tmp_path), split="train+val[:5]")
    with pytest.raises(TypeError, match="split must be a str"):
        recfeed.open(tmp_path, split=["train", "test"])
    for path in tmp_path.glob("*-test.*"):
        path.unlink()
    with pytest.raises(recfeed.FormatError, match="lacks the split 'test'"):
        recfeed.open(tmp_path, split="all")


def test_only_the_shards_of_the_slice_are_needed(tmp_path):
    shard(write(tmp_path), 0).unlink()
    shard(tmp_path, 3).write_text("not records")
    assert ids(tmp_path, "train[30:60]") == list(range(30, 60))
    assert len(recfeed.open(tmp_path, split="train[30:60]").paths) == 2
    with pytest.raises(FileNotFoundError, match="00000-of-00004"):
        recfeed.open(tmp_path, split="train[20:60]")


def test_sizes_show_that_counts_are_stale_and_the_shards_decide(tmp_path, caplog):
    restate(write(tmp_path), [26, 26, 27, 121], numBytes="9999")
    assert ids(tmp_path, "train[:10%]") == list(range(10))
    assert "has 200 records, but its shards hold 105" in caplog.text


@pytest.mark.parametrize("lengths", [[20, 20, 20, 20], [40, 40, 40, 40], [26, 0, 27, 0]])
@pytest.mark.parametrize("compressed", [False, True])
def test_slices_by_stale_counts_warn_and_still_share_out_every_record(
    tmp_path, lengths, compressed, caplog
):
    restate(write(tmp_path, compressed), lengths)
    splits = ["train[:45%]", "train[45%:70%]", "train[70%:]"]
    streamed = [ids(tmp_path, split) for split in splits]
    assert [number for part in streamed for number in part] == list(range(105))
    warnings = caplog.text.count("and the slice was cut for the")
    assert [len(recfeed.open(tmp_path, split=split)) for split in splits] == [*map(len, streamed)]
    assert caplog.text.count("and the slice was cut for the") == 2 * warnings >= 4
    if not compressed:
        [fault] = facts("verify", tmp_path, "--split", "train[:99%]", status=1)["faults"]
        assert "the slice was cut" in fault["reason"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "[" * 100_000,
        '{"splits": [7]}',
        '{"splits": [{"name": "train", "shardLengths": ["-1", "1", "1", "1"]}]}',
        '{"splits": [{"name": "train", "shardLengths": [1e999, 1, 1, 1]}]}',
        '{"splits": [{"name": "train", "shardLengths": "9999"}]}',
    ],
    ids=lambda text: text[-30:],
)
def test_an_unreadable_description_is_ignored_with_a_warning(tmp_path, text, caplog):
    (write(tmp_path) / "dataset_info.json").write_text(text)
    assert ids(tmp_path, "train[:10%]") == list(range(10))
    assert "ignored" in caplog.text


def test_damage_has_its_position_in_the_slice(tmp_path):
    content = bytearray(shard(write(tmp_path), 1).read_bytes())
    size = len(content) // 26
    for record in (1, 6, 20):  # Only 6 is in the slice.
        content[record * size + 14] ^= 1
    shard(tmp_path, 1).write_bytes(content)
    split, place = "test+train[30:35]", (str(shard(tmp_path, 1)), 12, 6 * size)
    dataset = recfeed.open(tmp_path, split=split, on_error="skip")
    assert [int(e["id"][0]) for e in dataset.examples()][10:] == [30, 31, 33, 34]
    with pytest.raises(recfeed.CorruptRecordError) as by_position:
        dataset[12]
    records = iter(recfeed.open(tmp_path, split=split))
    with pytest.raises(recfeed.CorruptRecordError) as streamed:
        list(records)
    assert len(list(records)) == 2
    for error in (*dataset.errors, by_position.value, streamed.value):
        assert (error.path, error.record, error.offset) == place
    list(dataset.examples({"absent": recfeed.Feature("int64")}))
    assert {error.record for error in dataset.errors} == set(range(15))


def test_a_state_fits_only_the_same_records(tmp_path):
    def loader(split):
        return recfeed.ExampleLoader(tmp_path, 2, split=split, shuffle=True)

    write(tmp_path)
    for saved, same in (("train[:10]", "train[:10%]"), ("train", "train[:100%]")):
        first = loader(saved)
        next(iter(first))
        loader(same).load_state_dict(first.state_dict())
        with pytest.raises(ValueError, match="other"):
            loader("train[1:11]").load_state_dict(first.state_dict())


def test_the_command_reads_just_the_slice(tmp_path):
    folder = write(tmp_path / "data")
    split = ["--split", "train[20:30]+test[:1]"]
    command("index", folder, "--split", "train")
    assert facts("verify", folder, *split)["intact"] == 11
    assert facts("info", folder, *split)["records"] == 11
    assert facts("repair", folder, *split, "-o", tmp_path / "part.tfrecord")["records"] == 11
    assert ids(tmp_path / "part.tfrecord", None) == [*range(20, 30), 200]


def test_names_that_look_like_notation_and_other_folders(tmp_path):
    for name, count in (("all", 1), ("a+b", 2), ("train", 10)):
        (tmp_path / f"{name}.tfrecord").write_bytes(tfrecord(b"x") * count)
    lengths = {"all": 1, "a+b": 2, "train[:50%]+all": 6}
    assert {split: len(recfeed.open(tmp_path, split=split)) for split in lengths} == lengths
    (tmp_path / "val.rec").write_bytes(recordio(b"x") * 4)
    assert len(recfeed.open(tmp_path, split="val+val")) == 8
    with pytest.raises(ValueError, match="cannot slice RecordIO"):
        recfeed.open(tmp_path, split="val[:2]")


def test_a_split_may_have_a_hyphen(tmp_path, caplog):
    write(tmp_path, **{"val": [range(2)], "de-val": [range(5, 9)]})
    assert ids(tmp_path, "val[1:]+de-val[50%:]") == [1, 7, 8]
    assert not caplog.records


def test_a_name_or_a_config_stands_for_its_newest_version(tmp_path):
    for number, path in enumerate(["a/1.9.0", "a/1.10.0", "b/1.0.0"]):
        write(tmp_path / path, train=[[number]])
    (tmp_path / "a/2.0.0").mkdir()
    (tmp_path / "a/3.0.0.incomplete1").mkdir()
    assert (ids(tmp_path / "a", "train[:1]"), ids(tmp_path / "a/1.9.0", None)) == ([1], [0])
    with pytest.raises(recfeed.FormatError, match="only 'a', 'b'"):
        recfeed.open(tmp_path)
    (tmp_path / ".config").mkdir()
    (tmp_path / ".config/metadata.json").write_text('\ufeff{"default_config_name": "b"}\r\n')
    assert ids(tmp_path, None) == ids(f"file://{tmp_path}", "train") == [2]
    for absent in ("c", "../" + tmp_path.name + "/b", ["b"]):
        (tmp_path / ".config/metadata.json").write_text(json.dumps({"default_config_name": absent}))
        with pytest.raises(recfeed.FormatError, match="lacks its default config"):
            recfeed.open(tmp_path)
    shutil.rmtree(tmp_path / ".config")
    shutil.rmtree(tmp_path / "b")
    assert ids(tmp_path, None) == [1]


def test_array_record_is_refused_by_name(tmp_path):
    for split in ("train", "test"):
        path = tmp_path / f"d-{split}.array_record-00000-of-00001"
        path.write_bytes(bytes.fromhex("83af70d10d884a3f") + tfrecord(b"x"))
    for source, split in ((tmp_path, None), (tmp_path, "train[:5]"), (path, None)):
        with pytest.raises(recfeed.FormatError, match=r"ArrayRecord.*file_format"):
            recfeed.open(source, split=split)
    assert ids(write(tmp_path), "test[:2]") == [200, 201]
