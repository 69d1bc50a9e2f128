"""Finding tar shards, and the samples in them."""

import gzip
import io
import logging
import os
import pickle
import shutil
import subprocess
import tarfile

import pytest

import recfeed
import tars
from contract import serving
from framing import FRAMERS, example, tile
from recfeed._datasets import braces
from tars import BLOCK, FORMATS, archive, entry, sample

THREE = [{"cls": b"%d" % i, "txt": b"x" * 300 * i} for i in range(3)]


def members(source, **options):
    """Each sample as a dict of bytes, having checked that positions give what streaming does."""
    with recfeed.open(source, **options) as ds:
        assert list(ds) == [ds[i] for i in range(len(ds))]
        return [{name: data for name, [data] in each.items()} for each in ds.examples()]


def members_of(tmp_path, *entries):
    (tmp_path / "a.tar").write_bytes(archive(entries))
    return members(tmp_path / "a.tar")


def keyed(samples):
    return [{"__key__": b"%04d" % i} | each for i, each in enumerate(samples)]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz", "unnamed"])
def test_a_record_is_a_samples_stretch_of_the_tar(tmp_path, format, name):
    stretches = [sample(f"{i:04}", each, format) for i, each in enumerate(THREE)]
    data = archive(stretches)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    ds = recfeed.open(tmp_path)
    assert (ds.format, ds.compression) == ("webdataset", "gzip" if name.endswith("gz") else None)
    assert list(ds) == list(pickle.loads(pickle.dumps(ds))) == stretches
    assert members(tmp_path) == keyed(THREE)
    assert ds.schema() == dict.fromkeys(["__key__", "cls", "txt"], recfeed.Feature("bytes"))


@pytest.mark.parametrize(
    ("format", "key"),
    [
        ("ustar", "d" * 60 + "/" + "e" * 30 + "/k" * 2),  # Only the longer name needs the prefix.
        ("ustar", "d" * 155 + "/" + "k" * 92),
        *(
            (format, key)
            for format in ("gnu", "pax")
            for key in ("k" * 600, "v1.2/é猫/" * 20 + "k")
        ),
    ],
)
def test_long_names(tmp_path, format, key):
    samples = [sample(key[:-1] + end, {"a": b"1", "seg.png": b"2"}, format) for end in "xy"]
    assert members_of(tmp_path, *samples) == [
        {"__key__": (key[:-1] + end).encode(), "a": b"1", "seg.png": b"2"} for end in "xy"
    ]


def test_sizes_in_base_256_and_in_pax_headers(tmp_path):
    header = bytearray(entry("a.txt", b"hello", "gnu"))
    header[124:136], header[148:156] = b"\x80" + (5).to_bytes(11), b" " * 8
    header[148:155] = b"%06o\0" % sum(header[:BLOCK])
    pax = entry("b.txt", b"", "pax", pax_headers={"size": "5"}) + b"world".ljust(BLOCK, b"\0")
    assert [each["txt"] for each in members_of(tmp_path, header, pax)] == [b"hello", b"world"]


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_members_past_8_gib(tmp_path, format):
    with open(tmp_path / "a.tar", "wb") as file:
        file.write(entry("a.bin", format=format, size=9 << 30))
        file.seek(9 << 30, os.SEEK_CUR)
        file.write(archive([last := entry("b.bin", b"last")], BLOCK))
    ds = recfeed.open(tmp_path / "a.tar", on_error="skip")
    assert (list(ds), len(ds), ds[1]) == ([last], 2, last)
    assert "max_record_bytes" in str(ds.errors[0])


def test_what_is_no_member_neither_joins_nor_splits_a_sample(tmp_path):
    others = [
        tarfile.TarInfo.create_pax_global_header({"comment": "made by git"}),
        entry("d.x", type=tarfile.DIRTYPE),
        entry("d/b.lnk", format="gnu", type=tarfile.SYMTYPE, linkname="/" * 200),
        entry("d/b.hard", type=tarfile.LNKTYPE, linkname="d/a.jpg"),
        entry("d/b.fifo", type=tarfile.FIFOTYPE),
        *(entry(name, b"?") for name in ("README", "v1.0/LICENSE", ".hidden", "d/._a.jpg")),
        *(entry(name, b"?") for name in ("__meta.json__", "__meta__/b.json", "./._d")),
    ]
    first, second = entry("d/a.JPG", b"1"), entry("d/a.Seg.tar.gz", b"2")
    last = entry("__b__.c", b"")
    assert members_of(tmp_path, *others, first, *others, second, *others, last, *others) == [
        {"__key__": b"d/a", "jpg": b"1", "seg.tar.gz": b"2"},
        {"__key__": b"__b__", "c": b""},
    ]
    assert list(recfeed.open(tmp_path)) == [first + b"".join(others) + second, last]


