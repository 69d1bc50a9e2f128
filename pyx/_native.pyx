# cython: auto_pickle=False
"""The C core's Python face: owns its handles, releases the GIL and raises its errors."""

cimport c_core as core
cimport c_image as img
cimport c_pipeline as pipe
cimport c_records as rec
cimport cython
from c_pipeline cimport rf_column, rf_labels, rf_leg, rf_piece, rf_pipeline_options, rf_task
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_FromStringAndSize
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, memset

import numpy as np

include "errors.pxi"
include "image.pxi"
include "budget.pxi"
include "source.pxi"
include "records.pxi"
include "parsers.pxi"
include "examples.pxi"
include "encode.pxi"
include "recipe.pxi"
include "batch.pxi"
include "row_maker.pxi"
include "window.pxi"
include "pipeline.pxi"


cdef void *zeroed(size_t count, size_t size) except NULL:
    cdef void *memory = calloc(count or 1, size)
    if not memory:
        raise MemoryError
    return memory


cdef inline core.rf_bytes span(const uint8_t *data, size_t size) noexcept:
    return [data, size]


cdef inline core.rf_bytes borrow(bytes data):
    return span(<const uint8_t *>PyBytes_AsString(data), len(data))


cdef inline bytes copy_of(core.rf_bytes data):
    return PyBytes_FromStringAndSize(<const char *>data.data, data.size)


def allow_simd(bint allowed):
    """Switches the vector kernels on or off, so that tests can compare them with their twins."""
    core.rf_cpu_allow(0xFFFFFFFFU if allowed else 0)


def derive_key(uint64_t key, uint64_t value):
    return core.rf_derive_key(key, value)


def permutation(uint64_t count, uint64_t key):
    return [pipe.rf_permute(slot, count, key) for slot in range(count)]
