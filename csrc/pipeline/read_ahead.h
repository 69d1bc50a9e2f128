/* Threads that fetch the records of rows which no worker has claimed yet, so that workers need not
 * wait for slow storage. There are none until reads are seen to wait, and they end when that stops.
 *
 * A fetcher does all that a worker would: it opens, reads, unframes and checks for a change. Advice
 * to the page cache would hide only the read, and not even that under direct I/O. The worker then
 * exchanges readers with it, so nothing is copied. A fetch that fails is repeated by the worker.
 *
 * Fetchers draw on the workers' budget, and all end as soon as a worker is short of memory or
 * of descriptors. Functions are called with the pipeline's lock unless they say otherwise. */
#pragma once

#include "pipeline/pipeline.h"

typedef struct rf_fetcher rf_fetcher;

typedef struct {
    rf_fetcher *fetchers; /* NULL until first needed. */
    size_t capacity, allowed, running;

    /* The fetchers of the next `rows` rows that are to be claimed, in order. */
    rf_fetcher *first, *last;
    uint64_t rows;

    int64_t credit; /* Nanoseconds of recent waiting, less what hiding it would cost. */
    bool wanted;
} rf_read_ahead;

/* The fetcher that has the next rows to be claimed, and how many those are. Or NULL. */
rf_fetcher *rf_read_ahead_claim(rf_pipeline *pipeline, size_t *rows);

/* Waits for that fetcher, and gives `worker` what it fetched. */
void rf_read_ahead_collect(rf_pipeline *pipeline, rf_fetcher *fetcher, rf_worker *worker);

/* Counts a read that a worker made itself, which may start fetchers. */
void rf_read_ahead_note(rf_pipeline *pipeline, int64_t waited);

/* Drops what no worker has claimed. For when the pipeline has begun to starve or to stop. */
void rf_read_ahead_cancel(rf_pipeline *pipeline);

/* From now on, at most half as many fetchers run as do now. */
void rf_read_ahead_halve(rf_pipeline *pipeline);

/* Without the lock, once the workers have ended. */
void rf_read_ahead_finish(rf_pipeline *pipeline);
