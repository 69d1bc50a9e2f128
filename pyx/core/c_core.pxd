from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef extern from "core/status.h" nogil:
    ctypedef enum rf_status:
        RF_OK
        RF_END
        RF_NOT_YET
        RF_CORRUPT_RECORD
        RF_BAD_IMAGE
        RF_BAD_SCHEMA
        RF_OVER_CAP
        RF_BAD_FORMAT
        RF_OS_ERROR
        RF_OVER_BUDGET
        RF_NO_MEMORY
        RF_CLOSED

    ctypedef struct rf_place:
        int64_t file
        int64_t record
        int64_t offset

    ctypedef struct rf_error:
        rf_status status
        int os_errno
        rf_place place
        char message[1024]

    bint rf_is_bad_sample(rf_status status)


cdef extern from "core/bytes.h" nogil:
    ctypedef struct rf_bytes:
        const uint8_t *data
        size_t size


cdef extern from "core/budget.h" nogil:
    ctypedef struct rf_budget:
        size_t limit
        size_t used

    void rf_pages_unmap(void *pages, size_t size)


cdef extern from "core/arena.h" nogil:
    ctypedef struct rf_arena:
        rf_budget *budget
        size_t held

    void rf_arena_reset(rf_arena *arena)
    void rf_arena_release(rf_arena *arena)


cdef extern from "core/cpu.h" nogil:
    void rf_cpu_allow(unsigned mask)


cdef extern from "core/random.h" nogil:
    uint64_t rf_derive_key(uint64_t key, uint64_t value)
