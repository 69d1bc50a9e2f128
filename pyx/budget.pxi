# A memory limit that readers and windows draw on.

@cython.final
@cython.no_gc
cdef class Budget:
    cdef core.rf_budget handle

    def __cinit__(self, size_t limit):
        self.handle.limit = limit

    @property
    def used(self):
        return self.handle.used


cdef core.rf_budget *handle_of(Budget budget) noexcept:
    return NULL if budget is None else &budget.handle
