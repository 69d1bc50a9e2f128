"""The same programs on the real MXNet and on the drop-in."""

import warnings

import mxnet as real
import numpy as np
import pytest
from programs import ForgivingFolder

import recfeed.compat.mxnet as ours
from framing import MAGIC, tile, write_images
from pictures import encode, plain_png, scene


def plain(value):
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if hasattr(value, "asnumpy"):
        return "NDArray", plain(value.asnumpy())
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    return type(value), value


def outcome(call):
    try:
        return plain(call())
    except Exception as error:
        return type(error).__name__


@pytest.fixture
def agree(tmp_path):
    def check(program):
        results = []
        for mx in (real, ours):
            (folder := tmp_path / mx.__name__).mkdir()
            results.append(list(map(plain, program(mx, folder))))
        assert results[0] == results[1]

    return check


def test_recordio(agree):
    def program(mx, folder):
        index, path = str(folder / "a.idx"), str(folder / "a.rec")
        writer = mx.recordio.MXIndexedRecordIO(index, path, "w")
        for key, label in [(4, 1), (2, [1.5, 2]), (9, np.array(3)), (2, 2**24 + 1)]:
            writer.write_idx(key, mx.recordio.pack((7, label, key, 1), MAGIC * key + b"x"))
            yield writer.tell()
        yield outcome(lambda: writer.write("text")), outcome(writer.read)
        writer.close()
        yield (folder / "a.rec").read_bytes(), (folder / "a.idx").read_bytes()

        reader = mx.recordio.MXIndexedRecordIO(index, path, "r")
        yield reader.keys, list(reader.idx.items()), reader.is_open, reader.writable
        yield [mx.recordio.unpack(reader.read_idx(key)) for key in (9, 2.0, np.int32(4))]
        yield [reader.read() for _ in range(5)]
        reader.reset()
        yield reader.read()
        for call in (
            reader.tell,
            lambda: reader.read_idx(1),
            lambda: mx.recordio.MXRecordIO(path, "a"),
            lambda: mx.recordio.MXRecordIO(path + "x", "r"),
            lambda: mx.recordio.MXIndexedRecordIO(index + "x", path, "r"),
            lambda: mx.recordio.unpack(None),
            lambda: mx.recordio.unpack(b"short"),
            lambda: mx.recordio.unpack(b"\x09" + bytes(30)),
        ):
            yield outcome(call)

    agree(program)


def test_pack_img_and_unpack_img(agree):
    colour = scene(33, 47)

    def program(mx, folder):
        for picture in (colour, colour[:, :, 0], np.dstack([colour, colour[:, :, 1]])):
            for kind in (".jpg", ".png"):
                packer = real if kind == ".jpg" else mx
                payload = packer.recordio.pack_img((0, 1, 2, 3), picture, img_fmt=kind)
                yield mx.recordio.unpack_img(payload), mx.recordio.unpack_img(payload, 1)
        yield mx.recordio.unpack_img(mx.recordio.pack((0, 1, 2, 3), b"no image"))

    agree(program)


@pytest.mark.parametrize("flags", [-1, 1, 2, 3, 6])
@pytest.mark.parametrize(("channels", "keyed"), [(1, 0), (2, 0), (3, 0), (4, 0), (3, 1)])
def test_unpack_img_of_sixteen_bits(channels, keyed, flags):
    deep = np.random.default_rng(0).integers(0, 65536, (9, 11, channels), np.uint16)
    payload = real.recordio.pack((0, 1, 2, 3), plain_png(deep, deep[0, 0] if keyed else ()))
    theirs, mine = (mx.recordio.unpack_img(payload, flags)[1] for mx in (real, ours))
    np.testing.assert_array_equal(mine, theirs)
    assert plain(mine) == plain(theirs)


@pytest.mark.parametrize("shape", [(9, 11), (9, 11, 3), (9, 11, 4)])
def test_mxnet_reads_the_sixteen_bits_of_pack_img(shape):
    deep = np.random.default_rng(0).integers(0, 65536, shape, np.uint16)
    for packer, reader in (ours, real), (real, ours):
        payload = packer.recordio.pack_img((0, 1, 2, 3), deep, 3, ".png")
        assert plain(reader.recordio.unpack_img(payload)[1]) == plain(deep)


def test_pack_img_loses_as_little_as_opencv():
    picture = scene(64, 96)
    theirs, mine = (
        np.abs(
            real.recordio.unpack_img(mx.recordio.pack_img((0, 1, 2, 3), picture))[1] - 1.0 * picture
        )
        for mx in (real, ours)
    )
    assert mine.mean() < theirs.mean() + 0.5


def test_imread_gives_the_same_pixels(agree, shared):
    paths = sorted((shared / "photos").glob("*.JPEG"))[:40]
    paths += [*(shared / "images").glob("*orientation*.jpg"), *(shared / "images").glob("exif_*")]
    assert len(paths) > 50

    def program(mx, folder):
        for path in map(str, paths):
            yield mx.image.imread(path), mx.image.imread(path, 0), mx.image.imread(path, 1, False)
        for bad in (b"", b"not an image"):
            yield outcome(lambda bad=bad: mx.image.imdecode(bad))
        yield mx.nd.zeros((2, 3)), mx.nd.array(np.arange(3)), mx.nd.array([1], dtype="uint8")

    agree(program)


def test_gluon_datasets(agree):
    def program(mx, folder):
        path = str(write_images(folder, "recordio", list(map(tile, range(7))), index=True))
        dataset = mx.gluon.data.vision.ImageRecordDataset(path)
        yield len(dataset), dataset[-1], outcome(lambda: dataset[7]), outcome(lambda: dataset[:1])
        yield [list(dataset.shard(3, i).transform(lambda _, label: label)) for i in range(3)]
        yield list(dataset.take(2).transform_first(lambda image: image.shape, lazy=False))

        for name in ("b/2.PNG", "b/1.jpeg", "b/deep/3.png", "c/notes.txt", "a/4.png", "stray.png"):
            (folder / "root" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "root" / name).write_bytes(tile(len(name)))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            dataset = mx.gluon.data.vision.ImageFolderDataset(str(folder / "root"))
        yield dataset.synsets, list(dataset), len(caught)

    agree(program)


def test_a_corrupt_file_under_gluons_loader(tmp_path):
    paths = [tmp_path / f"{i}.jpg" for i in range(4)]
    for i, path in enumerate(paths):
        path.write_bytes(encode(scene(8, 8), "JPEG")[: 300 if i == 2 else None])
    loader = real.gluon.data.DataLoader(ForgivingFolder(paths), batch_size=4, num_workers=2)
    ((images, labels),) = loader
    assert (images.shape, labels.asnumpy().tolist()) == ((4, 8, 8, 3), [0, 1, -1234, 3])
    assert isinstance(ours.image.imread(paths[0], ndarray=True), real.nd.NDArray)
