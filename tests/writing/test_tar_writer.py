import gzip
import io
import os
import tarfile

import pytest

import recfeed


def member(name, data=b"x", **fields):
    header = tarfile.TarInfo(name)
    header.size = len(data)
    for field, value in fields.items():
        setattr(header, field, value)
    return header.tobuf() + data + bytes(-len(data) % 512)


def sample(key):
    return member(f"{key}.txt", b"text") + member(f"{key}.cls", b"1")


def write(path, payloads, *arguments, **options):
    with recfeed.Writer(path, *arguments, **options) as writer:
        for payload in payloads:
            writer.write(payload)
    return writer.paths


def names_in(path):
    with tarfile.open(path) as archive:
        return archive.getnames()


KEYS = ["a", "b/c.d/e", "é" * 200, "a"]
FOLDER = member("folder", b"", type=tarfile.DIRTYPE)


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz", "A.TAR"])
def test_an_archive_is_its_samples_and_an_end(tmp_path, name):
    payloads = list(map(sample, KEYS))
    write(tmp_path / name, payloads)
    assert os.listdir(tmp_path) == [name]
    stored = (tmp_path / name).read_bytes()
    plain = gzip.decompress(stored) if name.endswith("gz") else stored
    assert plain == b"".join(payloads) + bytes(1024)
    assert list(recfeed.open(tmp_path / name)) == payloads


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tgz"])
def test_shards_keep_their_suffix_and_may_be_empty(tmp_path, suffix):
    paths = write(tmp_path / f"a{suffix}", map(sample, "ab"), shards=3)
    assert [os.path.basename(p) for p in paths] == [f"a-0000{n}-of-00003{suffix}" for n in range(3)]
    assert list(map(names_in, paths)) == [["a.txt", "a.cls"], ["b.txt", "b.cls"], []]
    for source in (f"a@3{suffix}", "", f"*{suffix}"):
        assert list(recfeed.open(tmp_path / source)) == [sample("a"), sample("b")]


def test_an_archive_with_no_samples_opens(tmp_path):
    assert len(recfeed.open(write(tmp_path / "a.tar", []))) == 0


@pytest.mark.parametrize(("limit", "shards"), [(5120, 2), (5119, 4)])
def test_a_shards_limit_counts_its_end(tmp_path, limit, shards):
    paths = write(tmp_path / "a.tar", map(sample, "abcd"), max_shard_bytes=limit)
    assert len(paths) == shards
    assert max(map(os.path.getsize, paths)) <= limit
    assert list(recfeed.open(paths)) == list(map(sample, "abcd"))


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"an image",
        bytes(1024),
        sample("x")[:-1],
        sample("x")[:-512],
        sample("x") + b"\0",
        sample("x") + bytes(512),
        sample("x") + bytes(1024),
        sample("x") + sample("y"),
        sample("x") + b"?" * 512,
        sample("x") + member("é.txt")[:1024],
        b"y" + sample("x")[1:],
        member("x.txt") * 2,
        member("README"),
        FOLDER,
    ],
    ids=lambda payload: str(len(payload)),
)
def test_only_one_whole_sample_is_taken(tmp_path, payload):
    with recfeed.Writer(tmp_path / "a.tar") as writer:
        writer.write(sample("a"))
        with pytest.raises(ValueError, match="one whole sample"):
            writer.write(payload)
        writer.write(sample("b"))
    assert list(recfeed.open(tmp_path / "a.tar")) == [sample("a"), sample("b")]


def test_samples_with_strays_among_them_can_be_copied(tmp_path):
    head = tarfile.TarInfo.create_pax_global_header({"comment": "made by git"})
    stored = [head, FOLDER, sample("a"), member("README"), sample("b"), FOLDER, bytes(10240)]
    (tmp_path / "a.tar").write_bytes(b"".join(stored))
    payloads = list(recfeed.open(tmp_path / "a.tar"))[::-1]
    assert list(recfeed.open(write(tmp_path / "b.tar", payloads))) == payloads


def test_neighbours_with_one_key_are_refused(tmp_path):
    with recfeed.Writer(tmp_path / "a.tar", shards=2) as writer:
        writer.write(sample("a"))
        writer.write(sample("a"))
        with pytest.raises(ValueError, match=r"'a'.*merge"):
            writer.write(member("a.json"))
        writer.write(sample("b"))
    assert list(recfeed.open(writer.paths)) == list(map(sample, "aba"))
    assert len(write(tmp_path / "b.tar", map(sample, "aa"), max_shard_bytes=1)) == 2


def test_a_tar_has_no_index_and_no_other_keys(tmp_path):
    with pytest.raises(ValueError, match="index"):
        recfeed.Writer(tmp_path / "a.tar", index=True)
    with recfeed.Writer(tmp_path / "a.tar") as writer, pytest.raises(ValueError, match="keys"):
        writer.write(sample("a"), key="a")


def test_replacing_a_tar_removes_its_stale_index(tmp_path):
    write(tmp_path / "a.tar", [sample("a")])
    for name in ("a.tar.idx", "a.idx"):
        (tmp_path / name).touch()
    write(tmp_path / "a.tar", [sample("b")])
    assert sorted(os.listdir(tmp_path)) == ["a.idx", "a.tar"]


def test_the_format_can_be_named(tmp_path):
    [path] = write(tmp_path / "data", [sample("a")], "webdataset")
    with open(path, "rb") as file, tarfile.open(fileobj=io.BytesIO(file.read())) as archive:
        assert archive.getnames() == ["a.txt", "a.cls"]


@pytest.mark.parametrize("name", ["a.tar", "a.tgz", "a.tar.bin"])
def test_other_formats_keep_their_ways_under_a_tars_name(tmp_path, format, name):
    paths = write(tmp_path / name, [b"a", b"b"], format, shards=2)
    assert paths[0] == str(tmp_path / f"{name}-00000-of-00002")
    dataset = recfeed.open(tmp_path / f"{name}@2")
    assert (dataset.format, dataset.compression, list(dataset)) == (format, None, [b"a", b"b"])


@pytest.mark.parametrize("name", ["a.tar.rec", "a.rec.tar"])
def test_a_record_suffix_outranks_tar(tmp_path, name):
    assert recfeed.open(write(tmp_path / name, [b"a"])).format == "recordio"
