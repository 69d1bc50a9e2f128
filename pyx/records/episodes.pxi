# Mapping where episodes keep their steps, and the index that those maps make.

cdef dict TRACK_KINDS = {
    "bytes": rec.RF_BYTES_LIST,
    "float32": rec.RF_FLOAT_LIST,
    "int64": rec.RF_INT64_LIST,
}


@cython.final
@cython.no_gc
cdef class Tracks:
    """An `rf_tracks`, made from a `Track` for each feature. Immutable."""

    cdef rec.rf_tracks handle
    cdef list borrowed

    def __cinit__(self, tracks, uint32_t max_nesting):
        cdef rec.rf_track *out = <rec.rf_track *>zeroed(len(tracks), sizeof(rec.rf_track))
        cdef const int64_t[::1] offsets
        self.handle.items = out
        self.handle.count = len(tracks)
        self.handle.max_nesting = max_nesting
        self.borrowed = []
        for track in tracks:
            offsets = np.array(track.offsets, np.int64)
            self.borrowed += track.key, offsets
            out.key = borrow(track.key)
            out.kind = TRACK_KINDS[track.kind]
            out.raw = track.raw
            out.per_step = track.per_step
            out.optional = track.optional
            out.count = track.items
            out.first_strings = track.first_strings
            out.offsets = &offsets[0]
            out.offset_count = offsets.shape[0]
            out += 1

    def __dealloc__(self):
        free(<void *>self.handle.items)

    def can_cut(self, const uint32_t[::1] counts not None, const uint32_t[::1] maps not None,
                const uint64_t[::1] starts not None):
        """Whether kept maps of the episodes at `starts` are safe to cut steps with."""
        cdef rec.rf_mapped_episode mapped
        cdef Py_ssize_t i, at = 0
        if counts.shape[0] != 2 * (starts.shape[0] - 1):
            return False
        for i in range(starts.shape[0] - 1):
            mapped.steps = counts[2 * i]
            mapped.words = counts[2 * i + 1]
            if not 0 < mapped.words <= <size_t>(maps.shape[0] - at):
                return False
            mapped.map = <void *>&maps[at]
            if not rec.rf_map_is_sound(&mapped, self.handle.count, starts[i + 1] - starts[i]):
                return False
            at += mapped.words
        return at == maps.shape[0]


@cython.final
@cython.no_gc
cdef class EpisodeMapper:
    """Reads, checks and maps the episodes of an indexed source. One thread at a time."""

    cdef Reader reader
    cdef Tracks tracks
    cdef Budget budget
    cdef core.rf_arena scratch, memory

    def __cinit__(self, Source source not None, Tracks tracks not None, Budget budget not None):
        self.reader = Reader(source, budget)
        self.tracks = tracks
        self.budget = budget
        self.scratch.budget = self.memory.budget = &budget.handle

    def __dealloc__(self):
        core.rf_arena_release(&self.scratch)
        core.rf_arena_release(&self.memory)

    def map(self, int64_t first, size_t count):
        """The steps and the words of each episode's map, and then the maps. All are uint32."""
        cdef Source source = self.reader.source
        cdef core.rf_error error
        if not source.first <= first <= source.first + source.count - <int64_t>count:
            raise IndexError(first)
        cdef rec.rf_mapped_episode *mapped = <rec.rf_mapped_episode *>zeroed(
            count, sizeof(rec.rf_mapped_episode))
        try:
            with nogil:
                core.rf_arena_reset(&self.memory)
                status = rec.rf_map_episodes(&self.reader.handle, &self.tracks.handle, first, count,
                                             &self.scratch, &self.memory, mapped, &error)
            check(status, &error, source.paths)
            return join_maps(mapped, count)
        finally:
            free(mapped)


cdef tuple join_maps(const rec.rf_mapped_episode *mapped, size_t count):
    cdef size_t i, words = 0
    counts = PyByteArray_FromStringAndSize(NULL, 2 * count * sizeof(uint32_t))
    cdef uint32_t *into = <uint32_t *>PyByteArray_AsString(counts)
    for i in range(count):
        into[2 * i] = mapped[i].steps
        into[2 * i + 1] = mapped[i].words
        words += mapped[i].words
    maps = PyByteArray_FromStringAndSize(NULL, words * sizeof(uint32_t))
    into = <uint32_t *>PyByteArray_AsString(maps)
    for i in range(count):
        memcpy(into, mapped[i].map, mapped[i].words * sizeof(uint32_t))
        into += mapped[i].words
    return counts, maps


@cython.final
@cython.no_gc
cdef class StepIndex:
    """An `rf_step_index`, over the maps that were made of all `episodes` with these tracks."""

    cdef rec.rf_step_index handle
    cdef Source episodes
    cdef tuple borrowed

    def __cinit__(self, Source episodes not None, Tracks tracks not None,
                  const int64_t[::1] first_steps not None, const int64_t[::1] map_starts not None,
                  const uint32_t[::1] maps not None, *, bint in_place):
        if not first_steps.shape[0] == map_starts.shape[0] == episodes.count + 1:
            raise ValueError("the maps are of other episodes")
        self.episodes = episodes
        self.borrowed = tracks, first_steps, map_starts, maps
        self.handle.episodes = &episodes.handle
        self.handle.tracks = tracks.handle
        self.handle.in_place = in_place
        self.handle.first_episode = episodes.first
        self.handle.episode_count = episodes.count
        self.handle.first_steps = &first_steps[0]
        self.handle.map_starts = &map_starts[0]
        self.handle.maps = &maps[0] if maps.shape[0] else NULL

    def sum_sizes(self, uint64_t[::1] ends not None):
        """Fills in the prefix sums of the sizes of the steps' records."""
        if ends.shape[0] != self.handle.first_steps[self.handle.episode_count] + 1:
            raise ValueError("there must be one sum more than there are steps")
        cdef uint64_t *first = &ends[0]
        with nogil:
            rec.rf_sum_step_sizes(&self.handle, first)
