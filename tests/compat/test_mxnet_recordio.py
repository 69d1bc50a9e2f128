import os
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import framing
import recfeed
import recfeed.compat.mxnet as mx
from framing import MAGIC, tile, write, write_images
from pictures import encode, scene
from recfeed.compat.mxnet import recordio
from recfeed.compat.mxnet.gluon import data

PAYLOADS = [b"a", b"", MAGIC + b"abcd", b"z" * 50_000]


def indexed(folder, flag):
    return recordio.MXIndexedRecordIO(folder / "data.idx", folder / "data.rec", flag)


def test_write_and_read_by_key(tmp_path):
    with indexed(tmp_path, "w") as writer:
        for key, payload in zip((7, 3, 9, 0), PAYLOADS, strict=True):
            writer.write_idx(key, payload)
    assert list(recfeed.open(tmp_path)) == PAYLOADS
    reader = indexed(tmp_path, "r")
    assert reader.keys == [7, 3, 9, 0]
    assert [reader.read_idx(np.int64(3)), reader.read(), reader.read()] == PAYLOADS[1:]
    assert reader.read() is reader.read() is None
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reader.read_idx, reader.keys * 200)) == PAYLOADS * 200
    with pytest.raises(KeyError):
        reader.read_idx(1)


def test_pickling_harms_nothing(tmp_path):
    writer = indexed(tmp_path, "w")
    writer.write_idx(0, b"a")
    with pytest.raises(mx.MXNetError, match="closed"):
        pickle.loads(pickle.dumps(writer)).write(b"from the copy")
    writer.write_idx(1, b"b")
    del writer
    reader = indexed(tmp_path, "r")
    assert reader.read() == b"a"
    assert pickle.loads(pickle.dumps(reader)).read_idx(0) == b"a"
    assert reader.read() == b"b"


def test_damage_is_an_mxnet_error_and_reading_goes_on(tmp_path):
    path = write(tmp_path, "recordio", [b"aaaa", b"bbbb", b"cccc"], index=True)
    path.write_bytes(path.read_bytes().replace(b"aaaa" + MAGIC, b"aaaa????"))
    reader = indexed(tmp_path, "r")
    assert reader.read() == b"aaaa"
    with pytest.raises(mx.MXNetError, match="offset 12") as caught:
        reader.read()
    assert isinstance(caught.value, RuntimeError)
    assert isinstance(caught.value.__cause__, recfeed.CorruptRecordError)
    assert reader.read() == b"cccc"
    for offset in (2, 36, 999):
        reader.idx[0] = offset
        with pytest.raises(mx.MXNetError):
            reader.read_idx(0)


def test_the_index_as_people_save_it(tmp_path):
    write(tmp_path, "recordio", [b"a", b"b"])
    (tmp_path / "data.idx").write_bytes(b"\xef\xbb\xbf5 12\r\n\r\n6\t0\tmore\r\n")
    assert list(data.RecordFileDataset(tmp_path / "data.rec")) == [b"b", b"a"]
    (tmp_path / "data.idx").write_text("5\t12\n6,0\n")
    with pytest.raises(ValueError, match="line 2"):
        indexed(tmp_path, "r")


def test_headers():
    assert recordio.pack((9, 3, 1, 0), b"x") == framing.image_record(3, b"x", 1)
    header, body = recordio.unpack(framing.image_record([1, 2], b"x", 5))
    assert (header.flag, header.label.tolist(), header.id, body) == (2, [1, 2], 5, b"x")
    with pytest.raises(struct.error):
        recordio.unpack(b"short")


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
def test_an_image_keeps_its_channels(channels):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, *channels), "u1")
    payload = recordio.pack_img((0, 1, 0, 0), pixels, img_fmt=".png")
    np.testing.assert_array_equal(recordio.unpack_img(payload)[1], pixels)
    assert recordio.unpack_img(payload[:-20])[1] is None


