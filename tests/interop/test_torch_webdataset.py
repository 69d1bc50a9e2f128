"""Shards that the webdataset package and GNU tar write, and what that package makes of ours."""

import subprocess
import tarfile

import numpy as np
import pytest
import webdataset

import recfeed
from command import command
from pictures import encode, scene

KEYS = [
    "plain",
    "a/b.c/dotted folder",
    "émeu/日本語",
    "long/" + "k" * 94,
    "d" * 90 + "/" + "k" * 90,
]
LONGER_THAN_USTAR = ["x" * 300, "é" * 120 + "/" + "y" * 200]


def samples(keys):
    return [
        {
            "__key__": key,
            "jpg": encode(scene(32, 40 + number), "JPEG"),
            "cls": number,
            "txt": "légende " * number,
            "json": {"number": number},
            "bin": bytes(512 * number),
            "a.b": b"\1",
        }
        for number, key in enumerate(keys)
    ]


def as_they_read(paths):
    paths = list(map(str, paths)) if isinstance(paths, list | tuple) else str(paths)
    return [
        {name: value for name, value in sample.items() if not name.startswith("__")}
        | {"__key__": sample["__key__"].encode()}
        for sample in webdataset.WebDataset(paths, shardshuffle=False)
    ]


def as_we_read(source):
    examples = recfeed.open(source).examples()
    return [{name: value for name, [value] in example.items()} for example in examples]


def require_same(source, count):
    assert len(theirs := as_they_read(source)) == count
    assert as_we_read(source) == theirs


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz"])
@pytest.mark.parametrize("mtime", [None, 0])
@pytest.mark.parametrize("form", ["USTAR_FORMAT", "GNU_FORMAT", "PAX_FORMAT"])
def test_tar_writer_in_each_format(tmp_path, form, mtime, name):
    keys = KEYS if form == "USTAR_FORMAT" else KEYS + LONGER_THAN_USTAR
    with webdataset.TarWriter(str(tmp_path / name), format=form, mtime=mtime) as writer:
        writer.tarstream.format = getattr(tarfile, form)  # TarWriter does not pass its own on.
        for sample in samples(keys):
            writer.write(sample)
    require_same(tmp_path / name, len(keys))
    assert [sample["__key__"].decode() for sample in as_we_read(tmp_path / name)] == keys


def test_shard_writer_and_braces(tmp_path):
    with webdataset.ShardWriter(str(tmp_path / "s-%06d.tar"), maxcount=2, verbose=0) as writer:
        for sample in samples(KEYS):
            writer.write(sample)
    pattern = str(tmp_path / "s-{000000..000002}.tar")
    require_same(pattern, len(KEYS))
    assert as_we_read(tmp_path) == as_we_read(pattern)

    theirs = list(webdataset.WebDataset(pattern, shardshuffle=False).decode("rgb8"))
    loader = recfeed.ImageLoader(
        pattern, 1, layout="NHWC", features={"txt": recfeed.Feature("bytes")}
    )
    for batch, sample in zip(loader, theirs, strict=True):
        assert batch.labels.tolist() == [sample["cls"]]
        assert batch.features["txt"][0].decode() == sample["txt"]
        np.testing.assert_array_equal(batch.images[0], sample["jpg"])


@pytest.mark.parametrize("form", ["gnu", "oldgnu", "pax", "ustar"])
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_gnu_tar_with_folders_links_and_strays(tmp_path, form, name):
    keys = KEYS if form == "ustar" else [*KEYS, "y" * 200]
    root = tmp_path / "tree"
    for number, key in enumerate(keys):
        (root / key).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{key}.JPG").write_bytes(encode(scene(16, 16 + number), "JPEG"))
        (root / f"{key}.cls").write_text(f"{number}\n")
    (root / "README").write_text("A name with no dot is in no sample.")
    (root / "link.jpg").symlink_to("plain.JPG")
    words = ["tar", "--sort=name", f"--format={form}", "-caf", tmp_path / name, "-C", tmp_path]
    subprocess.run([*words, "tree"], check=True)
    require_same(tmp_path / name, len(keys))

    assert command("pack", tmp_path / name, "-o", tmp_path / "copy.tar").status == 0
    assert as_they_read(tmp_path / "copy.tar") == as_they_read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options"),
    [("b.tar", {}), ("b.tar.gz", {}), ("b.tar", {"shards": 2}), ("b.tar", {"max_shard_bytes": 1})],
)
def test_it_reads_what_writer_copies(tmp_path, name, options):
    with webdataset.TarWriter(str(tmp_path / "a.tar")) as writer:
        for sample in samples(KEYS + LONGER_THAN_USTAR):
            writer.write(sample)
    with recfeed.Writer(tmp_path / name, **options) as writer:
        for payload in recfeed.open(tmp_path / "a.tar"):
            writer.write(payload)
    copied, originals = as_they_read(writer.paths), as_they_read(tmp_path / "a.tar")
    assert copied == (originals[::2] + originals[1::2] if "shards" in options else originals)
    for path in writer.paths:
        assert subprocess.run(["tar", "-tf", path], capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_it_decodes_what_pack_makes_of_folders(pets, tmp_path, name):
    (pets / "cat" / ("v1.2 " + "é" * 100 + ".png")).write_bytes(encode(scene(9, 9), "PNG"))
    assert command("pack", pets, "-o", tmp_path / name).status == 0
    require_same(tmp_path / name, 13)
    theirs = webdataset.WebDataset(str(tmp_path / name), shardshuffle=False).decode("rgb8")
    ours = recfeed.ImageLoader(pets, 1, layout="NHWC")
    for batch, (image, label) in zip(ours, theirs.to_tuple("jpg;png", "cls"), strict=True):
        assert batch.labels.tolist() == [label]
        np.testing.assert_array_equal(batch.images[0], image)


def test_it_decodes_what_pack_makes_of_examples(tmp_path):
    mask = np.arange(64, dtype=np.uint8).reshape(8, 8)
    features = {"image": encode(scene(8, 8), "JPEG"), "label": 3, "txt": "a cat", "size": [8, 8]}
    with recfeed.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write(recfeed.pack_example(features | {"mask": encode(mask, "PNG")}))
    assert command("pack", tmp_path / "a.tfrecord", "-o", tmp_path / "a.tar").status == 0
    [sample] = webdataset.WebDataset(str(tmp_path / "a.tar"), shardshuffle=False).decode("l8")
    assert (sample["cls"], sample["txt"], sample["json"]) == (3, "a cat", {"size": [8, 8]})
    np.testing.assert_array_equal(sample["mask.png"], mask)
