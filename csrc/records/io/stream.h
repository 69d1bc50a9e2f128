/* A buffered view of a file's bytes by offset, inflated if the file is compressed.
 *
 * Peeking cannot fail: a failure looks like the end of the data, and is stored until
 * rf_stream_settle. That keeps error handling out of the parsers. One thread at a time. */
#pragma once

#include "records/io/inflate.h"
#include "records/io/prefetch.h"

/* Initialise as {.budget = budget}. */
typedef struct {
    rf_budget *budget;
    rf_file *file;
    bool compressed;
    bool buffered_only; /* Fail with RF_NOT_YET instead of reading. */
    bool unchecked;     /* Bytes were read since the file was last found unchanged. */
    uint64_t size;      /* If compressed, an upper bound until the end has been met. */
    uint64_t floor;     /* Nothing before this will be asked for. */

    uint8_t *buffer; /* Holds the bytes from `start` to `end`. */
    size_t capacity;
    uint64_t start, end;
    size_t read_ahead;
    bool walks; /* Goes from each record to the next, and so can prefetch. */
    rf_prefetch prefetch;

    rf_inflater *inflater;
    rf_arena inflater_memory;
    rf_error failure;
} rf_stream;

/* Moves to `offset` in `file`. In a compressed file that means inflating all that lies between,
 * from the start of the file if it is a move back. */
void rf_stream_seek(rf_stream *stream, rf_file *file, bool compressed, uint64_t offset);

/* A compressed stream keeps all from its floor to the furthest peek, so raise the floor often. */
static inline void rf_stream_forget(rf_stream *stream, uint64_t before) {
    stream->floor = RF_MAX(stream->floor, before);
}

/* Buffers `size` bytes from `offset`, and for a plain file no more than that. */
void rf_stream_load(rf_stream *stream, uint64_t offset, size_t size);

/* As rf_stream_load, and reads ahead by as much as the recent peeks make worthwhile. */
void rf_stream_load_ahead(rf_stream *stream, uint64_t offset, size_t size);

static inline bool rf_stream_holds(const rf_stream *stream, uint64_t offset, size_t size) {
    return offset >= stream->start && offset + size <= stream->end;
}

/* At least `size` bytes from `offset`, or all that there are. Valid until the next call. */
static inline rf_bytes rf_stream_peek(rf_stream *stream, uint64_t offset, size_t size) {
    if (!rf_stream_holds(stream, offset, size)) {
        rf_stream_load_ahead(stream, offset, size);
        if (!rf_stream_holds(stream, offset, 1))
            return (rf_bytes){0};
    }
    return (rf_bytes){stream->buffer + (offset - stream->start), stream->end - offset};
}

/* Whether the data is at least `size` bytes long. */
static inline bool rf_stream_reaches(rf_stream *stream, uint64_t size) {
    if (stream->compressed && size > stream->end && size <= stream->size)
        return rf_stream_peek(stream, size - 1, 1).size;
    return size <= stream->size;
}

static inline bool rf_stream_ends_at(rf_stream *stream, uint64_t offset) {
    return !rf_stream_reaches(stream, offset + 1) && offset == stream->size;
}

/* The range must be one that the stream reaches. Large ones bypass the buffer. */
void rf_stream_copy(rf_stream *stream, uint64_t offset, uint8_t *into, size_t size);

/* Why a compressed stream ended badly, or NULL. */
const char *rf_stream_fault(const rf_stream *stream);

/* Stores a failure if the file has changed since it was opened. */
void rf_stream_check_unchanged(rf_stream *stream);

/* Returns and clears the stored failure. After one, discard all parsed since the last call. */
static inline rf_status rf_stream_settle(rf_stream *stream, rf_error *error) {
    rf_status status = stream->failure.status;
    if (status != RF_OK && status != RF_NOT_YET)
        *error = stream->failure;
    stream->failure.status = RF_OK;
    return status;
}

/* Gives back all of the buffer but what lies from the floor on. */
void rf_stream_shrink(rf_stream *stream);

/* Gives back all memory. The stream is usable again after a seek. */
void rf_stream_release(rf_stream *stream);
