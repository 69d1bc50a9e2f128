# The worker threads of one pass, and the batches that they hand over.

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_CheckSignals
from posix.unistd cimport getpid


cdef extern from "pipeline/pipeline.h" nogil:
    bint rf_pipeline_claim_serving(pipe.rf_pipeline *pipeline)
    void rf_pipeline_serve(pipe.rf_pipeline *pipeline, rf_pillow_reader *reader)

# A smaller output is copied, so that keeping it does not hold up the buffer's next batch.
cdef size_t LARGEST_COPIED = 256 << 10
cdef int SIGNAL_CHECK_MILLISECONDS = 50


class Stopped(Exception):
    """The pipeline has been closed."""


@cython.final
@cython.no_gc
cdef class SeekPoints:
    """What one pass learns about its JPEGs, for the next to decode them faster."""

    cdef pipe.rf_seek_point_store handle
    cdef readonly size_t capacity

    def __cinit__(self, size_t images, size_t capacity):
        self.capacity = capacity
        pipe.rf_seek_point_store_open(&self.handle, images, capacity)

    def __dealloc__(self):
        pipe.rf_seek_point_store_close(&self.handle)

    @property
    def used(self):
        return pipe.rf_seek_point_store_used(&self.handle)

    def stop_at(self, size_t ceiling):
        self.handle.ceiling = ceiling