def test_a_key_that_returns_is_another_sample(tmp_path):
    found = members_of(tmp_path, *(entry(name) for name in ("a.x", "b.x", "a.y")))
    assert [each["__key__"] for each in found] == [b"a", b"b", b"a"]


@pytest.mark.parametrize("names", [("a.txt", "a.TXT"), ("a.txt", "a.__key__")])
def test_an_extension_twice_is_a_bad_sample(tmp_path, names):
    (tmp_path / "a.tar").write_bytes(archive(map(entry, (*names, "b.txt"))))
    ds = recfeed.open(tmp_path, on_error="skip")
    assert [each["__key__"] for each in ds.examples()] == [[b"b"]]
    assert isinstance(ds.errors[0], recfeed.SchemaError)
    assert "the sample 'a' has" in str(ds.errors[0])


@pytest.mark.parametrize("padding", [BLOCK, 20 * BLOCK])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_archives_can_be_concatenated(tmp_path, padding, compress):
    parts = [THREE[:1], THREE[:1], THREE, [{"npy": bytes(BLOCK)}] * 2]
    made = [[sample(f"{i:04}", each) for i, each in enumerate(part)] for part in parts]
    made.insert(2, [entry("only", type=tarfile.DIRTYPE)])
    (tmp_path / "a.tar").write_bytes(b"".join(compress(archive(each, padding)) for each in made))
    assert members(tmp_path) == [each for part in parts for each in keyed(part)]


@pytest.mark.skipif(not shutil.which("tar"), reason="needs GNU tar")
@pytest.mark.parametrize("option", ["-Hgnu", "-Hposix", "-Hustar", "-Holdgnu", "-b1", "-b2048"])
def test_what_gnu_tar_writes(tmp_path, option):
    folder = tmp_path / "files" / ("d" * 99)
    folder.mkdir(parents=True)
    for i, each in enumerate(THREE):
        for name, data in each.items():
            (folder / f"{i}.{name}").write_bytes(data)
    command = ["tar", "--sort=name", option, "-cf", "../a.tar", "."]
    subprocess.run(command, cwd=folder.parent, check=True)
    keys = [f"./{folder.name}/{i}".encode() for i in range(3)]
    assert members(tmp_path) == [{"__key__": k} | e for k, e in zip(keys, THREE, strict=True)]


@pytest.mark.skipif(not shutil.which("tar"), reason="needs GNU tar")
@pytest.mark.parametrize("format", ["gnu", "posix"])
def test_a_sparse_member_is_refused_and_costs_only_its_sample(tmp_path, format):
    with open(tmp_path / "a.bin", "wb") as file:
        for i in range(40):
            file.seek(i << 16)
            file.write(b"x")
    (tmp_path / "b.bin").write_bytes(b"b")
    if os.stat(tmp_path / "a.bin").st_blocks * 512 >= 39 << 16:
        pytest.skip("this file system has no holes")
    subprocess.run(
        ["tar", "-SH", format, "-cf", "a.tar", "a.bin", "b.bin"], cwd=tmp_path, check=True
    )
    ds = recfeed.open(tmp_path / "a.tar", on_error="skip")
    assert [each["bin"] for each in ds.examples()] == [[b"b"]]
    assert ["'a.bin' is stored as a sparse file" in str(e) for e in ds.errors] == [True]


def test_shards_with_no_samples(tmp_path):
    (tmp_path / "0.tar").write_bytes(archive([]))
    (tmp_path / "1.tgz").write_bytes(gzip.compress(archive([])))
    (tmp_path / "2.tar").write_bytes(archive([entry("d", type=tarfile.DIRTYPE)]))
    tars.write(tmp_path / "3.tar", THREE)
    assert members(f"{tmp_path}/*") == keyed(THREE)
    assert (recfeed.open(tmp_path / "0.tar").format, members(tmp_path / "0.tar")) == (
        "webdataset",
        [],
    )
    (tmp_path / "0.tar").write_bytes(bytes(1 << 16))
    with pytest.raises(recfeed.FormatError, match="zeros where records should be"):
        recfeed.open(tmp_path / "0.tar")


def test_index_dir_spares_the_scan(tmp_path, monkeypatch):
    path = tars.write(tmp_path / "a.tar", THREE)
    (tmp_path / "a.idx").write_text("v1.2 3\ncls 512 1 0000.cls\n")  # DALI's, which is not read.
    assert members(path, index_dir=tmp_path / "kept") == keyed(THREE)
    assert len(os.listdir(tmp_path / "kept")) >= 1
    monkeypatch.setattr("recfeed._datasets.indexing.Records", None)
    assert members(path, index_dir=tmp_path / "kept") == keyed(THREE)


