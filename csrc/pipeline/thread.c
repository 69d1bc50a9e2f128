/* A worker thread's loop: claiming rows, finishing batches, and taking turns when memory is short.
 */
#include "pipeline/fields/field.h"
#include "pipeline/shared.h"

/* Consecutive rows, within one segment and one batch. */
typedef struct {
    rf_queued_segment *queued;
    uint64_t segment_row, pipeline_row;
    size_t count;
    rf_row row;
} row_claim;

static bool try_claim(rf_pipeline *pipeline, row_claim *claim) {
    const rf_pipeline_options *options = &pipeline->options;
    uint64_t number = pipeline->rows_claimed / options->batch_size;
    if (pipeline->starved || pipeline->rows_claimed == pipeline->rows_pushed ||
        number == pipeline->batches_delivered + options->depth)
        return false;
    rf_batch *batch = &pipeline->batches[number % options->depth];
    for (size_t output = 0; output < pipeline->output_count; output++)
        if (!batch->outputs[output])
            return false;

    rf_queued_segment *queued = &pipeline->segments[pipeline->segments_claimed % RF_MOST_SEGMENTS];
    size_t row = pipeline->rows_claimed % options->batch_size;
    size_t count = RF_MIN(options->claim_size, options->batch_size - row);
    count = RF_MIN(count, queued->segment.rows - queued->claimed);
    *claim =
        (row_claim){queued, queued->claimed, pipeline->rows_claimed, count, {batch, row, NULL, 0}};
    pipeline->rows_claimed += count;
    if ((queued->claimed += count) == queued->segment.rows)
        pipeline->segments_claimed++;
    return true;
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
    thread->pipeline->holders--;
    pthread_cond_broadcast(&thread->pipeline->for_workers);
}

static bool is_oldest_starved(const rf_thread *thread) {
    const rf_pipeline *pipeline = thread->pipeline;
    for (size_t i = 0; i < pipeline->options.threads; i++)
        if (pipeline->threads[i].starved_at < thread->starved_at)
            return false;
    return true;
}

/* Returns when no other thread holds memory. None takes any until end_turn. */
static void await_turn(rf_thread *thread, uint64_t row) {
    rf_pipeline *pipeline = thread->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    pipeline->starved++;
    thread->starved_at = row;
    give_up_memory(thread);
    while (!pipeline->stopping && (pipeline->holders || !is_oldest_starved(thread)))
        pthread_cond_wait(&pipeline->for_workers, &pipeline->lock);
    hold_memory(thread);
    pthread_mutex_unlock(&pipeline->lock);
}

static void end_turn(rf_thread *thread) {
    rf_pipeline *pipeline = thread->pipeline;
    release_memory(thread);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->starved--;
    thread->starved_at = RF_NOT_STARVED;
    pthread_cond_broadcast(&pipeline->for_workers);
    pthread_mutex_unlock(&pipeline->lock);
}

static void fill_claim(rf_thread *thread, row_claim *claim) {
    const atomic_bool *stopping = &thread->pipeline->stopping;
    const rf_segment *segment = &claim->queued->segment;
    rf_error error;
    for (size_t i = 0; i < claim->count && !*stopping; i++, claim->row.number++) {
        rf_status status = rf_worker_fill(&thread->worker, segment, claim->segment_row + i,
                                          claim->count - 1 - i, &claim->row, &error);
        if (status == RF_OVER_BUDGET) {
            await_turn(thread, claim->pipeline_row + i);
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

/* Called with the lock, which it lets go of meanwhile. */
static void finish_batch(rf_pipeline *pipeline, rf_batch *batch) {
    const rf_recipe *recipe = pipeline->options.task.recipe;
    batch->finish_claimed = true;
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
        row_claim claim;
        rf_batch *filled;
        if (pipeline->starved && thread->holds_memory) {
            give_up_memory(thread);
        } else if ((filled = batch_to_finish(pipeline))) {
            finish_batch(pipeline, filled);
        } else if (try_claim(pipeline, &claim)) {
            hold_memory(thread);
            pthread_mutex_unlock(&pipeline->lock);
            fill_claim(thread, &claim);
            pthread_mutex_lock(&pipeline->lock);
            finish_claim(pipeline, &claim);
        } else {
            pthread_cond_wait(&pipeline->for_workers, &pipeline->lock);
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
    /* No other thread can purge this thread's heap. */
    release_memory(thread);
    return NULL;
}
