#include <stdlib.h>
#include <sys/resource.h>

#include "pipeline/shared.h"

enum {
    /* In nanoseconds. */
    HANDOVER_COST = 5000,
    CREDIT_TO_BEGIN = 1000000,
    MOST_CREDIT = 20000000, /* Fetchers end after 4,000 reads in a row that did not wait. */

    STACK_BYTES = 32 << 10, /* The part that a fetcher touches. */
    ALWAYS_KEPT = 1 << 20,
    DESCRIPTOR_SHARE = 8, /* A fetch may open a file, and most descriptors are the program's. */
};

struct rf_fetcher {
    rf_pipeline *pipeline;
    pthread_t handle;
    bool running, joinable;
    pthread_cond_t changed; /* It and the worker that has claimed it wait here, by turns. */

    rf_fetcher *next;
    size_t rows; /* 0 once they are collected or dropped. */
    bool fetched;

    rf_reader reader;
    rf_record record;
    rf_status status;
};

static void count_read(rf_pipeline *pipeline, int64_t waited) {
    rf_read_ahead *ahead = &pipeline->read_ahead;
    ahead->credit = RF_MIN(RF_MAX(ahead->credit + waited - HANDOVER_COST, 0), MOST_CREDIT);
    ahead->wanted = pipeline->options.assume_slow_reads ||
                    ahead->credit > (ahead->wanted ? 0 : CREDIT_TO_BEGIN);
}

/* The segment of the next row to fetch, or NULL if none is to be fetched. */
static const rf_queued_segment *segment_to_fetch(const rf_pipeline *pipeline) {
    const rf_queued_segment *queued =
        &pipeline->segments[pipeline->segments_claimed % RF_MOST_SEGMENTS];
    bool has_rows = pipeline->segments_claimed < pipeline->segments_pushed &&
                    !queued->segment.window &&
                    queued->claimed + pipeline->read_ahead.rows < queued->segment.rows;
    bool may_fetch = pipeline->read_ahead.wanted && !pipeline->starved && !pipeline->stopping;
    return has_rows && may_fetch ? queued : NULL;
}

/* Queues the fetcher for the next rows that one read can serve, and gives the first's position. */
static int64_t take_rows(rf_fetcher *fetcher, const rf_queued_segment *queued) {
    rf_pipeline *pipeline = fetcher->pipeline;
    rf_read_ahead *ahead = &pipeline->read_ahead;
    const rf_task *task = &pipeline->options.task;
    const rf_segment *segment = &queued->segment;
    uint64_t row = queued->claimed + ahead->rows;
    size_t rows =
        rf_claim_size(pipeline, pipeline->rows_claimed + ahead->rows, segment->rows - row);
    fetcher->rows = rf_rows_share_read(task, segment, row, rows) ? rows : 1;
    fetcher->fetched = false;
    fetcher->next = NULL;
    *(ahead->first ? &ahead->last->next : &ahead->first) = fetcher;
    ahead->last = fetcher;
    ahead->rows += fetcher->rows;
    return rf_segment_member(segment, task->epoch_key, rf_slot_of_row(segment, row));
}

/* Returns the nanoseconds that it waited. Called without the lock. */
static int64_t fetch(rf_fetcher *fetcher, int64_t position, size_t following) {
    /* Readers go round, so each would otherwise grow to the size of the largest records. */
    if (rf_reader_memory(&fetcher->reader) > RF_MAX(ALWAYS_KEPT, 4 * fetcher->record.payload.size))
        rf_reader_release(&fetcher->reader);
    rf_wait_gauge gauge = {0};
    rf_error error;
    rf_wait_gauge_watch(&gauge);
    rf_wait_gauge_start(&gauge);
    fetcher->status =
        rf_reader_fetch(&fetcher->reader, position, following, &fetcher->record, &error);
    rf_wait_gauge_stop(&gauge, 0);
    return gauge.waited;
}

