/* What one thread does with a row that it has claimed: fetch, fill, and deal with a bad sample. */
#pragma once

#include "core/wait_gauge.h"
#include "pipeline/order.h"
#include "pipeline/row_builder.h"

/* The same for all of a pipeline's workers. All that it points to is borrowed. */
typedef struct {
    const rf_source *source;
    const rf_recipe *recipe;
    uint64_t epoch_key;
    bool replace;                     /* Put another record in the place of a bad one. */
    rf_seek_point_store *seek_points; /* Or NULL. */
} rf_task;

typedef struct {
    const rf_task *task;
    rf_reader reader;
    rf_row_builder builder;

    /* Only the first fetch of a claim is other than plain, so small records pay for no clock. */
    enum { RF_FETCH_PLAIN, RF_FETCH_GAUGED, RF_FETCH_ADOPTED } next_fetch;
    rf_wait_gauge gauge;
    rf_record adopted;
} rf_worker;

static inline uint64_t rf_slot_of_row(const rf_segment *segment, uint64_t segment_row) {
    return segment->first_slot + segment_row * segment->stride;
}

/* Whether `count` rows of a segment with no window are neighbours in a file. */
bool rf_rows_share_read(const rf_task *task, const rf_segment *segment, uint64_t segment_row,
                        size_t count);

/* The worker is to be freed even on failure. */
rf_status rf_worker_start(rf_worker *worker, const rf_task *task, rf_budget *budget,
                          rf_error *error);
void rf_worker_free(rf_worker *worker);

/* Fills `row` with row `segment_row` of `segment`. The worker has claimed `following` more after
 * it. A bad sample is noted in the batch, and is no failure. A failed call can be repeated. */
rf_status rf_worker_fill(rf_worker *worker, const rf_segment *segment, uint64_t segment_row,
                         size_t following, rf_row *row, rf_error *error);

/* Exchanges the worker's reader for one that has just fetched the record of its next row. */
void rf_worker_adopt(rf_worker *worker, rf_reader *reader, const rf_record *record);

void rf_worker_release_memory(rf_worker *worker);
