"""Runs code in a process of its own, for tests of memory, signals and exit."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """
import gc, os, resource, signal, sys, threading, time
import numpy as np
import recfeed
from recfeed import transforms as T

def status(name):
    with open("/proc/self/status") as file:
        return int(file.read().partition(name + ":")[2].split()[0])

def resident():
    return status("VmRSS") * 1024

def peak():
    return status("VmHWM") * 1024
"""


def run_python(code):
    """Its output. It must end well and print nothing on stderr."""
    # A free-threaded Python's allocator reserves 1 GiB at its start, which defeats a later cap.
    env = os.environ | {"MIMALLOC_ARENA_RESERVE": "0"} if "RLIMIT_AS" in code else None
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, env=env)
    assert (done.returncode, done.stderr) == (0, ""), (done.returncode, done.stderr)
    return done.stdout.strip()
