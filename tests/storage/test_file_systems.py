"""What any fsspec file system gets from recfeed, shown on one that is like Azure's."""

import os
import re

import pytest

import recfeed
from framing import write
from publishing import payloads

fsspec = pytest.importorskip("fsspec")

ROOT = "abfs://box@account.test/"


@pytest.fixture
def fetched(tmp_path, monkeypatch):
    """The sizes of the ranges that are asked for."""
    sizes = []

    class File(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            sizes.append(end - start)
            return (tmp_path / self.path).read_bytes()[start:end]

    class System(fsspec.AbstractFileSystem):
        protocol = "abfs"

        def __init__(self, account):
            assert account == "account"
            super().__init__()

        @staticmethod
        def _get_kwargs_from_urls(url):
            return {"account": re.search(r"@(\w+)", url)[1]}

        @classmethod
        def _strip_protocol(cls, path):
            return re.sub(r"^abfs://(\w+)@[^/]*", r"\1", path).rstrip("/")

        def ls(self, path, detail=True, **options):
            return [
                {
                    "name": os.path.relpath(entry, tmp_path),
                    "size": entry.stat().st_size,
                    "type": "directory" if entry.is_dir() else "file",
                }
                for entry in (tmp_path / self._strip_protocol(path)).iterdir()
            ]

        def _open(self, path, **options):
            return File(self, path, **options)

    monkeypatch.setattr(fsspec, "get_filesystem_class", {"abfs": System}.get)
    (tmp_path / "box/set").mkdir(parents=True)
    return sizes


@pytest.mark.parametrize("name", ["set", "set/", "set/*.rec", "set/data.rec"])
def test_the_host_reaches_the_client_and_stays_in_listed_names(tmp_path, fetched, name):
    write(tmp_path / "box/set", "recordio", [b"one"])
    data = recfeed.open(ROOT + name)
    assert (list(data), data.paths) == ([b"one"], (f"{ROOT}set/data.rec",))


def test_the_client_adds_no_read_ahead(tmp_path, fetched):
    path = write(tmp_path / "box/set", "recordio", records := payloads(100, 50_000))
    assert list(iter(recfeed.open(f"{ROOT}set/data.rec"))) == records
    assert sum(fetched) <= 1.1 * path.stat().st_size


@pytest.mark.parametrize(
    "url", ["simplecache::memory://box/*.rec", "zip://*.rec::a.zip", "tar://a.rec::memory://a.tar"]
)
def test_chained_urls_are_refused_by_name(url):
    with pytest.raises(ValueError, match="chained"):
        recfeed.open(url)
