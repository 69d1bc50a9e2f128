/* The state that a pipeline's consumer and its threads share. */
#pragma once

#include "pipeline/read_ahead.h"

#define RF_NOT_STARVED UINT64_MAX

typedef struct {
    uint64_t number; /* Counts from 1 in the order of posting. 0 once it is answered. */
    rf_pillow_request request;
    rf_status status;
    rf_error error;
} rf_posted_request;

typedef struct rf_thread {
    rf_pipeline *pipeline;
    pthread_t handle;
    pthread_cond_t for_work;
    bool idle;
    struct rf_thread *next_idle;
    rf_worker worker;
    size_t scattered_claim; /* The most rows that it takes at once, if each needs its own read. */
    bool holds_memory;
    uint64_t starved_at; /* The row for which it waits for memory. */
    rf_posted_request posted;
    bool left_request; /* It stopped with no answer, so the serving thread may be using its memory.
                        */
} rf_thread;

typedef struct {
    rf_segment segment;
    uint64_t claimed, done;
} rf_queued_segment;

/* Segments, rows and batches are numbered from the pipeline's start, and kept in rings. */
struct rf_pipeline {
    rf_pipeline_options options;
    size_t output_count;
    rf_budget budget;
    atomic_bool stopping;

    pthread_mutex_t lock;
    pthread_cond_t for_starved, for_consumer, for_feeder, for_server, for_askers;

    rf_queued_segment segments[RF_MOST_SEGMENTS];
    uint64_t segments_pushed, segments_claimed, segments_finished;
    uint64_t rows_pushed, rows_claimed;
    bool ended;

    rf_batch *batches;
    uint64_t batches_delivered;
    size_t outputs_missing;

    rf_thread *threads;
    size_t threads_running, holders, starved;
    rf_thread *idle; /* The last to fall asleep comes first, since its caches are warm. */
    size_t waking;

    rf_read_ahead read_ahead;

    uint64_t requests_posted;
    bool has_server;
};

/* `ahead` counts from the oldest batch that has not been delivered. */
static inline rf_batch *rf_batch_ahead(const rf_pipeline *pipeline, size_t ahead) {
    return &pipeline->batches[(pipeline->batches_delivered + ahead) % pipeline->options.depth];
}

static inline size_t rf_rows_expected(const rf_pipeline *pipeline, size_t ahead) {
    size_t batch_size = pipeline->options.batch_size;
    uint64_t first = (pipeline->batches_delivered + ahead) * batch_size;
    if (!pipeline->ended)
        return batch_size;
    return first < pipeline->rows_pushed ? RF_MIN(pipeline->rows_pushed - first, batch_size) : 0;
}

/* The most rows that a claim can have, if it begins at `row` and its segment has `left` more. */
static inline size_t rf_claim_size(const rf_pipeline *pipeline, uint64_t row, uint64_t left) {
    const rf_pipeline_options *options = &pipeline->options;
    size_t left_in_batch = options->batch_size - row % options->batch_size;
    return RF_MIN(RF_MIN(options->claim_size, left_in_batch), left);
}

static inline void rf_drop_holder(rf_pipeline *pipeline) {
    if (!--pipeline->holders)
        pthread_cond_broadcast(&pipeline->for_starved);
}

static inline bool rf_lacks_server(const rf_pipeline *pipeline) {
    return pipeline->requests_posted && !pipeline->has_server;
}

/* Returns 0, or an errno. */
int rf_start_thread(pthread_t *handle, void *(*run)(void *), void *argument);

/* Wakes a worker if there is work for one. It wakes the next in its turn, if there is more. */
void rf_offer_work(rf_pipeline *pipeline);
void rf_wake_all_workers(rf_pipeline *pipeline);

void *rf_thread_run(void *thread);
rf_pillow_relay rf_thread_ask;
