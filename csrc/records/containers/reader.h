/* Fetches records by position from an indexed source. One for each thread. */
#pragma once

#include "records/containers/shard.h"

typedef struct {
    rf_bytes payload;
    rf_place place;
} rf_record;

typedef struct {
    const rf_source *source;
    rf_stream stream;
    rf_arena joined; /* For a payload that is not contiguous in the stream. */

    /* For a source of steps. */
    rf_arena step;
    rf_record episode; /* The last that was fetched whole, unless its payload is NULL. */
} rf_reader;

void rf_reader_start(rf_reader *reader, const rf_source *source, rf_budget *budget);

/* The payload is valid until the next call. `following` says how many of the next positions will
 * be fetched next, so that they can share one read. The place is set on failure too. */
rf_status rf_reader_fetch(rf_reader *reader, int64_t position, size_t following, rf_record *record,
                          rf_error *error);

/* The same, from any source that has shards. */
rf_status rf_reader_fetch_from(rf_reader *reader, const rf_source *source, int64_t position,
                               size_t following, rf_record *record, rf_error *error);

static inline size_t rf_reader_memory(const rf_reader *reader) {
    return reader->stream.capacity + reader->joined.held + reader->step.held;
}

/* Gives back all memory but what it takes to go on from `offset` in the same shard. */
void rf_reader_park(rf_reader *reader, uint64_t offset);

/* Gives back all memory. The reader stays usable. */
void rf_reader_release(rf_reader *reader);