@cython.final
@cython.no_gc
cdef class Pipeline:
    """The threads that fill batches.

    One thread may take batches while another pushes segments, and any may close the pipeline.
    The handle is used only between `enter` and `leave`, or within one critical section.
    """

    cdef pipe.rf_pipeline *handle
    cdef Source source
    cdef Recipe recipe
    cdef SeekPoints seek_points
    cdef list segments
    cdef int process
    cdef int users  # Calls that need the handle to last, though the pipeline be closed.
    cdef readonly bint closed
    cdef object pillow_thread

    def __cinit__(self, Source source not None, Recipe recipe not None,
                  SeekPoints seek_points not None, *, epoch_key, replace, batch_size, depth,
                  threads, claim_size, budget, most_fetchers, assume_slow_reads):
        cdef core.rf_error error
        cdef pipe.rf_pipeline_options options = rf_pipeline_options(
            rf_task(&source.handle, &recipe.handle, epoch_key, replace, &seek_points.handle),
            batch_size, depth, threads, claim_size, budget, most_fetchers, assume_slow_reads)
        self.source = source
        self.recipe = recipe
        self.seek_points = seek_points
        self.segments = []
        self.process = getpid()
        check(pipe.rf_pipeline_new(&options, &self.handle, &error), &error)

    def __dealloc__(self):
        self.shut_down()

    cdef bint is_running(self) noexcept:
        return self.handle and not self.closed and self.process == getpid()

    @cython.critical_section
    cdef int enter(self) except -1:
        if not self.is_running():
            raise Stopped
        self.users += 1
        return 0

    @cython.critical_section
    cdef void leave(self) noexcept:
        self.users -= 1
        if self.closed and not self.users:
            pipe.rf_pipeline_free(self.handle)
            self.handle = NULL
            # A batch that is kept refers to this object, and is not to keep files open.
            self.source = self.recipe = self.seek_points = self.segments = None

    @cython.critical_section
    cdef bint enter_to_stop(self) noexcept:
        """Closes the pipeline. True for the one caller that must stop its threads and `leave`."""
        if self.closed or not self.handle:
            return False
        self.closed = True
        if self.process != getpid():
            pipe.rf_pipeline_abandon(self.handle)
            return False
        self.users += 1
        return True

    cdef void shut_down(self) noexcept:
        if self.enter_to_stop():
            with nogil:
                pipe.rf_pipeline_stop(self.handle)
            self.leave()

    @cython.critical_section
    cdef bint recycle(self, size_t output, uint8_t *memory) noexcept:
        return self.is_running() and pipe.rf_pipeline_recycle(self.handle, output, memory)

    def close(self):
        self.shut_down()

    @property
    def running(self):
        """False once closed, and in a child of fork, which has none of the threads."""
        with cython.critical_section(self):
            return self.is_running()

    @property
    def server(self):
        """The thread that runs Pillow, once a worker has needed that."""
        with cython.critical_section(self):
            return self.pillow_thread

    @property
    def budget_used(self):
        with cython.critical_section(self):
            return pipe.rf_pipeline_budget_used(self.handle) if self.is_running() else 0

    def drain(self, size_t unfinished):
        """Waits until no more than this many segments are unfinished."""
        self.enter()
        with nogil:
            status = pipe.rf_pipeline_drain(self.handle, unfinished)
        if status == core.RF_OK:
            del self.segments[:max(len(self.segments) - <Py_ssize_t>unfinished, 0)]
        self.leave()
        if status != core.RF_OK:
            raise Stopped

    def push(self, segment):
        """The members of `segment` must all exist."""
        cdef Window window = segment.window
        cdef const int64_t[::1] members
        cdef pipe.rf_segment handle = rf_segment(
            NULL, NULL, 0, len(segment.members), segment.spares, segment.shuffle,
            segment.first_draw, segment.first_slot, segment.stride, segment.rows)
        if not handle.rows:
            return
        if window is not None:
            handle.window = &window.handle
        if isinstance(segment.members, range):
            handle.first_member = segment.members.start
        else:
            members = segment.members
            handle.members = &members[0]
        self.enter()
        try:
            self.segments.append(segment)
            if not pipe.rf_pipeline_push(self.handle, &handle):
                raise RuntimeError("too many segments are unfinished")
        finally:
            self.leave()

    @cython.critical_section
    def end(self):
        if self.is_running():
            pipe.rf_pipeline_end(self.handle)

    def take(self):
        """The next batch as the members of a `RawBatch`, or None after the last."""
        cdef pipe.rf_batch *batch
        self.enter()
        try:
            if not self.wait(&batch):
                return None
            self.source.warn_if_touched()
            try:
                return self.hand_over(batch)
            finally:
                pipe.rf_pipeline_advance(self.handle)
        finally:
            self.leave()

    def serve(self):
        try:
            self.enter()
        except Stopped:
            return
        with nogil:
            rf_pipeline_serve(self.handle, read_with_pillow)
        self.leave()

    cdef int start_server_if_needed(self) except -1:
        if rf_pipeline_claim_serving(self.handle):
            server = threading.Thread(target=self.serve, name="recfeed-pillow", daemon=True)
            server.start()
            with cython.critical_section(self):
                self.pillow_thread = server
        return 0

    cdef bint wait(self, pipe.rf_batch **batch) except -1:
        cdef core.rf_error error
        self.start_server_if_needed()
        # Beside a busy thread, getting the GIL back takes 5 ms. So keep it if the batch is ready.
        status = pipe.rf_pipeline_wait(self.handle, 0, batch, &error)
        while status == core.RF_NOT_YET:
            PyErr_CheckSignals()
            self.start_server_if_needed()
            with nogil:
                status = pipe.rf_pipeline_wait(self.handle, SIGNAL_CHECK_MILLISECONDS, batch,
                                               &error)
        if status == core.RF_CLOSED:
            raise Stopped
        if status != core.RF_END:
            check(status, &error)
        return status == core.RF_OK

    cdef tuple hand_over(self, pipe.rf_batch *batch):
        if batch.fatal.status != core.RF_OK:
            return batch.rows_done, None, [], [], exception_of(&batch.fatal, self.source.paths)
        cdef const pipe.rf_recipe *recipe = &self.recipe.handle
        cdef size_t i, j
        positions = np.frombuffer(self.take_output(batch, recipe.positions), np.int64)
        outputs = [
            [self.take_output(batch, &recipe.fields[i].outputs[j])
             for j in range(recipe.fields[i].output_count)]
            for i in range(recipe.field_count)
        ]
        return batch.rows_done, positions, outputs, faults_of(batch, self.source.paths), None

    cdef object take_output(self, pipe.rf_batch *batch, const pipe.rf_output *output):
        cdef size_t size = batch.rows_done * output.row_bytes
        if output.ragged or size <= LARGEST_COPIED:
            return copy_output(batch, output, batch.rows_done)
        cdef Lease lease = Lease.__new__(Lease)
        lease.pipeline = self
        lease.output = output.number
        lease.size = size
        lease.mapped = pipe.rf_pipeline_output_bytes(self.handle, output.number)
        lease.memory = pipe.rf_pipeline_lend(self.handle, output.number)
        return lease


@cython.final
@cython.no_gc
cdef class Lease:
    """One output of a batch. It goes back to its pipeline when the last view of it is gone."""

    cdef Pipeline pipeline
    cdef size_t output
    cdef uint8_t *memory
    cdef size_t size
    cdef size_t mapped

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.memory, self.size, False, flags)

    def __dealloc__(self):
        if self.memory and not self.pipeline.recycle(self.output, self.memory):
            core.rf_pages_unmap(self.memory, self.mapped)
