"""The readers that are timed.

A contestant is a module here with one function, `batches(job)`, which builds a new loader and
yields one pass of (images, labels). It is imported only in the process that times it, so it can
have an interpreter and packages of its own.
"""

import sys

SUBJECT = "recfeed"
BASELINE = "pure_python"

# Module name: the interpreter that runs it.
INTERPRETERS = {
    BASELINE: sys.executable,
    SUBJECT: sys.executable,
}
