/* Walks a shard's records in order, with no index, and finds its way past damage. */
#pragma once

#include "records/containers/shard.h"

/* Start one as {.stream.budget = budget}, then call rf_cursor_start. One thread at a time. */
typedef struct {
    rf_shard *shard;
    rf_stream stream;
    uint64_t offset;  /* Of the next record. */
    int64_t position; /* Of the next record. Counted on from shard to shard. */
    bool ended;
} rf_cursor;

void rf_cursor_start(rf_cursor *cursor, rf_shard *shard, uint64_t offset);

/* Steps over the next record, or says RF_END. A bad-sample status means that the cursor stepped
 * over damage instead, which `frame` spans. After any other failure the cursor has not moved. */
rf_status rf_cursor_next(rf_cursor *cursor, rf_frame *frame, rf_error *error);

/* Copies out and checks the payload of the record just stepped over. */
rf_status rf_cursor_read(rf_cursor *cursor, const rf_frame *frame, uint8_t *payload,
                         rf_error *error);

/* As rf_cursor_next and rf_cursor_read, if the next record is sound, is in the buffer already, and
 * has no more than `most` bytes. Otherwise false. The payload lasts until the cursor's next call.
 */
bool rf_cursor_borrow(rf_cursor *cursor, size_t most, rf_bytes *payload, rf_place *place);

/* Undoes the step over a sound record. */
static inline void rf_cursor_step_back(rf_cursor *cursor, const rf_frame *frame) {
    cursor->offset = frame->start;
    cursor->position--;
}

/* Steps over up to `capacity` records, noting where each starts and whether it is damage. The
 * work of one call is bounded, so that the caller can be interrupted. */
rf_status rf_cursor_scan(rf_cursor *cursor, uint64_t *starts, uint8_t *damaged, size_t capacity,
                         size_t *count, rf_error *error);

void rf_cursor_release(rf_cursor *cursor);
