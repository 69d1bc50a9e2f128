# A dataset's files, and reading them by position.

import logging
import os

from cpython.unicode cimport PyUnicode_AsUTF8AndSize

COMPRESSIONS = (None, "gzip", "zlib")


cdef core.rf_status fetch_from_python(void *read, uint64_t offset, uint8_t *into, size_t size,
                                      core.rf_error *error) noexcept with gil:
    """Only Python's own threads may come here, never a pipeline's workers."""
    cdef const uint8_t[::1] part
    cdef size_t done = 0, count
    try:
        while done < size:
            part = (<object>read)(offset + done, size - done)
            count = min(<size_t>part.shape[0], size - done)
            memcpy(into + done, &part[0], count)
            done += count
    except BaseException as exception:
        return fail_with(exception, error)
    return core.RF_OK


@cython.final
@cython.no_gc
cdef class Source:
    """Record files, one file for each record, or steps. `paths` names the files in errors."""

    cdef rec.rf_source handle
    cdef list borrowed
    cdef Source episodes  # Only in a source of steps.
    cdef readonly object paths
    cdef readonly int64_t first, count
    cdef readonly bint closed
    cdef bint warned

    def __cinit__(self, paths, uint64_t max_record_bytes):
        self.paths = paths
        self.borrowed = []
        self.handle.max_record_bytes = max_record_bytes

    def __dealloc__(self):
        self.close_files()
        free(self.handle.shards)

    @staticmethod
    def of_shards(paths, max_record_bytes, files_in_dataset=0):
        """A slice passes its whole dataset's number of files, which the digests depend on."""
        cdef Source source = Source(paths, max_record_bytes)
        source.handle.shards = <rec.rf_shard *>zeroed(len(paths), sizeof(rec.rf_shard))
        source.handle.shard_count = len(paths)
        source.handle.files_in_dataset = files_in_dataset or len(paths)
        for number in range(len(paths)):
            source.handle.shards[number].number = number
            source.handle.shards[number].source = &source.handle
        return source

    @staticmethod
    def of_files(paths, max_record_bytes, bytes packed, const int64_t[::1] starts not None):
        """`packed` holds the absolute paths, each ended by a zero byte, at `starts`."""
        cdef Source source = Source(paths, max_record_bytes)
        source.borrowed += packed, starts
        source.handle.paths = packed
        source.handle.path_starts = &starts[0]
        source.count = starts.shape[0]
        return source

    @staticmethod
    def of_steps(StepIndex index not None):
        """Its records are cut from the index's episodes, whose files stay theirs to close."""
        cdef Source source = Source(index.episodes.paths, index.episodes.max_record_bytes)
        source.borrowed.append(index)
        source.episodes = index.episodes
        source.handle.steps = &index.handle
        source.count = index.handle.first_steps[index.handle.episode_count]
        return source

    cdef rec.rf_shard *shard(self, size_t number) except NULL:
        if number >= self.handle.shard_count:
            raise IndexError(number)
        return &self.handle.shards[number]

    cdef int require_open(self) except -1:
        if self.closed:
            raise ValueError("the dataset is closed")
        return 0

    @cython.critical_section
    cdef bint is_first_to_warn(self) noexcept:
        warned, self.warned = self.warned, True
        return not warned

    cdef int warn_if_touched(self) except -1:
        if self.episodes is not None:
            return self.episodes.warn_if_touched()
        if self.handle.touched and self.is_first_to_warn():
            logging.getLogger("recfeed").warning(
                "%s has a new modification time. The samples of it that were compared are "
                "unchanged, so it is read on; if it was rewritten, open the dataset again",
                self.paths[(<rec.rf_shard *>self.handle.touched).number])
        return 0

    def open_shard(self, size_t number, path not None):
        """Returns the first bytes of the shard, inflated if it is compressed."""
        cdef const char *name
        if isinstance(path, str) and path.isascii():  # Its own bytes serve, and spare a copy.
            name = PyUnicode_AsUTF8AndSize(path, NULL)
        else:
            path = os.fsencode(path)
            name = PyBytes_AsString(path)
        self.borrowed.append(path)
        return self.identify(self.shard(number), name)

    def open_remote_shard(self, size_t number, uint64_t size, int64_t stamp, read):
        """As `open_shard`. `read(offset, size)` gives at least one of those bytes, or raises."""
        cdef rec.rf_shard *shard = self.shard(number)
        self.borrowed.append(read)
        rec.rf_file_open_remote(&shard.file, size, stamp, fetch_from_python, <void *>read)
        return self.identify(shard, NULL)

    cdef bytes identify(self, rec.rf_shard *shard, const char *name):
        cdef rec.rf_head head
        cdef core.rf_error error
        with nogil:
            status = rec.rf_shard_open(shard, name, &head, &error)
        check(status, &error, self.paths)
        shard.file.touched = &self.handle.touched
        return copy_of(span(head.data, head.size))

    def hold(self, size_t number):
        """Keeps the shard open for this thread's reads, until `let_go`."""
        cdef rec.rf_file *file = &self.shard(number).file
        with nogil:
            rec.rf_file_hold(file)

    def let_go(self):
        with nogil:
            rec.rf_file_let_go()

    def search_format(self, size_t number):
        cdef rec.rf_shard *shard = self.shard(number)
        cdef core.rf_error error
        with nogil:
            status = rec.rf_shard_search_format(shard, &error)
        check(status, &error, self.paths)

    def format(self, size_t number):
        cdef const rec.rf_container *container = self.shard(number).container
        return container.name.decode("ascii") if container else None

    def compression(self, size_t number):
        return COMPRESSIONS[<int>self.shard(number).compression]

    def size(self, size_t number):
        return self.shard(number).file.size

    def modified(self, size_t number):
        return self.shard(number).file.modified

    def digest(self, size_t number):
        """A checksum of pieces of the content, as it was when opened. 0 for a remote file."""
        return self.shard(number).file.digest

    @property
    def max_record_bytes(self):
        return self.handle.max_record_bytes

    def read_stored(self, size_t number, uint64_t offset, size_t size):
        """The stored bytes, not inflated. There are fewer if the file ends first."""
        cdef rec.rf_file *file = &self.shard(number).file
        cdef core.rf_error error
        size = min(size, file.size - min(offset, file.size))
        stored = PyBytes_FromStringAndSize(NULL, size)
        cdef char *into = PyBytes_AsString(stored)
        with nogil:
            status = rec.rf_file_read(file, offset, into, size, &error)
        error.place = [number, -1, -1]
        check(status, &error, self.paths)
        return stored

    def record_end(self, size_t number, uint64_t start):
        """Where the record at `start` ends, or None if no header is there."""
        cdef rec.rf_shard *shard = self.shard(number)
        cdef core.rf_error error
        cdef uint64_t end
        with nogil:
            status = rec.rf_shard_record_end(shard, start, &end, &error)
        if core.rf_is_bad_sample(status):
            return None
        check(status, &error, self.paths)
        return end

    def set_index(self, starts_of_shards, int64_t first_position=0):
        """Takes for each shard where some consecutive records start, then where the last ends.

        The valid positions become `range(first, first + count)`. The arrays are borrowed, and must
        never be resized.
        """
        cdef const uint64_t[::1] starts
        cdef rec.rf_shard *shard
        cdef int64_t count = 0
        for number, owner in enumerate(starts_of_shards):
            shard, starts = self.shard(number), owner
            self.borrowed.append(owner)  # A view of each would take more memory than a small index.
            shard.starts = &starts[0]
            shard.count = starts.shape[0] - 1
            shard.first_position = first_position + count
            count += shard.count
        self.first, self.count = first_position, count

    cdef void close_files(self) noexcept:
        self.closed = True
        for number in range(self.handle.shard_count):
            rec.rf_file_close(&self.handle.shards[number].file)

    def close(self):
        self.close_files()


