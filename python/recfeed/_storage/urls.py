"""Tells URLs from paths, and keeps their secrets out of all that is shown."""

import re
from urllib.parse import quote

from recfeed._base.errors import Error

# Errors that are not worth a retry. A concealed error keeps its class if it is one of these.
LASTING_CLASSES = (FileNotFoundError, PermissionError, ValueError, TypeError, MemoryError)

_SCHEME = r"[a-zA-Z][a-zA-Z\d+_.-]+"
_START = re.compile(rf"({_SCHEME}::)*{_SCHEME}://")
_AZURE_CONTAINER = re.compile(r"(abfss?|az|wasbs?)://[a-z\d$-]+@(?=[^/?@]*(/|$))")  # No secret.
_PARTS = re.compile(
    r"(?P<scheme>.*?://)(?P<user>[^/?]*@)?(?P<host>[^/?]*)(?P<path>[^?]*)(?P<query>.*)", re.DOTALL
)


def is_url(name: str) -> bool:
    return _START.match(name) is not None


def is_http(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def has_query(name: str) -> bool:
    """A URL with a query, such as a signed one, names one file: no index is sought beside it."""
    return is_http(name) and "?" in name


def root_of(url: str) -> str:
    """The scheme and the host or bucket, as in "s3://bucket/"."""
    return url[: _parts(url).end("host")] + "/"


def checked_url(url: str) -> str:
    """The URL as fsspec wants it. Raises ValueError for one that cannot be read."""
    parts = _parts(url)
    if _is_chained(parts):
        raise ValueError(f"{display_name(url)}: URLs chained with :: are not read; name the file")
    if _has_cut_password(parts):
        raise ValueError(f"{display_name(url)}: in a password, write / as %2F and ? as %3F")
    return parts["scheme"].lower() + url[parts.end("scheme") :]


def display_name(path: str) -> str:
    """The path for errors, logs and repr, without a URL's user info and query."""
    if not is_url(path):
        return path
    parts = _parts(path)
    if _has_cut_password(parts) or _may_have_cut_password(parts):
        return parts["scheme"] + "..."
    # Outside HTTP a "?" may be a wildcard, so the name shows that something is left out.
    rest = "?..." if parts["query"] and not is_http(path) else ""
    chained = re.sub(r"://.*", "://...", parts["host"] + parts["path"], flags=re.DOTALL)
    container = _AZURE_CONTAINER.match(path)
    return (container[0] if container else parts["scheme"]) + chained + rest


def _parts(url: str) -> re.Match[str]:
    parts = _PARTS.match(url)
    assert parts
    return parts


def _is_chained(parts: re.Match[str]) -> bool:
    """An object's name may hold "::". After an archive's member, it leads to the archive's path."""
    name = parts["host"] + parts["path"]
    is_in_archive = parts["scheme"].lower() in ("zip://", "tar://", "libarchive://")
    follows = "::" if is_in_archive else f"::{_SCHEME}://"
    return "::" in parts["scheme"] or bool(re.search(follows, name + "/"))


def _has_cut_password(parts: re.Match[str]) -> bool:
    """A "/" or "?" in a password leaves what looks like a host whose port is no number."""
    is_host = re.fullmatch(r"(\[.*\]|[^:]*)(:\d+)?", parts["host"])
    return not is_host and "@" in parts["path"] + parts["query"]


def _may_have_cut_password(parts: re.Match[str]) -> bool:
    """After an "@" in a password, a "/" or "?" leaves a sound URL, with the real host in it."""
    return bool(parts["user"] and re.search("@[^/]*/", parts["path"] + parts["query"]))


def concealed(error: Exception, url: str) -> Exception:
    """Returns `error`, or a redacted copy if its text holds a URL's secrets."""
    parts = _parts(url)
    unsure = _may_have_cut_password(parts)

    def clean(text: str) -> str:
        text = text.replace(url, display_name(url))
        # A client may quote a part alone, as S3's does the bucket, or name another URL.
        for secret in filter(None, [parts["user"], parts["query"][1:] and parts["query"]]):
            text = text.replace(secret, "").replace(quote(secret), "")
        text = re.sub(r"(https?://[^\s?]*)\?\S*", r"\1", text)
        return re.sub(r"://[^/]*@", "://", text)

    if not unsure and all(clean(text) == text for text in (str(error), repr(error))):
        return error
    if isinstance(error, Error):
        path = error.path and display_name(error.path)
        return type(error)(clean(error.reason), path, error.record, error.offset)
    if isinstance(error, OSError) and error.errno and error.filename:
        name = clean(display_name(error.filename))
        return OSError(error.errno, clean(error.strerror or ""), name)
    # A client's own class may build its text from more than its arguments.
    kind = next((kind for kind in LASTING_CLASSES if isinstance(error, kind)), OSError)
    return kind(f"{type(error).__name__}: {display_name(url) if unsure else clean(str(error))}")


def without_causes(error: Exception) -> Exception:
    """Drops chained errors, which may quote a URL. Raise the result outside `except`."""
    error.__cause__ = error.__context__ = None
    return error