static void *run_fetcher(void *argument) {
    rf_fetcher *fetcher = argument;
    rf_pipeline *pipeline = fetcher->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    for (const rf_queued_segment *queued; (queued = segment_to_fetch(pipeline));) {
        int64_t position = take_rows(fetcher, queued);
        size_t following = fetcher->rows - 1;
        pthread_mutex_unlock(&pipeline->lock);
        int64_t waited = fetch(fetcher, position, following);
        pthread_mutex_lock(&pipeline->lock);
        count_read(pipeline, waited);
        fetcher->fetched = true;
        pthread_cond_signal(&fetcher->changed);
        while (fetcher->rows)
            pthread_cond_wait(&fetcher->changed, &pipeline->lock);
    }
    rf_reader_release(&fetcher->reader);
    rf_budget_return(&pipeline->budget, STACK_BYTES);
    fetcher->running = false;
    pipeline->read_ahead.running--;
    rf_drop_holder(pipeline);
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

static void make_fetchers(rf_pipeline *pipeline) {
    rf_read_ahead *ahead = &pipeline->read_ahead;
    struct rlimit limit;
    size_t capacity = pipeline->options.most_fetchers;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        capacity = RF_MIN(capacity, limit.rlim_cur / DESCRIPTOR_SHARE);
    if (!capacity || !(ahead->fetchers = calloc(capacity, sizeof(rf_fetcher))))
        return;
    ahead->capacity = ahead->allowed = capacity;
    for (size_t i = 0; i < capacity; i++) {
        rf_fetcher *fetcher = &ahead->fetchers[i];
        *fetcher = (rf_fetcher){.pipeline = pipeline, .changed = PTHREAD_COND_INITIALIZER};
        rf_reader_start(&fetcher->reader, pipeline->options.task.source, &pipeline->budget);
    }
}

static void join(rf_fetcher *fetcher) {
    if (fetcher->joinable)
        pthread_join(fetcher->handle, NULL);
    fetcher->joinable = false;
}

static bool start(rf_fetcher *fetcher) {
    rf_pipeline *pipeline = fetcher->pipeline;
    join(fetcher);
    if (!rf_budget_take(&pipeline->budget, STACK_BYTES))
        return false;
    if (rf_start_thread(&fetcher->handle, run_fetcher, fetcher) != 0) {
        rf_budget_return(&pipeline->budget, STACK_BYTES);
        return false;
    }
    fetcher->running = fetcher->joinable = true;
    pipeline->read_ahead.running++;
    pipeline->holders++;
    return true;
}

/* A worker has to wait, so there are too few. If no more can be had, workers just wait longer. */
static void add_fetchers(rf_pipeline *pipeline) {
    rf_read_ahead *ahead = &pipeline->read_ahead;
    if (!segment_to_fetch(pipeline))
        return;
    if (!ahead->fetchers)
        make_fetchers(pipeline);
    size_t target = RF_MIN(ahead->running + 1 + ahead->running / 4, ahead->allowed);
    for (size_t i = 0; ahead->running < target; i++)
        if (!ahead->fetchers[i].running && !start(&ahead->fetchers[i]))
            return;
}

rf_fetcher *rf_read_ahead_claim(rf_pipeline *pipeline, size_t *rows) {
    rf_read_ahead *ahead = &pipeline->read_ahead;
    rf_fetcher *fetcher = ahead->first;
    if (fetcher) {
        ahead->first = fetcher->next;
        ahead->rows -= *rows = fetcher->rows;
    }
    return fetcher;
}

static void dismiss(rf_fetcher *fetcher) {
    fetcher->rows = 0;
    pthread_cond_signal(&fetcher->changed);
}

void rf_read_ahead_collect(rf_pipeline *pipeline, rf_fetcher *fetcher, rf_worker *worker) {
    if (!fetcher->fetched)
        add_fetchers(pipeline);
    while (!fetcher->fetched)
        pthread_cond_wait(&fetcher->changed, &pipeline->lock);
    if (fetcher->status == RF_OK)
        rf_worker_adopt(worker, &fetcher->reader, &fetcher->record);
    dismiss(fetcher);
}

void rf_read_ahead_note(rf_pipeline *pipeline, int64_t waited) {
    count_read(pipeline, waited);
    if (waited || pipeline->options.assume_slow_reads)
        add_fetchers(pipeline);
}

void rf_read_ahead_cancel(rf_pipeline *pipeline) {
    size_t rows;
    for (rf_fetcher *fetcher; (fetcher = rf_read_ahead_claim(pipeline, &rows));)
        dismiss(fetcher);
}

void rf_read_ahead_halve(rf_pipeline *pipeline) {
    rf_read_ahead *ahead = &pipeline->read_ahead;
    ahead->allowed = RF_MIN(ahead->allowed, ahead->running / 2);
}

void rf_read_ahead_finish(rf_pipeline *pipeline) {
    rf_read_ahead *ahead = &pipeline->read_ahead;
    for (size_t i = 0; i < ahead->capacity; i++)
        join(&ahead->fetchers[i]);
    free(ahead->fetchers);
    ahead->fetchers = NULL;
    ahead->capacity = ahead->allowed = 0;
}
