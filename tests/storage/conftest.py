"""A server of the test's folder, on loopback."""

import pytest

from contract import serving
from recfeed._storage import storage


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_RETRY_DELAYS", (0, 0, 0, 0))
    with serving(tmp_path) as server:
        yield server


@pytest.fixture
def other_server(tmp_path):
    with serving(tmp_path) as server:
        yield server
