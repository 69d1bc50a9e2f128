"""Waits that end early, with Stopped, when they are no longer wanted."""

import time
from concurrent.futures import Future, wait
from typing import TypeVar

from recfeed._base.cancellation import waits
from recfeed._native import Stopped

_T = TypeVar("_T")

_POLL_SECONDS = 0.05


def result_of(future: Future[_T]) -> _T:
    while not (future.done() or wait([future], _POLL_SECONDS).done):
        _require_wanted()
    return future.result()


def pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _POLL_SECONDS))
        _require_wanted()


def _require_wanted() -> None:
    if not waits.still_wanted():
        raise Stopped
