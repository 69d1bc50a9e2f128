"""Against the real MXNet."""

import random

import mxnet as mx
import numpy as np

import recfeed
from framing import MAGIC


def test_our_bytes_are_mxnets(tmp_path):
    draw = random.Random(0)
    pieces = [MAGIC, b"a", b"bcd", b"efgh", b""]
    images = [b"".join(draw.choices(pieces, k=i % 9)) for i in range(500)]
    labels = [[i, 0.1, np.arange(1 + i % 3)][i % 3] for i in range(500)]
    theirs = mx.recordio.MXIndexedRecordIO(str(tmp_path / "a.idx"), str(tmp_path / "a.rec"), "w")
    with recfeed.Writer(tmp_path / "b.rec") as ours:
        for i, (image, label) in enumerate(zip(images, labels, strict=True)):
            theirs.write_idx(3 * i, mx.recordio.pack((0, label, i, 7), image))
            ours.write(recfeed.pack_image_record(image, label, i, 7), key=3 * i)
    theirs.close()
    for suffix in (".rec", ".idx"):
        assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"b{suffix}").read_bytes()

    reader = mx.recordio.MXIndexedRecordIO(str(tmp_path / "b.idx"), str(tmp_path / "b.rec"), "r")
    assert [mx.recordio.unpack(reader.read_idx(key))[1] for key in reader.keys] == images
    assert list(recfeed.open(tmp_path / "a.rec")) == list(map(reader.read_idx, reader.keys))