def test_tars_count_only_where_there_are_no_record_files(tmp_path):
    for number in range(2):
        tars.write(tmp_path / f"{number:05}.tar", THREE)
        (tmp_path / f"{number:05}.parquet").write_bytes(b"PAR1")  # As img2dataset leaves them.
        (tmp_path / f"{number:05}_stats.json").write_text("{}")
    assert members(tmp_path) == members(f"{tmp_path}/0*") == keyed(THREE) * 2
    (tmp_path / "a.rec").write_bytes(FRAMERS["recordio"](b"x"))
    assert list(recfeed.open(tmp_path)) == list(recfeed.open(f"{tmp_path}/*.[rt]*[cr]")) == [b"x"]
    with pytest.raises(recfeed.FormatError, match="a dataset has one format"):
        recfeed.open([tmp_path / "a.rec", tmp_path / "00000.tar"])


def test_class_folders_come_before_the_tar_that_they_came_in(tmp_path):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat/0.png").write_bytes(tile(1))
    tars.write(tmp_path / "cat.tar", THREE)
    assert recfeed.ImageLoader(tmp_path, 1).classes == ["cat"]


def test_a_split_among_tars(tmp_path):
    for name in ("train-000000.tar", "train-000001.tar", "val-000000.tar"):
        tars.write(tmp_path / name, THREE)
    assert len(members(tmp_path, split="train")) == 6
    assert members(tmp_path, split="val[1:]") == keyed(THREE)[1:]


@pytest.mark.parametrize(
    "names",
    [
        ["d/README.md", "d/._train.rec", "d/train.idx", "d/train.rec"],
        ["dataset_info.json", "a-train.tfrecord-00000-of-00002", "a-train.tfrecord-00001-of-00002"],
        ["n01440764.tar", "n01443537.tar"],
    ],
)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_tar_that_wraps_a_dataset_says_so(tmp_path, names, compress):
    record = FRAMERS["tfrecord"](example({"label": 1}))
    (tmp_path / "a.tar").write_bytes(compress(archive(entry(name, record) for name in names)))
    with pytest.raises(recfeed.FormatError, match="a tar archive; unpack it first"):
        recfeed.open(tmp_path / "a.tar")


@pytest.mark.parametrize("names", [("tar", "json"), ("idx", "txt"), ("rec", "jpg")])
def test_samples_may_have_members_that_are_named_like_datasets(tmp_path, names):
    samples = [dict.fromkeys(names, b"x")] * 2
    assert members(tars.write(tmp_path / "a.tar", samples)) == keyed(samples)


def test_a_tar_of_class_folders_says_so(tmp_path, caplog):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name in ("pets/cat/0.png", "pets/dog/0.png"):
            info = tarfile.TarInfo(name)
            info.size = len(tile(1))
            tar.addfile(info, io.BytesIO(tile(1)))
    with caplog.at_level(logging.WARNING, "recfeed"):
        [batch] = recfeed.ImageLoader(tmp_path, 2)
    assert (batch.labels, len(batch.images)) == (None, 2)
    assert "If this is a tar of class folders, unpack it" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("{08..11}", "08 09 10 11"),
        ("{0..10..5}", "0 5 10"),
        ("{2..0}", "2 1 0"),
        ("{a,b}/{0..1}{x}", "a/0{x} a/1{x} b/0{x} b/1{x}"),
        ("{a,b{1..2},}.", "a. b1. . b2."),
        ("{a}{}{1..}", ""),
    ],
)
def test_brace_patterns(pattern, names):
    assert braces.expand(pattern) == names.split()


def test_shards_by_a_brace_pattern(tmp_path):
    for number in range(3):
        tars.write(tmp_path / f"s-{number:03}.tar", THREE[number:])
    expected = keyed(THREE[1:]) + keyed(THREE[2:])
    with serving(tmp_path) as server:
        for root in (tmp_path, server.url):
            assert members(f"{root}/s-{{001..002}}.tar") == expected
            with pytest.raises(FileNotFoundError, match=r"s-003\.tar"):
                recfeed.open(f"{root}/s-{{001..003}}.tar")
        assert members(f"{server.url}/s-{{001..002}}.tar?sig={{a,b}}") == expected
        assert members(f"{tmp_path}/s-*{{1,2}}.tar") == expected
        tars.write(tmp_path / "s-{001..002}.tar", THREE[:1])
        for name in (f"{root}/s-{{001..002}}.tar" for root in (tmp_path, server.url)):
            assert members(name) == keyed(THREE[:1])
        assert members(f"{tmp_path}/s-{{001..002}}.t*") == keyed(THREE[:1])
    with pytest.raises(ValueError, match="at most 1,000,000 files"):
        recfeed.open("{0..99999999999}.tar")
