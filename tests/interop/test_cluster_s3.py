"""Object storage, with s3fs against a moto server on loopback."""

import pickle
import random

import pytest

import recfeed
from framing import tile, write, write_images

s3fs = pytest.importorskip("s3fs")
moto_server = pytest.importorskip("moto.server")


@pytest.fixture(scope="module")
def options():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = moto_server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        options = {"key": "testing", "secret": "testing", "endpoint_url": endpoint}
        s3fs.S3FileSystem(**options).mkdir("bucket")
        yield options
        server.stop()


def upload(folder, options):
    for path in folder.iterdir():
        s3fs.S3FileSystem(**options).pipe(f"bucket/{folder.name}/{path.name}", path.read_bytes())
    return f"s3://bucket/{folder.name}"


def test_records_equal_the_local_ones(tmp_path, options):
    records = [random.Random(i).randbytes(10_000) for i in range(200)]
    for i in range(2):
        write(tmp_path, "recordio", records[100 * i :][:100], f"train-{i:05}-of-00002", index=True)
    folder = upload(tmp_path, options)
    for source in (folder, f"{folder}/", f"{folder}/train*", f"{folder}/train@2.rec"):
        data = recfeed.open(source, storage_options=options)
        assert (list(data), len(data), data[150]) == (records, 200, records[150])
    assert list(pickle.loads(pickle.dumps(data))) == records
    with pytest.raises(FileNotFoundError):
        recfeed.open(f"{folder}/absent.rec", storage_options=options)


def test_a_loader_sees_each_image_once(tmp_path, options, format):
    write_images(tmp_path, format, list(map(tile, range(50))))
    source = upload(tmp_path, options)
    with recfeed.ImageLoader(source, batch_size=8, shuffle=True, storage_options=options) as loader:
        assert sorted(label for _, labels in loader for label in labels) == list(range(50))
