# Records held in memory for a pipeline.

CELL_BYTES = sizeof(pipe.rf_cell)


@cython.final
@cython.no_gc
cdef class Window:
    """Filled by one thread, and not while a pipeline has an unfinished segment over it."""

    cdef pipe.rf_record_window handle
    cdef Budget budget

    def __cinit__(self, Budget budget not None):
        self.budget = budget
        self.handle.memory.budget = &budget.handle

    def __dealloc__(self):
        pipe.rf_record_window_release(&self.handle)

    def __len__(self):
        return self.handle.count

    def start(self, size_t capacity, size_t payload_bytes):
        cdef core.rf_error error
        check(pipe.rf_record_window_start(&self.handle, capacity, payload_bytes, &error), &error)

    def gather(self, size_t first_cell, Reader reader not None,
               const int64_t[::1] positions not None):
        """Fills cells with the records at these positions, which must be in the reader's source."""
        cdef core.rf_error error
        cdef const int64_t *first = &positions[0]
        with nogil:
            status = pipe.rf_record_window_gather(&self.handle, first_cell, &reader.handle, first,
                                                  positions.shape[0], &error)
        if status != core.RF_OK and reader.source.handle.steps and error.place.record >= 0:
            rec.rf_blame_step(reader.source.handle.steps, &error)
        check(status, &error, reader.source.paths)

    def stream(self, Records records not None):
        """Adds records until the window is full. Returns False if they ran out first."""
        cdef core.rf_error error
        while True:
            with nogil:
                status = pipe.rf_record_window_stream(&self.handle, &records.cursor, &error)
            if status != core.RF_END:
                check(status, &error, records.source.paths)
                return True
            if not records.next_shard():
                return False
