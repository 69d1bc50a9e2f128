import os
from pathlib import Path

import pytest

from pictures import encode, scene

pytest.register_assert_rewrite("contract")

# The tests' servers are on loopback, and no request for them is to go through a proxy.
if (_direct := os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))) != "*":
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"127.0.0.1,localhost,{_direct}".rstrip(",")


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


@pytest.fixture
def pets(tmp_path):
    """Class folders of twelve pictures, with the litter that desktops leave."""
    for number in range(12):
        path = tmp_path / "pets" / ["cat", "dog", "émeu"][number // 4] / f"my pet {number:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(scene(40 + number, 60), "JPEG"))
    for name in (".DS_Store", "cat/.DS_Store", "cat/._my pet 00.jpg", "dog/Thumbs.db", "notes.txt"):
        (tmp_path / "pets" / name).write_bytes(b"\0\5\26\7")
    return tmp_path / "pets"
