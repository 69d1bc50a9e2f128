#include "records/io/stream.h"

enum {
    CHUNK = 128 << 10,      /* Fits the L2 cache beside whatever consumes it. */
    SMALL_RECORD = 8 << 10, /* Copying more than this costs more than a system call. */
    LEAST_READ = 512,
    ALWAYS_KEPT = 8 << 20,
    LARGEST_PAGE = 64 << 10,
};

static void drop_buffer(rf_stream *stream) {
    if (stream->buffer)
        rf_pages_unmap(stream->buffer, stream->capacity);
    rf_budget_return(stream->budget, stream->capacity);
    stream->buffer = NULL;
    stream->capacity = 0;
}

/* Makes room for `size` bytes, keeping the first `kept`. */
static bool reserve(rf_stream *stream, size_t size, size_t kept) {
    if (size <= stream->capacity)
        return true;
    size_t capacity = rf_round_up(size + size / 8, CHUNK);
    if (!kept)
        drop_buffer(stream);
    if (!rf_budget_take(stream->budget, capacity)) {
        rf_fail(&stream->failure, RF_OVER_BUDGET,
                "reading this record needs %zu bytes, more than memory_limit leaves; raise "
                "memory_limit or lower batch_size",
                capacity);
        return false;
    }
    uint8_t *buffer = rf_pages_map(capacity);
    if (!buffer) {
        rf_budget_return(stream->budget, capacity);
        rf_fail_no_memory(&stream->failure);
        return false;
    }
    if (kept)
        memcpy(buffer, stream->buffer, kept);
    drop_buffer(stream);
    stream->buffer = buffer;
    stream->capacity = capacity;
    return true;
}

static void rewind_stream(rf_stream *stream) {
    uint64_t stored = stream->file->size;
    stream->size = stream->compressed ? stored * RF_MAX_INFLATION : stored;
    stream->start = stream->end = 0;
    stream->unchecked = false;
    stream->read_ahead = LEAST_READ;
    stream->prefetch = (rf_prefetch){0};
    if (stream->inflater)
        rf_arena_reset(&stream->inflater_memory);
    stream->inflater = NULL;
}

void rf_stream_seek(rf_stream *stream, rf_file *file, bool compressed, uint64_t offset) {
    if (file != stream->file || compressed != stream->compressed ||
        (compressed && offset < stream->start)) {
        stream->file = file;
        stream->compressed = compressed;
        rewind_stream(stream);
    }
    stream->floor = offset;
}

static bool read_plain(rf_stream *stream, uint64_t offset, uint8_t *into, size_t size) {
    stream->unchecked = true;
    rf_file *file = stream->file;
    if (stream->walks && !file->fetch)
        return rf_prefetch_read(&stream->prefetch, file, offset, into, size, &stream->failure) ==
               RF_OK;
    return rf_file_read_unchecked(file, offset, into, size, &stream->failure) == RF_OK;
}

static void read_range(rf_stream *stream, uint64_t offset, size_t size) {
    size = RF_MIN(size, stream->size - offset);
    stream->start = stream->end = offset;
    if (reserve(stream, size, 0) && read_plain(stream, offset, stream->buffer, size))
        stream->end += size;
}

static void inflate_to(rf_stream *stream, uint64_t target) {
    stream->inflater_memory.budget = stream->budget;
    if (!stream->inflater && rf_inflater_new(stream->file, &stream->inflater_memory,
                                             &stream->inflater, &stream->failure) != RF_OK)
        return;
    while (stream->end < RF_MIN(target, stream->size)) {
        /* Moving what is kept only when at least as much goes keeps the copying linear. */
        size_t gone = RF_MIN(RF_MAX(stream->floor, stream->start), stream->end) - stream->start;
        size_t held = stream->end - stream->start;
        size_t wanted = stream->floor > stream->end ? CHUNK : RF_MAX(target - stream->end, CHUNK);
        if (gone && (gone >= held / 16 || held + wanted <= 2 * CHUNK)) {
            memmove(stream->buffer, stream->buffer + gone, held -= gone);
            stream->start += gone;
        }
        if (!reserve(stream, held + wanted, held))
            return;
        size_t made = 0;
        rf_status status = rf_inflater_read(stream->inflater, stream->buffer + held, wanted, &made,
                                            &stream->failure);
        stream->end += made;
        if (status == RF_END)
            stream->size = stream->end;
        else if (status != RF_OK)
            return;
    }
}

