/* Workers never take the GIL. One that needs Pillow posts a request, and sleeps until the serving
 * thread has answered. That thread waits for nothing of the pipeline's while it answers, so workers
 * that are taking turns with memory cannot hold it up. */
#include "core/heap.h"
#include "pipeline/shared.h"

enum { MOST_UNPURGED = 4 << 20 };

rf_status rf_thread_ask(void *context, rf_pillow_request *request, rf_error *error) {
    rf_thread *thread = context;
    rf_pipeline *pipeline = thread->pipeline;
    rf_posted_request *posted = &thread->posted;
    pthread_mutex_lock(&pipeline->lock);
    if (!pipeline->stopping) {
        posted->request = *request;
        posted->number = ++pipeline->requests_posted;
        pthread_cond_signal(&pipeline->for_server);
        if (rf_lacks_server(pipeline))
            pthread_cond_broadcast(&pipeline->for_consumer);
    }
    /* Stopping does not wait for an answer. At exit, Python ends the serving thread without one. */
    while (!pipeline->stopping && posted->number)
        pthread_cond_wait(&pipeline->for_askers, &pipeline->lock);
    bool stopping = pipeline->stopping;
    thread->left_request = stopping;
    pthread_mutex_unlock(&pipeline->lock);
    if (stopping)
        return rf_fail(error, RF_CLOSED, "the loader is closed");
    *request = posted->request;
    if (posted->status != RF_OK)
        *error = posted->error;
    return posted->status;
}

bool rf_pipeline_claim_serving(rf_pipeline *pipeline) {
    pthread_mutex_lock(&pipeline->lock);
    bool claimed = rf_lacks_server(pipeline);
    pipeline->has_server |= claimed;
    pthread_mutex_unlock(&pipeline->lock);
    return claimed;
}

static rf_posted_request *oldest_request(rf_pipeline *pipeline) {
    rf_posted_request *oldest = NULL;
    for (size_t i = 0; i < pipeline->options.threads; i++) {
        rf_posted_request *posted = &pipeline->threads[i].posted;
        if (posted->number && (!oldest || posted->number < oldest->number))
            oldest = posted;
    }
    return oldest;
}

void rf_pipeline_serve(rf_pipeline *pipeline, rf_pillow_reader *reader) {
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopping) {
        rf_posted_request *posted = oldest_request(pipeline);
        if (!posted) {
            pthread_cond_wait(&pipeline->for_server, &pipeline->lock);
            continue;
        }
        pthread_mutex_unlock(&pipeline->lock);
        posted->status = reader(&posted->request, &posted->error);
        /* The worker's charge may end at any time, and no other thread can purge this heap. */
        size_t freed = rf_pillow_request_bytes(&posted->request);
        if (freed > MOST_UNPURGED)
            rf_heap_purge(freed);
        pthread_mutex_lock(&pipeline->lock);
        posted->number = 0;
        pthread_cond_broadcast(&pipeline->for_askers);
    }
    pthread_mutex_unlock(&pipeline->lock);
}
