/* A worker thread's loop: claiming rows, finishing batches, sleeping when there is no work, and
 * taking turns when memory or descriptors are short. */
#include <errno.h>

#include "pipeline/fields/field.h"
#include "pipeline/shared.h"

/* Two let the number of threads at work double at each step. More would mostly wake for nothing. */
enum { MOST_WAKING = 2 };

/* Consecutive rows, within one segment and one batch. */
typedef struct {
    rf_queued_segment *queued;
    uint64_t segment_row, pipeline_row;
    size_t count;
    rf_row row;
    rf_fetcher *fetcher; /* That reads them, or NULL. */
} row_claim;

static bool can_claim(const rf_pipeline *pipeline) {
    const rf_pipeline_options *options = &pipeline->options;
    uint64_t number = pipeline->rows_claimed / options->batch_size;
    if (pipeline->starved || pipeline->rows_claimed == pipeline->rows_pushed ||
        number == pipeline->batches_delivered + options->depth)
        return false;
    const rf_batch *batch = &pipeline->batches[number % options->depth];
    for (size_t output = 0; pipeline->outputs_missing && output < pipeline->output_count; output++)
        if (!batch->outputs[output])
            return false;
    return true;
}

/* The oldest batch whose rows are all filled, and that nobody is finishing yet. Or NULL. */
static rf_batch *batch_to_finish(const rf_pipeline *pipeline) {
    if (!pipeline->options.task.recipe->finishes_batches)
        return NULL;
    for (size_t ahead = 0; ahead < pipeline->options.depth; ahead++) {
        rf_batch *batch = rf_batch_ahead(pipeline, ahead);
        size_t rows = batch->rows_done;
        if (rows && rows == rf_rows_expected(pipeline, ahead) && !batch->finish_claimed)
            return batch;
    }
    return NULL;
}

static void wake_one(rf_pipeline *pipeline) {
    rf_thread *thread = pipeline->idle;
    pipeline->idle = thread->next_idle;
    pipeline->waking++;
    thread->idle = false;
    pthread_cond_signal(&thread->for_work);
}

void rf_offer_work(rf_pipeline *pipeline) {
    if (pipeline->idle && pipeline->waking < MOST_WAKING &&
        (can_claim(pipeline) || batch_to_finish(pipeline)))
        wake_one(pipeline);
}

void rf_wake_all_workers(rf_pipeline *pipeline) {
    while (pipeline->idle)
        wake_one(pipeline);
}

static void await_work(rf_thread *thread) {
    rf_pipeline *pipeline = thread->pipeline;
    thread->next_idle = pipeline->idle;
    pipeline->idle = thread;
    for (thread->idle = true; thread->idle;)
        pthread_cond_wait(&thread->for_work, &pipeline->lock);
    pipeline->waking--;
}

/* Claimed rows are out of the fetchers' reach. So if each needs a read of its own, claims start
 * small, and grow only while reads are quick. */
static size_t rows_to_read(const rf_thread *thread, const rf_queued_segment *queued) {
    const rf_pipeline *pipeline = thread->pipeline;
    const rf_segment *segment = &queued->segment;
    size_t count = rf_claim_size(pipeline, pipeline->rows_claimed, segment->rows - queued->claimed);
    size_t most = pipeline->read_ahead.wanted ? 1 : thread->scattered_claim;
    if (count <= most || segment->window ||
        rf_rows_share_read(&pipeline->options.task, segment, queued->claimed, count))
        return count;
    return most;
}

static row_claim claim_rows(const rf_thread *thread) {
    rf_pipeline *pipeline = thread->pipeline;
    const rf_pipeline_options *options = &pipeline->options;
    uint64_t first = pipeline->rows_claimed;
    rf_batch *batch = &pipeline->batches[first / options->batch_size % options->depth];
    rf_queued_segment *queued = &pipeline->segments[pipeline->segments_claimed % RF_MOST_SEGMENTS];
    row_claim claim = {.queued = queued,
                       .segment_row = queued->claimed,
                       .pipeline_row = first,
                       .row = {batch, first % options->batch_size, NULL, 0}};
    if (!(claim.fetcher = rf_read_ahead_claim(pipeline, &claim.count)))
        claim.count = rows_to_read(thread, queued);
    pipeline->rows_claimed += claim.count;
    if ((queued->claimed += claim.count) == queued->segment.rows)
        pipeline->segments_claimed++;
    return claim;
}

static void note_own_read(rf_thread *thread) {
    const rf_wait_gauge *gauge = &thread->worker.gauge;
    if (gauge->waited)
        thread->scattered_claim = 1;
    else if (!gauge->slow && thread->scattered_claim < thread->pipeline->options.claim_size)
        thread->scattered_claim *= 2;
    rf_read_ahead_note(thread->pipeline, gauge->waited);
}

static void finish_claim(rf_pipeline *pipeline, const row_claim *claim) {
    rf_batch *batch = claim->row.batch;
    batch->rows_done += claim->count;
    claim->queued->done += claim->count;
    while (pipeline->segments_finished < pipeline->segments_claimed) {
        rf_queued_segment *oldest =
            &pipeline->segments[pipeline->segments_finished % RF_MOST_SEGMENTS];
        if (oldest->done < oldest->segment.rows)
            break;
        pipeline->segments_finished++;
        pthread_cond_broadcast(&pipeline->for_feeder);
    }
    if (batch->rows_done == pipeline->options.batch_size ||
        (pipeline->ended && pipeline->rows_claimed == pipeline->rows_pushed))
        pthread_cond_broadcast(&pipeline->for_consumer);
}