static bool may_read(rf_stream *stream) {
    if (stream->buffered_only && stream->failure.status == RF_OK)
        stream->failure.status = RF_NOT_YET;
    return stream->failure.status == RF_OK;
}

static bool needs_read(rf_stream *stream, uint64_t offset, size_t size) {
    return offset < stream->size &&
           !rf_stream_holds(stream, offset, RF_MIN(size, stream->size - offset)) &&
           may_read(stream);
}

void rf_stream_load(rf_stream *stream, uint64_t offset, size_t size) {
    if (!needs_read(stream, offset, size))
        return;
    if (stream->compressed) {
        inflate_to(stream, offset + size);
        return;
    }
    /* Not at a peek: the header of each large record would then cost its buffer. */
    if (stream->capacity > ALWAYS_KEPT && size < stream->capacity / 4)
        drop_buffer(stream);
    read_range(stream, offset, size);
}

void rf_stream_load_ahead(rf_stream *stream, uint64_t offset, size_t size) {
    if (!needs_read(stream, offset, size))
        return;
    size_t from_floor = offset + size - stream->floor;
    /* A budget has no room planned for large reads. */
    size_t least = stream->budget ? 0 : rf_prefetch_least_read(&stream->prefetch, offset);
    if (stream->compressed) {
        inflate_to(stream, offset + size);
    } else if (offset >= stream->floor && from_floor <= SMALL_RECORD) {
        read_range(stream, stream->floor, RF_MAX(from_floor, RF_MAX(stream->read_ahead, least)));
        stream->read_ahead = RF_MIN(2 * stream->read_ahead, CHUNK / 2);
    } else {
        /* Among large records, only their headers are worth buffering. */
        stream->read_ahead = LEAST_READ;
        read_range(stream, offset, RF_MAX(size, RF_MAX(LEAST_READ, least)));
    }
}

void rf_stream_copy(rf_stream *stream, uint64_t offset, uint8_t *into, size_t size) {
    if (!size)
        return;
    if (stream->compressed)
        rf_stream_load(stream, offset, size);
    if (rf_stream_holds(stream, offset, size))
        memcpy(into, stream->buffer + (offset - stream->start), size);
    else if (may_read(stream))
        read_plain(stream, offset, into, size);
}

void rf_stream_check_unchanged(rf_stream *stream) {
    if (!may_read(stream))
        return;
    if (rf_file_check_unchanged(stream->file, &stream->failure) != RF_OK)
        stream->end = stream->start;
    stream->unchecked = false;
}

const char *rf_stream_fault(const rf_stream *stream) {
    return stream->inflater ? rf_inflater_fault(stream->inflater) : NULL;
}

void rf_stream_shrink(rf_stream *stream) {
    if (!stream->buffer)
        return;
    uint64_t start = RF_MIN(RF_MAX(stream->floor, stream->start), stream->end);
    size_t kept = stream->end - start, capacity = rf_round_up(RF_MAX(kept, 1), LARGEST_PAGE);
    if (capacity >= stream->capacity)
        return;
    memmove(stream->buffer, stream->buffer + (start - stream->start), kept);
    stream->start = start;
    rf_pages_unmap(stream->buffer + capacity, stream->capacity - capacity);
    rf_budget_return(stream->budget, stream->capacity - capacity);
    stream->capacity = capacity;
}

void rf_stream_release(rf_stream *stream) {
    drop_buffer(stream);
    rf_arena_release(&stream->inflater_memory);
    stream->inflater = NULL;
    stream->file = NULL;
    stream->unchecked = false;
}
