# cython: auto_pickle=False
"""The C core's Python face: owns its handles, releases the GIL and raises its errors."""

cimport c_core as core

include "errors.pxi"
include "image.pxi"


def allow_simd(bint allowed):
    """Switches the vector kernels on or off, so that tests can compare them with their twins."""
    core.rf_cpu_allow(0xFFFFFFFFU if allowed else 0)
