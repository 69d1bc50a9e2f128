#include "pipeline/worker.h"

#include "records/episodes/step_index.h"

enum { MOST_SUBSTITUTES = 1000 };

rf_status rf_worker_start(rf_worker *worker, const rf_task *task, rf_budget *budget,
                          rf_error *error) {
    worker->task = task;
    rf_reader_start(&worker->reader, task->source, budget);
    RF_TRY(rf_row_builder_start(&worker->builder, task->recipe, budget, error));
    worker->builder.seek_points = task->seek_points;
    return RF_OK;
}

void rf_worker_release_memory(rf_worker *worker) {
    rf_reader_release(&worker->reader);
    rf_row_builder_release_memory(&worker->builder);
}

void rf_worker_free(rf_worker *worker) {
    rf_reader_release(&worker->reader);
    rf_row_builder_free(&worker->builder);
}

void rf_worker_adopt(rf_worker *worker, rf_reader *reader, const rf_record *record) {
    rf_reader own = worker->reader;
    worker->reader = *reader;
    *reader = own;
    worker->adopted = *record;
    worker->next_fetch = RF_FETCH_ADOPTED;
}

static inline bool is_in_order(const rf_segment *segment, uint64_t slot, size_t following) {
    const int64_t *members = segment->members;
    return !segment->shuffle && segment->stride == 1 && slot + following < segment->population &&
           (!members || members[slot + following] - members[slot] == (int64_t)following);
}

bool rf_rows_share_read(const rf_task *task, const rf_segment *segment, uint64_t segment_row,
                        size_t count) {
    return task->source->shards &&
           is_in_order(segment, rf_slot_of_row(segment, segment_row), count - 1);
}

static rf_status fetch_first(rf_worker *worker, int64_t position, size_t following,
                             rf_record *record, rf_error *error) {
    bool adopted = worker->next_fetch == RF_FETCH_ADOPTED;
    worker->next_fetch = RF_FETCH_PLAIN;
    if (adopted) {
        *record = worker->adopted;
        return RF_OK;
    }
    rf_wait_gauge_start(&worker->gauge);
    rf_status status = rf_reader_fetch(&worker->reader, position, following, record, error);
    rf_wait_gauge_stop(&worker->gauge, status == RF_OK ? record->payload.size : 0);
    return status;
}

static int64_t *position_in(const rf_worker *worker, const rf_row *row) {
    return rf_row_output(row, worker->task->recipe->positions);
}

static rf_status fill_with(rf_worker *worker, const rf_segment *segment, int64_t member,
                           size_t following, uint64_t key, rf_row *row, rf_error *error) {
    rf_record record;
    rf_status status;
    if (segment->window)
        status = rf_record_window_fetch(segment->window, member, &record, error);
    else if (worker->next_fetch == RF_FETCH_PLAIN)
        status = rf_reader_fetch(&worker->reader, member, following, &record, error);
    else
        status = fetch_first(worker, member, following, &record, error);
    if (status == RF_OK)
        status = rf_row_builder_fill(&worker->builder, record.payload, record.place.record, key,
                                     row, error);
    *position_in(worker, row) = record.place.record;
    error->place = record.place;
    if (status != RF_OK && worker->task->source->steps)
        rf_blame_step(worker->task->source->steps, error);
    return status;
}

/* A bad substitute is not noted here, but when the order reaches that record. */
static rf_status substitute(rf_worker *worker, const rf_segment *segment, uint64_t key, rf_row *row,
                            bool *replaced, rf_error *error) {
    for (uint64_t attempt = 0;
         attempt < RF_MIN(segment->population + segment->spares, MOST_SUBSTITUTES); attempt++) {
        rf_status status = fill_with(worker, segment, rf_segment_substitute(segment, key, attempt),
                                     0, key, row, error);
        *replaced = status == RF_OK;
        if (!rf_is_bad_sample(status))
            return status;
    }
    return RF_OK;
}

static rf_status pass_over(rf_worker *worker, const rf_segment *segment, uint64_t key, rf_row *row,
                           rf_error *error) {
    const rf_recipe *recipe = worker->task->recipe;
    rf_error fault = *error;
    int64_t position = *position_in(worker, row);
    bool replaced = false;
    if (worker->task->replace)
        RF_TRY(substitute(worker, segment, key, row, &replaced, error));
    if (!replaced) {
        for (size_t i = 0; i < recipe->output_count; i++)
            memset(rf_row_output(row, &recipe->outputs[i]), 0, recipe->outputs[i].row_bytes);
        *position_in(worker, row) = position;
    }
    return rf_row_add_fault(row, &fault, replaced, error);
}

rf_status rf_worker_fill(rf_worker *worker, const rf_segment *segment, uint64_t segment_row,
                         size_t following, rf_row *row, rf_error *error) {
    const rf_task *task = worker->task;
    uint64_t slot = rf_slot_of_row(segment, segment_row);
    bool draws = task->recipe->image_count || task->replace;
    uint64_t key = draws ? rf_segment_sample_key(segment, task->epoch_key, slot) : 0;
    int64_t member = rf_segment_member(segment, task->epoch_key, slot);
    worker->builder.is_padding = slot >= segment->population;
    bool in_order = is_in_order(segment, slot, following);
    rf_status status =
        fill_with(worker, segment, member, in_order ? following : 0, key, row, error);
    return rf_is_bad_sample(status) ? pass_over(worker, segment, key, row, error) : status;
}
