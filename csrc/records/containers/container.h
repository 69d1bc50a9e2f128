/* A container is a way to lay records out in a file, such as RecordIO. Each is one table of
 * functions, listed in container.c. Streaming, indexing and reading by position are shared. */
#pragma once

#include "records/io/stream.h"

#define RF_NOWHERE UINT64_MAX

/* How much of a record's start a container may need to recognise it. */
enum { RF_HEAD_SIZE = 512 };

/* How far past damage a compressed file is searched, since it could inflate without end. */
#define RF_SEARCH_LIMIT (64u << 20)

/* A run of records this long is taken for the file's own, not for a file stored in a payload. */
#define RF_LONG_RUN (16u << 20)

/* The bytes that one record takes in its stream. */
typedef struct {
    uint64_t start, end;
    uint64_t payload_size;
    uint64_t payload_start; /* Only where the framing before a payload varies in size. */

    /* Only for a payload that is stored in several parts. Other containers leave these zero. */
    uint64_t last_part; /* The offset of the last part. */
    uint64_t joints;    /* The number of parts, less one. */
    bool magic_joints;  /* RecordIO's magic word belongs between the parts. */
} rf_frame;

typedef struct {
    const char *name;       /* As in `format=`. */
    const char *title;      /* As in messages. */
    uint64_t payload_limit; /* A payload must be smaller than this. 0 means no limit. */
    bool has_end_marker;    /* So a frame that ends a file is for `measure` to judge. */

    /* Whether `bytes` begin with the header of a record. There may be too few of them. */
    bool (*begins)(rf_bytes bytes);

    /* Whether `frame` is exactly one sound record with a contiguous payload. This is the fast
     * path of reading by position: after false, `measure` and `read` are used. */
    bool (*unframe)(rf_bytes frame, rf_bytes *payload);

    /* Reads the header at `frame->start` and fills in the rest of `frame`. The caller checks
     * that the data reaches `frame->end`. May stop once the payload is known to be over
     * `max_payload`. Fails with RF_CORRUPT_RECORD, or says RF_END if what is left is no record. */
    rf_status (*measure)(rf_stream *stream, uint64_t max_payload, rf_frame *frame, rf_error *error);

    /* Copies out the payload of a measured frame, and checks it. */
    rf_status (*read)(rf_stream *stream, const rf_frame *frame, uint8_t *payload, rf_error *error);

    /* Returns the size of the payload's frame, and writes the frame unless `into` is NULL. */
    size_t (*encode)(rf_bytes payload, uint8_t *into);

    /* Optional. Checks a measured frame against what follows it. If that shows it to be damaged,
     * fails and moves `frame->end` to the next record, or to RF_NOWHERE. */
    rf_status (*confirm)(rf_stream *stream, rf_frame *frame, rf_error *error);

    /* Optional, for speed. The size of the frame that `bytes` begin with, if they alone show that
     * `measure` and `confirm` would pass it. Otherwise 0. */
    size_t (*skim)(rf_bytes bytes);

    /* Optional: without this, a damaged header ends the file. Returns where the first record lies
     * after one at `start` that could not be measured, or the end of the data if that is where the
     * damaged one provably ends. RF_NOWHERE if neither is found before `limit`. */
    uint64_t (*recover)(rf_stream *stream, uint64_t start, uint64_t limit);
} rf_container;

/* Every container, in the order in which they are tried on a file, and then NULL. */
extern const rf_container *const rf_containers[];

/* Each returns NULL if there is no such container. */
const rf_container *rf_container_named(const char *name);
const rf_container *rf_container_of(rf_bytes head);

static inline uint64_t rf_container_recover(const rf_container *container, rf_stream *stream,
                                            uint64_t start, uint64_t limit) {
    return container->recover ? container->recover(stream, start, limit) : RF_NOWHERE;
}

static inline uint64_t rf_search_limit(const rf_stream *stream, uint64_t start) {
    return stream->compressed ? start + RF_SEARCH_LIMIT : RF_NOWHERE;
}

/* Long damage is nearly always zeros. Steps over those in which no header can begin. */
static inline size_t rf_skip_zeros(rf_bytes *bytes) {
    size_t count = 0;
    while (count + 32 <= bytes->size &&
           !(rf_load_u64(bytes->data + count) | rf_load_u64(bytes->data + count + 8) |
             rf_load_u64(bytes->data + count + 16)))
        count += 8;
    *bytes = (rf_bytes){bytes->data + count, bytes->size - count};
    return count;
}

/* The error for a record that needs the data to reach `end`, which it does not. */
rf_status rf_fail_cut(const rf_stream *stream, uint64_t end, rf_error *error);
