# cython: auto_pickle=False, freethreading_compatible=True
"""The C core's Python face: owns its handles, releases the GIL and raises its errors."""

cimport c_core as core
cimport c_image as img
cimport c_pipeline as pipe
cimport c_records as rec
cimport cython
from c_pipeline cimport rf_piece, rf_pipeline_options, rf_segment, rf_task
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_FromStringAndSize
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, memset

import numpy as np

include "core/errors.pxi"
include "core/memory.pxi"
include "core/threads.pxi"
include "records/source.pxi"
include "records/records.pxi"
include "records/probe.pxi"
include "records/episodes.pxi"
include "records/parsers.pxi"
include "records/examples.pxi"
include "records/tar_samples.pxi"
include "records/encode.pxi"
include "image/image.pxi"
include "image/pillow.pxi"
include "pipeline/recipe.pxi"
include "pipeline/batch.pxi"
include "pipeline/row_maker.pxi"
include "pipeline/window.pxi"
include "pipeline/pipeline.pxi"


def allow_simd(bint allowed):
    """Switches the vector kernels on or off, so that tests can compare them with their twins."""
    core.rf_cpu_allow(0xFFFFFFFFU if allowed else 0)


def derive_key(uint64_t key, uint64_t value):
    return core.rf_derive_key(key, value)


def permutation(uint64_t count, uint64_t key):
    return [pipe.rf_permute(slot, count, key) for slot in range(count)]
