/* Threads that cut a run of segments into batches and fill them, a few batches ahead of one
 * consumer.
 *
 * Batch buffers are fixed in number. All other memory comes from one budget. A worker that the
 * budget refuses waits until the others have given theirs back, and tries again alone, oldest row
 * first. Nobody waits for memory while holding any, so that cannot deadlock. */
#pragma once

#include "image/codecs/pillow.h"
#include "pipeline/worker.h"

typedef struct rf_pipeline rf_pipeline;

typedef struct {
    rf_task task;
    size_t batch_size;
    size_t depth; /* Batches in the making. */
    size_t threads;
    size_t claim_size; /* Rows that a worker takes at once. */
    size_t budget;     /* In bytes. No less than the seek points take, which count too. */

    size_t most_fetchers;   /* See read_ahead.h. */
    bool assume_slow_reads; /* Use fetchers however fast the reads are. */
} rf_pipeline_options;

enum { RF_MOST_SEGMENTS = 256 };

rf_status rf_pipeline_new(const rf_pipeline_options *options, rf_pipeline **pipeline,
                          rf_error *error);

/* Ends the threads, and makes every wait give RF_CLOSED. Only one thread may call it. */
void rf_pipeline_stop(rf_pipeline *pipeline);

/* After rf_pipeline_stop, and with no other call under way. */
void rf_pipeline_free(rf_pipeline *pipeline);

/* For a child of fork, where the threads are gone and the locks may be held: unmaps the batches. */
void rf_pipeline_abandon(rf_pipeline *pipeline);

/* Waits until at most `unfinished` segments are left. What those before them borrowed is then free.
 */
rf_status rf_pipeline_drain(rf_pipeline *pipeline, size_t unfinished);

/* False if RF_MOST_SEGMENTS are unfinished already. */
bool rf_pipeline_push(rf_pipeline *pipeline, const rf_segment *segment);

/* Says that no more segments will come, which lets a short last batch out. */
void rf_pipeline_end(rf_pipeline *pipeline);

/* The oldest batch, once it is complete. Otherwise RF_END, RF_NOT_YET, RF_CLOSED or RF_NO_MEMORY.
 * Outputs that are still lent out are replaced by new ones first. The wait ends early when there
 * is serving to claim. */
rf_status rf_pipeline_wait(rf_pipeline *pipeline, int milliseconds, rf_batch **batch,
                           rf_error *error);

/* True once, after a worker has first needed Pillow. Some thread must then call rf_pipeline_serve.
 */
bool rf_pipeline_claim_serving(rf_pipeline *pipeline);

/* Answers the workers' requests with `reader`, one at a time, until the pipeline is stopped. */
void rf_pipeline_serve(rf_pipeline *pipeline, rf_pillow_reader *reader);

/* Takes one output of that batch for good. It goes to rf_pipeline_recycle or rf_pages_unmap. */
uint8_t *rf_pipeline_lend(rf_pipeline *pipeline, size_t output);
size_t rf_pipeline_output_bytes(const rf_pipeline *pipeline, size_t output);

/* Ends the use of that batch. */
void rf_pipeline_advance(rf_pipeline *pipeline);

/* False if no batch has room for it. */
bool rf_pipeline_recycle(rf_pipeline *pipeline, size_t output, uint8_t *memory);

size_t rf_pipeline_budget_used(rf_pipeline *pipeline);
