/* A pipeline's life, and its side that faces the consumer. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "pipeline/shared.h"

enum { STACK_SIZE = 1 << 20 };

size_t rf_pipeline_output_bytes(const rf_pipeline *pipeline, size_t output) {
    const rf_pipeline_options *options = &pipeline->options;
    return RF_MAX(options->batch_size * options->task.recipe->outputs[output].row_bytes, 1);
}

static rf_status make_parts(rf_pipeline *pipeline, rf_error *error) {
    const rf_pipeline_options *options = &pipeline->options;
    pipeline->batches = calloc(options->depth, sizeof(rf_batch));
    pipeline->threads = calloc(options->threads, sizeof(rf_thread));
    if (!pipeline->batches || !pipeline->threads)
        return rf_fail_no_memory(error);
    for (size_t i = 0; i < options->depth; i++) {
        rf_batch *batch = &pipeline->batches[i];
        rf_batch_init(batch, &pipeline->budget);
        if (!(batch->outputs = calloc(pipeline->output_count, sizeof *batch->outputs)))
            return rf_fail_no_memory(error);
    }
    for (size_t i = 0; i < options->threads; i++) {
        rf_thread *thread = &pipeline->threads[i];
        *thread = (rf_thread){.pipeline = pipeline,
                              .for_work = PTHREAD_COND_INITIALIZER,
                              .scattered_claim = 1,
                              .starved_at = RF_NOT_STARVED};
        RF_TRY(rf_worker_start(&thread->worker, &options->task, &pipeline->budget, error));
    }
    return RF_OK;
}

int rf_start_thread(pthread_t *handle, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    /* Threads inherit the mask, and signals are for the program's own. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int refusal = pthread_create(handle, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return refusal;
}

/* The batches are the same with fewer threads, so one is enough. */
static rf_status start_threads(rf_pipeline *pipeline, rf_error *error) {
    int refusal = 0;
    while (!refusal && pipeline->threads_running < pipeline->options.threads) {
        rf_thread *thread = &pipeline->threads[pipeline->threads_running];
        refusal = rf_start_thread(&thread->handle, rf_thread_run, thread);
        pipeline->threads_running += !refusal;
    }
    return pipeline->threads_running ? RF_OK : rf_fail_errno(error, refusal);
}

rf_status rf_pipeline_new(const rf_pipeline_options *options, rf_pipeline **made, rf_error *error) {
    rf_pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline)
        return rf_fail_no_memory(error);
    *pipeline = (rf_pipeline){
        .options = *options,
        .output_count = options->task.recipe->output_count,
        .budget = {options->budget, rf_seek_point_store_used(options->task.seek_points)},
        .outputs_missing = options->depth * options->task.recipe->output_count,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .for_starved = PTHREAD_COND_INITIALIZER,
        .for_consumer = PTHREAD_COND_INITIALIZER,
        .for_feeder = PTHREAD_COND_INITIALIZER,
        .for_server = PTHREAD_COND_INITIALIZER,
        .for_askers = PTHREAD_COND_INITIALIZER,
    };
    rf_status status = make_parts(pipeline, error);
    if (status == RF_OK)
        status = start_threads(pipeline, error);
    if (status == RF_OK)
        *made = pipeline;
    else
        rf_pipeline_free(pipeline);
    return status;
}

void rf_pipeline_stop(rf_pipeline *pipeline) {
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopping = true;
    rf_wake_all_workers(pipeline);
    rf_read_ahead_cancel(pipeline);
    pthread_cond_broadcast(&pipeline->for_starved);
    pthread_cond_broadcast(&pipeline->for_consumer);
    pthread_cond_broadcast(&pipeline->for_feeder);
    pthread_cond_broadcast(&pipeline->for_server);
    pthread_cond_broadcast(&pipeline->for_askers);
    pthread_mutex_unlock(&pipeline->lock);
    while (pipeline->threads_running)
        pthread_join(pipeline->threads[--pipeline->threads_running].handle, NULL);
    rf_read_ahead_finish(pipeline);
}

void rf_pipeline_abandon(rf_pipeline *pipeline) {
    for (size_t i = 0; pipeline->batches && i < pipeline->options.depth; i++) {
        uint8_t **outputs = pipeline->batches[i].outputs;
        for (size_t output = 0; outputs && output < pipeline->output_count; output++)
            if (outputs[output])
                rf_pages_unmap(outputs[output], rf_pipeline_output_bytes(pipeline, output));
    }
}

void rf_pipeline_free(rf_pipeline *pipeline) {
    rf_pipeline_abandon(pipeline);
    for (size_t i = 0; pipeline->batches && i < pipeline->options.depth; i++) {
        rf_arena_release(&pipeline->batches[i].extras);
        free(pipeline->batches[i].outputs);
    }
    for (size_t i = 0; pipeline->threads && i < pipeline->options.threads; i++)
        rf_worker_free(&pipeline->threads[i].worker);
    free(pipeline->batches);
    free(pipeline->threads);
    free(pipeline);
}

