from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return folder


@pytest.fixture(params=["recordio", "tfrecord"])
def format(request):
    return request.param
