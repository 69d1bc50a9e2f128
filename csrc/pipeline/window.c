#include "pipeline/window.h"

void rf_record_window_init(rf_record_window *window, rf_budget *budget) {
    *window = (rf_record_window){
        .memory.budget = budget, .overflow.budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER};
}

rf_status rf_record_window_start(rf_record_window *window, size_t capacity, size_t payload_bytes,
                                 rf_error *error) {
    size_t size = capacity * sizeof(rf_cell) + payload_bytes;
    rf_arena_release(&window->overflow);
    window->count = window->capacity = 0;
    /* Faulting in new pages would cost as much as filling them, so the old ones are used again. */
    if (!window->cells || size > window->size) {
        rf_arena_release(&window->memory);
        window->cells = rf_arena_alloc(&window->memory, window->size = size);
        if (!window->cells)
            return rf_arena_failure(&window->memory, error);
    }
    window->capacity = capacity;
    window->space = (rf_window_space){(uint8_t *)(window->cells + capacity), payload_bytes};
    return RF_OK;
}

static rf_window_space cut_from(rf_window_space *space, size_t size) {
    rf_window_space part = {space->start, size};
    *space = (rf_window_space){space->start + size, space->size - size};
    return part;
}

static rf_status take_space(rf_record_window *window, rf_window_space *space, size_t size,
                            uint8_t **taken, rf_error *error) {
    if (size <= space->size) {
        *taken = cut_from(space, size).start;
        return RF_OK;
    }
    pthread_mutex_lock(&window->lock);
    *taken = rf_arena_alloc(&window->overflow, size);
    rf_status status = *taken ? RF_OK : rf_arena_failure(&window->overflow, error);
    pthread_mutex_unlock(&window->lock);
    return status;
}

static rf_status store(rf_record_window *window, rf_window_space *space, size_t cell,
                       rf_status status, rf_record record, rf_error *error) {
    uint8_t *copy;
    RF_TRY(take_space(window, space, record.payload.size, &copy, error));
    record.payload.data = memcpy(copy, record.payload.data, record.payload.size);
    window->cells[cell] = (rf_cell){record, status};
    return RF_OK;
}

static rf_status store_fault(rf_record_window *window, rf_window_space *space, size_t cell,
                             rf_status status, rf_error *error) {
    rf_bytes message = {(const uint8_t *)error->message, strlen(error->message) + 1};
    return store(window, space, cell, status, (rf_record){message, error->place}, error);
}

static rf_status gather_one(rf_record_window *window, rf_window_space *space, size_t cell,
                            rf_reader *reader, int64_t position, size_t following,
                            rf_error *error) {
    rf_record record = {0};
    rf_status status = rf_reader_fetch(reader, position, following, &record, error);
    if (status == RF_OK)
        status = store(window, space, cell, RF_OK, record, error);
    if (status == RF_OVER_BUDGET)
        error->place = record.place;
    else if (!rf_is_bad_sample(status))
        return status;
    return store_fault(window, space, cell, status, error);
}

rf_status rf_record_window_gather(rf_record_window *window, size_t first_cell, rf_reader *reader,
                                  const int64_t *positions, size_t count, size_t payload_bytes,
                                  rf_error *error) {
    count = RF_MIN(count, window->capacity - RF_MIN(first_cell, window->capacity));
    pthread_mutex_lock(&window->lock);
    rf_window_space space = cut_from(&window->space, RF_MIN(payload_bytes, window->space.size));
    window->count += count;
    pthread_mutex_unlock(&window->lock);
    for (size_t i = 0, run_end = 0; i < count; i++) {
        for (run_end = RF_MAX(run_end, i); run_end + 1 < count; run_end++)
            if (positions[run_end + 1] != positions[run_end] + 1)
                break;
        RF_TRY(
            gather_one(window, &space, first_cell + i, reader, positions[i], run_end - i, error));
    }
    return RF_OK;
}

static rf_status stream_one(rf_record_window *window, rf_cursor *cursor, bool *fits,
                            rf_error *error) {
    rf_window_space *space = &window->space;
    rf_record record;
    if (rf_cursor_borrow(cursor, space->size, &record.payload, &record.place))
        return store(window, space, window->count, RF_OK, record, error);
    rf_frame frame;
    rf_status status = rf_cursor_next(cursor, &frame, error);
    if (status == RF_OK && frame.payload_size > space->size && window->count) {
        rf_cursor_step_back(cursor, &frame);
        *fits = false;
        return RF_OK;
    }
    if (status == RF_OK) {
        uint8_t *payload;
        RF_TRY(take_space(window, space, frame.payload_size, &payload, error));
        status = rf_cursor_read(cursor, &frame, payload, error);
        rf_place place = {cursor->shard->number, cursor->position - 1, frame.start};
        window->cells[window->count] = (rf_cell){{{payload, frame.payload_size}, place}, RF_OK};
    }
    return rf_is_bad_sample(status) ? store_fault(window, space, window->count, status, error)
                                    : status;
}

rf_status rf_record_window_stream(rf_record_window *window, rf_cursor *cursor, rf_error *error) {
    bool fits = true;
    while (fits && window->count < window->capacity && !window->overflow.used) {
        RF_TRY(stream_one(window, cursor, &fits, error));
        window->count += fits;
    }
    return RF_OK;
}

rf_status rf_record_window_fetch(const rf_record_window *window, size_t cell, rf_record *record,
                                 rf_error *error) {
    rf_status status = window->cells[cell].status;
    *record = window->cells[cell].record;
    return status == RF_OK ? RF_OK
                           : rf_fail(error, status, "%s", (const char *)record->payload.data);
}

void rf_record_window_release(rf_record_window *window) {
    rf_arena_release(&window->memory);
    rf_arena_release(&window->overflow);
    window->cells = NULL;
    window->count = window->capacity = 0;
}
