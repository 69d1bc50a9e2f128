/* One record file, and a dataset of them. Both are shared by all threads once set up. */
#pragma once

#include "records/containers/container.h"

typedef struct rf_source rf_source;
typedef struct rf_step_index rf_step_index; /* See episodes/step_index.h. */

typedef struct {
    rf_file file; /* First, so that a pointer to the file finds its shard. */
    int64_t number;
    const rf_source *source;
    rf_compression compression;
    const rf_container *container; /* NULL if the file is empty, or not known to hold records. */

    /* The index, borrowed: where each of `count` consecutive records starts, and then where the
     * last ends. A stretch of damage counts as a record. */
    const uint64_t *starts;
    uint64_t count;
    int64_t first_position;
} rf_shard;

struct rf_source {
    uint64_t max_record_bytes;

    rf_shard *shards;
    size_t shard_count;
    size_t files_in_dataset;  /* More than `shard_count` in a slice of a dataset. */
    rf_file *_Atomic touched; /* See rf_file. */

    /* Or, with no shards, one file for each record: its path is at `paths + path_starts[i]`. */
    const char *paths;
    const int64_t *path_starts;

    /* Or, with neither, one record for each step of another source's episodes. */
    const rf_step_index *steps;
};

static inline rf_shard *rf_source_shard_of(const rf_source *source, int64_t position) {
    size_t low = 0, high = source->shard_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (source->shards[middle].first_position <= position)
            low = middle;
        else
            high = middle;
    }
    return &source->shards[low];
}

static inline bool rf_source_allows(const rf_source *source, uint64_t payload_size) {
    return payload_size <= source->max_record_bytes;
}

/* The error for a size that is not allowed. `subject` begins the message, as in "the file has". */
rf_status rf_source_refuse(const rf_source *source, uint64_t size, const char *subject,
                           rf_error *error);

/* The start of a file's content, inflated if need be. */
typedef struct {
    uint8_t data[RF_HEAD_SIZE];
    size_t size;
} rf_head;

/* Opens the file, and detects its compression and container from its head. With no `path`, the
 * file is open already. */
rf_status rf_shard_open(rf_shard *shard, const char *path, rf_head *head, rf_error *error);

/* Detects the container of a file whose first record is damaged, if a sound one can be found. */
rf_status rf_shard_search_format(rf_shard *shard, rf_error *error);

/* Where the record at `start` ends, by its header alone. */
rf_status rf_shard_record_end(rf_shard *shard, uint64_t start, uint64_t *end, rf_error *error);

static inline void rf_shard_seek(rf_shard *shard, rf_stream *stream, uint64_t offset) {
    rf_stream_seek(stream, &shard->file, shard->compression != RF_PLAIN, offset);
}

/* Points `stream` at `frame->start`, and measures the record there against the file and the cap.
 * After RF_OVER_CAP, `frame->end` is where the record ends, or RF_NOWHERE. The result is void if
 * rf_shard_settle then fails. */
rf_status rf_shard_measure(rf_shard *shard, rf_stream *stream, rf_frame *frame, rf_error *error);

/* The outcome of work on a record, which returned `status`: a failure of the stream or a
 * change to the file takes precedence. Adds the place to an error. */
static inline rf_status rf_shard_settle(rf_stream *stream, rf_status status, rf_place place,
                                        rf_error *error) {
    if (stream->unchecked)
        rf_stream_check_unchanged(stream);
    rf_status overruling = rf_stream_settle(stream, error);
    error->place = place;
    return overruling == RF_OK ? status : overruling;
}