def test_one_element_is_an_ndarray_too():
    values = mx.nd.array([[1, 2], [3, 4]], ctx=mx.cpu())
    assert (values[1][0].asscalar(), values[0, 1].asnumpy().tolist()) == (3, [2])
    assert [int(value.asscalar()) for value in values[0]] == [1, 2]
    assert str(values) == str(values.asnumpy())


def test_decoding():
    picture = scene(9, 12)
    assert (mx.image.imdecode(encode(picture)).asnumpy() == picture).all()
    assert (mx.image.imdecode(encode(picture), 1, False) == picture[:, :, ::-1]).all()
    assert mx.image.imdecode(np.frombuffer(encode(picture), "u1"), 0).shape == (9, 12, 1)
    for bad in (b"", encode(picture, "JPEG")[:-40]):
        with pytest.raises(mx.MXNetError):
            mx.image.imdecode(bad)
    with pytest.raises(mx.MXNetError, match="absent"):
        mx.image.imread("absent.jpg")


@pytest.mark.parametrize("index", [False, True])
def test_a_dataset_of_image_records(tmp_path, index):
    path = write_images(tmp_path, "recordio", [*map(tile, range(5)), b"bad"], index=index)
    dataset = pickle.loads(pickle.dumps(data.vision.ImageRecordDataset(path)))
    with pytest.raises(mx.MXNetError, match="record 5"):
        dataset[-1]
    levels = dataset.take(5).transform_first(lambda image: int(image.max()))
    assert list(levels) == [(i, i) for i in range(5)]
    assert list(levels.shard(2, 1).transform(lambda a, b: a + b, lazy=False)) == [6, 8]
    assert list(levels.filter(lambda item: item[0] % 2).sample([1, 0])) == [(3, 3), (1, 1)]


def test_a_file_of_no_records_is_named_on_opening(tmp_path):
    (tmp_path / "a.rec").write_text("<!doctype html>")
    with pytest.raises(mx.MXNetError, match="HTML"):
        recordio.MXRecordIO(tmp_path / "a.rec", "r")


@pytest.mark.process
def test_both_sides_of_a_fork_read_on(tmp_path):
    reader = recordio.MXRecordIO(write(tmp_path, "recordio", PAYLOADS), "r")
    assert (reader.uri, reader.read()) == (str(tmp_path / "data.rec"), PAYLOADS[0])
    if not (child := os.fork()):
        try:
            os._exit(list(iter(reader.read, None)) != PAYLOADS[1:])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert list(iter(reader.read, None)) == PAYLOADS[1:]


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (5, 7, 4)])
def test_png_keeps_sixteen_bits(shape):
    deep = np.random.default_rng(0).integers(0, 65536, shape, np.uint16)
    payload = recordio.pack_img((0, 1, 0, 0), deep, img_fmt=".png")
    pixels = recordio.unpack_img(payload)[1]
    assert (pixels.dtype, pixels.tolist()) == (np.uint16, deep.tolist())
    assert np.array_equal(
        recordio.unpack_img(payload, 1)[1][..., 0], np.atleast_3d(deep)[..., 0] >> 8
    )


def test_bad_images():
    header = (0, 1, 0, 0)
    with pytest.raises(mx.MXNetError):
        recordio.pack_img(header, np.zeros((2, 3, 5), np.uint8), img_fmt=".png")
    with pytest.raises(mx.MXNetError, match="no image"):
        recordio.unpack_img(recordio.pack(header, b""))
    assert mx.image.imdecode(encode(scene(9, 12), "WEBP")).shape == (9, 12, 3)


@pytest.mark.parametrize("iscolor", [-1, 1])
def test_a_tiff_is_always_turned_upright(iscolor):
    pixels = scene(20, 30)
    payload = recordio.pack((0, 1, 0, 0), encode(pixels, "TIFF", tiffinfo={274: 6}))
    assert np.array_equal(recordio.unpack_img(payload, iscolor)[1], np.rot90(pixels, -1)[..., ::-1])
