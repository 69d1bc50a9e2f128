#include "pipeline/window.h"

rf_status rf_record_window_start(rf_record_window *window, size_t capacity, size_t payload_bytes,
                                 rf_error *error) {
    size_t size = capacity * sizeof(rf_cell) + payload_bytes;
    /* Kept only for a like use: a second piece beside the first would take twice the memory. */
    if (size == window->size && !window->overflowed)
        rf_arena_reset(&window->memory);
    else
        rf_arena_release(&window->memory);
    *window = (rf_record_window){.memory = window->memory, .size = size};
    window->cells = rf_arena_alloc(&window->memory, size);
    if (!window->cells)
        return rf_arena_failure(&window->memory, error);
    window->capacity = capacity;
    window->free_space = (uint8_t *)(window->cells + capacity);
    window->free_size = payload_bytes;
    return RF_OK;
}

static uint8_t *take_space(rf_record_window *window, size_t size) {
    if (size > window->free_size) {
        window->overflowed = true;
        return rf_arena_alloc(&window->memory, size);
    }
    window->free_size -= size;
    return (window->free_space += size) - size;
}

static rf_status add_copy(rf_record_window *window, size_t cell, rf_status status, rf_record record,
                          rf_error *error) {
    if (status != RF_OK) {
        if (!rf_is_bad_sample(status))
            return status;
        record.payload = (rf_bytes){(const uint8_t *)error->message, strlen(error->message) + 1};
        record.place = error->place;
    }
    uint8_t *copy = take_space(window, record.payload.size);
    if (!copy)
        return rf_arena_failure(&window->memory, error);
    record.payload.data = memcpy(copy, record.payload.data, record.payload.size);
    window->cells[cell] = (rf_cell){record, status};
    window->count++;
    return RF_OK;
}

rf_status rf_record_window_gather(rf_record_window *window, size_t first_cell, rf_reader *reader,
                                  const int64_t *positions, size_t count, rf_error *error) {
    count = RF_MIN(count, window->capacity - RF_MIN(first_cell, window->capacity));
    for (size_t i = 0, run_end = 0; i < count; i++) {
        for (run_end = RF_MAX(run_end, i); run_end + 1 < count; run_end++)
            if (positions[run_end + 1] != positions[run_end] + 1)
                break;
        rf_record record = {0};
        rf_status status = rf_reader_fetch(reader, positions[i], run_end - i, &record, error);
        RF_TRY(add_copy(window, first_cell + i, status, record, error));
    }
    return RF_OK;
}

rf_status rf_record_window_stream(rf_record_window *window, rf_cursor *cursor, rf_error *error) {
    while (window->count < window->capacity && !window->overflowed) {
        rf_record record;
        if (rf_cursor_borrow(cursor, window->free_size, &record.payload, &record.place)) {
            RF_TRY(add_copy(window, window->count, RF_OK, record, error));
            continue;
        }
        rf_frame frame;
        rf_status status = rf_cursor_next(cursor, &frame, error);
        if (status == RF_OK && frame.payload_size > window->free_size && window->count) {
            rf_cursor_step_back(cursor, &frame);
            break;
        }
        if (status == RF_OK) {
            uint8_t *payload = take_space(window, frame.payload_size);
            if (!payload)
                return rf_arena_failure(&window->memory, error);
            status = rf_cursor_read(cursor, &frame, payload, error);
            rf_place place = {cursor->shard->number, cursor->position - 1, frame.start};
            window->cells[window->count] = (rf_cell){{{payload, frame.payload_size}, place}, RF_OK};
        }
        if (status == RF_OK)
            window->count++;
        else
            RF_TRY(add_copy(window, window->count, status, (rf_record){0}, error));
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
    window->count = window->capacity = 0;
}
