"""Lets a thread's owner call off its waits for the network."""

import threading
from collections.abc import Callable


class _Waits(threading.local):
    """Not a ContextVar: asyncio would copy that into a connection, which outlives a dataset."""

    def __init__(self) -> None:
        # A wait raises Stopped once this returns False.
        self.still_wanted: Callable[[], bool] = lambda: True


waits = _Waits()
