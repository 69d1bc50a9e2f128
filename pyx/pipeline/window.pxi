# Records held in memory for a pipeline.

cdef extern from "pipeline/pipeline.h":
    enum: RF_MOST_SEGMENTS

CELL_BYTES = sizeof(pipe.rf_cell)
MOST_SEGMENTS = RF_MOST_SEGMENTS


@cython.boundscheck(False)
def permute(int64_t[::1] into not None, uint64_t key):
    """Writes what `permutation` returns, for counts that would make a large list."""
    cdef Py_ssize_t slot
    with nogil:
        for slot in range(into.shape[0]):
            into[slot] = pipe.rf_permute(slot, into.shape[0], key)


@cython.final
@cython.no_gc
cdef class Window:
    """Not to be filled while a pipeline has an unfinished segment over it."""

    cdef pipe.rf_record_window handle
    cdef Budget budget

    def __cinit__(self, Budget budget not None):
        self.budget = budget
        pipe.rf_record_window_init(&self.handle, &budget.handle)

    def __dealloc__(self):
        pipe.rf_record_window_release(&self.handle)

    def __len__(self):
        return self.handle.count

    @property
    def memory_bytes(self):
        return self.handle.memory.held + self.handle.overflow.held

    def release(self):
        pipe.rf_record_window_release(&self.handle)

    def start(self, size_t capacity, size_t payload_bytes):
        cdef core.rf_error error
        check(pipe.rf_record_window_start(&self.handle, capacity, payload_bytes, &error), &error)

    def gather(self, size_t first_cell, Reader reader not None,
               const int64_t[::1] positions not None, size_t payload_bytes):
        """Fills cells with the records at these positions, which must be in the reader's source.

        Several threads may gather at once, each with a reader of its own.
        """
        cdef core.rf_error error
        cdef const int64_t *first = &positions[0]
        with nogil:
            status = pipe.rf_record_window_gather(&self.handle, first_cell, &reader.handle, first,
                                                  positions.shape[0], payload_bytes, &error)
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
