"""Tells URLs from paths, and keeps their secrets out of all that is shown."""

import re

from recfeed._errors import Error

# What a retry would only raise again. A concealed error keeps its class if it is one of these.
LASTING_CLASSES = (FileNotFoundError, PermissionError, ValueError, TypeError, MemoryError)


def is_url(name: str) -> bool:
    return re.match(r"[a-z][a-z\d+]+://", name) is not None


def is_http(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def has_query(name: str) -> bool:
    """Such a URL, signed perhaps, names one file and says nothing of its neighbours."""
    return is_http(name) and "?" in name


def display_name(path: str) -> str:
    """For errors, logs and repr: a URL's user info and query may hold secrets."""
    if not is_url(path):
        return path
    return _without_secrets(path.partition("?")[0] if has_query(path) else path)


def _without_secrets(text: str) -> str:
    text = re.sub(r"(https?://[^\s?]*)\?\S*", r"\1", text)
    return re.sub(r"://[^/]*@", "://", text)


def concealed(error: Exception, url: str) -> Exception:
    """The error, or one like it if its text gives away the secrets of a URL."""

    def clean(text: str) -> str:
        return _without_secrets(text.replace(url, display_name(url)))

    text = str(error)
    if clean(text) == text:
        return error
    if isinstance(error, Error):
        path = error.path and display_name(error.path)
        return type(error)(clean(error.reason), path, error.record, error.offset)
    if isinstance(error, OSError) and error.errno and error.filename:
        return OSError(error.errno, clean(error.strerror or ""), display_name(error.filename))
    # A client's own class may build its text from more than its arguments.
    kind = next((kind for kind in LASTING_CLASSES if isinstance(error, kind)), OSError)
    return kind(f"{type(error).__name__}: {clean(text)}")
