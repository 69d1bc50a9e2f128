# Memory that C and Python share, and the limit that readers and windows draw on.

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


@cython.final
@cython.no_gc
cdef class Budget:
    """A limit on the bytes that readers and windows may hold between them."""

    cdef core.rf_budget handle

    def __cinit__(self, size_t limit):
        self.handle.limit = limit

    @property
    def limit(self):
        return self.handle.limit

    @property
    def used(self):
        return self.handle.used


cdef core.rf_budget *handle_of(Budget budget) noexcept:
    return NULL if budget is None else &budget.handle
