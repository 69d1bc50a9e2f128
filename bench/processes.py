"""Measuring memory in a process of its own."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Literal, TypeVar

Result = TypeVar("Result")


def resident_bytes(field: Literal["VmRSS", "VmHWM"]) -> int:
    """This process's resident memory: now, or at its peak.

    ru_maxrss would not do for the peak, since it survives exec and so may be the parent's.
    """
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024


def in_new_process(work: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
