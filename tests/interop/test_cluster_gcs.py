"""gcsfs against a mock of Google Cloud Storage on loopback."""

import gzip
import pickle

import pytest
from cloud_mocks import Gcs, serving

import recfeed
from framing import write
from publishing import payloads

RECORDS = payloads(200, 10_000)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """Unless told otherwise, gcsfs asks a metadata server both for a token and for its telemetry.

    With an endpoint that is plain HTTP, it makes no gRPC calls either.
    """
    with serving(Gcs) as server:
        monkeypatch.setenv("NO_GCE_CHECK", "true")
        monkeypatch.setenv("GCSFS_NO_TELEMETRY", "true")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        pytest.importorskip("gcsfs")
        options = {"token": "anon", "endpoint_url": server.url}
        server.folder = tmp_path
        server.open = lambda name: recfeed.open(f"gs://bucket/{name}", storage_options=options)
        (tmp_path / "set").mkdir()
        yield server


def test_records_equal_the_local_ones(bucket):
    for i in range(2):
        name = f"train-{i:05}-of-00002"
        write(bucket.folder / "set", "recordio", RECORDS[100 * i :][:100], name, index=True)
    for name in ("set/train@2.rec", "set", "set/", "set/train*"):
        data = bucket.open(name)
        assert (list(data), len(data), data[150]) == (RECORDS, 200, RECORDS[150])
    assert list(pickle.loads(pickle.dumps(data))) == RECORDS
    with pytest.raises(FileNotFoundError):
        bucket.open("set/absent.rec")


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("refused", [("stat", "list"), ("read",)])
def test_a_refusal_is_a_permission_error_at_once(bucket, status, refused):
    write(bucket.folder, "recordio", RECORDS)
    bucket.refusal = lambda action, name: action in refused and status
    with pytest.raises(PermissionError, match=r"may not.*gs://bucket/data\.rec"):
        bucket.open("data.rec")
    assert bucket.asked.count((refused[0], "data.rec")) == 1


@pytest.mark.parametrize("absent", [403, 404])
def test_without_permission_to_list_an_absent_index_is_absent(bucket, absent):
    write(bucket.folder, "recordio", RECORDS)
    bucket.refusal = lambda action, name: 403 if action == "list" else name != "data.rec" and absent
    assert len(bucket.open("data.rec")) == 200


def test_an_index_that_may_not_be_read_is_done_without(bucket, caplog):
    write(bucket.folder, "recordio", RECORDS, index=True)
    bucket.refusal = lambda *request: request == ("read", "data.idx") and 403
    assert len(bucket.open("data.rec")) == 200
    assert "data.idx cannot be read" in caplog.text


def test_objects_stored_with_content_encoding(bucket):
    write(bucket.folder / "set", "recordio", RECORDS, index=True)
    for path in (bucket.folder / "set").iterdir():
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    bucket.is_encoded = True
    data = bucket.open("set")
    assert (list(data), data.by_key(150)) == (RECORDS, RECORDS[150])