/* What is left goes when the pipeline is freed. */
static void release_memory(rf_thread *thread) {
    if (!thread->left_request)
        rf_worker_release_memory(&thread->worker);
}

static void hold_memory(rf_thread *thread) {
    thread->pipeline->holders += !thread->holds_memory;
    thread->holds_memory = true;
}

static void give_up_memory(rf_thread *thread) {
    release_memory(thread);
    thread->holds_memory = false;
    rf_drop_holder(thread->pipeline);
}

static bool is_oldest_starved(const rf_thread *thread) {
    const rf_pipeline *pipeline = thread->pipeline;
    for (size_t i = 0; i < pipeline->options.threads; i++)
        if (pipeline->threads[i].starved_at < thread->starved_at)
            return false;
    return true;
}

/* Returns when no other thread holds memory or is reading. None begins to until end_turn. */
static void await_turn(rf_thread *thread, uint64_t row, bool lacks_descriptor) {
    rf_pipeline *pipeline = thread->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    if (!pipeline->starved++) {
        rf_wake_all_workers(pipeline); /* Those that sleep hold memory too. */
        rf_read_ahead_cancel(pipeline);
        if (lacks_descriptor)
            rf_read_ahead_halve(pipeline);
    }
    thread->starved_at = row;
    give_up_memory(thread);
    while (!pipeline->stopping && (pipeline->holders || !is_oldest_starved(thread)))
        pthread_cond_wait(&pipeline->for_starved, &pipeline->lock);
    hold_memory(thread);
    pthread_mutex_unlock(&pipeline->lock);
}

static void end_turn(rf_thread *thread) {
    rf_pipeline *pipeline = thread->pipeline;
    release_memory(thread);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->starved--;
    thread->starved_at = RF_NOT_STARVED;
    rf_offer_work(pipeline);
    pthread_mutex_unlock(&pipeline->lock);
}

static void fill_claim(rf_thread *thread, row_claim *claim) {
    const atomic_bool *stopping = &thread->pipeline->stopping;
    const rf_segment *segment = &claim->queued->segment;
    rf_error error;
    for (size_t i = 0; i < claim->count && !*stopping; i++, claim->row.number++) {
        rf_status status = rf_worker_fill(&thread->worker, segment, claim->segment_row + i,
                                          claim->count - 1 - i, &claim->row, &error);
        bool lacks_descriptor = status == RF_OS_ERROR && error.os_errno == EMFILE;
        if (status == RF_OVER_BUDGET || lacks_descriptor) {
            await_turn(thread, claim->pipeline_row + i, lacks_descriptor);
            if (!*stopping)
                status = rf_worker_fill(&thread->worker, segment, claim->segment_row + i, 0,
                                        &claim->row, &error);
            end_turn(thread);
        }
        if (status != RF_OK) {
            rf_row_fail_batch(&claim->row, &error);
            return;
        }
    }
}

/* Called with the lock, which it lets go of meanwhile. */
static void fill_next_rows(rf_thread *thread) {
    rf_pipeline *pipeline = thread->pipeline;
    row_claim claim = claim_rows(thread);
    hold_memory(thread);
    rf_offer_work(pipeline);
    thread->worker.next_fetch = RF_FETCH_GAUGED;
    if (claim.fetcher)
        rf_read_ahead_collect(pipeline, claim.fetcher, &thread->worker);
    pthread_mutex_unlock(&pipeline->lock);
    fill_claim(thread, &claim);
    pthread_mutex_lock(&pipeline->lock);
    if (!claim.fetcher && !claim.queued->segment.window)
        note_own_read(thread);
    finish_claim(pipeline, &claim);
}

/* Called with the lock, which it lets go of meanwhile. */
static void finish_batch(rf_pipeline *pipeline, rf_batch *batch) {
    const rf_recipe *recipe = pipeline->options.task.recipe;
    batch->finish_claimed = true;
    rf_offer_work(pipeline);
    pthread_mutex_unlock(&pipeline->lock);
    /* After a fatal error some rows hold nothing, and nobody gets the batch. */
    for (size_t i = 0; batch->fatal.status == RF_OK && i < recipe->field_count; i++) {
        const rf_field *field = &recipe->fields[i];
        if (field->kind->finish_batch)
            field->kind->finish_batch(recipe, field, batch, batch->rows_done);
    }
    pthread_mutex_lock(&pipeline->lock);
    batch->finished = true;
    pthread_cond_broadcast(&pipeline->for_consumer);
}

void *rf_thread_run(void *argument) {
    rf_thread *thread = argument;
    rf_pipeline *pipeline = thread->pipeline;
    rf_pillow_relay_this_thread(rf_thread_ask, thread);
    thread->worker.builder.stopping = &pipeline->stopping;
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopping) {
        rf_batch *filled;
        if (pipeline->starved && thread->holds_memory) {
            give_up_memory(thread);
        } else if ((filled = batch_to_finish(pipeline))) {
            finish_batch(pipeline, filled);
        } else if (can_claim(pipeline)) {
            fill_next_rows(thread);
        } else {
            await_work(thread);
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
    /* No other thread can purge this thread's heap. */
    release_memory(thread);
    return NULL;
}
