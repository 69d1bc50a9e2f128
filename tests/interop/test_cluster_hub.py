"""huggingface_hub against a mock of the Hub on loopback."""

import os
import traceback

import pytest
from cloud_mocks import Hub, serving

import recfeed
from framing import write
from publishing import payloads


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """huggingface_hub reads its settings once, on import."""
    with serving(Hub) as server, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
            patch.delenv(name)
        patch.setenv("HF_ENDPOINT", server.url)
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("home")))
        for feature in ("TELEMETRY", "IMPLICIT_TOKEN", "UPDATE_CHECK", "XET"):
            patch.setenv(f"HF_HUB_DISABLE_{feature}", "1")
        constants = pytest.importorskip("huggingface_hub.constants")
        assert server.url == constants.ENDPOINT
        assert constants.HF_HUB_DISABLE_TELEMETRY
        yield server


@pytest.fixture
def hub(server, tmp_path):
    options = {"token": False, "endpoint": server.url}
    server.folder, server.asked, server.sent = tmp_path, [], []
    server.refusal = lambda action, name: None
    server.open = lambda name: recfeed.open(f"hf://datasets/me/data{name}", storage_options=options)
    return server


def test_records_equal_the_local_ones(hub):
    records = payloads(200, 1000)
    (hub.folder / "set").mkdir()
    for i in range(2):
        name = f"train-{i:05}-of-00002"
        write(hub.folder / "set", "recordio", records[100 * i :][:100], name, index=True)
    for name in ("/set", "/set/train*", "/set/train@2.rec", "@v1/set/", "@v1/**/*.rec"):
        data = hub.open(name)
        assert (list(data), len(data), data[150]) == (records, 200, records[150])
    with pytest.raises(FileNotFoundError):
        hub.open("/set/absent.rec")


def test_the_data_is_fetched_about_once(hub):
    path = write(hub.folder, "recordio", records := payloads(300, 100_000))
    assert list(iter(hub.open("/data.rec"))) == records
    assert sum(hub.sent) <= 1.05 * path.stat().st_size


@pytest.mark.parametrize(("action", "status"), [("resolve", 401), ("resolve", 403), ("read", 403)])
def test_a_refusal_is_a_permission_error_at_once(hub, action, status):
    write(hub.folder, "recordio", [b"one"])
    hub.refusal = lambda asked, name: asked == action and status
    with pytest.raises(PermissionError) as caught:
        hub.open("/data.rec")
    assert hub.asked.count((action, "data.rec")) == 1
    assert "HUSH" not in repr(caught.value) + "".join(traceback.format_exception(caught.value))