rf_status rf_pipeline_drain(rf_pipeline *pipeline, size_t unfinished) {
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopping &&
           pipeline->segments_pushed - pipeline->segments_finished > unfinished)
        pthread_cond_wait(&pipeline->for_feeder, &pipeline->lock);
    pthread_mutex_unlock(&pipeline->lock);
    return pipeline->stopping ? RF_CLOSED : RF_OK;
}

bool rf_pipeline_push(rf_pipeline *pipeline, const rf_segment *segment) {
    pthread_mutex_lock(&pipeline->lock);
    bool has_room = pipeline->segments_pushed - pipeline->segments_finished < RF_MOST_SEGMENTS;
    if (has_room && segment->rows) {
        pipeline->segments[pipeline->segments_pushed++ % RF_MOST_SEGMENTS] =
            (rf_queued_segment){.segment = *segment};
        pipeline->rows_pushed += segment->rows;
        rf_offer_work(pipeline);
    }
    pthread_mutex_unlock(&pipeline->lock);
    return has_room;
}

void rf_pipeline_end(rf_pipeline *pipeline) {
    pthread_mutex_lock(&pipeline->lock);
    pipeline->ended = true;
    rf_offer_work(pipeline); /* A short last batch can now be finished. */
    pthread_cond_broadcast(&pipeline->for_consumer);
    pthread_mutex_unlock(&pipeline->lock);
}

/* Only the oldest batch must have its outputs. The rest is read-ahead. */
static bool map_missing_outputs(rf_pipeline *pipeline) {
    for (size_t ahead = 0; pipeline->outputs_missing && ahead < pipeline->options.depth &&
                           rf_rows_expected(pipeline, ahead);
         ahead++) {
        uint8_t **outputs = rf_batch_ahead(pipeline, ahead)->outputs;
        for (size_t output = 0; output < pipeline->output_count; output++) {
            if (outputs[output])
                continue;
            if (!(outputs[output] = rf_pages_map(rf_pipeline_output_bytes(pipeline, output))))
                return ahead > 0;
            pipeline->outputs_missing--;
            rf_offer_work(pipeline);
        }
    }
    return true;
}

static rf_status head_status(const rf_pipeline *pipeline) {
    size_t expected = rf_rows_expected(pipeline, 0);
    const rf_batch *batch = rf_batch_ahead(pipeline, 0);
    bool complete = pipeline->options.task.recipe->finishes_batches ? batch->finished
                                                                    : batch->rows_done == expected;
    return pipeline->stopping ? RF_CLOSED : !expected ? RF_END : complete ? RF_OK : RF_NOT_YET;
}

rf_status rf_pipeline_wait(rf_pipeline *pipeline, int milliseconds, rf_batch **batch,
                           rf_error *error) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + milliseconds * INT64_C(1000000);
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;

    pthread_mutex_lock(&pipeline->lock);
    rf_status status =
        map_missing_outputs(pipeline) ? head_status(pipeline) : rf_fail_no_memory(error);
    while (status == RF_NOT_YET && milliseconds && !rf_lacks_server(pipeline) &&
           pthread_cond_timedwait(&pipeline->for_consumer, &pipeline->lock, &deadline) == 0)
        status = head_status(pipeline);
    *batch = rf_batch_ahead(pipeline, 0);
    pthread_mutex_unlock(&pipeline->lock);
    return status;
}

uint8_t *rf_pipeline_lend(rf_pipeline *pipeline, size_t output) {
    pthread_mutex_lock(&pipeline->lock);
    uint8_t **place = &rf_batch_ahead(pipeline, 0)->outputs[output];
    uint8_t *memory = *place;
    *place = NULL;
    pipeline->outputs_missing++;
    pthread_mutex_unlock(&pipeline->lock);
    return memory;
}

void rf_pipeline_advance(rf_pipeline *pipeline) {
    pthread_mutex_lock(&pipeline->lock);
    rf_batch_clear(rf_batch_ahead(pipeline, 0));
    pipeline->batches_delivered++;
    rf_offer_work(pipeline);
    pthread_mutex_unlock(&pipeline->lock);
}

bool rf_pipeline_recycle(rf_pipeline *pipeline, size_t output, uint8_t *memory) {
    bool taken = false;
    pthread_mutex_lock(&pipeline->lock);
    for (size_t ahead = 0; !taken && ahead < pipeline->options.depth; ahead++) {
        uint8_t **place = &rf_batch_ahead(pipeline, ahead)->outputs[output];
        if (!*place && rf_rows_expected(pipeline, ahead)) {
            *place = memory;
            taken = true;
            pipeline->outputs_missing--;
            rf_offer_work(pipeline);
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
    return taken;
}

size_t rf_pipeline_budget_used(rf_pipeline *pipeline) {
    return atomic_load(&pipeline->budget.used);
}