@cython.final
@cython.no_gc
cdef class Reader:
    """Fetches records from an indexed source. One thread at a time."""

    cdef rec.rf_reader handle
    cdef rec.rf_record record
    cdef Source source
    cdef Budget budget

    def __cinit__(self, Source source not None, Budget budget=None):
        self.source = source
        self.budget = budget
        rec.rf_reader_start(&self.handle, &source.handle, handle_of(budget))

    def __dealloc__(self):
        rec.rf_reader_release(&self.handle)

    def read(self, int64_t position):
        cdef core.rf_error error
        self.source.require_open()
        if not self.source.first <= position < self.source.first + self.source.count:
            raise IndexError(position)
        with nogil:
            status = rec.rf_reader_fetch(&self.handle, position, 0, &self.record, &error)
        if status != core.RF_OK and self.source.handle.steps:
            rec.rf_blame_step(self.source.handle.steps, &error)
        check(status, &error, self.source.paths)
        self.source.warn_if_touched()
        return copy_of(self.record.payload)

    def park(self, uint64_t offset):
        """Gives back all memory but what it takes to go on from `offset` in the same shard."""
        rec.rf_reader_park(&self.handle, offset)

    def progress_to(self, int64_t shard, uint64_t offset):
        """How much of the shard's content, and of its file, need not be read again to reach
        `offset` and go on from there."""
        cdef rec.rf_stream *stream = &self.handle.stream
        if not stream.file or (<rec.rf_shard *>stream.file).number != shard:
            return 0, 0
        if offset < stream.start:
            return 0, 0
        if stream.inflater:
            return stream.end, rec.rf_inflater_offset(stream.inflater)
        return stream.end, stream.end

    @property
    def place(self):
        """The path, position and offset of the last record."""
        cdef core.rf_place place = self.record.place
        offset = place.offset if place.offset >= 0 else None
        return self.source.paths[place.file], place.record, offset
