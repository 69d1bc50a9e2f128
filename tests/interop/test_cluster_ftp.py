"""fsspec's FTP client against pyftpdlib on loopback: the host and the user are in the URL."""

import threading
import traceback

import pytest

import recfeed
from framing import write
from publishing import payloads


@pytest.fixture
def host(tmp_path):
    authorizers, handlers, ioloop, servers = (
        pytest.importorskip(f"pyftpdlib.{name}")
        for name in ("authorizers", "handlers", "ioloop", "servers")
    )

    class Handler(handlers.FTPHandler):
        authorizer = authorizers.DummyAuthorizer()
        auth_failed_timeout = 0.001

    Handler.authorizer.add_user("me", "HU/SH", str(tmp_path))
    server, done = servers.FTPServer(("127.0.0.1", 0), Handler, ioloop.IOLoop()), threading.Event()

    def serve():
        while not done.is_set():
            server.ioloop.loop(0.01, blocking=False)

    (thread := threading.Thread(target=serve)).start()
    yield f"127.0.0.1:{server.address[1]}"
    done.set()
    thread.join()
    server.close_all()


def test_records_equal_the_local_ones(tmp_path, host):
    records = payloads(200, 10_000)
    (tmp_path / "set").mkdir()
    for i in range(2):
        name = f"train-{i:05}-of-00002"
        write(tmp_path / "set", "recordio", records[100 * i :][:100], name, index=True)
    for name in ("set", "set/train*", "set/train@2.rec"):
        data = recfeed.open(f"ftp://me:HU%2FSH@{host}/{name}")
        assert (list(data), len(data), data[150]) == (records, 200, records[150])
        assert data.paths[0] == f"ftp://{host}/set/train-00000-of-00002.rec"


def test_a_wrong_password_is_a_permission_error_that_does_not_show_it(host):
    url = f"ftp://me:HUSH@{host}/a.rec"
    with pytest.raises(PermissionError) as caught:
        recfeed.open(url)
    assert "HUSH" not in "".join(traceback.format_exception(caught.value))
