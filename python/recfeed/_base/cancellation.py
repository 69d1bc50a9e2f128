"""Lets a thread's owner call off its waits for the network."""

from collections.abc import Callable
from contextvars import ContextVar

# Such a wait raises Stopped once its thread's callback returns False.
still_wanted: ContextVar[Callable[[], bool]] = ContextVar("still_wanted", default=lambda: True)
