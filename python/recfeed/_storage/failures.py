"""Says what a client's error means: which OSError it is, and whether to try again."""

import errno
import sys

from recfeed._storage.urls import LASTING_CLASSES

_LASTING = {errno.ENOENT, errno.EACCES, errno.EISDIR, errno.EINVAL, errno.ESTALE}
_ERRNO_OF_STATUS = {
    **dict.fromkeys((401, 403, 407), errno.EACCES),
    **dict.fromkeys((404, 410), errno.ENOENT),
    **dict.fromkeys((408, 429, *range(500, 600)), errno.EIO),
}
_FTP_NOT_LOGGED_IN, _FTP_NO_FILE = "530", "550"


class Busy(OSError):
    """A refusal that says, with Retry-After, how many seconds to wait."""

    seconds = 0.0


def status_error(status: int, reason: str, url: str, retry_after: float = 0) -> OSError:
    number, text = _ERRNO_OF_STATUS.get(status, errno.EINVAL), f"HTTP {status} {reason}"
    if number != errno.EIO or retry_after <= 0:
        return OSError(number, text, url)
    error = Busy(number, text, url)
    error.seconds = retry_after
    return error


def translated(error: Exception, url: str) -> Exception:
    """The OSError that a client's own exception stands for, or that exception if none does."""
    if isinstance(error, FileNotFoundError | PermissionError):
        return error
    if status := _status_of(error):
        return status_error(status, str(getattr(error, "message", error)).strip(), url)
    if type(error) is OSError and str(error).startswith("Forbidden"):  # gcsfs's 403
        return status_error(403, " ".join(["Forbidden", *str(error).splitlines()[1:]]), url)
    if (ftplib := sys.modules.get("ftplib")) and isinstance(error, ftplib.error_perm):
        numbers = {_FTP_NOT_LOGGED_IN: errno.EACCES, _FTP_NO_FILE: errno.ENOENT}
        return OSError(numbers.get(str(error)[:3], errno.EINVAL), f"FTP {error}", url)
    return error


def is_lasting(error: Exception) -> bool:
    return isinstance(error, LASTING_CLASSES) or getattr(error, "errno", 0) in _LASTING


def _status_of(error: Exception) -> int | None:
    """The HTTP status, where aiohttp, gcsfs, Azure's SDK and huggingface_hub each keep it."""
    for holder in (error, getattr(error, "response", None)):
        for name in ("status", "status_code", "code"):
            if isinstance(status := getattr(holder, name, None), int):
                return status if 400 <= status < 600 else None
    return None
