"""A request goes where curl would send it: signed URLs, redirects and proxies."""

import os
import traceback

import pytest

import recfeed
from publishing import publish

pytest.importorskip("fsspec")
URL = pytest.importorskip("yarl").URL
routing = pytest.importorskip("recfeed._storage.http_routing")

SIGNED = "/a%3Db%7E.rec?type=a%2Fb%3B%20c&when=1%3A2&sig=x+y%2B%3d"


@pytest.fixture(autouse=True)
def no_proxy_of_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def log_of(server, redirects=()):
    """The requests that come from now on, each as its target and headers."""
    log, redirects = [], dict(redirects)

    def intercept(request):
        log.append((request.path, request.headers))
        return (302, {"Location": redirects[request.path]}) if request.path in redirects else None

    server.intercept = intercept
    return log


@pytest.mark.parametrize("redirected", [False, True])
@pytest.mark.parametrize(
    ("name", "written", "sent"),
    [("a=b~", SIGNED, SIGNED), ("a b%", "/x/../a b%.rec?c=d e", "/a%20b%25.rec?c=d%20e")],
)
def test_a_url_is_sent_as_written(server, name, written, sent, redirected):
    publish(server, [b"one"], name=name)
    log = log_of(server, {"/moved.rec?a": server.url + written})
    assert list(recfeed.open(server.url + ("/moved.rec?a" if redirected else written))) == [b"one"]
    assert {target for target, _ in log} - {"/moved.rec?a"} == {sent}


def test_letters_outside_ascii_are_escaped(server):
    assert list(recfeed.open(publish(server, [b"one"], name="émeu"))) == [b"one"]


def test_a_password_does_not_follow_a_redirect_to_another_site(server, other_server):
    target = publish(other_server, [b"one"])
    first, second = log_of(server, {"/a.rec?a": target}), log_of(other_server)
    options = {"headers": {"Authorization": "HUSH"}}
    assert list(recfeed.open(f"{server.url}/a.rec?a", storage_options=options)) == [b"one"]
    assert {headers["Authorization"] for _, headers in first} == {"HUSH"}
    assert {headers["Authorization"] for _, headers in second} == {None}


@pytest.mark.parametrize(("location", "count"), [("/a.rec?HUSH", 50), ("file:///a.rec?HUSH", 1)])
def test_a_redirect_that_leads_nowhere_is_not_retried(server, location, count):
    log = log_of(server, {"/a.rec?HUSH": location})
    with pytest.raises(OSError, match="redirects") as caught:
        recfeed.open(f"{server.url}/a.rec?" + "hush".upper())
    assert len(log) == count
    assert "HUSH" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("name", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_files_and_listings_go_through_the_proxy(server, other_server, monkeypatch, name):
    publish(server, [b"one"])
    direct, proxied = log_of(server), log_of(other_server)
    monkeypatch.setenv(name, other_server.url.replace("http://", "me:pw@"))
    assert list(recfeed.open(f"{server.url}/")) == [b"one"]
    assert direct == []
    assert all(target.startswith(server.url) for target, _ in proxied)
    assert {headers["Proxy-Authorization"] for _, headers in proxied} == {"Basic bWU6cHc="}


def test_each_step_of_a_redirect_has_its_own_route(server, other_server, monkeypatch):
    target = publish(other_server, [b"one"])
    log_of(server, {"/a.rec?a": target})
    proxied = log_of(other_server)
    monkeypatch.setenv("http_proxy", other_server.url)
    monkeypatch.setenv("no_proxy", server.url.removeprefix("http://"))
    assert list(recfeed.open(f"{server.url}/a.rec?a")) == [b"one"]
    assert {asked for asked, _ in proxied} == {target}


def test_the_environment_can_be_ignored(server, other_server, monkeypatch):
    proxied, options = log_of(other_server), {"client_kwargs": {"trust_env": False}}
    monkeypatch.setenv("http_proxy", other_server.url)
    assert list(recfeed.open(publish(server, [b"one"]), storage_options=options)) == [b"one"]
    assert proxied == []


@pytest.mark.parametrize(
    ("scheme", "kind", "words"),
    [("http", PermissionError, "407"), ("socks5", ValueError, "names no HTTP proxy")],
)
def test_a_proxy_that_cannot_be_used(server, other_server, monkeypatch, scheme, kind, words):
    monkeypatch.setenv("HTTPS_PROXY", other_server.url.replace("http://", f"{scheme}://me:HUSH@"))
    with pytest.raises(kind, match=words) as caught:
        recfeed.open(server.url.replace("http", "https") + "/a.rec")
    shown = repr(caught.value) + "".join(traceback.format_exception(caught.value))
    assert "HUSH" not in shown
    assert "bWU6SFVTSA" not in shown


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("", "a.test", False),
        ("*", "a.test", True),
        ("b.test, .A.test", "a.test", True),
        ("a.test", "x.a.test.", True),
        ("a.test", "aa.test", False),
        ("a.test:81", "a.test:81", True),
        ("a.test:81", "a.test:82", False),
        ("127.0.0.0/24", "127.0.0.9", True),
        ("127.0.0.0/24,0.1.9", "127.0.1.9", False),
        ("[::1]", "[::1]:81", True),
    ],
)
def test_which_hosts_no_proxy_covers(monkeypatch, no_proxy, host, is_direct):
    monkeypatch.setenv("http_proxy", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (routing.proxy_for(URL(f"http://{host}/")) is None) == is_direct
    assert routing.proxy_for(URL(f"https://{host}/")) is None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("in_session", [False, True])
def test_a_login_does_not_follow_a_redirect_to_another_site(server, in_session):
    publish(server, [b"one"], name="a")
    elsewhere = server.url.replace("127.0.0.1", "localhost")
    log = log_of(server, {"/moved.rec?a": f"{elsewhere}/a.rec"})
    login = {"auth": pytest.importorskip("aiohttp").BasicAuth("me", "pw")}
    options = {"client_kwargs": login} if in_session else login
    assert list(recfeed.open(f"{server.url}/moved.rec?a", storage_options=options)) == [b"one"]
    sent = {(target, headers["Authorization"]) for target, headers in log}
    assert sent == {("/moved.rec?a", "Basic bWU6cHc="), ("/a.rec", None)}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("in_url", "in_session"), [("", "pw"), ("me:pw@", "other")])
def test_a_login_of_the_session_lists_and_yields_to_the_url(server, in_url, in_session):
    publish(server, [b"one"], name="a")
    server.token = "Basic bWU6cHc="
    login = {"auth": pytest.importorskip("aiohttp").BasicAuth("me", in_session)}
    source = server.url.replace("//", f"//{in_url}") + ("/a.rec" if in_url else "/")
    assert list(recfeed.open(source, storage_options={"client_kwargs": login})) == [b"one"]
