# Reading a dataset's records in order.

# Copying and checking more than this is worth letting other threads run.
cdef uint64_t LARGE_PAYLOAD = 16 << 10


@cython.final
@cython.no_gc_clear
cdef class Records(Exclusive):
    """Iterates over payloads from one shard on, or with `only` through that shard alone.

    Damage is raised, or passed to `on_damage` if there is one. Iteration can go on after either.
    A `brief` look at a plain file keeps the GIL: beside a busy thread, each release costs 5 ms.
    """

    cdef rec.rf_cursor cursor
    cdef rec.rf_frame frame
    cdef Source source
    cdef Budget budget
    cdef object on_damage
    cdef size_t last_shard
    cdef bint brief
    cdef bint scanned

    def __cinit__(self, Source source not None, on_damage=None, *, size_t shard=0,
                  uint64_t offset=0, bint only=False, bint brief=False, Budget budget=None):
        self.source = source
        self.budget = budget
        self.brief = brief
        self.on_damage = on_damage
        self.last_shard = shard if only else source.handle.shard_count - 1
        self.cursor.stream.budget = handle_of(budget)
        rec.rf_cursor_start(&self.cursor, source.shard(shard), offset)

    def __dealloc__(self):
        rec.rf_cursor_release(&self.cursor)

    cdef bint next_shard(self) noexcept:
        if <size_t>self.cursor.shard.number == self.last_shard:
            return False
        rec.rf_cursor_start(&self.cursor, self.cursor.shard + 1, 0)
        return True

    cdef core.rf_status step(self, core.rf_error *error) noexcept:
        # Giving up the GIL for each small record would cost more than reading it.
        self.cursor.stream.buffered_only = not self.brief or self.cursor.stream.compressed
        status = rec.rf_cursor_next(&self.cursor, &self.frame, error)
        self.cursor.stream.buffered_only = False
        if status == core.RF_NOT_YET:
            with nogil:
                status = rec.rf_cursor_next(&self.cursor, &self.frame, error)
        return status

    cdef core.rf_status read(self, bytes payload, core.rf_error *error) noexcept:
        cdef uint8_t *into = <uint8_t *>PyBytes_AsString(payload)
        if self.frame.payload_size <= LARGE_PAYLOAD or self.brief:
            return rec.rf_cursor_read(&self.cursor, &self.frame, into, error)
        with nogil:
            return rec.rf_cursor_read(&self.cursor, &self.frame, into, error)

    cdef int require_room(self) except -1:
        if self.budget is not None and self.frame.payload_size > self.budget.handle.limit:
            raise errors.LimitError(
                f"this record has {self.frame.payload_size} bytes, too many for memory_limit",
                *self.place)
        return 0

    def __next__(self):
        cdef core.rf_error error
        cdef bint retry = False
        self.enter()
        try:
            while True:
                self.source.require_open()
                try:
                    status = self.step(&error)
                    if status == core.RF_OK:
                        self.require_room()
                        retry = True
                        payload = PyBytes_FromStringAndSize(NULL, self.frame.payload_size)
                        status = self.read(payload, &error)
                        retry = status == core.RF_OS_ERROR
                finally:
                    if retry:  # The record is not lost when the memory or the read fails.
                        rec.rf_cursor_step_back(&self.cursor, &self.frame)
                if status == core.RF_OK:
                    if self.source.handle.touched:
                        self.source.warn_if_touched()
                    return payload
                if status == core.RF_END:
                    if not self.next_shard():
                        raise StopIteration
                elif self.on_damage is not None and core.rf_is_bad_sample(status):
                    self.on_damage(exception_of(&error, self.source.paths))
                else:
                    check(status, &error, self.source.paths)
        finally:
            self.leave()

    @property
    def place(self):
        """The path, position and offset of the last record."""
        path = self.source.paths[self.cursor.shard.number]
        return path, self.cursor.position - 1, self.frame.start

    @property
    def offset(self):
        """Where the next record starts."""
        return self.cursor.offset

    def seek(self, uint64_t offset):
        """Moves within the first shard. From then on, errors give no position."""
        cdef rec.rf_shard *first = self.source.shard(0)
        self.source.require_open()
        self.enter()
        rec.rf_cursor_start(&self.cursor, first, offset)
        self.cursor.position = INT64_MIN
        self.leave()

    def scan(self, uint64_t[::1] starts not None, uint8_t[::1] damaged not None):
        """Notes the starts of this shard's next records. Returns how many: 0 at its end."""
        cdef size_t capacity = min(starts.shape[0], damaged.shape[0]), count
        cdef uint64_t *first_start = &starts[0]
        cdef uint8_t *first_damaged = &damaged[0]
        cdef core.rf_error error
        if self.scanned:
            return 0
        self.source.require_open()
        self.enter()
        with nogil:
            status = rec.rf_cursor_scan(&self.cursor, first_start, first_damaged, capacity, &count,
                                        &error)
        self.scanned = status == core.RF_END
        self.leave()
        if status != core.RF_END:
            check(status, &error, self.source.paths)
        return count


@cython.final
cdef class Parsed(Exclusive):
    """Parses each record in turn. Unlike a generator, it can go on after an error."""

    cdef object records, parse, on_fault
    cdef object unparsed  # The record, if any, that is to be tried again.

    def __cinit__(self, records, parse, on_fault):
        self.records, self.parse, self.on_fault = records, parse, on_fault

    cdef inline object next_parsed(self):
        while True:
            payload, self.unparsed = self.unparsed, None
            if payload is None:
                payload = next(self.records)
            try:
                return self.parse(payload)
            except errors.Error as error:
                error.path, error.record, error.offset = self.records.place
                if self.on_fault is None:
                    raise
                self.on_fault(error.with_traceback(None))
            except (MemoryError, KeyboardInterrupt):  # These are no fault of the record's.
                self.unparsed = payload
                raise

    def __next__(self):
        self.enter()
        try:
            return self.next_parsed()
        finally:
            self.leave()


cdef class Relay(Exclusive):
    """An iterator over `items`. A `__next__` in Python would add a tenth to a small record's time.

    A subclass defines `next_items()`, for when they end, and `explain(error)`, for when they raise.
    """

    cdef object current

    def __cinit__(self):
        self.current = iter(())

    @property
    def items(self):
        return self.get_items()

    @items.setter
    def items(self, items):
        with cython.critical_section(self):  # A subclass's `close` may come from any thread.
            self.current, items = items, self.current  # Frees the old one outside the section.

    @cython.final
    @cython.critical_section
    cdef object get_items(self):
        return self.current

    def __next__(self):
        self.enter()
        try:
            while True:
                try:
                    for item in self.get_items():
                        return item
                except errors.Error as error:
                    raise self.explain(error) from None
                self.items = self.next_items()
        finally:
            self.leave()
