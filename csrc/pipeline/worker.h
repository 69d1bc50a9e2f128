/* What one thread does with a row that it has claimed: fetch, fill, and deal with a bad sample. */
#pragma once

#include "pipeline/order.h"
#include "pipeline/sample.h"

/* The same for all of a pipeline's workers. All that it points to is borrowed. */
typedef struct {
    const rf_source *source;
    const rf_recipe *recipe;
    uint64_t epoch_key;
    bool replace;                     /* Put another record in the place of a bad one. */
    rf_checkpoint_store *checkpoints; /* Or NULL. */
} rf_task;

typedef struct {
    const rf_task *task;
    rf_reader reader;
    rf_sampler sampler;
} rf_worker;

/* It is to be freed even on failure. */
rf_status rf_worker_start(rf_worker *worker, const rf_task *task, rf_budget *budget,
                          rf_error *error);
void rf_worker_free(rf_worker *worker);

/* Fills `row` with row `leg_row` of `leg`. The worker has claimed `following` more after it.
 * A bad sample is noted in the batch, and is no failure. A failed call can be repeated. */
rf_status rf_worker_fill(rf_worker *worker, const rf_leg *leg, uint64_t leg_row, size_t following,
                         rf_row *row, rf_error *error);

void rf_worker_release_memory(rf_worker *worker);
