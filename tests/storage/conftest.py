"""A server of the test's folder, on loopback."""

import threading

import pytest

from bench.file_server import FileServer
from recfeed._storage import storage


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_RETRY_DELAYS", (0, 0, 0, 0))
    yield from serve(tmp_path)


@pytest.fixture
def other_server(tmp_path):
    yield from serve(tmp_path)


def serve(folder):
    with FileServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
