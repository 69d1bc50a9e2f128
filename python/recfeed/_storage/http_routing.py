"""Sends each HTTP request where curl would: to its URL as written, by the environment's proxy."""

import ipaddress
import os
import re
from base64 import b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from aiohttp import ClientRequest
from yarl import URL

_UNSENDABLE = re.compile(r'[^!-~]|["<>\\^`{|}]|%(?![0-9a-fA-F]{2})')


def as_written(text: str) -> URL:
    """Escapes only what cannot be sent. yarl also unescapes, and that breaks signatures."""
    tidy, parts = URL(text), urlsplit(text)
    path = tidy.raw_path if re.search(r"/\.\.?(/|$)", parts.path) else _escaped(parts.path)
    return URL.build(
        scheme=tidy.scheme,
        authority=tidy.raw_authority,
        path=path,
        query_string=_escaped(parts.query),
        encoded=True,
    )


def _escaped(text: str) -> str:
    return _UNSENDABLE.sub(lambda found: quote(found[0], errors="surrogateescape"), text)


def session_options(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of aiohttp's session. With `trust_env`, the proxy is left to aiohttp."""
    kind = _Request if "trust_env" in given else _ProxiedRequest
    return {"request_class": kind, "requote_redirect_url": False, **given}


class _Request(ClientRequest):
    """aiohttp makes one for each redirect too, whose Location may hold spaces."""

    def __init__(self, method: str, url: URL, **options: Any) -> None:
        if _UNSENDABLE.search(url.raw_path_qs):
            url = as_written(str(url))
        super().__init__(method, url, **options)


class _ProxiedRequest(_Request):
    """aiohttp's `trust_env` would also send passwords from .netrc, and cost two thread switches."""

    def __init__(self, method: str, url: URL, proxy: URL | None = None, **options: Any) -> None:
        super().__init__(method, url, proxy=proxy or proxy_for(url), **options)
        # Older aiohttp leaves this out on a connection that it reuses. A tunnel needs it just once.
        if self.proxy and self.proxy.user and url.scheme == "http":
            login = f"{self.proxy.user}:{self.proxy.password or ''}".encode()
            self.headers.setdefault("Proxy-Authorization", f"Basic {b64encode(login).decode()}")


def proxy_for(url: URL) -> URL | None:
    proxy = _setting(f"{url.scheme}_proxy") or _setting("all_proxy")
    if not proxy or any(_covers(entry, url) for entry in re.split(r"[,\s]+", _setting("no_proxy"))):
        return None
    with suppress(ValueError):  # Its message could show the proxy's password.
        parsed = URL(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise ValueError(
        f"{url.scheme.upper()}_PROXY or ALL_PROXY names no HTTP proxy, and other kinds are not "
        f"supported; name one, or add {url.host} to NO_PROXY"
    )


def _setting(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), "")).strip()


def _covers(entry: str, url: URL) -> bool:
    """An entry of NO_PROXY is "*", a domain with all beneath it, an address or a network."""
    host, entry = (url.host or "").rstrip("."), entry.lower()
    if entry in ("*", url.host_port_subcomponent):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith("." + entry.strip("."))
    with suppress(ValueError):
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    return False
