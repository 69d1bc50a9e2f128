# Turning one WebDataset sample into Python objects.

cdef enum:
    MOST_IDLE_ARENAS = 16


@cython.final
cdef class ArenaPool:
    """Scratch that is kept between calls. Each call has an arena to itself."""

    cdef core.rf_arena idle[MOST_IDLE_ARENAS]
    cdef int count

    @cython.critical_section
    cdef void take(self, core.rf_arena *arena) noexcept:
        if self.count:
            self.count -= 1
            arena[0] = self.idle[self.count]
        else:
            memset(arena, 0, sizeof(core.rf_arena))

    @cython.critical_section
    cdef void give_back(self, core.rf_arena *arena) noexcept:
        if self.count < MOST_IDLE_ARENAS:
            core.rf_arena_reset(arena)
            self.idle[self.count] = arena[0]
            self.count += 1
        else:
            core.rf_arena_release(arena)


# Mapping scratch for each sample would cost more than parsing it.
cdef ArenaPool member_arenas = ArenaPool()


def members_of(bytes payload not None):
    """Maps "__key__" and each member's extension, in lower case, to its bytes."""
    cdef core.rf_arena scratch
    cdef rec.rf_members members
    cdef core.rf_error error
    member_arenas.take(&scratch)
    try:
        check(rec.rf_members_parse(borrow(payload), &scratch, &members, &error), &error)
        found = {}
        for i in range(members.count):
            extension = copy_of(members.items[i].extension).lower()
            found[extension.decode("utf-8", "surrogateescape")] = copy_of(members.items[i].data)
        return found
    finally:
        member_arenas.give_back(&scratch)


def count_words(bytes text not None):
    """How many numbers a member would give as text."""
    return rec.rf_count_words(borrow(text))


def first_tar_names(Source source not None, size_t shard, size_t most, uint64_t reach):
    """The names of a tar's first files, as far as sound headers lead within `reach` bytes."""
    cdef rec.rf_shard *handle = source.shard(shard)
    cdef rec.rf_stream stream
    cdef rec.rf_tar_entry entry
    cdef core.rf_error error
    cdef uint64_t offset = 0
    memset(&stream, 0, sizeof(stream))
    names = []
    try:
        while <size_t>len(names) < most and offset < reach:
            with nogil:
                rec.rf_shard_seek(handle, &stream, offset)
                verdict = rec.rf_tar_entry_at(&stream, offset, &entry)
            status = rec.rf_shard_settle(&stream, core.RF_OK, core.rf_place(shard, -1, -1), &error)
            check(status, &error, source.paths)
            if verdict != rec.RF_TAR_SOUND:
                break
            if entry.is_file:
                names.append(copy_of(entry.name).decode("utf-8", "surrogateescape"))
            offset += rec.rf_tar_entry_size(&entry)
    finally:
        rec.rf_stream_release(&stream)
    return names
